"""Pinned and mapped host memory, which the device accesses asynchronously.

The emulator runs device work at once. So that a missing wait still shows, the device's writes are
staged: they reach the memory only when the host waits, though later device work sees them. A host
write to memory that queued work uses is a hazard, which a checksum reveals at the wait.
"""

import weakref
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from firstkernel import verify
from firstkernel.emulator import wording
from firstkernel.emulator.host import hazards, order
from firstkernel.emulator.runtime.memory import Buffer
from firstkernel.emulator.site import callers_site
from firstkernel.emulator.trace import Finding, Work

#: A buffer is indexed by the pages that it lies on, of the least of these sizes that holds it.
_PAGE_BITS = range(8, 49, 4)
#: A compaction visits each stream, event and staged work. These many bytes for each pay for it.
_BYTES_PER_WAITABLE, _BYTES_PER_WORK = 16 << 10, 256


@dataclass(eq=False)
class _StagedWrite:
    """A device's write that the host can't see yet: `memory[span][where] = values`."""

    span: slice
    where: slice | np.ndarray
    values: np.ndarray

    @classmethod
    def masked(cls, start: int, mask: np.ndarray, values: np.ndarray) -> "_StagedWrite":
        """Return the write of `values` where `mask`, which begins at offset `start`, is true."""
        span = slice(start, start + mask.size)
        return cls(span, mask if 8 * values.size > mask.size else np.flatnonzero(mask), values)

    @property
    def nbytes(self) -> int:
        return self.values.size + (0 if isinstance(self.where, slice) else self.where.nbytes)

    def without(self, overwritten: np.ndarray) -> "_StagedWrite":
        """Return the write less some bytes, given as a mask of the whole buffer."""
        kept = ~overwritten[self.span][self.where]
        if kept.all():
            return self
        mask = np.zeros(self.span.stop - self.span.start, bool)
        mask[self.where] = kept
        return self.masked(self.span.start, mask, self.values[kept])


