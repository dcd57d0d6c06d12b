"""Checks the form of what a student's program returns: an array, a number, or a tuple of those."""

from numbers import Number

import numpy as np

from firstkernel.emulator import counted
from firstkernel.judging import wording
from firstkernel.judging.functions import RecordedCall
from firstkernel.judging.specs import Case, as_tuple
from firstkernel.verify import is_device_array


def host_arrays(run: RecordedCall, case: Case | None) -> dict[str, np.ndarray]:
    """Turn each result into an array, and return them by name. They must fit `case`, if given."""
    if case and case.has_tuple:
        if not isinstance(run.value, tuple | list) or len(run.value) != len(case.results):
            raise run.mistake(
                f"The function must return a tuple of {counted(len(case.results), 'result')}, and "
                f"what it returns is {wording.kind_of(run.value)}"
                + (f", of {len(run.value)}." if isinstance(run.value, tuple | list) else ".")
            )
        run.value = tuple(run.value)
    elif case and isinstance(run.value, tuple):
        raise run.mistake("The function returns a tuple, and the task has only one result.")
    arrays = {}
    for position, value in enumerate(as_tuple(run.value)):
        name, expected = run.result_names[position], case.results[position] if case else 0
        if isinstance(value, Number | np.generic) and not np.ndim(expected):
            value = np.array([value])  # one number may come alone or in an array
        subject = "The result" if name == "result" else name
        _require_host_array(run, value, subject)
        if case and value.shape != (shape := np.atleast_1d(expected).shape):
            raise run.mistake(f"{subject} has the shape {value.shape}, and should have {shape}.")
        arrays[name] = value
    run.value = tuple(arrays.values()) if isinstance(run.value, tuple) else arrays["result"]
    return arrays


def _require_host_array(run: RecordedCall, value: object, subject: str) -> None:
    if is_device_array(value):
        raise run.mistake(
            "The function returns a device array.",
            "Its values are still in the device's memory, where NumPy can't see them.",
        )
    if callable(value):
        raise run.mistake(
            "The function returns another function, and not an array.",
            "Are the parentheses of a call missing?",
        )
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biufc":
        kind = wording.kind_of(value)
        raise run.mistake(f"{subject} must be a NumPy array of numbers, and it is {kind}.")
