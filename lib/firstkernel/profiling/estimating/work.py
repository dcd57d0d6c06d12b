"""A launch's workload: all that it asks of a card, whichever card that is.

The typed form says what each statement costs, and a sample of blocks how often each one runs.
"""

import math
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import (
    BlockChooser,
    ExecutionCounts,
    Influence,
    LaunchTraffic,
    Picks,
    SampleCounter,
    SampledLaunch,
    Sampling,
    form,
)
from firstkernel.limits import WARP_SIZE
from firstkernel.profiling.estimating.instructions import Stall
from firstkernel.profiling.estimating.prices import Price
from firstkernel.profiling.estimating.statements import price_kernel

_PILOT_LANES, _MAX_LANES, _MAX_BLOCKS = 1024, 32_768, 128
#: The `Sampling.work` that a sample after the pilot may take.
_WORK_BUDGET = 24_000
#: With a larger sampling error, a sample grows unless it took the second, larger budget.
_SLIGHT_ERROR, _UNEVEN_WORK_BUDGET = 0.1, 60_000
_MAX_GROWTH = 6


class Executed(NamedTuple):
    """What one block executes in sequence, or all warps of a launch together."""

    instructions: Price
    #: Each with the number of times that it happens.
    stalls: list[tuple[Stall, float]]
    barriers: float


class Workload:
    """Prices the kernel, runs a sample of the launch, and scales the counts to the whole grid."""

    def __init__(self, launch: SampledLaunch) -> None:
        kernel, configuration = launch.executable.kernel, launch.configuration
        self.blocks, self.threads = math.prod(configuration.grid), math.prod(configuration.block)
        self.shared_bytes = kernel.allocated_bytes("shared") + configuration.dynamic_bytes
        self.costs = price_kernel(kernel)
        self.local_registers = sum(self.costs.local_registers.values())

        #: What decides each index, branch and trip count.
        self.influence = Influence(kernel)
        sample = self._sample(launch)
        sampling, weights = sample.sampling, sample.sampling.chosen.weights
        #: How far the sample can be trusted: see `Sampling` and `_sampling_error`.
        self.unfinished, self.extrapolated = sampling.unfinished, sampling.extrapolated
        self.sampling_error = _sampling_error(sample)
        # The participation ratio: so many equal blocks would share the work as these do.
        total, squares = (weights @ sample.block_work**power for power in (1, 2))
        self._busy_fraction = float(total**2 / squares / self.blocks) if total else 1
        self.all_warps = self._executed(sample, "warps", 1)
        self.slowest_block = self._executed(sample, "any_block", 1)
        mean = self._executed(sample, "blocks", 1 / self.busy_blocks)
        self.typical_block = min(mean, self.slowest_block, key=lambda each: sum(each.instructions))
        self.traffic = LaunchTraffic(sample.accesses, weights, launch.alignment)
        #: The cached accesses that a block makes. Reuse distances are counted in these.
        self.block_accesses = sampling.clock
        first_kinds = {region.name: kind for _, region, kind in reversed(sample.accesses)}
        #: The arrays that it reads before it writes them.
        self.inputs = {
            name.partition(".")[0] for name, kind in first_kinds.items() if kind != "write"
        }
        #: As in `LineCosts.operations`.
        self.operations = dict(sample.operations)

    @property
    def busy_blocks(self) -> float:
        """The blocks that have the work. Of those in a grid that is too large, most have none."""
        return max(1, round(self.blocks * self._busy_fraction, 1))

    def _sample(self, launch: SampledLaunch) -> SampleCounter:
        """Run a pilot of a few blocks, and then larger samples as the budget allows."""
        for thorough in (False, True):
            chooser = BlockChooser(self.influence, launch.trace(), launch.values, thorough)
            sample = self._run(
                launch, chooser.choose(min(max(2, _PILOT_LANES // self.threads), 16))
            )
            may_have_missed = any(map(chooser.can_evaluate, self._closed(sample)))
            if chooser.is_exhaustive or not (may_have_missed or chooser.is_sparse):
                break
        while True:
            count, tried = self._affordable_blocks(sample), len(sample.block_work)
            if count < 2 * tried and not tried < count == self.blocks:
                break
            if len((picks := chooser.choose(count)).numbers) <= tried:
                break
            sample = self._run(launch, picks)
        #: The tests that kept the sample from a loop, and that some threads might yet pass.
        self.untried = [
            branch.site
            for branch in (self._closed(sample) if len(sample.block_work) < self.blocks else ())
            if not (chooser.is_exhaustive and chooser.can_evaluate(branch))
        ]
        return sample

    def _affordable_blocks(self, last: SampleCounter) -> int:
        work, tried = last.sampling.work, len(last.block_work)
        fixed_work = 3 * last.events  # the part that does not grow with the number of blocks
        count = tried * max(_WORK_BUDGET - fixed_work, 0) / max(work - fixed_work, work / 8, 1)
        if _sampling_error(last) > _SLIGHT_ERROR and work < _UNEVEN_WORK_BUDGET:
            count = max(count, _MAX_GROWTH * tried)
        # The blocks that have not run yet may have far more work.
        count = min(count, _MAX_GROWTH * tried)
        return int(min(count, _MAX_LANES // self.threads, _MAX_BLOCKS, self.blocks))

    def _closed(self, sample: SampleCounter) -> list[form.If]:
        return self.influence.closed_branches(
            lambda node: sample.executions[node.site, False].warps > 0
        )

    def _run(self, launch: SampledLaunch, chosen: Picks) -> SampleCounter:
        counter = SampleCounter(Sampling(self.influence, chosen), self.costs.in_local_memory)
        launch.run(counter.sampling, counter)
        warps = self.blocks * -(-self.threads // WARP_SIZE)
        counter.executions[self.costs.entry] = ExecutionCounts(warps, self.blocks, 1)
        return counter

    def _executed(self, sample: SampleCounter, per: str, scale: float) -> Executed:
        """Multiply each step's costs by its executions. `per` is a field of `ExecutionCounts`."""
        costs = self.costs
        times = {
            step: getattr(sample.executions[step], per) * scale / copies
            for step, copies in costs.copies.items()
        }
        total = sum(np.sum(each, axis=0) * times[step] for step, each in costs.instructions.items())
        stalls = [(stall, times[stall.step]) for stall in costs.stalls if times[stall.step]]
        instructions = Price(*map(float, total))  # type: ignore[arg-type]
        return Executed(instructions, stalls, getattr(sample.barriers, per) * scale)


def _sampling_error(sample: SampleCounter) -> float:
    """The standard error of the launch's work that comes of sampling blocks, as a fraction."""
    _, weights, strata = sample.sampling.chosen
    variance = 0.0
    for stratum in np.unique(strata):
        work, size = sample.block_work[strata == stratum], weights[strata == stratum].sum()
        if len(work) > 1:
            variance += size * (size - len(work)) * work.var(ddof=1) / len(work)
    return math.sqrt(max(variance, 0)) / max(weights @ sample.block_work, 1)
