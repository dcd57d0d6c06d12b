"""Formats blocks, threads and values as short text, for labels and descriptions."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from firstkernel.emulator import Trace, format_coordinates
from firstkernel.limits import Dim3
from firstkernel.pictures.canvas import text_width


def block_name(trace: Trace, block: int) -> str:
    return f"block {format_coordinates(trace, trace.locate(block * trace.block_size)[0])}"


def thread_label(trace: Trace, thread: int) -> str:
    """Return a thread's threadIdx in its shortest form, such as "3" or "3,1"."""
    return ",".join(map(str, coordinates(thread, trace.block)))


def thread_list(trace: Trace, threads: Iterable[int]) -> str:
    """Return text such as "threads 0 to 7" or "threads 0, 4, 8, ..., 60", or else a count."""
    numbers = sorted(set(map(int, threads)))
    flat = trace.block[0] == trace.block_size
    names = [str(number) if flat else str(coordinates(number, trace.block)) for number in numbers]
    steps = set(np.diff(numbers).tolist())
    if len(numbers) <= 1:
        return f"thread {names[0]}" if numbers else "no thread"
    if len(numbers) == trace.block_size:
        return f"all {len(numbers):,} threads"
    if steps == {1} and len(numbers) > 2:
        return f"threads {names[0]} to {names[-1]}"
    if len(numbers) <= 4:
        return f"threads {join_with_and(names)}"
    if len(steps) == 1:
        return f"threads {', '.join(names[:3])}, ..., {names[-1]}"
    return f"{len(numbers):,} threads from {names[0]} to {names[-1]}"


def join_with_and(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def capitalize(sentence: str) -> str:
    """Capitalize the first letter. Unlike `str.capitalize`, leave the others as they are."""
    return sentence[0].upper() + sentence[1:]


def value_text(value: Any) -> str:
    """Return a value as text. Unwritten memory and an unassigned variable are "?"."""
    return next(_formats(value))


def fit_value(value: Any, width: float) -> str:
    """Return a value as text, with as many digits as fit into `width` pixels."""
    value = value.item() if isinstance(value, np.generic) else value
    candidates = list(_formats(value))
    if isinstance(value, int | float) and 10 <= abs(value) < 1e5:
        candidates = [text for text in candidates if "e" not in text] + [f"{value:.0f}"]
    if isinstance(value, float) and value % 1 and abs(value) < 100:
        candidates = candidates[1:] + [f"{value:.2f}".replace("0.", ".", abs(value) < 1)]
    return next((text for text in candidates if text_width(text, 8) <= width - 2), "…")


def _formats(value: Any) -> Iterator[str]:
    """Yield the ways to write a value, from the longest to the shortest."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or value is np.ma.masked:
        yield "?"
    elif isinstance(value, tuple):
        yield f"({', '.join(map(value_text, value))})"
    elif isinstance(value, str):
        yield value
    elif isinstance(value, bool):
        yield from ("True", "T") if value else ("False", "F")
    else:
        is_whole_float = isinstance(value, float) and value % 1 == 0 and abs(value) < 1e7
        if isinstance(value, int) or is_whole_float:
            yield str(int(value))
        for digits in (4, 3, 2):
            yield f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def coordinates(number: int, sizes: Dim3) -> tuple[int, ...]:
    """Return the (x, y, z) of a block's or a thread's number, without trailing unused axes."""
    used = max(axis + 1 for axis in range(3) if not axis or sizes[axis] > 1)
    return tuple(map(int, np.unravel_index(number, sizes, "F")[:used]))
