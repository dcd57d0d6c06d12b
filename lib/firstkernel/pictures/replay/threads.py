"""Draws the middle of a step's picture: a column per thread, with its variables and accesses."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from firstkernel.emulator import PAST_ACCESS_VERBS, AccessWithValues, format_element
from firstkernel.pictures import style
from firstkernel.pictures.broken_axis import BrokenAxis, slot_count
from firstkernel.pictures.canvas import MARGIN, RIGHT, text_width
from firstkernel.pictures.indexing import in_bounds
from firstkernel.pictures.labels import fit_value, join_with_and, thread_label
from firstkernel.pictures.replay.scene import Scene
from firstkernel.pictures.trace_canvas import TraceCanvas

LEFT = 132
PLOT_WIDTH = RIGHT - LEFT
MAX_PITCH = 64
ROW_HEIGHT = 19
#: The limit for the rows of variables, local arrays' elements and accesses together.
MAX_ROWS = 10
MAX_ACCESSES = 4
MIN_LOCAL_ROWS = 2


def draw(canvas: TraceCanvas, scene: Scene) -> None:
    snapshot = scene.snapshot
    axis = BrokenAxis(scene.threads, LEFT, min(MAX_PITCH, PLOT_WIDTH / slot_count(scene.threads)))
    _draw_discs(canvas, scene, axis)
    # Keep the fault's access, then writes, and draw them in the order in which they ran.
    ranked = sorted(
        snapshot.accesses, key=lambda each: (not scene.in_fault(each).any(), each.kind == "read")
    )
    kept = set(map(id, ranked[:MAX_ACCESSES]))
    accesses = [access for access in snapshot.accesses if id(access) in kept]
    elements = list(islice(_local_elements(scene), 2 * MIN_LOCAL_ROWS))
    free_rows = MAX_ROWS - len(accesses)
    names = scene.variables[: free_rows - min(len(elements), MIN_LOCAL_ROWS)]
    for name, values in snapshot.variables.items():
        if name in names:
            changed = np.flatnonzero(snapshot.assigned.get(name, False))
            _draw_row(canvas, axis, name, values.tolist(), changed)
    for name, index in elements[: free_rows - len(names)]:
        values = np.moveaxis(scene.memory[name], 0, -1)[index]
        writes = [access for access in scene.accesses_to(name) if access.kind != "read"]
        changed = np.array(
            [t for access in writes for t in access.threads[(access.index == index).all(axis=1)]]
        )
        _draw_row(canvas, axis, format_element(name, index), values.tolist(), changed)
    if snapshot.condition is not None:
        outcomes = zip(snapshot.threads.tolist(), snapshot.condition.tolist(), strict=True)
        _draw_condition(canvas, axis, dict(outcomes))
    for access in accesses:
        _draw_access(canvas, scene, axis, access)
    if left_out := scene.variables[len(names) :]:
        canvas.add_note(f"Left out for room: {join_with_and(left_out)}.")
    if len(accesses) < len(snapshot.accesses):
        canvas.add_note(
            f"Of this line's {len(snapshot.accesses):,} accesses, {len(accesses)} are shown."
        )


def write_label(canvas: TraceCanvas, y: float, label: str, code: bool = True) -> None:
    canvas.text(MARGIN, y, label, 12, align="left", bold=code, code=code, room=LEFT - MARGIN - 6)


def _local_elements(scene: Scene) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield the local elements to show: all of a small array, and of a larger the one in use."""
    for info in scene.shown_arrays:
        if info.space == "local":
            used = scene.relevant_indices(info.name)[:1] * (math.prod(info.shape) > 4)
            inside = [index for index in used if in_bounds(index, info.shape)]
            for index in sorted(inside or islice(np.ndindex(info.shape), 4)):
                yield info.name, index


def _draw_discs(canvas: TraceCanvas, scene: Scene, axis: BrokenAxis) -> None:
    y, active = canvas.y + 12, set(scene.snapshot.threads.tolist())
    write_label(canvas, y, "threadIdx", code=False)
    for thread in axis.positions:
        mark = "working" if thread in active else "idle"
        mark = "culprit" if scene.fault and thread in scene.run.culprits else mark
        label = thread_label(scene.run.trace, thread)
        width = min(axis.pitch - 4, max(24, text_width(label, 12, True) + 12))
        canvas.draw_mark(mark, axis[thread], y, width, 24, label, 12)
    for x in axis.breaks():
        canvas.text(x, y, "⋯", 14, style.MUTED)
    canvas.set_legend_label("working", "ran this line")
    canvas.set_legend_label("idle", "did not")
    canvas.set_legend_label("unwritten", "no value yet")
    canvas.set_legend_label("untouched", "as before")
    canvas.y += 29


def _draw_row(
    canvas: TraceCanvas, axis: BrokenAxis, label: str, values: list, changed: np.ndarray
) -> None:
    y, width = canvas.y + ROW_HEIGHT / 2, axis.pitch - 3
    write_label(canvas, y, label)
    for thread in axis.positions:
        mark = "changed" if thread in changed else "untouched"
        mark = "unwritten" if values[thread] is None else mark
        text = fit_value(values[thread], width)
        canvas.draw_mark(mark, axis[thread], y, width, ROW_HEIGHT - 2, text, 12)
    canvas.y += ROW_HEIGHT


def _draw_condition(canvas: TraceCanvas, axis: BrokenAxis, outcomes: dict[int, bool]) -> None:
    y = canvas.y + ROW_HEIGHT / 2
    write_label(canvas, y, "the test", code=False)
    for thread in filter(outcomes.__contains__, axis.positions):
        color = style.INK if outcomes[thread] else style.MUTED
        canvas.text(axis[thread], y, str(outcomes[thread]), 12, color, bold=outcomes[thread])
    canvas.y += ROW_HEIGHT


def _draw_access(
    canvas: TraceCanvas, scene: Scene, axis: BrokenAxis, access: AccessWithValues
) -> None:
    """Draw a row with each thread's index, above the value that it read or wrote."""
    y, width = canvas.y + 16, axis.pitch - 3
    write_label(canvas, y, f"{PAST_ACCESS_VERBS[access.kind]} {access.array}", code=False)
    in_fault, values = scene.in_fault(access), access.python_values()
    for row in np.flatnonzero(np.isin(access.threads, axis.positions)):
        mark, label = str(access.kind), fit_value(values[row], width) * (access.kind != "atomic")
        if access.stray[row]:
            mark, label = "outside", "✕"
        elif access.kind == "read" and values[row] is None:
            mark = "unwritten"
        mark, x = "faulty" if in_fault[row] else mark, axis[int(access.threads[row])]
        index = f"[{','.join(map(str, access.index[row].tolist()))}]"
        canvas.draw_mark(mark, x, y, width, 28)
        canvas.label_mark(mark, x, y - 7 * bool(label), width, index, 10)
        canvas.label_mark(mark, x, y + 6, width, label, 12)
    canvas.y += 31
