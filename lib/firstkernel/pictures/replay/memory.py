"""Draws the bottom of a step's picture: the values in global, shared and constant arrays."""

from itertools import product

import numpy as np

from firstkernel.emulator import ArrayInfo
from firstkernel.pictures import style
from firstkernel.pictures.broken_axis import BrokenAxis, fit_slots, neighbors, slot_count
from firstkernel.pictures.canvas import CONTENT_WIDTH, MARGIN, RIGHT, text_width
from firstkernel.pictures.indexing import in_bounds
from firstkernel.pictures.labels import fit_value, join_with_and
from firstkernel.pictures.replay.scene import ELIDED_COLUMNS, MAX_COLUMNS, Scene
from firstkernel.pictures.replay.threads import LEFT, MAX_PITCH, PLOT_WIDTH, ROW_HEIGHT, write_label
from firstkernel.pictures.trace_canvas import TraceCanvas

MAX_ARRAYS = 4
GRID_ROWS = 5
GRID_PITCH = 38
TICK_WIDTH = 34


def draw(canvas: TraceCanvas, scene: Scene) -> None:
    common = [info for info in scene.shown_arrays if info.space != "local"]
    if not common:
        return
    canvas.line([(MARGIN, canvas.y + 6), (RIGHT, canvas.y + 6)], style.FAINT)
    canvas.y += 10
    kept = [info for info in scene.arrays.values() if info in common[:MAX_ARRAYS]]
    for info in kept:
        if len(info.shape) < 2:
            _draw_row(canvas, scene, info)
    grids = [info for info in kept if len(info.shape) >= 2]
    room = CONTENT_WIDTH / max(2, len(grids))
    bottoms = [
        _draw_grid(canvas, scene, info, MARGIN + n * room, room) for n, info in enumerate(grids)
    ]
    canvas.y = max(bottoms, default=canvas.y)
    if left_out := [info.name for info in common[MAX_ARRAYS:]]:
        canvas.add_note(f"Arrays left out for room: {join_with_and(left_out)}.")


def _choose_positions(size: int, relevant: list[int], max_all: int, max_slots: int) -> set[int]:
    """Return all positions of an axis if they fit `max_all`, or else a selection of `max_slots`."""
    if size + 2 * any(not 0 <= at < size for at in relevant) <= max_all:
        return fit_slots([*relevant[:1], *range(size), *relevant], max_all)
    near = neighbors([*relevant[:1], 0], range(8))
    ends = [0, size - 1] * (max_slots > 6)
    inside = (at for at in near if 0 <= at < size)
    return fit_slots([*relevant[:1], *ends, *relevant, *inside], max_slots)


def _draw_row(canvas: TraceCanvas, scene: Scene, info: ArrayInfo) -> None:
    size = (*info.shape, 1)[0]  # a zero-dimensional array is drawn as one element
    relevant = [(*index, 0)[0] for index in scene.relevant_indices(info.name)]
    positions = _choose_positions(size, relevant, MAX_COLUMNS + 2, ELIDED_COLUMNS + 2)
    axis = BrokenAxis(positions, LEFT, min(MAX_PITCH, PLOT_WIDTH / max(1, slot_count(positions))))
    y = canvas.y + 13 + ROW_HEIGHT / 2
    write_label(canvas, y - 8, info.name)
    canvas.caption(MARGIN, y + 5, info.space, 10)
    for index in axis.positions:
        canvas.label_mark("untouched", axis[index], canvas.y + 6, axis.pitch + 2, f"[{index}]", 9)
        _draw_cell(canvas, scene, info, (index,)[: len(info.shape)], axis[index], y, axis.pitch - 3)
    for x in axis.breaks():
        canvas.text(x, y, "⋯", 14, style.MUTED)
    canvas.y += 15 + ROW_HEIGHT


def _draw_grid(
    canvas: TraceCanvas, scene: Scene, info: ArrayInfo, left: float, room: float
) -> float:
    """Draw a slice along an array's last two axes, and return its bottom y."""
    relevant = scene.relevant_indices(info.name) or [(0,) * len(info.shape)]
    leading = relevant[0][:-2]
    relevant = [index for index in relevant if index[:-2] == leading]
    max_columns = int((room - TICK_WIDTH - 6) // GRID_PITCH)
    *_, row_indices, column_indices = map(list, zip(*relevant, strict=True))
    positions = _choose_positions(info.shape[-2], row_indices, GRID_ROWS, GRID_ROWS)
    rows = BrokenAxis(positions, canvas.y + 32, ROW_HEIGHT)
    positions = _choose_positions(info.shape[-1], column_indices, max_columns, max_columns)
    pitch = min(MAX_PITCH, (room - TICK_WIDTH - 6) / max(1, slot_count(positions)))
    columns = BrokenAxis(positions, left + TICK_WIDTH, pitch)
    name = info.name + f"[{', '.join(map(str, leading))}]" * bool(leading)
    canvas.code_label(left + TICK_WIDTH, canvas.y + 9, name, 12, room - TICK_WIDTH - 50)
    x = left + TICK_WIDTH + min(room - TICK_WIDTH - 50, text_width(name, 12, True, True)) + 6
    detail = f"{info.space}, {' × '.join(map(str, info.shape[-2:]))}"
    canvas.caption(x, canvas.y + 9.5, detail, 10, left + room + 20 - x)
    for column in columns.positions:
        canvas.label_mark("untouched", columns[column], canvas.y + 25, pitch, str(column), 9)
    for row in rows.positions:
        canvas.text(left + TICK_WIDTH - 3, rows[row], str(row), 9, style.MUTED, align="right")
    for row, column in product(rows.positions, columns.positions):
        index = (*leading, row, column)
        _draw_cell(canvas, scene, info, index, columns[column], rows[row], pitch - 2)
    canvas.draw_breaks(columns, rows)
    return rows.end


def _draw_cell(
    canvas: TraceCanvas,
    scene: Scene,
    info: ArrayInfo,
    index: tuple[int, ...],
    x: float,
    y: float,
    width: float,
) -> None:
    kinds: list[str] = [
        access.kind
        for access in scene.accesses_to(info.name)
        if (access.index == np.array(index, np.int64)).all(axis=1).any()
    ]
    if in_bounds(index, info.shape):
        value = scene.memory[info.name][index]
        mark = "unwritten" if value is np.ma.masked else kinds[-1] if kinds else "untouched"
        label = fit_value(value, width)
    elif kinds:
        mark, label = "outside", "✕"
    else:
        return
    if scene.fault and (scene.fault.name, scene.fault.index) == (info.name, index):
        mark = "faulty"
    canvas.draw_mark(mark, x, y, width, ROW_HEIGHT - 2, label, 12)
