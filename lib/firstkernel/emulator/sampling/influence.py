"""Data-flow analysis of a whole kernel: what each index, branch and trip count depends on.

Variables are followed by their reaching definitions. An array is taken as a whole, and a function
as one for all its calls, so more dependences may be found than exist.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Literal, NamedTuple

from firstkernel.emulator import form
from firstkernel.emulator.form import Node, find, variables_assigned
from firstkernel.emulator.site import Site

#: A branch with no more arithmetic than this, and nothing else, costs the same either way.
_CHEAP_OPERATIONS = 2
_CHEAP_PRIMITIVES = {"+", "-", "*", "negate", "abs", "min", "max", "<", "<=", ">", ">=", "==", "!="}
_PLAIN = (form.Block, form.Evaluate, form.Assign, form.Constant, form.Variable, form.Convert)
_RESULT = "#result"
#: The source of all that follows from a thread's place in the grid.
_THREAD = "#thread"


class Contents(NamedTuple):
    """The values in an argument, or with no name those in all other arrays of one type."""

    argument: str
    scalar: form.Type = None


class Stored(NamedTuple):
    """What the kernel itself writes into those arrays."""

    contents: Contents


class Version(NamedTuple):
    """A variable as one node defines it. A loop defines what it assigns, as at its head."""

    function: form.Function
    name: str
    #: None for a parameter.
    definition: Node | None = None


#: For each variable, the versions that it may have at some place.
_Reaching = dict[str, set[Version]]


class Decision(NamedTuple):
    """An access, a branch or a loop, with all the sources that it depends on."""

    #: A "select" is a branch that costs about the same either way.
    kind: Literal["index", "select", "branch", "trip count"]
    node: form.Statement | form.Expr
    sources: set[Hashable]
    #: The loop that it ends, if it is a trip count.
    loop: form.Loop | None = None

    @property
    def site(self) -> Site:
        return self.node.site  # type: ignore[union-attr]


def contents_of(reference: form.Expr) -> set[Contents]:
    array: Any = getattr(reference.type, "array", reference.type)
    return {Contents(name) for name in array.origins} or {Contents("", array.scalar)}


def written_in(*roots: Node) -> set[Contents]:
    nodes = form.with_callees(*roots)
    stores = (each for each in nodes if isinstance(each, form.Store | form.Update | form.Atomic))
    return set().union(*(contents_of(each.reference) for each in stores))


def has_loop(root: Node) -> bool:
    return any(isinstance(node, form.Loop | form.Fill) for node in form.with_callees(root))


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
    """A graph from each `Version` of a variable, and from what is `Stored`, to its sources."""

    def __init__(self, kernel: form.TypedKernel) -> None:
        self.kernel = kernel
        self._sources = defaultdict[Hashable, set[Hashable]](set)
        #: The function that holds each loop.
        self.functions: dict[form.Loop, form.Function] = {}
        self.decisions: list[Decision] = []
        callees = (node.function for node in kernel.nodes if isinstance(node, form.Call))
        self._all_functions = list(dict.fromkeys([kernel.entry, *callees]))
        for function in self._all_functions:
            self._function = function
            #: The arrays that may have been written, on the way to the present node.
            self._written = set() if function is kernel.entry else written_in(kernel.entry.body)
            reaching = {name: {Version(function, name)} for name in function.parameters}
            self._block(function.body, reaching, set(), None)
        for decision in self.decisions:
            decision.sources.update(self._closure(decision.sources))

    def needed_for_control(self, function: form.Function) -> set[str]:
        """The function's variables that some branch or trip count depends on."""
        sources = set().union(*(each.sources for each in self.decisions if each.kind != "index"))
        return {
            key.name for key in sources if isinstance(key, Version) and key.function is function
        }

    def deciding_arguments(self) -> dict[str, Decision]:
        """The arrays whose values decide something, each with the first thing that it decides."""
        loads = [each for each in self.kernel.nodes if isinstance(each, form.Load)]
        loaded = set().union(*(contents_of(each.reference) for each in loads))
        found: dict[str, Decision] = {}
        for decision in (each for each in self.decisions if each.kind != "select"):
            for name in sorted(each.argument for each in loaded if each in decision.sources):
                found.setdefault(name, decision)
        return {name: decision for name, decision in found.items() if name}

    def closed_branches(self, has_run: Callable[[form.Statement], bool]) -> list[form.If]:
        """The branches that kept a sample from a loop, and that depend on the thread."""
        closed: set[Node | None] = set()

        def visit(block: form.Block, last_branch: form.If | None) -> None:
            for position, node in enumerate(block.statements):
                if not has_run(node):
                    if has_loop(form.Block(block.statements[position:])):
                        closed.add(last_branch)
                    return
                if isinstance(node, form.If):
                    last_branch = node
                    visit(node.then, node)
                    visit(node.otherwise, node)
                elif isinstance(node, form.Loop):
                    visit(node.body, None)

        for function in self._all_functions:
            visit(function.body, None)
        varying = (each.node for each in self.decisions if _THREAD in each.sources)
        return [node for node in varying if node in closed and isinstance(node, form.If)]

    @cached_property
    def repeated(self) -> set[Node]:
        """The nodes that are inside a loop."""
        return set(form.with_callees(*(loop.body for loop in self.functions)))

    def _block(
        self, block: form.Block, reaching: _Reaching, guards: set, loop: form.Loop | None
    ) -> None:
        """`guards` is what the enclosing tests read, and `loop` the innermost one."""
        for node in block.statements:
            if isinstance(node, form.If):
                tested = self._evaluate(node.test, reaching, guards)
                if loop and has_exit(node):
                    self.decisions.append(Decision("trip count", node, set(tested), loop))
                else:
                    is_cheap = _is_cheap(node.then) and _is_cheap(node.otherwise)
                    self.decisions.append(
                        Decision("select" if is_cheap else "branch", node, set(tested))
                    )
                other_side = dict(reaching)
                self._block(node.then, reaching, guards | tested, loop)
                self._block(node.otherwise, other_side, guards | tested, loop)
                for name, versions in other_side.items():
                    reaching[name] = reaching.get(name, set()) | versions
            elif isinstance(node, form.Loop):
                self._loop(node, reaching, guards)
                self._block(node.otherwise, reaching, guards, loop)
            elif isinstance(node, form.Break | form.Continue) and loop:
                self._join_at_head(loop, reaching)
            else:
                read = self._evaluate(node, reaching, guards)
                if isinstance(node, form.Return):
                    self._sources[Version(self._function, _RESULT)] |= read | guards

    def _loop(self, loop: form.Loop, reaching: _Reaching, guards: set) -> None:
        function = self.functions[loop] = self._function
        if isinstance(loop, form.For):
            tested = self._evaluate(loop.range, reaching, guards)
        self._written |= written_in(loop)
        self._join_at_head(loop, reaching)
        reaching |= {name: {Version(function, name, loop)} for name in variables_assigned(loop)}
        inside = dict(reaching)
        if isinstance(loop, form.For):
            self._define(Version(function, loop.counter, loop.range), tested, inside)
            self._evaluate(form.Evaluate(loop.site, loop.prologue), inside, guards)
        elif isinstance(loop, form.While):
            tested = self._evaluate(loop.test, inside, guards)
        self.decisions.append(Decision("trip count", loop, tested, loop))
        self._block(loop.body, inside, guards, loop)
        self._join_at_head(loop, inside)

    def _join_at_head(self, loop: form.Loop, reaching: _Reaching) -> None:
        for name in variables_assigned(loop):
            self._sources[Version(self._function, name, loop)] |= reaching.get(name, set())

    def _define(self, version: Version, sources: set[Hashable], reaching: _Reaching) -> None:
        self._sources[version] |= sources
        reaching[version.name] = {version}

    def _evaluate(self, node: Node, reaching: _Reaching, guards: set) -> set[Hashable]:
        """Add the edges and the decisions within a node, and return what its value depends on."""
        if isinstance(node, form.Variable):
            return set(reaching.get(node.name, ()))
        if isinstance(node, form.SpecialRegister):
            return set() if node.name in ("blockDim", "gridDim", "gridsize") else {_THREAD}
        parts = {part: self._evaluate(part, reaching, guards) for part in form.parts_of(node)}
        read: set[Hashable] = set().union(*parts.values())
        if isinstance(node, form.Assign | form.Save):
            self._define(Version(self._function, node.name, node), read | guards, reaching)
        elif isinstance(node, form.Call):
            for name, argument in zip(node.function.parameters, node.arguments, strict=True):
                self._sources[Version(node.function, name)] |= parts[argument]
            self._written |= written_in(node.function.body)
            return {Version(node.function, _RESULT)}
        elif isinstance(node, form.Load | form.Store | form.Update | form.Atomic):
            self.decisions.append(Decision("index", node, parts[node.reference]))
            contents = contents_of(node.reference)
            read |= contents | set(map(Stored, contents & self._written))
            if isinstance(node, form.Atomic):  # its result differs from thread to thread
                read.add(_THREAD)
            for target in () if isinstance(node, form.Load) else contents:
                self._sources[Stored(target)] |= read | guards
                self._written.add(target)
        return read

    def _closure(self, keys: set[Hashable]) -> set[Hashable]:
        found, pending = set(keys), list(keys)
        while pending:
            new = self._sources.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found


def _is_cheap(block: form.Block) -> bool:
    others = [node for node in form.walk(block) if not isinstance(node, _PLAIN)]
    primitives = {getattr(node, "primitive", None) for node in others}
    return len(others) <= _CHEAP_OPERATIONS and primitives <= _CHEAP_PRIMITIVES
