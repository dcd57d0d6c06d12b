"""What is promised to come before what, among the streams and the host.

The emulator does each piece of work at once. It keeps a vector clock for each stream, so that it
can hold back what the host has not waited for, and tell when two streams were left unordered.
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
    """A stream's state: its clock covers its own work, and all that this has to wait for."""

    number: int = field(default_factory=_stream_numbers.__next__)
    clock: Clock = field(default_factory=dict)


#: The default stream waits for all earlier work, and all later work waits for it.
DEFAULT = Queue()
_host = Queue()
#: What happens when the host has waited for a piece of work, in the order of the work.
_awaited: dict[Callable[[], None], Work] = {}


def advance(queue: Queue, after: Clock | None = None) -> Clock:
    """Put a mark in the queue, behind that clock too. Clocks are never changed, only replaced."""
    number = next(_work_numbers)
    if queue is DEFAULT:
        queue.clock = {0: number}
    else:
        queue.clock = _latest(queue.clock, settled(), after or {}, {queue.number: number})
    return queue.clock


def submit(queue: Queue, kind: WorkKind, name: str = "", nbytes: int = 0) -> Work:
    log = current_settings().log
    site = callers_site() if log or queue is not DEFAULT else None
    work = Work(kind, queue.number, advance(queue), site, name, nbytes)
    if log:
        log.work.append(work)
    return work


def settled() -> Clock:
    """The work that comes before anything that may yet be submitted, to whatever stream."""
    return _latest(_host.clock, DEFAULT.clock)


def wait(clock: Clock, awaited: object = None) -> None:
    """The host blocks. Every wait comes through here. `awaited` is the event, if it is one."""
    chosen = current_settings()
    _host.clock = _latest(_host.clock, clock)
    if chosen.log:
        chosen.log.work.append(Work("wait", None, clock, callers_site()))
    if chosen.on_wait:
        chosen.on_wait(awaited)
    finish(clock)


def wait_for_device() -> None:
    wait(advance(DEFAULT))


def has_waited_for(work: Work) -> bool:
    return work.is_within(_host.clock)


def when_waited_for(work: Work, action: Callable[[], None]) -> None:
    _awaited[action] = work


def finish(clock: Clock) -> None:
    """Let the host see the effects of this work."""
    for action, work in list(_awaited.items()):
        if work.is_within(clock) and _awaited.pop(action, None) is not None:
            action()


def _latest(*clocks: Clock) -> Clock:
    floor = max(clock.get(0, 0) for clock in clocks)
    entries = sorted(entry for clock in clocks for entry in clock.items() if entry[1] > floor)
    return dict(entries) | {0: floor}
