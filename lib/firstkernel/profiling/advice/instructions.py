"""Rules for wasted instructions: divergent branches, and accidental float64."""

from collections.abc import Iterator

import numpy as np

from firstkernel.limits import WARP_SIZE
from firstkernel.profiling.advice.evidence import Advice, Evidence
from firstkernel.profiling.estimating.work import Executed


def divergence(evidence: Evidence) -> Iterator[Advice]:
    """Find branches that leave idle lanes between the active ones of a warp."""
    lines = [evidence.costs.lines.get(place) for place in evidence.structure.foreseeable_branches()]
    if not (split := [line for line in lines if line and line.divergent_idle_lanes]):
        return
    worst, scenario = max(split, key=lambda line: line.divergent_idle_lanes), evidence.scenario()
    idle_warps = sum(line.divergent_idle_lanes for line in split) / WARP_SIZE
    kept = max(1 - idle_warps / evidence.costs.counts["warp_statements"], 1 / WARP_SIZE)
    scenario.scale_warps(kept)
    scenario.thin(scenario.work.traffic.on_chip, kept)
    cause = (
        f"On line {worst.site.line}, the threads of a warp go different ways in "
        f"{worst.split_branches / worst.branches:.0%} of the tests. A warp runs one way at a "
        "time, while its other threads wait."
    )
    yield Advice("divergence", worst, cause, "same way", {}, scenario.speedup())


def accidental_float64(evidence: Evidence) -> Iterator[Advice]:
    """Find float64 arithmetic. With any float64 array, it is taken as intended."""
    lines = [line for line in evidence.costs.lines.values() if line.operations["float64"]]
    if not lines or any(each.dtype in (np.float64, np.complex128) for each in evidence.traffic):
        return
    worst, scenario = max(lines, key=lambda line: line.operations["float64"]), evidence.scenario()
    work = scenario.work
    work.all_warps, work.typical_block = map(_in_float32, (work.all_warps, work.typical_block))
    cause = (
        f"Line {worst.site.line} computes in float64, although no array here is float64. "
        "That is half as fast as float32 on an H200, and far slower on a gaming card."
    )
    yield Advice("float64", worst, cause, "float32", {}, scenario.speedup())


def _in_float32(executed: Executed) -> Executed:
    old = executed.instructions
    special = max(0, old.special - 2 * old.float64)  # the conversions go too
    new = old._replace(float32=old.float32 + old.float64, float64=0, special=special)
    return executed._replace(instructions=new)
