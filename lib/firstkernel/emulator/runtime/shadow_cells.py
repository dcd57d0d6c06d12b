"""Shadow memory: for each cell of a buffer, the stamps of the accesses that a later one may race.

It is filled lazily, since most accesses never have to be checked cell by cell.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.addresses import Addresses, ScatteredAddresses
from firstkernel.emulator.runtime.blocks import ThreadSet
from firstkernel.emulator.runtime.happens_before import ALSO_READ, THREAD_MASK, SyncTimes

#: The `memory.Region` of an access, which the race detector only passes on to its report.
ArrayHandle = Any

_MAX_PENDING_ACCESSES = 4096
#: A bound on the elements of the arrays that the pending accesses keep alive.
_MAX_PENDING_LANES = 1 << 21
_SMALL_BUFFER_CELLS = 1 << 17
_MAX_SPARSE_CELLS = 1 << 13


class GroupAccess:
    """One access by many threads, a cell each."""

    __slots__ = ("region", "cells", "threads", "event", "clock", "key", "changed")

    def __init__(
        self,
        region: ArrayHandle,
        cells: Addresses,
        threads: ThreadSet,
        event: Value,
        clock: SyncTimes,
    ) -> None:
        self.region, self.cells, self.threads = region, cells, threads
        self.event, self.clock = event, clock
        #: Accesses with equal keys have the same thread at each cell.
        self.key: Hashable = threads.serial, cells.pattern_key, cells.low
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


def zeroed_stamps(cell_count: int) -> np.ndarray | SparseStamps:
    small = cell_count <= _SMALL_BUFFER_CELLS
    return np.zeros(cell_count, np.int64) if small else SparseStamps(cell_count)


class ShadowCells:
    """Two stamps a cell: the latest access, and an unordered one by the most distant thread.

    Whatever races with an access that was dropped also races with one of these two.
    """

    def __init__(self, cell_count: int) -> None:
        self._cell_count = cell_count
        #: The latest stamps, then the farthest, as far as there are any.
        self._slots: list[np.ndarray | SparseStamps] = []
        #: False while no stamp can be unordered with a new access.
        self._live = False
        #: Accesses that are not yet recorded, oldest first. Most never need to be.
        self.pending: dict[Hashable, GroupAccess] = {}
        self._kept_alive: set[Hashable] = set()
        self._pending_lanes = 0

    def add_lazily(self, access: GroupAccess, supersedes: bool = True) -> None:
        """`supersedes`: what races with its threads' last access to these cells races with it."""
        pending, threads = self.pending, access.threads
        key = access.key if supersedes else access
        pending.pop(key, None)
        pending[key] = access
        arrays = (
            threads.serial,
            type(access.cells) is ScatteredAddresses and access.cells.pattern_key,
        )
        if arrays not in self._kept_alive or type(access.changed) is np.ndarray:
            self._kept_alive.add(arrays)
            self._pending_lanes += len(threads.lanes)
        if len(pending) > _MAX_PENDING_ACCESSES or self._pending_lanes > _MAX_PENDING_LANES:
            self.flush()

    def latest_pending(self, count: int) -> list[GroupAccess]:
        return list(itertools.islice(reversed(self.pending.values()), count))

    def flush(self) -> None:
        for access in self._take_pending():
            cells = access.cells.array()
            self.add(access, cells, self._recorded_at(cells))

    def reset(self) -> None:
        if self.pending:
            self._take_pending()
        self._live = False

    def stamps_at(self, cells: np.ndarray) -> list[np.ndarray]:
        if self.pending:
            self.flush()
        return self._recorded_at(cells)

    def add(self, access: GroupAccess, cells: np.ndarray, earlier: list[np.ndarray]) -> Value:
        """Record it now. If threads share a cell, returns the stamp that each cell kept."""
        slots, clock, stamps = self._slots, access.clock, access.stamps()
        if not slots:
            slots.append(zeroed_stamps(self._cell_count))
        self._live = True
        slots[0][cells] = stamps
        kept = slots[0][cells]
        shared = np.count_nonzero(kept != stamps)
        kept_threads = kept & THREAD_MASK if shared else access.threads.numbers
        if not shared and (not earlier or clock.unordered(earlier[0], kept_threads) is None):
            return None
        best, best_distance = np.zeros_like(stamps), 0
        for candidate in (*earlier, stamps) if shared else earlier:
            distance = clock.distance(candidate, kept_threads)
            best = np.where(distance > best_distance, candidate, best)
            best_distance = np.maximum(distance, best_distance)
        if len(slots) == 1:
            slots.append(zeroed_stamps(self._cell_count))
        # Backwards, so that a shared cell keeps its first thread, the farthest from its last.
        slots[1][cells[::-1].copy()] = best[::-1].copy()
        return kept if shared else None

    def _recorded_at(self, cells: np.ndarray) -> list[np.ndarray]:
        return [slot[cells] for slot in self._slots] if self._live else []

    def _take_pending(self) -> list[GroupAccess]:
        accesses = list(self.pending.values())
        self.pending, self._kept_alive, self._pending_lanes = {}, set(), 0
        return accesses


class WriteShadowCells(ShadowCells):
    """These also keep the last write whose value was replaced, or which stood for a read."""

    def __init__(self, cell_count: int) -> None:
        super().__init__(cell_count)
        self._replaced: np.ndarray | SparseStamps | None = None

    def add(self, access: GroupAccess, cells: np.ndarray, earlier: list[np.ndarray]) -> Value:
        if earlier and np.count_nonzero(earlier[0]):
            overwritten = access.changed | (earlier[0] & ALSO_READ != 0)
            self.note_replaced(cells[overwritten], earlier[0][overwritten])
        return super().add(access, cells, earlier)

    def note_replaced(self, cells: np.ndarray, stamps: np.ndarray) -> None:
        if self._replaced is None:
            self._replaced = zeroed_stamps(self._cell_count)
        self._replaced[cells] = stamps

    def replaced_at(self, cells: np.ndarray) -> np.ndarray:
        return np.zeros(len(cells), np.int64) if self._replaced is None else self._replaced[cells]
