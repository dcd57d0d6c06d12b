"""Notes what the two threads of a known race do to its element, in whichever blocks they are."""

from typing import Any, NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.one_block import see_lanes, share
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import View
from firstkernel.emulator.trace import AccessKind, Culprit, Finding


class RaceAccess(NamedTuple):
    """One thread's access to the element. Deeds sort into the order in which they were done."""

    event: int
    #: Its number in the whole launch.
    thread: int
    kind: AccessKind
    line: int
    #: None for an atomic, and for a read of unwritten memory.
    value: Any
    barriers_before: int
    #: The step that the watched block was at.
    step: int


class RaceWitness:
    def __init__(self, race: Finding) -> None:
        self._race = race
        self._latest: dict[tuple[int, str, int], RaceAccess] = {}
        self._events = self.barriers = 0

    def access(
        self,
        step: int,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        self._events += 1
        if view.region.name != self._race.name:
            return
        for thread in (culprit.thread for culprit in self._race.culprits):
            if lane := _lane_of(group, thread):
                threads = group.threads[lane]
                seen = see_lanes(group, lane, threads, operation, view, index, address, outside)
                if tuple(seen.index[0].tolist()) == self._race.index:
                    value = seen.values[0].item() if seen.known[0] else None
                    what = thread, seen.kind, seen.line
                    self._latest[what] = RaceAccess(self._events, *what, value, self.barriers, step)

    def stored(self, group: Group, value: Value) -> None:
        for what, deed in self._latest.items():
            if deed.event == self._events and (lane := _lane_of(group, deed.thread)):
                self._latest[what] = deed._replace(value=share(value, lane)[0].item())

    def deed_of(self, culprit: Culprit) -> RaceAccess | None:
        """None if the thread reached the element through an array of another name."""
        return self._latest.get((culprit.thread, culprit.kind, culprit.line))

    def story(self) -> list[RaceAccess]:
        """Each thread's part in the race, with the read or the write that went with it."""
        deeds: dict[tuple[int, str], RaceAccess] = {}
        for culprit in self._race.culprits:
            if (own := self.deed_of(culprit)) is None:
                return []
            for deed in [*sorted(self._latest.values()), own]:
                if (deed.thread, deed.barriers_before) == (own.thread, own.barriers_before):
                    deeds[deed.thread, deed.kind] = deed
        return sorted(deeds.values())


def _lane_of(group: Group, thread: int) -> slice | None:
    position = int(group.threads.searchsorted(thread))
    present = position < group.size and group.threads[position] == thread
    return slice(position, position + 1) if present else None
