"""The library functions that loop over an array, written as device functions.

Python never calls them. Their bugs and costs are attributed to the line of the call. In
messages, a parameter named `_filled` is spelled as the caller's array.
"""

from typing import Any

import numpy as np


def total(items: Any, start: Any) -> Any:
    for item in items:
        start += item
    return start


def product(items: Any, start: Any) -> Any:
    for item in items:
        start *= item
    return start


def variance(items: Any, mean: Any, count: Any) -> Any:
    squares = 0.0
    for item in items:
        gap = item - mean
        squares += (gap * gap.conjugate()).real
    return squares / count


def only(items: Any, count: Any) -> Any:
    if count != 1:
        raise ValueError("item(): can only convert an array of size 1 to a Python scalar")
    for item in items:
        return item


def get_item(_filled: Any, index: Any) -> Any:
    return _filled[index]


def set_item(_filled: Any, index: Any, value: Any) -> None:
    _filled[index] = value


def is_in(items: Any, wanted: Any) -> Any:
    return wanted in items


def extreme(items: Any, beats: Any) -> Any:
    found = False
    for item in items:
        if not found:
            best, found = item, True
        elif beats(item, best):
            best = item
    if not found:
        raise ValueError("the sequence is empty")
    return best


def position_of_extreme(items: Any, beats: Any) -> Any:
    """As in NumPy, the first NaN wins."""
    position = -1
    for number, item in enumerate(items):
        if item != item:
            return number
        if position < 0:  # noqa: SIM114  (`best` has no type until this line)
            best, position = item, number
        elif beats(item, best):
            best, position = item, number
    if position < 0:
        raise ValueError("the sequence is empty")
    return position


def has_truth(items: Any, truth: Any) -> Any:
    for item in items:  # noqa: SIM110
        if bool(item) == truth:
            return True
    return False


def contains(items: Any, wanted: Any) -> Any:
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


def elementwise(_filled: Any, inputs: Any, compute: Any) -> Any:
    for index in np.ndindex(_filled.shape):
        _filled[index] = compute(inputs, index)
    return _filled
