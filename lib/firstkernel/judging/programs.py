"""`ProgramSpec`: an exercise whose answer is host code that copies in, launches and copies back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Number

import numpy as np

from firstkernel.emulator import counted
from firstkernel.judging import wording
from firstkernel.judging.functions import DEFAULT_LIMITS, CallLimits, RecordedCall, call
from firstkernel.judging.inputs import LONG_ARRAY, PROGRAM_LENGTHS, Size
from firstkernel.judging.specs import ArraySpec, Case, PerCase
from firstkernel.limits import MAX_THREADS_PER_BLOCK
from firstkernel.verify import is_device_array

#: The longest probe gives a thread no more elements than this, to keep the check quick.
_MAX_ELEMENTS_PER_THREAD = 300


@dataclass(frozen=True, kw_only=True)
class ProgramSpec(ArraySpec):
    #: The most copies to the device, with one copy back. None allows any copies.
    copies_in: int | None = None
    #: True allows more copies than that, if together they move no more bytes than are needed.
    allow_chunks: bool = False
    #: True if NumPy may compute a part of the result.
    host_may_compute: bool = False
    #: The fewest threads that must do some of the work.
    min_threads: PerCase[int] = 0
    #: For a program that chooses its own launch: before `sizes`, try `PROGRAM_LENGTHS`, and then
    #: the lengths at which its launch might be too small.
    probe_lengths: bool = False
    limits: CallLimits = DEFAULT_LIMITS
    #: Raises a Mistake if a call with the right result breaks a further rule of the task.
    extra_check: Callable[[RecordedCall], None] = lambda run: None

    def check_visible(self, answer: object) -> None:
        if self.probe_lengths:
            self._probe_lengths(answer)
        self.check_sizes(answer, self.sizes)

    def check_sizes(self, answer: object, sizes: Sequence[Size]) -> list[RecordedCall]:
        return [self._check_case(answer, Case(self, size)) for size in sizes]

    def _probe_lengths(self, answer: object) -> None:
        runs = self.check_sizes(answer, [Size(n) for n in PROGRAM_LENGTHS])
        shorter, longer = runs[-2].log.traces, runs[-1].log.traces
        blocks, threads = (sum(t.block_count for t in longer), max(t.block_size for t in longer))
        if blocks == sum(trace.block_count for trace in shorter):  # the grid does not grow with n
            block_grows = threads != max(trace.block_size for trace in shorter)
            covered = blocks * (MAX_THREADS_PER_BLOCK if block_grows else threads)
            self.check_sizes(answer, [Size(covered + 1)])
        if len(longer) > len(shorter):  # a launch per chunk: a long array would exceed the limits
            return
        # As long as is quick to emulate: too few threads loop for long, and idle ones cost time.
        launched = blocks * threads
        longest = min(
            LONG_ARRAY,
            _MAX_ELEMENTS_PER_THREAD * launched,
            2 * LONG_ARRAY * PROGRAM_LENGTHS[-1] // launched,
        )
        self.check_sizes(answer, [Size(longest)])

    def _check_case(self, answer: object, case: Case) -> RecordedCall:
        run = call(answer, case.arguments, _label(case), limits=self.limits)
        inputs = [value for value in case.arguments.values() if isinstance(value, np.ndarray)]
        counts_copies = self.copies_in is not None
        run.require_value()
        if not run.log.traces:
            raise run.mistake("The function launches no kernel. The work is meant for the device.")
        if not case.expected.ndim and isinstance(run.value, Number | np.generic):
            run.value = np.array([run.value])  # one number may come alone or in an array
        expected = np.atleast_1d(case.expected)
        _require_host_array(run, expected.shape)
        run.require_synchronized()
        run.require_unchanged(case.arguments)
        if counts_copies and (hidden := sum(copy.hidden for copy in run.log.copies)):
            raise run.mistake(
                f"The function makes {counted(hidden, 'hidden copy')}.",
                "Is a NumPy array passed to a kernel, or a device array indexed on the host?",
            )
        if wrong := case.wrong_values("result", run.value, expected):
            raise run.mistake(wrong)
        if counts_copies and not any(copy.direction == "to_host" for copy in run.log.copies):
            raise run.mistake(
                "Nothing is copied back, so this result did not come from the kernel."
            )
        if not self.host_may_compute:
            run.require_computed_on_device(inputs)
        if self.copies_in is not None:
            _require_few_copies(run, inputs, self.copies_in, self.allow_chunks)
        run.require_no_warning(allow_early_return=self.allow_early_return)
        run.require_threads(case.option("min_threads"))
        self.extra_check(run)
        return run


def _label(case: Case) -> str:
    """Return the first line of a verdict, which says what the program was called with."""
    values = [case.expected, *case.arguments.values()]
    longest = max(np.size(value) for value in values if not callable(value))
    given = [wording.small_inputs(case.arguments)]
    if longest > wording.MAX_LISTED:
        given.append(f"arrays of {counted(longest, 'element')}")
    return f"Called with {' and '.join(filter(None, given))}:"


def _require_host_array(run: RecordedCall, shape: tuple[int, ...]) -> None:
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


def _require_few_copies(
    run: RecordedCall, inputs: list[np.ndarray], copies_in: int, allow_chunks: bool
) -> None:
    sent, fetched = (
        [copy.nbytes for copy in run.log.copies if copy.direction == direction]
        for direction in ("to_device", "to_host")
    )
    few_copies = len(sent) <= copies_in and len(fetched) <= 1
    few_bytes = sum(sent) <= sum(a.nbytes for a in inputs) and sum(fetched) <= run.value.nbytes
    if not (few_copies or (allow_chunks and few_bytes)):
        raise run.mistake(
            f"The result is right, but it takes {_describe_copies(len(sent), len(fetched))}.",
            f"The job needs no more than {_describe_copies(copies_in, 1)}. Which copies carry "
            "values that nobody on the other side needs?",
        )


def _describe_copies(sent: int, fetched: int) -> str:
    return f"{counted(sent, 'copy')} to the device and {counted(fetched, 'copy')} to the host"
