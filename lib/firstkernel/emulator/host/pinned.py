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

from firstkernel.emulator.host import order, overlaps
from firstkernel.emulator.runtime.memory import Buffer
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
        if work.site is None or any(self._overlapping(start, stretch.size)):
            return
        use = overlaps.Use(work, "read", np.array([[start, start + stretch.size]]))
        self.watch(use, self.bytes, Finding("changed early", work.site))

    def watch(self, use: overlaps.Use, found: np.ndarray, finding: Finding) -> None:
        """Report it if, by the host's wait, these bytes are no longer as the work `found` them."""
        checksum = zlib.crc32(use.bytes_of(found).data)

        def compare() -> None:
            if zlib.crc32(use.bytes_of(self.bytes).data) != checksum and not use.work.clashed:
                use.work.clashed = True
                overlaps.report(finding, use.work)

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
