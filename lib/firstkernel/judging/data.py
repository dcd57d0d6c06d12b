"""Inputs and outputs for the checkers: random but repeatable, and of awkward sizes and values."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from firstkernel.blocks import ceil_div

#: Past the length at which a loop with a fixed count, or a 16-bit index, would stop.
LONG = 70_001
#: Past a tile's or a block's largest size, and few enough threads for the usual rounds of loops.
MANY = 6151
#: A row that a warp can go through one column at a time, and still be checked in a moment.
WIDE = 2053
#: The `large` of a task that only compares: its values then lie beyond 1e38.
LARGEST = 3e37


def numbers(shape: int | tuple[int, ...], seed: int) -> np.ndarray:
    """Return float32 values from -10 to 10, the same every time, and short to print if few."""
    rng = np.random.default_rng([seed, *np.atleast_1d(shape)])
    values = rng.uniform(-10, 10, shape)
    return (values.round(2) if values.size < 100 else values).astype(np.float32)


class Values(NamedTuple):
    """A kind of input: call it as `numbers`. `scale` is its size next to theirs, for tolerances."""

    change: Callable[[np.ndarray], np.ndarray] = np.positive
    scale: float = 1

    def __call__(self, shape: int | tuple[int, ...], seed: int) -> np.ndarray:
        return self.change(numbers(shape, seed)) * np.float32(self.scale)


def awkward_values(large: float = 1e37) -> list[Values]:
    """The inputs that random numbers never are, and that break code which is nearly right.

    The large ones reach ten times `large`. Choose it so that the task's own arithmetic can't
    overflow, and its stated range is kept.
    """
    return [
        Values(lambda a: np.round(a / 4) + 0),  # zeros and ties, and no -0
        Values(np.zeros_like),
        Values(lambda a: -1 - 0.9 * np.abs(a)),
        Values(lambda a: 1 + 0.9 * np.abs(a)),
        Values(np.positive, large),
        # Each of these is beyond any "very large" starting value that comes to mind.
        Values(lambda a: -9 - np.abs(a) / 10, large),
        Values(lambda a: 9 + np.abs(a) / 10, large),
        Values(np.positive, 1e-9),  # below any "as good as 0" that comes to mind
    ]


ORDINARY = Values()


class Size(NamedTuple):
    """A launch over n elements, in arrays that have `spare` more, and hold such `values`."""

    n: int
    blocks: int
    threads: int
    spare: int = 0
    values: Values = ORDINARY

    @property
    def length(self) -> int:
        return self.n + self.spare


def poison(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return an output array in which no right answer can be found by luck."""
    return np.full(shape, np.nan, dtype)


def covering_launches(
    largest: int = 100_003, *, longer: bool = True, awkward: bool = True
) -> Iterator[Size]:
    """Yield launches with a thread for every element, the smallest first, then `awkward` values.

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
    if awkward:
        yield from (Size(7, 2, 4, values=values) for values in awkward_values())


def image_launches(
    large: float = 1e37,
) -> Iterator[tuple[np.ndarray, tuple[int, int], tuple[int, int]]]:
    """Yield an image, and a grid and a block that cover it with x along the rows."""
    shapes = (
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
        (2, 4099, (32, 2)),
        (4099, 2, (2, 32)),
    )
    images = [(numbers((height, width), 0), block) for height, width, block in shapes]
    images += [(values((4, 5), 0), (4, 2)) for values in awkward_values(large)]
    for image, block in images:
        yield image, (ceil_div(image.shape[1], block[0]), ceil_div(len(image), block[1])), block
