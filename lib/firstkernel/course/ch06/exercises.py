"""The exercises of chapter 6: How fast is it?"""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.emulator import Trace, describe_thread
from firstkernel.judging import wording
from firstkernel.judging.functions import RETURNS_NOTHING, RecordedCall, call
from firstkernel.judging.inputs import Size, vectors
from firstkernel.judging.kernels import Launches
from firstkernel.judging.questions import Question, near
from firstkernel.judging.result import Mistake, NotSolved
from firstkernel.judging.timeline import Timeline
from firstkernel.measurements import load
from firstkernel.timing import format_seconds

chapter = ChapterExercises(6)


@chapter.exercise(
    "measure",
    "From seconds to GB/s",
    "For one element, count the float32 values that the kernel reads, and those that it writes.",
    "A float32 is 4 bytes, and a GB is 1e9 bytes.",
)
def effective_bandwidth(answer: Any) -> str:
    for n, seconds in ((1_000_000, 0.001), (2**28, 0.00104), (1031, 3e-6)):
        run = call(answer, {"n": n, "seconds": seconds})
        got, right = run.number(), 16 * n / seconds / 1e9
        if near(got, right):
            continue
        known_mistakes = {
            3 / 4: "That counts three arrays. Writes cross to memory just as reads do.",
            1 / 4: "That is 4 for each element. How many arrays, and how many bytes in a value?",
            2: "That would be right for float64.",
            1e9: "That is bytes a second.",
            1e9 / 2**30: "A GB here is 1e9 bytes, not 2**30.",
        }
        advice = [text for ratio, text in known_mistakes.items() if near(got, right * ratio)]
        hint = "How many bytes does the kernel read and write for each element?"
        raise run.mistake(
            f"The function returns {got:.4g}, which is not right.", [*advice, hint][0]
        )
    return "In GB/s, you can hold any kernel against the limit of its card."


chapter.prediction(
    "predict_times",
    "On the back of an envelope",
    "Count bytes first: the elements, times the bytes in each, times the arrays that are touched.",
    "Time is bytes divided by bandwidth. At 400 GB/s, 0.4 GB takes one millisecond.",
    "An element that a thread uses twice is fetched from memory only once.",
    kernel_ms=Question(
        3,
        "How many bytes does vector add read and write in all, and how fast?",
        {
            1: "That is the time for one array. How many does the kernel touch?",
            2: "Writing the result takes time too.",
            0.003: "That is in seconds.",
        },
    ),
    copies_ms=Question(
        120,
        "Which arrays cross the bus, and at what speed?",
        {80: "The result has to come back too.", 160: "An output needs no copy in."},
    ),
    float64_ms=Question(6, "What changes about the number of bytes?"),
    multiply_add_ms=Question(
        3,
        "The kernel waits for memory, not for arithmetic. Does it move any more bytes?",
        {4: "a[i] appears twice in the line. How often must it come from memory?"},
    ),
    takeaway="For kernels like these, counting bytes predicts the time. The arithmetic is free.",
)


@chapter.exercise(
    "find the bug",
    "Mend the stopwatch",
    "There are two bugs. One puts something into the time, and the other leaves something out.",
    "What does a kernel's first launch do that later ones don't? And when does a launch return?",
    "A practice launch does not wait either. Is the device idle when you start the clock?",
)
def honest_stopwatch(answer: Any) -> str:
    for compiling, running in ((0.3, 0.02), (0.17, 0.045)):
        _time_one_kernel(answer, compiling, running)
    return "Warm up, wait, start the clock, launch, wait, stop the clock."


def _time_one_kernel(answer: Any, compiling: float, running: float) -> None:
    timeline = Timeline()
    launches = 0

    def launch() -> None:
        nonlocal launches
        timeline.compute(1e-5 + (0 if launches else compiling))
        timeline.queue(running)
        launches += 1

    label = f"Called with a make-believe kernel that runs for {format_seconds(running)}:"
    run = timeline.call(answer, {"launch": launch}, label)
    got = run.number()
    if not launches:
        raise run.mistake("The function never calls launch().")
    if near(got, running):
        return
    if near(got, 1000 * running):
        hint = "The unit is seconds."
    elif got >= compiling:
        hint = "That is far too long. What else happened while the clock ran?"
    elif got < running:
        hint = "That is too short. Had the kernel finished when the clock stopped?"
    else:
        hint = "That is more than one run. Was anything else in the queue, or was it compiling?"
    time = format_seconds(got) if 0 < got < 1e6 else f"{got:g}"
    raise run.mistake(f"The function returns {time}.", timeline.clock_advice() or hint)


