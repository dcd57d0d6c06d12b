"""Records one block a step at a time. A step is a statement, or one test of a loop.

A long run is cut into stretches, of which one is kept: any other takes another run.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.one_block import (
    AccessWithValues,
    BlockObserver,
    contents,
    share,
)
from firstkernel.emulator.observers.race_witness import RaceAccess, RaceWitness
from firstkernel.emulator.observers.rerun import StopRerun, twin
from firstkernel.emulator.observers.variables import Frame, regions_in
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Buffer, Region, View
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace, culprits_in

MAX_WINDOW_STEPS = 1_000
_NUMBERS_IN_A_STRETCH = 2_000_000
_HAS_A_TEST = re.compile(r"(if|elif|while|for)\b")


@dataclass
class StepSnapshot:
    """One step, and how things stand after it."""

    site: Site
    threads: np.ndarray
    #: For a step in a device function, the statement that called it.
    caller: Site | None = None
    #: Of the function that is running: an object for each thread of the block, or None.
    variables: dict[str, np.ndarray] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    assigned: dict[str, np.ndarray] = field(default_factory=dict)
    condition: np.ndarray | None = None
    barrier: bool = False
    accesses: list[AccessWithValues] = field(default_factory=list)
    declared: dict[str, np.ma.MaskedArray] = field(default_factory=dict)
    #: What any block wrote to global memory since the last step: the array, addresses, values.
    changes: list[tuple[Region, np.ndarray, np.ndarray]] = field(default_factory=list)


@dataclass
class StepWindow:
    first_step: int
    #: The launch's global arrays, and copies of their memory as it stands after the first step.
    regions: Collection[Region]
    buffers: dict[Buffer, Buffer]
    snapshots: list[StepSnapshot] = field(default_factory=list)

    def __contains__(self, step: int) -> bool:
        return self.first_step <= step < self.first_step + len(self.snapshots)

    def memory_after(self, step: int) -> dict[str, np.ma.MaskedArray]:
        """Copies of all the arrays, as they stand after a step. Records come as their fields."""
        moments = self.snapshots[: step - self.first_step + 1]
        changes = [change for moment in moments[1:] for change in moment.changes]
        changed = {region.buffer for region, _, _ in changes}
        buffers = self.buffers | {one: twin(self.buffers[one]) for one in changed}
        for region, address, values in changes:
            then = replace(region, buffer=buffers[region.buffer])
            then.data[address] = values
            if then.buffer.written is not None:
                then.buffer.written[np.concatenate(then.cells(address))] = True
        regions = (one for one in self.regions if one.space == "global" and not one.dtype.fields)
        arrays = {one.name: contents(replace(one, buffer=buffers[one.buffer])) for one in regions}
        return arrays | {name: values.copy() for name, values in moments[-1].declared.items()}


@dataclass
class _Statement:
    site: Site
    frame: Frame
    group: Group
    #: It has called a function, and has had no step since.
    interrupted: bool = False
    callee: Frame | None = None


class StepRecorder(BlockObserver):
    def __init__(
        self, trace: Trace, block: int, regions: list[Region], wanted: int | None, survey: bool
    ) -> None:
        """Keep the stretch that has step `wanted`, or with None the one that has the fault.

        A survey goes on to the block's end, to count its steps and to find the faulty one.
        """
        super().__init__(trace, block)
        self._regions, self._wanted, self._survey = regions, wanted, survey
        self.step_count = 0
        self.fault_step: int | None = None
        self.window = StepWindow(0, (), {})
        self.regions |= {region.name: region for region in regions}
        fault = trace.fault
        mine = culprits_in(trace, block)
        self.witness = RaceWitness(fault) if fault and mine and fault.kind == "race" else None
        self._witnessing = self._keeping = True
        self._held = self._step_on_its_line = 0
        self._stack: list[_Statement | None] = []
        self._kernel: Frame | None = None
        self._open: tuple[StepSnapshot, _Statement] | None = None
        self._snapshots: dict[str, np.ma.MaskedArray] = {}
        self._written: list[tuple[Region, np.ndarray]] = []

    def batch_started(self, batch: Batch) -> None:
        super().batch_started(batch)
        if self.present:
            self._add(StepSnapshot(self.trace.rerun.definition, np.arange(0)))

    def statement(self, group: Group, site: Site) -> None:
        if self.part(group) is None:
            self._stack.append(None)
            return
        frame = self._frame_for(group, site)
        # A `for` gives its variable to the lanes that go on, which show it only now.
        self._close(group if self._open and self._open[1].frame is frame else None)
        self._take_variables(frame, group)
        if self.step_count == 1:
            start = self.window.snapshots[0]
            start.variables, start.parameters = dict(frame.variables), frame.parameters
        self._stack.append(_Statement(site, frame, group))
        self._current()

    def loop_round(self, group: Group, site: Site) -> None:
        if self.part(group) is not None and (loop := self._stack[-1]):
            if self._open and self._open[0].condition is not None:
                self._close()
            loop.group = group
            self._current()

    def statement_ended(self, group: Group, site: Site) -> None:
        if (ended := self._stack[-1]) is not None:
            if ended.interrupted:
                self._current()
            self._close()
        self._stack.pop()

    def branch(self, group: Group, site: Site, taken: Value) -> None:
        if part := self.part(group):
            moment = self._current()
            # The last test that all of a statement's threads make is its own.
            if (
                _HAS_A_TEST.match(moment.site.text)
                and len(moment.threads) == part.stop - part.start
            ):
                moment.condition = share(taken, part).astype(bool)

    def barrier(self, group: Group, site: Site) -> None:
        if self.witness:
            self.witness.barriers += 1
        if self.part(group):
            self._current().barrier = True

    def access(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        region = view.region
        moment = self._current() if self.part(group) else None
        self._witnessing = not self.fault_found
        if self.witness and self._witnessing:
            self.witness.access(self.step_count, group, operation, view, index, address, outside)
        if not (self.present and self._keeping):
            return
        if (seen := self.see(group, operation, view, index, address, outside)) and moment:
            moment.accesses.append(seen)
            self._held += 3 * len(seen.threads)
        if region.space == "global" and operation.kind != "read" and not self._full:
            inside = group.spread(address)[slice(None) if outside is None else ~outside]
            self._written.append((region, inside))
            self._held += len(inside)

    def stored(self, group: Group, value: Value) -> None:
        if self._keeping:
            super().stored(group, value)
        if self.witness and self._witnessing:
            self.witness.stored(group, value)

    def batch_ended(self, batch: Batch) -> None:
        if self.reached and (self.fault_found or not (self.witness and self._survey)):
            raise StopRerun

    def race_timeline(self) -> list[RaceAccess]:
        return self.witness.story() if self.witness else []

    def finish(self) -> None:
        """After the run, which may have been abandoned in the middle of a step."""
        self._survey = True
        self._close()
        if self.witness and self.trace.fault:
            culprits = self.trace.fault.culprits
            culprit = [one for one in culprits if one.thread // self.size == self.block][-1]
            if deed := self.witness.deed_of(culprit):
                self.fault_step = deed.step

    def _frame_for(self, group: Group, site: Site) -> Frame:
        outer = self._stack[-1] if self._stack else None
        if outer is None:
            self._kernel = self._kernel or Frame(self.size, site, None, tuple(group.variables))
            return self._kernel
        if outer.site.listing is site.listing:
            return outer.frame
        callee, outer.interrupted = outer.callee, True
        if not callee or callee.first.listing is not site.listing or callee.first is site:
            callee = outer.callee = Frame(self.size, site, outer.site, tuple(group.variables))
        return callee

    def _current(self) -> StepSnapshot:
        """The open step. Coming back from a function opens another for the line that called it."""
        if self._open is None:
            running = self._stack[-1]
            assert running is not None and (part := self.part(running.group))
            moment = StepSnapshot(
                running.site, self.threads(running.group, part), running.frame.caller
            )
            self._open, running.interrupted = (moment, running), False
        return self._open[0]

    def _close(self, inner: Group | None = None) -> None:
        if self._open is None:
            return
        (moment, statement), self._open = self._open, None
        if self.fault_step is None and self.holds_fault and (fault := self.trace.fault):
            guilty = fault.culprits[-1].thread % self.size in moment.threads
            # Some faults are reported only once they come to matter, some lines later.
            if guilty and (moment.site.line, moment.site.text) == (
                fault.site.line,
                fault.site.text,
            ):
                self._step_on_its_line = self.step_count
            if self.fault_found:
                self.fault_step = self._step_on_its_line or self.step_count
        frame, before = statement.frame, dict(statement.frame.variables)
        for group in filter(None, (statement.group, inner)):
            self._take_variables(frame, group)
        moment.variables, moment.parameters = dict(frame.variables), frame.parameters
        moment.assigned = {
            name: values != before.get(name)
            for name, values in frame.variables.items()
            if values is not before.get(name)
        }
        self._add(moment)

    @property
    def _full(self) -> bool:
        steps = len(self.window.snapshots)
        return not 0 < steps < MAX_WINDOW_STEPS or self._held > _NUMBERS_IN_A_STRETCH

    def _add(self, moment: StepSnapshot) -> None:
        wanted = self.fault_step if self._wanted is None else self._wanted
        if self._keeping and self._full:
            if wanted is not None and wanted < self.step_count:
                self._keeping = False
            else:
                written = self.trace.rerun.written_buffers(self._regions)
                buffers = {one.buffer: one.buffer for one in self._regions} | {
                    one: twin(one) for one in written
                }
                self.window = StepWindow(self.step_count, self.regions.values(), buffers)
                self._held, self._written = 0, []
        if not (self._keeping or self._survey):
            raise StopRerun
        if self._keeping:
            moment.changes = [(one, at, one.data[at]) for one, at in self._written]
            moment.declared, self._written = self._take_snapshots(), []
            self.window.snapshots.append(moment)
        self.step_count += 1

    def _take_snapshots(self) -> dict[str, np.ma.MaskedArray]:
        for name, region in self.regions.items():
            if region.space == "global" or region.dtype.fields:
                continue
            now, last = self.contents(region), self._snapshots.get(name)
            if last is None or _as_bytes(now) != _as_bytes(last):
                self._snapshots[name] = now
                self._held += now.size
        return dict(self._snapshots)

    def _take_variables(self, frame: Frame, group: Group) -> None:
        if self._keeping and (part := self.part(group)):
            for value in frame.take(group, part, self.threads(group, part)):
                self._held += self.size
                for region in regions_in(value):
                    self.regions.setdefault(region.name, region)


def _as_bytes(values: np.ma.MaskedArray) -> tuple[bytes, bytes]:
    return values.data.tobytes(), np.ma.getmaskarray(values).tobytes()
