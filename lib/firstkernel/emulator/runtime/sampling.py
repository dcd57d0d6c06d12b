"""The sampling mode of a launch: only some blocks run, and long loops are truncated.

Once a loop has had its share of the work, it runs about as many iterations again, which stand for
all the rest with a weight. Work is counted, not timed, so that every machine truncates at the same
place. What a sampled launch computes means nothing: only what its observer counts does.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.site import Site, located
from firstkernel.errors import UnsupportedError

#: A unit of work is about what a statement takes for a few threads.
_LOOP_SHARE, _LEAST_LOOP_SHARE = 6_000, 600
#: A loop that may end early gets longer to do so.
_EARLY_EXIT_SHARE = 40_000
MOST_WORK = 400_000
#: The iterations that it takes to see a trend in their lengths, and the correlation it must have.
_TREND_ITERATIONS, _LEAST_CORRELATION = 4, 0.95
#: For each comparison that keeps a loop going: 1 if its left side rises to meet its right.
_DIRECTIONS = {"<": 1, "<=": 1, "!=": 1, ">": -1, ">=": -1}
_PURE = (form.Constant, form.Variable, form.Apply, form.Convert, form.Item, form.Layout)


class Bound(NamedTuple):
    """A comparison that ends a `while` loop, and can be evaluated with no effect."""

    left: Callable[..., Value]
    right: Callable[..., Value]
    direction: int
    #: Its variables that the loop changes.
    counters: set[str]


class LoopShape(NamedTuple):
    """What truncating a loop needs to know of it."""

    site: Site
    may_end_early: bool
    #: The length of an inner loop depends on its counter, as in a loop over a triangle.
    is_uneven: bool
    #: For a `for`, the temporary that holds its range. For a `while`, its bounds.
    range_name: str
    bounds: list[Bound]


@dataclass
class _RunningLoop:
    shape: LoopShape
    #: The work at which to try to truncate it next.
    next_try: float
    work_before: float
    weight_before: float
    iterations: int = 0
    clock_at_truncation: float | None = None
    #: If it is uneven, the statements so far as each iteration began.
    starts: list[float] = field(default_factory=list)
    #: For a `while`, its lanes and their variables in the last few iterations.
    recent: list[Lanes] = field(default_factory=list)


class Sampling(Observer):
    """The state of one sampled launch. An observer adds its own work, and reads the weight."""

    def __init__(self, blocks: Sequence[int], short_loops: bool = False) -> None:
        """`short_loops`: truncate loops early, for a rougher and quicker count."""
        self.blocks = blocks
        self.work = 0.0
        #: How many iterations the present one stands for, over all enclosing loops.
        self.weight = 1.0
        #: Time in the observer's own ticks. The iterations that are left out add theirs.
        self.clock = 0.0
        self.has_truncated = False
        self._share = _LEAST_LOOP_SHARE if short_loops else _LOOP_SHARE
        self._loops: list[_RunningLoop] = []
        #: Those that were run, and those that they stand for.
        self._statements = 0.0

    def statement(self, group: Lanes, site: Site) -> None:
        self.work += 1 + group.size / 4096
        self._statements += self.weight

    def enter_loop(self, shape: LoopShape) -> None:
        share = max(_LEAST_LOOP_SHARE, self._share - self.work / 16)
        if self.work > MOST_WORK / 4:
            share = 0
        elif shape.may_end_early and not self._loops:
            share = max(share, _EARLY_EXIT_SHARE - self.work)
        self._loops.append(_RunningLoop(shape, self.work + share, self.work, self.weight))

    def leave_loop(self) -> None:
        loop = self._loops.pop()
        if loop.clock_at_truncation is not None:
            left_out = self.weight / loop.weight_before - 1
            self.clock += (self.clock - loop.clock_at_truncation) * left_out
        self.weight = loop.weight_before

    def start_iteration(self, group: Lanes) -> None:
        """Before the innermost loop's test. This may change the variables that end the loop."""
        self.work += 1
        loop = self._loops[-1]
        if self.work > MOST_WORK:
            whiles = (each for each in self._loops if not each.shape.range_name)
            raise _endless(next(whiles, loop).shape.site)
        if loop.shape.is_uneven:
            loop.starts.append(self._statements)
        is_due = self.work > loop.next_try and loop.clock_at_truncation is None
        if is_due and loop.iterations >= (_TREND_ITERATIONS if loop.shape.is_uneven else 1):
            truncate = _truncate_for if loop.shape.range_name else _truncate_while
            if (weight := truncate(group, loop)) > 1:
                self.weight *= weight * _growth(loop.starts, weight)
                self.has_truncated, loop.clock_at_truncation = True, self.clock
            elif not loop.recent:
                loop.next_try += self.work - loop.work_before
        loop.iterations += 1


