"""Types assignments: to variables, to elements, and to tuples of those."""

import ast
from collections.abc import Callable

from firstkernel.emulator.language import expressions, iterables, subscripts
from firstkernel.emulator.language.kinds import ArrayType, Expr, describe
from firstkernel.emulator.language.operators import SYMBOLS, operate
from firstkernel.emulator.language.scope import Binding, Scope
from firstkernel.emulator.language.subscripts import Place
from firstkernel.emulator.numbers.rules import F64, INTEGERS
from firstkernel.emulator.runtime.flow import Step
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.undefined import tolerant

Action = Callable[[Group], object]


def assign(scope: Scope, target: ast.expr, value: Expr) -> Action:
    match target:
        case ast.Name(name):
            scope.bindings[name] = Binding(value.type, value.constant)
            run = tolerant(value.run) if scope.program.shuffles else value.run
            return lambda group: group.variables.__setitem__(name, run(group))
        case ast.Subscript():
            place = _place(scope, target)
            converted, write = place.writer(value)
            run, locate = converted.run, place.locate

            def store(group: Group) -> None:
                number = run(group)
                write(group, locate(group), number)

            return store
        case ast.Tuple(targets) | ast.List(targets):
            return _unpack(scope, target, targets, value)
    raise scope.refusal(
        target, f"{ast.unparse(target)} can't be assigned to", "assign to a variable or an element."
    )


def assign_all(scope: Scope, node: ast.Assign) -> Step:
    value = expressions.expression(scope, node.value)
    binding = scope.bindings.get(getattr(node.value, "id", ""))
    divided_at, target = binding and binding.divided_at, node.targets[0]
    if divided_at and isinstance(target, ast.Subscript) and _place(scope, target).type is not F64:
        raise _integer_division_refusal(scope, divided_at)
    if len(node.targets) == 1:
        return as_step([assign(scope, node.targets[0], value)])
    first, again, _ = expressions.saved(node, value)
    return as_step([first.run, *(assign(scope, target, again) for target in node.targets)])


def update(scope: Scope, node: ast.AugAssign) -> Step:
    """`target += value`, and its relatives."""
    target, symbol = node.target, SYMBOLS[type(node.op)]
    place = _place(scope, target) if isinstance(target, ast.Subscript) else None
    if place:
        locate, located, _ = expressions.saved(node, Expr(None, place.locate))
        read = place.reader()
        old = Expr(place.type, lambda group: read(group, locate.run(group)))
    else:
        old = expressions.expression(scope, target)
    operand = expressions.expression(scope, node.value)
    new = operate(scope, node, symbol, old, operand)
    mistyped = symbol == "/" and {old.type, operand.type} <= set(INTEGERS)
    if not place:
        step = as_step([assign(scope, target, new)])
        if mistyped and isinstance(target, ast.Name):
            scope.bindings[target.id] = Binding(new.type, divided_at=node)
        return step
    if mistyped:
        raise _integer_division_refusal(scope, node)
    converted, write = place.writer(new)

    def run(group: Group) -> Group:
        number = converted.run(group)
        write(group, located.run(group), number)
        return group

    return run


def _integer_division_refusal(scope: Scope, node: ast.AST) -> Exception:
    """numba-cuda types `int /= int` as an integer but computes a float64, and trips over that."""
    return scope.refusal(
        node,
        "numba-cuda fails on /= between two integers",
        "write x = x / n for a float, or x //= n for an integer.",
    )


def as_step(actions: list[Action]) -> Step:
    def run(group: Group) -> Group:
        for action in actions:
            action(group)
        return group

    return run


def _place(scope: Scope, target: ast.Subscript) -> Place:
    array = expressions.expression(scope, target.value)
    if not isinstance(array.type, ArrayType):
        raise subscripts.not_an_array(scope, target.value, array)
    return Place(scope, target.value, array, expressions.indices(scope, target.slice))


def _unpack(scope: Scope, node: ast.expr, targets: list[ast.expr], value: Expr) -> Action:
    if isinstance(value.type, ArrayType):
        value = iterables.unpacked(scope, node, value, len(targets))
    if not isinstance(value.type, tuple) or len(value.type) != len(targets):
        raise scope.refusal(
            node,
            f"{describe(value.type)} can't be unpacked into {len(targets)} variables",
            "match their numbers: i = cuda.grid(1), or x, y = cuda.grid(2).",
        )
    first, again, _ = expressions.saved(node, value)
    actions = [assign(scope, each, subscripts.item_at(again, n)) for n, each in enumerate(targets)]
    return as_step([first.run, *actions])
