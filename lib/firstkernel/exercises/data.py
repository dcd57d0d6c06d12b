"""Inputs and outputs for the checkers: random but repeatable, and of awkward sizes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from firstkernel.blocks import ceil_div


class Size(NamedTuple):
    """A launch over n elements, in arrays that have `spare` more."""

    n: int
    blocks: int
    threads: int
    spare: int = 0

    @property
    def length(self) -> int:
        return self.n + self.spare


def numbers(shape: int | tuple[int, ...], seed: int) -> np.ndarray:
    """Return float32 values from -10 to 10, the same every time, and short to print if few."""
    rng = np.random.default_rng([seed, *np.atleast_1d(shape)])
    values = rng.uniform(-10, 10, shape)
    return (values.round(2) if values.size < 100 else values).astype(np.float32)


def poison(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return an output array in which no right answer can be found by luck."""
    return np.full(shape, np.nan, dtype)


def covering_launches(largest: int = 100_003, *, longer: bool = True) -> Iterator[Size]:
    """Yield launches with a thread for every element, the smallest first.

    Without `longer`, no array has spare elements, so its size is as good a bound as n.
    """
    yield Size(1, 1, 1)
    yield Size(1, 1, 4)
    yield Size(3, 1, 4)
    yield Size(5, 2, 4)
    yield Size(6, 2, 4, spare=3 * longer)
    yield Size(7, 4, 4)
    yield Size(7, 7, 1)
    yield Size(8, 2, 4)
    for n, threads in ((13, 3), (31, 32), (33, 32), (255, 256), (257, 256), (1031, 1024)):
        yield Size(n, ceil_div(n, threads), threads)
    yield Size(largest, ceil_div(largest, 160), 160, spare=5 * longer)


def image_launches() -> Iterator[tuple[int, int, tuple[int, int], tuple[int, int]]]:
    """Yield the height, width, grid and block of launches in which x runs along the rows."""
    for height, width, block in (
        (1, 1, (1, 1)),
        (1, 2, (2, 1)),
        (1, 1, (2, 2)),
        (2, 3, (2, 2)),
        (3, 2, (2, 2)),
        (4, 5, (4, 2)),
        (7, 5, (2, 3)),
        (15, 17, (16, 16)),
        (33, 31, (32, 8)),
        (61, 127, (16, 16)),
    ):
        yield height, width, (ceil_div(width, block[0]), ceil_div(height, block[1])), block
