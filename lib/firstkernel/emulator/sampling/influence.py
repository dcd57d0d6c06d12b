"""Data-flow analysis of a whole kernel: what each index, branch and trip count depends on.

It ignores the order of statements, so it may find more dependences than exist.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from firstkernel.emulator import form
from firstkernel.emulator.form import Node, find, variables_assigned, variables_read

#: A branch with no more arithmetic than this, and nothing else, costs the same either way.
_CHEAP_OPERATIONS = 2
_CHEAP_PRIMITIVES = {"+", "-", "*", "negate", "abs", "min", "max", "<", "<=", ">", ">=", "==", "!="}
_PLAIN = (form.Block, form.Evaluate, form.Assign, form.Constant, form.Variable, form.Convert)
_RESULT = "#result"


class Contents(NamedTuple):
    """The values in an argument, or with no name those in all other arrays of one type."""

    argument: str
    scalar: form.Type = None


class Decision(NamedTuple):
    """An access, a branch or a loop, with all the variables and `Contents` that it depends on."""

    kind: Literal["index", "branch", "trip count"]
    node: form.Statement | form.Expr
    sources: set[Hashable]
    #: The loop that it ends, if it is a trip count.
    loop: form.Loop | None = None


def contents_of(reference: form.Expr) -> set[Hashable]:
    array = getattr(reference.type, "array", reference.type)
    return {Contents(name) for name in array.origins} or {Contents("", array.scalar)}


def with_callees(*roots: Node) -> list[Node]:
    """These nodes, all within them, and all of the functions that they call."""
    nodes = list(form.walk(*roots))
    callees = {node.function for node in nodes if isinstance(node, form.Call)}
    return nodes + [node for callee in callees for node in with_callees(callee.body)]


def has_exit(node: Node) -> bool:
    """Whether the node, which stands in a loop, may end that loop."""
    if isinstance(node, form.Loop):
        return bool(find(form.Return, node)) or has_exit(node.otherwise)
    if isinstance(node, form.If):
        return has_exit(node.then) or has_exit(node.otherwise)
    if isinstance(node, form.Block):
        return any(map(has_exit, node.statements))
    return isinstance(node, form.Break | form.Return)


class Influence:
    """A graph in which a variable, as (function, name), or `Contents` points to its sources."""

    def __init__(self, kernel: form.TypedKernel) -> None:
        self._sources = defaultdict[Hashable, set[Hashable]](set)
        self._direct: list[Decision] = []
        #: The function that holds each loop.
        self.functions: dict[form.Loop, form.Function] = {}
        callees = (node.function for node in kernel.nodes if isinstance(node, form.Call))
        for function in dict.fromkeys([kernel.entry, *callees]):
            self._block(function, function.body, set(), None)
        self.decisions = [
            each._replace(sources=self._closure(each.sources)) for each in self._direct
        ]
        self.kernel = kernel

    def needed_for_control(self, function: form.Function) -> set[str]:
        """The function's variables that some branch or trip count depends on."""
        sources = set().union(*(each.sources for each in self.decisions if each.kind != "index"))
        return {key[1] for key in sources if isinstance(key, tuple) and key[0] is function}

    def deciding_arguments(self) -> dict[str, Decision]:
        """The arrays whose values decide something, each with the first thing that it decides."""
        loads = [each for each in self.kernel.nodes if isinstance(each, form.Load)]
        loaded = set().union(*(contents_of(each.reference) for each in loads))
        found: dict[str, Decision] = {}
        for decision in self.decisions:
            names = (key.argument for key in decision.sources & loaded)
            found = dict.fromkeys(sorted(filter(None, names)), decision) | found
        return found

    @cached_property
    def repeated(self) -> set[Node]:
        """The nodes that are inside a loop."""
        return set(with_callees(*(loop.body for loop in self.functions)))

    def _block(
        self, function: form.Function, block: form.Block, guards: set, loop: form.Loop | None
    ) -> None:
        """`guards` is what the enclosing tests read, and `loop` the innermost one."""
        for node in block.statements:
            if isinstance(node, form.If):
                tested = self._expressions(function, guards, node.test)
                if loop and has_exit(node):
                    self._direct.append(Decision("trip count", node, tested, loop))
                elif not all(map(_is_cheap, (node.then, node.otherwise))):
                    self._direct.append(Decision("branch", node, tested))
                for side in (node.then, node.otherwise):
                    self._block(function, side, guards | tested, loop)
            elif isinstance(node, form.Loop):
                self.functions[node] = function
                tested = self._expressions(function, guards, head_of(node))
                self._direct.append(Decision("trip count", node, tested, node))
                if isinstance(node, form.For):
                    self._sources[function, node.counter] |= tested
                    self._expressions(function, guards, *node.prologue)
                self._block(function, node.body, guards, node)
                self._block(function, node.otherwise, guards, loop)
            else:
                read = self._expressions(function, guards, node)
                if isinstance(node, form.Return):
                    self._sources[function, _RESULT] |= read | guards

    def _expressions(self, function: form.Function, guards: set, *roots: Node) -> set[Hashable]:
        """Add the edges and the decisions within these nodes, and return what they read."""
        for node in form.walk(*roots):
            if isinstance(node, form.Assign | form.Save):
                self._sources[function, node.name] |= _read(function, node.value) | guards
            elif isinstance(node, form.Call):
                for name, argument in zip(node.function.parameters, node.arguments, strict=True):
                    self._sources[node.function, name] |= _read(function, argument)
            elif isinstance(node, form.Load | form.Store | form.Update | form.Atomic):
                self._direct.append(Decision("index", node, _read(function, node.reference)))
                for target in () if isinstance(node, form.Load) else contents_of(node.reference):
                    self._sources[target] |= _read(function, node) | guards
        return _read(function, *roots)

    def _closure(self, keys: set[Hashable]) -> set[Hashable]:
        found, pending = set(keys), list(keys)
        while pending:
            new = self._sources.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found


