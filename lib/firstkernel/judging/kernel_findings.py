"""Finds what is wrong with one launch of a student's kernel, or what is over its budget.

Each private function here is one check. It returns a message for the student, or "" if it passes.
"""

from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np

from firstkernel import emulator
from firstkernel.blocks import ceil_div
from firstkernel.emulator import Kernel, counted, describe_thread, format_element
from firstkernel.judging import wording
from firstkernel.judging.launching import KernelCase, LaunchResult, changed, first_warning
from firstkernel.judging.result import Mistake
from firstkernel.profiling import Report

#: Unless the task sets a limit, a thread may handle this many times the average number of elements.
_MAX_IMBALANCE = 4
_KINDS = ("load", "store", "atomic")
#: The names of a budget that stand for a sum of the report's counts.
_SUMS = {
    "sectors": tuple(f"global_{kind}_sectors" for kind in _KINDS),
    "wavefronts": tuple(f"shared_{kind}_wavefronts" for kind in _KINDS),
    "atomics": ("global_atomics", "shared_atomics"),
}


def first_finding(kernel: Kernel, case: KernelCase, result: LaunchResult) -> str:
    """Describe the first thing that is wrong, or return "". Causes come before their effects."""
    if result.error is not None:
        return wording.explain(result.error)
    return (
        _changed_input(case, result)
        or _write_past_the_end(case, result)
        or _poison_left(kernel, case, result)
        or _wrong_output(case, result)
        or _uneven_work(case, result)
        or first_warning(
            result.trace,
            allow_negative_index=case.option("allow_negative_index"),
            allow_early_return=case.option("allow_early_return"),
        )
        or _second_write(case, result)
    )


def _changed_input(case: KernelCase, result: LaunchResult) -> str:
    written = {access.array for access in result.trace.accesses if access.kind != "read"}
    for name, before in case.inputs.items():
        own_name = result.names[name]
        if isinstance(before, np.ndarray) and (
            own_name in written or changed(before, result.after[name]).any()
        ):
            return (
                f"The kernel writes to its input {own_name}.\n"
                "The caller may still need its inputs. Which array is the result meant for?"
            )
    return ""


def _write_past_the_end(case: KernelCase, result: LaunchResult) -> str:
    name, length = result.names[case.output], len(case.expected)
    touched = changed(case.arguments[case.output], result.after[case.output])
    touched[:length] = False
    for access in result.trace.accesses:  # `+=` on NaN changes nothing, so read the trace too
        if access.array == name and access.kind != "read":
            touched[access.index[access.index[:, 0] >= length, 0]] = True
    if not touched.any():
        return ""
    return (
        f"The kernel writes {format_element(name, wording.first_index(touched))}, which "
        f"is past the {counted(length, 'element')} that it was asked for.\n"
        "An array may be longer than the job. Which parameter says where to stop?"
    )


def _poison_left(kernel: Kernel, case: KernelCase, result: LaunchResult) -> str:
    is_nan = np.isnan(result.after[case.output][: len(case.expected)])
    if not is_nan.any():
        return ""
    name, index = result.names[case.output], wording.first_index(is_nan)
    # A large launch's trace is truncated, so launch again and watch this one element.
    with emulator.override_settings(observers=(first := _FirstAccess(name, index),)):
        case.launch(kernel)
    if first.kind is None:
        return (
            f"No thread writes {format_element(name, index)}.\n"
            "Which thread should have? Follow that thread through your code."
        )
    if first.kind != "write":
        return (
            f"The kernel uses the old value of {format_element(name, index)}.\n"
            "An output starts as garbage, and not as zeros: here it held NaN."
        )
    return ""


def _wrong_output(case: KernelCase, result: LaunchResult) -> str:
    actual = result.after[case.output][: len(case.expected)]
    return case.wrong_values(result.names[case.output], actual, case.expected.astype(actual.dtype))


def _uneven_work(case: KernelCase, result: LaunchResult) -> str:
    array = case.option("distributed") or case.output
    name, trace, limit = result.names[array], result.trace, case.option("max_per_thread")
    pairs = [np.column_stack([a.threads, a.index]) for a in trace.accesses if a.array == name]
    if not pairs:
        return ""
    threads, counts = np.unique(np.unique(np.vstack(pairs), axis=0)[:, 0], return_counts=True)
    average = ceil_div(case.arguments[array].size, trace.thread_count)
    if counts.max() <= (limit or _MAX_IMBALANCE * average):
        return ""
    stated = f" The task gives each thread {limit:,}." if limit else ""
    return (
        f"The values are right, but {describe_thread(trace, threads[counts.argmax()])} "
        f"handles {counts.max():,} elements of {name}, in a launch of {trace.thread_count:,} "
        f"threads.{stated}\nOne GPU thread is slow, so they must share the work. How can a thread "
        "tell which part is its own?"
    )


def _second_write(case: KernelCase, result: LaunchResult) -> str:
    name = result.names[case.output]
    stores = [a.index for a in result.trace.accesses if a.array == name and a.kind != "read"]
    if not case.option("written_once") or not stores:
        return ""
    counts = np.zeros(result.trace.arrays[name].shape, np.int64)
    np.add.at(counts, tuple(np.vstack(stores).T), 1)
    if counts.max() <= 1:
        return ""
    index = wording.first_index(counts > 1)
    return (
        f"The values are right, but {format_element(name, index)} is written "
        f"{counts[index]:,} times, and the task says once.\nEach write is a trip to memory. Can a "
        "variable hold the value until it is finished?"
    )


def counts_named(name: str) -> tuple[str, ...]:
    """Return the profiler's counts that add up to the budget entry `name`."""
    if name not in (known := [*_SUMS, *emulator.COUNT_NAMES]):
        near = get_close_matches(str(name), known, cutoff=0.5) or [*_SUMS, "bank_conflicts"]
        raise ValueError(f"a budget has no count named {name!r}.\nFix: try {' or '.join(near)}.")
    return _SUMS.get(name, (name,))


def require_within(budget: Mapping[str, int], report: Report, label: str) -> None:
    """Raise a Mistake that shows the costliest line, for the first count over budget."""
    for name, limit in budget.items():
        counts = counts_named(name)
        if (spent := sum(report.counts[count] for count in counts)) <= limit:
            continue
        draw = None
        if name.endswith("sectors"):
            draw = report.draw_sectors
        elif name.endswith(("wavefronts", "conflicts")):
            draw = report.draw_banks
        raise Mistake(
            label,
            f"The values are right, but the count of {name.replace('_', ' ')} is {spent:,}, "
            f"and the budget is {limit:,}. The costliest line is",
            report.costliest(*counts),
            draw=draw,
        )


class _FirstAccess(emulator.Observer):
    """Records the kind of the first access to one element."""

    def __init__(self, array: str, index: tuple[int, ...]) -> None:
        self._array, self._index = array, index
        self.kind: emulator.AccessKind | None = None

    def access(self, event: emulator.MemoryEvent) -> None:
        if self.kind is None and event.view.region.name == self._array:
            rows = event.index_rows(slice(None))
            if (rows == self._index).all(axis=1).any():
                self.kind = event.operation.kind