class HostBuffer(Buffer):
    """One pinned range of host memory, with the device's staged writes to it."""

    in_host_memory = True

    def __init__(self, memory: np.ndarray, cell_bytes: int) -> None:
        super().__init__(memory.size, cell_bytes, initialized=True)
        self.bytes, self.address = memory, memory.ctypes.data
        #: In the order in which they apply.
        self._staged: OrderedDict[Work, list[_StagedWrite]] = OrderedDict()
        #: The bytes that were left by the last compaction, and those staged since.
        self._bytes_kept = self._bytes_added = 0
        #: For each byte, its latest staged value and the number of that write's work, or 0. It is
        #: made only if the device uses the buffer while writes are staged.
        self._overlay: tuple[np.ndarray, np.ndarray] | None = None
        #: The accesses to check at a wait, and for each byte how many of them write it.
        self._checks: dict[hazards.BufferAccess, Finding] = {}
        self._writers: np.ndarray | None = None
        #: What the device's writes have added to each byte during those checks, modulo 256.
        self._committed: np.ndarray | None = None
        bits = next(bits for bits in _PAGE_BITS if memory.size <= 1 << bits)
        ends = self.address, self.address + memory.size
        self._pages = [_pages.setdefault((bits, end >> bits), weakref.WeakSet()) for end in ends]
        for page in self._pages:
            page.add(self)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """`np.asarray(buffer)` keeps the buffer alive, and so its memory pinned."""
        return self.bytes.__array_interface__

    def release(self) -> None:
        for page in self._pages:
            page.discard(self)

    def _span(self, array: np.ndarray) -> slice:
        """Return the buffer's bytes from an array's first to its last."""
        return slice(*(bound - self.address for bound in byte_bounds(array)))

    def writers_of(self, array: np.ndarray) -> Iterator[Work]:
        """Yield the work that has staged a write within an array's span."""
        span = self._span(array)
        for work, writes in self._staged.items():
            if any(each.span.start < span.stop and span.start < each.span.stop for each in writes):
                yield work

    def write_async(self, work: Work, target: np.ndarray, values: np.ndarray) -> None:
        """Stage a copy from the device into a contiguous array in this buffer."""
        contents = np.empty_like(target, subok=False)
        contents[...] = values
        contents, span = contents.ravel("K").view(np.uint8), self._span(target)
        writes = [_StagedWrite(span, slice(None), contents)]
        # With an event kept for each copy none can be dropped, so store only what differs.
        for base in next(reversed(self._staged.values()), [])[:1]:
            if base.values.size == contents.size:
                differs = base.values != contents
                if 32 * np.count_nonzero(differs) < contents.size:
                    writes[0].values = base.values
                    writes.append(_StagedWrite.masked(span.start, differs, contents[differs]))
        self._stage(work, *writes)

    def _stage(self, work: Work, *writes: _StagedWrite) -> None:
        """Hold writes back until the host has waited for the work."""
        if work not in self._staged:
            order.when_waited_for(work, lambda: self._commit(work))
        work.arrived = False
        self._staged.setdefault(work, []).extend(writes)
        self._add_to_overlay(work)
        self._bytes_added += sum(write.nbytes for write in writes)
        visits = _BYTES_PER_WAITABLE * len(order.waitable) + _BYTES_PER_WORK * len(self._staged)
        if self._bytes_added > self._bytes_kept + self.bytes.size + visits:
            self._compact()

    def _add_to_overlay(self, work: Work) -> None:
        if self._overlay:
            values, owners = self._overlay
            for write in self._staged[work]:
                values[write.span][write.where] = write.values
                owners[write.span][write.where] = work.number

    def _compact(self) -> None:
        """Drop the staged bytes that no wait can show, because a later write comes with them."""
        overwritten = np.zeros(self.bytes.size, bool)
        live = [work for work, writes in self._staged.items() if writes]
        for group in order.inseparable(live):
            if len(group) > 1:
                for writes in map(self._staged.__getitem__, group):
                    trimmed = (write.without(overwritten) for write in writes)
                    writes[:] = [write for write in trimmed if write.values.size]
                    for write in writes:
                        overwritten[write.span][write.where] = True
                for write in (write for work in group for write in self._staged[work]):
                    overwritten[write.span][write.where] = False
        self._bytes_kept = sum(write.nbytes for work in live for write in self._staged[work])
        self._bytes_added = 0

    def _commit(self, work: Work) -> None:
        writes, owners = self._staged.pop(work), self._overlay[1] if self._overlay else None
        for write in writes:
            span, where, values = write.span, write.where, write.values
            if owners is not None:
                # Atomics in two streams may be waited for in any order. The later result stands.
                values = np.where(owners[span][where], values, self.bytes[span][where])
            if self._checks:
                if self._committed is None:
                    self._committed = np.zeros(self.bytes.size, np.uint8)
                self._committed[span][where] += values - self.bytes[span][where]
            self.bytes[span][where] = values
        if owners is not None:
            for write in writes:
                owned = owners[write.span]
                owned[write.where] *= owned[write.where] != work.number
        work.arrived = True
        if not self._staged:
            self._overlay, self._bytes_kept, self._bytes_added = None, 0, 0

    @contextmanager
    def device_view(self, array: np.ndarray, writer: Work | None = None) -> Iterator[None]:
        """Apply the staged writes to `array` for a `with` block, then restore the host's view.

        What the block changes is staged as a write by `writer`.
        """
        if self._staged and not self._overlay:
            size = self.bytes.size
            self._overlay = np.zeros(size, np.uint8), np.zeros(size, np.uint32)
            for work in self._staged:
                self._add_to_overlay(work)
        if not self._overlay and not writer:
            yield
            return
        span = self._span(array)
        memory = self.bytes[span]
        seen_by_host = before = memory.copy()
        if self._overlay:
            np.copyto(memory, self._overlay[0][span], where=self._overlay[1][span] != 0)
            before = memory.copy()
        try:
            yield
        finally:
            if writer and (changed := memory != before).any():
                self._stage(writer, _StagedWrite.masked(span.start, changed, memory[changed]))
            memory[:] = seen_by_host

    def check_source_on_wait(self, work: Work, source: np.ndarray) -> None:
        """Warn if the host changes the source of an asynchronous copy before it waits."""
        if source.flags.forc:  # The host may change the gaps of a strided one.
            span = self._span(source)
            access = hazards.BufferAccess(work, "read", np.array([[span.start, span.stop]]))
            self.check_on_wait(access, Finding("changed early", work.site or callers_site()))

    def check_on_wait(self, access: hazards.BufferAccess, finding: Finding) -> None:
        """Report `finding` if, when the host waits, it has changed any of the accessed bytes."""
        checksum = self._checksum(access)

        def compare() -> None:
            if access in self._checks:
                has_changed = self._checksum(access) != checksum
                self._end_check(access)
                if has_changed:
                    _report_once(finding, access.work)

        self._checks[access] = finding
        self._count_writer(access, 1)
        order.when_waited_for(access.work, compare)

    def _checksum(self, access: hazards.BufferAccess) -> int:
        """Return a checksum of the accessed bytes, which only the host's writes change."""
        span, where = access.selection()
        values = self.bytes[span][where]
        if self._committed is not None:
            values = values - self._committed[span][where]
        return zlib.crc32(values.data)

    def _count_writer(self, access: hazards.BufferAccess, change: int) -> None:
        if access.kind != "read":
            if self._writers is None:
                self._writers = np.zeros(self.bytes.size, np.int32)
            span, where = access.selection()
            self._writers[span] += change if isinstance(where, slice) else change * where

    def _end_check(self, access: hazards.BufferAccess) -> Finding:
        finding = self._checks.pop(access)
        if self._checks:
            self._count_writer(access, -1)
        else:
            self._writers = self._committed = None
        return finding

    def check_assignment(self, array: np.ndarray, key: Any) -> None:
        """Report a hazard if the host's write to `array[key]` overlaps a pending kernel write.

        The checksum misses an assignment that stores the old value again.
        """

        def first_bytes(per_byte: np.ndarray) -> np.ndarray:
            offset, size = array.ctypes.data - self.address, per_byte.itemsize
            strides = [stride * size for stride in array.strides]
            return np.ndarray(array.shape, per_byte.dtype, per_byte, offset * size, strides)

        if self._writers is None or array.dtype.names or not first_bytes(self._writers)[key].any():
            return
        assigned = np.zeros(self.bytes.size, bool)
        first_bytes(assigned)[key] = True
        for access in [each for each in self._checks if each.kind != "read"]:
            span, where = access.selection()
            if assigned[span][where].any():
                _report_once(self._end_check(access), access.work)


