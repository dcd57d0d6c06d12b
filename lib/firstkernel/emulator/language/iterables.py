"""What a `for` loop can go over: ranges, arrays, tuples, `enumerate` and `zip`."""

import ast
from functools import reduce

import numpy as np

from firstkernel.emulator.language.kinds import (
    ArrayType,
    Expr,
    IterableType,
    convert,
    describe,
    fixed,
    is_scalar,
    pack,
)
from firstkernel.emulator.language.scope import Scope
from firstkernel.emulator.language.subscripts import Place, integer_index, item_type
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.numbers.rules import I32, I64, U64, best_case
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.views import nonzero_step, step_count

_RANGES = [(scalar,) * length for scalar in (I32, I64, U64) for length in (2, 3, 4)]


def iterable(scope: Scope, node: ast.expr, expr: Expr) -> Expr:
    if isinstance(expr.type, IterableType):
        return expr
    if isinstance(expr.type, tuple):
        each = item_type(scope, node, expr)
        return Expr(IterableType("tuple", each, len, lambda _, items, n: items[n]), expr.run)
    if isinstance(expr.type, ArrayType) and expr.type.ndim:
        place = Place(scope, node, expr, [fixed(I64, I64(0))])
        read = place.reader()
        kind = IterableType(
            "array",
            place.type,
            lambda view: view.shape[0],
            lambda group, view, number: read(group, (view, (I64(number),))),
        )
        return Expr(kind, expr.run)
    cause = f"{ast.unparse(node)} is {describe(expr.type)}, which can't be looped over"
    raise scope.refusal(node, cause, "loop over range(...), an array or a tuple.")


def make_range(scope: Scope, node: ast.Call, bounds: list[Expr]) -> Expr:
    types = [bound.type for bound in bounds]
    case = best_case(_RANGES, types) if all(map(is_scalar, types)) else None
    if case is None:
        given = " and ".join(map(describe, types)) or "nothing"
        raise scope.refusal(
            node, f"range takes 1 to 3 integers, not {given}", "for an array, use range(a.size)."
        )
    scalar, site = case[0], scope.site(node)
    bounds = [fixed(scalar, scalar(0))] * (len(bounds) == 1) + bounds + [fixed(scalar, scalar(1))]
    evaluate = pack([convert(bound, scalar) for bound in bounds[:3]]).run

    def run(group: Group) -> Value:
        start, stop, step = evaluate(group)
        step = nonzero_step(group, site, step)
        return start, step, step_count(start, stop, step)

    return Expr(IterableType("range", scalar, lambda state: state[2], _range_item), run)


def _range_item(group: Group, state: tuple, number: int) -> Value:
    return state[0] + state[1] * number


def make_zip(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    if not given:
        raise scope.refusal(node, "zip has nothing to go over", "give it arrays or ranges.")
    parts = [iterable(scope, *pair) for pair in zip(node.args, given, strict=False)]
    kinds = [part.type for part in parts]

    def count(states: tuple) -> Value:
        return reduce(np.minimum, [k.count(state) for k, state in zip(kinds, states, strict=True)])

    def item(group: Group, states: tuple, number: int) -> Value:
        return tuple(k.item(group, state, number) for k, state in zip(kinds, states, strict=True))

    name = f"zip of {', '.join(kind.name for kind in kinds)}"
    return Expr(IterableType(name, tuple(k.item_type for k in kinds), count, item), pack(parts).run)


def make_enumerate(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    if len(given) not in (1, 2):
        raise scope.refusal(node, "enumerate takes 1 or 2 arguments", "write enumerate(a).")
    inner = iterable(scope, node.args[0], given[0])
    first = integer_index(scope, node, given[1]) if given[1:] else fixed(I64, I64(0))
    kind = IterableType(
        f"numbered {inner.type.name}",
        (I64, inner.type.item_type),
        lambda state: inner.type.count(state[0]),
        lambda group, state, number: (state[1] + number, inner.type.item(group, state[0], number)),
    )
    return Expr(kind, pack([inner, first]).run)


def unpacked(scope: Scope, node: ast.expr, array: Expr, length: int) -> Expr:
    """The tuple for `x, y, z = array`."""
    kind, site = iterable(scope, node, array).type, scope.site(node)

    def run(group: Group) -> Value:
        view = array.run(group)
        wrong = np.bool_(kind.count(view) != length)
        group.batch.end_threads(group, wrong, site, "unpacking an array of another length")
        return tuple(kind.item(group, view, number) for number in range(length))

    return Expr((kind.item_type,) * length, run)
