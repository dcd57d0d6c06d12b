"""What a card's memories charge for requests. A request is one warp making one access.

Requests come as rows: a uint32 for each of the 32 lanes, which is a byte's address or INACTIVE.
"""

from typing import NamedTuple

import numpy as np

from firstkernel.emulator.observers.warps import run_starts
from firstkernel.emulator.trace import AccessKind
from firstkernel.limits import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE

INACTIVE = np.uint32(0xFFFFFFFF)
_WAVEFRONT_BYTES = BANKS * BANK_BYTES
_ROWS_AT_ONCE = 1024
_LANES = np.arange(WARP_SIZE)


class Charges(NamedTuple):
    """Each has an element a request."""

    #: Sectors in global memory, and wavefronts in shared memory.
    cost: np.ndarray
    #: What as many bytes would cost at best.
    ideal_cost: np.ndarray
    #: How many different elements it names.
    elements: np.ndarray


def global_costs(rows: np.ndarray, itemsize: int, kind: AccessKind) -> Charges:
    """A request moves each 32-byte sector that it touches, and an atomic's again for each turn."""
    rows = np.sort(rows, axis=1)
    new_element, new_sector = first_in_unit(rows, 1, SECTOR_BYTES)
    elements, sectors = count_lanes(new_element), count_lanes(new_sector)
    if kind == "atomic":
        places, more = _later_turns(rows, new_element)
        sectors += np.bincount(places // WARP_SIZE, more, len(rows)).astype(np.int64)
    return Charges(sectors, (elements * itemsize + SECTOR_BYTES - 1) // SECTOR_BYTES, elements)


def atomic_passes(ordered: np.ndarray) -> np.ndarray:
    """In sorted rows, at each sector's first address: the most lanes at one of its elements."""
    new_element, new_sector = first_in_unit(ordered, 1, SECTOR_BYTES)
    places, more = _later_turns(ordered, new_element)
    most, starts = new_sector.astype(np.int64), new_sector.ravel().nonzero()[0]
    most.ravel()[starts[starts.searchsorted(places, "right") - 1]] += more
    return most


def _later_turns(ordered: np.ndarray, new_element: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sector where lanes meet: a flat position within it, and its turns past the first."""
    again = np.append(new_element ^ (ordered != INACTIVE), False)
    edges = (again[1:] != again[:-1]).nonzero()[0]
    places, more = edges[::2], edges[1::2] - edges[::2]
    if not len(places):
        return places, more
    sectors = ordered.take(places) // SECTOR_BYTES
    starts = run_starts((places // WARP_SIZE).astype(np.int64) << 32 | sectors)
    return places[starts], np.maximum.reduceat(more, starts)


def shared_costs(rows: np.ndarray, itemsize: int, kind: AccessKind) -> Charges:
    """A wavefront takes one word from each bank. Lanes can share a word, except in an atomic."""
    ordered = np.sort(rows, axis=1)
    new_element, new_word = first_in_unit(ordered, 1, BANK_BYTES)
    elements = count_lanes(new_element)
    if itemsize <= BANK_BYTES:
        cost = wavefronts(
            ordered, BANK_BYTES, ordered != INACTIVE if kind == "atomic" else new_word
        )
        return Charges(cost, np.ones_like(elements), elements)
    cost, least = np.zeros((2, len(rows)), np.int64)
    widths = phase_widths(rows, itemsize, kind)
    for width in {widths.min(), widths.max()}:
        chosen = widths == width
        phases = np.sort(rows.compress(chosen, axis=0).reshape(-1, width), axis=1)
        served = phases != INACTIVE if kind == "atomic" else first_in_unit(phases, itemsize)[0]
        each = wavefronts(phases, itemsize, served).reshape(-1, WARP_SIZE // width).T
        cost[chosen], least[chosen] = sum(each), sum(each > 0)
    return Charges(cost, least, elements)


def phase_widths(rows: np.ndarray, itemsize: int, kind: AccessKind) -> np.ndarray:
    """How many neighboring lanes of each request shared memory serves together.

    Elements of 8 bytes go half a warp at a time, and those of 16 a quarter. Twice as many lanes
    load together if all pair up, each wanting what its neighbor does, or its neighbor but one.
    """
    width = min(_WAVEFRONT_BYTES // itemsize, WARP_SIZE)
    paired = np.zeros(len(rows), bool)
    for distance in (1, 2) if kind == "read" and width < WARP_SIZE else ():
        likely = (~_differ(rows[:, 0], rows[:, distance])).nonzero()[0]
        some = rows.take(likely, axis=0)
        paired[likely] |= count_lanes(_differ(some, some.take(_LANES ^ distance, axis=1))) == 0
    return np.where(paired, 2 * width, width)


def _differ(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return (these != those) & (these != INACTIVE) & (those != INACTIVE)


def wavefronts(ordered: np.ndarray, word_bytes: int, served: np.ndarray) -> np.ndarray:
    """For each sorted row, the most of its `served` words that are in one bank."""
    banks = np.arange(1, _WAVEFRONT_BYTES // word_bytes + 1, dtype=np.uint8)
    bank = ordered.astype(np.uint8) // word_bytes & len(banks) - 1
    bank += 1
    bank *= served.view(np.uint8)  # which leaves the others in no bank
    most = np.empty(len(ordered), np.int64)
    # Comparing bytes with every bank is quicker than bincount, in pieces that stay in the cache.
    for start in range(0, len(ordered), _ROWS_AT_ONCE):
        piece = slice(start, start + _ROWS_AT_ONCE)
        hits = np.ascontiguousarray(bank[piece].T)[:, None] == banks[:, None]
        most[piece] = hits.view(np.uint8).sum(axis=0, dtype=np.uint8).max(axis=0)
    return most


def first_in_unit(ordered: np.ndarray, *units: int) -> list[np.ndarray]:
    """In sorted rows, the first address in each aligned unit, for each of these sizes in bytes."""
    flat, changed = ordered.ravel(), np.empty(ordered.shape, np.uint32)
    np.bitwise_xor(flat[1:], flat[:-1], out=changed.ravel()[1:])
    changed[:, 0] = INACTIVE
    active = ordered != INACTIVE
    return [(changed >= unit) & active for unit in units]


def count_lanes(flags: np.ndarray) -> np.ndarray:
    """The true ones in each row of 32."""
    return np.bitwise_count(np.packbits(flags.ravel()).view(np.uint32)).astype(np.int64)
