"""Which accesses are certain to come before which: CUDA's promises, and no others.

An access has a stamp: the number of its event, then that of its thread. Event numbers rise with
each synchronization, so comparing a stamp with a thread's last barrier says which came first.
"""

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.site import Site
from firstkernel.limits import WARP_SIZE

THREAD_BITS = 30
THREAD_MASK = (1 << THREAD_BITS) - 1
#: Set in the stamp of a write that also stands for its thread's read of that cell.
ALSO_READ = 1 << THREAD_BITS
EVENT_SHIFT = THREAD_BITS + 1


class Ordering:
    def __init__(self, block_size: int) -> None:
        self.block_size = block_size
        self._sites: list[Site | None] = [None]  # a stamp of 0 means no access
        self._since_last_sync: dict[Site, int] = {}
        self.start_batch(0, 0)

    def start_batch(self, first_thread: int, size: int) -> None:
        self._first_thread, self._size = first_thread, size
        #: For each lane, the stamps below this came before its last barrier.
        self._barrier_time: Value = 0
        #: The same for each lane and each mate in its warp, through `syncwarp`.
        self._warp_time: np.ndarray | None = None

    def event(self, site: Site) -> int:
        """The stamp of thread 0 for an access made here and now."""
        stamp = self._since_last_sync.get(site)
        if stamp is None:
            stamp = self._since_last_sync[site] = len(self._sites) << EVENT_SHIFT
            self._sites.append(site)
        return stamp

    def site_of(self, stamp: int) -> Site:
        site = self._sites[int(stamp) >> EVENT_SHIFT]
        assert site is not None
        return site

    def barrier(self, lanes: np.ndarray) -> None:
        now = self._advance()
        if len(lanes) == self._size:
            self._barrier_time = now
        else:
            self._barrier_time = np.full(self._size, self._barrier_time, np.int64)
            self._barrier_time[lanes] = now

    def sync_warps(self, lanes: np.ndarray, meetings: np.ndarray) -> None:
        """Lanes with the same meeting number wait for each other, and pool what they have seen."""
        if self._warp_time is None:
            self._warp_time = np.zeros((self._size, WARP_SIZE), np.int64)
        self._warp_time[lanes, lanes % self.block_size % WARP_SIZE] = self._advance()
        order = np.argsort(meetings, kind="stable")
        _, starts, counts = np.unique(meetings[order], return_index=True, return_counts=True)
        pooled = np.maximum.reduceat(self._warp_time[lanes[order]], starts)
        self._warp_time[lanes[order]] = np.repeat(pooled, counts, axis=0)

    def unordered(self, earlier: np.ndarray, threads: np.ndarray) -> np.ndarray | None:
        """Where nothing puts the stamped access before what this thread does now. None: nowhere."""
        if not earlier.any():
            return None
        others = earlier & THREAD_MASK
        found = (others != threads) & (earlier != 0)
        if not found.any():
            return None
        lanes, barrier_time = threads - self._first_thread, self._barrier_time
        if type(barrier_time) is np.ndarray:
            barrier_time = barrier_time[lanes]
        same_block = others // self.block_size == threads // self.block_size
        found &= ~(same_block & (earlier < barrier_time))
        if self._warp_time is not None:
            synced = earlier < self._warp_time[lanes, others % self.block_size % WARP_SIZE]
            found &= ~(synced & (self._warp_of(others) == self._warp_of(threads)))
        return found if found.any() else None

    def distance(self, earlier: np.ndarray, threads: np.ndarray) -> Value:
        """0 if ordered; else 1 within a warp, 2 within a block, 3 between blocks."""
        found = self.unordered(earlier, threads)
        if found is None:
            return 0
        others = earlier & THREAD_MASK
        other_block = others // self.block_size != threads // self.block_size
        other_warp = self._warp_of(others) != self._warp_of(threads)
        return found * (np.int8(1) + other_warp + other_block)

    def _warp_of(self, threads: np.ndarray) -> np.ndarray:
        """The warp's first thread."""
        if self.block_size % WARP_SIZE == 0:
            return threads & -WARP_SIZE
        return threads - threads % self.block_size % WARP_SIZE

    def _advance(self) -> int:
        self._since_last_sync.clear()
        return len(self._sites) << EVENT_SHIFT
