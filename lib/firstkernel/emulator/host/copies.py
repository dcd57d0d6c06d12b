"""Copies, in their streams. Each returns at once or waits for the device, as it does on a card.

Either side is the elements, with their buffer. That of ordinary, pageable host memory is None.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import settings
from firstkernel.emulator.host import hazards, order, pinned
from firstkernel.emulator.host.streams import Stream, queue_of, wait_for
from firstkernel.emulator.runtime.memory import Buffer
from firstkernel.emulator.trace import Work


class Side(NamedTuple):
    elements: np.ndarray
    buffer: Buffer | None

    def seen_by_device(self, writer: Work | None = None) -> AbstractContextManager[None]:
        if isinstance(self.buffer, pinned.HostBuffer) and self.elements.size:
            return self.buffer.as_the_device_sees(self.elements, writer)
        return nullcontext()


def on_host(elements: np.ndarray) -> Side:
    return Side(elements, pinned.buffer_of(elements))


def to_device(target: Side, host: np.ndarray, stream: object, hidden: bool) -> None:
    queue, source = queue_of(stream), on_host(host)
    work = order.submit(queue, "to_device", nbytes=target.elements.nbytes)
    settings.log_copy("to_device", work.nbytes, hidden)
    _copy(work, target, source)
    if not isinstance(stream, Stream):
        wait_for(queue)
    elif isinstance(source.buffer, pinned.HostBuffer):
        source.buffer.watch_source(work, host)


def to_host(host: np.ndarray, source: Side, stream: object, hidden: bool) -> None:
    queue, target = queue_of(stream), on_host(host)
    work = order.submit(queue, "to_host", nbytes=source.elements.nbytes)
    settings.log_copy("to_host", work.nbytes, hidden)
    _note(work, target, source)
    # Only pinned memory can be filled while the host goes on.
    if isinstance(stream, Stream) and isinstance(target.buffer, pinned.HostBuffer):
        with source.seen_by_device():
            target.buffer.write(work, host, source.elements)
        return
    wait_for(queue)
    host[...] = source.elements


def on_device(target: Side, source: Side, stream: object) -> None:
    work = order.submit(queue_of(stream), "on_device", nbytes=target.elements.nbytes)
    if isinstance(source.buffer, pinned.HostBuffer) and work.nbytes:
        source.buffer.watch_source(work, source.elements)
    _copy(work, target, source)


def _copy(work: Work, target: Side, source: Side) -> None:
    _note(work, target, source)
    with source.seen_by_device(), target.seen_by_device(writer=work):
        target.elements[...] = source.elements


def _note(work: Work, target: Side, source: Side) -> None:
    if source.buffer:
        hazards.note_copy(work, "read", source.buffer, source.elements)
    if target.buffer:
        hazards.note_copy(work, "write", target.buffer, target.elements)
