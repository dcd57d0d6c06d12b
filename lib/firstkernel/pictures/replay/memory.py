"""The foot of a step's picture: the values in the arrays that the threads have in common."""

from itertools import product

import numpy as np

from firstkernel.emulator import ArrayInfo
from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN, text_width
from firstkernel.pictures.looks import Page
from firstkernel.pictures.naming import fitted, listed
from firstkernel.pictures.replay.scene import FOLDED_COLUMNS, MOST_COLUMNS, Scene
from firstkernel.pictures.replay.threads import LEFT, ROOM, ROW, WIDEST_PITCH, write_label
from firstkernel.pictures.ruler import Ruler, pick, slots

MOST_ARRAYS = 4
GRID_ROWS = 5
GRID_PITCH = 38
AXIS = 34


def draw(page: Page, scene: Scene) -> None:
    common = [info for info in scene.shown_arrays if info.space != "local"]
    if not common:
        return
    page.line([(MARGIN, page.y + 6), (style.WIDTH - MARGIN, page.y + 6)], style.FAINT)
    page.y += 10
    kept = [info for info in scene.arrays.values() if info in common[:MOST_ARRAYS]]
    for info in kept:
        if len(info.shape) < 2:
            _draw_row(page, scene, info)
    grids = [info for info in kept if len(info.shape) >= 2]
    room = (style.WIDTH - 2 * MARGIN) / max(2, len(grids))
    bottoms = [
        _draw_grid(page, scene, info, MARGIN + n * room, room) for n, info in enumerate(grids)
    ]
    page.y = max(bottoms, default=page.y)
    if left_out := [info.name for info in common[MOST_ARRAYS:]]:
        page.note(f"Arrays left out for room: {listed(left_out)}.")


def _positions(size: int, telling: list[int], whole: int, folded: int) -> set[int]:
    """All of a short axis, and of a long one the places in use and its ends."""
    if size + 2 * any(not 0 <= one < size for one in telling) <= whole:
        return pick([*telling[:1], *range(size), *telling], whole)
    near = (one + side * far for far in range(8) for one in [*telling[:1], 0] for side in (1, -1))
    ends = [0, size - 1] * (folded > 6)
    return pick([*telling[:1], *ends, *telling, *(one for one in near if 0 <= one < size)], folded)


def _draw_row(page: Page, scene: Scene, info: ArrayInfo) -> None:
    size, telling = (*info.shape, 1)[0], [(*one, 0)[0] for one in scene.telling_indices(info.name)]
    positions = _positions(size, telling, MOST_COLUMNS + 2, FOLDED_COLUMNS + 2)
    ruler = Ruler(positions, LEFT, min(WIDEST_PITCH, ROOM / max(1, slots(positions))))
    y = page.y + 13 + ROW / 2
    write_label(page, y - 8, info.name)
    page.text(MARGIN, y + 5, info.space, 10, style.MUTED, align="left")
    for one in ruler.values:
        page.letter("untouched", ruler[one], page.y + 6, ruler.pitch + 2, f"[{one}]", 9)
        _draw_cell(page, scene, info, (one,)[: len(info.shape)], ruler[one], y, ruler.pitch - 3)
    for x in ruler.folds(positions):
        page.text(x, y, "⋯", 14, style.MUTED)
    page.y += 15 + ROW


def _draw_grid(page: Page, scene: Scene, info: ArrayInfo, left: float, room: float) -> float:
    """Draw a plane of its last two axes, and return the y of its foot."""
    telling = scene.telling_indices(info.name) or [(0,) * len(info.shape)]
    leading = telling[0][:-2]
    telling = [one for one in telling if one[:-2] == leading]
    across = int((room - AXIS - 6) // GRID_PITCH)
    rows = Ruler(
        _positions(info.shape[-2], [one[-2] for one in telling], GRID_ROWS, GRID_ROWS),
        page.y + 32,
        ROW,
    )
    positions = _positions(info.shape[-1], [one[-1] for one in telling], across, across)
    pitch = min(WIDEST_PITCH, (room - AXIS - 6) / max(1, slots(positions)))
    columns = Ruler(positions, left + AXIS, pitch)
    name = info.name + f"[{', '.join(map(str, leading))}]" * bool(leading)
    page.text(
        left + AXIS, page.y + 9, name, 12, align="left", bold=True, code=True, room=room - AXIS - 50
    )
    x = left + AXIS + min(room - AXIS - 50, text_width(name, 12, True, True)) + 6
    detail = f"{info.space}, {' × '.join(map(str, info.shape[-2:]))}"
    page.text(x, page.y + 9.5, detail, 10, style.MUTED, align="left", room=left + room + 20 - x)
    for column in columns.values:
        page.letter("untouched", columns[column], page.y + 25, pitch, str(column), 9)
    for row in rows.values:
        page.text(left + AXIS - 3, rows[row], str(row), 9, style.MUTED, align="right")
    for row, column in product(rows.values, columns.values):
        _draw_cell(
            page, scene, info, (*leading, row, column), columns[column], rows[row], pitch - 2
        )
    for x, row in product(columns.folds(columns.values), rows.values):
        page.text(x, rows[row], "⋯", 11, style.MUTED)
    for y, column in product(rows.folds(rows.values), columns.values):
        page.text(columns[column], y, "⋮", 11, style.MUTED)
    return rows.end


def _draw_cell(
    page: Page,
    scene: Scene,
    info: ArrayInfo,
    index: tuple[int, ...],
    x: float,
    y: float,
    width: float,
) -> None:
    kinds: list[str] = [
        one.kind
        for one in scene.accesses_to(info.name)
        if (one.index == np.array(index, np.int64)).all(axis=1).any()
    ]
    if all(0 <= i < size for i, size in zip(index, info.shape, strict=True)):
        value = scene.memory[info.name][index]
        look = "unwritten" if value is np.ma.masked else kinds[-1] if kinds else "untouched"
        label = fitted(value, width)
    elif kinds:
        look, label = "outside", "✕"
    else:
        return
    if scene.fault and (scene.fault.name, scene.fault.index) == (info.name, index):
        look = "faulty"
    page.mark(look, x, y, width, ROW - 2, label, 12)
