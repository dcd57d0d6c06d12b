"""A copy of a workload, which a rule changes as its fix would, and which the model then times."""

import math
from collections.abc import Iterable
from copy import copy

import numpy as np

from firstkernel.emulator import AccessKind, AccessTraffic, ArrayTraffic, LineCosts, Traffic
from firstkernel.limits import CACHE_LINE_BYTES, MAX_SHARED_BYTES, SECTOR_BYTES, WARP_SIZE
from firstkernel.profiling.estimating import cards
from firstkernel.profiling.estimating.estimate import fit
from firstkernel.profiling.estimating.model import Model, Tuning
from firstkernel.profiling.estimating.prices import Price
from firstkernel.profiling.estimating.work import Executed, Workload

CARD = cards.find("H200")
#: The fields of an `AccessTraffic` that grow with its executions.
_AMOUNTS = ("requests", "cycles", "requested_bytes", "sectors", "lines")
_HISTOGRAMS, _QUEUES = ("sector_reuse", "execution_reuse"), ("sector_passes", "queue_passes")
#: What an access to a shared array takes, with its address.
_SHARED_ACCESS = Price(integer=4, other=1)


class Scenario:
    def __init__(self, work: Workload, repeats: int, merged: int = 1) -> None:
        """Repeat the launch side by side, each time with new arrays, except for small tables."""
        self.work = work = copy(work)
        work.traffic = traffic = copy(work.traffic)
        traffic.on_chip = list(map(copy, traffic.on_chip))
        traffic.arrays = list(map(copy, traffic.arrays))
        largest = max((array.nbytes for array in traffic.arrays), default=0)
        for array in traffic.arrays:
            array.accesses = list(map(copy, array.accesses))
            is_table = 4 * array.nbytes <= largest and array.fetched >= 2 * array.nbytes
            for access in array.accesses:
                is_total = access.queue_span >= 0.5 and access.sector_passes >= WARP_SIZE
                _scale(access, repeats, *_AMOUNTS, *_HISTOGRAMS)
                _scale(access, repeats if is_table or is_total else 1, *_QUEUES)
            array.fetched *= repeats
            array.nbytes *= 1 if is_table or array.accesses[0].space == "local" else repeats
        traffic.cached = [access for array in traffic.arrays for access in array.accesses]
        for access in traffic.on_chip:
            _scale(access, repeats, *_AMOUNTS, *_QUEUES)
        work.blocks *= repeats
        work.all_warps = scaled(work.all_warps, repeats)
        work.operations = {kind: count * repeats for kind, count in work.operations.items()}
        self.merge_blocks(merged, merged * work.threads)
        self.seconds_before = self.seconds()

    def seconds(self) -> float:
        return Model(self.work, CARD, _tuning()).seconds

    def speedup(self) -> float:
        return self.seconds_before / self.seconds()

    @property
    def warps(self) -> float:
        return self.work.blocks * math.ceil(self.work.threads / WARP_SIZE)

    def accesses(self, counted: Iterable[Traffic]) -> list[AccessTraffic]:
        """Find the workload's records of what the profiler has counted."""
        keys = {
            (each.site.filename, each.site.line, name, each.kind)
            for each in counted
            for name in each.spellings
        }
        return [
            each
            for each in self.work.traffic.cached + self.work.traffic.on_chip
            if (each.site.filename, each.site.line, each.site.name, each.kind) in keys
        ]

    def block_reuse(self, counted: Traffic) -> float:
        """How often a block's warps request each byte of the sectors that it uses of the array."""
        for array in self._arrays(self.accesses([counted])):
            requested = sum(a.requested_bytes for a in array.accesses if a.kind == counted.kind)
            return requested / (_first_uses(array) * SECTOR_BYTES)
        return 1

    def coalesce(self, accesses: list[AccessTraffic], run_bytes: float = CACHE_LINE_BYTES) -> None:
        """Let each request use whole sectors, in runs of this length."""
        cached = [each for each in accesses if each.sectors]
        for each in cached:
            sectors, lines = each.requested_bytes / SECTOR_BYTES, each.requested_bytes / run_bytes
            each.sectors = min(each.sectors, max(each.requests, sectors))
            each.lines = min(each.lines, max(each.requests, lines))
            each.cycles = max(each.requests, each.requested_bytes / CACHE_LINE_BYTES)
            each.spread = CACHE_LINE_BYTES
        for array in self._arrays(cached):
            array.overfetch = 1
            _fit_reuse(array)
        for each in cached:
            each.execution_reuse = each.sector_reuse

    def thin(self, accesses: list[AccessTraffic], factor: float) -> None:
        """Make these accesses less often."""
        for access in accesses:
            _scale(access, factor, *_AMOUNTS, *_QUEUES)
        for array in self._arrays(accesses):
            _fit_reuse(array)

    def add_shared(self, requests: float, atomic: np.dtype | None = None, turns: float = 1) -> None:
        """Add reads of shared memory, or atomics of a type. Each request takes so many turns."""
        kind: AccessKind = "read" if atomic is None else "atomic"
        site, _ = self.work.costs.entry
        access = AccessTraffic(site, kind, "shared", np.dtype(atomic), requests, is_uniform=False)
        access.cycles = access.sector_passes = requests * turns
        self.work.traffic.on_chip.append(access)
        self.add_to_each_warp(_SHARED_ACCESS, requests / self.warps)

    def add_to_each_warp(self, price: Price, times: float, barriers: float = 0) -> None:
        def added(old: Executed, warps: float) -> Executed:
            total = np.maximum(np.array(price, float) * times * warps + old.instructions, 0)
            return old._replace(
                instructions=Price(*total), barriers=old.barriers + barriers * warps
            )

        work = self.work
        work.all_warps = added(work.all_warps, self.warps)
        work.typical_block, work.slowest_block = (
            added(work.typical_block, 1),
            added(work.slowest_block, 1),
        )

    def add_tree(self, times: float = 1) -> None:
        """Add a reduction over each block. Its levels come to four accesses for each warp."""
        levels = math.log2(self.work.threads)
        self.add_shared(4 * self.warps * times)
        self.add_to_each_warp(Price(integer=2, other=2), levels * times, levels * times)

    def scale_warps(self, factor: float) -> None:
        """Scale the instructions of all warps together."""
        self.work.all_warps = scaled(self.work.all_warps, factor)

    def scale_blocks(self, instructions: float, stalls: float, lines: list[LineCosts]) -> None:
        """Scale what a block runs in sequence: all its instructions, and these lines' stalls."""
        keys = {(line.site.filename, line.site.line) for line in lines}

        def changed(block: Executed) -> Executed:
            kept = []
            for stall, times in block.stalls:
                site, _ = stall.step
                kept.append(
                    (stall, times * stalls if (site.filename, site.line) in keys else times)
                )
            return block._replace(
                instructions=scaled(block, instructions).instructions, stalls=kept
            )

        work = self.work
        work.typical_block, work.slowest_block = (
            changed(work.typical_block),
            changed(work.slowest_block),
        )

    def pipeline(self, lines: list[LineCosts]) -> None:
        """With no store in a loop, the loads of several iterations are in flight together."""
        self.scale_blocks(1, 1 / _tuning().pipeline_depth, lines)

    def merge_blocks(self, count: float, threads: int) -> None:
        """Give the work of `count` blocks to one of so many threads."""
        work = self.work
        work.blocks, work.threads = math.ceil(work.blocks / count), threads
        work.shared_bytes = min(
            math.ceil(work.shared_bytes * count), max(work.shared_bytes, MAX_SHARED_BYTES)
        )

    def split_blocks(self, count: int, lines: list[LineCosts]) -> None:
        """Give the work of each block, which is mostly on these lines, to `count` blocks."""
        self.work.blocks *= count
        self.work.block_accesses /= count
        self.scale_blocks(1 / count, 1 / count, lines)

    def _arrays(self, accesses: list[AccessTraffic]) -> list[ArrayTraffic]:
        return [each for each in self.work.traffic.arrays if set(each.accesses) & set(accesses)]


