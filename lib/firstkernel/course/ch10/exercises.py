"""Reductions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.data import (
    LARGEST,
    LONG,
    MANY,
    WIDE,
    Values,
    awkward_values,
    numbers,
    poison,
)
from firstkernel.judging.kernels import STEP_BUDGET, Case, check_kernel
from firstkernel.judging.questions import NUMBER, Question, check_answers
from firstkernel.judging.result import Mistake
from firstkernel.judging.wording import who

chapter = ChapterExercises(10)

#: Of shared memory, by one thread. A tree of 256 has 8 rounds, with two or three reads in each.
_MOST_READS = 40


def _whole_numbers(shape: int | tuple[int, int], seed: int) -> np.ndarray:
    """Their sums are exact in any order, and none is 0, so a dropped one shows."""
    return np.ceil(np.abs(numbers(shape, seed)) + np.float32(0.01))


def _each_block(a: np.ndarray, n: int, threads: int, reduce: Callable[..., Any]) -> Case:
    """The case of a tree that leaves one result for each block."""
    parts = np.split(a[:n], range(threads, n, threads))
    arguments = {"out": poison(len(parts)), "a": a, "n": n}
    expected = np.array([reduce(part) for part in parts])
    budget = {"atomics": 0}
    return Case(len(parts), threads, arguments, expected, True, shared_out="a", budget=budget)


def _rounded_sums(case: Case, values: Values) -> Case:
    """For sums of up to 100 such values, which the order of adding changes a little."""
    return replace(case, exact=False, atol=1e-3 * values.scale)


def _check_tree(answer: Any, cases: list[Case], think: str) -> None:
    """As `check_kernel`, but no thread may walk along the tile by itself."""
    for case, trace in zip(cases, check_kernel(answer, cases, think), strict=True):
        readers = [
            each.threads
            for each in trace.accesses
            if each.kind == "read" and trace.arrays[each.array].space == "shared"
        ]
        if readers and (reads := np.bincount(np.concatenate(readers))).max() > _MOST_READS:
            raise Mistake(
                str(case),
                f"The values are right, but {who(trace, int(reads.argmax()))} reads shared memory "
                f"{reads.max():,} times, while the others wait.",
                "In a tree, each round halves what is left. Which threads could help?",
            )


@chapter.exercise(
    "predict",
    "Rounds and warps",
    "256 threads add in the first round, and half as many in each round after it.",
    "Which threads add in the third round of each kernel? A warp runs the line if it has even one.",
)
def predict_tree(answer: Any) -> str:
    check_answers(
        answer,
        rounds=Question(
            NUMBER,
            9,
            "How often can 512 be halved?",
            {16: "A block adds up only its own 512.", 511: "Many additions share a round."},
        ),
        atomics=Question(NUMBER, 128, "How many blocks are there?"),
        warps_pairs=Question(
            NUMBER,
            16,
            "Every eighth thread adds. Is there a warp that has none of them?",
            {64: "That is the number of threads that add."},
        ),
        warps_halves=Question(
            NUMBER,
            2,
            "Only the threads with t < half add. What is half in the third round?",
            {64: "That is the number of threads that add.", 4: "That is the second round."},
        ),
    )
    return "The same 64 additions keep 16 warps busy, or 2. Keep the working threads together."


@chapter.exercise(
    "find the bug",
    "The smallest in each block",
    "A round reads cells that other threads wrote in the round before. What makes it wait?",
    "What do the spare threads put in? Try a ragged block of positive numbers.",
)
def block_minimum(answer: Any) -> str:
    cases = []
    for n, threads, scale in (
        (8, 8, 1),
        (5, 4, 1),
        (3, 8, 1e37),
        (1, 1, 1),
        (64, 2, -1),
        (97, 32, -1),
        (250, 64, 1),
        (700, 256, 1),
    ):
        a = (np.abs(numbers(n + 2, 0)) + 1) * np.float32(scale)
        a[0] -= abs(scale) * 10 * (n == 5)  # so that a[0] is no filler for another block
        a[n:] = -20  # to be found by a kernel that looks past n
        cases.append(_each_block(a, n, threads, np.min))
    cases += [_each_block(values(13, 0), 13, 8, np.min) for values in awkward_values(LARGEST)]
    cases.append(_each_block(numbers(MANY, 0), MANY, 128, np.min))
    _check_tree(answer, cases, "Is that value in the block at all? Where might it come from?")
    return "A barrier after every round, and the identity for every spare thread."


@chapter.exercise(
    "find the bug",
    "A tree that drops leaves",
    "Follow a block of 6 on paper. Three numbers are left after one round. What becomes of them?",
    "When an odd number is left, one has no partner. It must survive into the next round.",
    "Round `half` up. Then a thread may add only if its partner, t + half, is among those left.",
)
def any_block_size(answer: Any) -> str:
    sizes = ((8, 8), (6, 6), (7, 3), (2, 1), (13, 7), (66, 33), (250, 100), (300, 129), (510, 255))
    cases = [
        _each_block(_whole_numbers(n + 2, 0), n, threads, np.sum)
        for n, threads in (*sizes, (700, 256), (MANY, 200))
    ]
    for values in awkward_values(large=1e30):
        cases.append(_rounded_sums(_each_block(values(17, 0), 17, 6, np.sum), values))
    _check_tree(answer, cases, "Does each cell of the tile reach cell 0, and only once?")
    return "A tree that halves must say what happens to the odd one out."


@chapter.exercise(
    "make it cheaper",
    "A shorter queue",
    "Add up the block's values first, with a tree or with shuffles. Then one thread adds to out.",
    "Every thread must come to the barriers, so the guard can only cover the loads.",
    "A spare thread contributes 0. The tile needs room for the largest block.",
)
def squared_distance(answer: Any) -> str:
    def case(n: int, threads: int, a: np.ndarray, b: np.ndarray) -> Case:
        start, blocks = np.array([0 if n == 128 else 7], np.float32), ceil_div(n, threads)
        expected = start + np.square(a - b)[:n].sum()
        arguments = {"out": start, "a": a, "b": b, "n": n}
        budget = {"atomics": blocks}
        return Case(blocks, threads, arguments, expected, True, shared_out="a", budget=budget)

    cases = [
        case(n, threads, _whole_numbers(n + 3, 0), -_whole_numbers(n + 3, 1))
        for n, threads in ((128, 64), (1, 32), (33, 32), (100, 128), (255, 64), (1031, 256))
    ]
    cases.append(case(MANY, 256, _whole_numbers(MANY, 0), _whole_numbers(MANY, 1)))
    for values in awkward_values(large=1e15):
        cases.append(replace(case(39, 32, values(39, 0), values(39, 1)), exact=False, rtol=1e-5))
    _check_tree(answer, cases, "Add (a[i] - b[i]) ** 2 to out[0], once for each i below n.")
    return "Combine within the block, and join the queue once."


@chapter.exercise(
    "write",
    "A warp for each row",
    "A thread's lane is cuda.threadIdx.x % 32. Let it add up the columns lane, lane + 32, ...",
    "Then five shuffles bring the 32 subtotals to lane 0, as in warp_sum.",
    "All 32 lanes must make the shuffles, also in a short row. A spare warp may skip them whole.",
)
def row_sums(answer: Any) -> str:
    def case(a: np.ndarray, threads: int) -> Case:
        height, width = a.shape
        return Case(
            ceil_div(32 * height, threads),
            threads,
            {"out": poison(height), "a": a, "height": height, "width": width},
            a.sum(axis=1),
            exact=True,
            shared_out="a",
            share=ceil_div(width, 32),
            rounds=STEP_BUDGET + min(2 * width, LONG // 2),
            budget={"barriers": 0, "atomics": 0, "shared_store_requests": 0},
        )

    shapes = ((1, 3, 32), (1, 32, 32), (2, 1, 64), (3, 33, 64), (5, 31, 96), (9, 200, 128))
    cases = [
        case(_whole_numbers((height, width), 0), threads)
        for height, width, threads in (*shapes, (1031, 2, 1024), (1, WIDE, 32))
    ]
    cases += [
        _rounded_sums(case(values((3, 37), 0), 64), values) for values in awkward_values(1e30)
    ]
    think = "Does every column count once? Which lane ends with the sum?"
    traces = check_kernel(answer, cases, think)
    # Lanes that take turns, a column at a time, are right too, but too slow for the longest row.
    if all(len(trace.accesses) < WIDE for trace in traces):
        check_kernel(answer, [case(_whole_numbers((1, LONG), 0), 32)], think)
    return "A warp can reduce a row by itself, and never wait for the rest of its block."
