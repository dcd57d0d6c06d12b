"""Detects locks, to refuse them: a thread changes an element atomically, and later restores it.

The race detector knows no ordering through memory, so it would call all that a lock guards a race.
A loop that retries a compare-and-swap, or claims a slot of a table, releases nothing, and runs.
"""

from weakref import WeakKeyDictionary

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.dependence import LoopExit
from firstkernel.emulator.runtime.findings import Findings
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.shadow_cells import zeroed_stamps
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace


class _Acquisitions:
    """For each element: 1 + the thread that acquired it, and the values it found and left."""

    def __init__(self, region: Region) -> None:
        self.dtype = region.dtype
        self.holder, self.found, self.left = (zeroed_stamps(region.data.size) for _ in range(3))
        #: Of the latest acquisition.
        self.site: Site
        self.in_polling_loop = False


class LockDetector:
    def __init__(self, trace: Trace, findings: Findings) -> None:
        self._trace, self._findings = trace, findings
        #: The loops in progress whose end an atomic may decide, innermost last.
        self.polling: list[LoopExit] = []
        #: None until there are some. A barrier clears them, since no lock is held across one.
        self.acquisitions: WeakKeyDictionary[Buffer, _Acquisitions] | None = None
        #: Where threads may have synchronized through memory. False marks one that was ruled out.
        self._possible_locks: dict[Site, bool] = {}

    @property
    def possible_lock(self) -> Site | None:
        """A site that may order threads through memory, so that a race found may be a false one."""
        return next(
            (site for site, is_possible in self._possible_locks.items() if is_possible), None
        )

    def note_acquire(
        self,
        group: Lanes,
        region: Region,
        address: np.ndarray,
        site: Site,
        old: np.ndarray,
        new: np.ndarray,
    ) -> None:
        """Record an atomic whose result is used, and which so may acquire a lock."""
        acquired = np.flatnonzero(old != new)[::-1]  # backwards, so that the first in line stays
        if self.in_spin_wait:
            loop = self.polling[-1].site
            if len(acquired) or self._trace.fault is None:
                was_possible = self._possible_locks.get(loop, True)
                self._possible_locks[loop] = was_possible and not len(acquired)
        if not len(acquired) or region.dtype.kind not in "iu":
            return
        if self.acquisitions is None:
            self.acquisitions = WeakKeyDictionary()
        acquisitions = self.acquisitions.get(region.buffer)
        if acquisitions is None or acquisitions.dtype != region.dtype:
            acquisitions = self.acquisitions[region.buffer] = _Acquisitions(region)
        acquisitions.site, acquisitions.in_polling_loop = site, bool(self.polling)
        elements = address[acquired]
        acquisitions.holder[elements] = group.threads[acquired] + 1
        acquisitions.found[elements] = old[acquired]
        acquisitions.left[elements] = new[acquired]

    @property
    def in_spin_wait(self) -> bool:
        """Whether the lanes are in a loop that only a change in memory can end."""
        return bool(self.polling) and self.polling[-1].depends_only_on_memory

    def may_be_held(self, region: Region) -> bool:
        acquisitions = self.acquisitions and self.acquisitions.get(region.buffer)
        return isinstance(acquisitions, _Acquisitions) and acquisitions.dtype == region.dtype

    def check_release(
        self, group: Lanes, region: Region, address: np.ndarray, old: Value, new: Value
    ) -> None:
        """Check whether a store, or an atomic whose result is unused, releases an acquisition."""
        assert self.acquisitions is not None
        acquisitions = self.acquisitions[region.buffer]
        old, new = old.astype(np.int64), new.astype(np.int64)
        found, left = acquisitions.found[address], acquisitions.left[address]
        restored = (new == found) | (old - new == left - found)
        if (restored & (old != new) & (acquisitions.holder[address] == group.threads + 1)).any():
            if acquisitions.in_polling_loop:
                self._findings.refuse_lock(acquisitions.site)
            self._possible_locks.setdefault(acquisitions.site, self._trace.fault is None)
