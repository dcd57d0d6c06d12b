"""The happens-before relation that CUDA guarantees: program order, barriers and `syncwarp`.

An access has a stamp: the number of its event, then that of its thread. Event numbers rise with
each synchronization, so comparing a stamp with a thread's last barrier says which came first.
"""

from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.site import Site
from firstkernel.limits import WARP_SIZE

THREAD_BITS = 30
THREAD_MASK = (1 << THREAD_BITS) - 1
#: Set in the stamp of a write that also stands for its thread's read of that cell.
ALSO_READ = 1 << THREAD_BITS
EVENT_SHIFT = THREAD_BITS + 1


class SyncTimes(NamedTuple):
    """When each lane last synchronized. A time is a scalar for the whole batch, or an array."""

    block_size: int
    first_thread: int
    #: The stamps below this came before the lane's last barrier.
    barrier_time: Value = 0
    #: The same for the last `syncwarp` of its whole warp.
    warp_time: Value = 0
    #: The same for each lane and each peer in its warp, once part of a warp has synchronized.
    peer_time: np.ndarray | None = None

    def unordered(self, earlier: np.ndarray, threads: np.ndarray) -> np.ndarray | None:
        """A mask of the stamps that do not happen before their thread's present, or None."""
        if not np.count_nonzero(earlier):
            return None
        others = earlier & THREAD_MASK
        found = (others != threads) & (earlier != 0)
        if not np.count_nonzero(found):
            return None
        same_block = others // self.block_size == threads // self.block_size
        found &= ~(same_block & (earlier < self._time_of(self.barrier_time, threads)))
        if self.peer_time is not None or np.any(self.warp_time):
            synced = earlier < self._time_of(self.warp_time, threads)
            if self.peer_time is not None:
                peers = others % self.block_size % WARP_SIZE
                synced |= earlier < self.peer_time[threads - self.first_thread, peers]
            found &= ~(synced & (self.warp_of(others) == self.warp_of(threads)))
        return found if np.count_nonzero(found) else None

    def distance(self, earlier: np.ndarray, threads: np.ndarray) -> Value:
        """0 if ordered; else 1 within a warp, 2 within a block, 3 between blocks."""
        found = self.unordered(earlier, threads)
        if found is None:
            return 0
        others = earlier & THREAD_MASK
        other_block = others // self.block_size != threads // self.block_size
        other_warp = self.warp_of(others) != self.warp_of(threads)
        return found * (np.int8(1) + other_warp + other_block)

    def warp_of(self, threads: np.ndarray) -> np.ndarray:
        """The warp's first thread."""
        if self.block_size % WARP_SIZE == 0:
            return threads & -WARP_SIZE
        return threads - threads % self.block_size % WARP_SIZE

    def _time_of(self, time: Value, threads: np.ndarray) -> Value:
        return time[threads - self.first_thread] if type(time) is np.ndarray else time


class HappensBefore:
    """Hands out the stamps of a launch, and advances its lanes' times when they synchronize."""

    def __init__(self, block_size: int) -> None:
        self._block_size = block_size
        self._sites: list[Site | None] = [None]  # a stamp of 0 means no access
        self._since_last_sync: dict[Site, int] = {}
        self.start_batch(0, 0)

    def start_batch(self, first_thread: int, size: int) -> None:
        self.clock, self._size = SyncTimes(self._block_size, first_thread), size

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
        time = self._advanced_in(lanes, self.clock.barrier_time)
        self.clock = self.clock._replace(barrier_time=time)

    def sync_whole_warps(self, lanes: np.ndarray) -> None:
        self.clock = self.clock._replace(warp_time=self._advanced_in(lanes, self.clock.warp_time))

    def sync_warps(self, lanes: np.ndarray, participants: np.ndarray) -> None:
        """Lanes with equal `participants` synchronize, and merge their vector clocks."""
        seen = self.clock.peer_time
        if seen is None:
            seen = np.zeros((self._size, WARP_SIZE), np.int64)
        seen[lanes, lanes % self._block_size % WARP_SIZE] = self._advance()
        order = np.argsort(participants, kind="stable")
        _, starts, counts = np.unique(participants[order], return_index=True, return_counts=True)
        pooled = np.maximum.reduceat(seen[lanes[order]], starts)
        seen[lanes[order]] = np.repeat(pooled, counts, axis=0)
        self.clock = self.clock._replace(peer_time=seen)

    def _advanced_in(self, lanes: np.ndarray, time: Value) -> Value:
        """The time, moved on to the present in these lanes."""
        if len(lanes) == self._size:
            return self._advance()
        times = np.full(self._size, time, np.int64)
        times[lanes] = self._advance()
        return times

    def _advance(self) -> int:
        self._since_last_sync.clear()
        return len(self._sites) << EVENT_SHIFT
