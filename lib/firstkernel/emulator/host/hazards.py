"""Finds hazards between streams: unordered work that accesses the same bytes, in conflict.

Two accesses conflict unless both read or both are atomic. Each buffer has a history of recent
accesses of each kind, and `order`'s vector clocks say which of them happen before a new one.
"""

import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstkernel.emulator import wording
from firstkernel.emulator.host import order
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.observer import MemoryEvent, Observer
from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.site import warn
from firstkernel.emulator.trace import AccessKind, Finding, Work

#: Bounds on one stream's part of a history, in case the host never waits.
_MAX_ACCESSES, _MAX_RANGES = 1024, 1 << 22
_interned_ranges: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


@dataclass(eq=False)
class BufferAccess:
    """The bytes of one buffer that a piece of work reads, writes or updates atomically."""

    work: Work
    kind: AccessKind
    #: Sorted half-open byte ranges, as rows of (start, stop). Equal ones are the same object.
    ranges: np.ndarray
    #: The kernel's name for the array.
    name: str = ""

    def __post_init__(self) -> None:
        known = _interned_ranges.setdefault(hash(self.ranges.tobytes()), self.ranges)
        if known is not self.ranges and np.array_equal(known, self.ranges):
            self.ranges = known

    def selection(self) -> tuple[slice, slice | np.ndarray]:
        """Return `span` and `where`, such that `memory[span][where]` is the accessed bytes."""
        edges = self.ranges.ravel()
        span = slice(edges[0], edges[-1])
        if len(self.ranges) == 1:
            return span, slice(None)
        return span, np.repeat(np.arange(edges.size - 1) % 2 == 0, np.diff(edges).astype(np.intp))


class _AccessTree:
    """A bounding volume hierarchy: some accesses, split in halves by address as a search needs.

    A search skips each subtree that is elsewhere in the buffer, or that happens before the access.
    """

    def __init__(self, accesses: list[BufferAccess], parts: Sequence["_AccessTree"] = ()) -> None:
        self.accesses = accesses
        #: The union of the ranges, the join of the clocks, and the number of the latest work.
        self.ranges, self.clock = accesses[0].ranges, accesses[0].work.clock
        self.latest: int
        if len(accesses) == 1:
            self.latest = accesses[0].work.number
        else:
            a, b = parts or self.halves
            self.ranges, self.clock = _union(a.ranges, b.ranges), a.clock | b.clock
            self.latest = max(a.latest, b.latest)

    @cached_property
    def halves(self) -> list["_AccessTree"]:
        ordered = sorted(self.accesses, key=lambda access: access.ranges.item(0))
        middle = len(ordered) // 2
        return [_AccessTree(ordered[:middle]), _AccessTree(ordered[middle:])]

    def conflicts(self, access: BufferAccess, since: int) -> Iterator[tuple[BufferAccess, int]]:
        """Yield the unordered accesses after work `since` that overlap, with their first byte."""
        byte = _first_shared_byte(access.ranges, self.ranges) if self.latest > since else None
        if byte is None or access.work.clock.covers(self.clock):
            return
        if len(self.accesses) == 1:
            yield self.accesses[0], byte
        else:
            for half in self.halves:
                yield from half.conflicts(access, since)


class _History:
    """One buffer's accesses of one kind, oldest first, with which later work may still conflict."""

    def __init__(self) -> None:
        self._accesses: list[BufferAccess] = []
        #: Over the first `_indexed` accesses. Trees of one size merge, as in a binary counter.
        self._trees: list[_AccessTree] = []
        self._indexed = 0
        #: By stream and ranges. Whatever conflicts with an older, equal access does so with this.
        self._latest: dict[tuple[int | None, int], BufferAccess] = {}
        self._room = 4

    def latest_like(self, access: BufferAccess) -> BufferAccess | None:
        return self._latest.get((access.work.stream, id(access.ranges)))

    def add(self, access: BufferAccess) -> None:
        self._accesses.append(access)
        self._latest[access.work.stream, id(access.ranges)] = access
        self._room -= _weight(access)
        if self._room < 0:
            self._evict()

    def _evict(self) -> None:
        """Drop what is obsolete or over the bounds. The next time is when the size has doubled."""
        past, kept = order.common_past(), []
        counts, ranges = Counter[int | None](), Counter[int | None]()
        for access in reversed(self._accesses):
            stream = access.work.stream
            has_room = counts[stream] < _MAX_ACCESSES and ranges[stream] <= _MAX_RANGES
            if has_room and self.latest_like(access) is access and not access.work.is_within(past):
                ranges[stream] += len(access.ranges) if counts[stream] else 0
                counts[stream] += 1
                kept.append(access)
        self._accesses, self._room = kept[::-1], 4 + sum(map(_weight, kept))
        self._trees, self._indexed = [], 0
        self._latest = {(each.work.stream, id(each.ranges)): each for each in kept}

    def first_conflict(self, access: BufferAccess, since: int) -> tuple[BufferAccess, int] | None:
        trees = self._trees
        for added in self._accesses[self._indexed :]:
            trees.append(_AccessTree([added]))
            while len(trees) > 1 and len(trees[-2].accesses) == len(trees[-1].accesses):
                trees[-2:] = [_AccessTree(trees[-2].accesses + trees[-1].accesses, trees[-2:])]
        self._indexed = len(self._accesses)
        found = (conflict for tree in trees for conflict in tree.conflicts(access, since))
        return next((each for each in found if self.latest_like(each[0]) is each[0]), None)


