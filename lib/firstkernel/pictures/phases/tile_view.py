"""Draws phases as 2D grids of cells: each band's inputs on the left, its outputs on the right."""

from collections.abc import Sequence

import numpy as np

from firstkernel.emulator import join_with_and
from firstkernel.limits import WARP_SIZE
from firstkernel.pictures import labels, style
from firstkernel.pictures.activity import slice_through
from firstkernel.pictures.broken_axis import BrokenAxis
from firstkernel.pictures.canvas import RIGHT, text_width
from firstkernel.pictures.phases import captions
from firstkernel.pictures.phases.bands import VARIABLE, ArrayUse, Band, BlockPhases
from firstkernel.pictures.phases.captions import LEFT
from firstkernel.pictures.phases.elision import Gap, elide
from firstkernel.pictures.phases.row_cells import write_indexes
from firstkernel.pictures.trace_canvas import TraceCanvas

MAX_BANDS = 4
MAX_PANELS = 4
HEIGHT = 430
MAX_PANEL_HEIGHT = 200
MAX_PITCH = 28
MIN_LABELED_PITCH = 20
HEADER_HEIGHT = 46
TICK_WIDTH = 26
ARROW_WIDTH = 30


def choose_bands(phases: BlockPhases) -> list[Band | Gap]:
    """Return the bands and gaps that fit into the picture."""
    return elide(phases.bands, lambda shown: len(shown) <= MAX_BANDS, phases.fault is not None)


