"""Block programs and masks."""

from typing import Any

import numpy as np

from firstkernel.course.ch07.judging import Job, check_block_program
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.data import Size, poison
from firstkernel.judging.questions import NUMBER, Question, check_answers

chapter = ChapterExercises(7)


@chapter.exercise(
    "predict",
    "The ragged last program",
    "Programs are counted like blocks: round up. Their ids start at 0.",
    "A program's first offset is pid * BLOCK_SIZE. A lane is live if its offset is below n.",
    "A warp has 32 threads. The compiler shares a program's lanes out among its threads.",
)
def predict_mask(answer: Any) -> str:
    check_answers(
        answer,
        programs=Question(
            NUMBER,
            5,
            "How many slices of 512 does it take to cover 2,500 elements?",
            {4: "Those cover 2,048 elements. Who does the rest?"},
        ),
        first_offset=Question(
            NUMBER,
            2048,
            "How many elements do the programs before the last one cover?",
            {2560: "Program ids start at 0. What is the last one's id?"},
        ),
        live_lanes=Question(
            NUMBER,
            452,
            "How many of the last program's offsets are below 2,500?",
            {60: "That is how many lanes the mask switches off."},
        ),
        lanes_per_thread=Question(
            NUMBER,
            4,
            "How many threads are 4 warps, and how many lanes do they share?",
            {128: "That is how many threads a program has.", 1: "A lane is not a thread."},
        ),
    )
    return "You chose the slices and the mask. The threads are the compiler's business."


@chapter.exercise(
    "find the bug",
    "A mask that masks nothing",
    "Take n = 5 and BLOCK_SIZE = 4, and write out `offsets` and `mask` for program 1.",
    "In a CUDA kernel this bug would read `if cuda.threadIdx.x < n`.",
)
def misplaced_mask(answer: Any) -> str:
    def job(size: Size) -> Job:
        a = size.values(size.length, 0)
        return Job({"out": poison(size.length), "a": a}, -a[: size.n], size.threads)

    check_block_program(answer, job, "Each result is the element of a with its sign changed.")
    return "A mask is about places in the whole array, so it is made from the offsets."


@chapter.exercise(
    "write",
    "A masked block program",
    "Start as add_program does, with the offsets and the mask.",
    "Work on whole vectors, with no `if` and no loop. np.maximum compares lane by lane.",
)
def masked_block_program(answer: Any) -> str:
    def job(size: Size) -> Job:
        a, b = size.values(size.length, 0), size.values(size.length, 1)
        arguments = {"out": poison(size.length), "a": a, "b": b}
        total = (a + b)[: size.n]
        advice = {"That is the plain sum. What becomes of a negative one?": total}
        return Job(arguments, np.maximum(total, 0), size.threads, advice)

    check_block_program(answer, job, "Add first, and then raise each negative sum to 0.")
    return "Two operations for one trip through memory: this is called fusing them."


@chapter.exercise(
    "write",
    "The largest in each slice",
    "Load the slice as before. A vector's .max() is one number, and out[pid] is its place.",
    "What do the masked lanes hold after the load? What if all the real values are negative?",
    "load() takes `other`. Which value can never win a maximum?",
)
def block_maximum(answer: Any) -> str:
    def job(size: Size) -> Job:
        a = size.values(size.length, 0)
        starts = np.arange(0, size.n, size.threads)
        # The ragged slice lies below any likely filler, and what follows it above everything.
        a[starts[-1] :] = -np.abs(a[starts[-1] :]) * (1 if size.n < 30 else 1e30)
        if size.n > 1000:
            a[starts[-1] :] = np.finfo(np.float32).min
        if size.n > 30 and size.blocks > 2:  # each end of a slice gets to hold its maximum
            a[starts[1] - 1 : starts[1] + 1] = 40, 50
        a[size.n :] = 99
        largest = np.maximum.reduceat(a[: size.n], starts)
        advice = {
            "No element of this slice is 0. Which lanes are?": np.zeros(size.blocks),
            "That value lies past the first n elements.": np.full(size.blocks, 99),
        }
        return Job({"out": poison(size.blocks), "a": a}, largest, 1, advice)

    check_block_program(answer, job, "Only the live lanes may count, however low their values.")
    return "Once lanes are combined, the masked ones matter: fill them with a value that can't."
