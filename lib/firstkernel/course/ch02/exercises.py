"""The exercises of chapter 2: Host and device memory."""

from typing import Any

import numpy as np

from firstkernel.course.declaring import ChapterExercises
from firstkernel.emulator import counted, cuda
from firstkernel.judging.functions import RecordedCall, call
from firstkernel.judging.inputs import Size, numbers
from firstkernel.judging.programs import ProgramSpec
from firstkernel.judging.questions import Question

chapter = ChapterExercises(2)

#: The check supplies the kernel, with a factor that varies, so NumPy alone can't get the results.
_SIZES = [Size(n, factor=k) for n, k in ((1, 3), (3, 3), (8, -2), (33, 3), (1024, 5))]


def _unary_kernel(factor: float) -> Any:
    @cuda.jit
    def scale_plus_one(out: Any, a: Any) -> None:
        i = cuda.threadIdx.x
        out[i] = factor * a[i] + 1

    return scale_plus_one


def _binary_kernel(factor: float) -> Any:
    @cuda.jit
    def scale_minus(out: Any, a: Any, b: Any) -> None:
        i = cuda.threadIdx.x
        out[i] = factor * a[i] - b[i]

    return scale_minus


def _in_place_kernel(factor: float) -> Any:
    @cuda.jit
    def shrink_and_shift(a: Any) -> None:
        i = cuda.threadIdx.x
        a[i] = factor * a[i] + 1

    return shrink_and_shift


chapter.prediction(
    "predict_memory",
    "Which side has what?",
    "Draw two boxes, one for `a` and one for `d_a`, and update them line by line.",
    "A launch changes only the device's box, and an assignment to `a` only the host's.",
    "copy_to_host() with no argument makes a new array. Does that touch `a`?",
    a=Question(
        (50, 2, 3),
        "Which lines write to the host's array `a`?",
        {(1, 2, 3): "One line does write to `a`, on the host."},
    ),
    b=Question(
        (2, 3, 4),
        "`b` is a copy of what the device held at the moment when `b` was made.",
        {
            (51, 3, 4): "The 50 was written on the host. Which line would take it across?",
            (3, 4, 5): "The second launch changes `d_a`. Is `b` a link to it, or a copy?",
        },
    ),
    d_a=Question(
        (3, 4, 5),
        "Start from what was copied in, and apply each launch.",
        {(52, 4, 5): "The 50 was written on the host. Which line would take it across?"},
    ),
    copies=Question(2, "Only some lines move an array across the bus. A launch doesn't."),
    takeaway="Three arrays, three different contents: a copy is a snapshot, and never a link.",
)


chapter.program(
    "forgotten_copy_back",
    "The result that never arrives",
    "The kernel did run. On which side of the bus are its results?",
    "`out` and `d_out` are two separate arrays. Which line brings `out` up to date?",
    kind="find the bug",
    sizes=_SIZES,
    inputs=lambda size, factor: {"kernel": _unary_kernel(factor), "a": size.array(0)},
    reference=lambda a, factor: factor * a + 1,
    copies_in=2,
    known_mistakes={"Those are still the zeros that the host started with.": lambda a: 0 * a},
    hint="Which array does the kernel write, and which one do you return?",
    takeaway="When a kernel seems to have done nothing, look first for the copy back.",
)


def _inputs_with_a_negative(size: Size, factor: float) -> dict[str, Any]:
    a = size.array(1)
    a[0] = -abs(a[0])
    return {"kernel": _unary_kernel(factor), "a": a}


chapter.program(
    "stale_copy",
    "A change that comes too late",
    "Which values are on the device at the moment of the launch?",
    "to_device takes a snapshot. Look at the order of the lines.",
    kind="find the bug",
    sizes=[*_SIZES, *Size(8, factor=2).with_awkward_values()],
    inputs=_inputs_with_a_negative,
    reference=lambda a, factor: factor * np.maximum(a, 0) + 1,
    copies_in=2,
    known_mistakes={"The kernel still saw the negative values.": lambda a, factor: factor * a + 1},
    hint="The zeros have to be in the kernel's input, on the device, before the launch.",
    takeaway="The device's copy goes stale as easily as the host's. Finish an input, then copy it.",
)


def _require_float32(run: RecordedCall) -> None:
    if run.value.dtype != np.float32:
        raise run.mistake(
            f"The values are right, but the result is {run.value.dtype}, and not float32.",
            "Which type does cuda.device_array choose if you don't give one?",
        )


chapter.program(
    "round_trip",
    "The whole round trip",
    "There are four steps: copy in, allocate, launch, copy out.",
    "Which of the three arrays does the kernel only write? That one needs room, but no copy in.",
    "One block is enough, with a thread for each element: a.size of them.",
    sizes=_SIZES,
    inputs=lambda size, factor: {
        "kernel": _binary_kernel(factor),
        "a": size.array(0),
        "b": size.array(1),
    },
    reference=lambda a, b, factor: factor * a - b,
    copies_in=2,
    known_mistakes={
        "That is the result with a and b swapped.": lambda a, b, factor: factor * b - a
    },
    hint="Does every element get a thread? Is the result copied after the launch?",
    extra_check=_require_float32,
    takeaway="Two copies in, one allocation, one launch, one copy out: nothing crossed in vain.",
)


@chapter.exercise(
    "find the bug",
    "Too many trips",
    "Between two launches, does the host do anything with the values that it fetched?",
    "A device array keeps its values from one launch to the next. What has to stay in the loop?",
)
def copies_in_a_loop(answer: Any) -> str:
    jobs = ((1, 1, 0.5), (3, 3, 0.5), (8, 2, -0.5), (33, 7, 0.75), (1024, 20, 0.75))
    ProgramSpec(
        allow_early_return=True,
        sizes=[Size(n, steps=steps, factor=factor) for n, steps, factor in jobs],
        inputs=lambda size, steps, factor: {
            "kernel": _in_place_kernel(factor),
            "a": size.array(0),
            "steps": steps,
        },
        reference=_after_steps,
        copies_in=1,
        hint=lambda steps: (
            f"The kernel must run {counted(steps, 'time')}, each time on "
            "what the launch before it left."
        ),
    ).check(answer)
    # With no steps there is no launch, which a ProgramSpec would reject.
    a = numbers(3, 0)
    run = call(answer, {"kernel": _in_place_kernel(0.5), "a": a, "steps": 0})
    if not isinstance(run.value, np.ndarray) or not np.array_equal(run.value, a):
        raise run.mistake("With no steps, the result should be the values of a as they came.")
    return "Two copies, however many steps: send the data once, and keep it on the device."


def _after_steps(a: np.ndarray, steps: int, factor: float) -> np.ndarray:
    for _ in range(steps):
        a = factor * a + 1
    return a
