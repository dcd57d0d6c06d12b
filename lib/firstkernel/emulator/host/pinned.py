"""Pinned and mapped host memory, which the device accesses asynchronously.

The emulator runs device work at once. So that a missing wait still shows, the device's writes are
staged: they reach the memory only when the host waits, though later device work sees them. A host
write to memory that queued work uses is a hazard, which a checksum reveals at the wait.
"""

import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from firstkernel.emulator.host import hazards, order
from firstkernel.emulator.runtime.memory import Buffer
from firstkernel.emulator.site import callers_site
from firstkernel.emulator.trace import Finding, Work


@dataclass(eq=False)
class _StagedWrite:
    """Bytes that the device has written, from offset `start`, and that the host can't see yet."""

    start: int
    contents: np.ndarray
    #: A mask of the bytes that were written, or True for all.
    where: np.ndarray | bool

    def apply_to(self, target: np.ndarray, start: int) -> None:
        """Write the part that overlaps `target`, which begins at offset `start` in the buffer."""
        low = max(start, self.start)
        high = min(start + target.size, self.start + self.contents.size)
        overlap = slice(low - self.start, high - self.start)
        where = self.where if isinstance(self.where, bool) else self.where[overlap]
        np.copyto(target[low - start : high - start], self.contents[overlap], where=where)


class HostBuffer(Buffer):
    """One pinned range of host memory, with the device's staged writes to it."""

    def __init__(self, memory: np.ndarray, cell_bytes: int) -> None:
        super().__init__(memory.size, cell_bytes, initialized=True)
        self.bytes = memory
        self._staged: list[_StagedWrite] = []
        _pinned_buffers.add(self)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """`np.asarray(buffer)` keeps the buffer alive, and so its memory pinned."""
        return self.bytes.__array_interface__

    def release(self) -> None:
        _pinned_buffers.discard(self)

    def _span(self, array: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the buffer's bytes from an array's first to its last, and their offset."""
        low, high = (bound - self.bytes.ctypes.data for bound in byte_bounds(array))
        return self.bytes[low:high], low

    def _stage(self, work: Work, staged: _StagedWrite) -> None:
        """Hold a write back until the host has waited for the work."""

        def commit() -> None:
            self._staged.remove(staged)
            staged.apply_to(self.bytes, 0)
            work.arrived = True

        work.arrived = False
        self._staged.append(staged)
        order.when_waited_for(work, commit)

    def write_async(self, work: Work, target: np.ndarray, values: np.ndarray) -> None:
        """Stage a copy from the device into a contiguous array in this buffer."""
        contents = np.empty_like(target, subok=False)
        contents[...] = values
        staged = _StagedWrite(self._span(target)[1], contents.ravel("K").view(np.uint8), True)
        self._stage(work, staged)

    def check_source_on_wait(self, work: Work, source: np.ndarray) -> None:
        """Warn if the host changes the source of an asynchronous copy before it waits."""
        span, start = self._span(source)
        # A staged write would change the checksum too, as would the gaps of a strided source.
        if source.flags.forc and not any(self._overlapping(start, span.size)):
            access = hazards.BufferAccess(work, "read", np.array([[start, start + span.size]]))
            self.check_on_wait(
                access, self.bytes, Finding("changed early", work.site or callers_site())
            )

    def snapshot(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Return the buffer with only these arrays' bytes filled in. The zeros take no memory."""
        copy = np.zeros(self.bytes.size, np.uint8)
        for span, start in map(self._span, arrays):
            copy[start : start + span.size] = span
        return copy

    def check_on_wait(
        self, access: hazards.BufferAccess, original: np.ndarray, finding: Finding
    ) -> None:
        """Report `finding` if, when the host waits, the accessed bytes differ from `original`."""
        checksum = zlib.crc32(access.bytes_of(original).data)

        def compare() -> None:
            _pending_kernel_writes.pop(access, None)
            if zlib.crc32(access.bytes_of(self.bytes).data) != checksum:
                _report_once(finding, access.work)

        if access.kind != "read":
            _pending_kernel_writes[access] = self, finding
        order.when_waited_for(access.work, compare)

    def _overlapping(self, start: int, size: int) -> Iterator[_StagedWrite]:
        return (
            each
            for each in self._staged
            if each.start < start + size and start < each.start + each.contents.size
        )

    @contextmanager
    def device_view(self, array: np.ndarray, writer: Work | None = None) -> Iterator[None]:
        """Apply the staged writes to `array` for a `with` block, then restore the host's view.

        What the block changes is staged as a write by `writer`.
        """
        span, start = self._span(array)
        earlier = list(self._overlapping(start, span.size))
        if not earlier and not writer:
            yield
            return
        seen_by_host = before = span.copy()
        for staged in earlier:
            staged.apply_to(span, start)
        if earlier:
            before = span.copy()
        try:
            yield
        finally:
            if writer and (changed := span != before).any():
                self._stage(writer, _StagedWrite(start, span.copy(), changed))
            span[:] = seen_by_host


_pinned_buffers: weakref.WeakSet[HostBuffer] = weakref.WeakSet()
#: The kernels' writes to mapped memory that the host has not waited for.
_pending_kernel_writes: dict[hazards.BufferAccess, tuple[HostBuffer, Finding]] = {}


def check_assignment(array: np.ndarray, key: Any) -> None:
    """Report a hazard if the host's write to `array[key]` overlaps a pending kernel write.

    The checksum in `check_on_wait` misses an assignment that stores the old value again.
    """
    if not _pending_kernel_writes or array.dtype.names or not (buffer := buffer_of(array)):
        return
    queued = {
        access: finding
        for access, (owner, finding) in _pending_kernel_writes.items()
        if owner is buffer
    }
    if not queued:
        return
    assigned = np.zeros(buffer.bytes.size, bool)  # marks each element's first byte
    offset = array.ctypes.data - buffer.bytes.ctypes.data
    np.ndarray(array.shape, bool, assigned, offset, array.strides)[key] = True
    for access, finding in queued.items():
        if not access.work.has_hazard and access.bytes_of(assigned).any():
            _report_once(finding, access.work)


def _report_once(finding: Finding, work: Work) -> None:
    if not work.has_hazard:
        work.has_hazard = True
        hazards.report(finding, work)


def buffer_of(array: np.ndarray) -> HostBuffer | None:
    """Return the pinned buffer that contains an array, or None if its memory is pageable."""
    if _pinned_buffers and array.size:
        low, high = byte_bounds(array)
        for buffer in _pinned_buffers:
            start = buffer.bytes.ctypes.data
            if start <= low and high <= start + buffer.bytes.size:
                return buffer
    return None


def pin(array: np.ndarray) -> HostBuffer:
    """Pin the memory of a contiguous array in place."""
    return HostBuffer(np.asarray(array).ravel("K").view(np.uint8), array.itemsize)
