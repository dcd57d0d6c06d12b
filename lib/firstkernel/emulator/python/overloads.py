"""The types that Numba's operators and functions on numbers take, and the primitive for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstkernel.emulator.numbers.rules import (
    BOOL,
    C64,
    C128,
    COMPLEXES,
    F16,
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
    scalar_of,
)


@dataclass(frozen=True)
class Overloads:
    cases: Sequence[Case]
    primitive: str
    #: Whether an argument may lose range or precision to fit a case.
    unsafe: bool = True
    #: Whether integer arguments become the result's type first, as in `int64 + uint64`.
    widens: bool = False
    #: False where the arguments must have a case's very types.
    converts: bool = True

    def resolve(self, given: Sequence[Scalar]) -> Case | None:
        """The result's type, then the types that the arguments are converted to."""
        case = best_case(self.cases, given, self.unsafe)
        if case and not self.converts and case[1:] != tuple(given):
            return None
        if case and self.widens and case[1] in INTEGERS:
            return (case[0],) * len(case)
        return case


@dataclass(frozen=True)
class UfuncLoops:
    """One of the few universal functions of NumPy that Numba compiles for a GPU."""

    ufunc: np.ufunc
    primitive: str

    def resolve(self, given: Sequence[Scalar], output: Scalar | None = None) -> Case | None:
        """The first of NumPy's loops that fits. Beside a float, an integer fits any float."""
        if F16 in given or len(given) != self.ufunc.nin:
            return None
        kinds = {np.dtype(scalar).kind for scalar in given}
        mixed = bool(kinds & {"i", "u"} and kinds & {"f", "c"})
        for loop in self.ufunc.types:
            scalars: list[Scalar] = list(map(scalar_of, loop.replace("->", "")))
            *wanted, result = scalars
            if None in wanted or F16 in wanted:
                continue
            fits = all(
                np.can_cast(source, target)
                or (mixed and np.dtype(source).kind in "iu" and np.dtype(target).kind in "fc")
                for source, target in zip(given, wanted, strict=True)
            )
            if fits and (output is None or np.can_cast(result, output, "same_kind")):
                return (result, *wanted)
        return None


def _same(scalars: Sequence[Scalar], arguments: int) -> list[Case]:
    return [(scalar,) * (arguments + 1) for scalar in scalars]


def _wide(scalar: Scalar) -> Scalar:
    return U64 if scalar in UNSIGNED else I64


_INTEGER_PAIRS: list[Case] = [(I64, I64, I64), (I64, I64, U64), (I64, U64, I64), (U64, U64, U64)]
_REAL_PAIRS = _INTEGER_PAIRS + _same(FLOATS, 2)
_HALF_PAIR = _same([F16], 2)
_NUMBER_PAIRS = _REAL_PAIRS + _same(COMPLEXES, 2) + _HALF_PAIR
_INEXACT_PAIRS = _same(FLOATS + COMPLEXES, 2)
_QUOTIENTS = [(F64, *case[1:]) for case in _INTEGER_PAIRS] + _INEXACT_PAIRS + _HALF_PAIR
_INTEGER_POWERS: list[Case] = [(base, base, power) for base in FLOATS for power in (I32, I64, U64)]
_BITWISE = _same([BOOL], 2) + _INTEGER_PAIRS
_SHIFTS: list[Case] = [(_wide(bits), bits, by) for bits in INTEGERS for by in (U64, I64)]
_WIDENED: list[Case] = [(_wide(scalar), scalar) for scalar in UNSIGNED + SIGNED]
_SIGNS = [*_WIDENED, *_same((*FLOATS, *COMPLEXES, F16), 1), (I64, BOOL)]
_ORDERED: list[Case] = [(BOOL, scalar, scalar) for scalar in REALS]
_EQUATABLE: list[Case] = [(BOOL, scalar, scalar) for scalar in SCALARS]

#: Keyed by the symbol; a unary operator's has an x after it.
OPERATORS = {
    **{symbol: Overloads(_NUMBER_PAIRS, symbol, widens=True) for symbol in ("+", "-", "*")},
    **{symbol: Overloads(_REAL_PAIRS, symbol, widens=True) for symbol in ("//", "%")},
    **{symbol: Overloads(_SHIFTS, symbol, unsafe=False, widens=True) for symbol in ("<<", ">>")},
    **{symbol: Overloads(_BITWISE, symbol, unsafe=False, widens=True) for symbol in "&|^"},
    **{symbol: Overloads(_ORDERED, symbol) for symbol in ("<", "<=", ">", ">=")},
    **{symbol: Overloads(_EQUATABLE, symbol) for symbol in ("==", "!=")},
    "/": Overloads(_QUOTIENTS, "/", widens=True),
    "**": Overloads(_INTEGER_PAIRS + _INTEGER_POWERS + _INEXACT_PAIRS, "**", widens=True),
    "-x": Overloads(_SIGNS, "negate"),
    "+x": Overloads(_SIGNS, ""),  # only a conversion
    "~x": Overloads([(BOOL, BOOL), *_WIDENED], "invert", unsafe=False),
}

