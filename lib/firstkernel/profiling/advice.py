"""Finds the one or two things to change first.

Each rule weighs what it would save against the whole launch, in rough cycles of a multiprocessor:
one for a sector, a wavefront or a warp's statement. So a small fault gets no word.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from firstkernel.emulator import VERBS, KernelCosts, LineCosts, Site, Traffic, WarpRequest, counted
from firstkernel.limits import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE
from firstkernel.profiling.words import rounded

Kind = Literal["sectors", "banks", "divergence", "atomics", "float64", "repeats", "block size"]

MOST_ITEMS = 2
_WORTH_A_WORD = 0.1
#: A contiguous request that starts in mid-sector wastes less than this.
_WASTEFUL_RATIO, _WASTEFUL_SECTORS = 1.9, 2.5
_CONFLICTED_RATIO = 1.5
_WIDEST_LOAD_BYTES = 16
_LONG_QUEUE = 32
_CYCLES_AN_ATOMIC = 3
_CYCLES_A_FLOAT64, _FLOAT64_SHARE = 2, 0.25
_MANY_READS, _MANY_WRITES = 16, 8


@dataclass(frozen=True)
class Advice:
    kind: Kind
    #: None where it is about the launch.
    site: Site | None
    cause: str
    fix: str
    saving: float = field(repr=False)
    #: The `Traffic` or the `LineCosts` that it is about.
    blamed: tuple[object, ...] = field(default=(), repr=False)

    @property
    def line(self) -> int | None:
        return self.site.line if self.site else None

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}"


def advise(costs: KernelCosts) -> list[Advice]:
    """The best of each kind, the largest saving first."""
    cycles = sum(line.warp_statements for line in costs.lines.values())
    cycles += sum(each.cost for each in costs.traffic)
    found = [*_float64(costs, cycles), *_block_size(costs, cycles)]
    for rule in (_sectors, _banks, _atomics, _divergence):
        items = sorted(rule(costs), key=lambda item: -item.saving)
        if items and (saving := sum(item.saving for item in items)) >= _WORTH_A_WORD * cycles:
            found.append(replace(items[0], saving=saving))
    found.sort(key=lambda item: -item.saving)
    # A tile is a larger change than any of those, so it comes last.
    return [*found, *_repeats(costs)][:MOST_ITEMS]


def _distance(request: WarpRequest) -> int | None:
    """The bytes between most neighbors' elements, or None if they lie at random."""
    gaps, times = np.unique(np.abs(np.diff(request.addresses)), return_counts=True)
    return int(gaps[times.argmax()]) if len(gaps) and 2 * times.max() >= times.sum() else None


