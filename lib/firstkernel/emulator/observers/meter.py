"""Charges one access of the source for its requests, with as little work as will do.

Most accesses are an earlier one moved along, and most blocks do as the first does. A move by whole
sectors or words changes no cost, so those are charged once.
"""

import math
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

import numpy as np

from firstkernel.emulator.observers import requests
from firstkernel.emulator.observers.costs import Traffic, WarpRequest
from firstkernel.emulator.observers.requests import INACTIVE
from firstkernel.emulator.observers.warps import Warps
from firstkernel.emulator.runtime.addresses import Addresses
from firstkernel.emulator.runtime.memory import Region
from firstkernel.limits import BANK_BYTES, SECTOR_BYTES

#: Accesses wait to be charged together, as that is quicker, until they have this many requests.
_WAITING_WARPS = 1024
_WORTH_COMPARING_WARPS = 32
_NO_ADDRESSES = np.empty(0, np.int64)


@dataclass(slots=True)
class Tally:
    """One access, and how often it has been made since it was last booked."""

    warps: Warps
    addresses: np.ndarray
    #: How many times over it counts, if its lanes stand for others too.
    copies: int
    times: int = 0
    #: The cost, the least cost and the different elements of its requests, once they are known.
    sums: list[int] | None = None


@dataclass(slots=True)
class History:
    """What one set of lanes last used, and a tally for each way that that can lie in a sector."""

    addresses: Addresses
    #: The first lane's address is this far past their `low`.
    lead: int
    array: np.ndarray
    tallies: dict[int, Tally] = field(default_factory=dict)

    def follows(self, addresses: Addresses) -> bool:
        """Whether these are its own, moved along. If so, they are the ones to compare with next."""
        if addresses.form == self.addresses.form:
            return True
        now, before = addresses.array(), self.array
        shift, middle = now.item(0) - before.item(0), len(now) // 2
        alike = now.item(-1) - before.item(-1) == shift == now.item(middle) - before.item(middle)
        if not alike or np.count_nonzero(now - before != shift):
            return False
        self.addresses, self.lead = addresses, now.item(0) - addresses.low
        return True


class Meter:
    def __init__(self, traffic: Traffic, region: Region, misalignment: int) -> None:
        """`misalignment`: the bytes from a sector's edge to the start of the region's buffer."""
        self.traffic, self._misalignment = traffic, misalignment
        self._itemsize, self._pitch = region.dtype.itemsize, region.pitch
        self._shared, self._charged = region.space == "shared", region.space in ("shared", "global")
        self._period = BANK_BYTES if self._shared else SECTOR_BYTES
        # Numba moves a complex number through global memory as two real ones.
        self._parts = 2 if region.dtype.kind == "c" and region.space == "global" else 1
        self._width = self._itemsize // self._parts
        self.histories: dict[Warps, History] = {}
        self._waiting: list[Tally] = []
        self._waiting_warps = 0
        self._first_block, self._layout = 0, (region.shape, region.strides)
        traffic.elements += math.prod(region.shape)

    def add(self, first_block: int, warps: Warps, addresses: Addresses) -> int:
        """Addresses count elements. Returns the first lane's."""
        traffic = self.traffic
        traffic.requests += warps.count * self._parts
        traffic.accesses += warps.size
        if not self._charged:
            return 0
        history, array = self.histories.get(warps), None
        if history is None or not history.follows(addresses):
            array = addresses.array()
            history = History(addresses, array.item(0) - addresses.low, array)
            self.histories[warps] = history
        first = addresses.low + history.lead
        tally = history.tallies.get(phase := first * self._itemsize % self._period)
        if tally is None:
            tally = self._tally(warps, addresses.array() if array is None else array)
            history.tallies[phase], self._first_block = tally, first_block
            self._waiting.append(tally)
            self._waiting_warps += tally.warps.count
        tally.times += tally.copies
        if tally.sums:
            self._book(tally, *tally.sums)
        elif self._waiting_warps >= _WAITING_WARPS:
            self.settle()
        return first

    def settle(self) -> None:
        """Charge the accesses that wait."""
        if not (waiting := self._waiting):
            return
        self._waiting, self._waiting_warps = [], 0
        parts = [
            self._rows(warps, [each.addresses for each in same])
            for warps, same in groupby(waiting, attrgetter("warps"))
        ]
        rows = np.concatenate(parts) if parts[1:] else parts[0]
        rule = requests.shared_costs if self._shared else requests.global_costs
        charges = rule(rows, self._width, self.traffic.kind)
        starts = np.array([0, *(each.warps.count for each in waiting[:-1])]).cumsum()
        sums = np.add.reduceat(charges, starts, axis=1).T.tolist()
        for tally, own in zip(waiting, sums, strict=True):
            tally.sums, tally.addresses = own, _NO_ADDRESSES
            self._book(tally, *own)
        worst, example = int(charges.cost.argmax()), self.traffic.worst_request
        if example is None or charges.cost[worst] > example.cost:
            number = starts.searchsorted(worst, "right") - 1
            block, warp = waiting[number].warps.block_and_warp(worst - starts[number])
            lanes = (rows[worst] != INACTIVE).nonzero()[0]
            self.traffic.shape, self.traffic.strides = self._layout
            self.traffic.worst_request = WarpRequest(
                self._first_block + block,
                warp,
                lanes,
                rows[worst][lanes].astype(np.int64),
                int(requests.phase_widths(rows[worst, None], self._width, self.traffic.kind)[0]),
                int(charges.cost[worst]),
                int(charges.ideal_cost[worst]),
            )

    def _tally(self, warps: Warps, addresses: np.ndarray) -> Tally:
        if warps.count < _WORTH_COMPARING_WARPS:
            return Tally(warps, addresses, 1)
        if warps.count == warps.size:  # a lone lane's request costs the same anywhere
            return Tally(warps.first(1), addresses[:1], warps.count)
        if one := warps.of_every_block:
            blocks = addresses.reshape(-1, one.size)
            if blocks.item(-1, -1) - blocks.item(-1, 0) == blocks.item(0, -1) - blocks.item(0, 0):
                shifts = blocks[:, :1] - blocks.item(0, 0)
                whole = not np.count_nonzero(shifts * self._itemsize % self._period)
                if whole and not np.count_nonzero(blocks - shifts != blocks[0]):
                    return Tally(one, blocks[0], len(blocks))
        return Tally(warps, addresses, 1)

    def _rows(self, warps: Warps, addresses: list[np.ndarray]) -> np.ndarray:
        """Several accesses by the same lanes, as `requests` takes them."""
        places = np.concatenate(addresses, dtype=np.uint32, casting="unsafe")
        if self._shared and self._pitch:
            places -= places // self._pitch * self._pitch
        places *= self._itemsize
        if self._misalignment:
            places += self._misalignment
        return warps.rows(places, INACTIVE)

    def _book(self, tally: Tally, cost: int, least: int, elements: int) -> None:
        traffic, times, tally.times = self.traffic, tally.times, 0
        traffic.cost += times * cost * self._parts
        traffic.ideal_cost += times * least * self._parts
        traffic.used_bytes += times * elements * self._itemsize
