"""Finds races from who touched each cell, since lock-step execution never shows one in values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.runtime.ordering import ALSO_READ, THREAD_MASK, Ordering
from firstkernel.emulator.trace import AccessKind

_MAX_WAITING_CELLS = 1 << 22
_MAX_WAITING_READS = 256
_MAX_LONE_CELLS = 1 << 15


class Clash(NamedTuple):
    """Pairs of unordered accesses to the same cells, by their stamps."""

    region: Region
    cells: np.ndarray
    earlier: np.ndarray
    earlier_kind: AccessKind
    later: np.ndarray
    later_kind: AccessKind
    #: Both wrote one value, so the order does not matter.
    harmless: bool


class Touch(NamedTuple):
    """One access by many threads, a cell each."""

    region: Region
    cells: np.ndarray
    threads: np.ndarray
    event: Value


class Witnesses:
    """Two stamps a cell: the latest access, and the farthest one that is unordered with it.

    Whatever races with an access that was dropped also races with one of these two.
    """

    def __init__(self, cell_count: int, ordering: Ordering) -> None:
        self.ordering = ordering
        # Zeroed pages cost nothing until they are touched.
        self.latest = np.zeros(cell_count, np.int64)
        self.farthest: np.ndarray | None = None
        #: False while no stamp can be unordered with a new access.
        self.live = False

    def stamps_at(self, cells: np.ndarray) -> list[np.ndarray]:
        if not self.live:
            return []
        return [slot[cells] for slot in (self.latest, self.farthest) if slot is not None]

    def add(self, cells: np.ndarray, stamps: np.ndarray, earlier: list[np.ndarray]) -> Value:
        """Where threads share a cell, returns the stamp that each cell kept; else None."""
        self.live = True
        self.latest[cells] = stamps
        kept = self.latest[cells]
        shared = (kept != stamps).any()
        keepers = kept & THREAD_MASK
        if not shared and (not earlier or self.ordering.unordered(earlier[0], keepers) is None):
            return None
        best, best_distance = np.zeros_like(stamps), 0
        for candidate in (*earlier, stamps) if shared else earlier:
            distance = self.ordering.distance(candidate, keepers)
            best = np.where(distance > best_distance, candidate, best)
            best_distance = np.maximum(distance, best_distance)
        if self.farthest is None:
            self.farthest = np.zeros(len(self.latest), np.int64)
        # Backwards, so that a shared cell keeps its first thread, the farthest from its last.
        self.farthest[cells[::-1].copy()] = best[::-1].copy()
        return kept if shared else None


class Shadow:
    """The accesses to one buffer in one launch."""

    def __init__(self, cell_count: int, ordering: Ordering, report: Callable[[Clash], None]):
        self._ordering, self._report = ordering, report
        self._reads, self._writes, self._atomics = (
            Witnesses(cell_count, ordering) for _ in range(3)
        )
        #: The last write whose value was replaced, or which stood for a read too.
        self._replaced = np.zeros(cell_count, np.int64)
        #: Reads are noted only when a write comes. Most of those in shared memory never are.
        self._waiting_reads: list[Touch] = []
        self._waiting_cells = 0
        #: A thread that runs alone saves up its accesses, to be checked all at once.
        self._lone: tuple[Region, int] | None = None
        self._lone_reads: dict[int, int] = {}
        self._lone_writes: dict[int, tuple[int, bool, bool]] = {}

    def read(self, touch: Touch) -> None:
        self._settle_lone_thread()
        self._check(touch, "read", self._writes, "write")
        self._check(touch, "read", self._atomics, "atomic")
        self._waiting_reads.append(touch)
        self._waiting_cells += len(touch.cells)
        if (
            self._waiting_cells > _MAX_WAITING_CELLS
            or len(self._waiting_reads) > _MAX_WAITING_READS
        ):
            self._note_reads()

    def atomic(self, touch: Touch) -> None:
        self.settle()
        self._check(touch, "atomic", self._reads, "read")
        self._check(touch, "atomic", self._writes, "write")
        self._note(self._atomics, touch)

    def write(self, touch: Touch, changes: Callable[[], Value], lost: Callable[[], Value]) -> None:
        """Check a write. `changes()`: it alters the cell. `lost()`: another lane's value won."""
        self._settle_lone_thread()
        also_read = self._drop_own_reads(touch)
        self._note_reads()
        self._check(touch, "write", self._reads, "read")
        self._check(touch, "write", self._atomics, "atomic")
        stamps = touch.threads + (touch.event | also_read)
        earlier = self._writes.stamps_at(touch.cells)
        if earlier and earlier[0].any():
            self._check_overwrite(touch, earlier, changes())
        kept = self._writes.add(touch.cells, stamps, earlier)
        if kept is not None:
            shared = kept != stamps
            harmful = shared if also_read else shared & lost()
            where = harmful if harmful.any() else shared
            self._report(
                Clash(
                    touch.region,
                    touch.cells[where],
                    stamps[where],
                    "read" if also_read else "write",
                    kept[where],
                    "write",
                    harmless=not harmful.any(),
                )
            )

    def read_alone(self, region: Region, cell: int, thread: int, event: int) -> None:
        if self._lone != (region, thread) or len(self._lone_reads) > _MAX_LONE_CELLS:
            self._settle_lone_thread((region, thread))
        self._lone_reads[cell] = event

    def write_alone(self, region: Region, cell: int, thread: int, event: int, new: bool) -> None:
        if self._lone != (region, thread) or len(self._lone_writes) > _MAX_LONE_CELLS:
            self._settle_lone_thread((region, thread))
        before = self._lone_writes.get(cell)
        changed, varied = (before[1] or new, before[2] or new) if before else (new, False)
        self._lone_writes[cell] = event, changed, varied

    def settle(self) -> None:
        """Catch up, before a synchronization changes what is ordered."""
        self._settle_lone_thread()
        self._note_reads()

    def forget(self) -> None:
        """Everything so far comes before everything to come."""
        self._settle_lone_thread()
        self._waiting_reads, self._waiting_cells = [], 0
        self._reads.live = self._writes.live = self._atomics.live = False

    def _check(
        self, touch: Touch, kind: AccessKind, past: Witnesses, past_kind: AccessKind
    ) -> None:
        for earlier in past.stamps_at(touch.cells):
            found = self._ordering.unordered(earlier, touch.threads)
            self._clash(touch, kind, earlier, past_kind, found)

    def _check_overwrite(self, touch: Touch, writes: list[np.ndarray], changed: Value) -> None:
        for earlier in writes:
            found = self._ordering.unordered(earlier, touch.threads)
            if found is None:
                continue
            was_read = earlier & ALSO_READ != 0
            self._clash(touch, "write", earlier, "write", found & changed)
            self._clash(touch, "write", earlier, "read", found & was_read)
            replaced = self._replaced[touch.cells]
            unordered = self._ordering.unordered(replaced, touch.threads)
            self._clash(touch, "write", replaced, "write", unordered)
            self._clash(touch, "write", earlier, "write", found, harmless=True)
        gone = changed | (writes[0] & ALSO_READ != 0)
        self._replaced[touch.cells[gone]] = writes[0][gone]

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
            cells, later = touch.cells[where], (touch.threads + touch.event)[where]
            self._report(
                Clash(touch.region, cells, earlier[where], earlier_kind, later, kind, harmless)
            )

    def _drop_own_reads(self, write: Touch) -> int:
        """In `a[i] += 1` the write can stand for the read, which halves the work."""
        site = self._ordering.site_of
        others = [
            read
            for read in self._waiting_reads
            if not (
                np.ndim(read.event) == np.ndim(write.event) == 0
                and site(read.event).line == site(write.event).line
                and np.array_equal(read.cells, write.cells)
                and np.array_equal(read.threads, write.threads)
            )
        ]
        dropped = len(others) < len(self._waiting_reads)
        self._waiting_reads = others
        return ALSO_READ if dropped else 0

    def _note_reads(self) -> None:
        for touch in self._waiting_reads:
            self._note(self._reads, touch)
        self._waiting_reads, self._waiting_cells = [], 0

    @staticmethod
    def _note(witnesses: Witnesses, touch: Touch) -> None:
        witnesses.add(touch.cells, touch.threads + touch.event, witnesses.stamps_at(touch.cells))

    def _settle_lone_thread(self, successor: tuple[Region, int] | None = None) -> None:
        if self._lone is not None:
            (region, thread), reads, writes = self._lone, self._lone_reads, self._lone_writes
            self._lone, self._lone_reads, self._lone_writes = None, {}, {}
            if reads:
                cells, events = np.array(list(reads)), np.array(list(reads.values()))
                self.read(Touch(region, cells, np.full(len(cells), thread), events))
            if writes:
                cells, (events, changed, varied) = (
                    np.array(list(writes)),
                    np.array(list(writes.values())).T,
                )
                touch = Touch(region, cells, np.full(len(cells), thread), events)
                self.write(touch, lambda: changed != 0, lambda: False)
                self._replaced[cells[varied != 0]] = events[varied != 0] + thread
        self._lone = successor
