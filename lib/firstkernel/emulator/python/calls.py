"""Types a call, by what is called: a device function, a type, or a function of a library."""

import ast
from dataclasses import replace

from firstkernel.emulator import features
from firstkernel.emulator.form import Expr, is_scalar
from firstkernel.emulator.numbers.rules import F16
from firstkernel.emulator.python import functions
from firstkernel.emulator.python.builders import pack
from firstkernel.emulator.python.builtins import BUILTINS, cast, expect
from firstkernel.emulator.python.intrinsics import INTRINSICS
from firstkernel.emulator.python.library import LIBRARY
from firstkernel.emulator.python.methods import METHODS
from firstkernel.emulator.python.names import WHAT_A_KERNEL_HAS, unavailable
from firstkernel.emulator.python.operators import apply, operate
from firstkernel.emulator.python.overloads import FUNCTIONS
from firstkernel.emulator.python.random_numbers import RANDOM_FUNCTIONS
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.types import Static, describe, tuple_like

_BUILDERS = BUILTINS | INTRINSICS | RANDOM_FUNCTIONS | METHODS | LIBRARY
_HALF_OPERATORS = {"cuda.fp16.hadd": "+", "cuda.fp16.hsub": "-", "cuda.fp16.hmul": "*"}
_KEYWORDS = {
    "cuda.grid": ("ndim",),
    "cuda.gridsize": ("ndim",),
    "cuda.shared.array": ("shape", "dtype", "alignment"),
    "cuda.local.array": ("shape", "dtype", "alignment"),
    "cuda.shfl_sync": ("mask", "value", "src_lane"),
    "cuda.shfl_up_sync": ("mask", "value", "delta"),
    "cuda.shfl_down_sync": ("mask", "value", "delta"),
    "cuda.shfl_xor_sync": ("mask", "value", "lane_mask"),
    **dict.fromkeys(RANDOM_FUNCTIONS, ("states", "index", "seed")),
}


def call(
    scope: Scope, node: ast.Call, callee: Expr, given: list[Expr], keywords: dict[str, Expr]
) -> Expr:
    type_ = callee.type
    if not isinstance(type_, Static) or type_.kind in ("module", "text", "none"):
        cause = f"{ast.unparse(node.func)} is {describe(type_)}, which can't be called"
        fix = "leave the parentheses off, or use [...] to index an array."
        raise scope.refusal(node, cause, fix)
    if type_.kind == "function":
        return functions.call(scope, node, type_.value, given, keywords)
    is_tuple = type_.kind == "tuple type"
    for name in (type_.value._fields if is_tuple else _KEYWORDS.get(type_.value, ()))[len(given) :]:
        if name not in keywords:
            break
        given.append(keywords.pop(name))
    if keywords:
        cause = f"{ast.unparse(node.func)} takes no keyword {next(iter(keywords))} in a kernel"
        raise scope.refusal(node, cause, "give the arguments by position, or leave it out.")
    if is_tuple:
        items = pack(expect(scope, node, given, *[()] * len(type_.value._fields)))
        return replace(items, type=tuple_like(type_.value, items.type))
    if type_.kind == "scalar type":
        if not is_scalar(type_.value):
            cause = "a kernel can't make a record"
            raise scope.refusal(node, cause, "take one from cuda.local.array(1, dtype).")
        if isinstance(node.func, ast.Attribute) and node.func.attr == "dtype":
            raise scope.refusal(node, "a dtype can't be called", "write .dtype.type(value).")
        return cast(type_.value, scope, node, given)
    if type_.kind == "builder":
        return type_.value(scope, node, given)
    if type_.value in _HALF_OPERATORS and [each.type for each in given] == [F16, F16]:
        return operate(scope, node, _HALF_OPERATORS[type_.value], *given)  # These fuse too.
    if type_.value in FUNCTIONS:
        return apply(scope, node, type_.value, FUNCTIONS[type_.value], given)
    return _BUILDERS[type_.value](scope, node, given)


def check_available(scope: Scope, node: ast.Call, callee: Expr) -> None:
    """Refuse a function by name, before its arguments can be refused for lesser reasons."""
    if not isinstance(callee.type, Static) or callee.type.kind != "name":
        return
    name = callee.type.value
    if name in FUNCTIONS or name in _BUILDERS:
        return
    feature = features.lookup(name)
    if feature and feature.status == "runs":  # a namespace, or a value such as cuda.threadIdx
        raise scope.refusal(node, f"{name} can't be called in a kernel", WHAT_A_KERNEL_HAS)
    raise unavailable(scope, node, name)