def loop_shape(
    loop: form.Loop, range_name: str, compile_: Callable[[form.Expr], Callable[..., Value]]
) -> LoopShape:
    assigned = form.variables_assigned(loop)
    may_end_early = bool(form.find((form.Break, form.Return), loop.body))
    bounds = []
    if isinstance(loop, form.For):
        varying = {loop.counter} | form.variables_assigned(*loop.prologue)
    elif isinstance(loop, form.While):
        varying = form.variables_read(loop.test) & assigned
        may_end_early |= isinstance(loop.test, form.Conditional)
        for test, direction in _bounding_comparisons(loop):
            left, right = map(compile_, test.operands)
            bounds.append(Bound(left, right, direction, form.variables_read(test) & assigned))
    for statement in loop.body.statements:
        if isinstance(statement, form.Evaluate) and form.variables_read(statement) & varying:
            varying |= form.variables_assigned(statement)
    heads = [each.range for each in form.find(form.For, loop.body)]
    heads += [each.test for each in form.find(form.While, loop.body)]
    is_uneven = bool(form.variables_read(*heads) & varying)
    return LoopShape(loop.site, may_end_early, is_uneven, range_name, bounds)


def _bounding_comparisons(loop: form.While) -> Iterator[tuple[form.Apply, int]]:
    """The pure comparisons that end the loop, each with its direction."""
    tests, rest = [], loop.test
    while isinstance(rest, form.Conditional) and rest.otherwise.constant is False:  # an `and`
        tests.append((rest.test, 1))
        rest = rest.then
    tests.append((rest, 1))
    for each in loop.body.statements:
        last = each.then.statements[-1:] if isinstance(each, form.If) else []
        if isinstance(each, form.If) and last and isinstance(last[0], form.Break | form.Return):
            tests.append((each.test, -1))
    for test, sign in tests:
        is_pure = all(isinstance(node, (*_PURE, form.SpecialRegister)) for node in form.walk(test))
        if is_pure and isinstance(test, form.Apply) and test.primitive in _DIRECTIONS:
            yield test, sign * _DIRECTIONS[test.primitive]


def _growth(starts: list[float], weight: float) -> float:
    """How much longer the remaining iterations are than the next few, by a linear fit."""
    lengths = np.diff(starts)
    if not len(lengths) or lengths.min() == lengths.max():
        return 1
    numbers = np.arange(len(lengths)) - (len(lengths) - 1) / 2
    slope = (numbers * lengths).sum() / np.square(numbers).sum()
    if abs(slope) * numbers.std() < _LEAST_CORRELATION * lengths.std():
        return 1
    kept, remaining = (lengths.mean() + slope * len(numbers) * (1 + w) / 2 for w in (1, weight))
    return float(max(remaining / kept, 0.5)) if kept > 0 else 1


def _scaled_down(remaining: Value, most: int) -> tuple[Value, float]:
    """Each lane's iterations, in proportion, so that the longest has `most`. Also their weight."""
    weight = float(np.max(remaining)) / most
    if weight <= 1.5:
        return remaining, 1
    return np.rint(remaining / weight).astype(np.int64), weight


def _truncate_for(group: Lanes, loop: _RunningLoop) -> float:
    start, step, count = group.variables[loop.shape.range_name]
    remaining, weight = _scaled_down(count - loop.iterations, loop.iterations)
    group.variables[loop.shape.range_name] = start, step, loop.iterations + remaining
    return weight


def _truncate_while(group: Lanes, loop: _RunningLoop) -> float:
    """Find a bound whose two sides close in at a steady pace, and move its counters along."""
    loop.recent.append(type(group)(group.batch, group.lanes, dict(group.variables)))
    if len(loop.recent) < 3:
        return 1
    recent = [each.subset(np.searchsorted(each.lanes, group.lanes)) for each in loop.recent]
    loop.recent = []
    for left, right, direction, counters in loop.shape.bounds:
        values = [each.variables.get(name) for each in recent for name in counters]
        if not all(isinstance(value, np.ndarray | np.number) for value in values):
            continue
        first, second, gap = (direction * (np.float64(right(at)) - left(at)) for at in recent)
        pace = second - gap
        if not (np.all(pace > 0) and np.allclose(first - second, pace, rtol=0.01, atol=0)):
            continue
        remaining = np.maximum(np.ceil(gap / pace), 0).astype(np.int64)
        kept, weight = _scaled_down(remaining, loop.iterations)
        for name in counters:
            now, before = recent[2].variables[name], recent[1].variables[name]
            skipped = (now - before) * (remaining - kept).astype(now.dtype)
            group.variables[name] = (now + skipped).astype(now.dtype)
        return weight
    return 1


def _endless(site: Site) -> Exception:
    message = (
        f"estimate can't tell how many rounds this loop makes, and they are too many to run.\n"
        f"  {site.quoted()}\nFix: write it as `for ... in range(...)`, or give it less to do."
    )
    return located(UnsupportedError(message), site)