def _weight(access: BufferAccess) -> int:
    return 1 + len(access.ranges) * _MAX_ACCESSES // _MAX_RANGES


def _first_shared_byte(new: np.ndarray, old: np.ndarray) -> int | None:
    if new[0, 0] >= old[-1, 1] or old[0, 0] >= new[-1, 1]:
        return None
    nearest = np.minimum(old[:, 1].searchsorted(new[:, 0], "right"), len(old) - 1)
    starts = np.maximum(new[:, 0], old[nearest, 0])
    shared = starts[starts < np.minimum(new[:, 1], old[nearest, 1])]
    return int(shared[0]) if len(shared) else None


def _union(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a is b:
        return a
    starts, stops = np.sort(np.concatenate([a, b]).T, kind="stable")
    gaps = np.concatenate([[True], starts[1:] > stops[:-1], [True]])
    # Each column is contiguous, so that a binary search need not copy it.
    return np.array([starts[gaps[:-1]], stops[gaps[1:]]]).T


_histories: weakref.WeakKeyDictionary[Buffer, dict[AccessKind, _History]]
_histories = weakref.WeakKeyDictionary()


def needs_hazard_tracking(work: Work) -> bool:
    """Whether race checks are on and the work is outside the default stream, which is ordered."""
    return bool(work.stream) and "race" in current_settings().checks


def track_copy(work: Work, kind: AccessKind, buffer: Buffer, elements: np.ndarray) -> None:
    """Record a copy's access to a buffer, and report its hazard if it has one."""
    if not needs_hazard_tracking(work) or not elements.size:
        return
    starts, size = np.array([elements.ctypes.data - buffer.bytes.ctypes.data], np.int64), 0
    if elements.flags.forc:
        size = elements.nbytes
    else:
        for length, stride in zip(elements.shape, elements.strides, strict=True):
            starts = np.add.outer(starts, np.arange(length, dtype=np.int64) * stride)
        starts, size = np.unique(starts), elements.itemsize
    access = BufferAccess(work, kind, np.stack([starts, starts + size], axis=1))
    for earlier, _ in _check_and_record(buffer, access):
        report(_finding(access, earlier, earlier.name), earlier.work)


class FootprintRecorder(Observer):
    """Records which cells of global memory a launch accesses."""

    allows_fast_paths = True

    def __init__(self, work: Work) -> None:
        self._work = work
        self._touched: dict[tuple[Region, AccessKind], tuple[np.ndarray, int, int]] = {}

    def access(self, event: MemoryEvent) -> None:
        group, region, address = event.group, event.view.region, event.address
        key, outside = (region, event.operation.kind), event.outside
        if region.space != "global":
            return
        address = np.atleast_1d(address) if outside is None else group.broadcast(address)[~outside]
        if not address.size:
            return
        count = region.buffer.cell_count
        touched, low, high = self._touched.get(key) or (np.zeros(count, bool), count, 0)
        for cells in region.cells(address):
            touched[cells] = True
            low, high = min(low, int(cells.min())), max(high, int(cells.max()) + 1)
        self._touched[key] = touched, low, high

    def accesses(self) -> Iterator[tuple[Region, BufferAccess]]:
        for (region, kind), (touched, low, high) in self._touched.items():
            edges = np.flatnonzero(np.diff(touched[low:high], prepend=False, append=False))
            ranges = (edges.astype(np.int64).reshape(-1, 2) + low) * region.buffer.cell_bytes
            yield region, BufferAccess(self._work, kind, ranges, region.name)


def track_launch(accesses: Iterable[tuple[Region, BufferAccess]]) -> Iterator[Finding]:
    """Record a launch's accesses, and yield its hazard if it has one."""
    for region, access in accesses:
        for earlier, byte in _check_and_record(region.buffer, access):
            (index,) = region.index_of(np.array([byte // region.dtype.itemsize]))
            yield _finding(access, earlier, region.name, tuple(map(int, index)))


def _check_and_record(buffer: Buffer, access: BufferAccess) -> list[tuple[BufferAccess, int]]:
    """Add an access to the history. Return the first earlier one in conflict, with the byte.

    The list is empty if there is none, or if this work already has a hazard.
    """
    work, histories = access.work, _histories.setdefault(buffer, defaultdict(_History))
    own = histories[access.kind]
    # If the stream made the same access before with no hazard, only later work can conflict.
    same = own.latest_like(access)
    since = same.work.number if same and not same.work.has_hazard else 0
    found = [
        conflict
        for kind, history in histories.items()
        if not (work.has_hazard or kind == access.kind != "write")
        and (conflict := history.first_conflict(access, since))
    ]
    found = sorted(found, key=lambda conflict: conflict[0].work.number)[:1]
    for earlier, _ in found:
        work.has_hazard = earlier.work.has_hazard = True
    own.add(access)
    return found


def _finding(
    access: BufferAccess, earlier: BufferAccess, name: str, index: tuple[int, ...] = ()
) -> Finding:
    assert access.work.site is not None
    facts = {"work": (earlier.work, access.work), "kinds": (earlier.kind, access.kind)}
    return Finding("two streams", access.work.site, name, index, facts=facts)


def report(finding: Finding, work: Work) -> None:
    """Issue a warning, or under `watch` log it. A launch's trace gets it too."""
    finding.message = wording.warning_message(finding)
    if work.trace:
        work.trace.suspicions.append(finding)
        work.trace.warnings.append(finding.message)
    if log := current_settings().log:
        log.suspicions.append(finding)
    elif "race" in current_settings().checks:
        warn(finding.message, finding.site)