@chapter.exercise(
    "measure",
    "Where the GPU starts to win",
    "The GPU may win at one size by luck, and lose at the next. That does not count.",
    "Go through the sizes from the largest down, and stop at the first one where the GPU loses.",
)
def break_even(answer: Any) -> str:
    recorded = load()["time_sizes"]
    sizes = (10, 100, 1000, 10_000)
    cpu = dict(zip(sizes, (1, 4, 30, 200), strict=True))
    cases: list[tuple[Mapping[int, float], Mapping[int, float], str]] = [
        (cpu, dict(zip(sizes, times, strict=True)), why)
        for times, why in (
            ((9, 9, 10, 20), "At which sizes is the GPU's time the smaller one?"),
            ((0.5, 1, 2, 3), "Here the GPU wins at every size."),
            ((9, 20, 50, 300), "Here the GPU never wins."),
            ((9, 3, 40, 90), "A win counts only if the GPU also wins at every larger size."),
            ((9, 3, 20, 300), "A win counts only if the GPU also wins at every larger size."),
            ((9, 4, 10, 20), "A tie is not a win."),
        )
    ]
    real = f"These are the times recorded on {recorded.card}."
    cases += [(recorded["NumPy"], gpu, real) for name, gpu in recorded.items() if name != "NumPy"]
    # Every sequence of narrow wins, ties and narrow losses.
    for gaps in product((-0.001, 0, 0.001), repeat=len(sizes)):
        close = {n: cpu[n] + gap for n, gap in zip(sizes, gaps, strict=True)}
        cases.append((cpu, close, "A win counts however narrow it is, and a tie is not a win."))
    runs = [_call_with_times(answer, cpu, gpu) for cpu, gpu, _ in cases]
    if all(run.value is None for run in runs):
        raise NotSolved(RETURNS_NOTHING)
    for run, (numpy_times, gpu, why) in zip(runs, cases, strict=True):
        wins = [n for n in gpu if all(gpu[m] < numpy_times[m] for m in gpu if m >= n)]
        right = min(wins, default=None)
        if (None if run.value is None else run.number()) != right:
            returned = wording.brief_repr(run.value)
            raise run.mistake(f"The function returns {returned}, and should return {right}.", why)
    return "Below the break-even size, the fixed costs of a GPU outweigh its speed."


def _call_with_times(
    answer: Any, cpu: Mapping[int, float], gpu: Mapping[int, float]
) -> RecordedCall:
    rows = [", ".join(f"{n}: {time:.6g}" for n, time in times.items()) for times in (cpu, gpu)]
    label = f"Called with cpu = {{{rows[0]}}} and gpu = {{{rows[1]}}}:"
    return call(answer, {"cpu": dict(cpu), "gpu": dict(gpu)}, label)


def _require_loads_before_stores(launches: Launches) -> None:
    for case, trace in launches:
        if (threads := _threads_that_load_after_storing(trace)).size:
            raise Mistake(
                str(case),
                f"The values are right, but {describe_thread(trace, int(threads[0]))} "
                "stores a result before its last load.",
                "That load then has to wait its turn. Can all four be on their way at once?",
                trace=trace,
            )


def _threads_that_load_after_storing(trace: Trace) -> np.ndarray:
    """Return the threads that have four elements, and load one after storing another."""
    in_memory = [each for each in trace.accesses if trace.arrays[each.array].space == "global"]
    out = next(each.array for each in in_memory if each.kind != "read")
    stored, loaded_late = np.zeros((2, trace.thread_count), bool)
    writers = np.full(trace.arrays[out].shape, -1)
    for access in in_memory:
        if access.array != out:
            loaded_late[access.threads] |= stored[access.threads]
        elif access.kind != "read":
            stored[access.threads] = True
            writers[access.index[:, 0]] = access.threads
    has_four = np.bincount(writers[writers >= 0], minlength=trace.thread_count) == 4
    return np.flatnonzero(loaded_late & has_four)


chapter.kernel(
    "four_per_thread",
    "Four elements a thread",
    "A block of T threads covers 4 * T elements. Where does this block's stretch start?",
    "Let a thread's four elements lie T apart. A kernel can ask for T: it is cuda.blockDim.x.",
    "Take two paths. If all four indices are below n, load four values into variables and then "
    "store them. Otherwise go one by one, each with its guard.",
    sizes=[
        *(Size(n, block=1) for n in (1, 2, 3, 4, 5)),
        *(Size(n, block=2) for n in (7, 9, 16)),
        Size(23, block=3, padding=3),
        *(Size(n, block=32) for n in (127, 129, 256)),
        Size(1031, block=256),
        Size(7171, block=1024),
        Size(100_003, block=160, padding=3),
        *Size(9, block=2).with_awkward_values(large=1e15),
    ],
    grid=lambda n, block: ceil_div(n, 4 * block),
    inputs=vectors("a"),
    reference=lambda a, n: np.square(a[:n]),
    max_per_thread=4,
    hint="Do the four loads and the four stores use the same indices?",
    extra_check=_require_loads_before_stores,
    takeaway="With four loads on their way at once, each thread keeps the memory busier.",
)
