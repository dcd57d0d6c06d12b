"""Shared memory."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.emulator import Trace
from firstkernel.judging.data import LARGEST, MANY, ORDINARY, awkward_values, numbers, poison
from firstkernel.judging.kernels import Case, check_kernel
from firstkernel.judging.questions import NUMBER, TRUTH, Question, check_answers
from firstkernel.judging.result import Mistake

chapter = ChapterExercises(9)

#: The block size, which the chapter's set-up cell states too.
THREADS = 64
#: Each n, and how many more elements its arrays have.
_LENGTHS = ((3, 0), (1, 0), (64, 0), (63, 2), (65, 0), (66, 3), (127, 0), (256, 0), (331, 70))


def _require_a_tile(traces: list[Trace]) -> None:
    last = traces[-1]
    reads = (each for each in last.accesses if each.kind == "read")
    if not any(last.arrays[each.array].space == "shared" for each in reads):
        raise Mistake(
            "The values are right, but the kernel takes nothing from shared memory.",
            "The task is to mend the tile, so keep it.",
        )


@chapter.exercise(
    "predict",
    "The price of a halo",
    "Sketch a block of 4 threads with a radius of 1 first. The halo lies on both sides.",
    "In two dimensions the tile is a square, with the halo on all four sides and in the corners.",
)
def predict_halo(answer: Any) -> str:
    check_answers(
        answer,
        cells=Question(
            NUMBER,
            136,
            "Which is the first element that the block needs, and which is the last?",
            {128: "That leaves no room for the halo.", 132: "The halo lies on both sides."},
        ),
        plain_loads=Question(
            NUMBER,
            1152,
            "How many elements go into one result?",
            {1024: "A thread loads its own element too.", 640: "It has neighbors on both sides."},
        ),
        image_bytes=Question(
            NUMBER,
            6400,
            "How long is one side of the tile, and how many bytes has a cell?",
            {1600: "That is the number of cells.", 6144: "A blur needs the corners too."},
        ),
        sees_neighbor=Question(TRUTH, False, "Whose is a tile, and whom does a barrier hold?"),
    )
    return "A block can't see another's tile, so it loads a halo of its own."


@chapter.exercise(
    "find the bug",
    "The last block",
    "With n = 3, which cells of the tile are written? Which does thread 0 read?",
    "Work out how many elements this block has. It is THREADS, except in the last block.",
    "The block starts at cuda.blockIdx.x * THREADS, and min works in a kernel.",
)
def ragged_flip(answer: Any) -> str:
    cases = []
    inputs = [(n, numbers(n + spare, 0)) for n, spare in (*_LENGTHS, (MANY, 0))]
    for n, a in inputs + [(69, values(69, 0)) for values in awkward_values()]:
        parts = np.split(a[:n], range(THREADS, n, THREADS))
        expected = np.concatenate([part[::-1] for part in parts])
        arguments = {"out": poison(a.size), "a": a, "n": n}
        cases.append(Case(len(parts), THREADS, arguments, expected, exact=True))
    think = "Each block reverses the elements that it has. How many has this one?"
    _require_a_tile(check_kernel(answer, cases, think))
    return "In a ragged block, only a part of the tile holds data. Know where that part ends."


@chapter.exercise(
    "find the bug",
    "Round and round",
    "Write out two rounds of the loop, one under the other, and mark the phases.",
    "What stops a fast thread from writing its cell again while a neighbor still wants the old "
    "value?",
)
def ring_blur(answer: Any) -> str:
    cases = []
    jobs = [
        (*job, ORDINARY) for job in ((1, 1), (1, 2), (3, 0), (2, 3), (3, 8), (300, 1), (1, 133))
    ]
    for blocks, steps, values in jobs + [(2, 2, values) for values in awkward_values(1e30)]:
        a, atol = values(blocks * THREADS, steps), 1e-4 * values.scale
        rings = a.reshape(blocks, THREADS).astype(np.float64)
        for _ in range(steps):
            rings = (np.roll(rings, 1, axis=1) + rings + np.roll(rings, -1, axis=1)) / 3
        arguments = {"out": poison(a.size), "a": a, "steps": steps}
        cases.append(Case(blocks, THREADS, arguments, rings.ravel(), atol=atol, may_wrap=True))
    think = "Each step averages three neighbors of the step before, around the block's ring."
    _require_a_tile(check_kernel(answer, cases, think))
    return "A tile that is used again needs two barriers: after the writing, and after the reading."


@chapter.exercise(
    "write",
    "The largest nearby",
    "Start from blur_tiled. The tile needs THREADS + 4 cells: give that number a name above the "
    "kernel.",
    "Cell k holds the element at cuda.blockIdx.x * THREADS - 2 + k, if there is one.",
    "Where there is none, store a value that can never be the largest. Is 0 such a value?",
)
def window_maximum(answer: Any) -> str:
    def largest(values: np.ndarray, beyond: float) -> np.ndarray:
        return sliding_window_view(np.pad(values, 2, constant_values=beyond), 5).max(axis=1)

    inputs, cases = [], []
    for number, (n, spare) in enumerate((*_LENGTHS, (130, 1), (MANY, 0))):
        a = numbers(n + spare, 1) - np.float32(11 * (number % 2))
        if n == 130:
            a *= np.float32(1e37)  # lower than any "very negative" number that comes to mind
        a[n:] = 20  # to be found by a kernel that looks past n
        inputs.append((n, a))
    for n, a in inputs + [(69, values(69, 1)) for values in awkward_values(LARGEST)]:
        blocks = ceil_div(n, THREADS)
        cases.append(
            Case(
                blocks,
                THREADS,
                {"out": poison(a.size), "a": a, "n": n},
                largest(a[:n], -np.inf),
                exact=True,
                lookalikes={"A 0 beyond the ends beats every negative number.": largest(a[:n], 0)},
                budget={"global_load_requests": 6 * blocks},
            )
        )
    check_kernel(answer, cases, "Which five elements is that, and which of them exist?")
    return "What fills the edge of a tile depends on the operation: it must change nothing."


@chapter.exercise(
    "make it cheaper",
    "A filter on a budget",
    "Which elements of `a` does one block need? Load them into a tile, with the halo on the right.",
    "`a` has n + 15 elements, so that is the bound for the loads. The stores stop at n.",
    "Every thread reads all the weights too. They can have a shared array of their own.",
)
def shared_weights(answer: Any) -> str:
    cases = []
    jobs = [(n, ORDINARY) for n in (256, 1, 3, 49, 50, 63, 64, 65, 331, MANY)]
    for n, values in jobs + [(69, values) for values in awkward_values(large=1e15)]:
        a, weights = values(n + 15, 0), values(16, n) / np.float32(8)
        atol = 1e-4 * values.scale**2
        expected = sliding_window_view(a.astype(np.float64), 16) @ weights
        blocks = ceil_div(n, THREADS)
        arguments = {"out": poison(n), "a": a, "weights": weights, "n": n}
        budget = {"global_load_sectors": 16 * blocks}
        cases.append(Case(blocks, THREADS, arguments, expected, atol=atol, budget=budget))
    check_kernel(answer, cases, "out[i] is the sum of weights[k] * a[i + k], for k from 0 to 15.")
    return "Whatever the threads of a block read again and again, the block can load once."
