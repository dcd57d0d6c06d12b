"""Finds and describes differences between arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from firstkernel.emulator import GARBAGE_BYTE
from firstkernel.judging import wording

#: The most elements that a message lists in full.
MAX_LISTED = 9


def first_index(mask: np.ndarray) -> tuple[int, ...]:
    """Return the index of the first True."""
    return tuple(int(i) for i in np.argwhere(mask)[0])


def changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return a mask of the elements that differ. NaN counts as equal to NaN."""
    return (before != after) & ~(np.isnan(before) & np.isnan(after))


def describe_mismatch(
    name: str, actual: np.ndarray, expected: np.ndarray, wrong: np.ndarray
) -> str:
    """Describe the first element in the mask `wrong`, and say how many there are."""
    index = first_index(wrong)
    element = wording.format_element(name, index)
    text = f"{element} is {actual[index]!s}, and should be {expected[index]!s}."
    if set(actual[index].tobytes()) == {GARBAGE_BYTE}:
        text = f"{element} still holds garbage: no thread wrote it."
    if wrong.size > 1:
        count = int(wrong.sum())
        text += f" {count:,} of {wrong.size:,} elements {'is' if count == 1 else 'are'} wrong."
    return text


def small_inputs(arguments: Mapping[str, Any]) -> str:
    """List the arguments that are short enough to work through by hand."""
    return ", ".join(
        f"{name} = {wording.brief_repr(value)}"
        for name, value in arguments.items()
        if not callable(value) and np.ndim(value) <= 1 and np.size(value) <= MAX_LISTED
    )
