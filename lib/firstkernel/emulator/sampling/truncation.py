"""The rest of a truncated loop: which iterations run, what each stands for, and who takes part."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Lanes, take
from firstkernel.emulator.sampling.forecast import advanced
from firstkernel.emulator.sampling.strata import Strata

_FEWEST_WINDOWS, _MOST_WINDOWS = 4, 48
#: The correlation that a trend in the iterations' lengths must have.
_LEAST_CORRELATION = 0.95


class Iteration(NamedTuple):
    #: The first after the truncation has the number 0.
    number: int
    weight: float
    #: The lanes whose trip count is this or less leave the loop before it.
    threshold: float


def consecutive(longest: int, affordable: int, lengths: np.ndarray | None) -> Iterator[Iteration]:
    """The next iterations, with one weight. Each lane makes its proportion of them.

    With the `lengths` of the iterations so far, any trend in those is taken to go on.
    """
    kept = min(longest, affordable)
    growth = 1 if lengths is None else _growth(lengths, kept, longest)
    for number in range(kept):
        yield Iteration(number, growth * longest / kept, (number + 0.5) * longest / kept)
    yield Iteration(kept, 1, math.inf)


def in_windows(
    longest: int, affordable: int, strata: Strata, spent: Callable[[], float]
) -> Iterator[Iteration]:
    """Run a window of consecutive iterations from each pick of the strata.

    `spent` gives the work so far, in units of what all the windows together may take.
    """
    picks = strata.pick(int(np.clip(affordable // 8, _FEWEST_WINDOWS, _MOST_WINDOWS)))
    ready, ends = 0, [*picks.numbers[1:], longest]
    for first, weight, stratum, end in zip(*picks, ends, strict=True):
        length = max(1, min(end - first, int(weight) - 1, affordable))
        before, *inside = strata.around(first, length)
        if first > ready and weight >= 2 and before >= stratum:
            # This one warms the caches, and shows what an iteration costs hereabouts.
            work, weight = spent(), weight - (before == stratum)
            yield Iteration(first - 1, 1, first - 1)
            length = min(length, max(1, int(1 / (len(ends) * (spent() - work)))))
        else:
            length = min(length, max(1, affordable // len(ends)))
        length = next((n for n in range(1, length) if inside[n] != stratum), length)
        ready = first + length
        for number in range(first, ready):
            yield Iteration(number, weight / length, number)
    yield Iteration(longest, 1, math.inf)


class Truncation:
    """Takes a loop's lanes through a schedule, by moving the loop's induction variables along."""

    def __init__(
        self,
        group: Lanes,
        range_name: str,
        schedule: Iterator[Iteration],
        trip_counts: np.ndarray,
        steps: dict[str, Value],
    ) -> None:
        """`trip_counts` and the induction variables' `steps` are for the group's lanes."""
        self._range_name, self._schedule = range_name, schedule
        self._trip_counts = _by_lane(group, trip_counts)
        self._steps = {name: _by_lane(group, step) for name, step in steps.items()}
        #: The iteration that the variables are ready for.
        self._number = 0

    def advance(self, group: Lanes) -> tuple[float, np.ndarray | None]:
        """Go on to the next iteration. Returns its weight, and who stays, unless all do."""
        number, weight, threshold = next(self._schedule)
        counts, variables = self._trip_counts[group.lanes], group.variables
        staying = counts > threshold
        all_stay, skipped = staying.all(), np.int64(number - self._number)
        if skipped and self._range_name:
            start, step, count = variables[self._range_name]
            variables[self._range_name] = advanced(start, step, skipped), step, count - skipped
        if skipped or not all_stay:
            # A lane that leaves takes along the values that it would have had at its end.
            moves = skipped if all_stay else np.where(staying, skipped, counts - self._number)
            for name, step in self._steps.items():
                variables[name] = advanced(variables[name], take(step, group.lanes), moves)
        self._number = number + 1
        return weight, None if all_stay else staying


def _by_lane(group: Lanes, value: Value) -> Value:
    """Spread a group's value over its batch, so that any later group can take its part."""
    if type(value) is not np.ndarray:
        return value
    whole = np.zeros(group.batch.size, value.dtype)
    whole[group.lanes] = value
    return whole


def _growth(lengths: np.ndarray, kept: int, remaining: int) -> float:
    """How much longer the remaining iterations are than the next few, by a linear fit."""
    if not len(lengths) or lengths.min() == lengths.max():
        return 1
    numbers = np.arange(len(lengths)) - (len(lengths) - 1) / 2
    slope = (numbers * lengths).sum() / np.square(numbers).sum()
    if abs(slope) * numbers.std() < _LEAST_CORRELATION * lengths.std():
        return 1
    near, far = (lengths.mean() + slope * (len(numbers) + each) / 2 for each in (kept, remaining))
    return float(max(far / near, 0.5)) if near > 0 else 1
