"""Counts how often a sample of a launch runs each statement, and keeps its memory accesses."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.counter import operation_count
from firstkernel.emulator.observers.warps import Warps
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.runtime.observer import MemoryEvent, Observer
from firstkernel.emulator.runtime.sampling import Sampling
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import AccessKind

#: The memories that lie behind the L1 and L2 caches.
CACHED = ("global", "local")
#: Sorting more than these for their reuse takes seconds, so they count as more work.
_MANY_ADDRESSES = 1 << 22


class AccessSite(NamedTuple):
    """The accesses of one kind that one line makes to an array, as that is spelled there."""

    filename: str
    line: int
    array: str
    kind: AccessKind

    @classmethod
    def of(cls, site: Site, kind: AccessKind) -> "AccessSite":
        return cls(site.filename, site.line, site.name, kind)


class AccessEvent(NamedTuple):
    """One execution of an access by a group of lanes."""

    warps: Warps
    addresses: Value
    weight: float
    clock: float


@dataclass
class ExecutionCounts:
    """How often something was run: by warps, by blocks, and by any block at all."""

    warps: float = 0
    blocks: float = 0
    longest: float = 0


@dataclass
class AccessLog:
    """The executions of one access of the source, on one array."""

    site: AccessSite
    region: Region
    events: list[AccessEvent] = field(default_factory=list)


class SampleCounter(Observer):
    """All counts are weighted, so that they include the iterations that the sample left out."""

    wants_arithmetic = True

    def __init__(
        self, blocks: Sequence[int], spilled: Collection[AccessSite], short_loops: bool = False
    ) -> None:
        """`spilled`: the accesses to local arrays that go to memory, not to registers."""
        self.sampling, self._spilled = Sampling(blocks, short_loops), spilled
        #: By a statement's site, and by whether it is the iterations of that statement's loop.
        self.executions: defaultdict[tuple[Site, bool], ExecutionCounts] = defaultdict(
            ExecutionCounts
        )
        self.barriers = ExecutionCounts()
        self.accesses: dict[tuple[Site, Region, str], AccessLog] = {}
        self.warp_operations = 0.0
        #: Of single threads, by type.
        self.operations: defaultdict[str, float] = defaultdict(float)
        self.events = self._addresses = 0
        self._counts: dict[tuple[Site, str], tuple[str, int]] = {}
        self._recent: list[Warps] = []

    def statement(self, group: Lanes, site: Site) -> None:
        self._count(self.executions[site, False], group)

    def loop_round(self, group: Lanes, site: Site) -> None:
        self._count(self.executions[site, True], group)

    def barrier(self, group: Lanes, site: Site) -> None:
        self._count(self.barriers, group)

    def arithmetic(self, group: Lanes, site: Site, name: str, result: Any, given: tuple) -> None:
        if (site, name) not in self._counts:
            self._counts[site, name] = operation_count(name, result, given)
        kind, count = self._counts[site, name]
        self.sampling.work += 0.2 + group.size / 4096
        if kind == "warp":
            self.warp_operations += self._warps(group).count * self.sampling.weight
            self.sampling.work += 4 + group.size / 256
        else:
            self.operations[kind] += count * group.size * self.sampling.weight

    def access(self, event: MemoryEvent) -> None:
        group, region, address = event.group, event.view.region, event.address
        site, kind = event.operation.site, event.operation.kind
        if event.outside is not None:
            address = np.clip(address, 0, len(region.data) - 1)
        place = AccessSite.of(site, kind)
        in_registers = region.space == "local" and place not in self._spilled
        cached = region.space in CACHED and not in_registers
        self._addresses += group.size * cached
        lanes_a_unit = 1024 if not cached else 128 if self._addresses < _MANY_ADDRESSES else 16
        self.sampling.work += 2 + group.size / lanes_a_unit
        if in_registers:
            return
        if (key := (site, region, kind)) not in self.accesses:
            self.accesses[key] = AccessLog(place, region)
        self.sampling.clock += cached
        self.accesses[key].events.append(
            AccessEvent(self._warps(group), address, self.sampling.weight, self.sampling.clock)
        )

    def _count(self, runs: ExecutionCounts, group: Lanes) -> None:
        warps = self._warps(group)
        runs.warps += warps.count * self.sampling.weight
        runs.blocks += warps.block_count * self.sampling.weight
        runs.longest += self.sampling.weight
        self.events += 1

    def _warps(self, group: Lanes) -> Warps:
        for warps in self._recent:
            if warps.lanes is group.lanes:
                return warps
        self._recent = [Warps(group.lanes, group.batch.block), *self._recent[:3]]
        self.sampling.work += 4 + group.size / 512
        return self._recent[0]
