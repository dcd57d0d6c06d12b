"""The profiler's rules, which find a kernel's one or two most costly performance problems.

Each rule estimates what a fix would save, in rough multiprocessor cycles: one for a sector, a
wavefront or a warp's statement. Most rules drop a saving that is small against the whole launch.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from firstkernel.emulator import (
    ACCESS_VERBS,
    KernelCosts,
    LineCosts,
    Traffic,
    WarpRequest,
    counted,
)
from firstkernel.limits import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE
from firstkernel.profiling.words import rounded

AdviceKind = Literal[
    "sectors", "banks", "divergence", "atomics", "float64", "repeats", "block size"
]

_MAX_ITEMS = 2
#: The smallest saving that is reported, as a fraction of the launch's cycles.
_MIN_SAVING = 0.1
_MIN_FLOAT64_SAVING = 0.25
#: An uncoalesced access has at least this many times the ideal sectors, and this many excess
#: sectors per request. A contiguous request that is only misaligned stays below that.
_UNCOALESCED_RATIO, _UNCOALESCED_EXCESS = 1.9, 2.5
#: Bank conflicts are reported at or above this many times the ideal wavefronts.
_BANK_CONFLICT_RATIO = 1.5
_MAX_VECTOR_BYTES = 16
#: Contention is reported at or above this many atomics on one element.
_MIN_CONTENTION = 32
_CYCLES_PER_ATOMIC = 3
_CYCLES_PER_FLOAT64 = 2
#: Accesses are redundant at or above this many per element.
_REDUNDANT_READS, _REDUNDANT_WRITES = 16, 8


@dataclass(frozen=True)
class Advice:
    """One performance problem, with its cause and its fix in a student's words."""

    kind: AdviceKind
    #: None if the problem is the launch's configuration.
    line: int | None
    cause: str
    fix: str
    #: In cycles.
    saving: float = field(repr=False)
    #: The `Traffic` or the `LineCosts` that the report highlights.
    subject: Traffic | LineCosts | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}"


def advise(costs: KernelCosts) -> list[Advice]:
    """Return the worst problem of each kind, with the largest saving first."""
    cycles = sum(line.warp_statements for line in costs.lines.values())
    cycles += sum(traffic.cost for traffic in costs.traffic)
    found = [*_accidental_float64(costs, cycles), *_partial_warps(costs, cycles)]
    for rule in (_uncoalesced_accesses, _bank_conflicts, _atomic_contention, _divergence):
        items = sorted(rule(costs), key=lambda item: -item.saving)
        if items and (saving := sum(item.saving for item in items)) >= _MIN_SAVING * cycles:
            found.append(replace(items[0], saving=saving))
    found.sort(key=lambda item: -item.saving)
    # Tiling is a larger rewrite than any of those fixes, so it comes last.
    return [*found, *_redundant_accesses(costs)][:_MAX_ITEMS]


def _lane_stride(request: WarpRequest) -> int | None:
    """Return the usual byte stride between adjacent lanes, or None if they are scattered."""
    strides, counts = np.unique(np.abs(np.diff(request.addresses)), return_counts=True)
    is_regular = len(strides) and 2 * counts.max() >= counts.sum()
    return int(strides[counts.argmax()]) if is_regular else None


def _is_coalesced(traffic: Traffic) -> bool:
    return traffic.cost < _UNCOALESCED_RATIO * traffic.ideal_cost


