"""Finds hazards between streams: unordered work that accesses the same bytes, in conflict.

Two accesses conflict unless both read or both are atomic. Each buffer has a history of recent
accesses for each stream, and `order`'s vector clocks say which of them happen before a new one.
"""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from firstkernel.emulator import wording
from firstkernel.emulator.host import order
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.observer import MemoryEvent, Observer
from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.site import warn
from firstkernel.emulator.trace import AccessKind, Clock, Finding, Work

#: Bounds on the history of one buffer in one stream, in case the host never waits.
_MAX_ACCESSES, _MAX_RANGES = 1024, 1 << 22


@dataclass(frozen=True, eq=False)
class BufferAccess:
    """The bytes of one buffer that a piece of work reads, writes or updates atomically."""

    work: Work
    kind: AccessKind
    #: Sorted half-open byte ranges, as rows of (start, stop).
    ranges: np.ndarray
    #: The kernel's name for the array.
    name: str = ""

    def first_conflict(self, earlier: "BufferAccess") -> int | None:
        """Return the offset of the first byte on which the two accesses conflict, or None."""
        compatible = self.kind == earlier.kind != "write"
        new, old = self.ranges, earlier.ranges
        if compatible or new[0, 0] >= old[-1, 1] or old[0, 0] >= new[-1, 1]:
            return None
        nearest = np.searchsorted(old[:, 1], new[:, 0], "right").clip(max=len(old) - 1)
        starts = np.maximum(new[:, 0], old[nearest, 0])
        shared = starts[starts < np.minimum(new[:, 1], old[nearest, 1])]
        return int(shared[0]) if len(shared) else None

    def bytes_of(self, memory: np.ndarray) -> np.ndarray:
        """Select the accessed bytes from an array that is as long as the buffer."""
        edges = self.ranges.ravel()
        span = memory[edges[0] : edges[-1]]
        if len(self.ranges) == 1:
            return span
        return span[np.repeat(np.arange(edges.size - 1) % 2 == 0, np.diff(edges).astype(np.intp))]


#: For each buffer and stream, the accesses with which later work may still conflict.
_history: weakref.WeakKeyDictionary[Buffer, dict[int | None, dict[tuple, BufferAccess]]]
_history = weakref.WeakKeyDictionary()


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
    work, streams, common_past = access.work, _history.setdefault(buffer, {}), order.common_past()
    found: list[tuple[BufferAccess, int]] = []
    for stream, accesses in list(streams.items()):
        for key, earlier in list(accesses.items()) if stream != work.stream else ():
            if earlier.work.is_within(common_past):
                del accesses[key]
            elif work.has_hazard or earlier.work.is_within(work.clock):
                continue
            elif (byte := access.first_conflict(earlier)) is not None:
                work.has_hazard = earlier.work.has_hazard = True
                found.append((earlier, byte))
        if not accesses:
            del streams[stream]
    _record(streams.setdefault(work.stream, {}), access, common_past)
    return found


def _record(accesses: dict[tuple, BufferAccess], access: BufferAccess, common_past: Clock) -> None:
    """Append an access to one stream's history, and evict what is obsolete or over the bounds."""
    # Drop an equal, older access: any new work that conflicts with it also conflicts with this.
    key = access.kind, hash(access.ranges.tobytes())
    accesses.pop(key, None)
    ranges = sum(len(each.ranges) for each in accesses.values())
    for oldest, earlier in list(accesses.items()):
        has_room = len(accesses) < _MAX_ACCESSES and ranges <= _MAX_RANGES
        if has_room and not earlier.work.is_within(common_past):
            break
        ranges -= len(accesses.pop(oldest).ranges)
    accesses[key] = access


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
