"""Divergence analysis: which branches, loops and jumps keep some of a block's threads from a line.

A value is varying if it may differ within a block, and uniform otherwise. The analysis is static,
so `if i < n` is divergent even in a launch where every thread passes it.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from firstkernel.emulator import form
from firstkernel.emulator.runtime.dependence import head_of

#: Whether a value is varying: a bool, or for a tuple one of these for each item.
_Varying = Any
_Variables = dict[str, _Varying]
#: The jumps out of a statement, each with whether only some of the threads there take it.
_Jumps = dict[form.Statement, bool]


class Level(NamedTuple):
    """One level of nesting: a statement, and the block and function that hold it."""

    statement: form.Statement
    block: form.Block
    function: form.Function
    #: The divergent `if`s, loops and jumps that keep some threads from the statement.
    guards: tuple[form.Statement, ...]


#: From a statement of the kernel's body down to one that is nested in it, or called by it.
Path = tuple[Level, ...]


@lru_cache(maxsize=8)
def inlined_statements(kernel: form.TypedKernel) -> list[Path]:
    """Every statement in program order. A callee's come before the statement that calls it."""
    analysis = _Analysis()
    analysis.block(kernel.entry.body, kernel.entry, (), (), {})
    return analysis.paths


class _Analysis:
    def __init__(self) -> None:
        self.paths: list[Path] = []

    def block(
        self,
        block: form.Block,
        function: form.Function,
        outer: Path,
        guards: tuple[form.Statement, ...],
        variables: _Variables,
    ) -> _Jumps:
        jumps: _Jumps = {}
        for statement in block.statements:
            level = Level(statement, block, function, (*guards, *filter(jumps.get, jumps)))
            jumps |= self._statement((*outer, level), variables)
        return jumps

    def _statement(self, path: Path, variables: _Variables) -> _Jumps:
        statement = path[-1].statement
        if isinstance(statement, form.Loop):
            return self._loop(statement, path, variables)
        varying = self._head(path, variables)
        if isinstance(statement, form.If):
            return self._sides([statement.then, statement.otherwise], varying, (), path, variables)
        if isinstance(statement, form.Return):
            variables["#result"] = varying or variables.get("#result", False)
        is_jump = isinstance(statement, form.Return | form.Break | form.Continue)
        return {statement: False} if is_jump else {}

    def _loop(self, loop: form.Loop, path: Path, variables: _Variables) -> _Jumps:
        """Go over the loop until nothing more is varying, and keep the last pass."""
        start, exits = len(self.paths), tuple[form.Statement, ...]()
        while True:
            del self.paths[start:]
            before = _varying_names(variables), exits
            varying = self._head(path, variables)
            jumps = self._sides([loop.body, form.Block()], varying, exits, path, variables)
            exits = tuple(j for j in jumps if jumps[j] and not isinstance(j, form.Continue))
            if before == (_varying_names(variables), exits):
                break
        if any(jumps.values()):
            variables |= dict.fromkeys(form.variables_assigned(loop), True)
        returns = {jump: some for jump, some in jumps.items() if isinstance(jump, form.Return)}
        return returns | self._sides([loop.otherwise, form.Block()], False, exits, path, variables)

    def _sides(
        self,
        sides: list[form.Block],
        is_divergent: bool,
        exits: tuple[form.Statement, ...],
        path: Path,
        variables: _Variables,
    ) -> _Jumps:
        """Go over blocks of which each thread runs one, and join their variables."""
        statement, _, function, guards = path[-1]
        guards = (*guards, *[statement] * is_divergent, *exits)
        jumps, outcomes = _Jumps(), [dict(variables) for _ in sides]
        for side, outcome in zip(sides, outcomes, strict=True):
            jumps |= self.block(side, function, path, guards, outcome)
        for name in {name for outcome in outcomes for name in outcome}:
            first, second = (outcome.get(name, False) for outcome in outcomes)
            variables[name] = first if first == second else _any((first, second))
        if is_divergent:
            variables |= dict.fromkeys(form.variables_assigned(*sides), True)
        return {jump: some or is_divergent for jump, some in jumps.items()}

    def _head(self, path: Path, variables: _Variables) -> bool:
        varying = _any(self._value(head_of(path[-1].statement), path, variables))
        self.paths.append(path)
        return varying

    def _value(self, node: Any, path: Path, variables: _Variables) -> _Varying:
        if type(node) in (tuple, list):
            return tuple(self._value(item, path, variables) for item in node)
        if not isinstance(node, form.Node):
            return False
        parts = {name: self._value(part, path, variables) for name, part in vars(node).items()}
        match node:
            case form.Variable(name=name):
                return variables.get(name, False)
            case form.Assign(name=name) | form.Save(name=name):
                variables[name] = parts["value"]
                return parts["value"]
            case form.MakeTuple():
                return parts["items"]
            case form.Convert():
                return parts["value"]
            case form.Item(position=position) if type(parts["items"]) is tuple:
                return parts["items"][position]
            case form.Call(function=function):
                inner = dict(zip(function.parameters, parts["arguments"], strict=True))
                jumps = self.block(function.body, function, path, path[-1].guards, inner)
                return any(jumps.values()) or inner.get("#result", False)
            case form.SpecialRegister(name=name):
                return name in ("threadIdx", "grid", "laneid")
            case form.Allocate(array=array):
                return array.space == "local"
            case form.Barrier():
                return False
        return isinstance(node, form.Atomic | form.Draw) or _any(tuple(parts.values()))


def _any(varying: _Varying) -> bool:
    return any(map(_any, varying)) if type(varying) is tuple else varying


def _varying_names(variables: _Variables) -> set[str]:
    return {name for name, varying in variables.items() if _any(varying)}
