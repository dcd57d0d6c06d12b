"""Naming one block of a trace, its threads and its numbers, for the pictures that follow it."""

import math
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from firstkernel.emulator import MAX_KEPT_BYTES, Trace, counted, point
from firstkernel.limits import Dim3
from firstkernel.pictures.canvas import text_width


def choose_block(trace: Trace, block: Any) -> int:
    """The number of the block that was asked for, else of the fault's or the first at a barrier."""
    if trace.rerun is None:
        raise ValueError(
            f"this launch of {trace.kernel} was not kept, so it can't be followed in time. Only "
            f"sanitize keeps one, and only with up to {MAX_KEPT_BYTES >> 20} MiB of arrays.\n"
            f"Fix: run sanitize({trace.kernel})[blocks, threads](...) here, on arrays that small."
        )
    if block is not None:
        return number_of("block", block, trace.grid, "this launch")
    if trace.fault:
        return trace.fault.culprits[-1].thread // trace.block_size
    return trace.barrier_block or 0


def number_of(noun: str, given: Any, sizes: Dim3, owner: str) -> int:
    """The number of a block or a thread, from that number or from its (x, y, z)."""
    axes = given if isinstance(given, tuple) else (given,)
    if not 1 <= len(axes) <= 3 or not all(map(is_integer, axes)):
        raise TypeError(
            f"a {noun} is given by its number, or as (x, y) or (x, y, z), not as {given!r}.\n"
            f"Fix: write {noun}=0 for the first."
        )
    count = math.prod(sizes)
    limits = sizes if isinstance(given, tuple) else (count,)
    if not all(0 <= one < limit for one, limit in zip(axes, limits, strict=False)):
        last = f", or up to {_place(count - 1, sizes)}" * (sizes[0] < count)
        raise IndexError(
            f"there is no {noun} {given}: {owner} has {counted(count, noun)}.\n"
            f"Fix: choose one from 0 to {count - 1}{last}."
        )
    return sum(int(one) * math.prod(sizes[:axis]) for axis, one in enumerate(axes))


def is_integer(thing: Any) -> bool:
    return isinstance(thing, Integral) and not isinstance(thing, bool)


def never_ran(trace: Trace, block: int) -> IndexError:
    return IndexError(
        f"{block_name(trace, block)} never ran: the launch was stopped before it came to it.\n"
        "Fix: choose an earlier block, or leave the block out."
    )


def block_name(trace: Trace, block: int) -> str:
    return f"block {point(trace, trace.locate(block * trace.block_size)[0])}"


def thread_label(trace: Trace, thread: int) -> str:
    """Its threadIdx, as short as can be: 3, or 3,1."""
    return ",".join(map(str, _place(thread, trace.block)))


def thread_list(trace: Trace, threads: Iterable[int]) -> str:
    """Such as "threads 0 to 7" or "threads 0, 4, 8, ..., 60". A count if they show no pattern."""
    numbers = sorted(set(map(int, threads)))
    flat = trace.block[0] == trace.block_size
    names = [str(one) if flat else str(_place(one, trace.block)) for one in numbers]
    steps = set(np.diff(numbers).tolist())
    if len(numbers) <= 1:
        return f"thread {names[0]}" if numbers else "no thread"
    if len(numbers) == trace.block_size:
        return f"all {len(numbers):,} threads"
    if steps == {1} and len(numbers) > 2:
        return f"threads {names[0]} to {names[-1]}"
    if len(numbers) <= 4:
        return f"threads {listed(names)}"
    if len(steps) == 1:
        return f"threads {', '.join(names[:3])}, ..., {names[-1]}"
    return f"{len(numbers):,} threads from {names[0]} to {names[-1]}"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def spelled(value: Any) -> str:
    """A value in words. Memory that nothing has written, or a variable with none, is a ?."""
    return next(_spellings(value))


def fitted(value: Any, width: float) -> str:
    """A value with as many digits as fit into a cell."""
    value = value.item() if isinstance(value, np.generic) else value
    spellings = list(_spellings(value))
    if isinstance(value, int | float) and 10 <= abs(value) < 1e5:
        spellings = [one for one in spellings if "e" not in one] + [f"{value:.0f}"]
    if isinstance(value, float) and value % 1 and abs(value) < 100:
        spellings = spellings[1:] + [f"{value:.2f}".replace("0.", ".", abs(value) < 1)]
    return next((one for one in spellings if text_width(one, 8) <= width - 2), "…")


def _spellings(value: Any) -> Iterator[str]:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or value is np.ma.masked:
        yield "?"
    elif isinstance(value, tuple):
        yield f"({', '.join(map(spelled, value))})"
    elif isinstance(value, bool | str):
        yield from [str(value), *str(value)[: isinstance(value, bool)]]
    else:
        if isinstance(value, int) or (isinstance(value, float) and value % 1 == 0):
            yield from [str(int(value))] * (isinstance(value, int) or abs(value) < 1e7)
        for digits in (4, 3, 2):
            yield f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def _place(number: int, sizes: Dim3) -> tuple[int, ...]:
    used = max(axis + 1 for axis in range(3) if not axis or sizes[axis] > 1)
    return tuple(map(int, np.unravel_index(number, sizes, "F")[:used]))
