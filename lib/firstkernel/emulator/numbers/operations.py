"""Every operator and function on scalars: the types that it takes, and how to compute it."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from firstkernel.emulator.numbers import arithmetic
from firstkernel.emulator.numbers.arithmetic import Value, caster
from firstkernel.emulator.numbers.rules import (
    BOOL,
    COMPLEXES,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    REALS,
    SCALARS,
    SIGNED,
    U32,
    U64,
    UNSIGNED,
    Case,
    Scalar,
    best_case,
    part_of,
)


@dataclass(frozen=True)
class Operation:
    cases: Sequence[Case]
    compute: Callable[..., Value]
    #: Whether an argument may lose range or precision to fit a case.
    unsafe: bool = True
    #: Whether integer arguments become the result's type first, as in `int64 + uint64`.
    widens: bool = False

    def resolve(self, given: Sequence[Scalar]) -> Case | None:
        """The result's type, then the types that the arguments are converted to."""
        case = best_case(self.cases, given, self.unsafe)
        if case and self.widens and case[1] in INTEGERS:
            return (case[0],) * len(case)
        return case


def _same(scalars: Sequence[Scalar], arguments: int) -> list[Case]:
    return [(scalar,) * (arguments + 1) for scalar in scalars]


def _wide(scalar: Scalar) -> Scalar:
    return U64 if scalar in UNSIGNED else I64


def _multiply(a: Value, b: Value) -> Value:
    return arithmetic.complex_multiply(a, b) if a.dtype.kind == "c" else a * b


def _power(base: Value, exponent: Value) -> Value:
    if exponent.dtype.kind in "iu":
        return arithmetic.integer_power(base, exponent)
    return _precisely(np.power)(base, exponent)


def _precisely(function: Callable[..., Value]) -> Callable[..., Value]:
    """Compute in double precision, so that a float32 result is the same on every CPU."""

    def compute(*values: Value) -> Value:
        wide = [value if value.dtype.kind == "c" else F64(value) for value in values]
        return function(*wide).astype(values[0].dtype)

    return compute


def _from_python(function: Callable[..., float]) -> Callable[..., Value]:
    """A `math` function that NumPy lacks, with the GPU's NaN or infinity for Python's errors."""

    def quietly(*values: float) -> float:
        try:
            return function(*values)
        except OverflowError:
            return math.inf
        except ValueError:
            if function is math.gamma and values[0] == 0:
                return math.copysign(math.inf, values[0])
            return math.inf if function is math.lgamma else math.nan

    each = np.vectorize(quietly, otypes=[F64])
    return lambda *values: each(*values)[()]


def _round(value: Value, *digits: Value) -> Value:
    if digits:
        return arithmetic.round_to_digits(value, *digits)
    return caster(F64, I64)(np.rint(F64(value)))


_INTEGER_PAIRS: list[Case] = [(I64, I64, I64), (I64, I64, U64), (I64, U64, I64), (U64, U64, U64)]
_REAL_PAIRS = _INTEGER_PAIRS + _same(FLOATS, 2)
_NUMBER_PAIRS = _REAL_PAIRS + _same(COMPLEXES, 2)
_INEXACT_PAIRS = _same(FLOATS + COMPLEXES, 2)
_QUOTIENTS = [(F64, *case[1:]) for case in _INTEGER_PAIRS] + _INEXACT_PAIRS
_INTEGER_POWERS: list[Case] = [(base, base, power) for base in FLOATS for power in (I32, I64, U64)]
_BITWISE = _same([BOOL], 2) + _INTEGER_PAIRS
_SHIFTS: list[Case] = [(_wide(bits), bits, by) for bits in INTEGERS for by in (U64, I64)]
_WIDENED: list[Case] = [(_wide(scalar), scalar) for scalar in UNSIGNED + SIGNED]
_SIGNS = [*_WIDENED, *_same(FLOATS + COMPLEXES, 1), (I64, BOOL)]
_ORDERED: list[Case] = [(BOOL, scalar, scalar) for scalar in REALS]
_EQUATABLE: list[Case] = [(BOOL, scalar, scalar) for scalar in SCALARS]

#: Keyed by the symbol; a unary operator's has an x after it.
OPERATORS = {
    "+": Operation(_NUMBER_PAIRS, operator.add, widens=True),
    "-": Operation(_NUMBER_PAIRS, operator.sub, widens=True),
    "*": Operation(_NUMBER_PAIRS, _multiply, widens=True),
    "/": Operation(_QUOTIENTS, operator.truediv, widens=True),
    "//": Operation(_REAL_PAIRS, arithmetic.floor_divide, widens=True),
    "%": Operation(_REAL_PAIRS, operator.mod, widens=True),
    "**": Operation(_INTEGER_PAIRS + _INTEGER_POWERS + _INEXACT_PAIRS, _power, widens=True),
    "<<": Operation(_SHIFTS, operator.lshift, unsafe=False, widens=True),
    ">>": Operation(_SHIFTS, operator.rshift, unsafe=False, widens=True),
    "&": Operation(_BITWISE, operator.and_, unsafe=False, widens=True),
    "|": Operation(_BITWISE, operator.or_, unsafe=False, widens=True),
    "^": Operation(_BITWISE, operator.xor, unsafe=False, widens=True),
    "<": Operation(_ORDERED, operator.lt),
    "<=": Operation(_ORDERED, operator.le),
    ">": Operation(_ORDERED, operator.gt),
    ">=": Operation(_ORDERED, operator.ge),
    "==": Operation(_EQUATABLE, operator.eq),
    "!=": Operation(_EQUATABLE, operator.ne),
    "-x": Operation(_SIGNS, lambda value: -(I64(value) if value.dtype == BOOL else value)),
    "+x": Operation(_SIGNS, lambda value: value),
    "~x": Operation([(BOOL, BOOL), *_WIDENED], operator.invert, unsafe=False),
}

