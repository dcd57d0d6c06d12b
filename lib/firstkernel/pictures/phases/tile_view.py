"""Draws phases as 2D grids of cells: each band's inputs on the left, its outputs on the right."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from firstkernel.limits import WARP_SIZE
from firstkernel.pictures import style
from firstkernel.pictures.broken_axis import BrokenAxis
from firstkernel.pictures.canvas import RIGHT, text_width
from firstkernel.pictures.descriptions import PAST_PARTICIPLES
from firstkernel.pictures.indexing import slice_through
from firstkernel.pictures.labels import fit_value, join_with_and, thread_label, thread_list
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


@dataclass
class TilePanel:
    """A two-dimensional slice of the part of an array that a band uses."""

    use: ArrayUse
    title: str
    shape: tuple[int, int]
    #: The (row, column) of each entry of `use`, and whether it is one of the fault's accesses.
    indices: np.ndarray
    in_fault: np.ndarray
    #: The rows and columns that are drawn.
    rows: list[int]
    columns: list[int]
    unwritten: np.ndarray | None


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
        heights = [
            _draw_panel(canvas, phases, panel, left, room, height, followed)
            for panel, left in zip(inputs + outputs, lefts, strict=True)
        ]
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
        canvas.add_note(f"The heavy outlines follow {thread_list(phases.trace, followed)}.")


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
) -> tuple[list[TilePanel], list[TilePanel]]:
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
    panels = [_make_panel(phases, band, use, thread) for use in uses if use in ranked[:MAX_PANELS]]
    reads = sum(panel.use.kind == "read" for panel in panels)
    return panels[:reads], panels[reads:]


def _make_panel(phases: BlockPhases, band: Band, use: ArrayUse, thread: int) -> TilePanel:
    if use.space == "local":
        use = use.where(use.threads == thread)
    title, contents, axes = use.name, use.contents, list(range(len(use.shape)))
    if len(axes) > 2:
        # Keep the two axes along which the block spreads the most.
        spread = [(len(np.unique(use.index[:, axis])), axis) for axis in axes]
        axes = sorted(axis for _, axis in sorted(spread)[-2:])
        through = use.index[np.argmax(phases.in_fault(band, use))].tolist()
        subscript, in_slice = slice_through(through, axes, use.index)
        use, title = use.where(in_slice), title + subscript
        plane = tuple(slice(None) if n in axes else at for n, at in enumerate(through))
        contents = None if contents is None or use.stray.all() else contents[plane]
    indices = np.pad(use.index[:, axes], ((0, 0), (2 - len(axes), 0)))
    height, width = (1, *(use.shape[axis] for axis in axes))[-2:]
    rows, columns = (
        np.union1d(indices[:, axis], np.arange(size * (use.space != "global"))).tolist()
        for axis, size in enumerate((height, width))
    )
    unwritten = None if contents is None else np.ma.getmaskarray(contents).reshape(height, width)
    in_fault = phases.in_fault(band, use)
    return TilePanel(use, title, (height, width), indices, in_fault, rows, columns, unwritten)


def _draw_panel(
    canvas: TraceCanvas,
    phases: BlockPhases,
    panel: TilePanel,
    left: float,
    room: float,
    height: float,
    followed: list[int],
) -> float:
    """Draw a panel within `room` by `height` pixels, and return the height of its cells."""
    use, x, y = panel.use, left + TICK_WIDTH, canvas.y + HEADER_HEIGHT
    cell_width = min(MAX_PITCH, (room - TICK_WIDTH - 6) / len(panel.columns))
    cell_height = min(MAX_PITCH, height / len(panel.rows))
    if use.space == "local":  # wide enough for a value
        cell_width = min(2 * MAX_PITCH, (room - TICK_WIDTH - 6) / len(panel.columns))
    elif max(cell_width, cell_height) < 8 * min(cell_width, cell_height):
        # Make the cells square, unless the panel would become very thin.
        cell_width = cell_height = min(cell_width, cell_height)
    columns = BrokenAxis(panel.columns, x, cell_width, break_slots=False)
    rows = BrokenAxis(panel.rows, y, cell_height, break_slots=False)
    inset = 30 * _draw_minimap(canvas, panel, x, canvas.y + 4)
    room -= TICK_WIDTH + inset
    canvas.code_label(x + inset, canvas.y + 10, panel.title, 13, room)
    space = {"local": "one thread's values", VARIABLE: "a variable"}.get(use.space, use.space)
    detail = f"{space}, {PAST_PARTICIPLES[use.kind]}"
    canvas.caption(x + inset, canvas.y + 25, detail, 10, room + 16)
    write_indexes(canvas, columns, y - 7)
    for row in panel.rows if cell_height >= 11 else {panel.rows[0], panel.rows[-1]}:
        canvas.text(x - 4, rows[row], str(row), 9, style.MUTED, align="right")

    cells = (
        np.searchsorted(panel.rows, panel.indices[:, 0]),
        np.searchsorted(panel.columns, panel.indices[:, 1]),
    )
    marks = _cell_marks(panel, cells)
    if min(cell_width, cell_height) >= MIN_LABELED_PITCH:
        for row, column in product(range(len(panel.rows)), range(len(panel.columns))):
            here = (cells[0] == row) & (cells[1] == column)
            mark = str(marks[row, column])
            label = _cell_label(canvas, phases, mark, use, here, cell_width)
            center = columns[panel.columns[column]], rows[panel.rows[row]]
            canvas.draw_mark(mark, *center, cell_width - 2, cell_height - 2, label, 10)
    else:
        canvas.draw_raster(marks, x, y, columns.end - x, rows.end - y)
    if not phases.fault:
        highlighted = np.zeros(marks.shape, bool)
        highlighted[tuple(axis[np.isin(use.threads, followed)] for axis in cells)] = True
        _outline(canvas, highlighted, x, y, cell_width, cell_height)
    return rows.end - y


def _cell_marks(panel: TilePanel, cells: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Return the mark of each cell. `cells` has the row and column of each entry of the use."""
    use = panel.use
    marks = np.full((len(panel.rows), len(panel.columns)), "untouched", object)
    if panel.unwritten is not None:
        rows = np.searchsorted(panel.rows, np.arange(panel.shape[0]))
        columns = np.searchsorted(panel.columns, np.arange(panel.shape[1]))
        inside = np.ix_(rows, columns)
        marks[inside] = np.where(panel.unwritten, "unwritten", "untouched")
    blank = np.ma.getmaskarray(use.values) & (use.kind == "read")
    for mark, where in (
        (use.kind, ~blank),
        ("unwritten", blank),
        ("outside", use.stray),
        ("faulty", panel.in_fault),
    ):
        marks[cells[0][where], cells[1][where]] = mark
    return marks


