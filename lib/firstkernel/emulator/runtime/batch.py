"""Whole blocks that run together, a lane for each thread."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Buffer, Region, View, contiguous_strides
from firstkernel.emulator.runtime.races import Shadow
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import ArrayInfo
from firstkernel.limits import WARP_SIZE

if TYPE_CHECKING:
    from firstkernel.emulator.runtime.launch import Launch


class Batch:
    def __init__(self, launch: Launch, first_block: int, block_count: int) -> None:
        self.launch = launch
        self.first_block, self.block_count = first_block, block_count
        self.block_size = launch.trace.block_size
        self.first_thread = first_block * self.block_size
        self.size = block_count * self.block_size
        self.lanes = np.arange(self.size)
        #: Groups that wait at the end of a loop, a round of a loop, or a function.
        self.parked: defaultdict[Hashable, list] = defaultdict(list)
        #: Lanes that `raise` ended. One in the middle of an expression runs on without effect.
        self.ended: np.ndarray | None = None
        #: Lanes that a barrier, or a warp operation that named them, went ahead without.
        self.missed_barrier: np.ndarray | None = None
        self.missed_warp_operation: np.ndarray | None = None
        #: While an assignment is evaluated: the lanes whose value a shuffle left undefined.
        self.undefined: list[np.ndarray] | None = None
        #: The buffers in shared memory, with their shadows if races are looked for.
        self.shared: dict[Hashable, tuple[Buffer, Shadow | None]] = {}
        self._declared: dict[Hashable, Region] = {}
        self._indices: dict[tuple[str, int], Value] = {}

    @cached_property
    def block_of_lane(self) -> np.ndarray:
        """Counted from the batch's first block."""
        return np.repeat(np.arange(self.block_count), self.block_size)

    @cached_property
    def lane_in_warp(self) -> np.ndarray:
        return np.tile(np.arange(self.block_size) % WARP_SIZE, self.block_count)

    def index(self, register: str, axis: int) -> Value:
        """An axis of threadIdx, blockIdx, blockDim, gridDim, or of `grid`, for every lane."""
        if (register, axis) not in self._indices:
            self._indices[register, axis] = self._compute_index(register, axis)
        return self._indices[register, axis]

    def _compute_index(self, register: str, axis: int) -> Value:
        grid, block = self.launch.trace.grid, self.launch.trace.block
        if register in ("blockDim", "gridDim"):
            return np.int32((block if register == "blockDim" else grid)[axis])
        if register == "grid":
            first = np.int64(self.index("blockIdx", axis)) * block[axis]
            return first + self.index("threadIdx", axis)
        if register == "threadIdx":
            along = np.unravel_index(np.arange(self.block_size), block, "F")[axis]
            return np.tile(np.int32(along), self.block_count) if along.any() else np.int32(0)
        blocks = np.arange(self.block_count) + self.first_block
        of_blocks = np.unravel_index(blocks, grid, "F")[axis].astype(np.int32)
        return np.repeat(of_blocks, self.block_size) if np.ptp(of_blocks) else of_blocks[0]

    def declare(self, group: Group, key: Hashable, array: ArrayInfo) -> View:
        """The view that `cuda.shared.array` or `cuda.local.array` gives these lanes."""
        if key not in self._declared:
            self._declared[key] = self._allocate(key, array)
        region = self._declared[key]
        if array.space == "shared":
            return region.view(group.pick(self.block_of_lane) if self.block_count > 1 else 0)
        if region.buffer.written is not None:
            region.buffer.written.reshape(self.size, -1)[group.lanes] = False
        return region.view(group.pick(self.lanes))

    def _allocate(self, key: Hashable, array: ArrayInfo) -> Region:
        launch, shape, itemsize = self.launch, array.shape, array.dtype.itemsize
        cell_bytes, nbytes = itemsize, itemsize * int(np.prod(shape))
        if shape == (0,):  # every dynamic array of a block starts at the same address
            key, cell_bytes = "dynamic", launch.program.smallest_dynamic_item
            shape = (launch.dynamic_bytes // itemsize,)
            nbytes = launch.dynamic_bytes + -launch.dynamic_bytes % 16
        if array.space == "local":
            buffer, shadow = Buffer(nbytes * self.size, cell_bytes), None
        else:
            if key not in self.shared:
                buffer = Buffer(nbytes * self.block_count, cell_bytes)
                self.shared[key] = buffer, launch.shadow_for(buffer)
            buffer, shadow = self.shared[key]
        strides, pitch = contiguous_strides(shape), nbytes // itemsize
        place = array.name, array.space, buffer, array.dtype, shape, strides
        return Region(*place, pitch=pitch, shadow=shadow, dynamic=key == "dynamic")

    def settle_shadows(self, all_lanes_meet: bool = False) -> None:
        """Bring the race finder up to date, before a synchronization or at the end."""
        for shadow in self.launch.global_shadows:
            shadow.settle()
        for buffer, shared_shadow in self.shared.values():
            if shared_shadow and all_lanes_meet:
                shared_shadow.forget()
                buffer.forget_if_all_written()
            elif shared_shadow:
                shared_shadow.settle()

    def end_threads(self, group: Group, where: Value, site: Site, cause: str) -> None:
        """End these threads, as an exception in a kernel does."""
        where = group.spread(where)
        if where.any():
            self.launch.findings.thread_ended(group, where, site, cause)
            if self.ended is None:
                self.ended = np.zeros(self.size, bool)
            self.ended[group.lanes[where]] = True

    def survivors(self, group: Group) -> np.ndarray | None:
        """The positions of the lanes that have not ended, or None if none has."""
        if self.ended is None or not (ended := self.ended[group.lanes]).any():
            return None
        return np.flatnonzero(~ended)
