"""The geometry of a batch: whole blocks that run together, with a lane for each thread."""

import itertools
import math
from functools import cached_property, lru_cache

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.trace import Trace
from firstkernel.limits import WARP_SIZE, Dim3


class ThreadSet:
    """The threads that make an access. The race detector compares sets by their serial number."""

    __slots__ = ("lanes", "serial", "_first", "_numbers")
    _serial_numbers = itertools.count()

    def __init__(self, lanes: np.ndarray, first_thread: int) -> None:
        self.lanes, self._first, self.serial = lanes, first_thread, next(self._serial_numbers)
        self._numbers: np.ndarray | None = None

    @property
    def numbers(self) -> np.ndarray:
        if self._numbers is None:
            self._numbers = self.lanes + np.int64(self._first)
        return self._numbers


class _BlockLayout:
    """The arrays that every batch of this many blocks of this shape has in common."""

    def __init__(self, block: Dim3, block_count: int) -> None:
        self._block, self._block_count, self._block_size = block, block_count, math.prod(block)
        self.lanes = np.arange(block_count * self._block_size, dtype=np.intp)

    @cached_property
    def block_of_lane(self) -> np.ndarray:
        """Counted from the batch's first block."""
        return np.repeat(self.lanes[: self._block_count], self._block_size)

    @cached_property
    def lane_in_warp(self) -> np.ndarray:
        return np.tile(self.lanes[: self._block_size] % WARP_SIZE, self._block_count)

    @cached_property
    def thread_index(self) -> list[Value]:
        axes = np.unravel_index(self.lanes[: self._block_size], self._block, "F")
        return [
            np.tile(along.astype(np.int32), self._block_count) if size > 1 else np.int32(0)
            for along, size in zip(axes, self._block, strict=True)
        ]


_layout = lru_cache(maxsize=16)(_BlockLayout)


class Blocks:
    """Which blocks a batch has, and the indices of their threads."""

    def __init__(self, trace: Trace, first_block: int, block_count: int) -> None:
        self.grid, self.block, self.block_size = trace.grid, trace.block, trace.block_size
        self.first_block, self.block_count = first_block, block_count
        self.first_thread = first_block * self.block_size
        self.size = block_count * self.block_size
        self.layout = _layout(self.block, block_count)
        self.lanes = self.layout.lanes
        self.all_threads = ThreadSet(self.lanes, self.first_thread)
        #: The lanes that a trap ended. One in the middle of an expression runs on without effect.
        self.ended: np.ndarray | None = None
        self._registers: dict[tuple[str, int], Value] = {}

    def special_register(self, name: str, axis: int) -> Value:
        """The value of a `form.SpecialRegister` for every lane."""
        if (name, axis) not in self._registers:
            self._registers[name, axis] = self._compute_register(name, axis)
        return self._registers[name, axis]

    def _compute_register(self, name: str, axis: int) -> Value:
        grid, block = self.grid, self.block
        match name:
            case "blockDim" | "gridDim":
                return np.int32((block if name == "blockDim" else grid)[axis])
            case "gridsize":
                return np.int64(grid[axis] * block[axis])
            case "laneid":
                return self.layout.lane_in_warp.astype(np.int32)
            case "threadIdx":
                return self.layout.thread_index[axis]
            case "blockIdx":
                return self._scaled_block_index(axis, np.int32(1))
        if self.size > 1 and grid[axis] * block[axis] == math.prod(grid) * self.block_size:
            return self.lanes + np.int64(self.first_thread)
        first = self._scaled_block_index(axis, np.int64(block[axis]))
        return first + self.special_register("threadIdx", axis)

    def _scaled_block_index(self, axis: int, factor: np.integer) -> Value:
        grid, first = self.grid, self.first_block
        period = math.prod(grid[:axis])
        if grid[axis] == 1 or first // period == (first + self.block_count - 1) // period:
            return factor * (first // period % grid[axis])
        blocks = np.arange(first, first + self.block_count, dtype=factor.dtype)
        return (blocks // period % grid[axis] * factor).repeat(self.block_size)
