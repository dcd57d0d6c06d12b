"""Lets races do damage when nothing is checked, as lock-step execution alone never would.

On a card a warp keeps in step, and some warps run ahead of others. So a seed puts the warps in an
order, and a read misses a write that races with it if the reader's warp is ahead of the writer's.
"""

from weakref import WeakKeyDictionary

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.addresses import Addresses
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.ordering import THREAD_MASK, Ordering
from firstkernel.emulator.site import Site

#: The multipliers of SplitMix64.
_MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


class _Past:
    """Each cell's latest write, and what it held before."""

    def __init__(self, buffer: Buffer) -> None:
        self.stamps = np.zeros(buffer.cell_count, np.int64)
        self._bytes = np.zeros(buffer.bytes.size, np.uint8)

    def values(self, region: Region) -> np.ndarray:
        return self._bytes[: region.data.nbytes].view(region.dtype)


class StaleReads:
    def __init__(self, seed: int, ordering: Ordering) -> None:
        self._seed, self._ordering = np.uint64(seed * int(_MIXERS[0]) % (1 << 64)), ordering
        self._pasts: WeakKeyDictionary[Buffer, _Past] = WeakKeyDictionary()
        self._damaged: set[Site] = set()

    def note_write(
        self, group: Lanes, region: Region, address: Addresses, site: Site, turns: Value = None
    ) -> None:
        """Before a store. Or after an atomic, with the value that each lane found in its turn."""
        if region.space == "local":
            return
        if (past := self._pasts.get(region.buffer)) is None:
            past = self._pasts[region.buffer] = _Past(region.buffer)
        address.put(past.values(region), address.take(region.data) if turns is None else turns)
        stamps = group.threads + self._ordering.event(site)
        for cells in region.places(address):
            cells.put(past.stamps, stamps)
            if turns is None:  # none of a cell's several writers may find its own write undone
                past.stamps[cells.array()[cells.take(past.stamps) != stamps]] = 0

    def seen(
        self, group: Lanes, region: Region, address: Addresses, site: Site, value: Value
    ) -> Value:
        """What a load gives, where memory holds `value`."""
        if (past := self._pasts.get(region.buffer)) is None:
            return value
        clock, readers = self._ordering.clock, group.threads
        places = [cells.array() for cells in region.places(address)]
        stamps = past.stamps[places[0]]
        if (racing := clock.unordered(stamps, readers)) is None:
            return value
        writing, reading = clock.warp_of(stamps & THREAD_MASK), clock.warp_of(readers)
        racing &= writing != reading
        for cells in places[1:]:
            racing &= past.stamps[cells] == stamps
        early = racing & (self._lead(reading) > self._lead(writing))
        if site not in self._damaged and not early.any():  # no seed is too lucky to show a race
            early = racing
        if not early.any():
            return value
        self._damaged.add(site)
        for cells in places:  # by the next look the write has arrived, so loops come to an end
            past.stamps[cells[early]] = 0
        mixed = np.where(early, address.take(past.values(region)), value)
        return mixed if group.size > 1 else mixed[0]

    def _lead(self, warps: np.ndarray) -> np.ndarray:
        lead = warps.astype(np.uint64) + self._seed
        for mixer in _MIXERS:
            lead = (lead ^ lead >> np.uint64(31)) * mixer
        return lead
