"""Detects a spin-wait: a loop that waits for another thread, which in lock-step never ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.form import TEMPORARY
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.dependence import ITERATION, LoopExit
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.runtime.operation import MemoryOperation

#: A loop is probed after this many iterations, and again whenever it has done four times as many.
FIRST_PROBE = 16
#: A loop with more loads than this in one iteration is taken to be working, not polling.
_MAX_LOADS = 256


class _Read(NamedTuple):
    """A load, or an atomic whose result is used."""

    kind: str
    offset: Value
    indices: tuple
    value: Value

    @property
    def is_atomic_on_one_element(self) -> bool:
        return self.kind == "atomic" and all(map(np.isscalar, (self.offset, *self.indices)))


@dataclass
class _Iteration:
    lane_count: int
    #: As they are at its start.
    variables: dict[str, Value]
    #: The reads that the loop's exit depends on.
    exit_reads: list[_Read] = field(default_factory=list)
    #: Whether one of those, and whether any read at all, is of memory that others could change.
    exit_reads_contested: bool = False
    reads_contested: bool = False
    writes: bool = False


class SpinProbe:
    """Compares two iterations. If nothing that decides the exit differs, no later one will."""

    def __init__(
        self, exit_: LoopExit, lanes_entered: int, is_contested: Callable[[Region], bool]
    ) -> None:
        self._exit, self._lanes_entered, self._is_contested = exit_, lanes_entered, is_contested
        self._iterations: list[_Iteration] = []

    def start_iteration(self, group: Lanes, number: int) -> bool:
        """Returns whether the probe has seen enough for `is_spin_wait`."""
        variables = {name: each for name, each in group.variables.items() if name[0] != TEMPORARY}
        self._iterations.append(_Iteration(group.size, variables | {ITERATION: number}))
        return len(self._iterations) == 3

    def note(self, operation: MemoryOperation, view: View, index: tuple, value: Value) -> None:
        """Record an access, whose result is `value`."""
        site, current = operation.site, self._iterations[-1]
        if operation.kind == "write" or value is None:
            current.writes = True
            return
        contested = self._is_contested(view.region)
        current.reads_contested |= contested
        decides_exit = site.function != self._exit.site.function or site.line in self._exit.lines
        if decides_exit and len(current.exit_reads) < _MAX_LOADS:
            current.exit_reads_contested |= contested
            current.exit_reads.append(_Read(operation.kind, view.offset, index, value))

    def is_spin_wait(self) -> bool:
        first, second, third = self._iterations
        reads = second.exit_reads
        if first.lane_count != third.lane_count or len(reads) == _MAX_LOADS:
            return False
        if not _same(first.exit_reads, reads):
            # Unless it is a ticket counter that has let some lanes through, and passed the rest by.
            left_behind = self._exit.is_one_operation and third.lane_count < self._lanes_entered
            return left_behind and len(reads) == 1 and reads[0].is_atomic_on_one_element
        before = second.variables
        changed = {
            name for name, now in third.variables.items() if not _same(now, before.get(name))
        }
        is_idle = changed <= self._exit.counters | {ITERATION} and not second.writes
        if changed & self._exit.variables:  # it will end, but perhaps only by giving up
            return is_idle and any(read.kind == "atomic" for read in reads)
        return second.exit_reads_contested or (second.reads_contested and is_idle)


def _same(first: Value, second: Value) -> bool:
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, tuple) or isinstance(second, tuple):
        return False
    return first is second or np.array_equal(first, second)
