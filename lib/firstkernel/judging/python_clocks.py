"""Stand-ins for Python's clocks, which all read one make-believe time."""

import datetime
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

Clock = Callable[[], float]


def stand_ins(now: Clock, busy: Clock) -> dict[Any, object]:
    """Map each of the standard library's clocks to `now`, and those of the CPU's time to `busy`."""
    readings = {
        **dict.fromkeys(("perf_counter", "monotonic", "time", "clock_gettime"), now),
        **dict.fromkeys(("process_time", "thread_time"), busy),
    }
    clocks: dict[Any, object] = {datetime.datetime: _calendar(now)}
    for name, read in readings.items():
        if hasattr(time, name):  # not every system has them all
            clocks[getattr(time, name)] = lambda *_, read=read: read()
            clocks[getattr(time, f"{name}_ns")] = lambda *_, read=read: round(read() * 1e9)
    for stopwatch in (timeit.timeit, timeit.repeat, timeit.Timer):
        clocks[stopwatch] = partial(_with_timer, stopwatch, now)
    return clocks


def _with_timer(stopwatch: Any, now: Clock, /, *given: Any, **options: Any) -> Any:
    default = {} if len(given) > 2 else {"timer": now}  # the third argument
    return stopwatch(*given, **default | options)


def _calendar(now: Clock) -> type:
    class Moment(datetime.datetime):
        @classmethod
        def now(cls, tz: datetime.tzinfo | None = None) -> Any:
            return cls.fromtimestamp(now(), tz)

        @classmethod
        def utcnow(cls) -> Any:
            return cls.now(datetime.UTC).replace(tzinfo=None)

        @classmethod
        def today(cls) -> Any:
            return cls.now()

    return Moment
