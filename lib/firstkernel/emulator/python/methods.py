"""The methods of arrays and numbers, and the functions that go over a whole array."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr, Slice, Type, is_scalar
from firstkernel.emulator.numbers.rules import BOOL, F64, I64, INTEGERS, SCALARS, U64, UNSIGNED
from firstkernel.emulator.python import iterables, prelude, records
from firstkernel.emulator.python.builders import (
    convert,
    implicit,
    items_of,
    negation,
    pack,
    retyped,
    saved,
    scalar_constant,
    size_of,
    static,
)
from firstkernel.emulator.python.builtins import Builder, expect, extreme_of_numbers
from firstkernel.emulator.python.functions import expand
from firstkernel.emulator.python.operators import apply, operate
from firstkernel.emulator.python.overloads import FUNCTIONS
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.subscripts import Place, element, int64
from firstkernel.emulator.python.types import IterableType, Static, describe


def method_name(owner: Type, attribute: str) -> str | None:
    """The key in `METHODS`, if an array or a number of this type has such a method."""
    family = "array" if isinstance(owner, ArrayType) else "number" if is_scalar(owner) else ""
    return name if (name := f"{family}.{attribute}") in METHODS else None


def _subject(node: ast.Call) -> ast.expr:
    """The a of `a.sum()` and of `np.sum(a)`."""
    is_method = isinstance(node.func, ast.Attribute) and not node.args
    return node.func.value if is_method else node.args[0]  # type: ignore[attr-defined]


def _elements(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """The call's one array, as an iterable of its elements."""
    name = ast.unparse(node.func)
    if len(given) == 1 and isinstance(given[0].type, ArrayType) and is_scalar(given[0].type.scalar):
        return iterables.flat(scope, _subject(node), given[0])
    if given and isinstance(given[0].type, ArrayType | type | Static):
        raise scope.unsupported(
            node, f"this form of {name}", "give it one array, and nothing more."
        )
    raise scope.refusal(node, f"{name} takes an array", "give it one array, and nothing more.")


