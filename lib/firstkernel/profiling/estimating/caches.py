"""The cache model: how much of each access is served by the L1 cache, the L2 cache and DRAM.

Within a block it uses reuse distances: a sector hits if the bytes used since its last use fit into
the block's part of the cache. Between blocks, an array is fetched from DRAM once if it fits into
the L2 cache, or if the blocks stream through it in order. If all the arrays fit together, DRAM is
not used at all, since a benchmark's earlier runs have warmed the cache.

The histograms have a bin for each of REUSE_DISTANCES, in accesses by the block. The first bin is
immediate reuse, which always hits, and the last is a first use, which always misses.
"""

from dataclasses import dataclass

import numpy as np

from firstkernel.emulator import REUSE_DISTANCES, AccessTraffic, ArrayTraffic
from firstkernel.limits import CACHE_LINE_BYTES, SECTOR_BYTES
from firstkernel.profiling.estimating.cards import L2_USABLE_FRACTION, Card
from firstkernel.profiling.estimating.work import Workload


@dataclass
class Route:
    """How far the sectors of one access travel down the memory hierarchy."""

    access: AccessTraffic
    #: The bytes of its array, if that is in mapped host memory. The L2 cache keeps none of it.
    mapped_bytes: int = 0
    #: The fraction of the sectors that miss the L1 cache, and of the accesses that stall on a miss.
    l1_miss_rate: float = 1
    l1_stall_rate: float = 1
    #: The sectors that miss the L2 cache: those accessed in order, and those accessed at random.
    streamed: float = 0
    scattered: float = 0
    #: The DRAM traffic of the streamed sectors, including overfetch and write-backs.
    streamed_bytes: float = 0


def footprint(work: Workload, concurrent_blocks: int = 1) -> float:
    """Return the distinct bytes of DRAM that the launch touches, with so many blocks resident."""
    on_card = (array for array in work.traffic.arrays if not array.is_mapped)
    return sum(array.footprint(concurrent_blocks) for array in on_card)


def routes(work: Workload, card: Card, resident: int) -> list[Route]:
    """Route each access to global or local memory, with `resident` blocks per multiprocessor."""
    # The L1 cache is what the blocks leave of the memory that it shares with them.
    l1_bytes = max(card.shared_bytes - resident * work.shared_bytes, card.shared_bytes / 10)
    l2_bytes = card.l2_bytes * L2_USABLE_FRACTION
    concurrent_blocks = min(round(work.busy_blocks), resident * card.multiprocessors)
    l1_evicted = _eviction_probabilities(work, l1_bytes / resident, by_lines=True)
    l2_evicted = _eviction_probabilities(work, l2_bytes / concurrent_blocks, by_lines=False)
    # In measurements, a partly written cache line occupies as much as a whole one.
    writes_evicted = _eviction_probabilities(work, l2_bytes / concurrent_blocks, by_lines=True)
    fits_in_l2 = footprint(work, concurrent_blocks) <= l2_bytes
    all_routes = []
    for array in work.traffic.arrays:
        size = array.size(concurrent_blocks)
        # What one block brought into the L1 cache may serve the next.
        cold_miss_rate = min(1, size * min(work.busy_blocks, card.multiprocessors) / array.fetched)
        miss_rate = max(cold_miss_rate, 1 - l1_bytes / 2 / size)
        if array.accesses[0].space == "local":  # No block uses another's.
            miss_rate = 1
        for access in array.accesses:
            all_routes.append(route := Route(access, size * array.is_mapped))
            if access.kind == "read":
                route.l1_miss_rate = miss_rate * np.average(l1_evicted, weights=access.sector_reuse)
                route.l1_stall_rate = miss_rate * np.average(
                    l1_evicted, weights=access.execution_reuse
                )
            if not (fits_in_l2 or array.is_mapped):
                evicted = l2_evicted if access.kind == "read" else writes_evicted
                _add_dram_traffic(route, array, concurrent_blocks, evicted, l2_bytes)
    return all_routes


def _eviction_probabilities(work: Workload, capacity: float, by_lines: bool) -> np.ndarray:
    """Return the probability that a sector has been evicted, for each of REUSE_DISTANCES.

    `capacity` is the block's part of the cache, in bytes. It is allocated in lines or in sectors.
    """
    bytes_per_access = np.zeros(len(REUSE_DISTANCES))
    for access in work.traffic.cached:
        occupied = CACHE_LINE_BYTES * access.lines / access.sectors if by_lines else SECTOR_BYTES
        bytes_per_access += (
            access.sector_reuse * occupied / (work.block_accesses * work.busy_blocks)
        )
    spans = np.minimum(REUSE_DISTANCES[1:-1], work.block_accesses)
    # A block's average footprint in a window of each length: a use adds distinct bytes only if the
    # sector's previous use lies before the window.
    working_set = np.minimum(REUSE_DISTANCES, spans[:, None]) @ bytes_per_access
    # The probability rises from 0 at half of the capacity to 1 at twice the capacity.
    probabilities = np.clip(np.log2(np.maximum(working_set, 1) / capacity) / 2 + 0.5, 0, 1)
    return np.array([0, *probabilities, 1])


def _add_dram_traffic(
    route: Route, array: ArrayTraffic, concurrent_blocks: int, evicted: np.ndarray, capacity: float
) -> None:
    """Fill in the route's L2 misses, from the eviction probabilities and the cache's capacity."""
    access, sector_bytes = route.access, SECTOR_BYTES * array.overfetch
    size, touched = array.size(concurrent_blocks), array.footprint(concurrent_blocks)
    capacity_misses = access.sector_reuse[:-1] @ evicted[:-1] * max(0, 1 - capacity / size)
    if access.kind == "read":
        compulsory = access.sector_reuse[-1] * touched / array.fetched
        compulsory_transfers = capacity_transfers = 1
    else:  # Every dirty sector is written back. One that is partly written is fetched first.
        writers = [other for other in array.accesses if other.kind != "read"]
        written = sum(writer.sectors for writer in writers)
        dirty = min(touched / sector_bytes, written)
        partly = sum(writer.requested_bytes for writer in writers) < 0.75 * dirty * sector_bytes
        # If the kernel also reads the array, that read has paid for the fetch.
        fetches = (partly or access.kind == "atomic") and len(writers) == len(array.accesses)
        compulsory = dirty * access.sectors / written
        compulsory_transfers, capacity_transfers = 1 + fetches, 2
    # Requests that span more than the cache are random accesses, and blocks share none of them.
    random_fraction = max(0, 1 - capacity / max(access.spread, 1))
    compulsory *= 1 - random_fraction
    route.scattered = random_fraction * access.sector_reuse[-1]
    route.streamed = compulsory + capacity_misses
    transfers = compulsory * compulsory_transfers + capacity_misses * capacity_transfers
    route.streamed_bytes = transfers * sector_bytes
