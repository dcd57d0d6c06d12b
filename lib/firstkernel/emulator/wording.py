"""Turns a `Finding` into text: an error or warning, a picture's caption, or a checker's hint.

All of these are built from the same `MessageParts`, so that each finding is worded once.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from firstkernel import errors
from firstkernel.emulator.trace import Finding, OrderKind, Trace, Work

#: The verb for each kind of access: short, in full, and in the past tense.
ACCESS_VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}
FULL_ACCESS_VERBS = ACCESS_VERBS | {"atomic": "atomically updates"}
PAST_ACCESS_VERBS = {"read": "read", "write": "wrote", "atomic": "updated"}

_FRESH_MEMORY_FIXES = {
    "global": "cuda.device_array holds garbage until something writes it. Write each element "
    "before reading it, or start from cuda.to_device(np.zeros(...)).",
    "shared": "shared memory starts as garbage. Write every element that will be read (0 where "
    "there is no data), then call cuda.syncthreads().",
    "local": "a local array starts as garbage. Set each element before reading it.",
}
_MISSING_VALUES = {
    "variable": (
        "was never assigned by this thread",
        "give the variable a value on every path, for example before the `if` or the loop.",
    ),
    "shuffle": (
        "comes from a lane that took no part in the shuffle",
        "let all 32 lanes of the warp reach the shuffle, with 0 where there is no data.",
    ),
    "function": (
        "returned nothing to this thread",
        "end every path through the device function with `return value`.",
    ),
}
_RACE_FIXES = {
    "uncalled barrier": "line {barrier_line} lacks the () of cuda.syncthreads().",
    "one element": "if each thread should have an element of its own, check the index "
    "(cuda.threadIdx repeats in every block; cuda.grid does not). If they are meant to combine "
    "their values, use cuda.atomic.add({array}, index, value), or .max or .min.",
    "two blocks": "cuda.syncthreads() can't order threads of different blocks. Write the results "
    "to a second array, use atomics, or split the work into two launches.",
    "one line": "read into a variable first, then call cuda.syncthreads(), and only then write.",
    "two lines": "put cuda.syncthreads() between the two accesses, where every thread of the "
    "block reaches it. To combine values in one element, use cuda.atomic.add, .max or .min.",
}


class MessageParts(NamedTuple):
    """The fragments from which every message about a finding is built."""

    #: What is wrong, in a sentence.
    headline: str
    fix: str
    #: What a checker asks in place of the fix, since finding that is the exercise.
    question: str = ""
    #: For a fault: its short name, what the thread does, and why that is wrong.
    title: str = ""
    action: str = ""
    because: str = ""


def error_message(fault: Finding, trace: Trace, complete: bool) -> str:
    """Return the message of a fault's exception. With `complete`, the thread count is exact."""
    parts = _fault_parts(fault, trace, FULL_ACCESS_VERBS)
    lines = [parts.headline]
    for culprit in fault.culprits:
        action = f"{FULL_ACCESS_VERBS[culprit.kind]} it" if fault.kind == "race" else parts.action
        lines += [
            f"  {culprit.site.quoted()}",
            f"    {_thread_in_error(trace, culprit.thread)} {action}",
        ]
    # Shadow memory keeps only two earlier accesses of an element, so a race may have more threads.
    bound = "" if complete and fault.kind != "race" else "At least "
    did = "take part in this race" if fault.kind == "race" else "did this"
    lines += [f"{bound}{counted(fault.thread_count, 'thread')} {did}.", f"Fix: {parts.fix}"]
    return "\n".join(lines)


def warning_message(warning: Finding, trace: Trace | None = None) -> str:
    """Return a warning's text. One about missing synchronization needs no trace."""
    parts = _warning_parts(warning, trace) if trace else ordering_message_parts(warning)
    return f"{parts.headline} {parts.fix}"


