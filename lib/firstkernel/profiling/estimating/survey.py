"""Runs a sample of a launch's blocks, and notes what they do."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from firstkernel.emulator import Kernel
from firstkernel.emulator.host.launching import Configuration
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.counter import operation_count
from firstkernel.emulator.observers.warps import Warps
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.findings import Abandoned
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.runtime.sample import Sample
from firstkernel.emulator.settings import override_settings
from firstkernel.emulator.site import Site
from firstkernel.profiling.estimating.bill import Bill, Spot, Step
from firstkernel.profiling.estimating.thinning import Thinning

#: The memories that lie behind the L1 and L2 caches.
CACHED = ("global", "local")
_FIRST_LANES, _MOST_LANES, _MOST_BLOCKS = 1024, 32_768, 128
#: The work that a second, larger sample may take.
_WORK = 24_000
#: Sorting more than these for their reuse takes seconds, so they count as more work.
_MANY_ADDRESSES = 1 << 22
_GOLDEN = (math.sqrt(5) - 1) / 2


class Event(NamedTuple):
    warps: Warps
    addresses: Value
    weight: float
    clock: float


@dataclass
class Runs:
    """How often a step was run: by warps, by blocks, and by any block at all."""

    warps: float = 0
    blocks: float = 0
    longest: float = 0


@dataclass
class Stream:
    """One access of the source, to one array."""

    spot: Spot
    region: Region
    events: list[Event] = field(default_factory=list)


class Survey(Thinning):
    wants_arithmetic = True

    def __init__(self, bill: Bill, blocks: tuple[int, ...], hasty: bool = False) -> None:
        super().__init__(bill.loops, hasty)
        self.blocks, self._out_of_registers = blocks, bill.out_of_registers
        self.runs: defaultdict[Step, Runs] = defaultdict(Runs)
        self.barriers = Runs()
        self.streams: dict[tuple[Site, Region, str], Stream] = {}
        self.warp_operations = 0.0
        #: Of single threads, by type.
        self.operations: defaultdict[str, float] = defaultdict(float)
        self.events = self._addresses = 0
        self._counts: dict[tuple[Site, str], tuple[str, int]] = {}
        self._recent: list[Warps] = []

    def of(self, kernel: Kernel, configuration: Configuration, arguments: tuple) -> Self:
        chosen = {"checked": False, "record": False, "log": None, "step_budget": None}
        with override_settings(sample=self.blocks, observers=(self,), **chosen):
            kernel.run(configuration, arguments, {})
        return self

    def statement(self, group: Group, site: Site) -> None:
        super().statement(group, site)
        self._ran(self.runs[Step(site.filename, site.line, "statement")], group)

    def loop_round(self, group: Group, site: Site) -> None:
        super().loop_round(group, site)
        self._ran(self.runs[Step(site.filename, site.line, "round")], group)

    def barrier(self, group: Group, site: Site) -> None:
        self._ran(self.barriers, group)

    def arithmetic(self, group: Group, site: Site, name: str, result: Any, given: tuple) -> None:
        if (site, name) not in self._counts:
            self._counts[site, name] = operation_count(name, result, given)
        kind, count = self._counts[site, name]
        self.work += 0.2 + group.size / 4096
        if kind == "warp":
            self.warp_operations += self._warps(group).count * self.weight
            self.work += 4 + group.size / 256
        elif count:
            self.operations[kind] += count * group.size * self.weight

    def access(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        region, site, kind = view.region, operation.site, operation.kind
        if outside is not None:
            if not self.has_cut:  # then a card could have run just these blocks, just so
                _report_stray(group, operation, view, index)
            address = np.clip(address, 0, len(region.data) - 1)
        spot = site.filename, site.line, site.name, kind
        in_registers = region.space == "local" and spot not in self._out_of_registers
        cached = region.space in CACHED and not in_registers
        self._addresses += group.size * cached
        lanes_a_unit = 1024 if not cached else 128 if self._addresses < _MANY_ADDRESSES else 16
        self.work += 2 + group.size / lanes_a_unit
        if in_registers:
            return
        if (key := (site, region, kind)) not in self.streams:
            self.streams[key] = Stream(spot, region)
        self.clock += cached
        self.streams[key].events.append(Event(self._warps(group), address, self.weight, self.clock))

    def _ran(self, runs: Runs, group: Group) -> None:
        warps = self._warps(group)
        runs.warps += warps.count * self.weight
        runs.blocks += warps.block_count * self.weight
        runs.longest += self.weight
        self.events += 1

    def _warps(self, group: Group) -> Warps:
        for warps in self._recent:
            if warps.lanes is group.lanes:
                return warps
        self._recent = [Warps(group.lanes, group.batch.launch.trace.block), *self._recent[:3]]
        self.work += 4 + group.size / 512
        return self._recent[0]


def _report_stray(group: Group, operation: Operation, view: View, index: tuple) -> None:
    """Raise the usual error, with the threads' true numbers."""
    outside, written = np.zeros(group.size, bool), []
    for position, size in zip(index, view.shape, strict=True):
        outside |= (position < 0) | (position >= size)
        written.append(position - (position < 0) * size)  # as it was before it wrapped
    if not outside.any():  # the view itself is astray, which only a checked launch can name
        return
    sample = group.batch
    assert isinstance(sample, Sample)
    block, thread = np.divmod(group.lanes, sample.block_size)
    threads = sample.blocks[block] * sample.block_size + thread
    true = Group(Batch(sample.launch, 0, 1), threads, {})
    sample.launch.findings.out_of_bounds(true, outside, operation, view, tuple(written))
    raise Abandoned


def spread(count: int, total: int) -> tuple[int, ...]:
    """One block from each of `count` equal stretches of the grid, at places that never line up."""
    if count >= total:
        return tuple(range(total))
    places = ((number + (0.5 + number * _GOLDEN) % 1) * total / count for number in range(count))
    return tuple(dict.fromkeys(map(int, places)))


def survey(kernel: Kernel, configuration: Configuration, arguments: tuple, bill: Bill) -> Survey:
    """A few blocks first, and then as many as their work allows."""
    blocks, threads = math.prod(configuration.grid), math.prod(configuration.block)

    def run(count: int) -> Survey:
        return Survey(bill, spread(count, blocks)).of(kernel, configuration, arguments)

    first = run(min(max(2, _FIRST_LANES // threads), 16))
    fixed = 3 * first.events  # about what would have been needed with no lanes at all
    room = max(_WORK - fixed, 0) / max(first.work - fixed, first.work / 8, 1)
    count = int(min(len(first.blocks) * room, _MOST_LANES // threads, _MOST_BLOCKS, blocks))
    worthwhile = count >= 2 * len(first.blocks) or len(first.blocks) < count == blocks
    return run(count) if worthwhile else first
