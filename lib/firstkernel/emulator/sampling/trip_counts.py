"""Finds how many more iterations each lane of a running loop will make, without making them.

Given the induction variables' steps, a slice can test the loop's exits at any iteration. An exit
that stays true once it is true, such as `d * d > n`, is found by bisection. Any other, such as
`table[j] == key`, is tested at every iteration, many at once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import Node, find, variables_assigned, variables_read
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.closures.context import NodeContext, compile_statement
from firstkernel.emulator.runtime.closures.control import compile_block
from firstkernel.emulator.runtime.lanes import take
from firstkernel.emulator.runtime.state import LaunchState
from firstkernel.emulator.sampling.influence import Influence, has_exit
from firstkernel.emulator.sampling.loop_facts import LoopFacts
from firstkernel.emulator.sampling.slices import SLICE_LANES, SliceBatch, Slicer
from firstkernel.limits import WARP_SIZE

_MONOTONE = {
    *("<", "<=", ">", ">=", "+", "-", "*", "/", "//", ">>", "**", "negate", "invert"),
    *("a*b+c", "a*b-c", "c+a*b", "c-a*b", "min", "max", "sqrt", "floor", "ceil", "log", "exp"),
}
_TRANSPARENT = (form.Evaluate, form.Assign, form.Variable, form.Convert)
_ENDLESS = 1 << 44
_FEWEST_LANES_SCANNED = 8


class _ExitSlicer(Slicer):
    """Slices one iteration of a loop, so that the lanes that would leave it reach a `Break`."""

    def __init__(
        self, loop: form.Loop, facts: LoopFacts, influence: Influence, monotone_only: bool
    ) -> None:
        function = influence.functions[loop]
        super().__init__(influence.needed_for_control(function), facts.written)
        counter = {loop.counter} if isinstance(loop, form.For) else set()
        self._varying = variables_assigned(loop) | counter if monotone_only else set()
        #: Whether it has every exit of the loop.
        self.is_complete, self._may_continue = True, False
        unknown = variables_assigned(loop) - counter - set(facts.increments)
        sliced = self.block(form.Block(list(_iteration(loop))), unknown)
        self.size = sum(1 for _ in form.walk(sliced))
        self.has_exit, self.variables = has_exit(sliced), variables_read(sliced)
        self.run = compile_block(sliced, NodeContext(function, False, {}, set(), loop))

    def can_evaluate(self, node: Node, unknown: set[str]) -> bool:
        if self._may_continue:  # and which lanes do is not known
            return False
        return super().can_evaluate(node, unknown) and all(
            isinstance(each, _TRANSPARENT) or getattr(each, "primitive", "") in _MONOTONE
            for each in form.walk(node)
            if variables_read(each) & self._varying
        )

    def left_out(self, node: form.Statement, unknown: set[str]) -> list[form.Statement]:
        if isinstance(node, form.Break | form.Return | form.Continue) and not self._may_continue:
            jump = form.Continue if isinstance(node, form.Continue) else form.Break
            return [jump(node.site, [])]
        self.is_complete &= not has_exit(node)
        self._may_continue |= isinstance(node, form.If) and bool(find(form.Continue, node))
        return []


def _iteration(loop: form.Loop) -> Iterator[form.Statement]:
    """One iteration's statements, with an `if` for each operand of an `and` or `or` that exits."""
    if isinstance(loop, form.For):
        yield form.Evaluate(loop.site, loop.prologue)
    elif isinstance(loop, form.While):
        test, leave = loop.test, form.Block([form.Break(loop.site, [])])
        while isinstance(test, form.Conditional) and test.otherwise.constant is False:
            yield form.If(loop.site, test.test, form.Block(), leave)
            test = test.then
        if not isinstance(test, form.Constant):
            yield form.If(loop.site, test, form.Block(), leave)
    for node in loop.body.statements:
        last = node.then.statements[-1:] if isinstance(node, form.If) else []
        if isinstance(node, form.If) and last and isinstance(last[0], form.Break | form.Return):
            test = node.test
            while isinstance(test, form.Conditional) and test.then.constant is True:
                yield form.If(node.site, test.test, node.then, form.Block())
                test = test.otherwise
            node = form.If(node.site, test, node.then, node.otherwise)
        yield node


class Exits:
    """A loop's exits, as two slices: the monotone ones, and all that can be evaluated ahead."""

    def __init__(self, loop: form.Loop, facts: LoopFacts, influence: Influence) -> None:
        self.loop = loop
        self.monotone = _ExitSlicer(loop, facts, influence, monotone_only=True)
        self.all = _ExitSlicer(loop, facts, influence, monotone_only=False)
        context = NodeContext(influence.functions[loop], False, {}, set())
        self.increments = {
            name: compile_statement(each, context) for name, each in facts.increments.items()
        }