def describe_fault(fault: Finding, trace: Trace, verbs: dict[str, str] = FULL_ACCESS_VERBS) -> str:
    """Describe a fault in one sentence."""
    parts = _fault_parts(fault, trace, verbs)
    thread = describe_thread(trace, fault.culprits[0].thread)
    return f"{parts.title}: {thread} {parts.action}{parts.because}."


def describe_as_hint(finding: Finding, trace: Trace) -> str:
    """Describe a finding with a guiding question instead of its fix. Return "" if it has none."""
    if finding.severity == "warning":
        parts = _warning_parts(finding, trace)
        question = parts.question or "A GPU would keep quiet. Is that what you meant?"
        return f"The emulator warns, {parts.headline}\n{question}"
    question = _fault_parts(finding, trace, FULL_ACCESS_VERBS).question
    return question and f"{describe_fault(finding, trace)}\n{question}"


def _fault_parts(fault: Finding, trace: Trace, verbs: dict[str, str]) -> MessageParts:
    kernel, name, facts = f"kernel {trace.kernel}", fault.site.name, fault.facts
    verb, place = verbs[fault.culprits[0].kind], format_element(fault.name, fault.index)
    match fault.kind, fault.variant:
        case "bounds", "tuple":
            item = format_element(name, facts["position"])
            return MessageParts(
                f"{item} is out of bounds in {kernel}: the tuple is shorter.",
                "keep the index below the tuple's length.",
                title="Out of bounds",
                action=f"{verb} {item}",
                because=", and the tuple is shorter",
            )
        case "bounds", _:
            position, shape = facts["position"], facts["shape"]
            axis = next(axis for axis, i in enumerate(position) if not 0 <= i < shape[axis])
            item = format_element(name, position)
            size = limit = counted(shape[0], "element")
            if len(shape) > 1:
                size = f"the shape {shape}"
                limit = f"shape {shape}, so axis {axis} ends at {shape[axis] - 1}"
            return MessageParts(
                f"{item} is out of bounds in {kernel}: {name} has {limit}.",
                _bounds_fix(fault, axis),
                "Follow that thread through your code. Which index does it get, and should it "
                "be working at all?",
                "Out of bounds",
                f"{verb} {item}",
                f", and {name} has {size}",
            )
        case "uninitialized", space:
            return MessageParts(
                f"uninitialized read in {kernel}: nothing has written {place} in {space} memory.",
                _FRESH_MEMORY_FIXES[space],
                f"What does fresh {'device' if space == 'global' else space} memory hold?",
                "Uninitialized memory",
                f"{verb} {place}",
                ", which nothing has written",
            )
        case "unassigned", source:
            cause, fix = _MISSING_VALUES[source]
            headline = f"uninitialized value in {kernel}: {name} {cause}."
            return MessageParts(headline, fix, "", "No value", f"{verb} {name}", f", which {cause}")
        case "race", pattern:
            other = fault.culprits[1]
            other_thread = describe_thread(trace, other.thread)
            return MessageParts(
                f"race on {place} in {kernel}: "
                f"two threads use this element of {facts['space']} memory in no promised order.",
                _RACE_FIXES[pattern].format(array=name, **facts),
                "Did you mean these two threads to touch the same element?",
                "A race",
                f"{verb} {place} and {other_thread} {verbs[other.kind]} {place}",
                ", and nothing says which comes first",
            )
        case "barrier", "mask":
            return MessageParts(
                f"wrong mask in {kernel}: a lane calls a warp operation whose mask leaves it out.",
                "set a bit for every lane that makes the call: 0xFFFFFFFF for the whole warp.",
                title="Wrong mask",
                action="is not in the mask",
                because=f" of the warp operation on line {fault.site.line}",
            )
        case "barrier", _:
            return MessageParts(
                f"mismatched barriers in {kernel}: the threads of a block do not all reach the "
                "same cuda.syncthreads().",
                "move cuda.syncthreads() out of any `if` or loop that differs between threads.",
                title="Mismatched barriers",
                action=f"waits on line {fault.site.line}, but skipped the barrier that others "
                f"reached on line {facts['missed_line']}",
            )
    return MessageParts(
        errors.ILLEGAL_ADDRESS,
        "check the index and its guard. On a GPU this fault poisons the context: every later "
        "call fails until you restart the notebook's kernel. The emulator carries on.",
        title="Illegal address",
        action=f"{verb} far outside {name}",
    )


