"""A one-dimensional launch as a flow down the page: arrays read, the threads, arrays written."""

from dataclasses import dataclass, field
from itertools import groupby, zip_longest

import numpy as np

from firstkernel.pictures import style
from firstkernel.pictures.activity import Footprint
from firstkernel.pictures.canvas import MARGIN, text_width
from firstkernel.pictures.looks import BLOCK, Page
from firstkernel.pictures.overview import draw_overview
from firstkernel.pictures.ruler import Ruler, pick, slots

LEFT = 112
ROOM = style.WIDTH - MARGIN - LEFT
WIDEST_PITCH = 76
MOST_SLOTS = 34
FOLDED_THREAD_SLOTS = 21
LOOPING_THREAD_SLOTS = 10
FOLDED_ELEMENT_SLOTS = 25
CELL_HEIGHT = 26
WIRE_HEIGHT = 36
MOST_STACKS = 3
MOST_ARRAYS_IN_A_STACK = 4


@dataclass
class Stack:
    """Arrays that every thread uses in just the same way, so that they can share their wires."""

    arrays: list[Footprint]
    reading: bool
    elements: set[int] = field(default_factory=set)
    ruler: Ruler = field(init=False)

    @property
    def size(self) -> int:
        return self.arrays[0].shape[0]


def draw_flow(page: Page) -> None:
    trace = page.activity.trace
    threads = _choose_threads(page)
    inputs, outputs = _stacks(page, reading=True), _stacks(page, reading=False)
    for stack in inputs + outputs:
        stack.elements = _choose_elements(page, stack, threads)
    ruler = _lay_out(threads, inputs + outputs)
    if len(threads) < trace.thread_count:
        draw_overview(page, LEFT)

    # Each further way of using an array gets the threads again, so no wire crosses an array.
    rows = list(zip_longest(inputs, outputs)) or [(None, None)]
    scratch_first = bool(inputs) and inputs[0].arrays[0].info.space in ("shared", "local")
    if len(inputs) > len(outputs) or scratch_first:
        rows = list(zip_longest(inputs[::-1], outputs[::-1]))[::-1]
    for number, (above, below) in enumerate(rows):
        if number:
            page.y += 10
            page.line([(MARGIN, page.y), (style.WIDTH - MARGIN, page.y)], style.FAINT, dashed=True)
            page.y += 12
        if above:
            _draw_stack(page, above)
            _draw_wires(page, above, ruler)
        _draw_threads(page, ruler, again=number > 0)
        if below:
            _draw_wires(page, below, ruler)
            _draw_stack(page, below)

    drawn = {array.name for stack in inputs + outputs for array in stack.arrays}
    missing = [one.name for one in page.activity.footprints if one.name not in drawn]
    idle = [one.name for one in page.activity.footprints if one.name in missing and not len(one)]
    crowded = [name for name in missing if name not in idle]
    if idle:
        page.note(f"No access recorded: {', '.join(idle)}.")
    if crowded:
        page.note(f"Left out for room: {', '.join(crowded)}.")


