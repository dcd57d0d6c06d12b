"""All that a launch asks of a card, whichever card that is.

The typed form says what each statement costs, and a sample of blocks how often each one runs.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import (
    AccessSite,
    AccessTraffic,
    Configuration,
    ExecutionCounts,
    Kernel,
    SampleCounter,
    SampledLaunch,
    scaled_traffic,
)
from firstkernel.limits import WARP_SIZE
from firstkernel.profiling.estimating.costs import InstructionCosts, Step, Wait
from firstkernel.profiling.estimating.prices import Price
from firstkernel.profiling.estimating.statements import price_kernel

_FIRST_LANES, _MOST_LANES, _MOST_BLOCKS = 1024, 32_768, 128
#: The work that a second, larger sample may take.
_SAMPLE_WORK = 24_000
_GOLDEN = (math.sqrt(5) - 1) / 2


class BlockPath(NamedTuple):
    """What one block does, one thing after another."""

    instructions: Price
    waits: list[tuple[Wait, float]]
    barriers: float


@dataclass
class Workload:
    blocks: int
    threads: int
    shared_bytes: int
    local_words: int
    #: These count each warp of the launch.
    instructions: Price
    barriers: float
    warp_operations: float
    flows: list[AccessTraffic]
    #: For each access of the source, the share that the compiler leaves.
    kept: dict[AccessSite, float]
    #: See `InstructionCosts`.
    wide: set[AccessSite]
    increments: set[AccessSite]
    compare_first: set[AccessSite]
    #: A block's global accesses, the unit of reuse distances.
    duration: float
    typical: BlockPath
    longest: BlockPath
    #: Of single threads, by type.
    operations: dict[str, float]


def work_of(kernel: Kernel, configuration: Configuration, arguments: tuple) -> Workload:
    launch = SampledLaunch(kernel, configuration, arguments)
    costs = price_kernel(launch.kernel)
    blocks, threads = math.prod(configuration.grid), math.prod(configuration.block)
    sample = _sample(launch, blocks, threads, costs.spilled)
    sampled = len(sample.sampling.blocks)
    first = sample
    if 0 not in sample.sampling.blocks:  # the first block often has work of its own
        first = SampleCounter((0,), costs.spilled, short_loops=True)
        launch.run(first.sampling, first)
    scale, start = blocks / sampled, Step(launch.kernel.entry.site, False)
    every_warp = ExecutionCounts(sampled * -(-threads // WARP_SIZE), sampled, 1)
    sample.executions[start] = first.executions[start] = every_warp

    def path(of: SampleCounter, by: str, factor: float = 1) -> BlockPath:
        times = {Step(*key): getattr(counts, by) * factor for key, counts in of.executions.items()}
        return _path(costs, times, getattr(of.barriers, by) * factor)

    everything = path(sample, "warps", scale)
    return Workload(
        blocks,
        threads,
        launch.kernel.allocated_bytes("shared") + configuration.dynamic_bytes,
        costs.local_words,
        everything.instructions,
        everything.barriers,
        sample.warp_operations * scale,
        scaled_traffic(sample, scale, launch.alignment),
        {site: costs.issued[site] / written for site, written in costs.written.items()},
        costs.wide,
        costs.increments,
        costs.compare_first,
        sample.sampling.clock,
        path(sample, "blocks", 1 / sampled),
        max(
            path(sample, "longest"), path(first, "longest"), key=lambda each: sum(each.instructions)
        ),
        {kind: count * scale for kind, count in sample.operations.items()},
    )


def _sample(
    launch: SampledLaunch, blocks: int, threads: int, spilled: set[AccessSite]
) -> SampleCounter:
    """Run a few blocks first, and then as many as their work allows."""

    def run(count: int) -> SampleCounter:
        counter = SampleCounter(_stratified(count, blocks), spilled)
        launch.run(counter.sampling, counter)
        return counter

    pilot = run(min(max(2, _FIRST_LANES // threads), 16))
    tried, work = len(pilot.sampling.blocks), pilot.sampling.work
    fixed = 3 * pilot.events  # about what would have been needed with no lanes at all
    room = max(_SAMPLE_WORK - fixed, 0) / max(work - fixed, work / 8, 1)
    count = int(min(tried * room, _MOST_LANES // threads, _MOST_BLOCKS, blocks))
    return run(count) if count >= 2 * tried or tried < count == blocks else pilot


def _stratified(count: int, total: int) -> tuple[int, ...]:
    """One block from each of `count` equal parts of the grid, at places that never line up."""
    if count >= total:
        return tuple(range(total))
    places = ((number + (0.5 + number * _GOLDEN) % 1) * total / count for number in range(count))
    return tuple(dict.fromkeys(map(int, places)))


def _path(costs: InstructionCosts, times: dict[Step, float], barriers: float) -> BlockPath:
    per_copy = {step: times.get(step, 0) / copies for step, copies in costs.copies.items()}
    total = sum(np.sum(each, axis=0) * per_copy[step] for step, each in costs.instructions.items())
    waits = [(wait, per_copy[wait.step]) for wait in costs.waits if per_copy[wait.step]]
    return BlockPath(Price(*map(float, total)), waits, barriers)  # type: ignore[arg-type]
