"""The addresses of one access's lanes, in forms that are quick to gather, scatter and compare.

Most accesses are an earlier one plus a constant, as `a[row, k]` is in a loop over k. So facts about
an array of offsets are cached in an OffsetPattern, and an access is a pattern and a shift.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value

_serial_numbers = itertools.count()


class ShiftedIndex(NamedTuple):
    """The index `lanes + by`, with its array and its scalar kept apart."""

    lanes: np.ndarray
    by: np.int64


def added_up(index: tuple) -> tuple:
    return tuple([each.lanes + each.by if type(each) is ShiftedIndex else each for each in index])


class OffsetPattern:
    """An offset for each lane, none of them outside `low` to `high`."""

    __slots__ = ("offsets", "low", "high", "serial", "_step", "_gap")

    def __init__(self, offsets: np.ndarray, low: int, high: int) -> None:
        self.offsets, self.low, self.high = offsets.astype(np.intp, copy=False), low, high
        self.serial = next(_serial_numbers)
        self._step: int | None = None
        self._gap: int | None = None

    def at(self, shift: int) -> Addresses:
        if self._step is None:
            self._step = self._even_step()
        if self._step:
            return StridedAddresses(self.low + shift, self._step, len(self.offsets))
        return ScatteredAddresses(self, shift)

    @property
    def gap(self) -> int:
        if self._gap is None:
            count = len(self.offsets)
            if self.low >= 0 and self.high < 8 * count:  # marking is quicker than sorting
                marks = np.zeros(self.high + 1, bool)
                marks[self.offsets] = True
                self._gap = int(np.count_nonzero(marks) == count)
            else:
                ordered = np.sort(self.offsets.astype(np.int32))
                self._gap = least(ordered[1:] - ordered[:-1])
        return self._gap

    def _even_step(self) -> int:
        """The step by which the offsets rise from `low` to `high`, or 0 if they are uneven."""
        offsets = self.offsets
        if offsets.item(0) != self.low:
            return 0
        if len(offsets) == 1:
            return 1
        step = offsets.item(1) - self.low
        if step < 1 or self.low + step * (len(offsets) - 1) != offsets.item(-1):
            return 0
        later, earlier = offsets[1:], offsets[:-1]
        uneven = later <= earlier if step == 1 else later - earlier != step
        return 0 if np.count_nonzero(uneven) else step


class Addresses:
    """An index into a flat array for each lane, none of them outside `low` to `high`."""

    __slots__ = ()
    low: int
    high: int
    #: Two that have the same key differ only by the difference of their `low`s.
    pattern_key: Hashable
    #: No two lanes are closer than this, so 0 if some may share an address.
    gap: int

    def take(self, data: np.ndarray) -> Value:
        raise NotImplementedError

    def put(self, data: np.ndarray, value: Value) -> None:
        """Where lanes share an address, the last one's value stays."""
        raise NotImplementedError

    def array(self) -> np.ndarray:
        """As int64."""
        raise NotImplementedError

    def value(self) -> Value:
        """As a kernel's number: a scalar if the lanes were given one address."""
        return self.array()

    def scaled(self, factor: int, shift: int) -> Addresses:
        return addresses_of(self.value() * factor + shift, len(self.array()))


class SameAddress(Addresses):
    """Every lane has the same address."""

    __slots__ = ("low", "high", "pattern_key", "gap")
    pattern_key: int

    def __init__(self, address: int, count: int) -> None:
        self.low = self.high = address
        self.pattern_key, self.gap = -count, int(count == 1)

    def take(self, data: np.ndarray) -> Value:
        return data[self.low]

    def put(self, data: np.ndarray, value: Value) -> None:
        data[self.low] = value[-1] if type(value) is np.ndarray else value

    def array(self) -> np.ndarray:
        return np.full(-self.pattern_key, self.low, np.int64)

    def value(self) -> Value:
        return self.low


class StridedAddresses(Addresses):
    """Rising and evenly spaced, so a slice."""

    __slots__ = ("low", "high", "pattern_key", "gap")
    pattern_key: tuple[int, int]

    def __init__(self, start: int, step: int, count: int) -> None:
        self.low, self.high = start, start + step * (count - 1)
        self.pattern_key, self.gap = (step, count), step

    def take(self, data: np.ndarray) -> Value:
        return data[self.low : self.high + 1 : self.gap].copy()

    def put(self, data: np.ndarray, value: Value) -> None:
        data[self.low : self.high + 1 : self.gap] = value

    def array(self) -> np.ndarray:
        return np.arange(self.low, self.high + 1, self.gap, dtype=np.int64)

    def scaled(self, factor: int, shift: int) -> Addresses:
        return StridedAddresses(self.low * factor + shift, self.gap * factor, self.pattern_key[1])


class ScatteredAddresses(Addresses):
    __slots__ = ("low", "high", "pattern_key", "_pattern", "_shift")

    def __init__(self, pattern: OffsetPattern, shift: int) -> None:
        self.low, self.high = pattern.low + shift, pattern.high + shift
        self.pattern_key, self._pattern, self._shift = pattern.serial, pattern, shift

    @property
    def gap(self) -> int:  # type: ignore[override]
        return self._pattern.gap

    def take(self, data: np.ndarray) -> Value:
        data, offsets = self._in(data)
        return data.take(offsets, mode="wrap")  # none wraps, but this mode is the quickest

    def put(self, data: np.ndarray, value: Value) -> None:
        data, offsets = self._in(data)
        data[offsets] = value

    def array(self) -> np.ndarray:
        offsets = self._pattern.offsets.astype(np.int64, copy=False)
        return offsets + self._shift if self._shift else offsets

    def _in(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """It is quicker to move the data's start than every offset."""
        if self._shift >= 0 and self._pattern.low >= 0:
            return data[self._shift :], self._pattern.offsets
        return data, self._pattern.offsets + self._shift


def addresses_of(address: Value, count: int) -> Addresses:
    if type(address) is not np.ndarray:
        return SameAddress(int(address), count)
    return OffsetPattern(address, *extremes(address)).at(0)


def extremes(numbers: np.ndarray) -> tuple[int, int]:
    """Return the minimum and maximum. `min` and `max` have four times this call overhead."""
    return numbers.item(numbers.argmin()), numbers.item(numbers.argmax())


def least(numbers: Value) -> int:
    return numbers.item(numbers.argmin()) if type(numbers) is np.ndarray else int(numbers)


def all_true(flags: Value) -> bool:
    return flags.item(flags.argmin()) if type(flags) is np.ndarray else bool(flags)
