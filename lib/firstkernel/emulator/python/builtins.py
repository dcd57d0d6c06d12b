"""Python's built-in functions, as far as a kernel has them."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr
from firstkernel.emulator.numbers import rules
from firstkernel.emulator.numbers.rules import BOOL, C64, C128, F16, F32, F64, FLOATS, I64, INTEGERS
from firstkernel.emulator.python import iterables
from firstkernel.emulator.python.builders import (
    comma,
    convert,
    implicit,
    items_of,
    length_of,
    pack,
    retyped,
    saved,
    scalar_constant,
)
from firstkernel.emulator.python.names import DIMENSIONS
from firstkernel.emulator.python.operators import operate, truth
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.types import (
    NONE,
    EnumType,
    IterableType,
    Static,
    as_integer,
    can_convert,
    describe,
)

#: Types the call of one function, given its typed arguments.
Builder = Callable[[Scope, ast.Call, list[Expr]], Expr]

_MAX_PRINTED_ITEMS = 32


def expect(scope: Scope, node: ast.Call, given: list[Expr], *allowed: tuple) -> list[Expr]:
    """Check a call's arguments against the scalar types allowed for each. () allows anything."""
    name = ast.unparse(node.func)
    if len(given) != len(allowed):
        wanted = f"{len(allowed)} argument{'s' * (len(allowed) != 1)}"
        raise scope.refusal(node, f"{name} takes {wanted}, not {len(given)}", "check the call.")
    for argument, scalars in zip(given, allowed, strict=True):
        if scalars and argument.type not in scalars:
            names = ", ".join(np.dtype(scalar).name for scalar in scalars)
            fix = f"give it one of: {names}."
            if isinstance(argument.type, ArrayType):
                fix = "give it one element, such as a[i]."
            raise scope.refusal(node, f"{name} does not take {describe(argument.type)} here", fix)
    return given


