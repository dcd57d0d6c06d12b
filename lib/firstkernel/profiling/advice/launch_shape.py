"""Rules for the launch's configuration: blocks that are too few, too many, or of the wrong size."""

import math
from collections.abc import Iterator

from firstkernel.blocks import ceil_div
from firstkernel.emulator import counted
from firstkernel.limits import MAX_SHARED_BYTES, WARP_SIZE
from firstkernel.profiling.advice.dependence import dependence
from firstkernel.profiling.advice.evidence import (
    MIN_SPEEDUP,
    TOY_BLOCKS,
    USUAL_BLOCK,
    Advice,
    Evidence,
    lanes_per_element,
)
from firstkernel.profiling.advice.fixes import BLOCK_SIZE_ASSUMED
from firstkernel.profiling.advice.scenario import CARD, Scenario, scaled
from firstkernel.profiling.advice.serial_loops import serial_loops
from firstkernel.profiling.words import rounded

#: Threads or blocks are called idle if at most one in this many works.
_IDLE_RATIO = 4
#: A card may not start blocks of up to this size as fast as they end.
_SMALL_BLOCK = 2 * WARP_SIZE
#: The elements for each thread at which one block, and several, are too few.
_MANY_FOR_ONE_BLOCK, _MANY_FOR_FEW_BLOCKS = 32, 64


