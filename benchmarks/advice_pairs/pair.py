"""How a pair is declared."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from firstkernel import ceil_div

T = 256


class Run(NamedTuple):
    """A launch whose kernel takes a zeroed output, and then these inputs."""

    kernel: Any
    config: tuple
    inputs: tuple
    #: The kernels and configurations of launches that come first, with the same arguments.
    earlier: tuple = ()

    @property
    def launches(self) -> list[tuple[Any, tuple]]:
        return [*self.earlier, (self.kernel, self.config)]


class Pair(NamedTuple):
    name: str
    #: The key of its fix, in `firstkernel.profiling.advice.fixes`.
    remedy: str
    small: int
    full: int
    #: Given a size, it returns the expected output, and the runs before and after the fix.
    make: Callable[[int], tuple[np.ndarray, Run, Run]]


PAIRS: list[Pair] = []


def pair(remedy: str, small: int, full: int) -> Callable[[Callable], None]:
    """Register a function as a pair. Its docstring is the pair's name."""
    return lambda make: PAIRS.append(Pair(make.__doc__ or "", remedy, small, full, make))


def numbers(*shape: int, below: int = 4, dtype: type = np.float32) -> np.ndarray:
    """Small whole numbers, whose float32 sums are exact in any order."""
    return np.random.default_rng(shape).integers(0, below, shape, np.int32).astype(dtype)


def each(n: int, threads: int = T) -> tuple[int, int]:
    return ceil_div(n, threads), threads


def square(n: int, block: tuple[int, int] = (16, 16)) -> tuple:
    return (ceil_div(n, block[0]), ceil_div(n, block[1])), block