def _bounds_fix(fault: Finding, axis: int) -> str:
    name, space, facts = fault.site.name, fault.variant, fault.facts
    ndim, index = facts["axes"], facts["position"][axis]
    if space == "dynamic":
        return (
            "dynamic shared memory is sized in bytes, so multiply the elements by their size: "
            "kernel[blocks, threads, 0, nbytes]. Index it with cuda.threadIdx."
        )
    if facts["constant"][axis]:
        return f"indices count from 0, so check the constant {index}, and the array's shape."
    if space == "shared":
        return f"each block has its own {name}: index it with cuda.threadIdx, and size it to fit."
    if space != "global" or index < 0:
        return "keep each index from 0 to its axis's size - 1."
    if ndim > 1:
        return (
            "guard every axis against its own size, join the tests with `and`, and check that "
            "the axes are not swapped."
        )
    if index != fault.culprits[0].thread:  # The usual guard `i < size` would not prevent this.
        return (
            f"keep the index below {name}.size: guard the very index that is used here, and "
            "check the ends of loops, neighbors such as i + 1, and indices that come from data."
        )
    return (
        f"a launch usually has more threads than elements, so guard the access: `if i < {name}"
        ".size:`. If there is a guard, check that it covers the index that is used here."
    )


def _warning_parts(warning: Finding, trace: Trace) -> MessageParts:
    if warning.kind in get_args(OrderKind):
        return ordering_message_parts(warning)
    name, facts = warning.name, warning.facts
    threads = " and ".join(_thread_in_error(trace, culprit.thread) for culprit in warning.culprits)
    prefix = f"in kernel {trace.kernel}, line {warning.site.line}: {threads}"
    match warning.kind:
        case "same value" if warning.variant == "rewrite":
            return MessageParts(
                f"{prefix} race on {format_element(name, warning.index)}: the first reads it, "
                "and the second writes the value that it already holds.",
                "With other values that is a bug: put cuda.syncthreads() between the read and the "
                "write, or leave that element alone.",
                "What would the reader get, if the value that is written were a new one?",
            )
        case "same value":
            return MessageParts(
                f"{prefix} race to write the same value to {format_element(name, warning.index)}.",
                "That is harmless only while they agree: let one thread write it.",
                "Two threads are doing the same work. Every thread runs all of your code, loops "
                "included. How can each keep to its own elements?",
            )
        case "wrap":
            return MessageParts(
                f"{prefix} uses the negative index {warning.index[0]} in {name}, which wraps round "
                "to the end of the array.",
                "If that is not meant, guard it: `if i > 0:`.",
                "The array may be longer than the job, so its end is not the place to count from. "
                "Can you work out an index of 0 or more?",
            )
        case "1D launch":
            return MessageParts(
                f"in kernel {trace.kernel}, line {warning.site.line}: cuda.grid is asked for "
                "several axes, but the launch has only x, so the other indices are always 0.",
                "Launch with tuples: kernel[(blocks_x, blocks_y), (threads_x, threads_y)].",
                "How many threads does this launch have along y?",
            )
        case "division":
            return MessageParts(
                f"{prefix} does an integer division by zero.",
                "A GPU gives 0 and no error: test the divisor.",
            )
        case "ended":
            return MessageParts(
                f"{prefix} was ended by {facts['cause']}.",
                "A GPU stops that thread and reports nothing.",
            )
        case "left early":
            return MessageParts(
                f"{prefix} leaves without reaching this barrier.",
                "Recent GPUs stop waiting for it, but CUDA does not promise that: guard the work, "
                "and let every thread reach cuda.syncthreads().",
            )
        case "stale global":
            functions = " and ".join(dict.fromkeys([facts["function"], trace.kernel]))
            return MessageParts(
                f"the global {name} has changed since {facts['function']} was compiled, and the "
                "kernel still uses the old value.",
                f"Pass it as an argument, or define {functions} again.",
            )
    return MessageParts(
        f"one host array was passed to {trace.kernel} twice, as {name} and {facts['other']}.",
        "Each gets its own copy on the device, and the last one copied back wins. Call "
        "cuda.to_device once, and pass what it returns.",
    )


