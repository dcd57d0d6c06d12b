"""Short ways to make the typed form's commonest nodes."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import Expr, Type
from firstkernel.emulator.numbers.rules import BOOL, I64
from firstkernel.emulator.python.types import Static

TRUE: Expr = form.Constant(BOOL, np.True_, constant=True)
FALSE: Expr = form.Constant(BOOL, np.False_, constant=False)
_temporary_numbers = itertools.count()


def static(type_: Static) -> Expr:
    return form.Constant(type_, form.VOID)


def scalar_constant(scalar: Type, value: Any) -> Expr:
    """A number that is known, although Numba does not treat it as a literal."""
    return form.Constant(scalar, scalar(value))


def pack(items: list[Expr]) -> Expr:
    constants = tuple(item.constant for item in items)
    constant = None if None in constants else constants
    return form.MakeTuple(tuple(item.type for item in items), tuple(items), constant=constant)


def item_at(items: Expr, position: int) -> Expr:
    constant = None if items.constant is None else items.constant[position]
    return form.Item(items.type[position], items, position, constant=constant)


def items_of(items: Expr) -> list[Expr]:
    """Each item of a tuple. Evaluated in order, they evaluate the tuple once."""
    first, again = saved(items)
    # A static item may never be evaluated, so the first of the others does the saving.
    saver = next((n for n, type_ in enumerate(items.type) if not isinstance(type_, Static)), 0)
    return [item_at(first if n == saver else again, n) for n in range(len(items.type))]


def new_temporary() -> str:
    return f"{form.TEMPORARY}{next(_temporary_numbers)}"


def saved(expr: Expr) -> tuple[Expr, Expr]:
    """For a value that is used several times: the expressions for its first use and its others."""
    if isinstance(expr, form.Constant | form.Variable) or expr.constant is not None:
        return expr, expr
    name = new_temporary()
    return form.Save(expr.type, name, expr), form.Variable(expr.type, name)


def comma(*parts: Expr) -> Expr:
    return form.Comma(parts[-1].type, parts)


def convert(expr: Expr, target: Type) -> Expr:
    return expr if expr.type == target else form.Convert(target, expr)


def retyped(expr: Expr, type_: Type) -> Expr:
    """The same value, under another type with the same representation."""
    return replace(expr, type=type_, constant=None)


def implicit(result: Type, primitive: str, *operands: Expr) -> Expr:
    """An operation that the source does not spell out."""
    return form.Apply(result, primitive, operands)


def negation(test: Expr) -> Expr:
    return implicit(BOOL, "invert", test)


def size_of(array: Expr) -> Expr:
    return form.Layout(I64, array, "size")


def shape_of(array: Expr) -> Expr:
    return form.Layout((I64,) * array.type.ndim, array, "shape")


def length_of(array: Expr) -> Expr:
    return item_at(shape_of(array), 0)
