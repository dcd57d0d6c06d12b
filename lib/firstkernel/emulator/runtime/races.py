"""Finds races from who touched each cell, since lock-step execution never shows one in values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.addresses import addresses_of
from firstkernel.emulator.runtime.blocks import Threads
from firstkernel.emulator.runtime.extents import ATOMIC, GUESS, READ, WRITE, Extents
from firstkernel.emulator.runtime.ordering import ALSO_READ, THREAD_MASK, Ordering
from firstkernel.emulator.runtime.witnesses import ArrayHandle, Touch, Witnesses, WriteWitnesses
from firstkernel.emulator.trace import AccessKind

_MAX_LONE_CELLS = 1 << 15
_MAX_BACKLOG_LANES, _LEAST_WEIGHT = 1 << 21, 256
#: How far back a write looks for its threads' read of the same cells.
_RECENT_READS = 8


class Clash(NamedTuple):
    """Pairs of unordered accesses to the same cells, by their stamps."""

    region: ArrayHandle
    cells: np.ndarray
    earlier: np.ndarray
    earlier_kind: AccessKind
    later: np.ndarray
    later_kind: AccessKind
    #: Both wrote one value, so the order does not matter.
    harmless: bool


class Shadow:
    """The accesses to one buffer in one launch.

    The extents clear most of them at a glance. The rest are held against each cell's witnesses.
    """

    def __init__(self, cell_count: int, ordering: Ordering, report: Callable[[Clash], None]):
        self._ordering, self._report = ordering, report
        self._extents = Extents()
        self._reads, self._guesses, self._atomics = (Witnesses(cell_count) for _ in range(3))
        self._writes = WriteWitnesses(cell_count)
        self._pasts: tuple[tuple[int, Witnesses, AccessKind], ...] = (
            (READ, self._reads, "read"),
            (GUESS, self._guesses, "read"),
            (WRITE, self._writes, "write"),
            (ATOMIC, self._atomics, "atomic"),
        )
        #: The reads so far, while there has been nothing else. A tile's end with the next barrier.
        self._backlog: list[Touch] | None = []
        self._backlog_lanes = 0
        #: A thread that runs alone saves up its accesses, to be checked all at once.
        self._lone: tuple[ArrayHandle, int] | None = None
        self._lone_reads: dict[int, int] = {}
        self._lone_writes: dict[int, tuple[int, bool, bool]] = {}

    def read(self, touch: Touch) -> None:
        if self._backlog is None or self._lone:
            self._note(touch, "read", self._reads, READ, WRITE | ATOMIC)
            return
        self._backlog.append(touch)
        self._backlog_lanes += _LEAST_WEIGHT + len(touch.threads.lanes)
        if self._backlog_lanes > _MAX_BACKLOG_LANES:
            self._work_off_backlog()

    def guess(self, touch: Touch) -> None:
        """A read that an atomic swap will check, so that only a plain write races with it."""
        self._note(touch, "read", self._guesses, GUESS, WRITE)

    def atomic(self, touch: Touch) -> None:
        self._note(touch, "atomic", self._atomics, ATOMIC, READ | WRITE)

    def write(self, touch: Touch, value: Value, changes: Callable[[], Value]) -> None:
        """Check a write, before it is made. `changes()`: the lanes that alter their cells."""
        self._settle_lone_thread()
        self._work_off_backlog()
        kinds, foreign = self._extents.claim(touch.cells, touch.threads.serial, WRITE, ~0)
        has_read = bool(kinds & READ) and self._find_own_read(touch)
        if foreign & ~WRITE:
            self._check(touch, "write", foreign & ~WRITE)
        if foreign & WRITE or not touch.cells.gap:
            self._write_contested(touch, value, changes)
            return
        # What races with the thread's earlier writes races with its read, whatever their values.
        if kinds & WRITE and not has_read:
            touch.changed = changes()
        self._writes.add_later(touch, supersedes=has_read)

    def read_alone(self, region: ArrayHandle, cell: int, thread: int, event: int) -> None:
        if self._lone != (region, thread) or len(self._lone_reads) > _MAX_LONE_CELLS:
            self._settle_lone_thread((region, thread))
        self._lone_reads[cell] = event

    def write_alone(
        self, region: ArrayHandle, cell: int, thread: int, event: int, new: bool
    ) -> None:
        if self._lone != (region, thread) or len(self._lone_writes) > _MAX_LONE_CELLS:
            self._settle_lone_thread((region, thread))
        before = self._lone_writes.get(cell)
        changed, varied = (before[1] or new, before[2] or new) if before else (new, False)
        self._lone_writes[cell] = event, changed, varied

    def settle(self) -> None:
        """Catch up, before a synchronization changes what is ordered."""
        self._settle_lone_thread()
        if self._ordering.clock.mate_time is not None:  # that one is changed in place
            self._work_off_backlog()
            for _, witnesses, _ in self._pasts:
                witnesses.catch_up()

    def forget(self) -> None:
        """Everything so far comes before everything to come."""
        self._settle_lone_thread()
        if self._backlog is None:
            self._extents = Extents()
            for _, witnesses, _ in self._pasts:
                witnesses.forget()
        self._backlog, self._backlog_lanes = [], 0

    def _work_off_backlog(self) -> None:
        backlog, self._backlog = self._backlog, None
        for touch in backlog or ():
            self._extents.claim(touch.cells, touch.threads.serial, READ, 0)
            self._reads.add_later(touch)

    def _note(self, touch: Touch, kind: AccessKind, past: Witnesses, bit: int, rivals: int) -> None:
        if self._lone:
            self._settle_lone_thread()
        if self._backlog is not None:
            self._work_off_backlog()
        if foreign := self._extents.claim(touch.cells, touch.threads.serial, bit, rivals)[1]:
            self._check(touch, kind, foreign)
        past.add_later(touch)

    def _check(self, touch: Touch, kind: AccessKind, past_kinds: int) -> None:
        cells = touch.cells.array()
        for bit, past, past_kind in self._pasts:
            for earlier in past.stamps_at(cells) if bit & past_kinds else ():
                found = touch.clock.unordered(earlier, touch.threads.numbers)
                self._clash(touch, kind, earlier, past_kind, found)

    def _write_contested(self, touch: Touch, value: Value, changes: Callable[[], Value]) -> None:
        cells, threads = touch.cells.array(), touch.threads.numbers
        writes = self._writes.stamps_at(cells)
        if writes and np.count_nonzero(writes[0]):
            touch.changed = changes()
        else:
            writes = []
        for earlier in writes:
            if (found := touch.clock.unordered(earlier, threads)) is not None:
                self._clash(touch, "write", earlier, "write", found & touch.changed)
                self._clash(touch, "write", earlier, "read", found & (earlier & ALSO_READ != 0))
                replaced = self._writes.replaced_at(cells)
                unordered = touch.clock.unordered(replaced, threads)
                self._clash(touch, "write", replaced, "write", unordered)
                self._clash(touch, "write", earlier, "write", found, harmless=True)
        kept = self._writes.add(touch, cells, writes)
        if kept is None:
            return
        stamps, also_read = touch.stamps(), touch.event & ALSO_READ
        harmful = shared = kept != stamps
        if not also_read:
            values = np.broadcast_to(value, len(cells))
            harmful = differs(values, values[threads.searchsorted(kept & THREAD_MASK)])
        where = harmful if harmful.any() else shared
        kind: AccessKind = "read" if also_read else "write"
        pairs = cells[where], stamps[where], kind, kept[where]
        self._report(Clash(touch.region, *pairs, "write", harmless=not harmful.any()))

    def _clash(
        self,
        touch: Touch,
        kind: AccessKind,
        earlier: np.ndarray,
        earlier_kind: AccessKind,
        where: np.ndarray | None,
        harmless: bool = False,
    ) -> None:
        if where is not None and where.any():
            cells, later = touch.cells.array()[where], touch.stamps()[where]
            self._report(
                Clash(touch.region, cells, earlier[where], earlier_kind, later, kind, harmless)
            )

    def _find_own_read(self, write: Touch) -> bool:
        """Whether each thread has read its cell since the last synchronization.

        In `a[i] += 1` the write then stands for the read, which halves the work.
        """
        site, found = self._ordering.site_of, False
        if type(write.event) is np.ndarray:
            return False
        for read in self._reads.latest_waiting(_RECENT_READS):
            if read.clock is write.clock and type(read.event) is int and _same_places(read, write):
                found = True
                if site(read.event).line == site(write.event).line:
                    del self._reads.waiting[read.key]
                    write.event |= ALSO_READ
        return found

    def _settle_lone_thread(self, successor: tuple[ArrayHandle, int] | None = None) -> None:
        if self._lone is not None:
            (region, thread), reads, writes = self._lone, self._lone_reads, self._lone_writes
            self._lone, self._lone_reads, self._lone_writes = None, {}, {}
            if reads:
                events = np.array(list(reads.values()), np.int64)
                self.read(self._lone_touch(region, thread, list(reads), events))
            if writes:
                events, changed, varied = np.array(list(writes.values()), np.int64).T
                touch = self._lone_touch(region, thread, list(writes), events)
                self.write(touch, None, lambda: changed != 0)
                if (again := varied != 0).any():
                    self._writes.catch_up()
                    self._writes.note_replaced(touch.cells.array()[again], touch.stamps()[again])
        self._lone = successor

    def _lone_touch(
        self, region: ArrayHandle, thread: int, cells: list, events: np.ndarray
    ) -> Touch:
        places = addresses_of(np.array(cells, np.int64), len(cells))
        threads = Threads(np.zeros(len(cells), np.intp), thread)
        return Touch(region, places, threads, events, self._ordering.clock)


def _same_places(first: Touch, second: Touch) -> bool:
    if first.key == second.key:
        return True
    if (first.cells.low, first.cells.high) != (second.cells.low, second.cells.high):
        return False
    return np.array_equal(first.cells.array(), second.cells.array()) and np.array_equal(
        first.threads.numbers, second.threads.numbers
    )


def differs(first: Value, second: Value) -> Value:
    """`!=`, except that one NaN is as good as another."""
    if first.dtype.kind not in "fc":
        return first != second
    return (first != second) & ((first == first) | (second == second))
