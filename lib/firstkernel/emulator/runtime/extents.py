"""The race detector's fast path: an access whose address range overlaps no other can't race."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from typing import NamedTuple

from firstkernel.emulator.runtime.addresses import Addresses

READ, SPECULATIVE_READ, WRITE, ATOMIC = 1, 2, 4, 8
_MAX_EXTENTS = 4096


class _Extent(NamedTuple):
    #: The kinds of access that were made here.
    kinds: int
    #: The threads and the form of their addresses, if every access here had the same.
    owner: Hashable
    #: The least and the greatest `low` of those addresses.
    first: int
    last: int


class Extents:
    """Sorted, disjoint ranges of a buffer that cover every access so far."""

    def __init__(self) -> None:
        self._lows: list[int] = []
        self._highs: list[int] = []
        self._extents: list[_Extent] = []

    def add(
        self, cells: Addresses, threads: Hashable, kind: int, conflicting: int
    ) -> tuple[int, int]:
        """Record an access. Kinds of access are bit masks.

        Returns which `conflicting` kinds its cells may have had: from any thread, and from threads
        other than the one that accesses the cell now.
        """
        owner: Hashable = threads, cells.pattern_key
        low, high = cells.low, cells.high
        lows, highs, extents = self._lows, self._highs, self._extents
        start, stop = bisect_left(highs, low), bisect_right(lows, high)
        if len(extents) > _MAX_EXTENTS:
            start, stop = 0, len(extents)
        kinds, first, last = 0, low, low
        if start < stop:
            if stop - start == 1 and extents[start].owner == owner:
                kinds, _, first, last = extents[start]
                first, last = min(first, low), max(last, low)
            else:
                owner = None
                for extent in extents[start:stop]:
                    kinds |= extent.kinds
            low, high = min(low, lows[start]), max(high, highs[stop - 1])
        lows[start:stop], highs[start:stop] = (low,), (high,)
        extents[start:stop] = (_Extent(kinds | kind, owner, first, last),)
        kinds &= conflicting
        # Threads that all advance by less than the gap between any two never share a cell.
        disjoint = not kinds or (owner is not None and last - first < cells.gap)
        return kinds, 0 if disjoint else kinds
