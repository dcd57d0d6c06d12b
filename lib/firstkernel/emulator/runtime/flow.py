"""Control flow for groups of lanes. A step runs a group and returns the lanes that go on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Group, Partial, merge
from firstkernel.emulator.site import Site

Step = Callable[[Group], Group | None]
Evaluate = Callable[[Group], Value]

_ROUNDS_BETWEEN_PROBES = 256


class Names(NamedTuple):
    """The variables that a statement mentions (None: it may need any), and those it assigns."""

    used: frozenset[str] | None
    assigned: frozenset[str]


@dataclass(eq=False)
class Edge:
    """A path into a place where paths join, which converts variables to their joint types."""

    conversions: list[tuple[str, Callable[[Value], Value] | None]] = field(default_factory=list)

    def cross(self, group: Group) -> Group:
        variables = group.variables
        for name, convert in self.conversions:
            value = variables.get(name)
            if value is None or convert is None:
                variables[name] = None
            elif type(value) is Partial:
                variables[name] = value._replace(value=convert(value.value))
            else:
                variables[name] = convert(value)
        return group


def sequence(steps: Sequence[Step]) -> Step:
    def run(group: Group) -> Group | None:
        batch = group.batch
        for step in steps:
            if batch.ended is not None and (running := batch.survivors(group)) is not None:
                if not len(running):
                    return None
                group = group.subset(running)
            remaining = step(group)
            if remaining is None:
                return None
            group = remaining
        return group

    return run


def _split(condition: Value) -> bool | tuple[np.ndarray, np.ndarray]:
    """The answer if all lanes agree, else the positions of the ayes and of the noes."""
    if type(condition) is not np.ndarray:
        return bool(condition)
    ayes = np.count_nonzero(condition)
    if ayes in (0, len(condition)):
        return bool(ayes)
    return condition.nonzero()[0], (~condition).nonzero()[0]


def branch(test: Evaluate, sides: Sequence[tuple[Step, Names]], assigned: frozenset[str]) -> Step:
    """An `if`, from its two sides. Each side's lanes take along only the variables it needs."""
    then, otherwise = (step for step, _ in sides)
    for_ayes, for_noes = (None if used is None else used | assigned for _, (used, _) in sides)

    def run(group: Group) -> Group | None:
        split = _split(test(group))
        if isinstance(split, bool):
            return then(group) if split else otherwise(group)
        ayes = then(group.subset(split[0], for_ayes))
        noes = otherwise(group.subset(split[1], for_noes))
        return group.rejoin([part for part in (ayes, noes) if part], assigned)

    return run


def choose(test: Evaluate, then: Evaluate, otherwise: Evaluate, used: frozenset[str]) -> Evaluate:
    """A conditional expression: each lane evaluates only its own side."""

    def evaluate(group: Group) -> Value:
        sides = _split(test(group))
        if isinstance(sides, bool):
            return then(group) if sides else otherwise(group)
        values = [then(group.subset(sides[0], used)), otherwise(group.subset(sides[1], used))]
        return merge(values, sides, group.size)

    return evaluate


def park(place: Hashable, edge: Edge) -> Step:
    """`break` or `continue`: wait at that place for the other lanes."""
    return lambda group: group.batch.parked[place].append(edge.cross(group))


@dataclass(eq=False)
class Loop:
    """A `while` or `for`. `test` takes the number of the round too."""

    site: Site
    names: Names
    test: Callable[[Group, int], Value] = field(init=False)
    start_round: Callable[[Group, int], None] | None = None
    body: Step = field(init=False)
    #: Run by the lanes whose test fails: the `else` clause, and the edge out of the loop.
    finish: Step = field(init=False)

    @property
    def after(self) -> Hashable:
        return self, "break"

    @property
    def next_round(self) -> Hashable:
        return self, "continue"

    def run(self, entering: Group) -> Group | None:
        launch, parked = entering.batch.launch, entering.batch.parked
        test, start_round, body, assigned = (
            self.test,
            self.start_round,
            self.body,
            self.names.assigned,
        )
        next_round = self.next_round
        finished: list[Group] = []
        group: Group | None = entering
        number = 0
        while group is not None:
            launch.count_round(self.site)
            probing = start_round is None and number and number % _ROUNDS_BETWEEN_PROBES == 0
            before = _snapshot(group) if probing else None
            sides = _split(test(group, number))
            if sides is False:
                finished.append(group)
                break
            if not isinstance(sides, bool):
                finished.append(group.subset(sides[1], self.names.used))
                group = group.subset(sides[0], self.names.used)
            if start_round:
                start_round(group, number)
            remaining = body(group)
            if next_round in parked:
                parts = parked.pop(next_round) + ([remaining] if remaining else [])
                remaining = group.rejoin(parts, assigned)
            group, number = remaining, number + 1
            if before and group and _is_waiting(before, _snapshot(group)):
                launch.findings.waiting_loop(self.site)
        broken = parked.pop(self.after, [])
        completed = Group(entering.batch, entering.lanes, dict(entering.variables))
        if (together := completed.rejoin(finished, assigned)) and (left := self.finish(together)):
            broken.append(left)
        return entering.rejoin(broken, assigned)


class _Snapshot(NamedTuple):
    contested_reads: int
    state: tuple


def _snapshot(group: Group) -> _Snapshot:
    launch = group.batch.launch
    state = launch.changes, group.lanes, tuple(sorted(group.variables.items()))
    return _Snapshot(launch.contested_reads, state)


def _is_waiting(before: _Snapshot, after: _Snapshot) -> bool:
    """A round changed nothing, and looked at memory that another thread could change."""
    return after.contested_reads > before.contested_reads and _same(before.state, after.state)


def _same(first: Value, second: Value) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    return first is second or np.array_equal(first, second)
