"""Describes values, exceptions and printed output for the messages that students read."""

import inspect
import linecache
import reprlib
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from firstkernel import emulator
from firstkernel.backend.rebinding import is_library
from firstkernel.emulator import counted, describe_as_hint
from firstkernel.errors import CudaError, StepBudgetError
from firstkernel.judging.result import Mistake
from firstkernel.verify import is_device_array

#: The most elements that a message lists in full.
MAX_LISTED = 9
_MAX_PRINTED_LINES = 6
_MAX_LINE_LENGTH = 200


def brief_repr(value: object) -> str:
    """Write a value briefly, as a student would type it."""
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=3, threshold=9, edgeitems=2, separator=", ")
    return str(value) if isinstance(value, np.generic) else reprlib.repr(value)


def small_inputs(arguments: Mapping[str, Any]) -> str:
    """List the arguments that are short enough to work through by hand."""
    return ", ".join(
        f"{name} = {brief_repr(value)}"
        for name, value in arguments.items()
        if not callable(value) and np.ndim(value) <= 1 and np.size(value) <= MAX_LISTED
    )


def first_index(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(np.argwhere(mask)[0].tolist())


def kind_of(value: object) -> str:
    """Say what a value is, in words that are the same on both back ends."""
    if value is None:
        return "None"
    if emulator.is_kernel(value):
        return "a kernel"
    if is_device_array(value):
        return "a device array"
    if isinstance(value, np.ndarray):
        return "a NumPy array"
    if inspect.isfunction(value):
        return "a plain Python function"
    if callable(value):
        return "something else that can be called"
    if isinstance(value, str | int | float | np.generic):
        return brief_repr(value)
    return f"of type {type(value).__name__}"


def printed(lines: Sequence[str]) -> str:
    """Quote the first lines that an answer printed."""
    if not lines:
        return ""
    quoted = [f"    {line[:_MAX_LINE_LENGTH].rstrip()}" for line in lines[:_MAX_PRINTED_LINES]]
    if len(lines) > _MAX_PRINTED_LINES:
        quoted.append(f"    ... and {counted(len(lines) - _MAX_PRINTED_LINES, 'more line')}")
    return "\n".join(["It printed:", *quoted])


def require_parameters(function: Callable[..., object], what: str, names: Sequence[str]) -> None:
    """Raise a Mistake unless the function can be called with one argument for each name."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return  # a built-in function has no signature to check
    try:
        signature.bind(*names)
    except TypeError:
        raise Mistake(
            f"The {what} must take the parameters ({', '.join(names)}), and yours takes "
            f"({', '.join(signature.parameters)})."
        ) from None


def explain(error: BaseException) -> str:
    """Describe an exception. For a kernel's bug, omit the fix: finding it is the exercise."""
    if isinstance(error, StepBudgetError):
        return (
            "The kernel was stopped, because it went round its loops far more often than the "
            "task needs.\nDoes every loop come to an end? Is a thread doing the work of others?"
        )
    if isinstance(error, CudaError):
        fault = error.trace and error.trace.fault
        hint = fault and describe_as_hint(fault, error.trace)
        return hint or f"{type(error).__name__}: {error}"
    text = "".join(traceback.format_exception_only(error)).strip()[: 4 * _MAX_LINE_LENGTH]
    return f"Your code raised {text}{_last_line(error)}"


def _last_line(error: BaseException) -> str:
    """Quote the innermost line of the student's own code in the traceback."""
    place = ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        if not is_library(frame.f_globals):
            source = linecache.getline(frame.f_code.co_filename, number).strip()
            place = f"\nAt line {number}: {source}" if source else ""
    return place
