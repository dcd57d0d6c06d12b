"""Says how much of each access is served by the L1 cache, the L2 cache and memory.

Within a block, a sector is still in a cache if what was used since fits into the block's share of
that cache. Between blocks, an array is fetched once if it fits, or if they go through it in order.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from firstkernel.limits import CACHE_LINE_BYTES, SECTOR_BYTES
from firstkernel.profiling.estimating.cards import L2_SHARE, Card
from firstkernel.profiling.estimating.survey import CACHED
from firstkernel.profiling.estimating.traffic import GAPS, Flow
from firstkernel.profiling.estimating.work import Work


@dataclass
class Route:
    flow: Flow
    #: The share of the sectors that go on to the L2 cache, and of the accesses that wait for it.
    l1_miss_rate: float = 1
    l1_stall_rate: float = 1
    #: Sectors that go on to memory: those in order, and those that are scattered.
    streamed: float = 0
    scattered: float = 0
    #: What the streamed ones move, which is more than their own bytes if they are partly used.
    streamed_bytes: float = 0


class _Array:
    """The flows of one array."""

    def __init__(self, flows: list[Flow], at_once: int) -> None:
        self.flows, self.padding = flows, flows[0].padding
        self.size = max(flow.array_bytes for flow in flows)
        if flows[0].space == "local":  # a block takes over the room of one that has ended
            self.size *= at_once
        #: What the blocks would fetch if they shared nothing, and the part of it that is touched.
        self.fetched = sum(flow.reuse[-1] for flow in flows) * SECTOR_BYTES * self.padding
        self.footprint = min(self.size, self.fetched)


def footprint(work: Work, at_once: int = 1) -> float:
    """The bytes of memory that the launch touches, if so many blocks run at once."""
    return sum(array.footprint for array in _arrays(work, at_once))


def routes(work: Work, card: Card, resident: int) -> list[Route]:
    """One for each flow of global or local memory. `resident` blocks share a multiprocessor."""
    l1_bytes = max(card.shared_bytes - resident * work.shared_bytes, card.shared_bytes / 10)
    l2_bytes = card.l2_bytes * L2_SHARE
    at_once = min(work.blocks, resident * card.multiprocessors)
    left_l1 = _evicted(work, l1_bytes / resident, by_lines=True)
    left_l2 = _evicted(work, l2_bytes / at_once, by_lines=False)
    # Measured times say that a partly written line takes the room of a whole one.
    written_back = _evicted(work, l2_bytes / at_once, by_lines=True)
    all_cached, found = footprint(work, at_once) <= l2_bytes, []
    for array in _arrays(work, at_once):
        # What one block brought into the L1 cache may serve the next.
        once = min(1, array.size * min(work.blocks, card.multiprocessors) / array.fetched)
        missing = max(once, 1 - l1_bytes / 2 / array.size)
        for flow in array.flows:
            found.append(route := Route(flow))
            if flow.kind == "read":
                missing = 1 if flow.space == "local" else missing
                route.l1_miss_rate = missing * np.average(left_l1, weights=flow.reuse)
                route.l1_stall_rate = missing * np.average(left_l1, weights=flow.oldest)
            if not all_cached:
                _to_memory(route, array, left_l2 if flow.kind == "read" else written_back, l2_bytes)
    return found


def _arrays(work: Work, at_once: int) -> list[_Array]:
    flows = defaultdict(list)
    for flow in work.flows:
        if flow.space in CACHED:
            flows[flow.array].append(flow)
    return [_Array(each, at_once) for each in flows.values()]


def _evicted(work: Work, room: float, by_lines: bool) -> np.ndarray:
    """For each gap, the chance that a sector has left a cache of which a block has this much."""
    kept = np.zeros(len(GAPS))
    for flow in work.flows:
        if flow.space in CACHED:
            each = CACHE_LINE_BYTES * flow.lines / flow.sectors if by_lines else SECTOR_BYTES
            kept += flow.reuse * each / (work.duration * work.blocks)
    spans = np.minimum(GAPS[1:-1], work.duration)
    used = np.minimum(GAPS, spans[:, None]) @ kept  # the bytes that a block uses within each span
    # All stays up to half of the room, and nothing from twice the room.
    chance = np.clip(np.log2(np.maximum(used, 1) / room) / 2 + 0.5, 0, 1)
    return np.array([0, *chance, 1])


def _to_memory(route: Route, array: _Array, evicted: np.ndarray, room: float) -> None:
    flow, sector_bytes = route.flow, SECTOR_BYTES * array.padding
    again = flow.reuse[:-1] @ evicted[:-1] * max(0, 1 - room / array.size)
    if flow.kind == "read":
        first, trips = flow.reuse[-1] * array.footprint / array.fetched, (1, 1)
    else:  # All that is written must go out. A sector that is partly written must come in first.
        writers = [each for each in array.flows if each.kind != "read"]
        written = sum(each.sectors for each in writers)
        dirty = min(array.footprint / sector_bytes, written)
        partly = sum(each.used_bytes for each in writers) < 0.75 * dirty * sector_bytes
        fetches = (partly or flow.kind == "atomic") and len(writers) == len(array.flows)
        first, trips = dirty * flow.sectors / written, (1 + fetches, 2)
    far = max(0, 1 - room / max(flow.reach, 1))
    route.scattered, route.streamed = far * flow.reuse[-1], (1 - far) * first + again
    route.streamed_bytes = ((1 - far) * first * trips[0] + again * trips[1]) * sector_bytes
