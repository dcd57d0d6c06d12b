"""The test data of exercises: seeded values, edge cases, and the sizes to try."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from firstkernel.blocks import ceil_div

#: The shape of an array, a grid or a block. One number stands for one axis.
Shape = int | tuple[int, ...]

#: Too long for a 16-bit index, or for a loop with a hard-coded count.
LONG = 70_001
#: Longer than any tile or block, yet short enough for the default limit on loop iterations.
MANY = 6151
#: More elements than 1,024 blocks of 1,024 threads cover.
LONG_ARRAY = 1_050_011
#: The `large` for a task that only compares values, and so can't overflow. They then exceed 1e38.
LARGEST = 3e37

#: Shapes by the number of a task's sizes: primes, and one either side of a block's size.
BOUNDARY_SHAPES: dict[int, list[tuple[int, ...]]] = {
    1: [(n,) for n in (1, 3, 5, 8, 13, 31, 33, 255, 256, 257, 1031, 8209, 100_003)],
    2: [(1, 1), (1, 2), (2, 3), (3, 2), (4, 5), (15, 17), (33, 31), (32, 64), (61, 127)],
    3: [(1, 1, 1), (1, 2, 3), (3, 1, 2), (2, 3, 4), (15, 17, 19), (32, 32, 32), (33, 70, 31)],
    # With more axes only one at a time can be long.
    **{
        len(small): [
            (1,) * len(small),
            small,
            small[::-1],
            *((*small[:axis], 33, *small[axis + 1 :]) for axis in range(len(small))),
            (17, 15, 9, 7, *small[4:]),
        ]
        for small in ((2, 3, 5, 4), (2, 3, 5, 4, 2), (2, 3, 5, 4, 2, 3))
    },
}
#: The first lengths that a program is tried on, if it chooses its own launch.
PROGRAM_LENGTHS = (1, 3, 255, 256, 257, 1031, 8209)


def numbers(shape: int | tuple[int, ...], seed: int) -> np.ndarray:
    """Return seeded float32 values from -10 to 10. Short arrays are rounded, to print well."""
    rng = np.random.default_rng([seed, *np.atleast_1d(shape)])
    values = rng.uniform(-10, 10, shape)
    return (values.round(2) if values.size < 100 else values).astype(np.float32)


class Distribution(NamedTuple):
    """Generates arrays as `numbers` does, then applies `transform` and multiplies by `scale`."""

    transform: Callable[[np.ndarray], np.ndarray] = np.positive
    scale: float = 1

    def __call__(self, shape: int | tuple[int, ...], seed: int) -> np.ndarray:
        return self.transform(numbers(shape, seed)) * np.float32(self.scale)


def awkward_values(large: float) -> list[Distribution]:
    """Return the edge cases that uniform random numbers miss.

    The large ones reach ten times `large`. Choose it so that the task's arithmetic can't overflow.
    """
    return [
        Distribution(lambda a: np.round(a / 4) + 0),  # zeros and ties, and no -0
        Distribution(np.zeros_like),
        Distribution(lambda a: -1 - 0.9 * np.abs(a)),
        Distribution(lambda a: 1 + 0.9 * np.abs(a)),
        Distribution(np.positive, large),
        # These two catch a finite stand-in for infinity, such as 1e30.
        Distribution(lambda a: -9 - np.abs(a) / 10, large),
        Distribution(lambda a: 9 + np.abs(a) / 10, large),
        Distribution(np.positive, 1e-9),  # catches an epsilon that is treated as zero
    ]


class Size:
    """One test case: the problem's shape, and anything else that sets this case apart.

    The arrays have `padding` more elements than the problem, and are filled from `values`.
    Another `sample` gives other values from the same distribution.
    A setting that is named after an option of the spec, such as `block`, overrides that option.
    Any other setting is a parameter that the spec's functions can take by name.
    """

    def __init__(
        self,
        shape: Shape,
        *,
        padding: int = 0,
        values: Distribution | None = None,
        sample: int = 0,
        **settings: Any,
    ) -> None:
        self.shape = (shape,) if isinstance(shape, int) else shape
        self.padding, self.values, self.settings = padding, values or Distribution(), settings
        self.sample = sample

    @property
    def n(self) -> int:
        """The length of the first axis."""
        return self.shape[0]

    @property
    def length(self) -> int:
        """The length of the first axis with its padding."""
        return self.n + self.padding

    def array(self, seed: int) -> np.ndarray:
        """Return a float32 input of this shape, with its padding."""
        return self.values((self.length, *self.shape[1:]), seed + 1000 * self.sample)

    def replace(self, **changes: Any) -> "Size":
        current = {"padding": self.padding, "values": self.values, "sample": self.sample}
        return Size(self.shape, **{**current, **self.settings, **changes})

    def with_awkward_values(self, large: float = 1e37) -> list["Size"]:
        """Return a copy for each distribution of `awkward_values`."""
        return [self.replace(values=values) for values in awkward_values(large)]


def covering_grid(shape: tuple[int, ...], block: Shape, extra_blocks: int = 0) -> Shape:
    """Return the grid that has a thread for each element, with x along the last axis."""
    sides = zip(reversed(shape), np.atleast_1d(block).tolist(), strict=True)
    counts = tuple(ceil_div(length or 1, side) + extra_blocks for length, side in sides)
    return counts if len(counts) > 1 else counts[0]


def vector_sizes(
    largest: int = 100_003, *, padded: bool = True, awkward: bool = True
) -> list[Size]:
    """Return 1D launches with a thread for every element, smallest first, then `awkward` values.

    Without `padded`, an array's size always equals n, so a kernel may use either as its bound.
    """
    around_a_block = ((13, 3), (31, 32), (33, 32), (255, 256), (257, 256), (1031, 1024))
    return [
        Size(1, block=1),
        Size(1, block=4),
        Size(3, block=4),
        Size(5, block=4),
        Size(6, block=4, padding=3 * padded),
        Size(7, block=4, grid=4),
        Size(7, block=1),
        Size(8, block=4),
        *(Size(n, block=block) for n, block in around_a_block),
        Size(largest, block=160, padding=5 * padded),
        *(Size(7, block=4).with_awkward_values() if awkward else []),
    ]


def image_sizes(large: float = 1e37) -> list[Size]:
    """Return 2D launches with a thread for every pixel, smallest first, then awkward values."""
    return [
        Size((1, 1), block=(1, 1)),
        Size((1, 2), block=(2, 1)),
        Size((1, 1), block=(2, 2)),
        Size((2, 3), block=(2, 2)),
        Size((3, 2), block=(2, 2)),
        Size((4, 5), block=(4, 2)),
        Size((7, 5), block=(2, 3)),
        Size((15, 17), block=(16, 16)),
        Size((33, 31), block=(32, 8)),
        Size((61, 127), block=(16, 16)),
        Size((2, 4099), block=(32, 2)),
        Size((4099, 2), block=(2, 32)),
        *Size((4, 5), block=(4, 2)).with_awkward_values(large),
    ]


def vectors(*names: str) -> Callable[[Size], dict[str, Any]]:
    """Return `inputs` that give a random array for each name, and then the length `n`."""
    return lambda size: {name: size.array(seed) for seed, name in enumerate(names)} | {"n": size.n}


def matrix(name: str) -> Callable[[Size], dict[str, Any]]:
    """Return `inputs` that give a random matrix of this name, and then its `height` and `width`."""
    return lambda size: {name: size.array(0), "height": size.shape[0], "width": size.shape[1]}
