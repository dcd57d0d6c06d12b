"""Sums up a sample's accesses, scaled to the whole launch. Nothing here depends on a card."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from firstkernel.emulator.observers import requests
from firstkernel.emulator.observers.alignment import Alignment
from firstkernel.emulator.observers.requests import INACTIVE
from firstkernel.emulator.observers.sample_counter import (
    CACHED,
    AccessEvent,
    AccessLog,
    AccessSite,
    SampleCounter,
)
from firstkernel.emulator.observers.warps import run_starts
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.trace import AccessKind
from firstkernel.limits import (
    BANK_BYTES,
    CACHE_LINE_BYTES,
    DRAM_ATOM_BYTES,
    SECTOR_BYTES,
    WARP_SIZE,
)

#: Atomics within one such stretch go through one queue in the L2 cache.
QUEUE_BYTES = 512
_LINES_A_CYCLE = 4
_MOST_SHARED_EVENTS = 128
#: The times between two uses of a sector are kept in bins of these sizes. The last is "never".
REUSE_DISTANCES = np.array([0, *np.sqrt(2) ** np.arange(64), np.inf])


@dataclass
class AccessTraffic:
    """One access of the source, to one array. The counts are of the whole launch."""

    site: AccessSite
    space: str
    dtype: np.dtype
    requests: float
    #: What its requests take of the L1 cache and shared memory, which are one unit.
    cycles: float = 0
    #: The rest is for global and local memory. Flows with one `array` share a buffer.
    array: int = -1
    #: Of a local array, those of one block.
    array_bytes: int = 0
    used_bytes: float = 0
    sectors: float = 0
    lines: float = 0
    #: How far apart the ends of a request lie, in bytes.
    reach: float = 0
    #: The bytes of whole pieces for each byte of the sectors that a block uses.
    padding: float = 1
    #: Histograms over REUSE_DISTANCES within a block: of its sectors, and of its accesses by the
    #: oldest of their sectors.
    reuse: np.ndarray = field(default_factory=lambda: np.zeros(len(REUSE_DISTANCES)))
    oldest: np.ndarray = field(default_factory=lambda: np.zeros(len(REUSE_DISTANCES)))
    #: For atomics: whether each warp has one address, and the turns that a typical one's sector
    #: and queue take in the whole launch.
    uniform: bool = False
    sector_turns: float = 0
    queue_turns: float = 0
    #: The share of the grid from the first block that uses a typical queue to the last.
    queue_span: float = 1

    @property
    def kind(self) -> AccessKind:
        return self.site.kind

    @property
    def is_cached(self) -> bool:
        """Whether it goes through the L1 and L2 caches."""
        return self.space in CACHED


class Requests:
    """Some events' requests, a row each."""

    def __init__(
        self, events: Sequence[AccessEvent], region: Region, misalignment: int = 0
    ) -> None:
        rows = []
        for warps, addresses, _, _ in events:
            places = np.broadcast_to(addresses, warps.size).astype(np.uint32)
            if region.space == "local":  # a card puts the lanes' copies of an element side by side
                rounds = warps.warp_of_lane * region.pitch + places % region.pitch
                places = (rounds * WARP_SIZE + warps.padded_lanes % WARP_SIZE).astype(np.uint32)
            elif region.pitch:
                places %= region.pitch
            rows.append(warps.rows(places * region.dtype.itemsize + misalignment, INACTIVE))
        self.rows, counts = np.concatenate(rows), [event.warps.count for event in events]
        self.weights = np.repeat([event.weight for event in events], counts)
        self.clocks = np.repeat([event.clock for event in events], counts)
        self.blocks = np.concatenate([event.warps.blocks for event in events])

    def total(self, each: np.ndarray) -> float:
        return float((each * self.weights).sum())


def scaled_traffic(
    sample: SampleCounter, scale: float, alignment: Alignment
) -> list[AccessTraffic]:
    found, arrays, touches = [], dict[object, int](), list[tuple]()
    regions = {log.region for log in sample.accesses.values()}
    for log in sample.accesses.values():
        region = log.region
        count = scale * sum(event.warps.count * event.weight for event in log.events)
        found.append(flow := AccessTraffic(log.site, region.space, region.dtype, count))
        flow.uniform = all(np.ndim(event.addresses) == 0 for event in log.events)
        if region.space in CACHED:
            flow.array = arrays.setdefault(region.buffer, len(arrays))
            if region.space == "local":
                flow.array_bytes = region.buffer.bytes.size // len(sample.sampling.blocks)
            else:
                flow.array_bytes = _bytes_in_use(region.buffer, regions)
            made = Requests(log.events, region, alignment.offset_of(region))
            touches.append((flow, *_in_global(flow, made, scale, len(sample.sampling.blocks))))
        else:
            _in_shared(flow, log)
    for array in arrays.values():
        _find_reuse([each for each in touches if each[0].array == array], scale)
    return found


def _bytes_in_use(buffer: Buffer, regions: set[Region]) -> int:
    """Several arguments may be slices of one array."""
    spans = set()
    for region in (each for each in regions if each.buffer is buffer):
        steps = zip(region.shape, region.strides, strict=True)
        elements = sum((size - 1) * abs(step) for size, step in steps) + 1
        spans.add((region.offset, elements * region.dtype.itemsize))
    return min(buffer.bytes.size, sum(length for _, length in spans))


