"""The `cuda.` functions of a kernel: indices, declared arrays, barriers, atomics, warps."""

import ast
from functools import partial
from typing import Any

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr, is_scalar
from firstkernel.emulator.numbers.rules import (
    BOOL,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    REALS,
    U32,
    U64,
)
from firstkernel.emulator.python.builders import convert, implicit, pack, static
from firstkernel.emulator.python.builtins import Builder, expect
from firstkernel.emulator.python.names import VALUES
from firstkernel.emulator.python.numba_types import SCALAR_NAMES
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.subscripts import Place, element, int64, integer_index
from firstkernel.emulator.python.types import NONE, Static, describe
from firstkernel.emulator.trace import ArrayInfo, Space

_WORDS = (I32, U32, I64, U64)
#: The element types that each atomic takes.
_ATOMICS = {
    **dict.fromkeys(("add", "sub", "max", "min", "nanmax", "nanmin"), (*_WORDS, F32, F64)),
    **dict.fromkeys(("and_", "or_", "xor", "exch", "cas"), _WORDS),
    **dict.fromkeys(("inc", "dec"), (U32, U64)),
}


def _per_axis(register: Any, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    count = given[0].constant if len(given) == 1 else None
    if type(count) is not int or count not in (1, 2, 3):
        name = ast.unparse(node.func)
        cause = f"{name} takes the number of dimensions, as the constant 1, 2 or 3"
        raise scope.refusal(node, cause, f"write {name}(1) for a 1D launch.")
    site = scope.site(node)
    axes: list[Expr] = [form.SpecialRegister(I64, register, axis, site) for axis in range(count)]
    return axes[0] if count == 1 else pack(axes)


def _declare(space: Space, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    size, dtype = expect(scope, node, given[:2], (), ())
    shape = size.constant if isinstance(size.constant, tuple) else (size.constant,)
    if any(type(length) is not int for length in shape):
        raise scope.refusal(
            node,
            f"the shape of a {space} array must be a constant, known when the kernel compiles",
            "write a plain integer, or the name of a global int that holds the finished value "
            "(no arithmetic here, and no argument or cuda.blockDim).",
        )
    if getattr(dtype.type, "kind", "") == "text" and dtype.type.value in SCALAR_NAMES:
        dtype = static(Static("scalar type", SCALAR_NAMES[dtype.type.value]))
    if not (isinstance(dtype.type, Static) and dtype.type.kind == "scalar type"):
        cause = f"{describe(dtype.type)} is not an element type for a {space} array"
        raise scope.refusal(node, cause, "use np.float32, np.int32 or the like.")
    if not shape:
        raise scope.unsupported(node, f"a {space} array with no axes", "give it one element.")
    if min(shape) < 1 and (space, shape) != ("shared", (0,)):
        raise scope.refusal(node, f"a {space} array can't have shape {shape}", "make it larger.")
    for alignment in given[2:]:
        _check_alignment(scope, node, alignment)
    scalar = dtype.type.value
    name = scope.program.name_declared(node)
    array = ArrayInfo(name, space, shape, np.dtype(scalar))
    key = (scope.source.function, node.lineno, node.col_offset, scalar, shape)
    if not is_scalar(scalar) and shape == (0,):
        what = "records in dynamic shared memory"
        raise scope.unsupported(node, what, "give the array a constant size.")
    scope.program.declarations[key] = scope.site(node)
    return form.Allocate(ArrayType(scalar, len(shape)), key, array)


def _check_alignment(scope: Scope, node: ast.Call, alignment: Expr) -> None:
    nbytes = alignment.constant
    if alignment.type != NONE and (type(nbytes) is not int or nbytes < 8 or nbytes & nbytes - 1):
        cause = "an array's alignment must be a constant power of two, and at least 8"
        raise scope.refusal(node, cause, "write alignment=16, or leave it out.")


def _constant_like(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    """A global array is constant already. Numba hands back any other as it is."""
    (array,) = expect(scope, node, given, ())
    if not isinstance(array.type, ArrayType):
        cause = f"cuda.const.array_like takes an array, not {describe(array.type)}"
        raise scope.refusal(node, cause, "give it a global NumPy array.")
    return array


def _syncthreads(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    expect(scope, node, given)
    return form.Barrier(NONE, scope.site(node))


def _reducing_barrier(reduction: Any, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (predicate,) = expect(scope, node, given, INTEGERS)
    return form.Barrier(I32, scope.site(node), reduction, convert(predicate, I32))


def _syncwarp(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (mask,) = expect(scope, node, given or [int64(-1)], REALS)
    return form.WarpSync(NONE, convert(mask, I64), scope.site(node))


def _vote(mode: Any, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    mask, predicate = expect(scope, node, given, INTEGERS, (BOOL, *INTEGERS))
    return form.WarpVote(I32 if mode == "ballot" else BOOL, mode, mask, predicate, scope.site(node))


def _shuffle(mode: Any, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    mask, value, lane = expect(scope, node, given, INTEGERS, (I32, I64, F32, F64), INTEGERS)
    site = scope.site(node, "the shuffled value")
    return form.WarpShuffle(value.type, mode, mask, value, lane, site)


def _atomic(name: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    usage = {"cas": "0, old, new", "compare_and_swap": "old, new"}.get(name, "0, value")
    if given and not isinstance(given[0].type, ArrayType):
        raise scope.refusal(
            node,
            f"an atomic's first argument must be an array, not {describe(given[0].type)}",
            f"give the array itself, not an element of it: cuda.atomic.{name}(total, {usage}).",
        )
    if name == "compare_and_swap":
        name, given = "cas", [*given[:1], int64(0), *given[1:]]
    array, index, *operands = expect(scope, node, given, (), (), *[REALS] * (1 + (name == "cas")))
    assert isinstance(array.type, ArrayType)
    scalar = array.type.scalar
    if scalar not in _ATOMICS[name]:
        names = ", ".join(np.dtype(each).name for each in _ATOMICS[name])
        cause = f"cuda.atomic.{name} does not work on {describe(array.type)}"
        raise scope.refusal(node, cause, f"use an array of one of: {names}.")
    if array.type.ndim == 1 and index.type in (BOOL, *FLOATS):  # Only an atomic takes these.
        index = convert(index, I64)
    elif isinstance(index.type, tuple) and set(index.type) <= set(REALS):
        index = convert(index, (I64,) * len(index.type))
    if array.type.ndim == 1:
        index = integer_index(scope, node.args[0], index)
    place = Place(scope, node.args[0], element(scope, node.args[0], array, [index]))
    if not is_scalar(place.type):
        cause = f"an atomic on {describe(array.type)} needs an index for each axis"
        raise scope.refusal(node, cause, "give a tuple, such as (row, column).")
    return form.Atomic(
        scalar, name, place.reference, tuple(map(place.storable, operands)), place.site
    )


def _select(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    test, then, otherwise = expect(scope, node, given, (BOOL,), *[INTEGERS + FLOATS] * 2)
    expect(scope, node, given, (), (), (then.type,))
    return form.Select(then.type, test, then, otherwise, scope.site(node, "the value"))


def _lanes_below(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    expect(scope, node, given)
    bit = implicit(I64, "<<", int64(1), convert(VALUES["cuda.laneid"], I64))
    return convert(implicit(I64, "-", bit, int64(1)), U32)


INTRINSICS: dict[str, Builder] = {
    "cuda.grid": partial(_per_axis, "grid"),
    "cuda.gridsize": partial(_per_axis, "gridsize"),
    "cuda.shared.array": partial(_declare, "shared"),
    "cuda.local.array": partial(_declare, "local"),
    "cuda.const.array_like": _constant_like,
    "cuda.syncthreads": _syncthreads,
    "cuda.syncwarp": _syncwarp,
    "cuda.selp": _select,
    "cuda.lanemask_lt": _lanes_below,
    "cuda.shfl_sync": partial(_shuffle, "idx"),
    **{f"cuda.shfl_{mode}_sync": partial(_shuffle, mode) for mode in ("up", "down", "xor")},
    **{f"cuda.{mode}_sync": partial(_vote, mode) for mode in ("all", "any", "eq", "ballot")},
    **{f"cuda.syncthreads_{k}": partial(_reducing_barrier, k) for k in ("count", "and", "or")},
    **{f"cuda.atomic.{name}": partial(_atomic, name) for name in (*_ATOMICS, "compare_and_swap")},
}
