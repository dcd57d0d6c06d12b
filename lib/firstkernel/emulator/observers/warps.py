"""How the active lanes of a batch fall into warps. A warp is 32 consecutive threads of a block."""

import math
from functools import cached_property

import numpy as np

from firstkernel.emulator.runtime.lanes import Group
from firstkernel.limits import WARP_SIZE, Dim3


class Warps:
    def __init__(self, lanes: np.ndarray, block: Dim3) -> None:
        self.lanes, self.size = lanes, len(lanes)
        self._block, self._block_size = block, math.prod(block)
        self._a_block = -(-self._block_size // WARP_SIZE)
        #: Each lane's number if every block were padded to whole warps.
        self.padded_lanes = self.lanes.astype(np.int64, copy=False)
        if padding := -self._block_size % WARP_SIZE:
            self.padded_lanes = self.padded_lanes + self.lanes // self._block_size * padding
        self.warp_of_lane = self.padded_lanes >> 5
        #: The position of each warp's first active lane.
        self.starts = run_starts(self.warp_of_lane)
        self.count = len(self.starts)

    def same_as(self, group: Group) -> bool:
        if self.lanes is not group.lanes:
            if self.size != group.size or not (self.lanes == group.lanes).all():
                return False
            self.lanes = group.lanes
        return True

    @cached_property
    def sizes(self) -> np.ndarray:
        sizes = np.full(self.count, self.size)
        sizes[:-1] = self.starts[1:]
        return sizes - self.starts

    @cached_property
    def blocks(self) -> np.ndarray:
        """Each active warp's, counted from the batch's first."""
        return self.warp_of_lane[self.starts] // self._a_block

    @cached_property
    def block_count(self) -> int:
        return len(run_starts(self.blocks))

    @cached_property
    def of_every_block(self) -> "Warps | None":
        """Those of the first block, if there are more blocks, and all have the same threads."""
        lanes, size = self.lanes, self._block_size
        each = int(lanes.searchsorted((lanes.item(0) // size + 1) * size))
        if each == self.size or self.size % each:
            return None
        whole = each == size and lanes.item(-1) - lanes.item(0) + 1 == self.size
        if not whole and np.count_nonzero(lanes[each:] - lanes[:-each] != size):
            return None
        return self.first_step(each)

    def first(self, lanes: int) -> "Warps":
        return Warps(self.lanes[:lanes], self._block)

    def block_and_warp(self, position: int) -> tuple[int, int]:
        """Of one of the active warps. Blocks count from the batch's first."""
        return divmod(int(self.warp_of_lane[self.starts[position]]), self._a_block)

    def rows(self, values: np.ndarray, idle: np.generic) -> np.ndarray:
        """A row of 32 for each warp, from a value for each lane, or several rounds of those."""
        if self.size == self.count * WARP_SIZE:
            return values.reshape(-1, WARP_SIZE)
        rows = np.full((len(values) // self.size, self.count * WARP_SIZE), idle)
        if len(rows) == 1:  # which is twice as quick
            rows[0][self._places] = values
        else:
            rows[:, self._places] = values.reshape(-1, self.size)
        return rows.reshape(-1, WARP_SIZE)

    @cached_property
    def _places(self) -> np.ndarray:
        first = self.warp_of_lane.item(0)
        if self.warp_of_lane.item(-1) - first + 1 == self.count:  # no warp between is wholly idle
            return self.padded_lanes - first * WARP_SIZE
        return np.repeat(np.arange(self.count) * WARP_SIZE, self.sizes) + (self.padded_lanes & 31)

    def split_by(self, taken: np.ndarray) -> int:
        """How many warps have lanes on both sides of a branch."""
        if np.count_nonzero(taken) in (0, self.size):
            return 0
        ayes = np.add.reduceat(taken, self.starts, dtype=np.int8)
        return int(np.count_nonzero((ayes > 0) & (ayes < self.sizes)))

    @cached_property
    def stranded(self) -> int:
        """The idle lanes of the warps in which an active thread follows an idle one along x.

        A guard and the top of a tree keep the first threads, so they strand none.
        """
        if self.size == self.count * WARP_SIZE:
            return 0
        # A warp whose threads are its first ones ends on the lane that their number gives.
        holed = self.padded_lanes[self.starts + self.sizes - 1] & 31 >= self.sizes
        if not holed.any():
            return 0
        if self._block[0] % WARP_SIZE and self._block[0] < self._block_size:
            after_gap = np.flatnonzero(np.diff(self.padded_lanes, prepend=-1) > 1)
            in_row = self.lanes[after_gap] % self._block[0] > 0
            within = after_gap[in_row & (self.padded_lanes[after_gap] & 31 > 0)]
            holed[:] = False
            holed[np.searchsorted(self.starts, within, "right") - 1] = True
        first_threads = self.warp_of_lane[self.starts[holed]] % self._a_block * WARP_SIZE
        widths = np.minimum(self._block_size - first_threads, WARP_SIZE)
        return int((widths - self.sizes[holed]).sum())


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    new = np.empty(len(values), bool)
    new[:1] = True
    np.not_equal(values[1:], values[:-1], out=new[1:])
    return new.nonzero()[0]