class Remaining(NamedTuple):
    """Bounds on each lane's further iterations. They are floats, and `most` may be infinite."""

    least: np.ndarray
    most: np.ndarray


class Forecast:
    """Looks ahead from the start of one iteration, which it numbers 0."""

    def __init__(
        self, exits: Exits, group: Group, threads: np.ndarray, state: LaunchState, counter: tuple
    ) -> None:
        """`counter` is a `for` loop's next value, its step and its count of further iterations."""
        self._exits, self._threads, self._state = exits, threads, state
        self._variables = dict(group.variables)
        #: The nodes that it has evaluated, summed over the lanes.
        self.evaluations = 0
        #: What each induction variable adds in an iteration, for each lane.
        self.steps: dict[str, Value] = {}
        for name, increment in exits.increments.items():
            if isinstance(before := self._variables.get(name), np.ndarray | np.number):
                increment(after := SliceBatch(state, threads).group(dict(self._variables)))
                self.steps[name] = after.variables[name] - before
        self._all_steps, self._count = dict(self.steps), np.full(group.size, np.inf)
        if isinstance(loop := exits.loop, form.For):
            self._variables[loop.counter], self._all_steps[loop.counter], self._count[:] = counter

    def bound(self) -> np.ndarray:
        """The most iterations, by the loop's range and its monotone exits."""
        slice_, lanes = self._exits.monotone, np.arange(len(self._threads))
        if not slice_.has_exit:
            return self._count
        # No exit is true before `low`. One is at `high`, unless that has reached its limit.
        low = high = np.zeros(len(lanes), np.int64)
        limit = np.minimum(self._count, _ENDLESS).astype(np.int64)
        while (goes_on := ~self._leaves(slice_, lanes, high) & (high < limit)).any():
            low = np.where(goes_on, high + 1, low)
            high = np.where(goes_on, np.minimum(4 * high + 1, limit), high)
        while (low < high).any():
            leaves = self._leaves(slice_, lanes, middle := (low + high) // 2) | (low == high)
            low, high = np.where(leaves, low, middle + 1), np.where(leaves, middle, high)
        return np.where(high < _ENDLESS, high, np.inf)

    def remaining(self, budget: float) -> Remaining:
        """Also test the other exits, for about this many `evaluations`."""
        most, slice_ = self.bound(), self._exits.all
        if self._exits.monotone.is_complete:
            return Remaining(np.where(most < np.inf, most, 0), most)
        found, running = np.full(len(most), np.inf), np.arange(len(most))
        # When the lanes are too many, half are dropped, and each takes the result of a neighbor.
        stand_ins: list[tuple[np.ndarray, np.ndarray]] = []
        done, stop = 0, self.evaluations + budget
        while slice_.has_exit and len(running) and self.evaluations < stop:
            is_costly = len(running) * done * slice_.size > budget / 8
            if is_costly and len(running) > _FEWEST_LANES_SCANNED:
                apart = min(WARP_SIZE, len(running) // 2)
                dropped = np.flatnonzero(np.arange(len(running)) // apart % 2)
                stand_ins.append((running[dropped], running[dropped - apart]))
                running = np.delete(running, dropped)
            span = int(min(max(1, SLICE_LANES // len(running)), most.max() - done + 1))
            numbers = np.tile(np.arange(done, done + span, dtype=np.int64), len(running))
            leaves = self._leaves(slice_, running.repeat(span), numbers).reshape(-1, span)
            has_left = leaves.any(axis=1)
            found[running[has_left]] = done + leaves[has_left].argmax(axis=1)
            done += span
            running = running[~has_left & (most[running] > done)]
        tested = np.full(len(most), np.inf if slice_.is_complete else 0)
        tested[running] = done if slice_.is_complete else 0
        for dropped, neighbors in reversed(stand_ins):
            found[dropped], tested[dropped] = found[neighbors], tested[neighbors]
        most = np.minimum(most, found)
        return Remaining(np.minimum(most, tested), most)

    def _leaves(self, slice_: _ExitSlicer, lanes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Whether each of these lanes would take an exit in the iteration of that number."""
        batch = SliceBatch(self._state, self._threads.take(lanes))
        variables = {name: take(self._variables.get(name), lanes) for name in slice_.variables}
        for name in self._all_steps.keys() & variables.keys():
            variables[name] = advanced(variables[name], take(self._all_steps[name], lanes), numbers)
        slice_.run(batch.group(variables))
        self.evaluations += max(batch.size, SLICE_LANES // 16) * slice_.size
        leaves = np.zeros(batch.size, bool)
        for part in batch.waiting_at[self._exits.loop, form.Break]:
            leaves[part.lanes] = True
        return leaves


def advanced(value: Value, step: Value, iterations: Value) -> Value:
    """An induction variable, so many iterations later."""
    return value + step * iterations.astype(value.dtype)