def _accumulate(function: Callable, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    items = _elements(scope, node, given)
    scalar = items.type.item_type
    scalar = U64 if scalar in UNSIGNED else I64 if scalar in (BOOL, *INTEGERS) else scalar
    start = scalar_constant(scalar, function is prelude.product)
    return expand(scope, node, function, [items, start])


def _mean(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    _elements(scope, node, given)
    array, again = saved(given[0])
    items = _elements(scope, node, [array])
    scalar = F64 if items.type.item_type in (BOOL, *INTEGERS) else items.type.item_type
    total = expand(scope, node, prelude.total, [items, scalar_constant(scalar, 0)])
    return operate(scope, node, "/", total, size_of(again))


def _variance(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    _elements(scope, node, given)
    array, again = saved(given[0])
    items = _elements(scope, node, [array])
    arguments = [items, _mean(scope, node, [again]), size_of(again)]
    return expand(scope, node, prelude.variance, arguments)


def _deviation(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    return implicit(F64, "sqrt", _variance(scope, node, given))


def _item(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    items, again = saved(_elements(scope, node, expect(scope, node, given, ())))
    arguments = [items, items.type.count(again)]
    return expand(scope, node, prelude.only, arguments)


def _position(beats: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    arguments = [_elements(scope, node, given), static(Static("name", beats))]
    return expand(scope, node, prelude.position_of_extreme, arguments)


def _has_truth(truth: bool, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    arguments = [_elements(scope, node, given), scalar_constant(BOOL, truth)]
    found = expand(scope, node, prelude.has_truth, arguments)
    return found if truth else negation(found)


def _builtin_iterable(scope: Scope, node: ast.Call, items: Expr) -> Expr:
    """What Python's `sum`, `min` and `max` go over."""
    if isinstance(items.type, ArrayType) and items.type.ndim == 1:
        return iterables.flat(scope, node.args[0], items)
    if isinstance(items.type, IterableType):
        return items
    cause = f"{ast.unparse(node.func)} does not take {describe(items.type)}"
    raise scope.refusal(node, cause, "give it a tuple, a range or a 1D array.")


def _sum(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    items, start = expect(scope, node, [*given, int64(0)][: max(2, len(given))], (), SCALARS)
    if not isinstance(items.type, tuple):
        items = _builtin_iterable(scope, node, items)
        return expand(scope, node, prelude.total, [items, start])
    return reduce(partial(operate, scope, node, "+"), items_of(items), start)


def _extreme(name: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    if len(given) != 1 or not isinstance(given[0].type, ArrayType | IterableType):
        return extreme_of_numbers(name, scope, node, given)
    beats = "operator.gt" if name == "max" else "operator.lt"
    arguments = [_builtin_iterable(scope, node, given[0]), static(Static("name", beats))]
    return expand(scope, node, prelude.extreme, arguments)


def _fill(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    array, value = expect(scope, node, given, (), ())
    spelled = node.func.value  # type: ignore[attr-defined]
    return Place(scope, spelled, element(scope, spelled, array, [Slice()])).store(value)


def _transpose(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (array,) = expect(scope, node, given, ())
    return form.Transpose(array.type, array)


def _reshape(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    array, *sizes = given
    shape = sizes[0] if len(sizes) == 1 and isinstance(sizes[0].type, tuple) else pack(sizes)
    if not shape.type or set(shape.type) - set(INTEGERS):
        raise scope.refusal(node, "reshape takes integers", "write a.reshape(rows, columns).")
    ndim = len(shape.type)
    shape = convert(shape, (I64,) * ndim)
    return form.Reshape(replace(array.type, ndim=ndim), array, shape, scope.site(node))


def _view(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """The same bits as another type."""
    subject, dtype = expect(scope, node, given, (), ())
    if getattr(dtype.type, "kind", "") != "scalar type":
        raise scope.refusal(node, "view takes a type", "write .view(np.int32) or the like.")
    scalar = dtype.type.value
    old, new = np.dtype(getattr(subject.type, "scalar", subject.type)), np.dtype(scalar)
    fix = f"choose a type of {old.itemsize} bytes."
    if is_scalar(subject.type):
        if old.itemsize != new.itemsize or {old.kind, new.kind} - set("iuf"):
            raise scope.refusal(node, f"a number of type {old} can't be viewed as {new}", fix)
        return form.Bitcast(scalar, subject)
    if old.itemsize != new.itemsize or old.fields or new.fields:
        raise scope.unsupported(node, f"viewing an array of {old} as {new}", fix)
    return records.member(subject, "", new)


def _conjugate(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (number,) = expect(scope, node, given, SCALARS[1:])
    return form.Apply(number.type, "conjugate", (number,), scope.site(node))


def _item_of_number(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (number,) = expect(scope, node, given, SCALARS[1:])
    return retyped(number, number.type)


def _bit_count(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    expect(scope, node, given, INTEGERS)
    return apply(scope, node, "bit_count", FUNCTIONS["cuda.popc"], given)


_OF_ELEMENTS: dict[str, Builder] = {
    "sum": partial(_accumulate, prelude.total),
    "prod": partial(_accumulate, prelude.product),
    "mean": _mean,
    "var": _variance,
    "std": _deviation,
    "argmax": partial(_position, "operator.gt"),
    "argmin": partial(_position, "operator.lt"),
    "any": partial(_has_truth, True),
    "all": partial(_has_truth, False),
}
#: A method is given its array or number as the first argument.
METHODS: dict[str, Builder] = {
    **{f"{of}.{name}": each for name, each in _OF_ELEMENTS.items() for of in ("array", "numpy")},
    "array.item": _item,
    "array.fill": _fill,
    "array.transpose": _transpose,
    "array.reshape": _reshape,
    "array.view": _view,
    "number.view": _view,
    "number.conjugate": _conjugate,
    "number.item": _item_of_number,
    "number.bit_count": _bit_count,
    "sum": _sum,
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
}
