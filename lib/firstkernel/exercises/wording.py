"""Plain words for values, for faults and for exceptions."""

import inspect
import linecache
import reprlib
import traceback
from collections.abc import Callable, Sequence

import numpy as np

from firstkernel import emulator
from firstkernel.emulator.trace import Culprit, Trace
from firstkernel.errors import CudaError, StepBudgetError
from firstkernel.exercises.result import Mistake
from firstkernel.exercises.substitution import is_library

_VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}
_PRINTED_LINES = 6
_LONGEST_LINE = 200


def counted(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("copy") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def element(array: str, index: Sequence[int]) -> str:
    return f"{array}[{', '.join(str(int(i)) for i in index)}]"


def shown(value: object) -> str:
    """Write a value briefly, as a student would type it."""
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=3, threshold=9, edgeitems=2, separator=", ")
    return str(value) if isinstance(value, np.generic) else reprlib.repr(value)


def kind_of(value: object) -> str:
    """Say what a value is, in words that are the same on both back ends."""
    if value is None:
        return "None"
    if emulator.is_kernel(value):
        return "a kernel"
    if hasattr(value, "copy_to_host"):
        return "a device array"
    if isinstance(value, np.ndarray):
        return "a NumPy array"
    if inspect.isfunction(value):
        return "a plain Python function"
    if callable(value):
        return "something else that can be called"
    if isinstance(value, str | int | float | np.generic):
        return shown(value)
    return f"of type {type(value).__name__}"


def launch(grid: object, block: object) -> str:
    return f"[{grid}, {block}]"


def thread(trace: Trace, number: int) -> str:
    block, within = trace.locate(number)
    if trace.grid[1:] == trace.block[1:] == (1, 1):
        return f"thread {within[0]} of block {block[0]}"
    return f"thread {within[:2]} of block {block[:2]}"


def printed(lines: Sequence[str]) -> str:
    """Quote the first lines that an answer printed."""
    if not lines:
        return ""
    quoted = [f"    {line[:_LONGEST_LINE].rstrip()}" for line in lines[:_PRINTED_LINES]]
    if len(lines) > _PRINTED_LINES:
        quoted.append(f"    ... and {counted(len(lines) - _PRINTED_LINES, 'more line')}")
    return "\n".join(["It printed:", *quoted])


def require_parameters(function: Callable[..., object], what: str, names: Sequence[str]) -> None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return  # a built-in function: calling it will tell
    try:
        signature.bind(*names)
    except TypeError:
        raise Mistake(
            f"The {what} must take the parameters ({', '.join(names)}), and yours takes "
            f"({', '.join(signature.parameters)})."
        ) from None


def explain(error: BaseException) -> str:
    """Say what happened. For a kernel's bug, leave out the fix: finding it is the exercise."""
    if isinstance(error, StepBudgetError):
        return (
            "The kernel was stopped, because it went round its loops far more often than the "
            "task needs.\nDoes every loop come to an end? Is a thread doing the work of others?"
        )
    if isinstance(error, CudaError):
        return _fault(error.trace) or f"{type(error).__name__}: {str(error)}"
    text = "".join(traceback.format_exception_only(error)).strip()[: 4 * _LONGEST_LINE]
    return f"Your code raised {text}{_last_line(error)}"


def _fault(trace: Trace | None) -> str:
    if trace is None or trace.fault is None:
        return ""
    fault = trace.fault

    def deed(culprit: Culprit) -> str:
        place = element(fault.name, fault.index)
        return f"{thread(trace, culprit.thread)} {_VERBS[culprit.kind]} {place}"

    if fault.kind == "bounds" and fault.name in trace.arrays:
        shape = trace.arrays[fault.name].shape
        size = counted(shape[0], "element") if len(shape) == 1 else f"the shape {shape}"
        return (
            f"Out of bounds: {deed(fault.culprits[0])}, and {fault.name} has {size}.\n"
            "Follow that thread through your code. Which index does it get, and should it "
            "be working at all?"
        )
    if fault.kind == "race":
        first, second = fault.culprits
        return (
            f"A race: {deed(first)} and {deed(second)}, and nothing says which comes first.\n"
            "Did you mean these two threads to touch the same element?"
        )
    if fault.kind == "uninitialized":
        return (
            f"Uninitialized memory: {deed(fault.culprits[0])}, which nothing has written.\n"
            "What does fresh device memory hold?"
        )
    return ""


def _last_line(error: BaseException) -> str:
    place = ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        if not is_library(frame.f_globals):
            source = linecache.getline(frame.f_code.co_filename, number).strip()
            place = f"\nAt line {number}: {source}" if source else ""
    return place