_ONE_REAL: list[Case] = [(F64, I64), (F64, U64), *_same(FLOATS, 1)]
_TWO_REALS: list[Case] = [(F64, I64, I64), (F64, U64, U64), *_same(FLOATS, 2)]
_TWO_FLOATS = _same(FLOATS, 2)
_FLOAT_AND_INT32: list[Case] = [(scalar, scalar, I32) for scalar in FLOATS]
_TESTS: list[Case] = [(BOOL, scalar) for scalar in (I64, U64, F32, F64)]
_TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_AS_IN_NUMPY = (
    *_TRIGONOMETRY,
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sqrt", "fabs", "floor", "ceil", "trunc"),
)


def _scaled(factor: float) -> Callable[[Value], Value]:
    return lambda value: F64(value) * factor if value.dtype.kind in "iu" else value * factor


def _real(function: Callable[..., Value], cases: Sequence[Case] = _ONE_REAL) -> Operation:
    return Operation(cases, _precisely(function), widens=True)


#: Keyed by the name that a kernel calls.
FUNCTIONS: dict[str, Operation] = {
    **{f"math.{name}": _real(getattr(np, name)) for name in _AS_IN_NUMPY},
    **{f"math.a{name}": _real(getattr(np, f"arc{name}")) for name in _TRIGONOMETRY},
    **{
        f"math.{name}": _real(_from_python(getattr(math, name)))
        for name in ("erf", "erfc", "gamma", "lgamma")
    },
    **{f"math.{name}": Operation(_TESTS, getattr(np, name)) for name in ("isnan", "isinf")},
    "math.isfinite": Operation(_TESTS, np.isfinite),
    "math.degrees": Operation(_ONE_REAL, _scaled(180 / math.pi)),
    "math.radians": Operation(_ONE_REAL, _scaled(math.pi / 180)),
    "math.atan2": _real(np.arctan2, _TWO_REALS),
    "math.hypot": _real(np.hypot, _TWO_REALS),
    "math.pow": _real(np.power, _TWO_FLOATS + _FLOAT_AND_INT32),
    "math.remainder": _real(_from_python(math.remainder), _TWO_FLOATS),
    "math.copysign": Operation(_TWO_FLOATS, np.copysign),
    "math.fmod": Operation(_TWO_FLOATS, np.fmod),
    "math.nextafter": Operation(_TWO_FLOATS, np.nextafter),
    "math.ldexp": Operation(_FLOAT_AND_INT32, np.ldexp),
    "abs": Operation([(part_of(scalar), scalar) for scalar in SCALARS[1:]], abs),
    "pow": OPERATORS["**"],
    "round": Operation([(I64, F32), (I64, F64), (F32, F32, I64), (F64, F64, I64)], _round),
    "cuda.fma": Operation(_same(FLOATS, 3), arithmetic.fused_multiply_add),
    "cuda.cbrt": _real(np.cbrt, _same(FLOATS, 1)),
    "cuda.popc": Operation(_same(INTEGERS, 1), arithmetic.count_bits),
    "cuda.clz": Operation(_same(INTEGERS, 1), arithmetic.leading_zeros),
    "cuda.ffs": Operation([(U32, scalar) for scalar in INTEGERS], arithmetic.first_set_bit),
    "cuda.brev": Operation(_same([U32, U64], 1), arithmetic.reverse_bits),
    **{
        f"cmath.{name}": Operation(_same(COMPLEXES, 1), getattr(np, name))
        for name in ("exp", "log", "sqrt", "sin", "cos", "tan")
    },
    "cmath.phase": Operation([(F64, np.complex128)], np.angle),
    "numpy.maximum": Operation(_TWO_FLOATS, np.maximum),
    "numpy.minimum": Operation(_TWO_FLOATS, np.minimum),
}
# The few of NumPy's functions that Numba compiles for a GPU.
FUNCTIONS |= {
    f"numpy.{name}": FUNCTIONS[f"math.{name.replace('arc', 'a')}"]
    for name in (
        *_TRIGONOMETRY,
        *(f"arc{name}" for name in (*_TRIGONOMETRY, "tan2")),
        *("log", "log2", "log10", "hypot", "isnan", "degrees", "radians"),
    )
}
