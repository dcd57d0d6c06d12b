"""Omits the middle iterations of loops, until a block's bands fit into the picture."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from firstkernel.pictures.phases.bands import Band

#: The most bands that one iteration of a loop may have.
_MAX_PERIOD = 6


@dataclass(frozen=True)
class Gap:
    """A run of omitted bands. `hidden` is empty if they were never recorded."""

    hidden: list[Band]


@dataclass
class _Repetition:
    """A run of bands that repeats every `period` bands, of which `shown` iterations are drawn."""

    start: int
    period: int
    iterations: int
    shown: int

    def hidden(self, ends_in_fault: bool) -> range:
        """Return the numbers of the omitted bands. A faulty last iteration is always kept."""
        last = max(self.shown // 2, ends_in_fault)
        first, stop = self.shown - last, self.iterations - last
        return range(self.start + first * self.period, self.start + stop * self.period)


def elide(
    bands: list[Band], fits: Callable[[list[Band | Gap]], bool], has_fault: bool
) -> list[Band | Gap]:
    """Replace bands by gaps until `fits` accepts the result.

    Loop iterations go first, then any bands in the middle. With `has_fault` the last band stays,
    since the fault is there.
    """
    loops = _find_loops(bands)

    def hidden() -> set[int]:
        return {n for loop in loops for n in loop.hidden(has_fault and loop is loops[-1])}

    while not fits(_with_gaps(bands, hidden())) and any(loop.shown > 1 for loop in loops):
        max(loops, key=lambda loop: (loop.shown > 1, loop.shown * loop.period)).shown -= 1
    omitted = hidden()
    kept = sorted(set(range(len(bands))) - omitted)
    while not fits(items := _with_gaps(bands, omitted)) and len(kept) > 2:
        omitted.add(kept.pop((len(kept) - has_fault) // 2))
    return items


def _with_gaps(bands: list[Band], hidden: set[int]) -> list[Band | Gap]:
    items: list[Band | Gap] = []
    for is_hidden, run in groupby(range(len(bands)), hidden.__contains__):
        members = [bands[number] for number in run]
        if is_hidden and len(members) > 1:
            items.append(Gap(members))
            continue
        for band in members:  # a gap for one band would save no space
            if band.after_gap and not isinstance(items[-1], Gap):
                items.append(Gap([]))
            items.append(band)
    return items


def _find_loops(bands: list[Band]) -> list[_Repetition]:
    """Partition the bands into repeating runs. A band outside any loop is a run of its own."""
    keys, loops, start = [band.loop_key for band in bands], [], 0
    while start < len(bands):
        best = _Repetition(start, 1, 1, 1)
        for period in range(1, _MAX_PERIOD + 1):
            first, iterations = keys[start : start + period], 1
            while keys[start + iterations * period :][:period] == first:
                iterations += 1
            if iterations > 1 and iterations * period > best.iterations * best.period:
                best = _Repetition(start, period, iterations, iterations)
        loops.append(best)
        start += best.iterations * best.period
    return loops
