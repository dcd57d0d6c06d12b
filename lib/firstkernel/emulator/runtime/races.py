"""The data race detector. Lock-step execution never shows a race in the values that it computes.

So, like ThreadSanitizer, it keeps shadow memory with the accesses that each cell has had, and
reports two that conflict if neither happens before the other.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.addresses import addresses_of
from firstkernel.emulator.runtime.blocks import ThreadSet
from firstkernel.emulator.runtime.extents import ATOMIC, READ, SPECULATIVE_READ, WRITE, Extents
from firstkernel.emulator.runtime.happens_before import ALSO_READ, THREAD_MASK, HappensBefore
from firstkernel.emulator.runtime.shadow_cells import (
    ArrayHandle,
    GroupAccess,
    ShadowCells,
    WriteShadowCells,
)
from firstkernel.emulator.trace import AccessKind

_MAX_BUFFERED_CELLS = 1 << 15
_MAX_BACKLOG_LANES, _LEAST_WEIGHT = 1 << 21, 256
#: How many reads back a write searches for its own threads' read of the same cells.
_RECENT_READS = 8


class RacingPairs(NamedTuple):
    """Pairs of unordered accesses to the same cells, by their stamps."""

    region: ArrayHandle
    cells: np.ndarray
    earlier: np.ndarray
    earlier_kind: AccessKind
    later: np.ndarray
    later_kind: AccessKind
    #: Both wrote the same value, so their order does not matter.
    benign: bool


class RaceDetector:
    """Checks the accesses to one buffer in one launch.

    Comparing address ranges (`Extents`) clears most. Only the rest are checked cell by cell.
    """

    def __init__(
        self, cell_count: int, ordering: HappensBefore, report: Callable[[RacingPairs], None]
    ):
        self._ordering, self._report = ordering, report
        self._extents = Extents()
        self._reads, self._speculative_reads, self._atomics = (
            ShadowCells(cell_count) for _ in range(3)
        )
        self._writes = WriteShadowCells(cell_count)
        self._histories: tuple[tuple[int, ShadowCells, AccessKind], ...] = (
            (READ, self._reads, "read"),
            (SPECULATIVE_READ, self._speculative_reads, "read"),
            (WRITE, self._writes, "write"),
            (ATOMIC, self._atomics, "atomic"),
        )
        #: The reads so far, unchecked while there has been no write. A barrier often drops them.
        self._backlog: list[GroupAccess] | None = []
        self._backlog_lanes = 0
        #: While only one thread is active, its accesses are buffered and checked together later.
        #: A write's entry has its event, whether it changed the cell, and whether a repeat did.
        self._buffered_thread: tuple[ArrayHandle, int] | None = None
        self._buffered_reads: dict[int, int] = {}
        self._buffered_writes: dict[int, tuple[int, bool, bool]] = {}

    def read(self, access: GroupAccess) -> None:
        if self._backlog is None or self._buffered_thread:
            self._check_and_record(access, "read", self._reads, READ, WRITE | ATOMIC)
            return
        self._backlog.append(access)
        self._backlog_lanes += _LEAST_WEIGHT + len(access.threads.lanes)
        if self._backlog_lanes > _MAX_BACKLOG_LANES:
            self._flush_backlog()

    def speculative_read(self, access: GroupAccess) -> None:
        """A read that an atomic swap will check, so that only a plain write races with it."""
        self._check_and_record(access, "read", self._speculative_reads, SPECULATIVE_READ, WRITE)

    def atomic(self, access: GroupAccess) -> None:
        self._check_and_record(access, "atomic", self._atomics, ATOMIC, READ | WRITE)

    def write(self, access: GroupAccess, value: Value, changes: Callable[[], Value]) -> None:
        """Check a write, before it is made. `changes()`: the lanes that alter their cells."""
        self._flush_buffered()
        self._flush_backlog()
        kinds, by_others = self._extents.add(access.cells, access.threads.serial, WRITE, ~0)
        has_read = bool(kinds & READ) and self._find_own_read(access)
        if by_others & ~WRITE:
            self._check(access, "write", by_others & ~WRITE)
        if by_others & WRITE or not access.cells.gap:
            self._write_contested(access, value, changes)
            return
        # What races with the thread's earlier writes races with its read, whatever their values.
        if kinds & WRITE and not has_read:
            access.changed = changes()
        self._writes.add_lazily(access, supersedes=has_read)

    def buffer_read(self, region: ArrayHandle, cell: int, thread: int, event: int) -> None:
        is_full = len(self._buffered_reads) > _MAX_BUFFERED_CELLS
        if is_full or self._buffered_thread != (region, thread):
            self._flush_buffered((region, thread))
        self._buffered_reads[cell] = event

    def buffer_write(
        self, region: ArrayHandle, cell: int, thread: int, event: int, new: bool
    ) -> None:
        is_full = len(self._buffered_writes) > _MAX_BUFFERED_CELLS
        if is_full or self._buffered_thread != (region, thread):
            self._flush_buffered((region, thread))
        before = self._buffered_writes.get(cell)
        changed, varied = (before[1] or new, before[2] or new) if before else (new, False)
        self._buffered_writes[cell] = event, changed, varied

    def flush(self) -> None:
        """Check what was put off, before a synchronization changes what happens before what."""
        self._flush_buffered()
        if self._ordering.clock.peer_time is not None:  # which is changed in place
            self._flush_backlog()
            for _, cells, _ in self._histories:
                cells.flush()

    def reset(self) -> None:
        """Drop the history, after a barrier that orders all of it before all that follows."""
        self._flush_buffered()
        if self._backlog is None:
            self._extents = Extents()
            for _, cells, _ in self._histories:
                cells.reset()
        self._backlog, self._backlog_lanes = [], 0

    def _flush_backlog(self) -> None:
        backlog, self._backlog = self._backlog, None
        for access in backlog or ():
            self._extents.add(access.cells, access.threads.serial, READ, 0)
            self._reads.add_lazily(access)

    def _check_and_record(
        self,
        access: GroupAccess,
        kind: AccessKind,
        history: ShadowCells,
        bit: int,
        conflicting: int,
    ) -> None:
        if self._buffered_thread:
            self._flush_buffered()
        if self._backlog is not None:
            self._flush_backlog()
        if by_others := self._extents.add(access.cells, access.threads.serial, bit, conflicting)[1]:
            self._check(access, kind, by_others)
        history.add_lazily(access)

    def _check(self, access: GroupAccess, kind: AccessKind, earlier_kinds: int) -> None:
        cells = access.cells.array()
        for bit, history, earlier_kind in self._histories:
            for earlier in history.stamps_at(cells) if bit & earlier_kinds else ():
                found = access.clock.unordered(earlier, access.threads.numbers)
                self._report_pairs(access, kind, earlier, earlier_kind, found)

    def _write_contested(
        self, access: GroupAccess, value: Value, changes: Callable[[], Value]
    ) -> None:
        """Check a write against other threads' writes, and against other lanes of its own."""
        cells, threads = access.cells.array(), access.threads.numbers
        writes = self._writes.stamps_at(cells)
        if writes and np.count_nonzero(writes[0]):
            access.changed = changes()
        else:
            writes = []
        for earlier in writes:
            if (found := access.clock.unordered(earlier, threads)) is not None:
                self._report_pairs(access, "write", earlier, "write", found & access.changed)
                self._report_pairs(
                    access, "write", earlier, "read", found & (earlier & ALSO_READ != 0)
                )
                replaced = self._writes.replaced_at(cells)
                unordered = access.clock.unordered(replaced, threads)
                self._report_pairs(access, "write", replaced, "write", unordered)
                self._report_pairs(access, "write", earlier, "write", found, benign=True)
        kept = self._writes.add(access, cells, writes)
        if kept is None:
            return
        stamps, also_read = access.stamps(), access.event & ALSO_READ
        harmful = shared = kept != stamps
        if not also_read:
            values = np.broadcast_to(value, len(cells))
            harmful = differs(values, values[threads.searchsorted(kept & THREAD_MASK)])
        where = harmful if harmful.any() else shared
        kind: AccessKind = "read" if also_read else "write"
        pairs = cells[where], stamps[where], kind, kept[where]
        self._report(RacingPairs(access.region, *pairs, "write", benign=not harmful.any()))

    def _report_pairs(
        self,
        access: GroupAccess,
        kind: AccessKind,
        earlier: np.ndarray,
        earlier_kind: AccessKind,
        where: np.ndarray | None,
        benign: bool = False,
    ) -> None:
        if where is not None and where.any():
            cells, later = access.cells.array()[where], access.stamps()[where]
            self._report(
                RacingPairs(access.region, cells, earlier[where], earlier_kind, later, kind, benign)
            )

    def _find_own_read(self, write: GroupAccess) -> bool:
        """Whether each thread has read its cell since the last synchronization.

        In `a[i] += 1` the write then stands for the read, which halves the work.
        """
        site, found = self._ordering.site_of, False
        if type(write.event) is np.ndarray:
            return False
        for read in self._reads.latest_pending(_RECENT_READS):
            if read.clock is write.clock and type(read.event) is int and _same_places(read, write):
                found = True
                if site(read.event).line == site(write.event).line:
                    del self._reads.pending[read.key]
                    write.event |= ALSO_READ
        return found

    def _flush_buffered(self, successor: tuple[ArrayHandle, int] | None = None) -> None:
        if self._buffered_thread is not None:
            region, thread = self._buffered_thread
            reads, writes = self._buffered_reads, self._buffered_writes
            self._buffered_thread, self._buffered_reads, self._buffered_writes = None, {}, {}
            if reads:
                events = np.array(list(reads.values()), np.int64)
                self.read(self._buffered_access(region, thread, list(reads), events))
            if writes:
                events, changed, varied = np.array(list(writes.values()), np.int64).T
                access = self._buffered_access(region, thread, list(writes), events)
                self.write(access, None, lambda: changed != 0)
                if (again := varied != 0).any():
                    self._writes.flush()
                    self._writes.note_replaced(access.cells.array()[again], access.stamps()[again])
        self._buffered_thread = successor

    def _buffered_access(
        self, region: ArrayHandle, thread: int, cells: list, events: np.ndarray
    ) -> GroupAccess:
        places = addresses_of(np.array(cells, np.int64), len(cells))
        threads = ThreadSet(np.zeros(len(cells), np.intp), thread)
        return GroupAccess(region, places, threads, events, self._ordering.clock)


def _same_places(first: GroupAccess, second: GroupAccess) -> bool:
    if first.key == second.key:
        return True
    if (first.cells.low, first.cells.high) != (second.cells.low, second.cells.high):
        return False
    return np.array_equal(first.cells.array(), second.cells.array()) and np.array_equal(
        first.threads.numbers, second.threads.numbers
    )


def differs(first: Value, second: Value) -> Value:
    """`!=`, except that all NaNs are equal."""
    if first.dtype.kind not in "fc":
        return first != second
    return (first != second) & ((first == first) | (second == second))
