"""Types `thing.name`."""

import ast
import math

import numpy as np

from firstkernel.emulator.language import calls, kinds, outer
from firstkernel.emulator.language.builtins import DIMENSIONS, register
from firstkernel.emulator.language.kinds import ArrayType, Expr, Static, describe, is_scalar
from firstkernel.emulator.language.scope import Scope
from firstkernel.emulator.language.source import MISSING
from firstkernel.emulator.numbers.rules import I64, part_of


def attribute(scope: Scope, node: ast.Attribute, owner: Expr) -> Expr:
    kind, name, run = owner.type, node.attr, owner.run
    if isinstance(kind, ArrayType):
        return _of_array(scope, node, owner)
    if is_scalar(kind) and name in ("real", "imag"):
        return Expr(part_of(kind), lambda group: getattr(run(group), name))
    if isinstance(kind, tuple):
        raise scope.unsupported(node, f"the tuple attribute .{name}", "index the tuple instead.")
    if isinstance(kind, Static):
        if kind.kind == "module":
            member = scope.program.freeze(scope, ast.unparse(node), kind.value, name)
            if member is not MISSING:
                return known(scope, node, member)
        elif kind.kind == "scalar type" and name == "type":
            return owner
        elif kind.kind == "text":
            fix = 'give print the pieces one by one: print("i is", i).'
            raise scope.unsupported(node, f"the string method .{name}", fix)
        elif kind.value in DIMENSIONS and name in ("x", "y", "z"):
            return register(kind.value.removeprefix("cuda."), "xyz".index(name))
        elif kind.kind == "name" and kind.value.startswith("cuda") and kind.value not in DIMENSIONS:
            return calls.cuda_member(scope, node, f"{kind.value}.{name}")
    if is_scalar(kind) and name in ("view", "item", "conjugate", "value"):
        raise scope.unsupported(node, f"the .{name} of a number")
    fix = "the axes are .x, .y and .z." if getattr(kind, "value", "") in DIMENSIONS else ""
    cause = f"{ast.unparse(node.value)} is {describe(kind)}, which has no .{name}"
    raise scope.refusal(node, cause, fix or "check the spelling, and the launch's arguments.")


def known(scope: Scope, node: ast.AST, thing: object) -> Expr:
    """A Python object that the kernel names, be it `N`, `np.float32` or an imported `laneid`."""
    expr = outer.constant(scope, node, thing)
    if isinstance(expr.type, Static) and str(expr.type.value).startswith("cuda."):
        return calls.cuda_member(scope, node, expr.type.value) if expr.type.kind == "name" else expr
    return expr


def _of_array(scope: Scope, node: ast.Attribute, array: Expr) -> Expr:
    kind, run = array.type, array.run
    itemsize = np.dtype(kind.scalar).itemsize
    match node.attr:
        case "size":
            return Expr(I64, lambda group: I64(math.prod(run(group).shape)))
        case "nbytes":
            return Expr(I64, lambda group: I64(math.prod(run(group).shape) * itemsize))
        case "shape":
            return Expr((I64,) * kind.ndim, lambda group: tuple(map(I64, run(group).shape)))
        case "strides":
            return Expr(
                (I64,) * kind.ndim,
                lambda group: tuple(I64(stride * itemsize) for stride in run(group).strides),
            )
        case "ndim":
            return kinds.fixed(I64, I64(kind.ndim), kind.ndim)
        case "itemsize":
            return kinds.fixed(I64, I64(itemsize))
        case "dtype":
            return kinds.static(Static("scalar type", kind.scalar))
        case "T":
            return Expr(kind, lambda group: run(group).transposed())
    if hasattr(np.ndarray, node.attr):
        raise scope.unsupported(node, f"the array's .{node.attr} in a kernel")
    cause = f"an array in a kernel has no .{node.attr}"
    raise scope.refusal(node, cause, "its length is .size or .shape[0]. Copies are the host's job.")
