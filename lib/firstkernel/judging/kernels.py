"""Launches a student's kernel in the emulator, and judges what it did."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from firstkernel import emulator
from firstkernel.blocks import ceil_div
from firstkernel.emulator import Trace, as_puzzle, override_settings
from firstkernel.errors import CudaError
from firstkernel.judging import arrays, costs, wording
from firstkernel.judging.data import Size, poison
from firstkernel.judging.following import FirstAccess
from firstkernel.judging.result import Mistake, NotSolved
from firstkernel.limits import launch_shape
from firstkernel.profiling import profiling

#: Rounds of a kernel's loops in one launch: enough for a thread to walk through its whole block.
STEP_BUDGET = 1500
#: A round of a large launch is slow, so rounds times threads has a limit too.
_THREAD_STEP_BUDGET = 10_000_000
#: A thread may take this many times its fair share of the elements.
SHARE_SLACK = 4

Shape = int | tuple[int, int]


@dataclass
class Case:
    """One launch. The first argument is the output, and `expected` is its leading elements."""

    grid: Shape
    block: Shape
    arguments: dict[str, Any]
    expected: np.ndarray
    exact: bool = False
    #: Maps advice to the wrong result that calls for it.
    lookalikes: Mapping[str, np.ndarray] = field(default_factory=dict)
    #: The array whose elements the threads must share out: the output, unless one is named.
    shared_out: str | None = None
    #: The most of those elements that one thread may take, where the task says so.
    share: int | None = None
    #: True if the task says that no element of the output is written twice.
    written_once: bool = False
    #: True if counting from the end, with a negative index, is a fair way to do the task.
    may_wrap: bool = False
    atol: float = arrays.ATOL
    rtol: float = arrays.RTOL
    #: The most rounds of the kernel's loops, where the task needs more than is usual.
    rounds: int | None = None
    #: Dynamic shared memory, the fourth number in the launch's brackets.
    shared_bytes: int = 0
    #: The most that this launch may cost, by the names of `costs.counts_named`.
    budget: Mapping[str, int] = field(default_factory=dict)

    def launch(self, kernel: emulator.Kernel) -> "Outcome":
        return launch(kernel, self.grid, self.block, self.arguments, self.rounds, self.shared_bytes)

    def __str__(self) -> str:
        (output, start), *inputs = self.arguments.items()
        given = arrays.small_inputs(dict(inputs)) or ", ".join(
            f"{name} of the shape {np.shape(value)}" for name, value in inputs
        )
        text = f"Launched as {wording.launch(self.grid, self.block)}"
        text += f" with {given}" if given else ""
        if start.size > self.expected.size:
            text += f", where {output} has {wording.counted(start.size, 'element')}"
        return text + ":"


@dataclass
class Outcome:
    """What came of one launch."""

    trace: Trace
    error: CudaError | None
    #: The arguments afterwards, under the task's names for them.
    after: dict[str, Any]
    #: Maps the task's name for a parameter to the student's.
    names: dict[str, str]

    @property
    def did_nothing(self) -> bool:
        return self.error is None and not self.trace.accesses


def elementwise(size: Size, formula: Callable[..., np.ndarray], *inputs: str) -> Case:
    """Return the case of a kernel (out, *inputs, n) whose result is `formula(*inputs)`."""
    given = {name: size.values(size.length, seed) for seed, name in enumerate(inputs)}
    expected = formula(*(values[: size.n] for values in given.values()))
    arguments = {"out": poison(size.length), **given, "n": size.n}
    return Case(size.blocks, size.threads, arguments, expected)


def as_kernel(answer: object, parameters: Sequence[str]) -> emulator.Kernel:
    """Return a fresh emulator kernel for the answer, or say why it is none."""
    if not emulator.is_kernel(answer):
        advice = "Pass the kernel itself, with no [blocks, threads] and no arguments."
        if inspect.isfunction(answer):
            advice = "Which line above a `def` turns a function into a kernel?"
        raise Mistake(
            f"The answer must be a kernel, and this is {wording.kind_of(answer)}.", advice
        )
    if not hasattr(answer, "forall"):
        raise Mistake("This function is compiled for the CPU. A kernel is made by @cuda.jit.")
    kernel = emulator.as_kernel(answer)
    if kernel.device:
        raise Mistake("This is a device function, which can't be launched. Leave out device=True.")
    wording.require_parameters(kernel.py_func, "kernel", parameters)
    return kernel


def launch(
    kernel: emulator.Kernel,
    grid: Shape,
    block: Shape,
    arguments: Mapping[str, Any],
    step_budget: int | None = None,
    shared_bytes: int = 0,
) -> Outcome:
    """Run the kernel on copies of the arguments, with every check on."""
    after = {
        name: value.copy() if isinstance(value, np.ndarray) else value
        for name, value in arguments.items()
    }
    own_names = [*inspect.signature(kernel.py_func).parameters, *arguments]
    names = dict(zip(arguments, own_names, strict=False))
    empty = Trace(kernel.py_func.__name__, *launch_shape(grid, block))
    step_budget = step_budget or min(STEP_BUDGET, _THREAD_STEP_BUDGET // empty.thread_count)
    with emulator.watch(step_budget=step_budget, record=True) as log:
        try:
            kernel[grid, block, 0, shared_bytes](*after.values())
        except CudaError as error:
            return Outcome(error.trace or empty, error, after, names)
    return Outcome(log.traces[-1], None, after, names)


def check_kernel(
    answer: object, cases: Iterable[Case], think: str = "", *, may_leave_early: bool = False
) -> list[Trace]:
    """Raise a Mistake for the first case that fails. `think` is the advice for wrong values.

    With `may_leave_early`, a thread may return before a barrier that others of its block reach.
    """
    cases = list(cases)
    kernel = as_kernel(answer, list(cases[0].arguments))
    traces, bills = [], []
    for case in cases:
        with profiling() if case.budget else nullcontext() as profiler:
            outcome = case.launch(kernel)
        findings = _findings(kernel, case, outcome, think, may_leave_early)
        if finding := next(filter(None, findings), ""):
            others = (other.launch(kernel) for other in cases)
            if outcome.did_nothing and all(other.did_nothing for other in others):
                raise NotSolved("The kernel runs, but reads and writes nothing so far.")
            printed = wording.printed(outcome.trace.printed)
            raise Mistake(str(case), finding, _order(outcome.names), printed, trace=outcome.trace)
        traces.append(outcome.trace)
        if profiler:
            bills.append((case, profiler.reports()[0]))
    for case, report in bills:  # right first, and cheap second
        costs.require_within(case.budget, report, str(case))
    return traces


def suspicion(trace: Trace, *, may_wrap: bool = False, may_leave_early: bool = False) -> str:
    """Return the first warning that a launch gave, if any."""
    allowed = {"wrap": may_wrap, "left early": may_leave_early}
    counting = (each for each in trace.suspicions if not allowed.get(each.kind))
    return next((as_puzzle(warning, trace) for warning in counting), "")


def _order(names: Mapping[str, str]) -> str:
    if not any(own != name and own in names for name, own in names.items()):
        return ""
    return f"Note that the arguments come in this order: ({', '.join(names)})."


def _findings(
    kernel: emulator.Kernel, case: Case, outcome: Outcome, think: str, may_leave_early: bool
) -> Iterator[str]:
    """Yield what is wrong, or "" for each thing that is not, causes before their effects."""
    if outcome.error is not None:
        yield wording.explain(outcome.error)
        return
    yield _changed_input(case, outcome)
    yield _write_past_the_end(case, outcome)
    yield _wrong_output(kernel, case, outcome, think)
    yield _hogged_work(case, outcome.trace, outcome.names)
    yield suspicion(outcome.trace, may_wrap=case.may_wrap, may_leave_early=may_leave_early)
    yield _second_write(case, outcome)


def _changed_input(case: Case, outcome: Outcome) -> str:
    written = {access.array for access in outcome.trace.accesses if access.kind != "read"}
    for name, before in list(case.arguments.items())[1:]:
        own_name = outcome.names[name]
        if isinstance(before, np.ndarray) and (
            own_name in written or arrays.changed(before, outcome.after[name]).any()
        ):
            return (
                f"The kernel writes to its input {own_name}.\n"
                "The caller may still need its inputs. Which array is the result meant for?"
            )
    return ""


def _write_past_the_end(case: Case, outcome: Outcome) -> str:
    name = next(iter(case.arguments))
    touched = arrays.changed(case.arguments[name], outcome.after[name])
    touched[: len(case.expected)] = False
    for access in outcome.trace.accesses:  # `+=` leaves the poison as it was
        if access.array == outcome.names[name] and access.kind != "read":
            touched[access.index[access.index[:, 0] >= len(case.expected), 0]] = True
    if not touched.any():
        return ""
    return (
        f"The kernel writes {wording.element(outcome.names[name], arrays.first(touched))}, which "
        f"is past the {wording.counted(len(case.expected), 'element')} that it was asked for.\n"
        "An array may be longer than the job. Which parameter says where to stop?"
    )


def _wrong_output(kernel: emulator.Kernel, case: Case, outcome: Outcome, think: str) -> str:
    name = next(iter(case.arguments))
    own_name, actual = outcome.names[name], outcome.after[name][: len(case.expected)]
    if np.isnan(actual).any():
        index = arrays.first(np.isnan(actual))
        with override_settings(observers=(first := FirstAccess(own_name, index),)):
            case.launch(kernel)
        place = wording.element(own_name, index)
        if first.kind is None:
            return (
                f"No thread writes {place}.\n"
                "Which thread should have? Follow that thread through your code."
            )
        if first.kind != "write":
            return (
                f"The kernel uses the old value of {place}.\n"
                "An output starts as garbage, and not as zeros: here it held NaN."
            )
    return arrays.wrong_values(
        own_name,
        actual,
        case.expected,
        exact=case.exact,
        atol=case.atol,
        rtol=case.rtol,
        lookalikes=case.lookalikes,
        think=think,
    )


def _second_write(case: Case, outcome: Outcome) -> str:
    name = outcome.names[next(iter(case.arguments))]
    stores = [a.index for a in outcome.trace.accesses if a.array == name and a.kind != "read"]
    if not case.written_once or not stores:
        return ""
    counts = np.zeros(outcome.trace.arrays[name].shape, np.int64)
    np.add.at(counts, tuple(np.vstack(stores).T), 1)
    if counts.max() <= 1:
        return ""
    index = arrays.first(counts > 1)
    return (
        f"The values are right, but {wording.element(name, index)} is written {counts[index]:,} "
        "times, and the task says once.\nEach write is a trip to memory. Can a variable hold the "
        "value until it is finished?"
    )


def _hogged_work(case: Case, trace: Trace, names: Mapping[str, str]) -> str:
    name = case.shared_out or next(iter(case.arguments))
    size = case.arguments[name].size
    pairs = [
        np.column_stack([access.threads, access.index])
        for access in trace.accesses
        if access.array == names[name]
    ]
    if not pairs:
        return ""
    threads, counts = np.unique(np.unique(np.vstack(pairs), axis=0)[:, 0], return_counts=True)
    if counts.max() <= (case.share or SHARE_SLACK * ceil_div(size, trace.thread_count)):
        return ""
    stated = f" The task gives each thread {case.share:,}." if case.share else ""
    return (
        f"The values are right, but {wording.who(trace, threads[counts.argmax()])} handles "
        f"{counts.max():,} elements of {names[name]}, in a launch of {trace.thread_count:,} "
        f"threads.{stated}\nOne GPU thread is slow, so they must share the work. How can a thread "
        "tell which part is its own?"
    )
