"""A trace in words: the titles of its pictures, and their descriptions."""

import numpy as np

from firstkernel.emulator import DID, Trace, counted, element, point, summary, who
from firstkernel.pictures.activity import Activity, Footprint

DONE = {"read": "read", "write": "written", "atomic": "updated atomically"}


def launch(trace: Trace) -> str:
    return f"{trace.kernel}[{point(trace, trace.grid)}, {point(trace, trace.block)}]"


def headcount(activity: Activity) -> str:
    trace = activity.trace
    size = f"{counted(trace.block_count, 'block')} of {counted(trace.block_size, 'thread')}"
    if trace.fault:
        return f"{size}, and a bug"
    if not any(info.space == "global" for info in trace.arrays.values()):
        return f"{size}, {trace.thread_count:,} in all"
    idle = f"{activity.idle_count:,}" if activity.idle_count else "none"
    return f"{size}, {trace.busy_threads:,} working, {idle} idle"


def extent(footprint: Footprint) -> str:
    shape = footprint.shape
    return counted(shape[0], "element") if len(shape) == 1 else f"shape {shape}"


def fault(activity: Activity) -> str:
    """One sentence on the bug, or nothing."""
    trace, bug = activity.trace, activity.trace.fault
    if bug is None:
        return ""
    strayed = bug.kind in ("bounds", "address") and bug.thread_count > 1
    return summary(bug, trace, DID) + f" {bug.thread_count:,} threads strayed." * strayed


def describe(activity: Activity, examples: bool = True) -> str:
    """Everything that the trace picture says, for a reader who can't see it."""
    trace = activity.trace
    lines = [f"{launch(trace)}: {headcount(activity)}.", fault(activity)]
    if examples or not trace.truncated:
        if not activity.complete:
            blocks = counted(len(activity.recorded), "block")
            lines.append(f"The counts cover what was recorded of {blocks}.")
        lines += [_array(one) for one in activity.footprints]
    if examples and activity.busy:
        lines += [
            _thread(activity, one) for one in sorted({min(activity.busy), max(activity.busy)})
        ]
    return "\n".join(line for line in lines if line)


def _array(footprint: Footprint) -> str:
    uses = []
    for kind, done in DONE.items():
        part = footprint.where((footprint.kinds == kind) & ~footprint.stray)
        if len(part):
            flat = np.ravel_multi_index(tuple(part.index.T.astype(np.intp)), part.shape)
            elements = len(np.unique(flat))
            uses.append(f"{elements:,} {done} by {counted(len(np.unique(part.threads)), 'thread')}")
    if footprint.stray.any():
        uses.append(
            f"{counted(len(np.unique(footprint.threads[footprint.stray])), 'thread')} outside it"
        )
    space = "" if footprint.info.space == "global" else f"{footprint.info.space}, "
    return f"{footprint.name} ({space}{extent(footprint)}): {', '.join(uses) or 'untouched'}."


def _thread(activity: Activity, thread: int) -> str:
    deeds = []
    for kind, did in DID.items():
        touched: dict[str, None] = {}
        for one in activity.footprints:
            indexes = one.index[(one.threads == thread) & (one.kinds == kind)]
            touched |= {element(one.name, index): None for index in indexes[:100]}
        if touched:
            deeds.append(f"{did} {', '.join(list(touched)[:4])}{' and more' * (len(touched) > 4)}")
    return f"T{who(activity.trace, thread)[1:]} {'; '.join(deeds)}."
