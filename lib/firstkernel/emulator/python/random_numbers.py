"""Types the calls of `cuda.random` in a kernel. A generator's state is a record in an array."""

import ast
from functools import partial

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr
from firstkernel.emulator.numbers import xoroshiro
from firstkernel.emulator.numbers.rules import F32, F64, I64, REALS, U64, Scalar
from firstkernel.emulator.python import records
from firstkernel.emulator.python.builders import comma, convert, implicit, item_at, saved
from firstkernel.emulator.python.builtins import Builder, expect
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.subscripts import Place, element
from firstkernel.emulator.python.types import NONE, describe


def _state(scope: Scope, node: ast.Call, states: Expr, index: Expr) -> Place:
    type_ = states.type
    usable = isinstance(type_, ArrayType) and type_.ndim == 1 and records.has_fields(type_)
    if not usable or records.names_of(type_) != xoroshiro.STATE_FIELDS:
        cause = f"{ast.unparse(node.func)} takes the array of states first, not {describe(type_)}"
        fix = "pass all that create_xoroshiro128p_states made, then this thread's index."
        raise scope.refusal(node, cause, fix)
    array_node, *_ = node.args or [each.value for each in node.keywords if each.arg == "states"]
    state = Place(scope, array_node, element(scope, array_node, states, [convert(index, I64)]))
    state.require_writable()
    return state


def _draw(function: str, scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    state = _state(scope, node, *expect(scope, node, given, (), REALS))
    return form.Draw(xoroshiro.DRAWS[function][0] or NONE, function, state.reference, state.site)


def _seed(scope: Scope, node: ast.Call, given: list[Expr]) -> Expr:
    states, index, seed = expect(scope, node, given, (), REALS, REALS)
    state = _state(scope, node, states, index)
    save_record, record = saved(state.reference)
    save_words, words = saved(implicit((U64, U64), "xoroshiro_seed", convert(seed, U64)))
    stores = [
        records.FieldPlace(scope, state.node, record, name).store(item_at(words, position))
        for position, name in enumerate(xoroshiro.STATE_FIELDS)
    ]
    return comma(save_record, save_words, *stores)


def _on_words(
    result: Scalar, primitive: str, count: int, scope: Scope, node: ast.Call, given: list[Expr]
) -> Expr:
    words = expect(scope, node, given, *[REALS] * count)
    return implicit(result, primitive, *(convert(word, U64) for word in words))


_BUILDERS: dict[str, Builder] = {
    **{name: partial(_draw, name) for name in xoroshiro.DRAWS},
    "init_xoroshiro128p_state": _seed,
    "rotl": partial(_on_words, U64, "rotl", 2),
    "uint64_to_unit_float32": partial(_on_words, F32, "unit_float32", 1),
    "uint64_to_unit_float64": partial(_on_words, F64, "unit_float64", 1),
}
RANDOM_FUNCTIONS = {f"cuda.random.{name}": builder for name, builder in _BUILDERS.items()}
