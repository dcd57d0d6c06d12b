"""Tracks the happens-before order of the streams and the host, with vector clocks.

The emulator executes each piece of work as it is submitted. The clocks let it withhold results that
the host has not waited for (`pinned`), and find unordered work in two streams (`hazards`).
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.site import callers_site
from firstkernel.emulator.trace import Clock, Work, WorkKind

_stream_numbers, _work_numbers = itertools.count(), itertools.count(1)


@dataclass(eq=False)
class Queue:
    """A stream's state. Its clock covers its own work, and all work that this has waited for."""

    number: int = field(default_factory=_stream_numbers.__next__)
    clock: Clock = field(default_factory=dict)


#: The default stream waits for all earlier work, and all later work waits for it.
DEFAULT = Queue()
_host = Queue()
#: Callbacks, each to run when the host has waited for its work. They are in submission order.
_callbacks: dict[Callable[[], None], Work] = {}


def advance(queue: Queue, after: Clock | None = None) -> Clock:
    """Tick the queue's clock, joined with `after`, and return it. Clocks are never mutated."""
    number = next(_work_numbers)
    if queue is DEFAULT:
        queue.clock = {0: number}
    else:
        queue.clock = _join(queue.clock, common_past(), after or {}, {queue.number: number})
    return queue.clock


def submit_work(kind: WorkKind, queue: Queue = DEFAULT, name: str = "", nbytes: int = 0) -> Work:
    """Add a piece of work to a queue, and to the log if there is one."""
    log = current_settings().log
    site = callers_site() if log or queue is not DEFAULT else None
    work = Work(kind, queue.number, advance(queue), site, name, nbytes)
    if log:
        log.work.append(work)
    return work


def common_past() -> Clock:
    """Return the clock of the work that happens before all future work, in any stream."""
    return _join(_host.clock, DEFAULT.clock)


def wait(clock: Clock, awaited: object = None) -> None:
    """Block the host until the clock's work is done. All host waits go through this function.

    `awaited` is the event, if the wait is for one.
    """
    options = current_settings()
    _host.clock = _join(_host.clock, clock)
    if options.log:
        options.log.work.append(Work("wait", None, clock, callers_site()))
    if options.on_wait:
        options.on_wait(awaited)
    run_callbacks(clock)


def synchronize(queue: Queue = DEFAULT) -> None:
    """Block the host until a queue's work is done. For the default one, that is all work."""
    wait(advance(queue) if queue is DEFAULT else queue.clock)


def has_waited_for(work: Work) -> bool:
    return work.is_within(_host.clock)


def when_waited_for(work: Work, callback: Callable[[], None]) -> None:
    _callbacks[callback] = work


def run_callbacks(clock: Clock) -> None:
    """Run the callbacks of the work that the clock covers, which makes its writes visible."""
    for callback, work in list(_callbacks.items()):
        if work.is_within(clock) and _callbacks.pop(callback, None) is not None:
            callback()


def _join(*clocks: Clock) -> Clock:
    """Return the entrywise maximum, without the entries that the default stream's covers."""
    floor = max(clock.get(0, 0) for clock in clocks)
    entries = sorted(entry for clock in clocks for entry in clock.items() if entry[1] > floor)
    return dict(entries) | {0: floor}
