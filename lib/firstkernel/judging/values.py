"""The values in test arrays: seeded random numbers, edge cases, and poison for outputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import GARBAGE_BYTE

#: The `large` for a task that only compares values, and so can't overflow. They then exceed 1e38.
LARGEST = 3e37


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


UNIFORM = Distribution()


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


def poison(expected: np.ndarray, padding: int = 0) -> np.ndarray:
    """Return an output array for `expected` in which no element is right before it is written.

    `padding` lengthens its first axis.
    """
    out = np.empty((len(expected) + padding, *expected.shape[1:]), expected.dtype)
    if out.dtype.kind in "fc":
        out.fill(np.nan)
    elif out.dtype == bool:
        out[...] = np.resize(~expected, out.shape)
    else:
        out.view(np.uint8).fill(GARBAGE_BYTE)
    return out
