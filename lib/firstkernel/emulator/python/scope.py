"""The state of typing one function: its variables' types, the paths that join, and its errors."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import Retype, Type
from firstkernel.emulator.numbers.rules import F64, INTEGERS
from firstkernel.emulator.python.frozen import FrozenName
from firstkernel.emulator.python.program import Program
from firstkernel.emulator.python.source import Source
from firstkernel.emulator.python.types import Conflict, describe, unify
from firstkernel.emulator.site import Site, located
from firstkernel.errors import CompileError, UnsupportedError


class Binding(NamedTuple):
    """What is known of a variable at one point of the function."""

    type: Type
    constant: Any = None
    #: The `/=` between integers that gave it its value, if one did.
    divided_at: ast.AST | None = None
    #: A sentence on how it became a float, if that was by mixing integers.
    why_float: str = ""


Bindings = dict[str, Binding]


class Edge(NamedTuple):
    """A control-flow edge into a join, with the variables' types as they arrive."""

    bindings: Bindings
    #: The list in the typed form, which is filled once all of the join's edges are known.
    retypes: list[Retype]


@dataclass
class LoopEdges:
    breaks: list[Edge] = field(default_factory=list)
    continues: list[Edge] = field(default_factory=list)


class NotYetAssigned(CompileError):
    """A variable has no type so far. In a loop, a later line may still give it one."""


class Scope:
    def __init__(
        self, program: Program, source: Source, frozen: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self.program, self.source, self.frozen, self.options = program, source, frozen, options
        self.bindings: Bindings = {}
        #: False after a `return`, `break`, `continue` or `raise`.
        self.reachable = True
        #: Of the enclosing loops, innermost last.
        self.loops: list[LoopEdges] = []
        self.returns: list[tuple[ast.Return, form.Return]] = []
        #: The type of each expression in a loop, over all the passes of typing so far.
        self.results: dict[ast.AST, Type] = {}
        #: The latest type of each variable, on whatever path.
        self.latest_types: dict[str, Type] = {}
        #: The operations on integers that gave a float, each with that in words.
        self.float_reasons: dict[ast.AST, str] = {}
        #: While a loop's types are still growing: the number of statements left for a later pass.
        self.postponed: int | None = None

    def site(self, node: ast.AST, name: str = "") -> Site:
        return self.source.site(node, name)

    def freeze(self, name: str, read: Callable[[], Any]) -> Any:
        """What `read` gave for a global or the like when this function first compiled."""
        if name not in self.frozen:
            value = read()
            self.frozen[name] = value.copy() if isinstance(value, np.ndarray) else value
        entry = FrozenName(self.source, name, read, self.frozen[name])
        self.program.frozen[self.source, name] = entry
        return entry.value

    def refusal(
        self, node: ast.AST, cause: str, fix: str, error: type[CompileError] = CompileError
    ) -> Exception:
        """The error for what the GPU's compiler refuses too."""
        return refusal_at(self.site(node), cause, fix, error, function=self.source.name)

    def unsupported(self, node: ast.AST, what: str, fix: str = "") -> Exception:
        """The error for what a GPU may be able to run."""
        site = self.site(node)
        fix = fix or "write it with plain loops and arithmetic, or run it on a GPU."
        message = f"the emulator does not support {what}.\n  {site.quoted()}\nFix: {fix}"
        return located(UnsupportedError(message), site)

    def why_float(self, node: ast.AST) -> str:
        """A sentence on where an expression's float came from, if that is a surprise."""
        for each in ast.walk(node):
            binding = self.bindings.get(each.id) if isinstance(each, ast.Name) else None
            if reason := binding.why_float if binding else self.float_reasons.get(each):
                return reason
        return ""

    def leave(self, edges: list[Edge]) -> list[Retype]:
        """End the present path as one of a join's edges, and return that edge's conversions."""
        edge = Edge(self.bindings, [])
        if self.reachable:
            edges.append(edge)
        self.reachable = False
        return edge.retypes

    def resume(self, bindings: Bindings) -> None:
        self.bindings, self.reachable = dict(bindings), True

    def join(self, edges: Sequence[Edge]) -> None:
        """Go on from where these edges meet, and have each convert to the types that hold there."""
        self.bindings, self.reachable = joint_bindings(edges), bool(edges)
        for bindings, retypes in edges:
            retypes[:] = [
                Retype(name, binding.type, None if isinstance(joint, Conflict) else joint)
                for name, binding in bindings.items()
                if (joint := self.bindings[name].type) != binding.type
            ]


def refusal_at(
    site: Site,
    cause: str,
    fix: str,
    error: type[CompileError] = CompileError,
    kind: str = "",
    function: str = "",
) -> Exception:
    name = function or site.function
    refusal = error(f"{name} can't be compiled: {cause}.\n  {site.quoted()}\nFix: {fix}")
    refusal.kind = kind
    return located(refusal, site)


def joint_bindings(edges: Sequence[Edge]) -> Bindings:
    """Each variable with the type that holds its values from all the edges."""
    joint: Bindings = {}
    for edge in edges:
        for name, binding in edge.bindings.items():
            earlier = joint.setdefault(name, binding)
            if earlier is not binding:
                type_ = unify(earlier.type, binding.type)
                reason = earlier.why_float or binding.why_float
                if type_ is F64 and {earlier.type, binding.type} <= set(INTEGERS):
                    both = f"{describe(earlier.type)} on one path and {describe(binding.type)}"
                    reason = f"{name} is {both} on another, which makes it a float64."
                joint[name] = Binding(type_, why_float=reason)
    return joint