def _cell_label(
    canvas: TraceCanvas,
    phases: BlockPhases,
    mark: str,
    use: ArrayUse,
    here: np.ndarray,
    width: float,
) -> str:
    """Return a cell's label: a local array's value, or the thread that accessed the cell."""
    threads = use.threads[here]
    if use.space == "local" and len(threads) and mark != "outside":
        return fit_value(use.values[here].tolist()[0], width - 2)
    if mark == "unwritten" or not len(threads):
        return "?" * (mark == "unwritten")
    canvas.add_note("A cell names the thread that touched it, by its threadIdx.")
    if len(threads) > 1 and mark != "faulty":
        canvas.add_note("Where there are several, × counts them.")
        return f"×{len(threads)}"
    thread = next((culprit for culprit in phases.culprits if culprit in threads), threads[0])
    label = thread_label(phases.trace, int(thread))
    return label if text_width(label, 8, True) <= width - 6 else "✕" * (mark == "faulty")


def _draw_minimap(canvas: TraceCanvas, panel: TilePanel, x: float, y: float) -> bool:
    """Draw a minimap of where a partial panel lies in its array. Return whether it was drawn."""
    (height, width), rows, columns = panel.shape, panel.rows, panel.columns
    if not height * width or (len(rows) >= height and len(columns) >= width):
        return False
    map_width, map_height = (max(8, 24 * size / max(height, width)) for size in (width, height))
    canvas.box(x, y, map_width, map_height, style.PAPER, style.MUTED)
    left, right = np.clip([columns[0], columns[-1] + 1], 0, width) / width * map_width
    top, bottom = np.clip([rows[0], rows[-1] + 1], 0, height) / height * map_height
    canvas.box(x + left, y + top, max(2, right - left), max(2, bottom - top), style.MUTED)
    canvas.add_note("The small frame shows where a part lies in its array.")
    return True


def _outline(
    canvas: TraceCanvas,
    inside: np.ndarray,
    x: float,
    y: float,
    cell_width: float,
    cell_height: float,
) -> None:
    """Draw the outline of the cells in which `inside` is true."""
    padded = np.pad(inside, 1)
    edges = [((c, r), (c + 1, r)) for r, c in np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])]
    edges += [((c, r), (c, r + 1)) for r, c in np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])]
    if edges:
        paths = [[(x + c * cell_width, y + r * cell_height) for c, r in edge] for edge in edges]
        canvas.lines(paths, style.INK, 2 if min(cell_width, cell_height) > 10 else 1.3)
