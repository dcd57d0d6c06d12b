"""Puts a trace into words, for the titles of its pictures and for their descriptions."""

import numpy as np

from firstkernel.emulator import (
    PAST_ACCESS_VERBS,
    Trace,
    counted,
    describe_fault,
    describe_thread,
    format_coordinates,
    format_element,
)
from firstkernel.pictures.activity import Activity, ArrayAccesses
from firstkernel.pictures.labels import capitalize

PAST_PARTICIPLES = {"read": "read", "write": "written", "atomic": "updated atomically"}


def launch_text(trace: Trace) -> str:
    """Return the launch as it is written in code, such as "add[3, 4]"."""
    grid, block = format_coordinates(trace, trace.grid), format_coordinates(trace, trace.block)
    return f"{trace.kernel}[{grid}, {block}]"


def thread_summary(trace: Trace) -> str:
    """Return text such as "3 blocks of 4 threads, 10 working, 2 idle"."""
    size = f"{counted(trace.block_count, 'block')} of {counted(trace.block_size, 'thread')}"
    if trace.fault:
        return f"{size}, and a bug"
    if not any(info.space == "global" for info in trace.arrays.values()):
        return f"{size}, {trace.thread_count:,} in all"
    idle_count = trace.thread_count - trace.busy_threads
    idle = f"{idle_count:,}" if idle_count else "none"
    return f"{size}, {trace.busy_threads:,} working, {idle} idle"


def shape_text(array: ArrayAccesses) -> str:
    shape = array.shape
    return counted(shape[0], "element") if len(shape) == 1 else f"shape {shape}"


def fault_summary(trace: Trace) -> str:
    """Return one sentence about the trace's fault, or "" if it has none."""
    if (bug := trace.fault) is None:
        return ""
    several_threads = bug.kind in ("bounds", "address") and bug.thread_count > 1
    sentence = describe_fault(bug, trace, PAST_ACCESS_VERBS)
    return sentence + f" {bug.thread_count:,} threads strayed." * several_threads


def describe(activity: Activity, examples: bool = True) -> str:
    """Return the trace picture's description. `examples` adds the first and last busy thread."""
    trace = activity.trace
    lines = [f"{launch_text(trace)}: {thread_summary(trace)}.", fault_summary(trace)]
    if examples or not trace.truncated:
        if not activity.complete:
            blocks = counted(len(activity.recorded_blocks), "block")
            lines.append(f"The counts cover what was recorded of {blocks}.")
        lines += [_describe_array(array) for array in activity.arrays]
    if examples and activity.busy:
        ends = sorted({min(activity.busy), max(activity.busy)})
        lines += [_describe_thread(activity, thread) for thread in ends]
    return "\n".join(line for line in lines if line)


def _describe_array(array: ArrayAccesses) -> str:
    uses = []
    for kind, done in PAST_PARTICIPLES.items():
        part = array.where((array.kinds == kind) & ~array.stray)
        if len(part):
            flat = np.ravel_multi_index(tuple(part.index.T.astype(np.intp)), part.shape)
            elements = len(np.unique(flat))
            uses.append(f"{elements:,} {done} by {counted(len(np.unique(part.threads)), 'thread')}")
    if array.stray.any():
        uses.append(f"{counted(len(np.unique(array.threads[array.stray])), 'thread')} outside it")
    space = "" if array.info.space == "global" else f"{array.info.space}, "
    return f"{array.name} ({space}{shape_text(array)}): {', '.join(uses) or 'untouched'}."


def _describe_thread(activity: Activity, thread: int) -> str:
    phrases = []
    for kind, did in PAST_ACCESS_VERBS.items():
        touched: dict[str, None] = {}
        for array in activity.arrays:
            indexes = array.index[(array.threads == thread) & (array.kinds == kind)]
            touched |= {format_element(array.name, index): None for index in indexes[:100]}
        if touched:
            phrases.append(
                f"{did} {', '.join(list(touched)[:4])}{' and more' * (len(touched) > 4)}"
            )
    return capitalize(f"{describe_thread(activity.trace, thread)} {'; '.join(phrases)}.")
