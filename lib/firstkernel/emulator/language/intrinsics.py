"""The `cuda.` functions of a kernel: indices, declared arrays, barriers, atomics, warps."""

import ast
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from firstkernel.emulator.language.builtins import Builder, expect, register
from firstkernel.emulator.language.kinds import (
    NONE,
    NOTHING,
    ArrayType,
    Expr,
    Static,
    convert,
    describe,
    fixed,
    is_scalar,
    pack,
    static,
)
from firstkernel.emulator.language.operators import call, truth
from firstkernel.emulator.language.scope import Scope
from firstkernel.emulator.language.signatures import SCALAR_NAMES
from firstkernel.emulator.language.subscripts import Place, integer_index
from firstkernel.emulator.numbers.arithmetic import Value, select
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
)
from firstkernel.emulator.runtime import collectives
from firstkernel.emulator.runtime.access import access
from firstkernel.emulator.runtime.atomics import ATOMICS
from firstkernel.emulator.runtime.collectives import WarpMeeting
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.undefined import tolerant
from firstkernel.emulator.trace import ArrayInfo, Space
from firstkernel.limits import WARP_SIZE

_WHOLE_NUMBERS = (BOOL, *INTEGERS)

LANE = Expr(I32, lambda group: I32(group.pick(group.batch.lane_in_warp)))
#: The `cuda.` names that are numbers.
VALUES = {"cuda.laneid": LANE, "cuda.warpsize": fixed(I32, I32(WARP_SIZE))}


