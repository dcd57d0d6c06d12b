"""Fakes of the standard library's clocks, which all read one simulated time."""

import datetime
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

ReadClock = Callable[[], float]


def stand_ins(now: ReadClock, cpu_time: ReadClock) -> dict[Any, object]:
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


def _with_timer(stopwatch: Any, now: ReadClock, /, *given: Any, **options: Any) -> Any:
    default = {} if len(given) > 2 else {"timer": now}  # `timer` is the third parameter
    return stopwatch(*given, **default | options)


def _fake_datetime(now: ReadClock) -> type:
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
