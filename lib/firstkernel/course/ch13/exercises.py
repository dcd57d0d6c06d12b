"""Scans and histograms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.data import (
    LARGEST,
    LONG,
    MANY,
    Size,
    awkward_values,
    covering_launches,
    numbers,
    poison,
)
from firstkernel.judging.kernels import STEP_BUDGET, Case, check_kernel
from firstkernel.judging.questions import NUMBER, NUMBERS, Question, check_answers

chapter = ChapterExercises(13)

_BINS = 300
_BLOCK_BUDGET = {"wavefronts": 400, "sectors": 100, "global_atomics": 0}


def _by_tile(scan: Callable[[np.ndarray], np.ndarray], a: np.ndarray, tile: int) -> np.ndarray:
    return np.concatenate([scan(a[start : start + tile]) for start in range(0, a.size, tile)])


@chapter.exercise(
    "predict",
    "Scans on paper",
    "Element i of an exclusive scan is the sum of the elements before i. The first has none.",
    "Write each round under the one before. In a round, everybody reads before anybody writes.",
    "Divide by 256 until one tile is enough. Every level but that last one takes two launches.",
)
def predict_scans(answer: Any) -> str:
    check_answers(
        answer,
        exclusive=Question(
            NUMBERS,
            (0, 2, 9, 10, 18),
            "For each of the five elements, what is the sum of those before it?",
            {(2, 9, 10, 18, 20): "That is the inclusive scan."},
        ),
        after_two_rounds=Question(
            NUMBERS,
            (1, 2, 3, 4, 4, 4),
            "After step 1 they are 1, 2, 2, 2, 2, 2. What does each find two places to its left?",
            {(1, 2, 3, 4, 5, 6): "That is the finished scan. How far back do two rounds reach?"},
        ),
        launches=Question(
            NUMBER,
            7,
            "How long is the array of totals, and the array of its totals, and so on?",
            {
                3: "Do the totals of step 2 fit in one tile?",
                8: "The level that fits in one tile needs no totals.",
            },
        ),
        by_last_digit=Question(
            NUMBERS,
            (31, 21, 42, 12, 17, 7),
            "Take the keys that end in 1, then 2, then 7. In which order does each group stay?",
            {(21, 31, 12, 42, 7, 17): "A pass sees one digit, and keeps ties in their old order."},
        ),
    )
    return "Each level is a tile's length shorter, so even a huge scan takes few launches."


@chapter.exercise(
    "find the bug",
    "Where each word starts",
    "What does shfl_up_sync give a lane that has nobody `step` places to its left?",
    "A lane past n has no length to load. What can it hand to the shuffles instead?",
    "The rounds give the inclusive scan. What is the difference from the exclusive one?",
)
def warp_starts(answer: Any) -> str:
    cases = []
    sizes = ((32, 0), (3, 0), (1, 0), (31, 2), (33, 0), (64, 0), (1031, 5), (MANY, 0))
    # The range of the lengths. The longest have sums that a float32 would round.
    jobs = [(*size, 1, 10) for size in sizes] + [(39, 0, 0, high) for high in (1, 3, 2**26)]
    for n, spare, low, high in jobs:
        lengths = np.random.default_rng(n).integers(low, high, n + spare, dtype=np.int32)
        ends = _by_tile(np.cumsum, lengths[:n], 32)
        cases.append(
            Case(
                ceil_div(n, 32),
                32,
                {"starts": np.full(n + spare, -1, np.int32), "lengths": lengths, "n": n},
                ends - lengths[:n],
                exact=True,
                lookalikes={"Those are the words' ends: the inclusive scan.": ends},
                shared_out="lengths",
                share=2,
            )
        )
    check_kernel(answer, cases, "Follow lane 0 through the rounds. What should it add?")
    return "Guard the loads and the stores, and let every lane take part in the shuffles."


@chapter.exercise(
    "write",
    "The record so far",
    "Start from the chapter's block_scan. Which one operation has to change?",
    "Each round has two barriers, and every thread must reach them, even one past n.",
    "A thread with t < step keeps its value. The temperatures may all be below zero.",
)
def record_highs(answer: Any) -> str:
    inputs, cases = [], []
    # A falling tile hangs on its first element, and a rising one shows any look to the right.
    shapes = ((1, 0, 0), (4, 0, 0), (6, 3, 0), (256, 0, -30), (257, 0, 30), (1031, 5, 0))
    for n, spare, slope in (*shapes, (767, 0, -30), (2048, 0, 0.1), (MANY, 0, 0)):
        a = numbers(n + spare, 0) - 11 + np.float32(slope) * np.arange(n + spare, dtype=np.float32)
        inputs.append((n, a))
    for n, a in inputs + [(263, values(263, 0)) for values in awkward_values(LARGEST)]:
        blocks = ceil_div(n, 256)
        cases.append(
            Case(
                blocks,
                256,
                {"out": poison(a.size), "a": a, "n": n},
                _by_tile(np.maximum.accumulate, a[:n], 256),
                exact=True,
                shared_out="a",
                share=1,
                budget={count: most * blocks for count, most in _BLOCK_BUDGET.items()},
            )
        )
    check_kernel(answer, cases, "Does the maximum reach back to the tile's start, and no further?")
    return "The same rounds scan with max, min, a product, or anything that may be grouped freely."


@chapter.exercise(
    "write",
    "A pass with two digits",
    "ones[i] counts the ones up to and including key i. How many zeros does that leave?",
    "The ones start after all the zeros. Which element of `ones` says how many there are in all?",
)
def split_by_bit(answer: Any) -> str:
    jobs, cases = [], []
    for number, size in enumerate(covering_launches(largest=LONG, awkward=False)):
        keys = np.random.default_rng(number).permutation(max(16, size.length)).astype(np.int32)
        jobs.append((size, keys[: size.length], number % 4))
    # Equal keys, keys that all have one digit, and keys that a float32 would round.
    for low, high, bit in ((0, 3, 0), (0, 1, 0), (4, 8, 2), (2**24, 2**31, 17), (0, 2**31, 30)):
        keys = np.random.default_rng(bit).integers(low, high, 9, dtype=np.int32)
        jobs.append((Size(9, 3, 4), keys, bit))
    for size, keys, bit in jobs:
        bits = (keys >> bit) & 1
        arguments = {
            "out": np.full(size.length, -1, np.int32),
            "keys": keys,
            "ones": np.cumsum(bits, dtype=np.int32),
            "bit": bit,
            "n": size.n,
        }
        expected = keys[np.argsort(bits[: size.n], kind="stable")]
        cases.append(
            Case(size.blocks, size.threads, arguments, expected, True, shared_out="keys", share=1)
        )
    check_kernel(answer, cases, "How many keys must come before this one?")
    return "Do that for each bit, from the lowest up, and the keys are sorted."


@chapter.exercise(
    "make it cheaper",
    "More bins than threads",
    "Give each block 300 bins in shared memory: clear them, count into them, and hand them in.",
    "A thread may have several bins, or none: range(cuda.threadIdx.x, BINS, cuda.blockDim.x).",
    "Each phase must be over before the next begins, which takes two barriers.",
)
def private_bins(answer: Any) -> str:
    cases = []
    launches = ((5, 1, 32), (997, 2, 32), (4099, 3, 512), (9001, 4, 128), (LONG, 1, 100))
    for n, blocks, threads in (*launches, (37, 2, 512)):
        rng = np.random.default_rng(n)
        values = rng.integers(0, _BINS, n + 3, dtype=np.int32)
        values[rng.random(n + 3) < (0.97 if n == LONG else 0.3)] = _BINS - 1
        cases.append(
            Case(
                blocks,
                threads,
                {"bins": np.zeros(_BINS, np.int32), "values": values, "n": n},
                np.bincount(values[:n], minlength=_BINS),
                exact=True,
                shared_out="values",
                share=2 * ceil_div(n, blocks * threads) + 8,
                rounds=STEP_BUDGET + 4 * n // (blocks * threads),
                budget={"global_atomics": _BINS * blocks},
            )
        )
    check_kernel(answer, cases, "Is each of the 300 bins cleared once, and handed in once?")
    return "The global atomics now grow with the blocks, and no longer with the data."
