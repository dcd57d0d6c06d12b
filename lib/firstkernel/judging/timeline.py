"""A simulated GPU and clock, so that a student's timing code reads the same on every machine."""

import datetime
import time
import timeit
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from unittest import mock

from firstkernel import emulator
from firstkernel.emulator import Clock, Event, Work, current_settings, override_settings
from firstkernel.judging.functions import RecordedCall, call
from firstkernel.judging.questions import near
from firstkernel.timing import GpuTimer, Timing, benchmark

#: The step of the coarsest clock, which is `datetime`.
_TICK_SECONDS = 1e-6


class Timeline:
    """Simulated time: the host's clock, and when each piece of queued work will end.

    The emulator's vector clocks say which work a wait or an event has to wait for.
    """

    def __init__(self) -> None:
        self.now = 1000.0
        self._cpu_seconds = 0.0
        self._ends: list[tuple[Work, float]] = []
        self._read_cpu_time = False

    def call(self, answer: object, arguments: Mapping[str, Any], label: str) -> RecordedCall:
        """Call the answer, with every clock and stopwatch on this timeline."""
        stand_ins = {
            **fake_clocks(lambda: self.now, self._cpu_time),
            time.sleep: self._sleep,
            emulator.cuda.event: lambda timing=True: _SimulatedEvent(self, timing),
            GpuTimer: lambda stream=0: _SimulatedTimer(self, stream),
            benchmark: self._benchmark,
        }
        with (
            mock.patch.object(timeit, "default_timer", lambda: self.now),  # for IPython's %timeit
            override_settings(on_wait=self._wait),
        ):
            run = call(answer, arguments, label, stand_ins)
        run.require_synchronized()
        return run

    def clock_advice(self) -> str:
        """Return the advice for a wrong reading, if the choice of clock may be its cause."""
        advice = "That clock counts only the time in which the CPU is busy. Is it, while it waits?"
        return advice if self._read_cpu_time else ""

    def compute(self, seconds: float) -> None:
        """Simulate work on the host."""
        self.now += seconds
        self._cpu_seconds += seconds

    def queue(self, seconds: float) -> None:
        """Simulate an asynchronous launch in the default stream."""
        work = emulator.submit_work("launch")
        self._ends.append((work, self.end_of(work.clock) + seconds))

    def end_of(self, clock: Clock) -> float:
        """Return the time, now at the earliest, when all the work that `clock` covers is done."""
        ends = (end for work, end in reversed(self._ends) if work.is_within(clock))
        return max(self.now, next(ends, self.now))

    def _wait(self, event: object) -> None:
        log = current_settings().log
        assert log is not None
        self.now = self.end_of(log.work[-1].clock)

    def _sleep(self, seconds: float) -> None:
        self.now += seconds

    def _cpu_time(self) -> float:
        self._read_cpu_time = True
        return self._cpu_seconds

    def _benchmark(self, run: Callable[..., object], *args: object, repeats: int = 15) -> Timing:
        run(*args)
        with _SimulatedTimer(self) as timer:
            run(*args)
        return Timing((timer.seconds,) * repeats, host=0.0, emulated=False)


def is_accurate(reading: float, seconds: float) -> bool:
    """Return True if a stopwatch's reading matches the true time."""
    return near(reading, seconds) or abs(reading - seconds) <= _TICK_SECONDS


class _SimulatedEvent(Event, of="an event"):
    def __init__(self, timeline: Timeline, timing: bool = True) -> None:
        super().__init__(timing)
        self._timeline, self._queried = timeline, False

    def record(self, stream: object = 0) -> None:
        super().record(stream)
        self._queried = False
        if self._timing:
            self._seconds = self._timeline.end_of(self._mark.clock)

    def query(self) -> bool:
        """A first query does not wait. A second is taken for a polling loop, and so waits."""
        done = self._timeline.end_of(self._mark.clock) <= self._timeline.now
        queried, self._queried = self._queried, True
        return (done or queried) and super().query()


class _SimulatedTimer(GpuTimer):
    def __init__(self, timeline: Timeline, stream: object = 0) -> None:
        self.emulated, self._stream, self._seconds = False, stream, None
        self._start, self._stop = _SimulatedEvent(timeline), _SimulatedEvent(timeline)


def fake_clocks(now: Callable[[], float], cpu_time: Callable[[], float]) -> dict[Any, object]:
    """Map each wall clock to a fake that reads `now`, and each CPU clock to one of `cpu_time`."""
    readings = {
        **dict.fromkeys(("perf_counter", "monotonic", "time", "clock_gettime"), now),
        **dict.fromkeys(("process_time", "thread_time"), cpu_time),
    }
    clocks: dict[Any, object] = {datetime.datetime: _fake_datetime(now)}
    for name, read in readings.items():
        if hasattr(time, name):  # not every system has them all
            clocks[getattr(time, name)] = lambda *_, read=read: read()
            clocks[getattr(time, f"{name}_ns")] = lambda *_, read=read: round(read() * 1e9)
    for stopwatch in (timeit.timeit, timeit.repeat, timeit.Timer):
        clocks[stopwatch] = partial(_with_timer, stopwatch, now)
    return clocks


def _with_timer(stopwatch: Any, now: Callable[[], float], /, *given: Any, **options: Any) -> Any:
    default = {} if len(given) > 2 else {"timer": now}  # `timer` is the third parameter
    return stopwatch(*given, **default | options)


def _fake_datetime(now: Callable[[], float]) -> type:
    class FakeDatetime(datetime.datetime):
        @classmethod
        def now(cls, tz: datetime.tzinfo | None = None) -> Any:
            return cls.fromtimestamp(now(), tz)

        @classmethod
        def utcnow(cls) -> Any:
            return cls.now(datetime.UTC).replace(tzinfo=None)

        @classmethod
        def today(cls) -> Any:
            return cls.now()

    return FakeDatetime
