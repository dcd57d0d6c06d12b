"""The rule for a long loop that few threads run, or that every thread runs all of."""

from collections.abc import Iterator

from firstkernel.emulator import LineCosts, form
from firstkernel.limits import WARP_SIZE
from firstkernel.profiling.advice.evidence import Advice, Evidence, lanes_per_element
from firstkernel.profiling.advice.scenario import Scenario
from firstkernel.profiling.advice.structure import contains, dependence, walks_an_array
from firstkernel.profiling.words import rounded

#: A shorter loop is taken for a toy.
_MIN_ROUNDS = 24
#: A loop is serial if one thread in this many runs it: in each block, or in the whole launch. The
#: second is larger, since the guard of a small test leaves many threads idle.
_FEW_OF_A_BLOCK, _FEW_OF_A_LAUNCH = 8, 16


def serial_loops(evidence: Evidence) -> Iterator[Advice]:
    """Of loops within each other, only the outermost is reported."""
    reported = set[LineCosts]()
    for loop in evidence.structure.loops:
        lines = evidence.lines_in(loop.body)
        is_candidate = walks_an_array(loop) and not contains(loop, form.Barrier, form.WarpShuffle)
        if is_candidate and set(lines) - reported and (item := _advice(evidence, loop, lines)):
            reported |= set(lines)
            yield item


def _advice(evidence: Evidence, loop: form.Loop, lines: list[LineCosts]) -> Advice | None:
    group, costs = max(line.largest_group for line in lines), evidence.costs
    width, in_one_block = group.threads / group.blocks, group.blocks == 1
    blocks = costs.launches.total() if in_one_block else evidence.launched_blocks
    rounds = max(line.thread_statements for line in lines) / (width * blocks)
    threads, the_loop = evidence.work.threads, f"the loop on line {loop.site.line}"
    among = evidence.launch.thread_count if in_one_block else threads
    if copies := _copies_of_each_store(evidence, lines):
        in_one_block, width = in_one_block or copies > threads, 1
        cause = f"{rounded(copies)} threads each run all of {the_loop}, and do the same work."
    elif group.threads == 1:
        cause = f"One thread runs all of {the_loop}, and the rest of the card is idle."
    elif width * (_FEW_OF_A_LAUNCH if in_one_block else _FEW_OF_A_BLOCK) <= among:
        whose, run = "the" if in_one_block else "a block's", "runs" if width == 1 else "run"
        cause = f"Only {rounded(width)} of {whose} {among:,} threads {run} {the_loop}."
    else:
        return None
    if rounds < _MIN_ROUNDS:
        return None
    kind, share = dependence(loop), "thread a round" if in_one_block else "share the loop"
    remedy = {"none": share, "reduction": f"{share}, combined", "recurrence": "scan"}[kind]
    scenario = evidence.scenario(repeated=not in_one_block)
    ways = rounds if in_one_block else min(rounds, threads / width)
    _split(evidence, scenario, lines, ways, lanes=width * group.blocks / group.warps)
    if kind != "none":
        scenario.add_tree()
    is_rewrite = in_one_block or width == 1
    head = costs.line(loop.site)
    return Advice("idle threads", head, cause, remedy, {}, scenario.speedup(), is_rewrite)


def _copies_of_each_store(evidence: Evidence, lines: list[LineCosts]) -> float:
    """If a warp's lanes all store to the same elements in turn, return how many threads do."""
    for each in evidence.select("global", "write"):
        is_inside = evidence.costs.line(each.site) in lines and evidence.structure.loop_along(each)
        if is_inside and (lanes := lanes_per_element(each)) >= WARP_SIZE / 2:
            return max(each.thread_accesses / each.elements, lanes)
    return 0


def _split(
    evidence: Evidence, scenario: Scenario, lines: list[LineCosts], ways: float, lanes: float
) -> None:
    """Split these lines' work `ways` ways, among full warps instead of `lanes` of each."""

    def by_warp(line: LineCosts) -> float:
        return line.warp_statements

    def by_block(line: LineCosts) -> float:
        return line.warp_statements * line.largest_group.blocks / line.largest_group.warps

    of_warps, of_a_block = (
        sum(map(count, lines)) / sum(map(count, evidence.costs.lines.values()))
        for count in (by_warp, by_block)
    )
    filled = max(lanes / WARP_SIZE, 1 / ways)
    scenario.scale_blocks(1 - of_a_block * (1 - 1 / ways), 1 / ways, lines)
    scenario.scale_warps(1 - of_warps * (1 - filled))
    accesses = scenario.accesses(each for line in lines for each in line.traffic.values())
    for access in accesses:
        access.requests, access.cycles = access.requests * filled, access.cycles * filled
    scenario.coalesce(accesses)
