"""What the race finder remembers of each cell. It is written down only when it is asked for."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.addresses import Addresses, Scattered
from firstkernel.emulator.runtime.blocks import Threads
from firstkernel.emulator.runtime.ordering import ALSO_READ, THREAD_MASK, Clock

#: The `memory.Region` of an access, which the race finder only passes on to its report.
ArrayHandle = Any

_MAX_WAITING_TOUCHES = 4096
#: A bound on the elements of the arrays that the waiting touches keep alive.
_MAX_WAITING_LANES = 1 << 21
_SMALL_BUFFER_CELLS = 1 << 17
_MAX_SPARSE_CELLS = 1 << 13


class Touch:
    """One access by many threads, a cell each."""

    __slots__ = ("region", "cells", "threads", "event", "clock", "key", "changed")

    def __init__(
        self, region: ArrayHandle, cells: Addresses, threads: Threads, event: Value, clock: Clock
    ) -> None:
        self.region, self.cells, self.threads = region, cells, threads
        self.event, self.clock = event, clock
        #: Touches with equal keys have the same thread at each cell.
        self.key: Hashable = threads.serial, cells.form, cells.low
        #: For a write over an earlier one: the lanes that alter their cells.
        self.changed: Value = False

    def stamps(self) -> np.ndarray:
        return self.threads.numbers + self.event


class SparseStamps:
    """Stands in for a large array of zeros, so that a small launch need not pay for one."""

    def __init__(self, cell_count: int) -> None:
        self._cell_count = cell_count
        # In order of cells. The last is past the end, so that every search lands on one.
        self._cells, self._stamps = np.array([cell_count], np.int64), np.zeros(1, np.int64)
        self._dense: np.ndarray | None = None

    def __getitem__(self, cells: np.ndarray) -> np.ndarray:
        if self._dense is not None:
            return self._dense[cells]
        places = self._cells.searchsorted(cells)
        return self._stamps[places] * (self._cells[places] == cells)

    def __setitem__(self, cells: np.ndarray, stamps: np.ndarray) -> None:
        if self._dense is None and len(self._cells) + len(cells) > _MAX_SPARSE_CELLS:
            self._dense = np.zeros(self._cell_count, np.int64)
            self._dense[self._cells[:-1]] = self._stamps[:-1]
        if self._dense is not None:
            self._dense[cells] = stamps
            return
        places = self._cells.searchsorted(cells)
        if (new := self._cells[places] != cells).any():
            merged = np.sort(np.concatenate([self._cells, cells[new]]))
            self._cells, self._stamps = merged, self[merged]
            places = merged.searchsorted(cells)
        self._stamps[places] = stamps


def no_stamps(cell_count: int) -> np.ndarray | SparseStamps:
    small = cell_count <= _SMALL_BUFFER_CELLS
    return np.zeros(cell_count, np.int64) if small else SparseStamps(cell_count)


class Witnesses:
    """Two stamps a cell: the latest access, and the farthest one that is unordered with it.

    Whatever races with an access that was dropped also races with one of these two.
    """

    def __init__(self, cell_count: int) -> None:
        self._cell_count = cell_count
        #: The latest stamps, then the farthest, as far as there are any.
        self._slots: list[np.ndarray | SparseStamps] = []
        #: False while no stamp can be unordered with a new access.
        self._live = False
        #: Accesses that are not yet noted, oldest first. Most never need to be.
        self.waiting: dict[Hashable, Touch] = {}
        self._kept_alive: set[Hashable] = set()
        self._waiting_lanes = 0

    def add_later(self, touch: Touch, supersedes: bool = True) -> None:
        """`supersedes`: what races with its threads' last touch of these cells races with it."""
        waiting, threads = self.waiting, touch.threads
        key = touch.key if supersedes else touch
        waiting.pop(key, None)
        waiting[key] = touch
        arrays = threads.serial, type(touch.cells) is Scattered and touch.cells.form
        if arrays not in self._kept_alive or type(touch.changed) is np.ndarray:
            self._kept_alive.add(arrays)
            self._waiting_lanes += len(threads.lanes)
        if len(waiting) > _MAX_WAITING_TOUCHES or self._waiting_lanes > _MAX_WAITING_LANES:
            self.catch_up()

    def latest_waiting(self, count: int) -> list[Touch]:
        return list(itertools.islice(reversed(self.waiting.values()), count))

    def catch_up(self) -> None:
        for touch in self._stop_waiting():
            cells = touch.cells.array()
            self.add(touch, cells, self._noted_at(cells))

    def forget(self) -> None:
        if self.waiting:
            self._stop_waiting()
        self._live = False

    def stamps_at(self, cells: np.ndarray) -> list[np.ndarray]:
        if self.waiting:
            self.catch_up()
        return self._noted_at(cells)

    def add(self, touch: Touch, cells: np.ndarray, earlier: list[np.ndarray]) -> Value:
        """Where threads share a cell, returns the stamp that each cell kept; else None."""
        slots, clock, stamps = self._slots, touch.clock, touch.stamps()
        if not slots:
            slots.append(no_stamps(self._cell_count))
        self._live = True
        slots[0][cells] = stamps
        kept = slots[0][cells]
        shared = np.count_nonzero(kept != stamps)
        keepers = kept & THREAD_MASK if shared else touch.threads.numbers
        if not shared and (not earlier or clock.unordered(earlier[0], keepers) is None):
            return None
        best, best_distance = np.zeros_like(stamps), 0
        for candidate in (*earlier, stamps) if shared else earlier:
            distance = clock.distance(candidate, keepers)
            best = np.where(distance > best_distance, candidate, best)
            best_distance = np.maximum(distance, best_distance)
        if len(slots) == 1:
            slots.append(no_stamps(self._cell_count))
        # Backwards, so that a shared cell keeps its first thread, the farthest from its last.
        slots[1][cells[::-1].copy()] = best[::-1].copy()
        return kept if shared else None

    def _noted_at(self, cells: np.ndarray) -> list[np.ndarray]:
        return [slot[cells] for slot in self._slots] if self._live else []

    def _stop_waiting(self) -> list[Touch]:
        touches = list(self.waiting.values())
        self.waiting, self._kept_alive, self._waiting_lanes = {}, set(), 0
        return touches


class WriteWitnesses(Witnesses):
    """Also the last write whose value was replaced, or which stood for a read too."""

    def __init__(self, cell_count: int) -> None:
        super().__init__(cell_count)
        self._replaced: np.ndarray | SparseStamps | None = None

    def add(self, touch: Touch, cells: np.ndarray, earlier: list[np.ndarray]) -> Value:
        if earlier and np.count_nonzero(earlier[0]):
            gone = touch.changed | (earlier[0] & ALSO_READ != 0)
            self.note_replaced(cells[gone], earlier[0][gone])
        return super().add(touch, cells, earlier)

    def note_replaced(self, cells: np.ndarray, stamps: np.ndarray) -> None:
        if self._replaced is None:
            self._replaced = no_stamps(self._cell_count)
        self._replaced[cells] = stamps

    def replaced_at(self, cells: np.ndarray) -> np.ndarray:
        return np.zeros(len(cells), np.int64) if self._replaced is None else self._replaced[cells]
