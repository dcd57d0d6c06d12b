"""The emulator's tables of types, against Numba's own, for every combination of scalars."""

import cmath
import functools
import itertools
import math
import operator
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from firstkernel.emulator.numbers import rules
from firstkernel.emulator.python.overloads import FUNCTIONS, OPERATORS

numba_cuda = pytest.importorskip("numba.cuda")

TYPED_BY_TABLE = list(FUNCTIONS)
PYTHON_OPERATORS = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"},
    **{"**": "pow", "<<": "lshift", ">>": "rshift", "&": "and_", "|": "or_", "^": "xor"},
    **{"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"},
    **{"-x": "neg", "+x": "pos", "~x": "invert"},
}


@pytest.fixture(scope="module")
def context():
    from numba.core.target_extension import target_override
    from numba.cuda.descriptor import cuda_target

    cuda_target.target_context.refresh()
    cuda_target.typing_context.refresh()
    # Some functions are overloads for that target alone, which are compiled for the current card.
    card = SimpleNamespace(compute_capability=(9, 0))
    with (
        target_override("cuda"),
        mock.patch("numba.cuda.dispatcher.get_current_device", lambda: card),
    ):
        yield cuda_target.typing_context


def as_numba(scalar):
    from numba.np.numpy_support import from_dtype

    return from_dtype(np.dtype(scalar))


def disagreements(context, kind, operation):
    found = []
    for count in {len(case) - 1 for case in operation.cases} - {3}:
        for given in itertools.product(rules.SCALARS, repeat=count):
            case = replace(operation, widens=False).resolve(given)
            try:
                theirs = context.resolve_function_type(kind, tuple(map(as_numba, given)), {})
            except Exception:
                theirs = None
            expected = theirs and [str(each) for each in (theirs.return_type, *theirs.args)]
            if (case and [np.dtype(each).name for each in case]) != expected:
                found.append((given, case, expected))
    return found


@pytest.mark.parametrize("symbol", OPERATORS)
def test_operator_types(context, symbol):
    function = getattr(operator, PYTHON_OPERATORS[symbol])
    assert disagreements(context, context.resolve_value_type(function), OPERATORS[symbol]) == []


@pytest.mark.parametrize("name", TYPED_BY_TABLE)
def test_function_types(context, name):
    if name.startswith("cuda."):
        kind = functools.reduce(
            context.resolve_getattr, name.split(".")[1:], context.resolve_value_type(numba_cuda)
        )
    else:
        kind = context.resolve_value_type(eval(name, {"math": math, "cmath": cmath}))
    # Numba types ffs of a float or a bool, and then fails to generate its code.
    operation = replace(FUNCTIONS[name], converts=True) if name == "cuda.ffs" else FUNCTIONS[name]
    assert disagreements(context, kind, operation) == []


def test_types_where_paths_join(context):
    for pair in itertools.product(rules.SCALARS, repeat=2):
        assert np.dtype(rules.unify(*pair)).name == str(context.unify_pairs(*map(as_numba, pair)))