def _per_axis(axis: Callable[[int], Expr], scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    count = given[0].constant if len(given) == 1 else None
    if type(count) is not int or count not in (1, 2, 3):
        name = ast.unparse(node.func)
        cause = f"{name} takes the number of dimensions, as the constant 1, 2 or 3"
        raise scope.refusal(node, cause, f"write {name}(1) for a 1D launch.")
    return axis(0) if count == 1 else pack([axis(number) for number in range(count)])


def _grid_size(axis: int) -> Expr:
    factors = [convert(register(name, axis), I64) for name in ("blockDim", "gridDim")]
    return call(I64, np.multiply, factors)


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
    if min(shape, default=0) < 1 and (space, shape) != ("shared", (0,)):
        raise scope.refusal(node, f"a {space} array can't have shape {shape}", "make it larger.")
    scalar = dtype.type.value
    name = scope.program.name_declared(node)
    array = ArrayInfo(name, space, shape, np.dtype(scalar))
    key = (scope.source.function, node.lineno, node.col_offset, scalar, shape)
    scope.program.declare(scope, node, key, array, math.prod(shape) * array.dtype.itemsize)
    return Expr(ArrayType(scalar, len(shape)), lambda group: group.batch.declare(group, key, array))


def _constant_like(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (array,) = expect(scope, node, given, ())
    if not (isinstance(array.type, ArrayType) and array.type.readonly):
        cause = "cuda.const.array_like needs a NumPy array that exists when the kernel compiles"
        raise scope.refusal(node, cause, "give it a global array, not an argument.")
    return array


def _syncthreads(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    expect(scope, node, given)
    site = scope.site(node)

    def run(group: Group) -> Value:
        collectives.barrier(group, site)
        return NOTHING

    return Expr(NONE, run)


def _counting_barrier(kind: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (predicate,) = expect(scope, node, given, INTEGERS)
    site, evaluate = scope.site(node), convert(predicate, I32).run

    def run(group: Group) -> Value:
        ayes, present = collectives.count_at_barrier(group, site, evaluate(group))
        return I32({"count": ayes, "and": ayes == present, "or": ayes > 0}[kind])

    return Expr(I32, run)


def _syncwarp(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    (mask,) = expect(scope, node, given or [fixed(I32, I32(-1))], INTEGERS)
    site = scope.site(node)

    def run(group: Group) -> Value:
        WarpMeeting(group, site, mask.run(group)).synchronize()
        return NOTHING

    return Expr(NONE, run)


def _vote(kind: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    mask, predicate = expect(scope, node, given, INTEGERS, _WHOLE_NUMBERS)
    site = scope.site(node)
    return Expr(
        I32 if kind == "ballot" else BOOL,
        lambda group: WarpMeeting(group, site, mask.run(group)).vote(kind, predicate.run(group)),
    )


def _shuffle(kind: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    mask, value, lane = expect(scope, node, given, INTEGERS, (I32, I64, F32, F64), INTEGERS)
    site = scope.site(node, "the shuffled value")
    scope.program.shuffles, evaluate = True, tolerant(value.run)

    def run(group: Group) -> Value:
        given, meeting = evaluate(group), WarpMeeting(group, site, mask.run(group))
        return meeting.shuffle(kind, given, lane.run(group))

    return Expr(value.type, run)


def _atomic(name: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    usage = {"cas": "0, old, new", "compare_and_swap": "old, new"}.get(name, "0, value")
    if given and not isinstance(given[0].type, ArrayType):
        raise scope.refusal(
            node,
            f"an atomic's first argument must be an array, not {describe(given[0].type)}",
            f"give the array itself, not an element of it: cuda.atomic.{name}(total, {usage}).",
        )
    if name == "compare_and_swap":
        name, given = "cas", [*given[:1], fixed(I64, I64(0)), *given[1:]]
    atomic = ATOMICS[name]
    array, index, *operands = expect(scope, node, given, (), (), *[REALS] * (1 + (name == "cas")))
    assert isinstance(array.type, ArrayType)
    scalar = array.type.scalar
    if scalar not in atomic.scalars:
        names = ", ".join(np.dtype(each).name for each in atomic.scalars)
        cause = f"cuda.atomic.{name} does not work on {describe(array.type)}"
        raise scope.refusal(node, cause, f"use an array of one of: {names}.")
    if array.type.ndim == 1 and index.type in (BOOL, *FLOATS):
        index = convert(index, I64)
    if array.type.ndim == 1:
        index = integer_index(scope, node.args[0], index)
    place = Place(scope, node.args[0], array, [index])
    if not is_scalar(place.type):
        cause = f"an atomic on {describe(array.type)} needs an index for each axis"
        raise scope.refusal(node, cause, "give a tuple, such as (row, column).")
    if name in ("cas", "exch") and scope.loops:
        scope.program.lock = scope.site(node)
    operation = place.operation("atomic", atomic.performer(scope.program.is_used(node)))
    evaluate = pack([convert(operand, scalar) for operand in operands]).run

    def run(group: Group) -> Value:
        view, position = place.locate(group)
        return access(group, operation, view, position, evaluate(group))

    return Expr(scalar, run)


def _select(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    test, chosen, _ = expect(scope, node, given, REALS, INTEGERS + FLOATS, INTEGERS + FLOATS)
    expect(scope, node, given, (), (), (chosen.type,))
    return call(chosen.type, select, [truth(scope, node, test), *given[1:]])


def _lanes_below(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    expect(scope, node, given)
    return call(U32, lambda lane: (I64(1) << lane) - 1, [LANE])


INTRINSICS: dict[str, Builder] = {
    "cuda.grid": partial(_per_axis, partial(register, "grid")),
    "cuda.gridsize": partial(_per_axis, _grid_size),
    "cuda.shared.array": partial(_declare, "shared"),
    "cuda.local.array": partial(_declare, "local"),
    "cuda.const.array_like": _constant_like,
    "cuda.syncthreads": _syncthreads,
    "cuda.syncwarp": _syncwarp,
    "cuda.selp": _select,
    "cuda.lanemask_lt": _lanes_below,
    "cuda.shfl_sync": partial(_shuffle, "idx"),
    **{f"cuda.shfl_{kind}_sync": partial(_shuffle, kind) for kind in ("up", "down", "xor")},
    **{f"cuda.{kind}_sync": partial(_vote, kind) for kind in ("all", "any", "eq", "ballot")},
    **{f"cuda.syncthreads_{k}": partial(_counting_barrier, k) for k in ("count", "and", "or")},
    **{f"cuda.atomic.{name}": partial(_atomic, name) for name in (*ATOMICS, "compare_and_swap")},
}
