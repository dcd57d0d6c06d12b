"""Host and device memory. The kernels are the checker's, so NumPy alone can't get the results."""

from typing import Any

import numpy as np

from firstkernel.course.declaring import ChapterExercises
from firstkernel.course.part_one import check_program
from firstkernel.emulator import cuda
from firstkernel.judging import wording
from firstkernel.judging.data import ORDINARY, awkward_values, numbers
from firstkernel.judging.functions import call
from firstkernel.judging.questions import NUMBER, NUMBERS, Question, check_answers

chapter = ChapterExercises(2)

#: Lengths for one block, each with a factor for the kernel, so that no one formula gives them all.
_CASES = ((1, 3), (3, 3), (8, -2), (33, 3), (1024, 5))


def _one_input(factor: float) -> Any:
    @cuda.jit
    def scale_plus_one(out: Any, a: Any) -> None:
        i = cuda.threadIdx.x
        out[i] = factor * a[i] + 1

    return scale_plus_one


def _two_inputs(factor: float) -> Any:
    @cuda.jit
    def scale_minus(out: Any, a: Any, b: Any) -> None:
        i = cuda.threadIdx.x
        out[i] = factor * a[i] - b[i]

    return scale_minus


def _in_place(factor: float) -> Any:
    @cuda.jit
    def shrink_and_shift(a: Any) -> None:
        i = cuda.threadIdx.x
        a[i] = factor * a[i] + 1

    return shrink_and_shift


@chapter.exercise(
    "predict",
    "Which side has what?",
    "Draw two boxes, one for `a` and one for `d_a`, and update them line by line.",
    "A launch changes only the device's box, and an assignment to `a` only the host's.",
    "copy_to_host() with no argument makes a new array. Does that touch `a`?",
)
def predict_memory(answer: Any) -> str:
    check_answers(
        answer,
        a=Question(
            NUMBERS,
            (50, 2, 3),
            "Which lines write to the host's array `a`?",
            {(1, 2, 3): "One line does write to `a`, on the host."},
        ),
        b=Question(
            NUMBERS,
            (2, 3, 4),
            "`b` is a copy of what the device held at the moment when `b` was made.",
            {
                (51, 3, 4): "The 50 was written on the host. Which line would take it across?",
                (3, 4, 5): "The second launch changes `d_a`. Is `b` a link to it, or a copy?",
            },
        ),
        d_a=Question(
            NUMBERS,
            (3, 4, 5),
            "Start from what was copied in, and apply each launch.",
            {(52, 4, 5): "The 50 was written on the host. Which line would take it across?"},
        ),
        copies=Question(
            NUMBER, 2, "Only some lines move an array across the bus. A launch doesn't."
        ),
    )
    return "Three arrays, three different contents: a copy is a snapshot, and never a link."


@chapter.exercise(
    "find the bug",
    "The result that never arrives",
    "The kernel did run. On which side of the bus are its results?",
    "`out` and `d_out` are two separate arrays. Which line brings `out` up to date?",
)
def forgotten_copy_back(answer: Any) -> str:
    for n, factor in _CASES:
        a = numbers(n, 0)
        check_program(
            answer,
            {"kernel": _one_input(factor), "a": a},
            factor * a + 1,
            copies_in=2,
            lookalikes={"Those are still the zeros that the host started with.": np.zeros(n)},
            think="Which array does the kernel write, and which one do you return?",
        )
    return "When a kernel seems to have done nothing, look first for the copy back."


@chapter.exercise(
    "find the bug",
    "A change that comes too late",
    "Which values are on the device at the moment of the launch?",
    "to_device takes a snapshot. Look at the order of the lines.",
)
def stale_copy(answer: Any) -> str:
    cases = [(n, factor, ORDINARY) for n, factor in _CASES]
    for n, factor, values in cases + [(8, 2, values) for values in awkward_values()]:
        a = values(n, 1)
        a[0] = -abs(a[0])
        check_program(
            answer,
            {"kernel": _one_input(factor), "a": a},
            factor * np.maximum(a, 0) + 1,
            copies_in=2,
            lookalikes={"The kernel still saw the negative values.": factor * a + 1},
            think="The zeros have to be in the kernel's input, on the device, before the launch.",
        )
    return "The device's copy goes stale as easily as the host's. Finish an input, then copy it."


@chapter.exercise(
    "write",
    "The whole round trip",
    "There are four steps: copy in, allocate, launch, copy out.",
    "Which of the three arrays does the kernel only write? That one needs room, but no copy in.",
    "One block is enough, with a thread for each element: a.size of them.",
)
def round_trip(answer: Any) -> str:
    for n, factor in _CASES:
        a, b = numbers(n, 0), numbers(n, 1)
        run = check_program(
            answer,
            {"kernel": _two_inputs(factor), "a": a, "b": b},
            factor * a - b,
            copies_in=2,
            lookalikes={"That is the result with a and b swapped.": factor * b - a},
            think="Does every element get a thread? Is the result copied after the launch?",
        )
        if run.value.dtype != np.float32:
            raise run.mistake(
                f"The values are right, but the result is {run.value.dtype}, and not float32.",
                "Which type does cuda.device_array choose if you don't give one?",
            )
    return "Two copies in, one allocation, one launch, one copy out: nothing crossed in vain."


@chapter.exercise(
    "find the bug",
    "Too many trips",
    "Between two launches, does the host do anything with the values that it fetched?",
    "A device array keeps its values from one launch to the next. What has to stay in the loop?",
)
def copies_in_a_loop(answer: Any) -> str:
    for n, steps, factor in (
        (1, 1, 0.5),
        (3, 3, 0.5),
        (8, 2, -0.5),
        (33, 7, 0.75),
        (1024, 20, 0.75),
    ):
        a = expected = numbers(n, 0)
        for _ in range(steps):
            expected = factor * expected + 1
        check_program(
            answer,
            {"kernel": _in_place(factor), "a": a, "steps": steps},
            expected,
            copies_in=1,
            think=f"The kernel must run {wording.counted(steps, 'time')}, each time on what the "
            "launch before it left.",
        )
    a = numbers(3, 0)
    run = call(answer, {"kernel": _in_place(0.5), "a": a, "steps": 0})
    if not isinstance(run.value, np.ndarray) or not np.array_equal(run.value, a):
        raise run.mistake("With no steps, the result should be the values of a as they came.")
    return "Two copies, however many steps: send the data once, and keep it on the device."
