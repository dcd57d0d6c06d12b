"""A launch's workload: all that it asks of a card, whichever card that is.

The typed form says what each statement costs, and a sample of blocks how often each one runs.
"""

import math
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import ExecutionCounts, LaunchTraffic, SampleCounter, SampledLaunch
from firstkernel.limits import WARP_SIZE
from firstkernel.profiling.estimating.instructions import Stall
from firstkernel.profiling.estimating.prices import Price
from firstkernel.profiling.estimating.statements import price_kernel

_PILOT_LANES, _MAX_LANES, _MAX_BLOCKS = 1024, 32_768, 128
#: The `Sampling.work` that the sample after the pilot may take.
_WORK_BUDGET = 24_000
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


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

        sample = first_block = self._sample(launch)
        if 0 not in sample.sampling.blocks:  # the first block often has work of its own
            first_block = self._run(launch, [0], short_loops=True)
        sampled = len(sample.sampling.blocks)
        scale = self.blocks / sampled
        self.all_warps = self._executed(sample, "warps", scale)
        self.typical_block = self._executed(sample, "blocks", 1 / sampled)
        candidates = [self._executed(each, "any_block", 1) for each in (sample, first_block)]
        self.slowest_block = max(candidates, key=lambda block: sum(block.instructions))
        self.traffic = LaunchTraffic(sample.accesses, sampled, scale, launch.alignment)
        #: The cached accesses that a block makes. Reuse distances are counted in these.
        self.block_accesses = sample.sampling.clock
        #: As in `LineCosts.operations`.
        self.operations = {kind: count * scale for kind, count in sample.operations.items()}

    def _sample(self, launch: SampledLaunch) -> SampleCounter:
        """Run a pilot of a few blocks, and then as many as the budget allows."""
        count = min(max(2, _PILOT_LANES // self.threads), 16)
        pilot = self._run(launch, _stratified(count, self.blocks))
        tried, work = len(pilot.sampling.blocks), pilot.sampling.work
        fixed_work = 3 * pilot.events  # the part that does not grow with the number of blocks
        growth = max(_WORK_BUDGET - fixed_work, 0) / max(work - fixed_work, work / 8, 1)
        count = int(min(tried * growth, _MAX_LANES // self.threads, _MAX_BLOCKS, self.blocks))
        if count >= 2 * tried or tried < count == self.blocks:
            return self._run(launch, _stratified(count, self.blocks))
        return pilot

    def _run(
        self, launch: SampledLaunch, blocks: list[int], short_loops: bool = False
    ) -> SampleCounter:
        counter = SampleCounter(blocks, self.costs.in_local_memory, short_loops)
        launch.run(counter.sampling, counter)
        warps = len(blocks) * -(-self.threads // WARP_SIZE)
        counter.executions[self.costs.entry] = ExecutionCounts(warps, len(blocks), 1)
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


def _stratified(count: int, total: int) -> list[int]:
    """Pick a block from each of `count` equal parts of the grid, at offsets that never repeat."""
    if count >= total:
        return list(range(total))
    picks = ((n + (0.5 + n * _GOLDEN_RATIO) % 1) * total / count for n in range(count))
    return sorted(set(map(int, picks)))