def _choose_threads(page: Page) -> set[int]:
    activity, trace = page.activity, page.activity.trace
    if trace.thread_count <= MOST_SLOTS:
        return set(range(trace.thread_count))
    last, size = trace.thread_count - 1, trace.block_size
    edge = [] if activity.edge is None else [activity.edge - 1, activity.edge]
    wanted = [*activity.culprits, 0, last, *edge, activity.focus, 1, size - 1, last - size + 1]
    centers = [*activity.culprits, *edge, 0, last]
    wanted += [center + step for center in centers for step in (-1, 1)] + [size]
    wanted += [
        center + side * far for far in range(2, 12) for center in centers for side in (-1, 1)
    ]
    always = {0, last, *activity.culprits}
    known = (one for one in wanted if one // size in activity.recorded or one in always)
    # Threads that loop leave more of the room to their elements.
    return pick(known, LOOPING_THREAD_SLOTS if activity.looping else FOLDED_THREAD_SLOTS)


def _stacks(page: Page, reading: bool) -> list[Stack]:
    stacks: dict[object, Stack] = {}
    # Arrays with a fault come first, so they are never the ones left out.
    for whole in sorted(
        page.activity.footprints, key=lambda one: not page.activity.faulty_element(one)
    ):
        part = whole.where((whole.kinds == "read") == reading)
        if len(part):
            pairs = np.column_stack([part.threads, part.index])
            pattern = (part.shape, pairs[np.lexsort(pairs.T)].tobytes())
            stack = stacks.setdefault(pattern, Stack([], reading))
            if len(stack.arrays) < MOST_ARRAYS_IN_A_STACK:
                stack.arrays.append(part)
    order = [one.array for one in page.activity.trace.accesses if (one.kind == "read") == reading]
    order += page.activity.trace.arrays
    kept = list(stacks.values())[:MOST_STACKS]
    return sorted(kept, key=lambda stack: order.index(stack.arrays[0].name))


def _choose_elements(page: Page, stack: Stack, threads: set[int]) -> set[int]:
    array, last = stack.arrays[0], stack.size - 1
    faults = [index[0] for one in stack.arrays if (index := page.activity.faulty_element(one))]
    followed = page.activity.focus
    each = [
        list(dict.fromkeys(array.index[array.threads == thread, 0][:200].tolist()))[:MOST_SLOTS]
        for thread in sorted(threads, key=lambda one: (one != followed, one))
    ]
    rounds = [one for row in zip_longest(*each) for one in row if one is not None]
    inside = array.index[~array.stray, 0]
    frontier = [int(inside.max()), min(int(inside.max()) + 1, last)] if len(inside) else []
    if _blank(page) == "unseen":
        frontier = []
    ends = [0, last] if stack.size else []
    if stack.size <= MOST_SLOTS:
        return pick([*faults, *range(stack.size), *rounds], MOST_SLOTS + 2)
    return pick([*faults, *ends, *each[0][:3], *frontier, *rounds], FOLDED_ELEMENT_SLOTS)


def _blank(page: Page) -> str:
    """The look of an element with no known access. Loops that went unrecorded may reach any."""
    return "unseen" if page.activity.looping and not page.activity.complete else "untouched"


def _lay_out(threads: set[int], stacks: list[Stack]) -> Ruler:
    """Give each stack a ruler. On the threads' own ruler, a plain a[i] is a straight line."""
    common, sharing = set(threads), []
    for stack in stacks:
        joined = common | stack.elements
        budget = MOST_SLOTS + 2 if slots(joined) == len(joined) else FOLDED_ELEMENT_SLOTS + 2
        if slots(joined) <= budget and 4 * stack.size > len(threads):
            common = joined
            sharing.append(id(stack))
    ruler = Ruler(common, LEFT, min(WIDEST_PITCH, ROOM / slots(common)))
    middle = (ruler[min(threads)] + ruler[max(threads)]) / 2
    for stack in stacks:
        if id(stack) in sharing:
            stack.ruler = ruler
            stack.elements |= {one for one in common if 0 <= one < stack.size}
        else:
            count = max(1, slots(stack.elements))
            pitch = min(WIDEST_PITCH, ROOM / count)
            start = min(max(LEFT, middle - count * pitch / 2), LEFT + ROOM - count * pitch)
            stack.ruler = Ruler(stack.elements, start, pitch)
    return ruler


def _shown_threads(page: Page, ruler: Ruler) -> list[int]:
    return [one for one in ruler.values if 0 <= one < page.activity.trace.thread_count]


def _draw_threads(page: Page, ruler: Ruler, again: bool) -> None:
    size, top = page.activity.trace.block_size, page.y
    threads, half = _shown_threads(page, ruler), ruler.pitch / 2
    diameter = min(30, ruler.pitch - 4)
    page.text(MARGIN, top + 20, "the same\nthreads" if again else "threads", 13, align="left")
    for block, members in groupby(threads, key=lambda one: one // size):
        centers = [ruler[one] for one in members]
        left, width = centers[0] - half, centers[-1] - centers[0] + 2 * half
        inset = min(3, (ruler.pitch - diameter) / 2 - 1)
        page.box(left + inset, top, width - 2 * inset, 54, **BLOCK)
        label = f"block {block}" if text_width(f"block {block}", 11) < width - 4 else str(block)
        page.text(left + width / 2, top + 44, label, 11, style.MUTED, room=width + 8)
    for thread in threads:
        page.thread(thread, ruler[thread], top + 20, diameter, diameter, str(thread % size))
    for x in ruler.folds(threads):
        page.text(x, top + 20, "⋯", 14, style.MUTED)
    page.y += 54


def _draw_stack(page: Page, stack: Stack) -> None:
    ruler = stack.ruler
    fits = all(text_width(str(one), 9) <= ruler.pitch - 6 for one in stack.elements)
    # Brackets keep an index from being taken for a value.
    roomy = all(text_width(f"[{one}]", 11) <= ruler.pitch - 6 for one in stack.elements)
    if not fits and stack.reading:
        _write_indexes(page, stack)
    for array in stack.arrays:
        y = page.y + CELL_HEIGHT / 2
        _write_name(page, array, y)
        fault = page.activity.faulty_element(array)
        for one in sorted(stack.elements):
            kinds = array.kinds[array.index[:, 0] == one]
            look = str(kinds[-1]) if len(kinds) else _blank(page)
            if not 0 <= one < stack.size:
                look = "outside"
            if fault == (one,) and len(kinds):
                look = "faulty"
            label = f"[{one}]" if roomy else str(one) if fits else "✕" * (look == "faulty")
            page.mark(look, ruler[one], y, ruler.pitch - 2, CELL_HEIGHT, label)
        for x in ruler.folds(stack.elements):
            page.text(x, y, "⋯", 14, style.MUTED)
        page.y += CELL_HEIGHT + 3
    page.y -= 3
    if min(stack.elements, default=0) < stack.size <= max(stack.elements, default=0):
        x = ruler[max(stack.size - 1, min(stack.elements))] + ruler.pitch / 2
        top = page.y - len(stack.arrays) * (CELL_HEIGHT + 3)
        page.line([(x, top), (x, page.y + 3)], style.INK, 2.5)
    if not fits and not stack.reading:
        _write_indexes(page, stack)


def _write_name(page: Page, array: Footprint, y: float) -> None:
    trace, focus = page.activity.trace, page.activity.focus
    owner = {
        "shared": f"shared, block {focus // trace.block_size}",
        "local": f"local, thread {focus % trace.block_size}",
        "constant": "constant",
    }.get(array.info.space)
    room = LEFT - MARGIN - 4
    page.text(
        MARGIN, y - 6 * bool(owner), array.name, 15, align="left", bold=True, code=True, room=room
    )
    if owner:
        page.text(MARGIN, y + 8, owner, 10, style.MUTED, align="left", room=room)


def _write_indexes(page: Page, stack: Stack) -> None:
    """Label as many elements as there is room for, where the indexes are too long for the cells."""
    shown = stack.elements
    faults = [index[0] for one in stack.arrays if (index := page.activity.faulty_element(one))]
    run_ends = [one for one in sorted(shown) if one - 1 not in shown or one + 1 not in shown]
    followed = stack.arrays[0].by({page.activity.focus}).index[:3, 0].tolist()
    taken: list[tuple[float, float]] = []
    for one in [*faults, stack.size - 1, *followed, *run_ends, *sorted(shown)]:
        if one in shown:
            label = f"{one:,}"
            half = text_width(label, 11) / 2 + 4
            x = min(stack.ruler[one], style.WIDTH - half)
            if all(abs(x - other) >= half + other_half for other, other_half in taken):
                taken.append((x, half))
                color = style.FAULT if one in faults else style.MUTED
                page.text(x, page.y + (5 if stack.reading else 14), label, 11, color)
                tick = page.y + (14 if stack.reading else 1)
                page.line([(stack.ruler[one], tick), (stack.ruler[one], tick + 3)], color)
    page.y += 18


def _draw_wires(page: Page, stack: Stack, ruler: Ruler) -> None:
    activity = page.activity
    array = stack.arrays[0].by(set(_shown_threads(page, ruler)))
    array = array.where(np.isin(array.index[:, 0], list(stack.elements)))
    pairs = zip(array.threads.tolist(), array.index[:, 0].tolist(), strict=True)
    links = dict(zip(pairs, array.kinds.tolist(), strict=True))
    faults = {activity.faulty_element(one) for one in stack.arrays}
    looping = len(links) > len({thread for thread, _ in links})
    following = looping and not activity.trace.fault and len(set(array.threads.tolist())) > 1
    slant = max((abs(ruler[thread] - stack.ruler[one]) for thread, one in links), default=0)
    top, bottom = page.y + 1, page.y + WIRE_HEIGHT * (0.7 + min(0.9, slant / 300))
    bundles: dict[tuple[float, str], list] = {}
    for (thread, one), kind in links.items():
        color, weight = {"read": style.READ, "write": style.WRITE}.get(kind, style.ATOMIC), 1.5
        if thread in activity.culprits and (one,) in faults:
            color, weight = style.FAULT, 3
        elif not 0 <= one < stack.size:
            color = style.FAULT
        elif following and thread == activity.focus:
            weight = 2.4
            page.note("The heavy arrows follow one thread.")
        elif following or len(links) > 3 * MOST_SLOTS:
            color, weight = style.tint(color, 0.5), 1
        start, end = stack.ruler[one], ruler[thread]
        if not stack.reading:
            start, end = end, start
        bundles.setdefault((weight, color), []).append(((start, top), (end, bottom - 1)))
    for (weight, color), ends in sorted(bundles.items()):
        page.wires(ends, color, weight)
    verb = "/".join(sorted(set(stack.arrays[0].kinds.tolist())))
    page.text(
        MARGIN, (top + bottom) / 2, f"{verb} ↓" if verb else "", 11, style.MUTED, align="left"
    )
    page.y = bottom
