"""Streams and events. The emulator finishes each call at once, so there is nothing to wait for."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from firstkernel.errors import CudaError


class Stream:
    def synchronize(self) -> None:
        """Wait for the stream's work."""

    @contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self

    def add_callback(self, callback: Callable[[Stream, int, Any], None], arg: Any = None) -> None:
        callback(self, 0, arg)


def is_stream(thing: object) -> bool:
    """The emulator's, Numba's, or 0 or None for the default one."""
    default = thing is None or (isinstance(thing, int) and thing == 0)
    return default or isinstance(thing, Stream) or type(thing).__name__.endswith("Stream")


class Event:
    """Reads the host's clock: its times are the emulator's, and say nothing about a GPU."""

    def __init__(self, timing: bool = True) -> None:
        self._timing = timing
        self._seconds: float | None = None

    def record(self, stream: object = 0) -> None:
        self._seconds = time.perf_counter() if self._timing else None

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        """Wait for the work before the event."""

    def wait(self, stream: object = 0) -> None:
        """Make the stream wait for the event."""

    def elapsed_time(self, evtend: Event) -> float:
        """Milliseconds from this event to that one."""
        if self._seconds is None or evtend._seconds is None:
            raise CudaError(
                "an event has no time: it was never recorded, or was made with timing=False.\n"
                "Fix: call .record() on both events first."
            )
        return (evtend._seconds - self._seconds) * 1000
