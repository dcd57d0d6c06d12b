"""Records what the two threads of a known data race do to the element that they race on.

`replay.StepRecorder` passes it every access of the rerun, as the threads may be in any blocks.
"""

from typing import Any, NamedTuple

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.one_block import capture_access, lane_values
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.observer import MemoryEvent
from firstkernel.emulator.trace import AccessKind, Culprit, Finding


class RaceAccess(NamedTuple):
    """One thread's access to the element of a race. These sort in the order of execution."""

    #: The position of the access among all those of the rerun.
    sequence_number: int
    #: The thread's number in the whole launch.
    thread: int
    kind: AccessKind
    line: int
    #: None for an atomic, and for a read of uninitialized memory.
    value: Any
    barriers_before: int
    #: The step that the replayed block was at.
    step: int


class RaceRecorder:
    """Keeps the latest access to the element by each racing thread, per kind and line."""

    def __init__(self, race: Finding) -> None:
        self._race = race
        self._latest: dict[tuple[int, str, int], RaceAccess] = {}
        self._access_count = self._barrier_count = 0

    def barrier(self) -> None:
        self._barrier_count += 1

    def access(self, event: MemoryEvent, step: int) -> None:
        self._access_count += 1
        if event.view.region.name != self._race.name:
            return
        for thread in (culprit.thread for culprit in self._race.culprits):
            if span := _span_of_thread(event.group, thread):
                made = capture_access(event, span, event.group.threads[span])
                if tuple(made.index[0].tolist()) == self._race.index:
                    key, value = (thread, made.kind, made.line), made.python_values()[0]
                    self._latest[key] = RaceAccess(
                        self._access_count, *key, value, self._barrier_count, step
                    )

    def stored(self, group: Lanes, value: Value) -> None:
        """Fill in the value of the store that `access` has just recorded."""
        for key, access in self._latest.items():
            is_current = access.sequence_number == self._access_count
            if is_current and (span := _span_of_thread(group, access.thread)):
                self._latest[key] = access._replace(value=lane_values(value, span)[0].item())

    def access_of(self, culprit: Culprit) -> RaceAccess | None:
        """Return a thread's racing access, or None if it went through an alias of the array."""
        return self._latest.get((culprit.thread, culprit.kind, culprit.line))

    def timeline(self) -> list[RaceAccess]:
        """Return the two racing accesses in order, with the threads' related ones.

        Those are each thread's latest access of another kind between the same two barriers, such
        as the read of a read-modify-write.
        """
        chosen: dict[tuple[int, str], RaceAccess] = {}
        for culprit in self._race.culprits:
            if (racing := self.access_of(culprit)) is None:
                return []
            for access in [*sorted(self._latest.values()), racing]:
                same_phase = access.barriers_before == racing.barriers_before
                if access.thread == racing.thread and same_phase:
                    chosen[access.thread, access.kind] = access
        return sorted(chosen.values())


def _span_of_thread(group: Lanes, thread: int) -> slice | None:
    """Return the thread's position in the group as a slice, or None if it is not active."""
    position = int(group.threads.searchsorted(thread))
    is_active = position < group.size and group.threads[position] == thread
    return slice(position, position + 1) if is_active else None
