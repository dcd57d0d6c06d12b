"""Arithmetic on array indices that several pictures need."""

from collections.abc import Sequence

import numpy as np


def in_bounds(index: Sequence[int], shape: Sequence[int]) -> bool:
    """Return whether an index, or the leading part of one, lies inside a shape."""
    return all(0 <= position < size for position, size in zip(index, shape, strict=False))


def slice_through(
    point: Sequence[int], kept_axes: Sequence[int], indices: np.ndarray
) -> tuple[str, np.ndarray]:
    """Slice an array through `point`, keeping only `kept_axes`.

    Return the slice's subscript, such as "[2, :, :]", and which rows of `indices` lie in it.
    """
    fixed = [axis for axis in range(len(point)) if axis not in kept_axes]
    subscript = ", ".join(str(at) if axis in fixed else ":" for axis, at in enumerate(point))
    return f"[{subscript}]", (indices[:, fixed] == [point[axis] for axis in fixed]).all(axis=1)