_ONE_REAL: list[Case] = [(F64, I64), (F64, U64), *_same(FLOATS, 1)]
_TWO_REALS: list[Case] = [(F64, I64, I64), (F64, U64, U64), *_same(FLOATS, 2)]
_TWO_FLOATS = _same(FLOATS, 2)
_FLOAT_AND_INT32: list[Case] = [(scalar, scalar, I32) for scalar in FLOATS]
_TESTS: list[Case] = [(BOOL, scalar) for scalar in (I64, U64, F32, F64)]
_ONE_HALF = _same([F16], 1)
_ONE_COMPLEX = _same(COMPLEXES, 1)
_WIDER_COMPLEX: list[Case] = [(C128, scalar) for scalar in COMPLEXES]
_RECTANGULAR: list[Case] = [(C64, F32, F32), (C128, F32, F64), (C128, F64, F32), (C128, F64, F64)]
_ALSO_FOR_HALVES = "sin cos tanh exp exp2 log log2 log10 sqrt floor ceil trunc"
_NOT_FOR_HALVES = "tan sinh cosh asin acos atan asinh acosh atanh expm1 log1p erf erfc gamma lgamma"
_HALF_COMPARISONS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_HALF_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "max": "fmax", "min": "fmin"}


def _named(prefix: str, names: str, cases: Sequence[Case], **rules: bool) -> dict[str, Overloads]:
    """Functions that have their primitives' names."""
    return {prefix + name: Overloads(cases, name, **rules) for name in names.split()}


#: Keyed by the name that a kernel calls.
FUNCTIONS: dict[str, Overloads] = {
    "abs": Overloads([(part_of(scalar), scalar) for scalar in SCALARS[1:]], "abs"),
    "pow": OPERATORS["**"],
    "round": Overloads([(I64, F32), (I64, F64), (F32, F32, I64), (F64, F64, I64)], "round"),
    **_named("math.", f"{_ALSO_FOR_HALVES} fabs", _ONE_REAL + _ONE_HALF, widens=True),
    **_named("math.", _NOT_FOR_HALVES, _ONE_REAL, widens=True),
    **_named("math.", "isnan isinf isfinite", _TESTS),
    **_named("math.", "degrees radians", _ONE_REAL),
    **_named("math.", "atan2 hypot", _TWO_REALS, widens=True),
    **_named("math.", "remainder copysign fmod nextafter", _TWO_FLOATS),
    "math.pow": Overloads(_TWO_FLOATS + _FLOAT_AND_INT32, "pow"),
    "math.ldexp": Overloads(_FLOAT_AND_INT32, "ldexp"),
    **_named("cmath.", "sqrt sin cos tan asin acos atan asinh atanh", _ONE_COMPLEX),
    **_named("cmath.", "sinh cosh", _ONE_COMPLEX, converts=False),
    **_named("cmath.", "tanh acosh log10", _WIDER_COMPLEX, converts=False),
    **_named("cmath.", "isnan isinf isfinite", [(BOOL, scalar) for scalar in COMPLEXES]),
    "cmath.exp": Overloads(_ONE_COMPLEX, "complex_exp"),
    "cmath.log": Overloads(_ONE_COMPLEX + _same(COMPLEXES, 2), "complex_log"),
    "cmath.phase": Overloads([(F32, C64), (F64, C128)], "angle", converts=False),
    "cmath.rect": Overloads(_RECTANGULAR, "rect", converts=False),
    **_named("cuda.", "popc clz", _same(INTEGERS, 1)),
    "cuda.ffs": Overloads([(U32, scalar) for scalar in INTEGERS], "ffs", converts=False),
    "cuda.brev": Overloads(_same([U32, U64], 1), "brev"),
    "cuda.cbrt": Overloads(_same(FLOATS, 1), "cbrt"),
    "cuda.fma": Overloads(_same(FLOATS, 3), "a*b+c"),
    **_named("cuda.fp16.h", f"{_ALSO_FOR_HALVES} rint abs rsqrt exp10", _ONE_HALF),
    **{f"cuda.fp16.h{name}": Overloads(_HALF_PAIR, op) for name, op in _HALF_ARITHMETIC.items()},
    **{
        f"cuda.fp16.h{name}": Overloads([(BOOL, F16, F16)], symbol)
        for name, symbol in _HALF_COMPARISONS.items()
    },
    "cuda.fp16.hne": Overloads([(BOOL, F16, F16)], "ordered_not_equal"),
    "cuda.fp16.hneg": Overloads(_ONE_HALF, "negate"),
    "cuda.fp16.hrcp": Overloads(_ONE_HALF, "reciprocal"),
    "cuda.fp16.hfma": Overloads(_same([F16], 3), "a*b+c"),
}

_UFUNCS_OF_THE_SAME_NAME = (
    "sin cos tan sinh cosh tanh hypot log log2 log10 degrees radians conjugate isnan invert "
    "maximum minimum fmax fmin logical_and logical_or logical_xor logical_not"
)
_UFUNC_PRIMITIVES = {
    **{name: name for name in _UFUNCS_OF_THE_SAME_NAME.split()},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **{"rad2deg": "degrees", "deg2rad": "radians", "divide": "/", "equal": "==", "not_equal": "!="},
    **{"greater": ">", "greater_equal": ">=", "less": "<", "less_equal": "<="},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
    **{"left_shift": "<<", "right_shift": ">>"},
}
UFUNCS = {
    f"numpy.{name}": UfuncLoops(getattr(np, name), primitive)
    for name, primitive in _UFUNC_PRIMITIVES.items()
}
