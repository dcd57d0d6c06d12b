"""Judges host code that copies to the device, launches, and copies back."""

from collections.abc import Callable, Mapping
from numbers import Number
from typing import Any

import numpy as np

from firstkernel.emulator import override_settings
from firstkernel.judging import arrays, wording
from firstkernel.judging.functions import USUAL, Allowance, Call, call
from firstkernel.judging.provenance import Provenance
from firstkernel.limits import MAX_THREADS_PER_BLOCK
from firstkernel.verify import is_device_array

_WAYS = {"to_device": "to the device", "to_host": "to the host"}
_LENGTHS = (1, 3, 255, 256, 257, 1031, 8209)
#: More than 1,024 blocks of 1,024 threads can cover.
LONG_ARRAY = 1_050_011
_MOST_ROUNDS = 300


def check_program(
    answer: object,
    arguments: Mapping[str, Any],
    expected: np.ndarray,
    *,
    copies_in: int | None,
    in_pieces: bool = False,
    host_may_compute: bool = False,
    may_leave_early: bool = False,
    lookalikes: Mapping[str, np.ndarray] | None = None,
    think: str = "",
    atol: float = arrays.ATOL,
    rtol: float = arrays.RTOL,
    allowance: Allowance = USUAL,
) -> Call:
    """Require the right host array, computed by kernels, in `copies_in` copies in and one out.

    With `copies_in=None` any copies will do, and with `in_pieces` only their bytes count.
    """
    longest = max([expected.size, *(np.size(v) for v in arguments.values() if not callable(v))])
    size = f"arrays of {wording.counted(longest, 'element')}"
    given = [arrays.small_inputs(arguments), size if longest > arrays.SMALL else ""]
    provenance = Provenance()
    with override_settings(observers=(provenance,)):
        label = f"Called with {' and '.join(filter(None, given))}:"
        run = call(answer, arguments, label, allowance=allowance)
    inputs = [value for value in arguments.values() if isinstance(value, np.ndarray)]
    run.require_value()
    if not run.traces:
        raise run.mistake("The function launches no kernel. The work is meant for the device.")
    if not expected.ndim:  # one number, which may come alone or in an array
        expected = expected.reshape(1)
        run.value = (
            np.array([run.value]) if isinstance(run.value, Number | np.generic) else run.value
        )
    _require_host_array(run, expected.shape)
    run.require_order()
    run.require_unchanged(arguments)
    if copies_in is not None and (hidden := sum(copy.hidden for copy in run.copies)):
        raise run.mistake(
            f"The function makes {wording.counted(hidden, 'hidden copy')}.",
            "Is a NumPy array passed to a kernel, or a device array indexed on the host?",
        )
    if wrong := arrays.wrong_values(
        "result", run.value, expected, atol=atol, rtol=rtol, lookalikes=lookalikes, think=think
    ):
        raise run.mistake(wrong)
    if copies_in is not None and not any(copy.direction == "to_host" for copy in run.copies):
        raise run.mistake("Nothing is copied back, so this result did not come from the kernel.")
    if not host_may_compute:
        require_the_devices_work(run, provenance, inputs)
    if copies_in is not None and not (in_pieces and _moves_few_bytes(run, inputs)):
        _require_few_copies(run, {"to_device": copies_in, "to_host": 1})
    run.require_no_warning(may_leave_early=may_leave_early)
    return run


def check_lengths(check: Callable[[int], Call]) -> None:
    """Check a program that chooses its own launch: on short arrays, and where that may give out."""
    *_, shorter, longer = [check(n).traces for n in _LENGTHS]
    blocks, threads = (sum(t.block_count for t in longer), max(t.block_size for t in longer))
    if blocks == sum(trace.block_count for trace in shorter):  # the grid does not grow with n
        grows = threads != max(trace.block_size for trace in shorter)
        check(blocks * (MAX_THREADS_PER_BLOCK if grows else threads) + 1)
    if len(longer) > len(shorter):  # a launch for each piece, which would run over the budget
        return
    # As long as is quick to run: few threads take many rounds, and spare ones take time too.
    launched = blocks * threads
    check(min(LONG_ARRAY, _MOST_ROUNDS * launched, 2 * LONG_ARRAY * _LENGTHS[-1] // launched))


def require_the_devices_work(run: Call, provenance: Provenance, inputs: list[np.ndarray]) -> None:
    if (by_host := provenance.not_written(run.value)).any():
        raise run.mistake(
            f"{wording.element('result', arrays.first(by_host))} is right, but no kernel wrote "
            "that number: the host computed it.",
            "The work is meant for the device. Is what you return just what was copied back?",
        )
    if provenance.had_a_head_start(inputs):
        raise run.mistake(
            "The result is right, but the kernel is sent numbers that the host has computed.",
            "The work is meant for the device. Can the kernel start from the inputs themselves?",
        )


def _moves_few_bytes(run: Call, inputs: list[np.ndarray]) -> bool:
    needed = {"to_device": sum(each.nbytes for each in inputs), "to_host": run.value.nbytes}
    return all(
        sum(copy.nbytes for copy in run.copies if copy.direction == way) <= most
        for way, most in needed.items()
    )


def _require_host_array(run: Call, shape: tuple[int, ...]) -> None:
    if is_device_array(run.value):
        raise run.mistake(
            "The function returns a device array.",
            "Its values are still in the device's memory, where NumPy can't see them.",
        )
    if callable(run.value):
        raise run.mistake(
            "The function returns another function, and not an array.",
            "Are the parentheses of a call missing?",
        )
    if not isinstance(run.value, np.ndarray) or run.value.dtype.kind not in "biufc":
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
