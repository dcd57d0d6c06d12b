"""The exercises of chapter 4: Vector add."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from firstkernel.course.declaring import ChapterExercises
from firstkernel.emulator import cuda
from firstkernel.judging.functions import RecordedCall, call
from firstkernel.judging.inputs import PROGRAM_LENGTHS, Size, vector_sizes, vectors
from firstkernel.judging.questions import as_list, is_number
from firstkernel.judging.timeline import Timeline, fake_clocks, is_accurate
from firstkernel.limits import WARP_SIZE
from firstkernel.measurements import load
from firstkernel.timing import format_seconds
from firstkernel.verify import mismatches

chapter = ChapterExercises(4)


chapter.kernel(
    "vector_add",
    "Vector add, from memory",
    "Write the body of the Python loop first. Where does a thread get its i from?",
    "The launch is rounded up to whole blocks. What must the spare threads do?",
    sizes=vector_sizes(padded=False),
    inputs=vectors("a", "b"),
    reference=lambda a, b: a + b,
    hint="Which elements of a and b does that thread read?",
    takeaway="Index, guard, work: nearly every kernel that you will write starts out like this.",
)


chapter.program(
    "missing_tail",
    "Right for some lengths",
    "Work out `blocks` for n = 256 and for n = 257. How many threads does each launch have?",
    "The kernel is fine. A guard holds spare threads back, but can it make up for missing ones?",
    kind="find the bug",
    probe_lengths=True,
    require_device_work=True,
    require_idle_host=True,
    sizes=Size(7).with_awkward_values(large=1e15),
    inputs=lambda size: {"a": size.array(0), "b": size.array(1)},
    reference=lambda a, b: a * b + a,
    min_threads=lambda a: WARP_SIZE if a.size > 8 * WARP_SIZE else 1,
    hint="Which thread of your launch was meant to write that element?",
    takeaway="Test with a length that is not a multiple of the block size, or this bug stays "
    "hidden.",
)


@chapter.exercise(
    "write",
    "Inputs that leave nowhere to hide",
    "A wrong index shows only if the sum at that index differs from the right one.",
    "The two inputs should differ from each other too, and should not all be whole numbers.",
    "To get the same values at every call, make the seeded generator inside the function.",
)
def revealing_inputs(answer: Any) -> str:
    for n in (300, 1031):
        run = call(answer, {"n": n})
        a, b = _returned_pair(run, n)
        other_clocks = fake_clocks(now=lambda: 1e9, cpu_time=lambda: 1e3)
        if not np.array_equal((a, b), _returned_pair(call(answer, {"n": n}, "", other_clocks), n)):
            raise run.mistake(
                "A second call gives other values, so a failure could not be repeated.",
                "Where is the generator made, and does it have a seed?",
            )
        i = np.arange(n)
        wrong_kernels = {
            "adds a[0] and b[0] in every thread": a[0] + b[0] + np.zeros(n),
            "reads both inputs at cuda.threadIdx.x": a[i % 256] + b[i % 256],
            "reads a at cuda.threadIdx.x": a[i % 256] + b,
            "reads b at cuda.threadIdx.x": a + b[i % 256],
            "reads both inputs from back to front": (a + b)[::-1],
            "adds a to a": a + a,
            "adds b to b": b + b,
            "skips the last element, where the memory happens to hold 0": (a + b) * (i < n - 1),
            "rounds each sum down to a whole number": np.floor(a + b),
        }
        for bug, result in wrong_kernels.items():
            if not mismatches(result, a + b, atol=1e-5, rtol=0).any():
                raise run.mistake(
                    f"On your inputs, check_close says OK to a kernel that {bug}.",
                    "What is it about your values that hides this?",
                )
    return "All nine wrong kernels were caught. A test is only as good as its inputs."


def _returned_pair(run: RecordedCall, n: int) -> tuple[np.ndarray, np.ndarray]:
    run.require_value()
    pair = as_list(run.value) or []
    if len(pair) != 2 or not all(isinstance(array, np.ndarray) for array in pair):
        raise run.mistake("The function must return two NumPy arrays, as in `return a, b`.")
    for name, array in zip("ab", pair, strict=True):
        if array.shape != (n,) or array.dtype != np.float32:
            raise run.mistake(
                f"{name} has the shape {array.shape} and the type {array.dtype}, and should be "
                f"{n:,} elements of float32."
            )
    if not np.isfinite(pair[0] + pair[1]).all():
        raise run.mistake("Some sums are NaN or infinite, which tells nothing about a kernel.")
    return pair[0], pair[1]


@chapter.exercise(
    "measure",
    "Time the copies against the kernel",
    "Give each of the three steps a `with GpuTimer() as ...:` block of its own.",
    "After its block, a timer's .seconds holds the time. The copies are two of the three.",
)
def time_the_copies(answer: Any) -> str:
    recorded = load()["time_copies_and_kernel"]
    real = [recorded[label] for label in ("copy in", "launch and kernel", "copy out")]
    _time_the_steps(answer, f"Replaying the times recorded on {recorded.card}:", *real)
    _time_the_steps(answer, "With made-up steps of 3, 50 and 7 ms:", 0.003, 0.05, 0.007)
    copies, kernel = real[0] + real[2], real[1]
    return (
        f"On the recording from {recorded.card}, your stopwatch reads {format_seconds(copies)} for "
        f"the copies and {format_seconds(kernel)} for the kernel with its launch."
    )


def _time_the_steps(answer: Any, label: str, into: float, kernel: float, back: float) -> None:
    timeline = Timeline()
    order: list[str] = []

    def step(name: str, seconds: float, waits: bool) -> Any:
        def run() -> None:
            order.append(name)
            timeline.queue(seconds)
            if waits:
                cuda.synchronize()

        return run

    steps = {
        "copy_in": step("copy_in", into, waits=True),
        "launch": step("launch", kernel, waits=False),
        "copy_out": step("copy_out", back, waits=True),
    }
    run = timeline.call(answer, steps, label)
    if not order:
        run.require_value()
    if list(dict.fromkeys(order)) != list(steps):
        raise run.mistake(
            "The function must call copy_in(), launch() and copy_out(), in that order."
        )
    times = run.value if isinstance(run.value, Mapping) else {}
    if not all(is_number(times.get(key)) for key in ("copies", "kernel")):
        raise run.mistake(
            'The function must return a dict with two numbers, "copies" and "kernel".',
            "A timer is not a number, but its .seconds is.",
        )
    for key, right, hint in (
        ("kernel", kernel, "A launch returns at once. Does your stopwatch wait for the kernel?"),
        ("copies", into + back, "Are both copies in it, and nothing else?"),
    ):
        if not is_accurate(times[key], right):
            in_ms = is_accurate(times[key] / 1000, right)
            raise run.mistake(
                f'"{key}" is {float(times[key]):.3g}, and it really took {right:.3g} seconds.',
                "The unit is seconds." if in_ms else timeline.clock_advice() or hint,
            )


#: A different alpha for each length, so that none can be hard-coded.
_ALPHAS = dict(zip(PROGRAM_LENGTHS, (2.0, -0.5, 1.25, 3.0, -2.75, 0.125, 1.5), strict=True))


def _scaled_add_inputs(size: Size) -> dict[str, Any]:
    alpha = size.settings.get("alpha", _ALPHAS.get(size.n, 0.5))
    return {"alpha": alpha, "x": size.array(0), "y": size.array(1)}


chapter.program(
    "scaled_add_program",
    "A program of your own",
    "Write the kernel first, and try it with sanitize on six elements.",
    "alpha and n are single numbers. They travel with the launch, and need no copy.",
    "Then follow the chapter's steps 3 to 5: copy in, allocate, round the blocks up, launch, and "
    "copy out.",
    probe_lengths=True,
    require_device_work=True,
    require_idle_host=True,
    sizes=[*Size(7, alpha=-2.0).with_awkward_values(), Size(7, alpha=0.0), Size(7, alpha=0.1)],
    inputs=_scaled_add_inputs,
    reference=lambda alpha, x, y: alpha * x + y,
    copies_in=2,
    allow_chunks=True,
    min_threads=lambda x: x.size,
    known_mistakes={
        "That is alpha * y + x. Check the order of the arguments.": lambda alpha, x, y: (
            alpha * y + x
        )
    },
    hint="Does every element get a thread, and does that thread read its own x and y?",
    takeaway="That is a complete GPU program. Libraries of linear algebra know it as saxpy.",
)
