"""A launch or data with several axes, as maps: each element names the thread that touched it."""

from dataclasses import dataclass
from itertools import groupby, product

import numpy as np

from firstkernel.emulator import point
from firstkernel.pictures import style, words
from firstkernel.pictures.activity import Footprint, position, thread_at
from firstkernel.pictures.canvas import MARGIN, text_width
from firstkernel.pictures.looks import LOOKS, Page
from firstkernel.pictures.ruler import Ruler, pick, slots

NARROWEST_PITCH = 26
WIDEST_PITCH = 38
MAP_HEIGHT = 200
MOST_ROWS = 10
AXIS_ROOM = 34
MOST_ARRAYS = 5


@dataclass
class Map:
    """One rectangle of cells: the threads, or a plane through an array."""

    title: str
    detail: str
    rows: set[int]
    columns: set[int]
    #: For an array: the accesses in this plane with (row, column) as their index, and its shape.
    array: Footprint | None = None
    shape: tuple[int, int] = (0, 0)
    fault: tuple[int, ...] | None = None


def draw_plane(page: Page) -> None:
    activity, trace = page.activity, page.activity.trace
    ranked = sorted(
        activity.footprints, key=lambda one: (not activity.faulty_element(one), not len(one))
    )
    kept = {one.name for one in ranked[:MOST_ARRAYS]}
    arrays = [one for one in activity.footprints if one.name in kept]
    arrays.sort(key=_inputs_first)
    across = 2 if len(arrays) in (1, 3) else 3
    room = (style.WIDTH - 2 * MARGIN) / across
    budget = int((room - AXIS_ROOM - 8) // NARROWEST_PITCH)

    z = int(position(trace, np.array(activity.focus))[2])
    threads = _thread_map(page, z, budget)
    shown = {thread_at(trace, (x, y, z)) for x, y in product(threads.columns, threads.rows)}
    maps = [threads, *(_array_map(page, one, shown, z, budget) for one in arrays)]
    tallest = max(slots(one.rows) for one in maps)
    widest = max(slots(one.columns) for one in maps)
    if len(maps) * (AXIS_ROOM + 8 + widest * NARROWEST_PITCH) <= style.WIDTH - 2 * MARGIN:
        across = len(maps)
        room = (style.WIDTH - 2 * MARGIN) / across
    pitch = min(
        WIDEST_PITCH,
        (room - AXIS_ROOM - 8) / widest,
        max(NARROWEST_PITCH, MAP_HEIGHT / tallest),
    )
    key = "x,y from cuda.grid" if trace.dimensions > 1 else "cuda.grid(1)"
    page.note(f"A thread goes by its {key}, and each element names the thread that touched it.")
    followed = _thread_to_follow(page, arrays, shown)
    for first in range(0, len(maps), across):
        row = maps[first : first + across]
        page.y += 14 * bool(first)
        for number, one in enumerate(row):
            left = MARGIN + number * room
            columns, rows = _draw_frame(page, one, left, pitch, room)
            if one.array is None:
                _draw_threads(page, columns, rows, z, followed)
            else:
                _draw_elements(page, one, one.array, columns, rows, followed)
        page.y += 52 + pitch * max(slots(one.rows) for one in row) + 4

    left_out = [one.name for one in activity.footprints if one.name not in kept]
    if left_out:
        page.note(f"Left out for room: {', '.join(left_out)}.")


def _inputs_first(array: Footprint) -> int:
    return 1 if array.info.space != "global" else 2 if (array.kinds != "read").any() else 0


def _choose(size: int, first: list[int], then: list[int], budget: int) -> set[int]:
    """Positions along an axis: all of a short one, else its ends and the places that matter."""
    ends = (
        list(range(size))
        if size <= budget - 2 * any(not 0 <= one < size for one in first)
        else [0, size - 1]
    )
    near = [one + step for step in (1, -1, 2, -2, 3, -3) for one in first + ends]
    return pick(
        [*first[:1], *ends, *first, *then, *(one for one in near if 0 <= one < size)], budget
    ) or {0}


def _thread_map(page: Page, z: int, budget: int) -> Map:
    activity, trace = page.activity, page.activity.trace
    culprits = position(trace, np.array(activity.culprits, int))
    working = position(trace, np.array(sorted(activity.busy - activity.strayed), int))
    chosen = []
    for axis, most in ((0, budget), (1, MOST_ROWS)):
        size = trace.grid[axis] * trace.block[axis]
        edge = [int(working[:, axis].max()) + step for step in (0, 1)] if len(working) else []
        then = [one for one in [*edge, 1] if one < size]
        chosen.append(_choose(size, culprits[:, axis].tolist(), then, most))
    detail = "x runs across, y down" if trace.dimensions > 1 else "one row"
    return Map("threads", detail + f", z = {z}" * (trace.dimensions > 2), chosen[1], chosen[0])


def _array_map(page: Page, array: Footprint, shown: set[int], z: int, budget: int) -> Map:
    activity, trace = page.activity, page.activity.trace
    fault = activity.faulty_element(array)
    title, shape, index = array.name, array.shape, array.index
    if len(shape) == 1:
        shape, index, fault = (1, *shape), np.pad(index, ((0, 0), (1, 0))), fault and (0, *fault)
    elif len(shape) > 2:
        # Keep the two axes along which the drawn threads spread the most, and cut the others.
        level = index[position(trace, array.threads)[:, 2] == z]
        spread = [(len(np.unique(level[:, axis])), size) for axis, size in enumerate(shape)]
        axes = sorted(sorted(range(len(shape)), key=spread.__getitem__)[-2:])
        through = fault or (level[0].tolist() if len(level) else [0] * len(shape))
        cut = [axis for axis in range(len(shape)) if axis not in axes]
        array = array.where((index[:, cut] == [through[axis] for axis in cut]).all(axis=1))
        title += (
            f"[{', '.join(':' if axis in axes else str(at) for axis, at in enumerate(through))}]"
        )
        shape, index = tuple(shape[axis] for axis in axes), array.index[:, axes]
        fault = fault and tuple(fault[axis] for axis in axes)
    flat = Footprint(array.info, array.threads, index, array.kinds, array.stray)
    seen = flat.by(shown)
    chosen = []
    for axis, most in ((0, MOST_ROWS), (1, budget)):
        strays = np.unique(flat.index[flat.stray, axis]).tolist()
        values, counts = np.unique(seen.index[:, axis], return_counts=True)
        touched = values[np.argsort(-counts, kind="stable")].tolist()
        chosen.append(_choose(shape[axis], [fault[axis]] if fault else [], touched + strays, most))
    owner = {
        "shared": f"shared in block {point(trace, trace.locate(activity.focus)[0])}, ",
        "local": "local to one thread, ",
        "constant": "constant, ",
    }.get(array.info.space, "")
    kinds = [done for kind, done in words.DONE.items() if (flat.kinds == kind).any()]
    detail = f"{owner}{words.extent(array)}, {' and '.join(kinds) or 'untouched'}"
    return Map(title, detail, chosen[0], chosen[1], flat, (shape[0], shape[1]), fault)


def _thread_to_follow(page: Page, arrays: list[Footprint], shown: set[int]) -> int | None:
    """Where elements have too many readers to name them, one thread's path tells the story."""
    crowded = any(
        len(np.unique(np.column_stack([part.threads, part.index]), axis=0))
        > len(np.unique(part.index, axis=0))
        for part in (one.by(shown) for one in arrays)
    )
    if page.activity.trace.fault or not crowded:
        return None
    return min(shown & page.activity.busy, default=None)


def _draw_frame(
    page: Page, one: Map, left: float, pitch: float, room: float
) -> tuple[Ruler, Ruler]:
    start = left + AXIS_ROOM
    columns, rows = Ruler(one.columns, start, pitch), Ruler(one.rows, page.y + 52, pitch)
    is_array = one.array is not None
    room -= AXIS_ROOM + 4
    page.text(start, page.y + 6, one.title, 15, align="left", bold=True, code=is_array, room=room)
    page.text(start, page.y + 24, one.detail, 11, style.MUTED, align="left", room=room)
    for column in columns.values:
        size = 10 if text_width(str(column), 10) < pitch - 4 else 8
        if text_width(str(column), size) < pitch or column + 1 not in columns:
            page.text(columns[column], page.y + 43, str(column), size, style.MUTED)
    for row in rows.values:
        page.text(start - 5, rows[row], str(row), 10, style.MUTED, align="right")
    for x, row in product(columns.folds(columns.values), rows.values):
        page.text(x, rows[row], "⋯", 11, style.MUTED)
    for y, column in product(rows.folds(rows.values), columns.values):
        page.text(columns[column], y, "⋮", 11, style.MUTED)
    return columns, rows


def _name(page: Page, thread: int, pitch: float) -> str:
    trace = page.activity.trace
    x, y, _ = position(trace, np.array(thread)).tolist()
    if trace.dimensions == 1:
        return str(x)
    return f"{x},{y}" if text_width(f"{x},{y}", 9, True) < pitch - 8 else f"{x}\n{y}"


def _draw_threads(page: Page, columns: Ruler, rows: Ruler, z: int, followed: int | None) -> None:
    trace, pitch = page.activity.trace, columns.pitch

    def spans(ruler: Ruler, size: int) -> list[tuple[float, float]]:
        groups = (list(run) for _, run in groupby(ruler.values, key=lambda one: one // size))
        return [
            (ruler[run[0]] - pitch / 2, ruler[run[-1]] - ruler[run[0]] + pitch) for run in groups
        ]

    for (x, width), (y, height) in product(
        spans(columns, trace.block[0]), spans(rows, trace.block[1])
    ):
        page.box(x + 0.5, y + 0.5, width - 1, height - 1, **LOOKS["block"][1])
    page.explain("block")
    for x, y in product(columns.values, rows.values):
        thread = thread_at(trace, (x, y, z))
        size = pitch * 0.88 - 1
        label = _name(page, thread, pitch)
        if "\n" in label or page.activity.state(thread) == "unknown":
            label = ""  # the axes say the same, and two lines would crowd the disc
        page.thread(thread, columns[x], rows[y], size, size, label)
        if thread == followed:
            page.mark("followed", columns[x], rows[y], pitch - 2, pitch - 2)


def _draw_elements(
    page: Page, one: Map, array: Footprint, columns: Ruler, rows: Ruler, followed: int | None
) -> None:
    pitch = columns.pitch
    array = array.where(
        np.isin(array.index[:, 0], rows.values) & np.isin(array.index[:, 1], columns.values)
    )
    for row, column in product(rows.values, columns.values):
        here = array.where((array.index[:, 0] == row) & (array.index[:, 1] == column))
        inside = 0 <= row < one.shape[0] and 0 <= column < one.shape[1]
        faulty = one.fault == (row, column)
        if not (inside or len(here) or faulty):
            continue
        # An element that was both read and written names its writers.
        look = next(
            (kind for kind in ("atomic", "write", "read") if kind in here.kinds), "untouched"
        )
        threads = np.unique(here.threads[here.kinds == look]).tolist()
        label = _name(page, threads[0], pitch) if len(threads) == 1 else f"×{len(threads)}"
        if len(threads) > 1:
            page.note("Where there are several, × counts them.")
        if not threads and not page.activity.complete:
            look = "unseen"
        look = "faulty" if faulty else look if inside and not here.stray.any() else "outside"
        page.mark(look, columns[column], rows[row], pitch - 2, pitch - 2, label if threads else "")
        if followed is not None and followed in here.threads:
            page.mark("followed", columns[column], rows[row], pitch - 3, pitch - 3)
    if min(one.shape) > 0 and 0 in rows and 0 in columns:
        last_row, last_column = one.shape[0] - 1, one.shape[1] - 1
        if last_row in rows and last_column in columns:
            x, y = columns[0] - pitch / 2, rows[0] - pitch / 2
            width, height = columns[last_column] - columns[0], rows[last_row] - rows[0]
            page.box(x, y, width + pitch, height + pitch, edge=style.INK, weight=1.6)
