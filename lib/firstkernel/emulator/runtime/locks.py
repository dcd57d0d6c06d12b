"""Notices a lock by what a thread does: it changes an element with an atomic, then changes it back.

The race finder knows no order through memory, so it would call whatever a lock guards a race.
A loop that retries a compare-and-swap, or claims a slot of a table, gives nothing back, and runs.
"""

from weakref import WeakKeyDictionary

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.dependence import LoopExit
from firstkernel.emulator.runtime.findings import Findings
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.witnesses import no_stamps
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace


class _Claims:
    """For each element: 1 + the thread that took it, the value that it found, and that it left."""

    def __init__(self, region: Region) -> None:
        self.dtype = region.dtype
        self.holder, self.found, self.left = (no_stamps(region.data.size) for _ in range(3))
        #: Of the latest claim.
        self.site: Site
        self.would_retry = False


class Locks:
    def __init__(self, trace: Trace, findings: Findings) -> None:
        self._trace, self._findings = trace, findings
        #: The loops in progress whose end an atomic may decide, innermost last.
        self.polling: list[LoopExit] = []
        #: None until there are some. A barrier ends them: a change after it is a new start.
        self.claims: WeakKeyDictionary[Buffer, _Claims] | None = None
        #: Places where threads may have handed over through memory, unless marked False.
        self._suspects: dict[Site, bool] = {}

    @property
    def suspect(self) -> Site | None:
        """If there is one, a race may be none."""
        return next((site for site, stands in self._suspects.items() if stands), None)

    def answered(
        self,
        group: Lanes,
        region: Region,
        address: np.ndarray,
        site: Site,
        old: np.ndarray,
        new: np.ndarray,
    ) -> None:
        """After an atomic whose old value the kernel uses."""
        taken = np.flatnonzero(old != new)[::-1]  # backwards, so that the first in line stays
        if self.in_spin_wait:
            loop = self.polling[-1].site
            if len(taken) or self._trace.fault is None:
                self._suspects[loop] = self._suspects.get(loop, True) and not len(taken)
        if not len(taken) or region.dtype.kind not in "iu":
            return
        if self.claims is None:
            self.claims = WeakKeyDictionary()
        claims = self.claims.get(region.buffer)
        if claims is None or claims.dtype != region.dtype:
            claims = self.claims[region.buffer] = _Claims(region)
        claims.site, claims.would_retry, elements = site, bool(self.polling), address[taken]
        claims.holder[elements] = group.threads[taken] + 1
        claims.found[elements], claims.left[elements] = _words(old[taken]), _words(new[taken])

    @property
    def in_spin_wait(self) -> bool:
        """Whether the lanes are in a loop that only a change in memory can end."""
        return bool(self.polling) and self.polling[-1].depends_only_on_memory

    def is_claimed(self, region: Region) -> bool:
        claims = self.claims and self.claims.get(region.buffer)
        return isinstance(claims, _Claims) and claims.dtype == region.dtype

    def changed(
        self, group: Lanes, region: Region, address: np.ndarray, old: Value, new: Value
    ) -> None:
        """At a store to claimed memory, or an atomic whose old value is not used."""
        assert self.claims is not None
        claims, old, new = self.claims[region.buffer], _words(old), _words(new)
        found, left = claims.found[address], claims.left[address]
        undone = (new == found) | (old - new == left - found)
        if (undone & (old != new) & (claims.holder[address] == group.threads + 1)).any():
            if claims.would_retry:
                self._findings.lock(claims.site)
            self._suspects.setdefault(claims.site, self._trace.fault is None)


def _words(values: Value) -> Value:
    return values.astype(np.int64)
