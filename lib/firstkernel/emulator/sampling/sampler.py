"""Truncates the long loops of a sampled launch.

A loop first runs for its share of the work. If it is not over by then, one of two things follows.

- Usually a forecast gives each lane's trip count, and a few more iterations stand for all the rest,
  with a weight. If iterations may differ in their work, those few are spread over the whole range.
- If only running it can tell what happens next, the loop runs on with its accesses no longer
  logged. Should it outlast a far larger budget it is truncated after all, and a doubt is noted.

Work is counted, not timed, so that every machine truncates at the same place. What a sampled launch
computes means nothing: only what its observer counts does.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.lanes import Lanes, take
from firstkernel.emulator.runtime.observer import Sampler
from firstkernel.emulator.runtime.sampled_batch import CopyOnAccess
from firstkernel.emulator.sampling.block_choice import ChosenBlocks
from firstkernel.emulator.sampling.influence import Influence
from firstkernel.emulator.sampling.loop_facts import LoopFacts
from firstkernel.emulator.sampling.slices import slice_state
from firstkernel.emulator.sampling.trip_counts import Exits, Forecast, Remaining, advanced
from firstkernel.emulator.site import Site, located
from firstkernel.errors import UnsupportedError

#: A unit of work is about what a statement takes for a few threads.
_LOOP_SHARE, _LEAST_LOOP_SHARE = 6_000, 600
#: In statements and iterations, however many lanes make them: how long loops may run in full, and
#: when a sample is given up.
FULL_RUN_STEPS, MOST_STEPS = 100_000, 300_000
#: For the forecasts of one sample, in `Forecast.evaluations`, and how many make a unit of work.
FORECAST_BUDGET, _EVALUATIONS_PER_WORK = 2_000_000_000, 15_000
#: A trip count may be unknown by this factor either way. Up to the first, it draws no doubt.
_SLIGHT_SPREAD, _MAX_SPREAD = 1.25, 4
_ELEMENTS_FILLED = 512
_FEWEST_WINDOWS, _MOST_WINDOWS = 4, 48
#: The iterations that it takes to see a trend in their lengths, and the correlation it must have.
_TREND_ITERATIONS, _LEAST_CORRELATION = 4, 0.95


class _Iteration(NamedTuple):
    """One that a truncated loop runs. The first after the truncation has the number 0."""

    number: int
    weight: float
    #: The lanes whose trip count is this or less leave the loop before it.
    threshold: float


@dataclass
class _RunningLoop:
    node: form.Loop
    range_name: str
    #: The work at which its share is used up.
    due: float
    work_before: float
    weight_before: float
    iterations: int = 0
    inner_loops: int = 0
    #: The statements so far, as each iteration of its share began.
    starts: list[float] = field(default_factory=list)
    runs_in_full: bool = False
    #: While it does: the iteration at which to try again to truncate it.
    next_try: int = 0
    truncation: "_Truncation | None" = None


@dataclass
class _Truncation:
    schedule: Iterator[_Iteration]
    #: For each lane of the batch, its further iterations and each induction variable's step.
    trip_counts: np.ndarray
    steps: dict[str, Value]
    #: The number that the next iteration would have if none were skipped.
    number: int = 0
    #: The clock as the present weight took effect.
    clock: float = 0


class Sampling(Sampler):
    """The state of one sampled launch. An observer adds its own work, and reads the weight."""

    def __init__(self, influence: Influence, chosen: ChosenBlocks) -> None:
        self.chosen, self.blocks, self._influence = chosen, chosen.numbers, influence
        self.work = 0.0
        #: How many iterations the present one stands for, over all enclosing loops.
        self.weight = 1.0
        #: Time in the observer's own ticks. The iterations that are left out add theirs.
        self.clock = 0.0
        #: While any loop runs in full, there are too many accesses to log.
        self.loops_in_full = 0
        #: The loops whose trip count is known only to within a factor, either way.
        self.unfinished: dict[Site, float] = {}
        #: The truncated loops whose results decide a branch or an inner loop, with its site.
        self.extrapolated: dict[Site, Site] = {}
        self._loops: list[_RunningLoop] = []
        #: The loops whose trip counts depend on the results of a truncated one, with that one.
        self._unknowable: dict[form.Loop | None, form.Loop] = {}
        self._steps, self._forecast_budget = 0, float(FORECAST_BUDGET)
        #: Those that were run, and those that they stand for.
        self._statements = 0.0
        self._facts = cache(lambda loop: LoopFacts(loop, influence))
        self._exits = cache(lambda loop: Exits(loop, self._facts(loop), influence))

    def statement(self, group: Lanes, site: Site) -> None:
        self.work += 1 + group.size / 4096
        self._steps += 1
        self._statements += self.weight

    def enter_loop(self, node: form.Loop, range_name: str) -> None:
        self._require_knowable(node)
        if self._loops:
            self._loops[-1].inner_loops += 1
        share = max(_LEAST_LOOP_SHARE, _LOOP_SHARE - self.work / 16)
        due = self.work + (share if self._steps < MOST_STEPS / 2 else 0)
        self._loops.append(_RunningLoop(node, range_name, due, self.work, self.weight))

    def leave_loop(self) -> None:
        self._set_weight(loop := self._loops.pop(), 1)
        self.loops_in_full -= loop.runs_in_full

    def start_iteration(self, group: Group) -> np.ndarray | None:  # type: ignore[override]
        self.work += 1
        self._steps += 1
        loop = self._loops[-1]
        if self._steps > MOST_STEPS:
            unbounded = (each for each in self._loops if each.runs_in_full and not each.truncation)
            endless = next(unbounded, loop)
            raise _unknown_length(
                endless.node, f"It makes more than {endless.iterations:,}, too many"
            )
        if not loop.truncation:
            loop.starts.append(self._statements)
            is_due = self.work > loop.due and loop.iterations > loop.next_try
            if is_due or (loop.runs_in_full and not self._may_run_on):
                self._try_to_truncate(group, loop)
        staying = self._next_iteration(group, loop, loop.truncation) if loop.truncation else None
        loop.iterations += 1
        return staying

    def fill(self, group: Group, site: Site, sizes: Value) -> Iterator[np.ndarray]:  # type: ignore[override]
        before, longest = self.weight, int(np.max(sizes))
        kept = min(longest, _ELEMENTS_FILLED)
        self.has_truncated |= kept < longest
        for number in range(kept):
            self.weight = before * longest / kept
            storing = group.broadcast(sizes > (number + 0.5) * longest / kept)
            part = group if storing.all() else group.subset(storing.nonzero()[0], ())
            for observer in group.batch.launch.observers:
                observer.loop_iteration(part, site)
            yield storing
        self.weight = before

    def _try_to_truncate(self, group: Group, loop: _RunningLoop) -> None:
        facts, exits = self._facts(loop.node), self._exits(loop.node)
        has_rare_loop = facts.guards_a_loop and 4 * loop.inner_loops < loop.iterations
        needs_running = has_rare_loop or facts.decided or not exits.all.is_complete
        needs_trend = facts.decides_inner_length and loop.iterations < _TREND_ITERATIONS
        if needs_trend or (needs_running and self._steps < FULL_RUN_STEPS):
            return self._run_in_full(loop, next_try=loop.iterations)
        forecast = self._forecast(group, loop)
        remaining = forecast.remaining(self._forecast_budget / 2)
        self._forecast_budget = max(self._forecast_budget - forecast.evaluations, 1)
        self.work += forecast.evaluations / _EVALUATIONS_PER_WORK
        if remaining.most.max() <= 1.5 * loop.iterations and not needs_running:
            loop.next_try = 3 * loop.iterations  # it is about to end anyway
            return None
        trip_counts = self._trip_counts(loop, remaining)
        if trip_counts is None:
            return self._run_in_full(loop, next_try=loop.iterations * 5 // 4)
        if facts.decided:
            self.extrapolated.setdefault(loop.node.site, facts.decided[0].site)
        longest = int(trip_counts.max())
        is_spread = facts.is_uneven and not facts.decides_inner_length
        schedule = (self._spread if is_spread else self._consecutive)(loop, longest)
        counts, steps = (
            _by_lane(group, trip_counts),
            {name: _by_lane(group, step) for name, step in forecast.steps.items()},
        )
        loop.truncation, self.has_truncated = _Truncation(schedule, counts, steps), True
        return None

    @property
    def _may_run_on(self) -> bool:
        """False once the steps that are left are needed to finish the sample."""
        return self._steps < MOST_STEPS * 3 / 4

    def _require_knowable(self, node: form.Loop) -> None:
        if truncated := self._unknowable.get(node):
            cause = f"That depends on the result of the loop on line {truncated.site.line}"
            raise _unknown_length(node, f"{cause}, which is too long")

    def _run_in_full(self, loop: _RunningLoop, next_try: int) -> None:
        self.loops_in_full += not loop.runs_in_full
        loop.runs_in_full, loop.next_try = True, next_try

    def _forecast(self, group: Group, loop: _RunningLoop) -> Forecast:
        launch, size = group.batch.launch, group.batch.block_size
        threads = self.blocks[group.lanes // size] * size + group.lanes % size
        copiers = (each for each in launch.observers if isinstance(each, CopyOnAccess))
        state = slice_state(self._influence.kernel, launch.trace, launch.global_arrays, *copiers)
        counter: tuple = ()
        if loop.range_name:
            start, step, count = group.variables[loop.range_name]
            counter = start + step * loop.iterations, step, count - loop.iterations
        return Forecast(self._exits(loop.node), group, threads, state, counter)

    def _trip_counts(self, loop: _RunningLoop, remaining: Remaining) -> np.ndarray | None:
        """Settle on each lane's further iterations. None: the loop had better run on."""
        least, most = (loop.iterations + each for each in remaining)
        worst = (most / least).argmax()
        spread = math.sqrt(most[worst] / least[worst])
        dependent = self._facts(loop.node).dependent_loops
        # Running on is pointless where a scan has already looked further than it would come.
        may_tell = spread > math.sqrt(_MAX_SPREAD) and least[worst] < MOST_STEPS / 2
        if (may_tell or dependent) and self._may_run_on:
            return None
        self._unknowable |= dict.fromkeys(dependent, loop.node)
        for running in self._loops:
            self._require_knowable(running.node)
        if spread > _MAX_SPREAD:
            limit = f", and at most {most[worst]:,.0f}" if most[worst] < math.inf else ""
            raise _unknown_length(
                loop.node, f"It makes more than {least[worst]:,.0f}{limit}, too many"
            )
        if spread > _SLIGHT_SPREAD:
            self.unfinished[loop.node.site] = max(spread, self.unfinished.get(loop.node.site, 1))
        return np.rint(np.sqrt(least * most)).astype(np.int64) - loop.iterations

    def _consecutive(self, loop: _RunningLoop, longest: int) -> Iterator[_Iteration]:
        """The next iterations, with one weight. Each lane makes its proportion of them."""
        kept = min(longest, self._affordable(loop))
        weight = longest / max(kept, 1)
        if self._facts(loop.node).decides_inner_length:
            weight *= _growth(loop.starts, kept, longest)
        for number in range(kept):
            yield _Iteration(number, weight, (number + 0.5) * longest / kept)
        yield _Iteration(kept, 1, math.inf)

    def _spread(self, loop: _RunningLoop, longest: int) -> Iterator[_Iteration]:
        """A window of iterations from the middle of each part of the range."""
        affordable = self._affordable(loop)
        parts = int(np.clip(affordable // 8, _FEWEST_WINDOWS, _MOST_WINDOWS))
        if self._steps > MOST_STEPS / 2:
            parts = 1
        # Short parts come first, since what the first iterations did may go on for a while.
        ratio = 2 if parts > _FEWEST_WINDOWS else 8
        doubling = (affordable * ratio**n for n in itertools.count())
        early = (
            itertools.takewhile(lambda edge: edge * ratio * parts < 2 * longest, doubling)
            if parts > 1
            else []
        )
        edges = sorted({*early, *(longest * part // parts for part in range(parts + 1))})
        length = max(1, affordable // parts)
        for low, high in itertools.pairwise(edges):
            first, work = max(low, (low + high - length - 2) // 2), self.work
            # This one warms the caches, and shows what an iteration costs hereabouts.
            yield _Iteration(first, 1, first)
            length = max(1, int(_LOOP_SHARE / parts / (self.work - work)))
            length = min(length, 4 * affordable, high - first - 1)
            for number in range(first + 1, first + 1 + length):
                yield _Iteration(number, (high - low - 1) / length, number)
        yield _Iteration(longest, 1, math.inf)

    def _affordable(self, loop: _RunningLoop) -> int:
        """How many iterations the loop's share of the work is enough for."""
        share = loop.due - loop.work_before
        return max(1, round(loop.iterations * share / (self.work - loop.work_before)))

    def _next_iteration(
        self, group: Group, loop: _RunningLoop, truncation: _Truncation
    ) -> np.ndarray | None:
        """Move a truncated loop on to the next iteration that it runs. Returns who stays in it."""
        number, weight, threshold = next(truncation.schedule)
        self._set_weight(loop, weight)
        counts = truncation.trip_counts[group.lanes]
        staying = counts > threshold
        all_stay, skipped = staying.all(), np.int64(number - truncation.number)
        if skipped and loop.range_name:
            start, step, count = group.variables[loop.range_name]
            group.variables[loop.range_name] = advanced(start, step, skipped), step, count - skipped
        if skipped or not all_stay:
            # A lane that leaves takes along the values that it would have had at its end.
            moves = skipped if all_stay else np.where(staying, skipped, counts - truncation.number)
            for name, step in truncation.steps.items():
                group.variables[name] = advanced(
                    group.variables[name], take(step, group.lanes), moves
                )
        truncation.number = number + 1
        return None if all_stay else staying

    def _set_weight(self, loop: _RunningLoop, weight: float) -> None:
        truncation, new = loop.truncation, loop.weight_before * weight
        if truncation and new != self.weight:
            self.clock += (self.clock - truncation.clock) * (self.weight / loop.weight_before - 1)
            self.weight, truncation.clock = new, self.clock


def _by_lane(group: Group, value: Value) -> Value:
    """Spread a group's value over its batch, so that any later group can take its part."""
    if type(value) is not np.ndarray:
        return value
    whole = np.zeros(group.batch.size, value.dtype)
    whole[group.lanes] = value
    return whole


def _growth(starts: list[float], kept: int, remaining: int) -> float:
    """How much longer the remaining iterations are than the next few, by a linear fit."""
    lengths = np.diff(starts)
    if not len(lengths) or lengths.min() == lengths.max():
        return 1
    numbers = np.arange(len(lengths)) - (len(lengths) - 1) / 2
    slope = (numbers * lengths).sum() / np.square(numbers).sum()
    if abs(slope) * numbers.std() < _LEAST_CORRELATION * lengths.std():
        return 1
    near, all_ = (lengths.mean() + slope * (len(numbers) + each) / 2 for each in (kept, remaining))
    return float(max(all_ / near, 0.5)) if near > 0 else 1


def _unknown_length(loop: form.Loop, cause: str) -> Exception:
    message = (
        f"estimate can't tell how many rounds this loop makes. {cause} to run here."
        f"\n  {loop.site.quoted()}\nFix: estimate a launch with fewer rounds, or put "
        "`for ... in range(...)` with no `break` in its place, for the number that you expect."
    )
    return located(UnsupportedError(message), loop.site)
