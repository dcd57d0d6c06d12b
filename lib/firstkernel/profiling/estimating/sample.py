"""Runs a pilot of a launch's blocks, and then larger samples as far as a budget allows."""

import math

import numpy as np

from firstkernel.emulator import (
    BlockChooser,
    Influence,
    Picks,
    SampleCounter,
    SampledLaunch,
    Sampling,
    form,
)
from firstkernel.profiling.estimating.instructions import InstructionCosts

_PILOT_LANES, _MAX_LANES, _MAX_BLOCKS = 1024, 32_768, 128
#: The `Sampling.work` that a sample after the pilot may take.
_WORK_BUDGET = 24_000
#: With a larger standard error, a sample grows unless it took this larger budget already.
_SLIGHT_ERROR, _UNEVEN_WORK_BUDGET = 0.1, 60_000
#: The blocks that have not run yet may have far more work, so a sample grows by steps.
_MAX_GROWTH = 6


class Sample:
    """`counts` is the last and largest one."""

    def __init__(self, launch: SampledLaunch, costs: InstructionCosts) -> None:
        self._launch, self._costs, trace = launch, costs, launch.trace()
        self._blocks, self._threads = trace.block_count, trace.block_size
        #: What decides each index, branch and trip count.
        self.influence = Influence(launch.executable.kernel)
        for thorough in (False, True):
            chooser = BlockChooser(self.influence, trace, launch.values, thorough)
            if chooser.is_sparse and not (chooser.is_exhaustive or thorough):
                continue
            self._run(chooser.choose(min(max(2, _PILOT_LANES // self._threads), 16)))
            may_have_missed = any(map(chooser.can_evaluate, self._closed_branches()))
            if chooser.is_exhaustive or not may_have_missed:
                break
        while (count := self._larger_count()) and self._is_larger(picks := chooser.choose(count)):
            self._run(picks)
        #: The tests that kept it from a loop, and that some other thread might pass.
        self.untried = [
            branch.site
            for branch in self._closed_branches()
            if not (chooser.is_exhaustive and chooser.can_evaluate(branch))
        ]

    @property
    def standard_error(self) -> float:
        """Of the launch's work, as a fraction. It is only what comes of sampling the blocks."""
        (_, weights, strata), block_work = self.counts.sampling.chosen, self.counts.block_work
        variance = 0.0
        for stratum in np.unique(strata):
            work, size = block_work[strata == stratum], weights[strata == stratum].sum()
            if len(work) > 1:
                variance += size * (size - len(work)) * work.var(ddof=1) / len(work)
        return math.sqrt(max(variance, 0)) / max(weights @ block_work, 1)

    def _run(self, picks: Picks) -> None:
        self.counts = SampleCounter(Sampling(self.influence, picks), self._costs.in_local_memory)
        self._launch.run(self.counts.sampling, self.counts)

    def _larger_count(self) -> int:
        """The blocks of the next sample, or 0 if too few more can be afforded."""
        work, tried = self.counts.sampling.work, len(self.counts.block_work)
        fixed_work = 3 * self.counts.events  # the part that does not grow with the blocks
        growth = max(_WORK_BUDGET - fixed_work, 0) / max(work - fixed_work, work / 8, 1)
        if self.standard_error > _SLIGHT_ERROR and work < _UNEVEN_WORK_BUDGET:
            growth = _MAX_GROWTH
        limits = _MAX_GROWTH * tried, _MAX_LANES // self._threads, _MAX_BLOCKS, self._blocks
        count = int(min(growth * tried, *limits))
        return count if count >= 2 * tried or count == self._blocks else 0

    def _is_larger(self, picks: Picks) -> bool:
        return len(picks.numbers) > len(self.counts.block_work)

    def _closed_branches(self) -> list[form.If]:
        if len(self.counts.block_work) == self._blocks:
            return []
        executions = self.counts.executions
        return self.influence.closed_branches(lambda node: executions[node.site, False].warps > 0)