def too_few_blocks(evidence: Evidence) -> Iterator[Advice]:
    """Find a few blocks whose threads each go through a long part of an array."""
    costs, blocks, structure = evidence.costs, evidence.work.blocks, evidence.structure
    in_global = evidence.select("global", "read", "write")
    loops = {each: structure.loop_along(each) for each in in_global}
    # The threads of a grid-stride loop already take its rounds in no order.
    can_split = ("none", "reduction", *["unknown"] * structure.is_striding)
    shares = [
        min(each.elements, each.thread_accesses) / costs.busy_threads
        for each, loop in loops.items()
        if loop and all(dependence(one) in can_split for one in (loop, *structure.enclosing[loop]))
    ]
    # A thread with a row or a result of its own gets more company as the problem grows.
    grows = not structure.is_striding and any(
        len(each.shape) > 1
        or (each.kind == "write" and not loop and 2 * each.elements >= costs.busy_threads)
        for each, loop in loops.items()
    )
    share = max(shares, default=0)
    is_long = share >= (_MANY_FOR_ONE_BLOCK if blocks == 1 else _MANY_FOR_FEW_BLOCKS)
    if grows or not is_long or 2 * blocks > CARD.multiprocessors:
        return
    scenario = evidence.scenario(repeated=False)
    scenario.split_blocks(int(share) // 4, list(costs.lines.values()))
    cause = (
        f"The launch has {counted(blocks, 'block')}, and each thread goes through about "
        f"{rounded(share)} elements. A block runs on one multiprocessor, and an H200 has "
        f"{CARD.multiprocessors} of those."
    )
    yield Advice("idle threads", None, cause, "more blocks", {}, scenario.speedup())


def idle_blocks(evidence: Evidence) -> Iterator[Advice]:
    """Find a grid that is far larger than the data. A grid-stride loop's is chosen for the card."""
    busy, launched, work = evidence.costs.busy_blocks, evidence.launched_blocks, evidence.work
    is_deliberate = evidence.structure.is_striding or work.blocks <= TOY_BLOCKS
    if is_deliberate or not 0 < busy * _IDLE_RATIO <= launched:
        return
    scenario = evidence.scenario()
    scenario.work.blocks = math.ceil(scenario.work.blocks * busy / launched)
    scenario.work.typical_block = work.slowest_block
    scenario.work.all_warps = scaled(work.slowest_block, scenario.warps)
    cause = (
        f"Only {busy:,} of the {launched:,} blocks read or write anything, but the card has to "
        "start them all."
    )
    yield Advice("idle threads", None, cause, "fewer blocks", {}, scenario.speedup())


def idle_threads(evidence: Evidence) -> Iterator[Advice]:
    """Find blocks of which only a few threads have work of their own."""
    work, busy = evidence.work, evidence.costs.most_busy_in_a_block
    cause = (
        f"At most {busy:,} of a block's {work.threads:,} threads read or write anything. The "
        "others only take up room on the card."
    )
    if evidence.traffic and all(
        each.kind != "atomic" and lanes_per_element(each) == WARP_SIZE for each in evidence.traffic
    ):
        busy, cause = 1, "All the threads of a warp use the same elements, and do the same work."
    if evidence.costs.busy_blocks < 2 or work.threads < max(busy * _IDLE_RATIO, WARP_SIZE):
        return
    if any(item.speedup >= MIN_SPEEDUP for item in serial_loops(evidence)):
        return  # That advice says how to share the work.
    scenario, needed = Scenario(work, evidence.repeats), _whole_warps(busy)
    # Only then does a smaller block leave each index as it is, and not prove too small in turn.
    keeps_indices = not evidence.structure.registers & {"blockDim", "grid", "gridsize"}
    are_first = evidence.costs.last_busy_in_a_block < needed and evidence.launch.block[0] >= needed
    is_enough = needed > _SMALL_BLOCK or busy >= WARP_SIZE and work.all_warps.barriers
    if not (keeps_indices and are_first and is_enough):
        remedy = "every thread"
        _regroup(scenario, busy)
    else:
        remedy, scenario.work.threads = "smaller block", needed
        scenario.work.all_warps = scaled(work.typical_block, scenario.warps)
    caveats = BLOCK_SIZE_ASSUMED if remedy == "every thread" and work.shared_bytes else ""
    blanks, speedup = {"threads": needed}, scenario.speedup()
    yield Advice("idle threads", None, cause, remedy, blanks, speedup, caveats=caveats)


def small_blocks(evidence: Evidence) -> Iterator[Advice]:
    """Find blocks that leave a quarter of their lanes unused, or are too small to keep starting."""
    work, lanes = evidence.work, _whole_warps(evidence.work.threads)
    is_toy = work.blocks == 1 or evidence.launch.thread_count <= 2 * WARP_SIZE
    if is_toy or work.shared_bytes * USUAL_BLOCK > MAX_SHARED_BYTES * work.threads:
        return
    if evidence.costs.most_busy_in_a_block * _IDLE_RATIO <= work.threads:
        return  # More threads would only be more idle ones.
    cause = f"A block has {counted(work.threads, 'thread')}, and "
    if 4 * work.threads <= 3 * lanes:
        cause += (
            f"a card runs threads in warps of {WARP_SIZE}, so {lanes - work.threads} of its "
            f"{lanes} lanes never have work."
        )
    elif lanes <= _SMALL_BLOCK and work.blocks > TOY_BLOCKS and not work.all_warps.barriers:
        cause += "so little to do that the card can't start blocks as fast as they end."
    else:
        return
    _regroup(scenario := Scenario(work, evidence.repeats), work.threads)
    is_tied = work.shared_bytes or evidence.structure.registers & {"threadIdx", "blockIdx"}
    caveats = BLOCK_SIZE_ASSUMED if is_tied else ""
    yield Advice("block size", None, cause, "larger block", {}, scenario.speedup(), caveats=caveats)


def _whole_warps(threads: int) -> int:
    return ceil_div(threads, WARP_SIZE) * WARP_SIZE


def _regroup(scenario: Scenario, busy: int) -> None:
    """Pack the `busy` threads of each block into full blocks."""
    warps_before, traffic = scenario.warps, scenario.work.traffic
    scenario.merge_blocks(USUAL_BLOCK / busy, USUAL_BLOCK)
    scenario.scale_warps(scenario.warps / warps_before)
    for access in traffic.cached + traffic.on_chip:
        access.cycles *= busy / _whole_warps(busy)