def head_of(loop: form.Loop) -> form.Expr:
    return loop.range if isinstance(loop, form.For) else loop.test  # type: ignore[attr-defined]


def _read(function: form.Function, *roots: Node) -> set[Hashable]:
    found = set[Hashable]()
    for node in form.walk(*roots):
        if isinstance(node, form.Variable):
            found.add((function, node.name))
        elif isinstance(node, form.Load | form.Update | form.Atomic):
            found |= contents_of(node.reference)
        elif isinstance(node, form.Call):
            found.add((node.function, _RESULT))
    return found


def _is_cheap(block: form.Block) -> bool:
    others = [node for node in form.walk(block) if not isinstance(node, _PLAIN)]
    primitives = {getattr(node, "primitive", None) for node in others}
    return len(others) <= _CHEAP_OPERATIONS and primitives <= _CHEAP_PRIMITIVES


class LoopFacts:
    """What truncating one loop would change, and what its later iterations may do differently."""

    def __init__(self, loop: form.Loop, influence: Influence) -> None:
        function, inside = influence.functions[loop], set(with_callees(loop.body))
        stores = (
            each for each in inside if isinstance(each, form.Store | form.Update | form.Atomic)
        )
        self.written = set().union(*(contents_of(each.reference) for each in stores))
        #: The statement that steps each induction variable.
        self.increments = form.induction_variables(loop)
        counters = set(self.increments) | ({loop.counter} if isinstance(loop, form.For) else set())
        #: What goes wrong if iterations are left out: the loop-carried state.
        state = self.written | {(function, name) for name in _carried(loop, function) - counters}
        varying = state | {(function, name) for name in counters}

        # The loop's own exits are left to `trip_counts`.
        control = [
            each for each in influence.decisions if each.kind != "index" and each.loop is not loop
        ]
        changing = [each for each in control if each.node in inside and each.sources & varying]
        #: Whether its iterations may differ in their work.
        self.is_uneven = bool(changing)
        guards = [each for each in influence.decisions if isinstance(each.node, form.If)]
        #: Whether it holds a loop that only some iterations enter.
        self.guards_a_loop = any(
            each.node in inside and each.sources & varying and _has_loop(each.node)
            for each in guards
        )
        #: The decisions of weight that its state has a part in.
        self.decided = [
            each
            for each in control
            if each.sources & state and (each.node in influence.repeated or _has_loop(each.node))
        ]
        lengths = [each for each in self.decided if each.kind == "trip count"]
        self.decides_inner_length = any(each.node in inside for each in lengths)
        #: Another loop, outside this one, whose trip count its state decides.
        self.dependent_loop = next((each.loop for each in lengths if each.node not in inside), None)


def _has_loop(node: Node) -> bool:
    return any(isinstance(each, form.Loop) for each in with_callees(node))


def _carried(loop: form.Loop, function: form.Function) -> set[str]:
    """The variables that may keep a value from one iteration to the next, or to after the loop."""
    defined = {loop.counter} if isinstance(loop, form.For) else set()
    first = loop.prologue if isinstance(loop, form.For) else [head_of(loop)]
    exposed = set(_upward_exposed([*first, *loop.body.statements], defined))
    inside = set(form.walk(loop))
    later = {each.name for each in find(form.Variable, function.body) if each not in inside}
    later -= defined | {each.counter for each in find(form.For, function.body)}
    return (exposed | later) & variables_assigned(loop)


def _upward_exposed(nodes: Iterable[Node], defined: set[str]) -> Iterator[str]:
    """Yield the variables that are read before they are assigned, and add to `defined`."""
    for node in nodes:
        if isinstance(node, form.If):
            yield from variables_read(node.test) - defined
            sides = [set(defined), set(defined)]
            for block, side in zip((node.then, node.otherwise), sides, strict=True):
                yield from _upward_exposed(block.statements, side)
            defined |= sides[0] & sides[1]
        elif isinstance(node, form.Loop):
            yield from variables_read(head_of(node)) - defined
            own = (
                [node.counter, *variables_assigned(*node.prologue)]
                if isinstance(node, form.For)
                else []
            )
            yield from _upward_exposed(node.body.statements, {*defined, *own})
        else:
            yield from variables_read(node) - defined
            defined |= variables_assigned(node)
