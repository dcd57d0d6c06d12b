"""Tracks the happens-before order of the streams and the host, with vector clocks.

The emulator executes each piece of work as it is submitted. The clocks let it withhold results that
the host has not waited for (`pinned`), and find unordered work in two streams (`hazards`).
"""

import itertools
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.site import callers_site
from firstkernel.emulator.trace import Work, WorkKind
from firstkernel.emulator.vector_clock import Clock, entries_of

_stream_numbers, _work_numbers = itertools.count(), itertools.count(1)
#: The streams and recorded events that the program still holds, and so can wait for.
waitable: "weakref.WeakSet[Queue | Work]" = weakref.WeakSet()


@dataclass(eq=False)
class Queue:
    """A stream's state. Its clock covers its own work, and all work that this has waited for."""

    number: int = field(default_factory=_stream_numbers.__next__)
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        waitable.add(self)


#: The default stream waits for all earlier work, and all later work waits for it.
DEFAULT = Queue()
_host = Queue()
#: Covers the work whose callbacks have run. `Stream.add_callback` puts it ahead of the host.
_delivered = Queue()
#: For each piece of work, in submission order, what to run when the host has waited for it.
_callbacks: OrderedDict[Work, list[Callable[[], None]]] = OrderedDict()
#: The same work, by stream.
_undelivered: dict[int | None, deque[Work]] = defaultdict(deque)


def advance(queue: Queue, after: Clock | None = None) -> Clock:
    """Tick the queue's clock, joined with `after`, and return it. Clocks are never mutated."""
    number = next(_work_numbers)
    if queue is DEFAULT:
        queue.clock = Clock(number)
    else:
        past = common_past() | queue.clock
        queue.clock = (past | after if after else past).ticked(queue.number, number)
    return queue.clock


def submit_work(kind: WorkKind, queue: Queue = DEFAULT, name: str = "", nbytes: int = 0) -> Work:
    """Add a piece of work to a queue, and to the log if there is one."""
    log = current_settings().log
    site = callers_site() if log or queue is not DEFAULT else None
    work = Work(kind, queue.number, advance(queue), site, name, nbytes)
    if kind == "event":
        waitable.add(work)
    if log:
        log.work.append(work)
    return work


def common_past() -> Clock:
    """Return the clock of the work that happens before all future work, in any stream."""
    return _host.clock | DEFAULT.clock


def wait(clock: Clock, awaited: object = None) -> None:
    """Block the host until the clock's work is done. All host waits go through this function.

    `awaited` is the event, if the wait is for one.
    """
    options = current_settings()
    _host.clock |= clock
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


def has_undelivered_work() -> bool:
    return bool(_callbacks)


def undelivered_work() -> Iterable[Work]:
    return _callbacks.keys()


def when_waited_for(work: Work, callback: Callable[[], None]) -> None:
    if work not in _callbacks:
        _undelivered[work.stream].append(work)
    _callbacks.setdefault(work, []).append(callback)


def run_callbacks(clock: Clock) -> None:
    """Run the callbacks of the work that the clock covers, which makes its writes visible."""
    due = set(itertools.takewhile(lambda work: work.number <= clock.floor, _callbacks))
    for stream in clock.streams_ahead_of(_delivered.clock) if _callbacks else ():
        queued = _undelivered.get(stream, ())
        due.update(itertools.takewhile(lambda work: work.is_within(clock), queued))
    for work in sorted(due, key=lambda work: work.number):
        # A warning may be raised as an error. The next wait then runs the rest.
        while _callbacks.get(work):
            _callbacks[work].pop(0)()
        if _callbacks.pop(work, None) is not None:
            _undelivered[work.stream].remove(work)
            if not _undelivered[work.stream]:
                del _undelivered[work.stream]
    _delivered.clock |= clock


def inseparable(works: Iterable[Work]) -> Iterable[list[Work]]:
    """Group work so that any future wait covers all of a group or none. The latest comes first."""
    entries = sorted(entries_of([each.clock for each in waitable]))
    covering: dict[int | None, int] = defaultdict(int)
    groups = defaultdict(list)
    for work in sorted(works, key=lambda work: -work.number):
        while entries and entries[-1][0] >= work.number:
            _, stream, clocks = entries.pop()
            covering[stream] |= clocks
        groups[covering[0] | covering[work.stream]].append(work)
    return groups.values()