def _sectors(costs: KernelCosts) -> Iterator[Advice]:
    for each in costs.traffic:
        waste = each.cost - each.ideal_cost
        if each.space != "global" or each.kind == "atomic" or each.worst_request is None:
            continue
        if (
            each.cost < _WASTEFUL_RATIO * each.ideal_cost
            or waste < _WASTEFUL_SECTORS * each.requests
        ):
            continue
        distance, itemsize = _distance(each.worst_request), each.dtype.itemsize
        verb, moves = ("read", "fetches") if each.kind == "read" else ("write", "moves")
        if distance is None:
            where = f"neighboring threads {verb} scattered places in {each.array}"
            fix = "If you can, order the data or the work so that neighbors use nearby elements."
        elif distance > itemsize:
            where = f"neighboring threads {verb} {distance:,} bytes apart in {each.array}"
            fix = _coalescing(each, distance // itemsize, costs)
        elif min(block[0] for _, block in costs.launches) * itemsize < SECTOR_BYTES:
            where = f"a warp {VERBS[each.kind]} a few bytes from each of many rows of {each.array}"
            fix = "Make the block wider along x, which is the way that a warp runs."
        else:
            continue
        cause = (
            f"On line {each.site.line}, {where}. Memory comes in sectors of {SECTOR_BYTES} bytes, "
            f"so this line {moves} {rounded(1 / each.used_share)} times what it uses."
        )
        yield Advice("sectors", each.site, cause, fix, waste, (each,))


def _coalescing(each: Traffic, step: int, costs: KernelCosts) -> str:
    """How to bring neighbors together, which depends on why they are `step` elements apart."""
    strides = [abs(stride) for stride in each.strides]
    if min(strides, default=1) == step:
        return f"{each.array} is itself a view with gaps. Pass a contiguous copy of it."
    if step not in strides or min(strides) != 1:
        return (
            "Give neighboring threads neighboring elements, as a grid-stride loop does. If the "
            "array holds records, keep each field in an array of its own."
        )
    if step * each.dtype.itemsize <= SECTOR_BYTES:
        return f"Swap the axes of {each.array}, or keep each of its fields in an array of its own."
    if all(math.prod(block[1:]) == 1 for _, block in costs.launches):
        return (
            "Let neighboring threads take neighboring elements: give each row to a warp or a "
            "block instead of a thread, or store the array transposed."
        )
    for other in costs.traffic:
        opposite = other.space == "global" and other.kind != each.kind and len(other.shape) > 1
        if (
            opposite
            and other.cost < _WASTEFUL_RATIO * other.ideal_cost
            and other.accesses >= each.accesses
        ):
            return (
                f"Swapping x and y would only move the waste to {other.array}. Pass each block's "
                "square through a tile in shared memory, so that both arrays are used along rows."
            )
    axis = "last" if strides[-1] == 1 else "first"
    return f"Neighbors differ in threadIdx.x, so use the x of cuda.grid as the {axis} index."


def _banks(costs: KernelCosts) -> Iterator[Advice]:
    for each in costs.traffic:
        if each.space != "shared" or each.kind == "atomic" or each.worst_request is None:
            continue
        distance = _distance(each.worst_request)
        if each.cost < _CONFLICTED_RATIO * each.ideal_cost or distance is None:
            continue  # no layout keeps random places apart
        if 0 < distance <= _WIDEST_LOAD_BYTES and 2 * each.follow_ups >= each.requests:
            continue  # a thread takes a few elements in a row, which the compiler merges
        verb = "read" if each.kind == "read" else "write"
        where = f"the threads of a warp {verb} several rows of {each.array}"
        if distance > each.dtype.itemsize:
            where = f"neighboring threads {verb} {distance:,} bytes apart in {each.array}"
        cause = (
            f"On line {each.site.line}, {where}, so several of them need the same one of shared "
            f"memory's {BANKS} banks. They take turns, and the access takes "
            f"{rounded(each.cost / each.ideal_cost)} times as long as it could."
        )
        row = each.shape[-1] * each.dtype.itemsize
        fix = "Give neighboring threads neighboring elements, or leave a gap after every 32."
        if len(each.shape) > 1 and distance == row:
            padded = (*each.shape[:-1], each.shape[-1] + max(1, BANK_BYTES // each.dtype.itemsize))
            fix = f"Pad the rows, so that each starts in another bank: give it the shape {padded}."
        elif len(each.shape) > 1:
            fix = "Let a warp's threads take neighboring elements, or change the rows' length."
        yield Advice("banks", each.site, cause, fix, each.cost - each.ideal_cost, (each,))


def _atomics(costs: KernelCosts) -> Iterator[Advice]:
    """One atomic from each warp, or from each block for each element, is as it should be."""
    blocks = max(math.prod(grid) for grid, _ in costs.launches)
    for each in costs.traffic:
        if each.kind != "atomic" or each.longest_queue < _LONG_QUEUE:
            continue
        in_a_warp = each.accesses * each.dtype.itemsize / max(each.used_bytes, 1)
        if each.space == "global":
            crowded = in_a_warp > 1.02 or each.accesses >= 4 * blocks * each.queues
            if not crowded or each.accesses < 4 * each.requests:
                continue
        elif in_a_warp < WARP_SIZE / 2:
            continue
        cause = (
            f"On line {each.site.line}, up to {each.longest_queue:,} atomics queue on one element "
            f"of {each.array}, and they can only go one at a time."
        )
        if in_a_warp >= 4 or each.queues == costs.launches.total():
            fix = (
                "Combine the values first, within each warp by shuffles or within each block by a "
                "tree in shared memory, and let one thread make the atomic for all."
            )
        else:
            fix = (
                f"Let each block work on a copy of {each.array} in shared memory, over many "
                f"values, and add that copy to {each.array} once, at its end."
            )
        yield Advice("atomics", each.site, cause, fix, each.accesses * _CYCLES_AN_ATOMIC, (each,))


def _divergence(costs: KernelCosts) -> Iterator[Advice]:
    for line in costs.lines.values():
        if line.stranded:
            cause = (
                f"On line {line.site.line}, the threads of a warp go different ways in "
                f"{line.split_branches / line.branches:.0%} of the tests. A warp runs one way at a "
                "time, while its other threads wait."
            )
            fix = (
                f"Arrange the work so that {WARP_SIZE} neighboring threads take the same way. If "
                "only some threads have work, let them be the first ones of the block."
            )
            yield Advice("divergence", line.site, cause, fix, line.stranded / WARP_SIZE, (line,))


def _float64(costs: KernelCosts, cycles: int) -> Iterator[Advice]:
    """A kernel that has float64 arrays means it."""
    if any(each.dtype in (np.float64, np.complex128) for each in costs.traffic):
        return
    lines: list[LineCosts] = sorted(
        costs.lines.values(), key=lambda line: -line.operations["float64"]
    )
    operations = sum(line.operations["float64"] for line in lines)
    saving = operations / WARP_SIZE * _CYCLES_A_FLOAT64
    # One for each element that it moves hides behind the memory's time, on any card.
    moved = {t.array: min(t.elements, t.accesses) for t in costs.traffic if t.space == "global"}
    if operations > sum(moved.values()) and saving >= _FLOAT64_SHARE * cycles:
        cause = (
            f"Line {lines[0].site.line} computes in float64, although no array here is float64. "
            "That is half as fast as float32 on an H200, and far slower on a gaming card."
        )
        fix = (
            "A plain 0.5 is a float64, and so is a Python float passed as an argument, or a "
            "float32 mixed with an integer. Wrap each in np.float32(...), a sum's first 0 too."
        )
        yield Advice("float64", lines[0].site, cause, fix, saving)


def _block_size(costs: KernelCosts, cycles: int) -> Iterator[Advice]:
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


def _repeats(costs: KernelCosts) -> Iterator[Advice]:
    """Global memory that is used again and again, with no shared memory to help."""
    if any(each.space == "shared" for each in costs.traffic):
        return
    plain = [each for each in costs.traffic if each.space == "global" and each.kind != "atomic"]
    sizes = {each.array: each.elements * each.dtype.itemsize for each in plain}
    for each in sorted(plain, key=lambda each: (each.kind == "read", -each.used_bytes)):
        times = each.accesses / max(each.elements, 1)
        bulk = each.used_bytes / max(sum(sizes.values()), 1)
        done = f"Line {each.site.line} {VERBS[each.kind]} each element of {each.array}"
        cause = f"{done} about {rounded(times)} times, and every time goes to global memory."
        if each.kind == "write" and times >= _MANY_WRITES and bulk >= 2:
            fix = "Keep the running value in a variable, and store it once, after the loop."
        elif (
            each.kind == "read"
            and min(times, bulk) >= _MANY_READS
            and each.used_bytes >= SECTOR_BYTES * each.requests
        ):
            cause = (
                f"{done} about {rounded(times)} times, each time from global memory or its cache."
            )
            fix = "Let each block copy a tile of it into shared memory once, and read it there."
        else:
            continue
        yield Advice("repeats", each.site, cause, fix, each.cost, (each,))
        return
