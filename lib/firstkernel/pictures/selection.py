"""Validates the block or thread that a user asks a phase picture or a replay to show."""

import math
from numbers import Integral
from typing import Any

from firstkernel.emulator import MAX_KEPT_BYTES, Trace, counted
from firstkernel.limits import Dim3
from firstkernel.pictures.labels import block_name, coordinates


def choose_block(trace: Trace, block: Any) -> int:
    """Return the number of `block`. None means the fault's block, or the first at a barrier."""
    if trace.rerun is None:
        raise ValueError(
            f"this launch of {trace.kernel} was not kept, so it can't be followed in time. Only "
            f"sanitize keeps one, and only with up to {MAX_KEPT_BYTES >> 20} MiB of arrays.\n"
            f"Fix: run sanitize({trace.kernel})[blocks, threads](...) here, on arrays that small."
        )
    if block is not None:
        return linear_index("block", block, trace.grid, "this launch")
    if trace.fault:
        return trace.fault.culprits[-1].thread // trace.block_size
    return trace.barrier_block or 0


def linear_index(noun: str, given: Any, sizes: Dim3, owner: str) -> int:
    """Return the number of a block or a thread, given as that number or as (x, y, z)."""
    indices = given if isinstance(given, tuple) else (given,)
    if not 1 <= len(indices) <= 3 or not all(map(is_integer, indices)):
        raise TypeError(
            f"a {noun} is given by its number, or as (x, y) or (x, y, z), not as {given!r}.\n"
            f"Fix: write {noun}=0 for the first."
        )
    count = math.prod(sizes)
    limits = sizes if isinstance(given, tuple) else (count,)
    if not all(0 <= index < limit for index, limit in zip(indices, limits, strict=False)):
        last = f", or up to {coordinates(count - 1, sizes)}" * (sizes[0] < count)
        raise IndexError(
            f"there is no {noun} {given}: {owner} has {counted(count, noun)}.\n"
            f"Fix: choose one from 0 to {count - 1}{last}."
        )
    return sum(int(index) * math.prod(sizes[:axis]) for axis, index in enumerate(indices))


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def require_reached(trace: Trace, block: int, reached: bool) -> None:
    if not reached:
        raise IndexError(
            f"{block_name(trace, block)} never ran: the launch was stopped before it came to it.\n"
            "Fix: choose an earlier block, or leave the block out."
        )
