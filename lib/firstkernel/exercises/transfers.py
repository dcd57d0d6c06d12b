"""Judges host code that copies to the device, launches, and copies back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from firstkernel.exercises import arrays, wording
from firstkernel.exercises.functions import Call, call
from firstkernel.exercises.kernels import suspicion

_WAYS = {"to_device": "to the device", "to_host": "to the host"}


def check_program(
    answer: object,
    arguments: Mapping[str, Any],
    expected: np.ndarray,
    *,
    copies_in: int,
    lookalikes: Mapping[str, np.ndarray] | None = None,
    think: str = "",
) -> Call:
    """Require the right host array, made by a kernel, with at most `copies_in` copies in."""
    size = f"arrays of {wording.counted(expected.size, 'element')}"
    given = [arrays.small_inputs(arguments), size if expected.size > arrays.SMALL else ""]
    run = call(answer, arguments, f"Called with {' and '.join(filter(None, given))}:")
    run.require_value()
    if not run.traces:
        raise run.mistake("The function launches no kernel. The work is meant for the device.")
    _require_host_array(run, expected.shape)
    run.require_unchanged(arguments)
    if hidden := sum(copy.hidden for copy in run.copies):
        raise run.mistake(
            f"The function makes {wording.counted(hidden, 'hidden copy')}.",
            "Is a NumPy array passed to a kernel, or a device array indexed on the host?",
        )
    if wrong := arrays.wrong_values(
        "result", run.value, expected, lookalikes=lookalikes, think=think
    ):
        raise run.mistake(wrong)
    if not any(copy.direction == "to_host" for copy in run.copies):
        raise run.mistake("Nothing is copied back, so this result did not come from the kernel.")
    _require_few_copies(run, {"to_device": copies_in, "to_host": 1})
    for trace in run.traces:
        if warning := suspicion(trace):
            raise run.mistake(warning)
    return run


def _require_host_array(run: Call, shape: tuple[int, ...]) -> None:
    if hasattr(run.value, "copy_to_host"):
        raise run.mistake(
            "The function returns a device array.",
            "Its values are still in the device's memory, where NumPy can't see them.",
        )
    if callable(run.value):
        raise run.mistake(
            "The function returns another function, and not an array.",
            "Are the parentheses of a call missing?",
        )
    if not isinstance(run.value, np.ndarray) or run.value.dtype.kind not in "iuf":
        kind = wording.kind_of(run.value)
        raise run.mistake(f"The result must be a NumPy array of numbers, and it is {kind}.")
    if run.value.shape != shape:
        raise run.mistake(f"The result has the shape {run.value.shape}, and should have {shape}.")


def _require_few_copies(run: Call, most: Mapping[str, int]) -> None:
    made = {way: sum(copy.direction == way for copy in run.copies) for way in _WAYS}
    if any(made[way] > most[way] for way in _WAYS):
        raise run.mistake(
            f"The result is right, but it takes {_copies(made)}.",
            f"The job needs no more than {_copies(most)}. Which copies carry values that "
            "nobody on the other side needs?",
        )


def _copies(counts: Mapping[str, int]) -> str:
    return " and ".join(f"{wording.counted(counts[w], 'copy')} {_WAYS[w]}" for w in _WAYS)
