"""The estimator's observer. It counts the statements of a sampled launch, and logs its accesses.

Every count is multiplied by `Sampling.weight`, so it includes the iterations that were left out.
The observer also adds its own effort to `Sampling.work`, which decides when loops are truncated.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.emulator.observers.counter import operation_count
from firstkernel.emulator.observers.sample_traffic import CACHED_SPACES, AccessEvent, AccessLog
from firstkernel.emulator.observers.warps import Warps
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.observer import MemoryEvent, Observer
from firstkernel.emulator.runtime.sampling import Sampling
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import AccessKind

#: Finding the reuse distances of more addresses takes seconds, so further ones count as more work.
_MANY_ADDRESSES = 1 << 22


@dataclass
class ExecutionCounts:
    """The executions of one statement: counted per warp, per block, and once for all blocks."""

    warps: float = 0
    blocks: float = 0
    any_block: float = 0


class SampleCounter(Observer):
    wants_arithmetic = True

    def __init__(
        self,
        blocks: Sequence[int],
        in_local_memory: Callable[[Site, AccessKind], bool],
        short_loops: bool = False,
    ) -> None:
        """`in_local_memory` is false for an access to a local array that stays in registers."""
        self.sampling, self._in_local_memory = Sampling(blocks, short_loops), in_local_memory
        #: By a statement's site, and by whether these are the iterations of that statement's loop.
        self.executions = defaultdict[tuple[Site, bool], ExecutionCounts](ExecutionCounts)
        self.barriers = ExecutionCounts()
        self.accesses: AccessLog = defaultdict(list)
        #: As in `LineCosts.operations`.
        self.operations = defaultdict[str, float](float)
        #: The statements, iterations and barriers that were really run.
        self.events = 0
        self._logged_addresses = 0
        self._recent_warps: list[Warps] = []

    def statement(self, group: Lanes, site: Site) -> None:
        self._count(self.executions[site, False], group)

    def loop_iteration(self, group: Lanes, site: Site) -> None:
        self._count(self.executions[site, True], group)

    def barrier(self, group: Lanes, site: Site) -> None:
        self._count(self.barriers, group)

    def arithmetic(self, group: Lanes, site: Site, name: str, result: Any, given: tuple) -> None:
        kind, count = operation_count(name, result, given)
        self.sampling.work += 0.2 + group.size / 4096
        if kind == "warp":
            self.operations[kind] += self._warps(group).count * self.sampling.weight
            self.sampling.work += 4 + group.size / 256
        else:
            self.operations[kind] += count * group.size * self.sampling.weight

    def access(self, event: MemoryEvent) -> None:
        group, region, address = event.group, event.view.region, event.address
        site, kind, sampling = event.operation.site, event.operation.kind, self.sampling
        if event.outside is not None:
            address = np.clip(address, 0, len(region.data) - 1)
        in_registers = region.space == "local" and not self._in_local_memory(site, kind)
        lanes_per_work_unit = 1024
        if region.space in CACHED_SPACES and not in_registers:
            sampling.clock += 1
            self._logged_addresses += group.size
            lanes_per_work_unit = 128 if self._logged_addresses < _MANY_ADDRESSES else 16
        sampling.work += 2 + group.size / lanes_per_work_unit
        if not in_registers:
            logged = AccessEvent(self._warps(group), address, sampling.weight, sampling.clock)
            self.accesses[site, region, kind].append(logged)

    def _count(self, counts: ExecutionCounts, group: Lanes) -> None:
        warps = self._warps(group)
        counts.warps += warps.count * self.sampling.weight
        counts.blocks += warps.block_count * self.sampling.weight
        counts.any_block += self.sampling.weight
        self.events += 1

    def _warps(self, group: Lanes) -> Warps:
        for warps in self._recent_warps:
            if warps.lanes is group.lanes:
                return warps
        self._recent_warps = [Warps(group.lanes, group.batch.block), *self._recent_warps[:3]]
        self.sampling.work += 4 + group.size / 512
        return self._recent_warps[0]
