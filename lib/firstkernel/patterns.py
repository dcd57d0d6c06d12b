"""What the pattern of wrong elements says about the bug."""

import numpy as np

# With fewer wrong elements than this, a regular spacing may well be chance.
_TELLING = 4


def hint_for(actual: np.ndarray, expected: np.ndarray, wrong: np.ndarray) -> str | None:
    """Return a hint where the pattern is telling, else None."""
    got, wanted = actual[wrong], expected[wrong]
    if np.isnan(wanted).any():
        return "the expected values hold NaN, which never passes. Check the reference first."
    if _is_rounding(got, wanted):
        return (
            "every difference is in the last digits, as rounding would be. "
            "A fixed atol is too tight for large values: consider rtol."
        )
    square = actual.ndim == 2 and actual.shape[0] == actual.shape[1]
    if square and np.array_equal(actual.T, expected):
        return "the result is the transpose of what was expected. Are the two axes swapped?"
    if place := _place(wrong):
        return place
    if np.isnan(got).any():
        return (
            "the result holds NaN. Look for memory that nothing wrote, for 0.0 / 0.0, "
            "or for the square root of a negative number."
        )
    if wrong.size >= _TELLING and not actual.any():
        return "the result is all zeros. Did the kernel run, and did you copy the result back?"
    return None


def _is_rounding(got: np.ndarray, wanted: np.ndarray) -> bool:
    floats = [values.dtype for values in (got, wanted) if values.dtype.kind in "fc"]
    if got.dtype.kind not in "fc" or not np.isfinite(wanted).all():
        return False
    few_last_digits = 8 * max(float(np.finfo(dtype).eps) for dtype in floats)
    return bool(np.allclose(got, wanted, rtol=few_last_digits, atol=0))


def _place(wrong: np.ndarray) -> str | None:
    if wrong.ndim == 2 and wrong.size > 1:
        for axis, unit in ((1, "row"), (0, "column")):
            whole = np.asarray(wrong.all(axis=axis))
            if np.array_equal(whole, wrong.any(axis=axis)) and (count := _tail(whole)):
                return f"only the last {_some(count, unit)} wrong. Does the grid cover both axes?"
    if wrong.ndim != 1 or wrong.size < _TELLING:
        return None
    if count := _tail(wrong):
        right = wrong.size - count
        if right < count:
            return (
                f"only the first {_some(right, 'element')} right. "
                "Does the index use both blockIdx and threadIdx, and are there enough blocks?"
            )
        return (
            f"only the last {_some(count, 'element')} wrong. "
            "Are there enough blocks (ceil_div rounds up), and is the guard i < n?"
        )
    if wrong.size >= 2 * _TELLING and (wrong[1:] != wrong[:-1]).all():
        return "every other element is wrong. Look for a stray factor or stride of 2 in the index."
    return None


def _tail(wrong: np.ndarray) -> int:
    """Return the number of wrong elements if they are all at the end, and others are right."""
    first = int(np.argmax(wrong))
    return wrong.size - first if first > 0 and wrong[first:].all() else 0


def _some(count: int, unit: str) -> str:
    return f"{unit} is" if count == 1 else f"{count:,} {unit}s are"