def _tuning() -> Tuning:
    return Tuning(**fit()["tuning"])


def scaled(executed: Executed, factor: float) -> Executed:
    instructions = Price(*(count * factor for count in executed.instructions))
    stalls = [(stall, times * factor) for stall, times in executed.stalls]
    return Executed(instructions, stalls, executed.barriers * factor)


def _scale(access: AccessTraffic, factor: float, *names: str) -> None:
    for name in names:
        setattr(access, name, getattr(access, name) * factor)


def _first_uses(array: ArrayTraffic) -> float:
    return sum(access.sector_reuse[-1] for access in array.accesses)


def _fit_reuse(array: ArrayTraffic) -> None:
    """Fit the reuse histograms to fewer sectors. A block needs the same data, so reuses go."""
    spare = _first_uses(array) - sum(min(a.sector_reuse[-1], a.sectors) for a in array.accesses)
    for access in array.accesses:
        old, sectors = access.sector_reuse, min(access.sectors, access.sector_reuse.sum())
        first = min(old[-1] + spare, sectors)
        spare -= max(0, first - old[-1])
        access.sector_reuse = np.append(old[:-1] * (sectors - first) / (old[:-1].sum() or 1), first)
    array.fetched = _first_uses(array) * SECTOR_BYTES * array.overfetch
