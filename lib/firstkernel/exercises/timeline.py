"""A make-believe GPU and clock, on which a student's stopwatch reads the same everywhere."""

import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from firstkernel import emulator
from firstkernel.checking import cuda_check
from firstkernel.timing import GpuTimer, Timing, benchmark


class Timeline:
    """The host's clock, and the moment at which the device will have emptied its queue."""

    def __init__(self) -> None:
        self.now = self.device_free = 1000.0

    def queue(self, seconds: float) -> None:
        """Give the device work, and return at once."""
        self.device_free = max(self.device_free, self.now) + seconds

    def wait(self) -> None:
        self.now = max(self.now, self.device_free)

    def sleep(self, seconds: float) -> None:
        self.now += seconds

    def stand_ins(self) -> dict[Any, object]:
        """Map every clock and stopwatch that the course teaches to one on this timeline."""
        clocks = (time.perf_counter, time.monotonic, time.time)
        fine_clocks = (time.perf_counter_ns, time.monotonic_ns, time.time_ns)
        return {
            **dict.fromkeys(clocks, lambda: self.now),
            **dict.fromkeys(fine_clocks, lambda: round(self.now * 1e9)),
            **{run: partial(run, timer=lambda: self.now) for run in (timeit.timeit, timeit.repeat)},
            time.sleep: self.sleep,
            emulator.cuda.synchronize: self.wait,
            emulator.cuda.event: lambda timing=True: _Event(self),
            emulator.cuda.event_elapsed_time: _Event.elapsed_time,
            cuda_check: self._waiting,
            GpuTimer: lambda stream=0: _Timer(self),
            benchmark: self._benchmark,
        }

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        yield
        self.wait()

    def _benchmark(self, run: Callable[..., object], *args: object, repeats: int = 15) -> Timing:
        run(*args)
        with _Timer(self) as timer:
            run(*args)
        return Timing((timer.seconds,) * repeats, host=0.0, emulated=False)


class _Event:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def record(self, stream: object = 0) -> None:
        self._moment = max(self._timeline.now, self._timeline.device_free)

    def synchronize(self) -> None:
        self._timeline.now = max(self._timeline.now, self._moment)

    def elapsed_time(self, end: "_Event") -> float:
        return (end._moment - self._moment) * 1000


class _Timer(GpuTimer):
    def __init__(self, timeline: Timeline) -> None:
        self.emulated, self._stream, self._seconds = False, 0, None
        self._start, self._stop = _Event(timeline), _Event(timeline)
