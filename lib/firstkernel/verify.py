"""Compares a kernel's result with a reference, element by element."""

import math
from numbers import Real
from typing import Any

import numpy as np

from firstkernel.patterns import hint_for


def check_close(
    actual: Any, expected: Any, *, atol: float = 1e-5, rtol: float = 0.0, name: str = "result"
) -> None:
    """Print `OK name` if |actual - expected| <= atol + rtol * |expected| for every element.

    Otherwise raise an AssertionError. NaN never passes, equal infinities do, and the shapes must
    be the same. Either array may be on the host or on the device.
    """
    __tracebackhide__ = True
    actual, expected = to_host(actual), to_host(expected)
    if actual.shape != expected.shape:
        raise AssertionError(
            f"{name}: the shape is {actual.shape}, and {expected.shape} was expected.\n"
            "Fix: compare arrays of one shape. To expect one value everywhere, use np.full."
        )
    wrong = mismatches(actual, expected, atol, rtol)
    if wrong.any():
        raise AssertionError(f"{name}: {describe(actual, expected, wrong, atol, rtol)}")
    print(f"OK {name}" if actual.size else f"OK {name} (both arrays are empty)")


def to_host(values: Any) -> np.ndarray:
    """Return host or device values as a NumPy array of numbers."""
    array = np.asarray(values.copy_to_host() if hasattr(values, "copy_to_host") else values)
    if array.dtype.kind not in "biufc":
        what = "None" if values is None else f"a {type(values).__name__} of dtype {array.dtype}"
        raise TypeError(
            f"check_close compares arrays of numbers, and was given {what}.\n"
            "Fix: pass the array that the kernel wrote to. A launch itself returns nothing."
        )
    return array


def mismatches(actual: np.ndarray, expected: np.ndarray, atol: float, rtol: float) -> np.ndarray:
    """Return True for each element that is not close enough."""
    for label, tolerance in (("atol", atol), ("rtol", rtol)):
        if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
            raise ValueError(
                f"{label} is {tolerance!r}.\nFix: give a finite number, 0 or more, such as 1e-5."
            )
    with np.errstate(invalid="ignore", over="ignore"):
        # Ask "is it close?", never "is it far?": every comparison with NaN is False.
        close = _distance(actual, expected) <= _allowed(expected, atol, rtol)
        infinite = np.isinf(actual) | np.isinf(expected)
        return np.asarray(~np.where(infinite, actual == expected, close))


def _allowed(expected: np.ndarray, atol: float, rtol: float) -> np.ndarray:
    return float(atol) + float(rtol) * np.abs(_widen(expected))


def _widen(values: np.ndarray) -> np.ndarray:
    return values.astype(np.result_type(values, np.float64), copy=False)


def _distance(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return |actual - expected|, which in the arrays' own type could wrap round or overflow."""
    rounded = _widen(actual) - _widen(expected)
    return np.abs(rounded + (_lost_in_widening(actual) - _lost_in_widening(expected)))


def _lost_in_widening(values: np.ndarray) -> np.ndarray | float:
    """A float64 holds 53 bits, so it rounds a larger integer. Return what it rounds away."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return 0.0
    low = values % 2048
    return (_widen(values - low) - _widen(values)) + low


def describe(
    actual: np.ndarray, expected: np.ndarray, wrong: np.ndarray, atol: float, rtol: float
) -> str:
    """Say how many elements are wrong, show the first, and add a hint if there is one."""
    count = np.count_nonzero(wrong)
    index = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), wrong.shape))
    got, wanted = np.asarray(actual[index]), np.asarray(expected[index])
    with np.errstate(invalid="ignore", over="ignore"):
        distance = _distance(got, wanted)
        allowed = _allowed(wanted, atol, rtol) if np.isfinite(wanted) else atol
        hint = hint_for(actual, expected, wrong)
    lines = [
        f"{count:,} of {wrong.size:,} elements {'is' if count == 1 else 'are'} wrong.",
        f"The first is at index {index[0] if len(index) == 1 else index}: "
        f"got {got[()]!s}, expected {wanted[()]!s}.",
        f"They differ by {distance:.3g}, and the tolerance there is {allowed:.3g} "
        f"(atol={float(atol):g}, rtol={float(rtol):g}).",
    ]
    if hint:
        lines.append(f"Hint: {hint}")
    return "\n".join(lines)
