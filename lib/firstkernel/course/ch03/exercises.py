"""Indexing and bounds."""

from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.course.part_one import check_kernel
from firstkernel.judging.data import (
    LONG,
    Size,
    awkward_values,
    covering_launches,
    numbers,
    poison,
)
from firstkernel.judging.kernels import Case, elementwise
from firstkernel.judging.questions import LETTER, NUMBER, Question, check_answers

chapter = ChapterExercises(3)


@chapter.exercise(
    "predict",
    "A million and one",
    "Divide 1,000,001 by 256. Which way must you round, so that no element is left out?",
    "The idle threads are all the threads that were launched, less those that have an element.",
    'For the last question, look again at "Too many threads". What does check_close compare?',
)
def predict_idle_threads(answer: Any) -> str:
    check_answers(
        answer,
        blocks=Question(
            NUMBER,
            3907,
            "Find the fewest whole blocks of 256 that have at least 1,000,001 threads.",
            {
                3906: "Multiply that by 256. Does the last element get a thread?",
                3908: "A million needed a part-empty block. Does one more element need another?",
            },
        ),
        idle_threads=Question(
            NUMBER,
            191,
            "How many threads does the launch start, and how many of them have an element?",
            {
                65: "That is how many threads of the last block do work.",
                192: "That is the figure for exactly a million elements.",
                255: "That would be right if a million were a multiple of 256. Is it?",
            },
        ),
        why_ok=Question(
            LETTER,
            "c",
            "Think of what happened to the neighbor in this chapter.",
            {
                "a": "A block is always launched whole, and a launch knows nothing of your n.",
                "b": "Python checks every index. Did the GPU, in this chapter's unguarded launch?",
                "d": "The spare threads use indices from 1,000,001 up. Are those inside `out`?",
            },
        ),
    )
    return "A check of the values can't see writes outside the array. That is what sanitize is for."


@chapter.exercise(
    "write",
    "Squares from nothing",
    "A thread needs no input to know what to write: it can work that out from its own index.",
    "Start from the global index, and remember that some threads of the last block are spare.",
)
def fill_squares(answer: Any) -> str:
    # A float32 holds every square up to 4,096 squared exactly.
    cases = [
        Case(s.blocks, s.threads, {"out": poison(s.length), "n": s.n}, np.arange(s.n) ** 2, True)
        for s in covering_launches(largest=4093, longer=False, awkward=False)
    ]
    squares = np.square(np.arange(LONG, dtype=np.float64))  # past the range of an int32
    cases.append(Case(ceil_div(LONG, 256), 256, {"out": poison(LONG), "n": LONG}, squares))
    for case in cases:
        case.lookalikes = {"In Python, ^ is not a power.": np.arange(case.expected.size) ^ 2}
    check_kernel(answer, cases, "Element i should hold i times i, counting from i = 0.")
    return "With no input there is nothing to copy in: the index is all that a thread needs."


@chapter.exercise(
    "find the bug",
    "Back to front",
    "Take n = 4, and write down which element of `a` each of the threads 0 to 3 reads.",
    "The guard protects the index i. Does the kernel use any other index?",
)
def reverse_array(answer: Any) -> str:
    cases = [elementwise(size, lambda a: a[::-1], "a") for size in covering_launches()]
    for case in cases:
        case.may_wrap = True  # as in a[:n][-1 - i]
        from_the_end = case.arguments["a"][::-1][: case.expected.size]
        advice = "The array may be longer than the job, so its end is not the place to count from."
        case.lookalikes = {advice: from_the_end}
    check_kernel(answer, cases, "The first of the n elements should change places with the last.")
    return "A guard on i is not enough: every index that you compute has to be in bounds."


@chapter.exercise(
    "write",
    "From one to the next",
    "How many differences are there between 4 values? Which threads have nothing to do?",
    "Thread i reads two elements. The guard has to hold for the larger of the two indices.",
)
def neighbor_differences(answer: Any) -> str:
    cases = []
    for size in covering_launches():
        if size.n > 1:
            a = size.values(size.length, 0)
            arguments = {"out": poison(size.length - 1), "a": a, "n": size.n}
            cases.append(Case(size.blocks, size.threads, arguments, np.diff(a[: size.n])))
    check_kernel(answer, cases, "Each result is the next value less this one.")
    return "Many threads may read the same element. It is writing that each must do alone."


@chapter.exercise(
    "write",
    "Too few threads",
    "One element for each thread is no longer enough, so each thread needs a loop.",
    "Start at the thread's global index. How far must it jump so as never to meet another thread?",
    "cuda.gridsize(1) counts all the threads of the launch, and range() takes a step.",
)
def grid_stride_scale(answer: Any) -> str:
    sizes = [
        Size(1, 1, 4),
        Size(2, 1, 1),
        Size(5, 1, 4),
        Size(5, 2, 2),
        Size(7, 3, 4, spare=2),
        Size(13, 2, 3),
        Size(31, 3, 5),
        Size(67, 1, 1),
        Size(257, 8, 4),
        Size(521, 1, 2),
        Size(1031, 2, 32),
        Size(50_021, 7, 160, spare=5),
    ]
    jobs = list(zip(sizes, numbers(len(sizes), 2), strict=True))
    jobs += [(Size(7, 1, 2, values=values), np.float32(-1.5)) for values in awkward_values()]
    jobs += [(Size(5, 1, 2), np.float32(0)), (Size(LONG, 1, 64), np.float32(1))]
    cases = []
    for size, factor in jobs:
        a = size.values(size.length, 0)
        arguments = {"out": poison(size.length), "a": a, "factor": factor, "n": size.n}
        expected = factor * a[: size.n]
        cases.append(Case(size.blocks, size.threads, arguments, expected, written_once=True))
    check_kernel(answer, cases, "Which index does each round of your loop read, and which write?")
    return "This kernel is right for any launch, so the launch can be chosen for speed alone."
