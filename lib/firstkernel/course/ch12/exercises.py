"""The matrix product."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.data import ORDINARY, Values, awkward_values, numbers, poison
from firstkernel.judging.kernels import STEP_BUDGET, Case, check_kernel
from firstkernel.judging.questions import NUMBER, TRUTH, Question, check_answers

chapter = ChapterExercises(12)

#: Rows, inner size and columns: each ragged alone, each the largest, and more than two rounds.
_SHAPES = [(16, 16, 16), (16, 32, 16), (16, 20, 16), (1, 1, 1), (3, 16, 2), (35, 5, 18)]
#: The last inner size is too long for whole rows and columns to fit in shared memory.
_SHAPES += [(17, 50, 37), (2, 390, 3)]


def _products(budget: Mapping[str, int], side: int = 16, transposed: bool = False) -> list[Case]:
    """Blocks of 16 by 16 threads that each compute `side` by `side` results."""

    def case(rows: int, inner: int, cols: int, values: Values = ORDINARY) -> Case:
        a, b = values((rows, inner), 0), values((inner, cols), 1)
        expected = (a.astype(np.float64) @ b).astype(np.float32)
        arguments = {"c": poison((rows, cols)), "a": a, "b": b.T.copy() if transposed else b}
        grid = ceil_div(cols, side), ceil_div(rows, side)
        atol = 2e-3 * max(1, inner / 400) ** 2 * values.scale**2
        return Case(grid, (16, 16), arguments, expected, atol=atol, rounds=3000 + 50 * inner)

    counted = case(32, 32, 32)
    counted.budget = budget
    long = [case(1, 2053, 2), case(1031, 2, 1), case(1, 2, 1031)]
    awkward = [case(3, 18, 2, values) for values in awkward_values(large=1e15)]
    return [*(case(*shape) for shape in _SHAPES), counted, *long, *awkward]


@chapter.exercise(
    "predict",
    "Under which roof?",
    "Work out two times for each job: its operations at 20e12 a second, and its bytes at 500e9.",
    "The longer of the two is the answer. A multiplication and an addition are two operations.",
)
def predict_roofline(answer: Any) -> str:
    check_answers(
        answer,
        corner=Question(
            NUMBER,
            40,
            "How many operations can the card do in the time that one byte takes?",
            {0.04: "A TFLOP/s is 1e12 operations a second, and a GB is 1e9 bytes."},
        ),
        product_ms=Question(
            NUMBER,
            100,
            "How many results are there, and how many operations does each take?",
            {
                50: "Count the additions as well as the multiplications.",
                2.4: "That is the time for the bytes. Is the arithmetic done by then?",
                102.4: "Memory and arithmetic work at the same time, so their times don't add.",
            },
        ),
        vector_ms=Question(
            NUMBER,
            0.8,
            "How often is each element of the matrix used? So which limit holds?",
            {0.01: "That is the time for the arithmetic. Has the matrix arrived by then?"},
        ),
        vector_float16_ms=Question(NUMBER, 0.4, "What does float16 change, and is that the limit?"),
    )
    return "One matrix, two jobs, two different roofs. Find the roof before you tune."


@chapter.exercise(
    "predict",
    "How many fit?",
    "Threads, registers and shared memory each allow some number of blocks. Take the smallest.",
    "Only whole blocks count, and all of a block must be on one multiprocessor.",
)
def predict_occupancy(answer: Any) -> str:
    check_answers(
        answer,
        blocks_at_32=Question(
            NUMBER,
            5,
            "Which runs out first: threads, registers or shared memory?",
            {8: "The threads and registers allow that many. Does the shared memory?"},
        ),
        blocks_at_96=Question(
            NUMBER,
            2,
            "How many registers does one block take?",
            {3: "A block starts only if all of its registers are there. Round down."},
        ),
        percent_at_96=Question(
            NUMBER,
            25,
            "How many threads do those blocks have, of the 2,048 that there is room for?",
            {0.25: "In percent, please.", 75: "Occupancy counts threads, and not registers."},
        ),
        launches_1024=Question(TRUTH, False, "How many registers would that one block need?"),
    )
    return "The scarcest of threads, registers and shared memory sets the occupancy."


@chapter.exercise(
    "find the bug",
    "Right for one tile only",
    "With two rounds: what stops a quick thread from refilling a tile that others still read?",
    "How many rounds does an inner size of 20 need, and how many does it get?",
    "If c has two columns, which threads fill the other 14 columns of a_tile?",
)
def ragged_product(answer: Any) -> str:
    think = "Does every part of the inner size get its round, the last one too?"
    check_kernel(answer, _products({"global_load_sectors": 512}), think)
    return "Round up, pad with zeros, and bring every thread to both barriers."


@chapter.exercise(
    "make it cheaper",
    "Times a transpose",
    "Start from product_tiled. Which 16 rows of b does this block need?",
    "Load b with x along its rows: element(b, 16 * cuda.blockIdx.x + y, start + x).",
    "Either the store into b's tile or the loads from it go down a column. Pad its rows.",
)
def times_transpose(answer: Any) -> str:
    cases = _products({"global_load_sectors": 512, "bank_conflicts": 128}, transposed=True)
    check_kernel(answer, cases, "Is c[row, col] made of row `row` of a and row `col` of b?")
    return "A tile lets you read memory in one order, and use it in another."


@chapter.exercise(
    "make it cheaper",
    "Four results a thread",
    "Make the loop over `start` the outermost, with tiles of 32 by 16 and 16 by 32.",
    "In each round, a thread fills two cells of each tile, 16 apart.",
    "For each k, load two values of a and two of b into variables, and then update all four sums.",
)
def four_results(answer: Any) -> str:
    cases = _products({"global_load_sectors": 256, "shared_load_requests": 1024}, side=32)
    check_kernel(answer, cases, "Does each of the four sums go to its own row and column?")
    return "Twice the side, half the loads: from global memory and from shared memory alike."


@chapter.exercise(
    "find the bug",
    "Stored short, added long",
    "What is the type of a float16 times a float16? And so what is the type of total?",
    "Convert with np.float32(...) before you multiply, and not afterward.",
)
def half_matrix_vector(answer: Any) -> str:
    def case(a: np.ndarray, v: np.ndarray) -> Case:
        a, v = a.astype(np.float16), v.astype(np.float16)
        expected = (a.astype(np.float64) @ v).astype(np.float32)
        arguments = {"c": poison(len(a)), "a": a, "v": v}
        blocks, rounds = ceil_div(len(a), 32), STEP_BUDGET + 4 * v.size
        return Case(blocks, 32, arguments, expected, atol=0, rtol=2e-5, rounds=rounds)

    # The terms of a sum have one sign, so that nothing cancels and the tolerance can be relative.
    cases = [case(np.array([[2048, 1, 1]]), np.ones(3)), case(np.array([[300]]), np.array([300]))]
    cases += [case(abs(numbers((rows, 70), 0)), abs(numbers(70, 1))) for rows in (5, 67)]
    cases.append(case(-abs(numbers((2, 4099), 0)), abs(numbers(4099, 1))))
    cases += [case(abs(values((3, 9), 0)), -abs(values(9, 1))) for values in awkward_values(6000)]
    check_kernel(answer, cases, "Is any product or sum still worked out in float16?")
    return "Two bytes in memory, and four in the registers."