_pages: weakref.WeakValueDictionary[tuple[int, int], weakref.WeakSet[HostBuffer]]
_pages = weakref.WeakValueDictionary()


def check_assignment(array: np.ndarray, key: Any) -> None:
    if order.has_undelivered_work() and (buffer := buffer_of(array)):
        buffer.check_assignment(array, key)


def _describe_missing_wait(result: np.ndarray, _: np.ndarray) -> str | None:
    """Name the work whose staged writes a result lacks, for `check_close`."""
    if buffer := buffer_of(result):
        works = buffer.writers_of(result)
    else:  # It may have been copied or computed from pinned memory.
        works = (work for work in order.undelivered_work() if not work.arrived)
    return next(map(wording.describe_work, works), None)


verify.missing_wait_finders.append(_describe_missing_wait)


def _report_once(finding: Finding, work: Work) -> None:
    if not work.has_hazard:
        work.has_hazard = True
        hazards.report(finding, work)


def buffer_of(array: np.ndarray) -> HostBuffer | None:
    """Return the pinned buffer that contains an array, or None if its memory is pageable."""
    if _pages and array.size:
        low, high = byte_bounds(array)
        for bits in _PAGE_BITS:
            for buffer in _pages.get((bits, low >> bits), ()):
                if buffer.address <= low and high <= buffer.address + buffer.bytes.size:
                    return buffer
    return None


def pin(array: np.ndarray) -> HostBuffer:
    """Pin the memory of a contiguous array in place."""
    return HostBuffer(np.asarray(array).ravel("K").view(np.uint8), array.itemsize)