def _uncoalesced_accesses(costs: KernelCosts) -> Iterator[Advice]:
    """Find global loads and stores that move far more sectors than their bytes need."""
    for traffic in costs.traffic:
        if traffic.space != "global" or traffic.kind == "atomic" or traffic.worst_request is None:
            continue
        if _is_coalesced(traffic) or traffic.excess_cost < _UNCOALESCED_EXCESS * traffic.requests:
            continue
        array, line = traffic.array, traffic.site.line
        stride, itemsize = _lane_stride(traffic.worst_request), traffic.dtype.itemsize
        verb, moves = ("read", "fetches") if traffic.kind == "read" else ("write", "moves")
        if stride is None:
            where = f"neighboring threads {verb} scattered places in {array}"
            fix = "If you can, order the data or the work so that neighbors use nearby elements."
        elif stride > itemsize:
            where = f"neighboring threads {verb} {stride:,} bytes apart in {array}"
            fix = _coalescing_fix(traffic, stride // itemsize, costs)
        elif min(block[0] for _, block in costs.launches) * itemsize < SECTOR_BYTES:
            where = (
                f"a warp {ACCESS_VERBS[traffic.kind]} a few bytes from each of many rows of {array}"
            )
            fix = "Make the block wider along x, which is the way that a warp runs."
        else:
            continue
        cause = (
            f"On line {line}, {where}. Memory comes in sectors of {SECTOR_BYTES} bytes, "
            f"so this line {moves} {rounded(1 / traffic.sector_utilization)} times what it uses."
        )
        yield Advice("sectors", traffic.site.line, cause, fix, traffic.excess_cost, traffic)


def _coalescing_fix(traffic: Traffic, step: int, costs: KernelCosts) -> str:
    """Choose the fix for lanes that are `step` elements apart, from the likely reason."""
    strides = [abs(stride) for stride in traffic.strides]
    if min(strides, default=1) == step:
        return f"{traffic.array} is itself a view with gaps. Pass a contiguous copy of it."
    if step not in strides or min(strides) != 1:  # a chunk or a record per thread
        return (
            "Give neighboring threads neighboring elements, as a grid-stride loop does. If the "
            "array holds records, keep each field in an array of its own."
        )
    if step * traffic.dtype.itemsize <= SECTOR_BYTES:  # a short last axis
        return (
            f"Swap the axes of {traffic.array}, or keep each of its fields in an array of its own."
        )
    if all(math.prod(block[1:]) == 1 for _, block in costs.launches):  # a thread per row
        return (
            "Let neighboring threads take neighboring elements: give each row to a warp or a "
            "block instead of a thread, or store the array transposed."
        )
    for other in costs.traffic:  # a transpose
        opposite = other.space == "global" and other.kind != traffic.kind and len(other.shape) > 1
        if opposite and _is_coalesced(other) and other.thread_accesses >= traffic.thread_accesses:
            return (
                f"Swapping x and y would only move the waste to {other.array}. Pass each block's "
                "square through a tile in shared memory, so that both arrays are used along rows."
            )
    axis = "last" if strides[-1] == 1 else "first"
    return f"Neighbors differ in threadIdx.x, so use the x of cuda.grid as the {axis} index."


def _bank_conflicts(costs: KernelCosts) -> Iterator[Advice]:
    """Find shared loads and stores whose regular stride causes bank conflicts."""
    for traffic in costs.traffic:
        if traffic.space != "shared" or traffic.kind == "atomic" or traffic.worst_request is None:
            continue
        stride = _lane_stride(traffic.worst_request)
        if traffic.cost < _BANK_CONFLICT_RATIO * traffic.ideal_cost or stride is None:
            continue  # no layout avoids the conflicts of random addresses
        vectorizable = 2 * traffic.vectorizable_requests >= traffic.requests
        if vectorizable and 0 < stride <= _MAX_VECTOR_BYTES:
            continue  # the compiler vectorizes a thread's accesses to consecutive elements
        verb = "read" if traffic.kind == "read" else "write"
        where = f"the threads of a warp {verb} several rows of {traffic.array}"
        if stride > traffic.dtype.itemsize:
            where = f"neighboring threads {verb} {stride:,} bytes apart in {traffic.array}"
        cause = (
            f"On line {traffic.site.line}, {where}, so several of them need the same one of shared "
            f"memory's {BANKS} banks. They take turns, and the access takes "
            f"{rounded(traffic.cost / traffic.ideal_cost)} times as long as it could."
        )
        row = traffic.shape[-1] * traffic.dtype.itemsize
        fix = "Give neighboring threads neighboring elements, or leave a gap after every 32."
        if len(traffic.shape) > 1 and stride == row:
            padding = max(1, BANK_BYTES // traffic.dtype.itemsize)
            padded = (*traffic.shape[:-1], traffic.shape[-1] + padding)
            fix = f"Pad the rows, so that each starts in another bank: give it the shape {padded}."
        elif len(traffic.shape) > 1:
            fix = "Let a warp's threads take neighboring elements, or change the rows' length."
        yield Advice("banks", traffic.site.line, cause, fix, traffic.excess_cost, traffic)


def _atomic_contention(costs: KernelCosts) -> Iterator[Advice]:
    """Find contended atomics. One per warp, or one per block and element, is not reported."""
    blocks = max(math.prod(grid) for grid, _ in costs.launches)
    for traffic in costs.traffic:
        if traffic.kind != "atomic" or traffic.max_contention < _MIN_CONTENTION:
            continue
        atomics, targets = traffic.thread_accesses, traffic.atomic_targets
        # `requested_bytes` counts an element once per request, however many lanes name it.
        lanes_per_element = atomics * traffic.dtype.itemsize / max(traffic.requested_bytes, 1)
        if traffic.space == "global":
            contended = lanes_per_element > 1.02 or atomics >= 4 * blocks * targets
            if not contended or atomics < 4 * traffic.requests:
                continue
        elif lanes_per_element < WARP_SIZE / 2:
            continue
        cause = (
            f"On line {traffic.site.line}, up to {traffic.max_contention:,} atomics queue on "
            f"one element of {traffic.array}, and they can only go one at a time."
        )
        is_reduction = targets == costs.launches.total()  # one element in each launch
        if lanes_per_element >= 4 or is_reduction:
            fix = (
                "Combine the values first, within each warp by shuffles or within each block by a "
                "tree in shared memory, and let one thread make the atomic for all."
            )
        else:
            fix = (
                f"Let each block work on a copy of {traffic.array} in shared memory, over many "
                f"values, and add that copy to {traffic.array} once, at its end."
            )
        saving = atomics * _CYCLES_PER_ATOMIC
        yield Advice("atomics", traffic.site.line, cause, fix, saving, traffic)


def _divergence(costs: KernelCosts) -> Iterator[Advice]:
    """Find branches that leave idle lanes between the active ones of a warp."""
    for line in costs.lines.values():
        if line.divergent_idle_lanes:
            cause = (
                f"On line {line.site.line}, the threads of a warp go different ways in "
                f"{line.split_branches / line.branches:.0%} of the tests. A warp runs one way at a "
                "time, while its other threads wait."
            )
            fix = (
                f"Arrange the work so that {WARP_SIZE} neighboring threads take the same way. If "
                "only some threads have work, let them be the first ones of the block."
            )
            saving = line.divergent_idle_lanes / WARP_SIZE
            yield Advice("divergence", line.site.line, cause, fix, saving, line)


def _accidental_float64(costs: KernelCosts, cycles: int) -> Iterator[Advice]:
    """Find accidental float64 arithmetic. With any float64 array, it is taken as intended."""
    if any(traffic.dtype in (np.float64, np.complex128) for traffic in costs.traffic):
        return
    lines = sorted(costs.lines.values(), key=lambda line: -line.operations["float64"])
    operations = sum(line.operations["float64"] for line in lines)
    saving = operations / WARP_SIZE * _CYCLES_PER_FLOAT64
    # Up to one operation per element moved is hidden by the memory's time, on any card.
    moved = {
        traffic.array: min(traffic.elements, traffic.thread_accesses)
        for traffic in costs.traffic
        if traffic.space == "global"
    }
    if operations > sum(moved.values()) and saving >= _MIN_FLOAT64_SAVING * cycles:
        cause = (
            f"Line {lines[0].site.line} computes in float64, although no array here is float64. "
            "That is half as fast as float32 on an H200, and far slower on a gaming card."
        )
        fix = (
            "A plain 0.5 is a float64, and so is a Python float passed as an argument, or a "
            "float32 mixed with an integer. Wrap each in np.float32(...), a sum's first 0 too."
        )
        yield Advice("float64", lines[0].site.line, cause, fix, saving)


def _partial_warps(costs: KernelCosts, cycles: int) -> Iterator[Advice]:
    """Find a block size that leaves a quarter of the lanes unused, except in a toy launch."""
    (grid, block), _ = costs.launches.most_common(1)[0]
    threads = math.prod(block)
    lanes = -(-threads // WARP_SIZE) * WARP_SIZE
    if 4 * threads <= 3 * lanes and math.prod(grid) > 1 and math.prod(grid) * threads > 64:
        cause = (
            f"A block has {counted(threads, 'thread')}, and a card runs threads in warps of "
            f"{WARP_SIZE}, so {lanes - threads} of its {lanes} lanes never have work."
        )
        fix = f"Give a block a multiple of {WARP_SIZE} threads, such as 256."
        yield Advice("block size", None, cause, fix, cycles * (1 - threads / lanes))


def _redundant_accesses(costs: KernelCosts) -> Iterator[Advice]:
    """Find global elements that are accessed many times, in a kernel with no shared memory."""
    if any(traffic.space == "shared" for traffic in costs.traffic):
        return
    in_global = [traffic for traffic in costs.traffic if traffic.space == "global"]
    plain = [traffic for traffic in in_global if traffic.kind != "atomic"]
    sizes = {traffic.array: traffic.elements * traffic.dtype.itemsize for traffic in plain}
    for traffic in sorted(plain, key=lambda each: (each.kind == "read", -each.requested_bytes)):
        times = traffic.thread_accesses / max(traffic.elements, 1)
        volume_ratio = traffic.requested_bytes / max(sum(sizes.values()), 1)
        action = (
            f"Line {traffic.site.line} {ACCESS_VERBS[traffic.kind]} each element of {traffic.array}"
        )
        repeated = f"{action} about {rounded(times)} times"
        cause = f"{repeated}, and every time goes to global memory."
        if traffic.kind == "write" and times >= _REDUNDANT_WRITES and volume_ratio >= 2:
            fix = "Keep the running value in a variable, and store it once, after the loop."
        elif (
            traffic.kind == "read"
            and min(times, volume_ratio) >= _REDUNDANT_READS
            and traffic.requested_bytes >= SECTOR_BYTES * traffic.requests
        ):
            cause = f"{repeated}, each time from global memory or its cache."
            fix = "Let each block copy a tile of it into shared memory once, and read it there."
        else:
            continue
        yield Advice("repeats", traffic.site.line, cause, fix, traffic.cost, traffic)
        return