def _in_shared(flow: AccessTraffic, log: AccessLog) -> None:
    events = log.events
    if len(events) > _MOST_SHARED_EVENTS:  # evenly through the launch, and in step with no loop
        ends = np.cumsum([event.weight for event in events])
        places = np.arange(_MOST_SHARED_EVENTS) * (math.sqrt(5) - 1) / 2 % 1 * ends[-1]
        events = [events[n]._replace(weight=1) for n in np.searchsorted(ends, places)]
    made = Requests(events, log.region)
    charges = requests.shared_costs(made.rows, flow.dtype.itemsize, flow.kind)
    # Constant memory serves one element at a time.
    each = charges.cost if flow.space == "shared" else charges.elements
    flow.cycles = flow.requests * made.total(each) / made.weights.sum()
    if flow.kind == "atomic":
        turns = requests.atomic_passes(np.sort(made.rows, axis=1)).max(axis=1)
        flow.sector_turns = flow.requests * made.total(turns) / made.weights.sum()


def _in_global(
    flow: AccessTraffic, made: Requests, scale: float, blocks: int
) -> tuple[np.ndarray, ...]:
    """Fill in the flow. Returns the block, sector, time and weight of each sector's each use."""
    itemsize, rows = flow.dtype.itemsize, np.sort(made.rows, axis=1)
    word = min(max(itemsize, BANK_BYTES), 16)
    elements, words, new, new_lines = requests.first_in_unit(
        rows, 1, word, SECTOR_BYTES, CACHE_LINE_BYTES
    )
    banks, lines = requests.wavefronts(rows, word, words), requests.count_lanes(new_lines)
    flow.cycles = scale * made.total(np.maximum(banks, -(-lines // _LINES_A_CYCLE)))
    flow.used_bytes = scale * made.total(requests.count_lanes(elements)) * itemsize
    flow.sectors, flow.lines = (
        scale * made.total(requests.count_lanes(new)),
        scale * made.total(lines),
    )
    last = rows[np.arange(len(rows)), requests.count_lanes(rows != INACTIVE) - 1]
    flow.reach = made.total(last - rows[:, 0]) / made.weights.sum()
    row = new.nonzero()[0]
    sectors = rows[new].astype(np.int64) // SECTOR_BYTES
    if flow.kind == "atomic":
        turns = requests.atomic_passes(rows)[new] * made.weights[row]
        flow.sectors = scale * float(turns.sum())
        sample = turns, made.blocks[row], blocks, scale * blocks
        flow.sector_turns = _crowding(sectors, *sample)
        queues = sectors // (QUEUE_BYTES // SECTOR_BYTES)
        flow.queue_turns = _crowding(queues, *sample)
        flow.queue_span = _span(queues, turns, made.blocks[row]) / blocks
    return made.blocks[row], sectors, made.clocks[row], made.weights[row]


def _crowding(
    places: np.ndarray, turns: np.ndarray, block: np.ndarray, sampled: int, blocks: float
) -> float:
    """The turns that the whole launch takes at the place of a typical one of them."""
    places = np.unique(places, return_inverse=True)[1]
    own = np.bincount(np.unique(places * sampled + block, return_inverse=True)[1], turns)
    within, anywhere = np.square(own).sum(), np.square(np.bincount(places, turns)).sum()
    between = (anywhere - within) * (blocks - 1) / max(sampled - 1, 1)
    return float((within + between) / turns.sum())


def _span(places: np.ndarray, turns: np.ndarray, block: np.ndarray) -> float:
    """The sampled blocks from the first that comes to a typical turn's place to the last."""
    order = np.argsort(places)
    starts, block = run_starts(places[order]), block[order]
    spans = np.maximum.reduceat(block, starts) - np.minimum.reduceat(block, starts) + 1
    return float(np.average(spans, weights=np.add.reduceat(turns[order], starts)))


def _find_reuse(touches: list[tuple], scale: float) -> None:
    """For the flows of one array: how long it was since the same block last used each sector."""
    block, sector, clock, weight = (
        np.concatenate(part) for part in list(zip(*touches, strict=True))[1:]
    )
    place = block.astype(np.int64) << 32 | sector
    order = np.lexsort((clock, place))
    ordered, gaps = place[order], np.empty(len(place))
    between = np.diff(clock[order], prepend=0)
    between[firsts := run_starts(ordered)] = np.inf
    gaps[order] = between
    bins, start = np.searchsorted(REUSE_DISTANCES, gaps), 0
    pieces = len(run_starts(ordered[firsts] // (DRAM_ATOM_BYTES // SECTOR_BYTES)))
    for flow, blocks, *_ in touches:
        own = slice(start, start := start + len(blocks))
        flow.padding = pieces * DRAM_ATOM_BYTES / (len(firsts) * SECTOR_BYTES)
        flow.reuse = scale * np.bincount(bins[own], weight[own], len(REUSE_DISTANCES))
        accesses = np.flatnonzero(
            np.diff(clock[own], prepend=-1) + np.abs(np.diff(blocks, prepend=-1))
        )
        oldest = np.maximum.reduceat(bins[own], accesses)
        flow.oldest = scale * np.bincount(oldest, weight[own][accesses], len(REUSE_DISTANCES))
