"""What a `for` loop can go over: ranges, arrays, tuples, `enumerate` and `zip`."""

import ast
from collections.abc import Callable
from functools import partial, reduce

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr, is_scalar
from firstkernel.emulator.numbers.rules import (
    BOOL,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    REALS,
    U64,
    best_case,
)
from firstkernel.emulator.python.builders import (
    comma,
    convert,
    implicit,
    item_at,
    items_of,
    length_of,
    pack,
    retyped,
    saved,
    scalar_constant,
    shape_of,
    size_of,
)
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.subscripts import (
    int64,
    integer_index,
    item_type,
    length_check,
    load,
)
from firstkernel.emulator.python.types import IterableType, as_integer, describe

_RANGES = [(scalar,) * length for scalar in (I32, I64, U64) for length in (2, 3, 4)]


def _iterable_of(
    name: str, state: Expr, count: Callable[[Expr], Expr], item: Callable[[Expr, Expr], Expr]
) -> Expr:
    """The state under an IterableType. `count` and `item` are given it under its own type."""
    type_ = IterableType(
        name,
        item(state, int64(0)).type,
        lambda held: count(retyped(held, state.type)),
        lambda held, position: item(retyped(held, state.type), position),
        state.type,
    )
    return form.Comma(type_, (state,))


def iterable(scope: Scope, node: ast.expr, expr: Expr) -> Expr:
    if isinstance(expr.type, IterableType):
        return expr
    if isinstance(expr.type, tuple):
        item = partial(form.DynamicItem, item_type(scope, node, expr), site=scope.site(node))
        return _iterable_of("tuple", expr, lambda items: int64(len(items.type)), item)
    if isinstance(expr.type, ArrayType) and expr.type.ndim:
        return _iterable_of("array", expr, length_of, lambda a, n: load(scope, node, a, [n]))
    if getattr(expr.type, "kind", "") == "text":
        raise scope.unsupported(node, "looping over a string", "use an array of character codes.")
    cause = f"{ast.unparse(node)} is {describe(expr.type)}, which can't be looped over"
    raise scope.refusal(node, cause, "loop over range(...), an array or a tuple.")


def make_range(scope: Scope, node: ast.Call, bounds: list[Expr]) -> Expr:
    types = [as_integer(bound.type) for bound in bounds]
    case = best_case(_RANGES, types) if all(map(is_scalar, types)) else None
    if case is None:
        given = " and ".join(map(describe, types)) or "nothing"
        raise scope.refusal(
            node, f"range takes 1 to 3 integers, not {given}", "for an array, use range(a.size)."
        )
    scalar, site = case[0], scope.site(node)
    scope.program.exceptions[site] = ValueError, ("range() arg 3 must not be zero",), False
    if len(bounds) == 1:
        (stop,) = bounds
        is_literal = scalar is I64 and type(stop.constant) is int
        bounds = [scalar_constant(scalar, 0), int64(stop.constant) if is_literal else stop]
    start, stop, step, *_ = (
        convert(each, scalar) for each in (*bounds, scalar_constant(scalar, 1))
    )

    def item(numbers: Expr, position: Expr) -> Expr:
        offset = implicit(scalar, "*", item_at(numbers, 1), convert(position, scalar))
        return implicit(scalar, "+", item_at(numbers, 0), offset)

    numbers = form.Range((scalar, scalar, I64), start, stop, step, site)
    return _iterable_of("range", numbers, lambda numbers: item_at(numbers, 2), item)


def in_range(scope: Scope, node: ast.expr, item: Expr, numbers: Expr) -> Expr:
    """`item in range(...)`. A float is in it if it is whole."""
    if item.type not in REALS:
        what = f"looking for {describe(item.type)} in a range"
        raise scope.unsupported(node, what, "look for one real number.")
    first, again = saved(item)
    inside = implicit(BOOL, "in_range", convert(first, I64), numbers)
    if item.type not in FLOATS:
        return inside
    zero, one = scalar_constant(item.type, 0), scalar_constant(item.type, 1)
    is_whole = implicit(BOOL, "==", implicit(item.type, "%", again, one), zero)
    return implicit(BOOL, "&", inside, is_whole)


def make_ndindex(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    shape = given[0] if len(given) == 1 and isinstance(given[0].type, tuple) else pack(given)
    if set(shape.type) - set(INTEGERS):
        raise scope.refusal(node, "np.ndindex takes integers", "write np.ndindex(a.shape).")

    def count(sizes: Expr) -> Expr:
        return reduce(partial(implicit, I64, "*"), items_of(sizes), int64(1))

    return _iterable_of("range of indices", convert(shape, (I64,) * len(shape.type)), count, _index)


def flat(scope: Scope, node: ast.expr, array: Expr) -> Expr:
    """Every element in turn."""

    def item(array: Expr, position: Expr) -> Expr:
        index = position if array.type.ndim == 1 else _index(shape_of(array), position)
        return load(scope, node, array, [index])

    return _iterable_of("flat array", array, size_of, item)


def _index(shape: Expr, position: Expr) -> Expr:
    return implicit(shape.type, "unravel", position, shape)


def make_zip(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    if not given:
        raise scope.refusal(node, "zip has nothing to go over", "give it arrays or ranges.")
    parts = [iterable(scope, *pair) for pair in zip(node.args, given, strict=False)]

    def count(states: Expr) -> Expr:
        counts = [state.type.count(state) for state in items_of(states)]
        return reduce(partial(implicit, I64, "minimum"), counts)

    def item(states: Expr, position: Expr) -> Expr:
        return pack([state.type.item(state, position) for state in items_of(states)])

    name = f"zip of {', '.join(part.type.name for part in parts)}"
    return _iterable_of(name, pack(parts), count, item)


def make_enumerate(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    if len(given) not in (1, 2):
        raise scope.refusal(node, "enumerate takes 1 or 2 arguments", "write enumerate(a).")
    inner = iterable(scope, node.args[0], given[0])
    first = integer_index(scope, node, given[1]) if given[1:] else int64(0)

    def count(state: Expr) -> Expr:
        return inner.type.count(item_at(state, 0))

    def item(state: Expr, position: Expr) -> Expr:
        number = implicit(I64, "+", item_at(state, 1), position)
        return pack([number, inner.type.item(item_at(state, 0), position)])

    return _iterable_of(f"numbered {inner.type.name}", pack([inner, first]), count, item)


def unpacked(scope: Scope, node: ast.expr, array: Expr, length: int) -> Expr:
    """The tuple for `x, y, z = array`."""
    item, (first, again) = iterable(scope, node, array).type.item, saved(array)
    trap = length_check(scope.site(node), first, length, "unpacking an array of another length")
    return comma(trap, pack([item(again, int64(position)) for position in range(length)]))
