"""Dependence analysis on the typed form, for the race detector and the detection of spin-waits.

It works on names and ignores the order of statements, so it may find more dependences than exist.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from firstkernel.emulator import form
from firstkernel.emulator.form import Node, find, without_conversions
from firstkernel.emulator.numbers.rules import BOOL
from firstkernel.emulator.site import Site

#: A pseudo-variable for a `for` loop's iteration number, so that its state always changes.
ITERATION = "#iteration"
_JUMPS = (form.Break, form.Continue, form.Return)


class LoopExit(NamedTuple):
    """What decides when a loop ends. spin_waits.py watches these for a change."""

    site: Site
    variables: frozenset[str] = frozenset([ITERATION])
    #: The lines whose loads and atomics it depends on.
    lines: frozenset[int] = frozenset()
    #: The variables that only count iterations, as for a limit on the number of tries.
    counters: frozenset[str] = frozenset()
    depends_on_atomic: bool = False
    #: None of its variables, counters aside, is computed from its own earlier value.
    depends_only_on_memory: bool = False
    #: That, and a single access or call decides it, as in `while flag[0] == 0`.
    is_one_operation: bool = False


class _Definition(NamedTuple):
    """A simple statement, or the test or range of an `if` or a loop."""

    node: Node
    #: The variables and arrays that it may change.
    targets: set[str]
    #: The enclosing tests and ranges: its control dependences.
    guards: tuple[Node, ...]


def loop_exit(loop: form.Loop) -> LoopExit:
    if isinstance(loop, form.For) and not any(map(_is_exit, form.walk(loop.body))):
        return LoopExit(loop.site)
    arrays = {each.name for each in _named(loop) if not form.is_scalar(each.type)}
    definitions = list(_definitions(loop.body, (), arrays))
    tests = [*_exit_tests(definitions), *([loop.test] if isinstance(loop, form.While) else [])]
    loop_variables = form.variables_assigned(head_of(loop))
    # A store may go to an array that the exit reads under another name.
    store_guards = [guard for each in definitions if each.targets & arrays for guard in each.guards]
    deciding = _backward_slice([*tests, *store_guards], definitions, loop_variables)
    variables = (_names(deciding) | loop_variables) - arrays
    counters = _counters(loop, definitions, tests)
    scalar_definitions = [each._replace(targets=each.targets - arrays) for each in definitions]
    recurrences = {name for name in variables if _is_recurrence(name, scalar_definitions)}
    is_memory_only = recurrences | loop_variables <= counters
    test_slice = _backward_slice(tests, definitions, loop_variables)
    operations = set(filter(_is_operation, form.walk(*test_slice)))
    return LoopExit(
        loop.site,
        frozenset(variables | ({ITERATION} if isinstance(loop, form.For) else set())),
        frozenset({loop.site.line, *_lines(deciding)}),
        frozenset(counters),
        any(_may_be_atomic(each, arrays) for each in operations),
        is_memory_only,
        is_memory_only and len(operations) == 1,
    )


def speculative_loads(function: form.Function) -> set[Node]:
    """The loads that tell a compare-and-swap or an exchange what to expect, or whether to try.

    The atomic finds out if the value was stale, so the load is no race with others' atomics. Loads
    on lines after the retry loop don't qualify.
    """
    found = set[Node]()
    swaps = [each for each in find(form.Atomic, function.body) if each.operation in ("cas", "exch")]
    definitions = list(_definitions(function.body, (), set())) if swaps else []
    for swap in swaps:
        own = next(each for each in definitions if swap in form.walk(each.node))
        tests, extent = [own.node, *own.guards], own.node
        if loops := [each for each in find(form.Loop, function.body) if swap in form.walk(each)]:
            extent = innermost = loops[-1]
            tests += _exit_tests(_definitions(innermost.body, (), set()))
            tests += [each.test for each in find(form.While, innermost)]
        last_line = max(_lines([extent]))
        for node in form.walk(*_backward_slice(tests, definitions)):
            is_load = isinstance(node, form.Load | form.Update) and node.site.name == swap.site.name
            if is_load and max(_lines([node])) <= last_line:
                found.add(node)
    return found


def copies_within_array(store: form.Store, function: form.Function) -> bool:
    """Whether it is `a[i] = a[j]`, or `a[i] = x` where there is an `x = a[j]`.

    Such a store may put back the value that is there, which does not race with a read.
    """
    sources = [without_conversions(store.value)]
    if isinstance(variable := sources[0], form.Variable) and variable.name[0] != form.TEMPORARY:
        sources = [each.value for each in function.assignments if each.name == variable.name]
    return any(
        isinstance(each, form.Load) and each.site.name == store.site.name for each in sources
    )


def head_of(statement: form.Statement) -> Node:
    """The statement without the blocks inside it."""
    if isinstance(statement, form.For):
        counting = form.Assign(form.VOID, statement.counter, statement.range)
        return form.Comma(form.VOID, (counting, *statement.prologue))
    return statement.test if isinstance(statement, form.If | form.While) else statement


def _definitions(block: form.Block, guards: tuple, arrays: set[str]) -> Iterator[_Definition]:
    """`arrays`: those that an atomic or a call is taken to change, if it is given them."""
    for statement in block.statements:
        node = head_of(statement)
        targets = form.variables_assigned(node)
        for each in form.walk(node):
            if isinstance(each, form.Store | form.Update):
                # If the target has no name, it may be any array in the statement.
                targets |= _names([form.root_of(each.reference)]) or (_names([node]) & arrays)
            elif isinstance(each, form.Atomic | form.Draw | form.Call):
                targets |= _names([each]) & arrays
        yield _Definition(node, targets, guards)
        for inner in vars(statement).values():
            if isinstance(inner, form.Block):
                yield from _definitions(inner, (*guards, node), arrays)


def _is_exit(node: Node) -> bool:
    is_assertion = isinstance(node, form.Evaluate) and isinstance(node.effects[0], form.Trap)
    return is_assertion or isinstance(node, _JUMPS)


def _exit_tests(definitions: Iterable[_Definition]) -> Iterator[Node]:
    for node, _, guards in definitions:
        if _is_exit(node):
            yield from guards if isinstance(node, _JUMPS) else (*guards, node)


def _backward_slice(
    nodes: Iterable[Node], definitions: list[_Definition], names: Iterable[str] = ()
) -> set[Node]:
    """These nodes, all that can change these names or one in the nodes, and so on."""
    found = set(nodes)
    while True:
        wanted = _names(found).union(names)
        more = {
            n for each in definitions if each.targets & wanted for n in (each.node, *each.guards)
        }
        if more <= found:
            return found
        found |= more


def _is_recurrence(name: str, definitions: list[_Definition]) -> bool:
    """Whether the variable's next value is computed from its last."""
    reached, wanted = set[str](), {name}
    while wanted:
        sources = form.variables_read(*(each.node for each in definitions if each.targets & wanted))
        wanted = sources - reached
        reached |= sources
    return name in reached


