"""Numba's rules for mixing scalar types. A type here is a NumPy scalar class."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

Scalar = Any
#: The result's type, then each argument's.
Case = tuple[Scalar, ...]

BOOL, I32, I64, U32, U64 = np.bool_, np.int32, np.int64, np.uint32, np.uint64
F16, F32, F64, C64, C128 = np.float16, np.float32, np.float64, np.complex64, np.complex128
SIGNED: tuple[Scalar, ...] = (np.int8, np.int16, I32, I64)
UNSIGNED: tuple[Scalar, ...] = (np.uint8, np.uint16, U32, U64)
INTEGERS = SIGNED + UNSIGNED
#: Without float16, which only a few operations take as it is.
FLOATS: tuple[Scalar, ...] = (F32, F64)
COMPLEXES: tuple[Scalar, ...] = (C64, C128)
REALS = (BOOL, *INTEGERS, *FLOATS, F16)
SCALARS = REALS + COMPLEXES

_BY_DTYPE = {np.dtype(scalar): scalar for scalar in SCALARS}
_EXACT, _PROMOTION, _SAFE, _UNSAFE = range(4)
#: Conversions that NumPy counts as safe, and Numba does not.
_UNSAFE_IN_NUMBA = ((np.uint8, F16), (np.uint16, F32), (np.uint16, C64))


def scalar_of(dtype: Any) -> Scalar | None:
    """The scalar type of a dtype, or None if kernels can't compute with it here."""
    return _BY_DTYPE.get(np.dtype(dtype))


def part_of(scalar: Scalar) -> Scalar:
    """The type of `.real`."""
    return F32 if scalar is C64 else F64 if scalar is C128 else scalar


@cache
def unify(first: Scalar, second: Scalar) -> Scalar:
    """The type of a variable that gets one of these on each of two paths."""
    return _BY_DTYPE[np.promote_types(first, second)]


def best_case(cases: Sequence[Case], given: Sequence[Scalar], unsafe: bool = True) -> Case | None:
    """The first of the cases that need the gentlest conversions."""
    rated = []
    for case in cases:
        if len(case) != len(given) + 1:
            continue
        costs = [_conversion(*pair) for pair in zip(given, case[1:], strict=True)]
        if None not in costs and (unsafe or _UNSAFE not in costs):
            rated.append(([costs.count(cost) for cost in (_UNSAFE, _SAFE, _PROMOTION)], case))
    return min(rated, key=lambda entry: entry[0])[1] if rated else None


@cache
def _conversion(source: Scalar, target: Scalar) -> int | None:
    if source is target:
        return _EXACT
    if source in COMPLEXES and target not in COMPLEXES:
        return None
    if not np.can_cast(source, target) or (source, target) in _UNSAFE_IN_NUMBA:
        return _UNSAFE
    return _PROMOTION if np.dtype(source).kind == np.dtype(target).kind else _SAFE
