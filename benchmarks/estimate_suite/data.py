"""Arguments that are made only when they are needed, and as cheaply as can be."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from firstkernel import cuda

_POOL = 1 << 22


@dataclass(frozen=True)
class Data:
    shape: tuple[int, ...]
    dtype: Any
    #: Gives the flat array, or a piece that is repeated to fill it. None leaves it unwritten.
    fill: Callable[[], Any] | None
    is_mapped: bool = False

    def drawn(self) -> "Data":
        piece = self.fill and self.fill()
        return replace(self, fill=self.fill and (lambda: piece))

    def on_the_host(self) -> np.ndarray:
        if self.is_mapped:
            array = cuda.mapped_array(self.shape, self.dtype)
            array[...] = replace(self, is_mapped=False).on_the_host()
            return array
        if not self.fill:
            return np.zeros(self.shape, self.dtype)
        piece = self.fill()
        if type(piece) is np.ndarray:
            return np.resize(piece.astype(self.dtype), self.shape)
        return _repeated(piece, math.prod(self.shape)).reshape(self.shape)

    def on_the_device(self) -> Any:
        if self.is_mapped:
            return self.on_the_host()
        size = math.prod(self.shape)
        flat = cuda.device_array(size, self.dtype)
        if self.fill:
            piece = self.fill()
            piece = cuda.to_device(piece.astype(self.dtype)) if type(piece) is np.ndarray else piece
            for start in range(0, size, piece.size):
                length = min(piece.size, size - start)
                flat[start : start + length].copy_to_device(piece[:length])
        return flat.reshape(self.shape)


@lru_cache(4)
def _repeated(pool: Any, size: int) -> np.ndarray:
    return np.resize(pool.copy_to_host(), size)


@cache
def _pool(dtype: Any, limit: int) -> Any:
    return cuda.to_device((np.random.default_rng(limit).random(_POOL) * limit).astype(dtype))


def output(*shape: int, dtype: Any = np.float32) -> Data:
    return Data(shape, dtype, None)


def mapped(data: Data) -> Data:
    return replace(data, is_mapped=True)


def zeros(*shape: int, dtype: Any = np.float32) -> Data:
    return Data(shape, dtype, lambda: _pool(dtype, 0))


def floats(*shape: int, dtype: Any = np.float32) -> Data:
    """From 0 to 1."""
    return Data(shape, dtype, lambda: _pool(dtype, 1))


def below(limit: int, *shape: int, dtype: Any = np.int32) -> Data:
    """Random integers. Those that reach far are all drawn afresh, so that no cache holds them."""
    if limit <= _POOL:
        return Data(shape, dtype, lambda: _pool(dtype, limit))
    return made(math.prod(shape), lambda rng, n: rng.integers(0, limit, n, dtype), dtype, shape)


def made(size: int, make: Callable, dtype: Any = np.int32, shape: tuple = ()) -> Data:
    return Data(shape or (size,), dtype, lambda: make(np.random.default_rng(size), size))