def _counters(loop: form.Loop, definitions: list[_Definition], tests: list[Node]) -> set[str]:
    """Variables that change by a constant, and are only compared to see if the loop should end."""
    counted = {loop.counter} if isinstance(loop, form.For) else set()
    otherwise_used = _names(filter(_is_operation, form.walk(*tests)))
    for node, targets, _ in definitions:
        name, amount = form.increment_in(node) or ("", None)
        if isinstance(amount, form.Constant):
            counted.add(name)
        elif node not in tests:
            otherwise_used |= _names([node]) | targets
    return counted - otherwise_used


def _is_operation(node: Node) -> bool:
    """Whether it is an access, a call, or arithmetic other than a comparison."""
    if isinstance(node, form.Apply):
        return node.site is not None and node.type is not BOOL
    return isinstance(node, form.Load | form.Update | form.Atomic | form.Draw | form.Call)


def _may_be_atomic(node: Node, arrays: set[str]) -> bool:
    return isinstance(node, form.Atomic | form.Call) and bool(_names([node]) & arrays)


def _named(*roots: Node) -> list[form.Variable | form.GlobalArray]:
    nodes = (
        each for each in form.walk(*roots) if isinstance(each, form.Variable | form.GlobalArray)
    )
    return [each for each in nodes if each.name[0] != form.TEMPORARY]


def _names(nodes: Iterable[Node]) -> set[str]:
    nodes = list(nodes)
    return {each.name for each in _named(*nodes)} | form.variables_assigned(*nodes)


def _lines(nodes: Iterable[Node]) -> set[int]:
    return {site.line for each in form.walk(*nodes) if (site := getattr(each, "site", None))}
