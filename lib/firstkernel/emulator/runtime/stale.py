"""Makes races give wrong results when checks are off, as lock-step execution alone never would.

On a card a warp keeps in step, and some warps run ahead of others. So a seed puts the warps in an
order, and a read misses a write that races with it if the reader's warp is ahead of the writer's.
"""

from weakref import WeakKeyDictionary

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.addresses import Addresses
from firstkernel.emulator.runtime.happens_before import THREAD_MASK, HappensBefore
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.site import Site

#: The multipliers of SplitMix64.
_MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


class _WriteHistory:
    """Each cell's latest write, and what it held before."""

    def __init__(self, buffer: Buffer) -> None:
        self.stamps = np.zeros(buffer.cell_count, np.int64)
        self._bytes = np.zeros(buffer.bytes.size, np.uint8)

    def values(self, region: Region) -> np.ndarray:
        return self._bytes[: region.data.nbytes].view(region.dtype)


class StaleReads:
    def __init__(self, seed: int, ordering: HappensBefore) -> None:
        self._seed, self._ordering = np.uint64(seed * int(_MIXERS[0]) % (1 << 64)), ordering
        self._histories: WeakKeyDictionary[Buffer, _WriteHistory] = WeakKeyDictionary()
        self._sites_with_stale_read: set[Site] = set()

    def note_write(
        self, group: Lanes, region: Region, address: Addresses, site: Site, found: Value = None
    ) -> None:
        """Before a store. Or after an atomic, with the value that each lane found."""
        if region.space == "local":
            return
        if (history := self._histories.get(region.buffer)) is None:
            history = self._histories[region.buffer] = _WriteHistory(region.buffer)
        address.put(history.values(region), address.take(region.data) if found is None else found)
        stamps = group.threads + self._ordering.event(site)
        for cells in region.cell_addresses(address):
            cells.put(history.stamps, stamps)
            if found is None:  # none of a cell's several writers may find its own write undone
                history.stamps[cells.array()[cells.take(history.stamps) != stamps]] = 0

    def visible_value(
        self, group: Lanes, region: Region, address: Addresses, site: Site, value: Value
    ) -> Value:
        """What a load gives, where memory holds `value`."""
        if (history := self._histories.get(region.buffer)) is None:
            return value
        clock, readers = self._ordering.clock, group.threads
        places = [cells.array() for cells in region.cell_addresses(address)]
        stamps = history.stamps[places[0]]
        if (racing := clock.unordered(stamps, readers)) is None:
            return value
        writing, reading = clock.warp_of(stamps & THREAD_MASK), clock.warp_of(readers)
        racing &= writing != reading
        for cells in places[1:]:
            racing &= history.stamps[cells] == stamps
        early = racing & (self._rank(reading) > self._rank(writing))
        if site not in self._sites_with_stale_read and not early.any():  # every seed shows the race
            early = racing
        if not early.any():
            return value
        self._sites_with_stale_read.add(site)
        for cells in places:  # the next read sees the write, so that polling loops end
            history.stamps[cells[early]] = 0
        mixed = np.where(early, address.take(history.values(region)), value)
        return mixed if group.size > 1 else mixed[0]

    def _rank(self, warps: np.ndarray) -> np.ndarray:
        """A hash of each warp's number and the seed. A warp of higher rank runs ahead."""
        rank = warps.astype(np.uint64) + self._seed
        for mixer in _MIXERS:
            rank = (rank ^ rank >> np.uint64(31)) * mixer
        return rank