def cast(scalar: rules.Scalar, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """`np.float32(x)` and the like. The result is no literal, even if x is."""
    allowed = tuple(each for each in rules.SCALARS if can_convert(each, scalar) or scalar is BOOL)
    if scalar in INTEGERS and len(given) == 1 and isinstance(given[0].type, EnumType):
        given = [retyped(given[0], as_integer(given[0].type))]
    (value,) = expect(scope, node, given, allowed)
    return replace(convert(value, scalar), constant=None)


def _int(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (value,) = expect(scope, node, given, rules.REALS)
    return cast(value.type if value.type in INTEGERS else I64, scope, node, given)


def _float(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    match given:
        case [Expr(Static("text", text))]:
            try:
                return scalar_constant(F64, float(text))
            except ValueError:
                raise scope.refusal(node, f"{text!r} is no number", "check its spelling.") from None
    (value,) = expect(scope, node, given, (*INTEGERS, *FLOATS, F16))
    return cast(value.type if value.type in (F16, F32) else F64, scope, node, given)


def _complex(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    narrow = all(part.type is F32 for part in given)
    if len(given) == 1:
        expect(scope, node, given, INTEGERS + FLOATS + rules.COMPLEXES)
        return cast(C64 if narrow else C128, scope, node, given)
    expect(scope, node, given, INTEGERS + FLOATS, INTEGERS + FLOATS)
    parts = [convert(part, F32 if narrow else F64) for part in given]
    return implicit(C64 if narrow else C128, "complex", *parts)


def _bool(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    return retyped(truth(scope, node, *expect(scope, node, given, ())), BOOL)


def _len(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (sized,) = expect(scope, node, given, ())
    type_ = sized.type
    if isinstance(type_, tuple):
        return scalar_constant(I64, len(type_))
    if isinstance(type_, ArrayType) and type_.ndim:
        return length_of(sized)
    if isinstance(type_, IterableType) and type_.name == "range":
        return convert(type_.count(sized), type_.item_type)
    if isinstance(type_, Static) and type_.kind == "text":
        return scalar_constant(I64, len(type_.value))
    raise scope.refusal(node, f"{describe(type_)} has no length", "give len an array or a tuple.")


def extreme_of_numbers(name: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """`name` is "min" or "max"."""
    items = given[0] if len(given) == 1 else pack(given)
    if not isinstance(items.type, tuple) or not items.type or set(items.type) - set(rules.REALS):
        cause = f"{ast.unparse(node.func)} needs two or more real numbers"
        raise scope.refusal(node, cause, "give it single elements, such as a[i].")
    if BOOL in items.type and (set(items.type) != {BOOL} or len(given) > 2):
        cause = f"{ast.unparse(node.func)} takes a bool only beside one other bool"
        raise scope.refusal(node, cause, "convert it first, with int(...).")
    # Two floats go to the GPU's own instruction, which passes over a NaN.
    primitive = f"f{name}" if len(given) == 2 and set(items.type) <= set(FLOATS) else name

    def better(best: Expr, value: Expr) -> Expr:
        scalar = rules.unify(best.type, value.type)
        operands = convert(best, scalar), convert(value, scalar)
        return form.Apply(scalar, primitive, operands, scope.site(node))

    result = reduce(rules.unify, sorted(items.type, key=lambda each: np.dtype(each).itemsize))
    return retyped(convert(reduce(better, given if given[1:] else items_of(items)), result), result)


def _ord(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    match given:
        case [Expr(Static("text", text))] if len(text) == 1:
            return scalar_constant(rules.U32, ord(text))
    raise scope.refusal(node, "ord takes one character", 'write it out, as in ord("a").')


def _divmod(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    firsts, operands = zip(*map(saved, expect(scope, node, given, *[rules.REALS] * 2)), strict=True)
    return comma(*firsts, pack([operate(scope, node, symbol, *operands) for symbol in ("//", "%")]))


def _split_float(name: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """`math.modf` and `math.frexp`, which give two results."""
    (value,) = expect(scope, node, given, rules.REALS)
    scalar = F32 if value.type in (F16, F32) else F64
    return implicit((scalar, scalar if name == "modf" else rules.I32), name, convert(value, scalar))


def _print(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    if len(given) > _MAX_PRINTED_ITEMS:
        raise scope.unsupported(node, "printing over 32 items at once", "use several prints.")
    return form.Print(NONE, tuple(_printed_list(scope, node, given, " ")))


def _printed_list(scope: Scope, node: ast.Call, items: list[Expr], gap: str) -> list[str | Expr]:
    return [part for item in items for part in (gap, *_printed(scope, node, item))][1:]


def _printed(scope: Scope, node: ast.Call, item: Expr) -> list[str | Expr]:
    """The text and the numbers that show one argument."""
    type_ = item.type
    if isinstance(type_, Static) and type_.kind == "text":
        return [type_.value]
    if isinstance(type_, Static) and type_.kind == "name" and type_.value in DIMENSIONS:
        axes = [form.SpecialRegister(rules.I32, DIMENSIONS[type_.value], n) for n in range(3)]
        return _printed(scope, node, pack(list(axes)))
    if isinstance(type_, tuple):
        end = ",)" if len(type_) == 1 else ")"
        return ["(", *_printed_list(scope, node, items_of(item), ", "), end]
    if type_ in rules.REALS:
        return [item]
    raise scope.refusal(
        node,
        f"a kernel can't print {describe(type_)}",
        "print strings and single real numbers, such as a[i] or z.real.",
    )


BUILTINS: dict[str, Builder] = {
    "int": _int,
    "float": _float,
    "complex": _complex,
    "bool": _bool,
    "len": _len,
    "ord": _ord,
    "divmod": _divmod,
    "math.modf": partial(_split_float, "modf"),
    "math.frexp": partial(_split_float, "frexp"),
    "print": _print,
    "range": iterables.make_range,
    "zip": iterables.make_zip,
    "enumerate": iterables.make_enumerate,
}
