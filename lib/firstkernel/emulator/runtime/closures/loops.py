"""Closures for loops. Lanes that leave a loop, or its iteration, wait until all have."""

from dataclasses import replace

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime import dependence
from firstkernel.emulator.runtime.addresses import least
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.closures.context import Executor, NodeContext, compile_statement
from firstkernel.emulator.runtime.closures.control import (
    branch,
    compile_block,
    compile_retypes,
    has_jump,
    positions_of_sides,
)
from firstkernel.emulator.runtime.spin_waits import FIRST_PROBE, SpinProbe


@compile_statement.register
def _jump(node: form.Break | form.Continue, context: NodeContext) -> Executor:
    place, retype = (context.loop, type(node)), compile_retypes(node.retypes)
    return lambda group: group.batch.waiting_at[place].append(retype(group))


@compile_statement.register
def _while(node: form.While, context: NodeContext) -> Executor:
    return _WhileLoop(node, context).run


@compile_statement.register
def _for(node: form.For, context: NodeContext) -> Executor:
    return _ForLoop(node, context).run


class _CompiledLoop:
    #: The temporary that holds a `for` loop's range.
    range_name = ""

    def __init__(self, node: form.Loop, context: NodeContext) -> None:
        self._node, self._exit = node, dependence.loop_exit(node)
        self._retype = compile_retypes(node.retypes)
        self._body = compile_block(node.body, replace(context, loop=node))
        self._otherwise = compile_block(node.otherwise, context)
        self._assigned = frozenset(form.variables_assigned(node))
        needed = self._assigned | form.variables_read(node) | {self.range_name}
        self._needed = None if has_jump(node.otherwise) else needed

    def enter(self, group: Group) -> int:
        """Returns how many iterations every lane is sure to make."""
        return 0

    def test(self, group: Group, number: int) -> Value:
        raise NotImplementedError

    def begin_iteration(self, group: Group, number: int) -> None:
        pass

    def run(self, entering: Group) -> Group | None:
        launch, may_poll = entering.batch.launch, self._exit.depends_on_atomic
        if launch.sampling:
            launch.sampling.enter_loop(self._node, self.range_name)
        sure_iterations = self.enter(entering)
        self._retype(entering)
        if may_poll:
            launch.locks.polling.append(self._exit)
        finished = self._iterate(entering, sure_iterations if launch.uses_fast_paths else 0)
        if may_poll:
            launch.locks.polling.pop()
        if launch.sampling:
            launch.sampling.leave_loop()
        if finished == [entering]:  # the lanes never diverged
            return self._otherwise(entering)
        parts = entering.batch.waiting_at.pop((self._node, form.Break), [])
        completed = Group(entering.batch, entering.lanes, dict(entering.variables))
        together = completed.rejoin(finished, self._assigned)
        if together and (remaining := self._otherwise(together)):
            parts.append(remaining)
        return entering.rejoin(parts, self._assigned)

    def _iterate(self, entering: Group, sure_iterations: int) -> list[Group]:
        """Run until no lane is left, and return those whose test failed."""
        launch, waiting_at, site = entering.batch.launch, entering.batch.waiting_at, self._node.site
        begin_iteration, body = self.begin_iteration, self._body
        continuing = self._node, form.Continue
        finished: list[Group] = []
        group: Group | None = entering
        number, probe = 0, None
        next_probe = FIRST_PROBE if not self.range_name or self._exit.depends_on_atomic else -1
        while group is not None:
            launch.count_iteration(group, site)
            if number == next_probe:
                if probe is None:
                    probe = SpinProbe(self._exit, entering.size, launch.is_contested)
                    launch.probes.append(probe)
                next_probe = number + 1
                if probe.start_iteration(group, number):
                    if probe.is_spin_wait():
                        launch.findings.refuse_spin_wait(site)
                    launch.probes.remove(probe)
                    probe, next_probe = None, 4 * number
            if number >= sure_iterations:
                allowed = launch.sampling.start_iteration(group) if launch.sampling else None
                for observer in launch.observers:
                    observer.loop_iteration(group, site)
                holds = self.test(group, number)
                taken = branch(group, site, holds if allowed is None else holds & allowed)
                if taken is False:
                    finished.append(group)
                    break
                if not isinstance(taken, bool):
                    staying, leaving = positions_of_sides(taken)
                    finished.append(group.subset(leaving, self._needed))
                    group = group.subset(staying, self._needed)
            elif launch.observers:
                branch(group, site, np.True_)
            begin_iteration(group, number)
            remaining = body(group)
            if waiting_at and continuing in waiting_at:
                parts = waiting_at.pop(continuing) + ([remaining] if remaining else [])
                remaining = group.rejoin(parts, self._assigned)
            group, number = remaining, number + 1
        if probe:
            launch.probes.remove(probe)
        return finished


class _WhileLoop(_CompiledLoop):
    def __init__(self, node: form.While, context: NodeContext) -> None:
        super().__init__(node, context)
        self._test = context.used(node.test)

    def test(self, group: Group, number: int) -> Value:
        return self._test(group)


class _ForLoop(_CompiledLoop):
    def __init__(self, node: form.For, context: NodeContext) -> None:
        self.range_name = f"{form.TEMPORARY}range{id(node)}"
        super().__init__(node, context)
        self._range, self._counter = context.used(node.range), node.counter
        self._prologue = list(map(context.discarded, node.prologue))

    def enter(self, group: Group) -> int:
        numbers = group.variables[self.range_name] = self._range(group)
        return least(numbers[2])

    def test(self, group: Group, number: int) -> Value:
        return group.variables[self.range_name][2] > number

    def begin_iteration(self, group: Group, number: int) -> None:
        start, step, _ = group.variables[self.range_name]
        group.variables[self._counter] = start + step * number
        for effect in self._prologue:
            effect(group)
