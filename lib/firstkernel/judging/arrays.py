"""Compares the arrays that an answer made or was given with what they should hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from firstkernel.emulator import GARBAGE_BYTE
from firstkernel.judging import wording
from firstkernel.verify import mismatches

#: Wide enough for any order of a few float32 operations on the checkers' numbers, fused or not.
ATOL, RTOL = 2e-5, 1e-6
#: The most elements that a message lists in full.
SMALL = 9


def first(where: np.ndarray) -> tuple[int, ...]:
    return tuple(int(i) for i in np.argwhere(where)[0])


def changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return True where an element is no longer the same, taking NaN to be the same as NaN."""
    return (before != after) & ~(np.isnan(before) & np.isnan(after))


def wrong_values(
    name: str,
    actual: np.ndarray,
    expected: np.ndarray,
    *,
    exact: bool = False,
    atol: float = ATOL,
    rtol: float = RTOL,
    lookalikes: Mapping[str, np.ndarray] | None = None,
    think: str = "",
) -> str:
    """Describe the first wrong element, if any. `lookalikes` maps advice to the result it suits."""
    atol, rtol = (0.0, 0.0) if exact else (atol, rtol)
    wrong = mismatches(actual, expected, atol, rtol)
    if not wrong.any():
        return ""
    index = first(wrong)
    text = (
        f"{wording.element(name, index)} is {actual[index]!s}, and should be {expected[index]!s}."
    )
    if set(actual[index].tobytes()) == {GARBAGE_BYTE}:
        text = f"{wording.element(name, index)} still holds garbage: no thread wrote it."
    if wrong.size > 1:
        count = int(wrong.sum())
        text += f" {count:,} of {wrong.size:,} elements {'is' if count == 1 else 'are'} wrong."
    for advice, lookalike in (lookalikes or {}).items():
        if not mismatches(actual, lookalike, atol, rtol).any():
            return f"{text}\n{advice}"
    return f"{text}\n{think}".strip()


def small_inputs(arguments: Mapping[str, Any]) -> str:
    """List the arguments that are short enough to work through by hand."""
    return ", ".join(
        f"{name} = {wording.shown(value)}"
        for name, value in arguments.items()
        if not callable(value) and np.ndim(value) <= 1 and np.size(value) <= SMALL
    )
