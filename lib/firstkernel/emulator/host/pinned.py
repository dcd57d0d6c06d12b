"""Host memory that the device uses behind the host's back: pinned, or mapped.

What the device writes there is held back until the host waits for it. Later work on the device
sees it at once.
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
class _Delivery:
    start: int
    contents: np.ndarray
    #: Which of those bytes were written.
    where: np.ndarray | bool

    def put_into(self, target: np.ndarray, start: int) -> None:
        """Write the part that overlaps these bytes, which begin at `start` in the buffer."""
        low = max(start, self.start)
        high = min(start + target.size, self.start + self.contents.size)
        mine = slice(low - self.start, high - self.start)
        where = self.where if isinstance(self.where, bool) else self.where[mine]
        np.copyto(target[low - start : high - start], self.contents[mine], where=where)


class HostBuffer(Buffer):
    def __init__(self, memory: np.ndarray, cell_bytes: int) -> None:
        super().__init__(memory.size, cell_bytes, initialized=True)
        self.bytes = memory
        self._on_the_way: list[_Delivery] = []
        _locked.add(self)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """`np.asarray(buffer)` keeps the buffer alive, and so its memory pinned."""
        return self.bytes.__array_interface__

    def release(self) -> None:
        _locked.discard(self)

    def _stretch(self, array: np.ndarray) -> tuple[np.ndarray, int]:
        low, high = (bound - self.bytes.ctypes.data for bound in byte_bounds(array))
        return self.bytes[low:high], low

    def _send(self, work: Work, delivery: _Delivery) -> None:
        def arrive() -> None:
            self._on_the_way.remove(delivery)
            delivery.put_into(self.bytes, 0)
            work.arrived = True

        work.arrived = False
        self._on_the_way.append(delivery)
        order.when_waited_for(work, arrive)

    def write(self, work: Work, target: np.ndarray, values: np.ndarray) -> None:
        """Copy from the device into a contiguous array in this buffer."""
        contents = np.empty_like(target, subok=False)
        contents[...] = values
        delivery = _Delivery(self._stretch(target)[1], contents.ravel("K").view(np.uint8), True)
        self._send(work, delivery)

    def watch_source(self, work: Work, source: np.ndarray) -> None:
        """Warn if the host changes what the device has yet to copy."""
        stretch, start = self._stretch(source)
        if source.flags.forc and not any(self._overlapping(start, stretch.size)):
            use = hazards.Use(work, "read", np.array([[start, start + stretch.size]]))
            self.watch(use, self.bytes, Finding("changed early", work.site or callers_site()))

    def snapshot(self, arrays: list[np.ndarray]) -> np.ndarray:
        """As long as the buffer, which may be huge, but with these arrays' bytes alone."""
        copy = np.zeros(self.bytes.size, np.uint8)
        for stretch, start in map(self._stretch, arrays):
            copy[start : start + stretch.size] = stretch
        return copy

    def watch(self, use: hazards.Use, found: np.ndarray, finding: Finding) -> None:
        """Report it if, by the host's wait, these bytes are no longer as the work `found` them."""
        checksum = zlib.crc32(use.bytes_of(found).data)

        def compare() -> None:
            _queued_writes.pop(use, None)
            if zlib.crc32(use.bytes_of(self.bytes).data) != checksum:
                _report_once(finding, use.work)

        if use.kind != "read":
            _queued_writes[use] = self, finding
        order.when_waited_for(use.work, compare)

    def _overlapping(self, start: int, size: int) -> Iterator[_Delivery]:
        return (
            each
            for each in self._on_the_way
            if each.start < start + size and start < each.start + each.contents.size
        )

    @contextmanager
    def as_the_device_sees(self, array: np.ndarray, writer: Work | None = None) -> Iterator[None]:
        """For the block, the array has all that is on its way. What changes is sent likewise."""
        stretch, start = self._stretch(array)
        earlier = list(self._overlapping(start, stretch.size))
        if not earlier and not writer:
            yield
            return
        seen_by_host = before = stretch.copy()
        for delivery in earlier:
            delivery.put_into(stretch, start)
        if earlier:
            before = stretch.copy()
        try:
            yield
        finally:
            if writer and (changed := stretch != before).any():
                self._send(writer, _Delivery(start, stretch.copy(), changed))
            stretch[:] = seen_by_host


_locked: weakref.WeakSet[HostBuffer] = weakref.WeakSet()
#: The kernels' writes to mapped memory that the host has not waited for.
_queued_writes: dict[hazards.Use, tuple[HostBuffer, Finding]] = {}


def note_assignment(array: np.ndarray, key: Any) -> None:
    """The host has set `array[key]`. No checksum shows that if it has put back the old value."""
    if not _queued_writes or array.dtype.names or not (buffer := buffer_of(array)):
        return
    queued = {use: finding for use, (its, finding) in _queued_writes.items() if its is buffer}
    if not queued:
        return
    assigned = np.zeros(buffer.bytes.size, bool)  # marks each element's first byte
    offset = array.ctypes.data - buffer.bytes.ctypes.data
    np.ndarray(array.shape, bool, assigned, offset, array.strides)[key] = True
    for use, finding in queued.items():
        if not use.work.clashed and use.bytes_of(assigned).any():
            _report_once(finding, use.work)


def _report_once(finding: Finding, work: Work) -> None:
    if not work.clashed:
        work.clashed = True
        hazards.report(finding, work)


def buffer_of(array: np.ndarray) -> HostBuffer | None:
    """The pinned memory that an array lies in. None for ordinary, pageable memory."""
    if _locked and array.size:
        low, high = byte_bounds(array)
        for buffer in _locked:
            start = buffer.bytes.ctypes.data
            if start <= low and high <= start + buffer.bytes.size:
                return buffer
    return None


def lock(array: np.ndarray) -> HostBuffer:
    """Pin the memory of a contiguous array, where it is."""
    return HostBuffer(np.asarray(array).ravel("K").view(np.uint8), array.itemsize)
