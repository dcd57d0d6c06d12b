"""A make-believe GPU and clock, on which a student's stopwatch reads the same everywhere."""

import time
import timeit
from collections.abc import Callable, Mapping
from typing import Any

from firstkernel import emulator
from firstkernel.emulator import (
    DEFAULT,
    Clock,
    Event,
    Work,
    current_settings,
    override_settings,
    submit,
)
from firstkernel.judging import python_clocks
from firstkernel.judging.functions import Call, call
from firstkernel.judging.questions import near
from firstkernel.timing import GpuTimer, Timing, benchmark

#: The step of the coarsest clock, which is `datetime`.
_TICK_SECONDS = 1e-6


class Timeline:
    """The host's clock, and when each piece of work will end. The emulator says what waits."""

    def __init__(self) -> None:
        self.now = 1000.0
        self._busy = 0.0
        self._ends: list[tuple[Work, float]] = []
        self._read_cpu_time = False

    def call(self, answer: object, arguments: Mapping[str, Any], label: str) -> Call:
        """Call the answer, with every clock and stopwatch on this timeline."""
        stand_ins = {
            **python_clocks.stand_ins(lambda: self.now, self._cpu_time),
            time.sleep: self._sleep,
            emulator.cuda.event: lambda timing=True: _Event(self, timing),
            GpuTimer: lambda stream=0: _Timer(self, stream),
            benchmark: self._benchmark,
        }
        real = timeit.default_timer
        timeit.default_timer = lambda: self.now  # for IPython's %timeit
        try:
            with override_settings(on_wait=self._wait):
                run = call(answer, arguments, label, stand_ins)
        finally:
            timeit.default_timer = real
        run.require_order()
        return run

    def about_the_clock(self) -> str:
        """Return the advice for a wrong reading, if the choice of clock may be its cause."""
        advice = "That clock counts only the time in which the CPU is busy. Is it, while it waits?"
        return advice if self._read_cpu_time else ""

    def compute(self, seconds: float) -> None:
        """Keep the host busy."""
        self.now += seconds
        self._busy += seconds

    def queue(self, seconds: float) -> None:
        """Give the default stream work, and return at once."""
        work = submit(DEFAULT, "launch")
        self._ends.append((work, self.end_of(work.clock) + seconds))

    def end_of(self, clock: Clock) -> float:
        """Return the first moment, from now on, at which all of that work is done."""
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
        return self._busy

    def _benchmark(self, run: Callable[..., object], *args: object, repeats: int = 15) -> Timing:
        run(*args)
        with _Timer(self) as timer:
            run(*args)
        return Timing((timer.seconds,) * repeats, host=0.0, emulated=False)


def reads_right(reading: float, seconds: float) -> bool:
    return near(reading, seconds) or abs(reading - seconds) <= _TICK_SECONDS


class _Event(Event, of="an event"):
    def __init__(self, timeline: Timeline, timing: bool = True) -> None:
        super().__init__(timing)
        self._timeline, self._asked = timeline, False

    def record(self, stream: object = 0) -> None:
        super().record(stream)
        self._asked = False
        if self._timing:
            self._seconds = self._timeline.end_of(self._mark.clock)

    def query(self) -> bool:
        """Asking once is no wait. A loop that goes on asking is one."""
        done = self._timeline.end_of(self._mark.clock) <= self._timeline.now
        asked, self._asked = self._asked, True
        return (done or asked) and super().query()


class _Timer(GpuTimer):
    def __init__(self, timeline: Timeline, stream: object = 0) -> None:
        self.emulated, self._stream, self._seconds = False, stream, None
        self._start, self._stop = _Event(timeline), _Event(timeline)
