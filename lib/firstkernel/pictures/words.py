"""A trace in words: the titles of its pictures, and their descriptions."""

from collections.abc import Sequence

import numpy as np

from firstkernel.emulator.trace import Trace
from firstkernel.pictures.activity import Activity, Footprint, dimensions

DID = {"read": "read", "write": "wrote", "atomic": "updated"}
DONE = {"read": "read", "write": "written", "atomic": "updated atomically"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def element(name: str, index: Sequence[int]) -> str:
    return f"{name}[{', '.join(str(int(one)) for one in index)}]"


def point(trace: Trace, xyz: Sequence[int]) -> str:
    """A size or a position, with as many axes as the launch uses."""
    used = tuple(int(one) for one in xyz[: dimensions(trace)])
    return str(used if len(used) > 1 else used[0])


def who(trace: Trace, thread: int) -> str:
    block, within = trace.locate(thread)
    return f"thread {point(trace, within)} of block {point(trace, block)}"


def launch(trace: Trace) -> str:
    return f"{trace.kernel}[{point(trace, trace.grid)}, {point(trace, trace.block)}]"


def headcount(activity: Activity) -> str:
    trace = activity.trace
    size = f"{count(trace.block_count, 'block')} of {count(trace.block_size, 'thread')}"
    if trace.fault:
        return f"{size}, and a bug"
    if not any(info.space == "global" for info in trace.arrays.values()):
        return f"{size}, {trace.thread_count:,} in all"
    idle = f"{activity.idle_count:,}" if activity.idle_count else "none"
    return f"{size}, {trace.busy_threads:,} working, {idle} idle"


def extent(footprint: Footprint) -> str:
    shape = footprint.shape
    return count(shape[0], "element") if len(shape) == 1 else f"shape {shape}"


def fault(activity: Activity) -> str:
    """One sentence on the bug, or nothing."""
    trace, bug = activity.trace, activity.trace.fault
    if bug is None:
        return ""
    if not bug.culprits:
        return bug.message.partition("\n")[0]
    first, last = bug.culprits[0], bug.culprits[-1]
    thread, target = who(trace, first.thread), element(bug.name, bug.index)
    if bug.kind == "race":
        other = f"{who(trace, last.thread)} {DID[last.kind]} it"
        return f"Race on {target}: {thread} {DID[first.kind]} it, and {other}, in no set order."
    if bug.kind == "uninitialized":
        return f"Uninitialized: {thread} read {target} before anything was written there."
    if bug.kind == "unassigned":
        return f"Unassigned: {thread} used {bug.name} before giving it a value."
    if bug.kind == "barrier":
        return f"Barrier: {thread} and its neighbors did not all meet on line {first.line}."
    sizes = [
        f", but {one.name} has {extent(one)}" for one in activity.footprints if one.name == bug.name
    ]
    others = f" {bug.thread_count:,} threads strayed." if bug.thread_count > 1 else ""
    return f"Out of bounds: {thread} {DID[first.kind]} {target}{''.join(sizes)}.{others}"


def describe(activity: Activity) -> str:
    """Everything that the trace picture says, for a reader who can't see it."""
    trace = activity.trace
    lines = [f"{launch(trace)}: {headcount(activity)}.", fault(activity)]
    if not activity.complete:
        lines.append(
            f"The counts cover what was recorded of {count(len(activity.recorded), 'block')}."
        )
    lines += [_array(one) for one in activity.footprints]
    examples = sorted({min(activity.busy), max(activity.busy)}) if activity.busy else []
    lines += [_thread(activity, thread) for thread in examples]
    return "\n".join(line for line in lines if line)


def _array(footprint: Footprint) -> str:
    uses = []
    for kind, done in DONE.items():
        part = footprint.where((footprint.kinds == kind) & ~footprint.stray)
        if len(part):
            elements = len(np.unique(np.ravel_multi_index(tuple(part.index.T), part.shape)))
            uses.append(f"{elements:,} {done} by {count(len(np.unique(part.threads)), 'thread')}")
    if footprint.stray.any():
        uses.append(
            f"{count(len(np.unique(footprint.threads[footprint.stray])), 'thread')} outside it"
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
