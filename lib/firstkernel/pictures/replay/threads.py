"""The middle of a step's picture: a column for each thread, with what it holds and what it did."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from firstkernel.emulator import DID, AccessWithValues, element
from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN, text_width
from firstkernel.pictures.looks import Page
from firstkernel.pictures.naming import fitted, listed, thread_label
from firstkernel.pictures.replay.scene import Scene
from firstkernel.pictures.ruler import Ruler, slots

LEFT = 132
ROOM = style.WIDTH - MARGIN - LEFT
WIDEST_PITCH = 64
ROW = 19
#: For variables, elements of local arrays and accesses together.
MOST_ROWS = 10
MOST_ACCESSES = 4
FEWEST_LOCAL_ROWS = 2


def draw(page: Page, scene: Scene) -> None:
    moment = scene.moment
    ruler = Ruler(scene.threads, LEFT, min(WIDEST_PITCH, ROOM / slots(scene.threads)))
    _draw_discs(page, scene, ruler)
    accesses = sorted(
        moment.accesses, key=lambda one: (not scene.blamed(one).any(), one.kind == "read")
    )
    accesses = [
        one for one in moment.accesses if any(one is kept for kept in accesses[:MOST_ACCESSES])
    ]
    elements = list(islice(_local_elements(scene), 2 * FEWEST_LOCAL_ROWS))
    room = MOST_ROWS - len(accesses)
    names = scene.variables[: room - min(len(elements), FEWEST_LOCAL_ROWS)]
    for name, values in moment.variables.items():
        if name in names:
            changed = np.flatnonzero(moment.assigned.get(name, False))
            _draw_row(page, ruler, name, values.tolist(), changed)
    for name, index in elements[: room - len(names)]:
        values = np.moveaxis(scene.memory[name], 0, -1)[index]
        writes = [one for one in scene.accesses_to(name) if one.kind != "read"]
        changed = np.array(
            [t for one in writes for t in one.threads[(one.index == index).all(axis=1)]]
        )
        _draw_row(page, ruler, element(name, index), values.tolist(), changed)
    if moment.condition is not None:
        _draw_test(
            page, ruler, dict(zip(moment.threads.tolist(), moment.condition.tolist(), strict=True))
        )
    for access in accesses:
        _draw_access(page, scene, ruler, access)
    if left_out := scene.variables[len(names) :]:
        page.note(f"Left out for room: {listed(left_out)}.")
    if len(accesses) < len(moment.accesses):
        page.note(f"Of this line's {len(moment.accesses):,} accesses, {len(accesses)} are shown.")


def write_label(page: Page, y: float, label: str, code: bool = True) -> None:
    page.text(MARGIN, y, label, 12, align="left", bold=code, code=code, room=LEFT - MARGIN - 6)


def _local_elements(scene: Scene) -> Iterator[tuple[str, tuple[int, ...]]]:
    """A few of each local array: all of a small one, else those in use."""
    for info in scene.shown_arrays:
        if info.space == "local":
            used = scene.telling_indices(info.name)[:1] * (math.prod(info.shape) > 4)
            inside = [
                one for one in used if all(0 <= i < n for i, n in zip(one, info.shape, strict=True))
            ]
            for index in sorted(inside or islice(np.ndindex(info.shape), 4)):
                yield info.name, index


def _draw_discs(page: Page, scene: Scene, ruler: Ruler) -> None:
    y, active = page.y + 12, set(scene.moment.threads.tolist())
    write_label(page, y, "threadIdx", code=False)
    for thread in ruler.values:
        look = "working" if thread in active else "idle"
        look = "culprit" if scene.fault and thread in scene.run.culprits else look
        label = thread_label(scene.run.trace, thread)
        width = min(ruler.pitch - 4, max(24, text_width(label, 12, True) + 12))
        page.mark(look, ruler[thread], y, width, 24, label, 12)
    for x in ruler.folds(ruler.values):
        page.text(x, y, "⋯", 14, style.MUTED)
    page.rename("working", "ran this line")
    page.rename("idle", "did not")
    page.rename("unwritten", "no value yet")
    page.rename("untouched", "as before")
    page.y += 29


def _draw_row(page: Page, ruler: Ruler, label: str, values: list, changed: np.ndarray) -> None:
    y, width = page.y + ROW / 2, ruler.pitch - 3
    write_label(page, y, label)
    for thread in ruler.values:
        look = "changed" if thread in changed else "untouched"
        look = "unwritten" if values[thread] is None else look
        page.mark(look, ruler[thread], y, width, ROW - 2, fitted(values[thread], width), 12)
    page.y += ROW


def _draw_test(page: Page, ruler: Ruler, tests: dict[int, bool]) -> None:
    y = page.y + ROW / 2
    write_label(page, y, "the test", code=False)
    for thread in filter(tests.__contains__, ruler.values):
        color = style.INK if tests[thread] else style.MUTED
        page.text(ruler[thread], y, str(tests[thread]), 12, color, bold=tests[thread])
    page.y += ROW


def _draw_access(page: Page, scene: Scene, ruler: Ruler, access: AccessWithValues) -> None:
    """Each thread's index, over the value that it read or wrote."""
    y, width = page.y + 16, ruler.pitch - 3
    write_label(page, y, f"{DID[access.kind]} {access.array}", code=False)
    blamed, values = scene.blamed(access), access.python_values()
    for row in np.flatnonzero(np.isin(access.threads, ruler.values)):
        look, label = str(access.kind), fitted(values[row], width) * (access.kind != "atomic")
        if access.stray[row]:
            look, label = "outside", "✕"
        elif access.kind == "read" and values[row] is None:
            look = "unwritten"
        look, x = "faulty" if blamed[row] else look, ruler[int(access.threads[row])]
        index = f"[{','.join(map(str, access.index[row].tolist()))}]"
        page.mark(look, x, y, width, 28)
        page.letter(look, x, y - 7 * bool(label), width, index, 10)
        page.letter(look, x, y + 6, width, label, 12)
    page.y += 31