def ordering_message_parts(warning: Finding) -> MessageParts:
    """Return the message parts of a warning about missing synchronization."""
    if warning.kind == "changed early" and warning.facts:
        verb = FULL_ACCESS_VERBS[warning.facts["kind"]]
        return MessageParts(
            f"the host changed the mapped array {warning.name} before it had waited for kernel "
            f"{warning.facts['kernel']} (line {warning.site.line}), which "
            f"{verb} the same elements. On a GPU either may come first.",
            "Call cuda.synchronize() before filling the array again, or use a second array.",
            "Has the kernel run by the time that its launch returns?",
        )
    if warning.kind == "changed early":
        return MessageParts(
            f"the host changed a pinned array before it had waited for the copy on line "
            f"{warning.site.line}, so a GPU may copy the old values or the new.",
            "Call stream.synchronize() before filling the array again, or use a second array.",
            "When does a copy in a stream read its source?",
        )
    if warning.kind == "timed early":
        return MessageParts(
            "an event's time is read before the host has waited for it. A GPU that is still busy "
            "fails with CUDA_ERROR_NOT_READY.",
            "Call .synchronize() on the later event first.",
            "Has the device reached that event by then?",
        )
    (first, second), (before, after) = warning.facts["work"], warning.facts["kinds"]
    place = format_element(warning.name, warning.index) if warning.index else ""
    place = place or f"elements{f' of {warning.name}' * bool(warning.name)}"
    return MessageParts(
        f"{_describe_work(second)} {FULL_ACCESS_VERBS[after]} {place} that {_describe_work(first)} "
        f"{FULL_ACCESS_VERBS[before]} in another stream, and nothing says which comes first.",
        "Use one stream for both, or join them: event.record(first_stream) after the one, and "
        "event.wait(second_stream) before the other.",
        "What makes the second stream wait for the first?",
    )


def _describe_work(work: Work) -> str:
    copies = {"to_device": "to the device", "to_host": "to the host", "on_device": "on the device"}
    what = f"the copy {copies[work.kind]}" if work.kind in copies else f"kernel {work.name}"
    return f"{what} (line {work.site.line})" if work.site else what


def join_with_and(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 copy" or "1,024 threads"."""
    plural = noun[:-1] + "ies" if noun.endswith("copy") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def format_element(array: str, index: Sequence[int]) -> str:
    return f"{array}[{', '.join(str(int(i)) for i in index)}]"


def format_coordinates(trace: Trace, xyz: Sequence[int]) -> str:
    """Format a size or a position, with as many axes as the launch uses."""
    used = tuple(int(one) for one in xyz[: trace.dimensions])
    return str(used if len(used) > 1 else used[0])


def describe_thread(trace: Trace, thread: int) -> str:
    """Name a thread as captions do: "thread 2 of block 1"."""
    block, within = trace.locate(thread)
    return f"thread {format_coordinates(trace, within)} of block {format_coordinates(trace, block)}"


def _thread_in_error(trace: Trace, thread: int) -> str:
    """Name a thread as errors do: "block 1, thread 2". Each index omits its unused axes."""
    block, within = (
        index if sizes[2] > 1 else index[:2] if sizes[1] > 1 else index[0]
        for index, sizes in zip(trace.locate(thread), (trace.grid, trace.block), strict=True)
    )
    return f"block {block}, thread {within}"
