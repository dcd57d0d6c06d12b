"""The canvas for pictures of a trace. It draws marks, and adds the heading and the legend."""

import textwrap
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from firstkernel.pictures import style
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.broken_axis import BrokenAxis
from firstkernel.pictures.canvas import CONTENT_WIDTH, MARGIN, RIGHT, Canvas, text_width
from firstkernel.pictures.descriptions import fault_summary, launch_text, thread_summary
from firstkernel.pictures.marks import MARKS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TraceCanvas(Canvas):
    """A canvas that is filled from top to bottom, and whose legend lists the marks it has used."""

    def __init__(
        self, activity: Activity, subtitle: str = "", complete: bool = False, banner: bool = True
    ) -> None:
        """Draw the heading and, with `banner`, a red banner for any fault.

        `subtitle` replaces the count of threads. `complete` says that every access in this picture
        was recorded, even if the trace as a whole is partial.
        """
        super().__init__()
        self.activity, self._complete = activity, complete or activity.complete
        self._used: set[str] = set()
        self._labels: dict[str, str] = {}
        self._notes: dict[str, None] = {}
        #: The layout cursor: the top of the next part to be drawn.
        self.y: float = 48
        launch = launch_text(activity.trace)
        self.code_label(MARGIN, 24, launch, 16, 400)
        left = MARGIN + min(400, text_width(launch, 16, True, True)) + 16
        self.caption(left, 24.5, subtitle or thread_summary(activity.trace), 14, RIGHT - left)
        if activity.trace.fault and banner:
            self.box(MARGIN, 42, CONTENT_WIDTH, 26, style.tint(style.FAULT, 0.1), radius=4)
            fault, room = fault_summary(activity.trace), CONTENT_WIDTH - 16
            self.text(MARGIN + 8, 55, fault, 13, style.FAULT_TEXT, align="left", room=room)
            self.y = 80

    def code_label(self, x: float, y: float, name: str, size: float, room: float) -> None:
        """Write a name from the kernel's code, left-aligned in bold monospace."""
        self.text(x, y, name, size, align="left", bold=True, code=True, room=room)

    def caption(
        self, x: float, y: float, text: str, size: float, room: float | None = None
    ) -> None:
        """Write secondary text, left-aligned in gray."""
        self.text(x, y, text, size, style.MUTED, align="left", room=room)

    def draw_breaks(self, columns: BrokenAxis, rows: BrokenAxis) -> None:
        """Draw ellipses where a grid of cells omits columns or rows."""
        for x, row in product(columns.breaks(), rows.positions):
            self.text(x, rows[row], "⋯", 11, style.MUTED)
        for y, column in product(rows.breaks(), columns.positions):
            self.text(columns[column], y, "⋮", 11, style.MUTED)

    def draw_mark(
        self,
        mark: str,
        x: float,
        y: float,
        width: float,
        height: float,
        label: str = "",
        size: int = 0,
    ) -> None:
        """Draw a mark, named by its key in `MARKS`, centered on (x, y)."""
        self._used.add(mark)
        self.box(x - width / 2, y - height / 2, width, height, **MARKS[mark].box)
        self.label_mark(mark, x, y, width, label, size)

    def label_mark(
        self, mark: str, x: float, y: float, width: float, label: str, size: int
    ) -> None:
        """Write a mark's label in the largest size that fits, or omit it if none does."""
        bold = mark in ("culprit", "faulty")
        # A caller that sets the size has already shortened its label, so it needs less padding.
        size, padding = (size, 2) if size else (13, 4)
        sizes = range(size if "\n" not in label else 10, 7, -1)
        size = next((px for px in sizes if text_width(label, px, bold) <= width - padding), 0)
        if label and size:
            self.text(x, y, label, size, MARKS[mark].text_color, bold=bold)

    def draw_raster(
        self, marks: np.ndarray, x: float, y: float, width: float, height: float
    ) -> None:
        """Fill a box with a 2D array of marks, too small for labels. Circle the faulty one."""
        colors = np.zeros((*marks.shape, 3), np.uint8)
        for mark in set(marks.ravel().tolist()):
            self._used.add(mark)
            fill = MARKS[mark].box["edge" if mark == "outside" else "fill"]
            colors[marks == mark] = list(bytes.fromhex(fill[1:]))
        self.pixels(x, y, width, height, colors)
        cell_height, cell_width = height / marks.shape[0], width / marks.shape[1]
        across = [[(x, at), (x + width, at)] for at in y + cell_height * np.arange(1, len(marks))]
        down = [[(at, y), (at, y + height)] for at in x + cell_width * np.arange(1, marks.shape[1])]
        self.lines(across * (cell_height >= 4) + down * (cell_width >= 4), style.PAPER, 0.6)
        for mark in ("unwritten", "outside"):
            for row, matches in enumerate(marks == mark):
                ends = np.flatnonzero(np.diff(matches, prepend=False, append=False))
                for start, stop in ends.reshape(-1, 2)[:32]:
                    left, top = x + start * cell_width, y + row * cell_height
                    box = left, top, (stop - start) * cell_width, cell_height
                    hatch = "////" if mark == "outside" else "...."
                    self.box(*box, edge=MARKS[mark].text_color, weight=0, hatch=hatch)
        self.box(x, y, width, height, edge=style.MUTED, weight=0.8)
        for row, column in np.argwhere(marks == "faulty"):
            ring = x + (column + 0.5) * cell_width - 9, y + (row + 0.5) * cell_height - 9, 18, 18
            self.box(*ring, edge=style.FAULT, radius=9, weight=2)

    def draw_thread(
        self, thread: int, x: float, y: float, width: float, height: float, label: str
    ) -> None:
        """Draw a thread's disc, styled by what the thread did."""
        mark = "culprit" if thread in self.activity.culprits else self.activity.state(thread)
        self.draw_mark(mark, x, y, width, height, label)

    def add_to_legend(self, mark: str) -> None:
        """List a kind of mark in the legend."""
        self._used.add(mark)

    def set_legend_label(self, mark: str, label: str) -> None:
        """Replace a mark's legend label in this picture."""
        self._labels[mark] = label

    def add_note(self, sentence: str) -> None:
        """Add a sentence below the legend, unless it is there already."""
        self._notes[sentence] = None

    def finish(self, height: float | None = None) -> "Figure":
        """Draw the legend and the notes at the cursor, and return the figure."""
        labels = {mark: MARKS[mark].legend for mark in MARKS}
        if not self._complete:
            labels["untouched"] = "no access recorded"
        if self.activity.trace.fault and self.activity.trace.fault.kind == "race":
            labels |= {"culprit": "racing pair", "faulty": "where they race"}
        elif "culprit" in self._used:
            self._used.discard("faulty")
        labels |= self._labels
        entries = [(labels[mark], MARKS[mark].box) for mark in MARKS if mark in self._used]
        y = self.legend(self.y + 20, entries) + 3
        for note in textwrap.wrap(" ".join(self._notes), 138):
            y += 17
            self.caption(MARGIN, y, note, 11, CONTENT_WIDTH)
        return super().finish(height or y + 17)