def draw(canvas: TraceCanvas, phases: BlockPhases, shown: Sequence[Band | Gap]) -> None:
    bands = [item for item in shown if isinstance(item, Band)]
    followed = _threads_to_follow(phases, bands)
    panels = {band: _band_panels(canvas, phases, band, followed[0]) for band in bands}
    height = min(MAX_PANEL_HEIGHT, max(84, HEIGHT / max(1, len(bands)) - HEADER_HEIGHT))
    per_row = max(3, *(len(ins) + len(outs) for ins, outs in panels.values()))
    room = (RIGHT - LEFT - ARROW_WIDTH) / per_row
    for number, band in enumerate(shown):
        if isinstance(band, Gap):
            canvas.y -= 6
            captions.draw_gap(canvas, shown, number)
            canvas.y += 6
            continue
        inputs, outputs = panels[band]
        split = LEFT + room * max(len(inputs), min(per_row // 2, per_row - len(outputs)))
        lefts = [split - room * (len(inputs) - n) for n in range(len(inputs))]
        lefts += [split + ARROW_WIDTH + room * n for n in range(len(outputs))]
        placed = zip(inputs + outputs, lefts, strict=True)
        heights = [panel.draw(left, room, height, followed) for panel, left in placed]
        if heights and (outputs or not phases.fault or band is not bands[-1]):
            middle = canvas.y + HEADER_HEIGHT + min(heights) / 2
            canvas.arrow((split + 2, middle), (split + ARROW_WIDTH - 2, middle), style.MUTED, 2)
            if not (inputs and outputs):
                x = split + ARROW_WIDTH + 56 if inputs else split - 56
                canvas.text(x, middle, "each thread's\nown values", 12, style.MUTED)
        if heights:
            captions.write_caption(canvas, phases, band, canvas.y + 16)
            canvas.y += HEADER_HEIGHT + max(heights) + 10
        captions.draw_band_end(canvas, phases, band, 0)
        canvas.y += 4
    if not phases.fault:
        canvas.add_note(f"The heavy outlines follow {labels.thread_list(phases.trace, followed)}.")


def _threads_to_follow(phases: BlockPhases, bands: list[Band]) -> list[int]:
    """Return the threads to outline: the fault's, one if elements are shared, or else a row."""
    width, height, _ = phases.trace.block
    if phases.culprits:
        return phases.culprits[-1:]
    uses = (use for band in bands for use in band.inputs if use.space != "local")
    if any(len(np.unique(use.index, axis=0)) < len(use.index) for use in uses):
        return [min(2, height - 1) * width + min(1, width - 1)]
    return list(range(min(width, WARP_SIZE)))


def _band_panels(
    canvas: TraceCanvas, phases: BlockPhases, band: Band, thread: int
) -> tuple[list["TilePanel"], list["TilePanel"]]:
    """Return a band's input and output panels.

    If not all fit, the fault's array has priority, then shared, global and local arrays.
    """
    written = {use.name for use in band.outputs}
    faulty = [use for use in band.uses if phases.in_fault(band, use).any()]
    uses = [
        use
        for use in band.uses
        if use.space != "local"
        or use in faulty
        or (thread in use.threads and (use.kind != "read" or use.name not in written))
    ]
    rank = {"shared": 0, "local": 2, VARIABLE: 3}
    ranked = sorted(
        uses, key=lambda use: (use not in faulty, rank.get(use.space, 1), -len(use.index))
    )
    if left_out := [use.name for use in ranked[MAX_PANELS:] if use.space != "local"]:
        names = join_with_and(dict.fromkeys(left_out))
        canvas.add_note(f"Left out of phase {band.phase} for room: {names}.")
    panels = []
    for use in (use for use in uses if use in ranked[:MAX_PANELS]):
        own = use.where(use.threads == thread) if use.space == "local" else use
        panels.append(TilePanel(canvas, phases, band, own))
    reads = sum(panel.use.kind == "read" for panel in panels)
    return panels[:reads], panels[reads:]


class TilePanel:
    """A two-dimensional slice of the part of an array that a band uses, as a grid of cells."""

    def __init__(self, canvas: TraceCanvas, phases: BlockPhases, band: Band, use: ArrayUse) -> None:
        self._canvas, self._phases, self._title = canvas, phases, use.name
        contents, axes = use.contents, list(range(len(use.shape)))
        if len(axes) > 2:
            # Keep the two axes along which the block spreads the most.
            axes = sorted(sorted(axes, key=lambda axis: len(np.unique(use.index[:, axis])))[-2:])
            through = use.index[np.argmax(phases.in_fault(band, use))].tolist()
            subscript, in_slice = slice_through(through, axes, use.index)
            use, self._title = use.where(in_slice), use.name + subscript
            plane = tuple(slice(None) if n in axes else at for n, at in enumerate(through))
            contents = None if contents is None or use.stray.all() else contents[plane]
        self.use = use
        self._shape = height, width = (1, *(use.shape[axis] for axis in axes))[-2:]
        down, across = np.pad(use.index[:, axes], ((0, 0), (2 - len(axes), 0))).T
        whole = use.space != "global"
        #: The array's rows and columns that are drawn, and the cell of each entry of `use`.
        self._rows = rows = np.union1d(down, np.arange(height * whole))
        self._columns = columns = np.union1d(across, np.arange(width * whole))
        self._cells = np.array([rows.searchsorted(down), columns.searchsorted(across)])

        self._marks = np.full((len(rows), len(columns)), "untouched", object)
        if contents is not None:
            inside = np.ix_(rows.searchsorted(range(height)), columns.searchsorted(range(width)))
            unwritten = np.ma.getmaskarray(contents).reshape(height, width)
            self._marks[inside] = np.where(unwritten, "unwritten", "untouched")
        blank = np.ma.getmaskarray(use.values) & (use.kind == "read")
        for mark, where in (
            (use.kind, ~blank),
            ("unwritten", blank),
            ("outside", use.stray),
            ("faulty", phases.in_fault(band, use)),
        ):
            self._marks[tuple(self._cells[:, where])] = mark

    def draw(self, left: float, room: float, height: float, followed: list[int]) -> float:
        """Draw the panel within `room` by `height` pixels, and return the height of its cells."""
        canvas, use = self._canvas, self.use
        x, y = left + TICK_WIDTH, canvas.y + HEADER_HEIGHT
        max_width = 2 * MAX_PITCH if use.space == "local" else MAX_PITCH  # room for a value
        cell_width = min(max_width, (room - TICK_WIDTH - 6) / len(self._columns))
        cell_height = min(MAX_PITCH, height / len(self._rows))
        short_side, long_side = sorted([cell_width, cell_height])
        if use.space != "local" and long_side < 8 * short_side:
            # Make the cells square, unless the panel would become very thin.
            cell_width = cell_height = short_side
        columns = BrokenAxis(self._columns.tolist(), x, cell_width, break_slots=False)
        rows = BrokenAxis(self._rows.tolist(), y, cell_height, break_slots=False)
        inset = 30 * self._draw_minimap(x, canvas.y + 4)
        room -= TICK_WIDTH + inset
        canvas.code_label(x + inset, canvas.y + 10, self._title, 13, room)
        space = {"local": "one thread's values", VARIABLE: "a variable"}.get(use.space, use.space)
        detail = f"{space}, {labels.PAST_PARTICIPLES[use.kind]}"
        canvas.caption(x + inset, canvas.y + 25, detail, 10, room + 16)
        write_indexes(canvas, columns, y - 7)
        for row in rows.positions if cell_height >= 11 else {rows.positions[0], rows.positions[-1]}:
            canvas.text(x - 4, rows[row], str(row), 9, style.MUTED, align="right")

        if short_side >= MIN_LABELED_PITCH:
            for (row, column), mark in np.ndenumerate(self._marks):
                here = (self._cells[0] == row) & (self._cells[1] == column)
                label = self._cell_label(mark, here, cell_width)
                center = columns[columns.positions[column]], rows[rows.positions[row]]
                canvas.draw_mark(mark, *center, cell_width - 2, cell_height - 2, label, 10)
        else:
            canvas.draw_raster(self._marks, x, y, columns.end - x, rows.end - y)
        if not self._phases.fault:
            highlighted = np.zeros(self._marks.shape, bool)
            highlighted[tuple(self._cells[:, np.isin(use.threads, followed)])] = True
            edges = _outline(highlighted) * (cell_width, cell_height) + (x, y)
            canvas.lines(edges.tolist(), style.INK, 2 if short_side > 10 else 1.3)
        return rows.end - y

    def _cell_label(self, mark: str, here: np.ndarray, width: float) -> str:
        """Return a cell's label: a local array's value, or the thread that accessed the cell."""
        threads = self.use.threads[here]
        if self.use.space == "local" and len(threads) and mark != "outside":
            return labels.fit_value(self.use.values[here].tolist()[0], width - 2)
        if mark == "unwritten" or not len(threads):
            return "?" * (mark == "unwritten")
        self._canvas.add_note("A cell names the thread that touched it, by its threadIdx.")
        if len(threads) > 1 and mark != "faulty":
            self._canvas.add_note("Where there are several, × counts them.")
            return f"×{len(threads)}"
        thread = next((each for each in self._phases.culprits if each in threads), threads[0])
        label = labels.thread_label(self._phases.trace, int(thread))
        return label if text_width(label, 8, True) <= width - 6 else "✕" * (mark == "faulty")

    def _draw_minimap(self, x: float, y: float) -> bool:
        """Draw where a partial panel lies in its array. Return whether the panel is partial."""
        (height, width), rows, columns = self._shape, self._rows, self._columns
        if not height * width or (len(rows) >= height and len(columns) >= width):
            return False
        map_width, map_height = (max(8, 24 * size / max(height, width)) for size in (width, height))
        self._canvas.box(x, y, map_width, map_height, style.PAPER, style.MUTED)
        left, right = np.clip([columns[0], columns[-1] + 1], 0, width) / width * map_width
        top, bottom = np.clip([rows[0], rows[-1] + 1], 0, height) / height * map_height
        self._canvas.box(x + left, y + top, max(2, right - left), max(2, bottom - top), style.MUTED)
        self._canvas.add_note("The small frame shows where a part lies in its array.")
        return True


def _outline(inside: np.ndarray) -> np.ndarray:
    """Return the edges around the true cells, each as its two (column, row) ends."""
    padded = np.pad(inside, 1)
    edges = [((c, r), (c + 1, r)) for r, c in np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])]
    edges += [((c, r), (c, r + 1)) for r, c in np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])]
    return np.reshape(edges, (-1, 2, 2))
