"""What a kernel has of NumPy's functions, and of the module `operator`."""

import ast
from collections.abc import Callable
from functools import partial

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr, is_scalar
from firstkernel.emulator.numbers.rules import BOOL, COMPLEXES, I64, SCALARS, part_of
from firstkernel.emulator.python import iterables, prelude
from firstkernel.emulator.python.builders import (
    convert,
    implicit,
    item_at,
    negation,
    pack,
    saved,
    shape_of,
    static,
)
from firstkernel.emulator.python.builtins import Builder, expect
from firstkernel.emulator.python.functions import expand
from firstkernel.emulator.python.host_objects import number
from firstkernel.emulator.python.operators import apply, operate, truth
from firstkernel.emulator.python.overloads import UFUNCS
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.subscripts import Index, int64, load
from firstkernel.emulator.python.types import NamedTypes, Static, describe

_BINARY = {
    **{"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"},
    **{"pow": "**", "lshift": "<<", "rshift": ">>", "and_": "&", "or_": "|", "xor": "^"},
}
_OPERATORS = {
    **_BINARY,
    **{f"i{name.rstrip('_')}": symbol for name, symbol in _BINARY.items() if name != "truediv"},
    **{"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="},
    **{"neg": "-x", "pos": "+x", "invert": "~x"},
}
_LIMITS = {
    "iinfo": ("iu", "min max bits"),
    "finfo": (
        "fc",
        "eps epsneg iexp machep max maxexp min minexp negep nexp nmant precision resolution tiny "
        "bits",
    ),
}


def _operator(symbol: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    expect(scope, node, given, *[()] * (1 if symbol.endswith("x") else 2))
    return operate(scope, node, symbol, *given)


def _truth(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """The compiler has it for bools and tuples alone."""
    allowed = () if given and isinstance(given[0].type, tuple) else (BOOL,)
    return truth(scope, node, *expect(scope, node, given, allowed))


def _not(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    return negation(truth(scope, node, *expect(scope, node, given, SCALARS)))


def _from_prelude(function: Callable, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """`operator.getitem(a, i)` as `a[i]`, and the like."""
    expect(scope, node, given, *[()] * function.__code__.co_argcount)
    return expand(scope, node, function, given, ast.unparse(node.args[0]))


def _ufunc(name: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """On numbers, or on arrays if it is given one more to fill."""
    function = UFUNCS[name]
    inputs, outputs = given[: function.ufunc.nin], given[function.ufunc.nin :]
    if not outputs and not any(isinstance(each.type, ArrayType) for each in inputs):
        return apply(scope, node, name, function, given)
    if len(outputs) != 1 or not isinstance(outputs[0].type, ArrayType):
        cause = f"{ast.unparse(node.func)} can't make a new array in a kernel"
        fix = "give it single elements, or an array to fill as its last argument."
        raise scope.refusal(node, cause, fix)
    out = outputs[0].type
    scalars = [getattr(each.type, "scalar", each.type) for each in inputs]
    if not all(map(is_scalar, (*scalars, out.scalar))) or not function.resolve(scalars, out.scalar):
        listed = " and ".join(describe(each.type) for each in inputs)
        cause = f"{name} of {listed} can't fill {describe(out)}"
        raise scope.refusal(node, cause, "give it an array of the result's type.")
    if any(isinstance(each.type, ArrayType) and each.type.ndim > out.ndim for each in inputs):
        raise scope.unsupported(node, f"{name} into an array with fewer axes", "match the shapes.")

    def element(inner: Scope, at: ast.Call, arguments: list[Expr]) -> Expr:
        packed, index = arguments
        items = [item_at(packed, n) for n in range(len(inputs))]
        numbers = [
            _broadcast(inner, spelled, item, index) if isinstance(item.type, ArrayType) else item
            for spelled, item in zip(node.args, items, strict=False)
        ]
        return _ufunc(name, inner, at, numbers)

    arguments = [outputs[0], pack(inputs), static(Static("builder", element))]
    return expand(scope, node, prelude.elementwise, arguments, ast.unparse(node.args[-1]))


def _broadcast(scope: Scope, node: ast.expr, array: Expr, index: Expr) -> Expr:
    """The element that goes with an index of the output."""
    indices: list[Index] = []
    for axis in range(-array.type.ndim, 0):
        advances = implicit(BOOL, "!=", item_at(shape_of(array), axis), int64(1))
        indices.append(implicit(I64, "*", item_at(index, axis), convert(advances, I64)))
    return load(scope, node, array, indices)


def _limits(name: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """`np.iinfo` and `np.finfo`, as named tuples."""
    (dtype,), (families, fields) = expect(scope, node, given, ()), _LIMITS[name]
    fix = f"give it a type, as in np.{name}(a.dtype)."
    if getattr(dtype.type, "kind", "") != "scalar type":
        raise scope.unsupported(node, f"np.{name} of {describe(dtype.type)}", fix)
    if np.dtype(dtype.type.value).kind not in families:
        raise scope.refusal(node, f"np.{name} does not take {describe(dtype.type.value)}", fix)
    limits = getattr(np, name)(dtype.type.value)
    numbers = [number(getattr(limits, field)) for field in fields.split()]
    kind = NamedTypes(map(type, numbers))
    kind.fields = tuple(fields.split())
    return form.Constant(kind, tuple(numbers))


def _polar(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (value,) = expect(scope, node, given, COMPLEXES)
    part, (first, again) = part_of(value.type), saved(value)
    return pack([implicit(part, "abs", first), implicit(part, "angle", again)])


LIBRARY: dict[str, Builder] = {
    **{f"operator.{name}": partial(_operator, symbol) for name, symbol in _OPERATORS.items()},
    "operator.truth": _truth,
    "operator.not_": _not,
    "operator.contains": partial(_from_prelude, prelude.is_in),
    "operator.getitem": partial(_from_prelude, prelude.get_item),
    "operator.setitem": partial(_from_prelude, prelude.set_item),
    **{name: partial(_ufunc, name) for name in UFUNCS},
    **{f"numpy.{name}": partial(_limits, name) for name in _LIMITS},
    "numpy.ndindex": iterables.make_ndindex,
    "cmath.polar": _polar,
}
