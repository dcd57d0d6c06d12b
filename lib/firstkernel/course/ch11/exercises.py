"""Memory access."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.data import LONG, ORDINARY, Size, awkward_values, numbers, poison
from firstkernel.judging.kernels import Case, check_kernel, elementwise
from firstkernel.judging.questions import NUMBER, Question, check_answers

chapter = ChapterExercises(11)


def _nearly_fewest_sectors(elements: int) -> dict[str, int]:
    """A quarter more than it takes to read and write each float32 once."""
    return {"sectors": 2 * elements // 8 * 5 // 4}


def _turns(
    turn: Callable[[np.ndarray], np.ndarray], name: str, side: int, budget: Mapping[str, int]
) -> list[Case]:
    """Matrices around the edges of square blocks. The one that fills its blocks has a budget."""
    cases = []
    shapes = (3, 3), (2, 3), (1, 1), (side + 1, side - 1), (5, 2 * side + 3), (2 * side, 3 * side)
    matrices = [numbers(shape, 0) for shape in (*shapes, (2, 1031), (1031, 2))]
    for matrix in matrices + [values((2, 3), 0) for values in awkward_values()]:
        height, width = matrix.shape
        arguments = {"out": poison((width, height)), name: matrix, "height": height, "width": width}
        grid = ceil_div(width, side), ceil_div(height, side)
        cases.append(Case(grid, (side, side), arguments, turn(matrix), exact=True, may_wrap=True))
    full = cases[len(shapes) - 1]
    full.budget = {**_nearly_fewest_sectors(full.expected.size), **budget}
    return cases


@chapter.exercise(
    "predict",
    "One warp, five accesses",
    "Element e of a float32 array lies in sector e // 8. Count the different sectors.",
    "Word w of a tile lies in bank w % 32. Find the bank with the most different words.",
)
def predict_sectors(answer: Any) -> str:
    check_answers(
        answer,
        backward=Question(NUMBER, 4, "Which elements does the warp touch, in whatever order?"),
        shifted=Question(NUMBER, 5, "In which sectors are the first element and the last?"),
        every_third=Question(
            NUMBER,
            12,
            "In which sector is the last element? Is any sector before it left out?",
            {32: "Some of the lanes still share a sector."},
        ),
        turns_four=Question(
            NUMBER,
            4,
            "Which lanes want a word from bank 0?",
            {8: "That is the number of banks in use. How many words has each to hand out?"},
        ),
        turns_same=Question(NUMBER, 1, "How many different words does that bank hand out?"),
    )
    return "Count the different sectors, and the different words in the busiest bank."


@chapter.exercise(
    "make it cheaper",
    "A habit from the CPU",
    "In the loop's first round, which elements do threads 0, 1 and 2 touch?",
    "They should be neighbors in every round. Chapter 3 had a loop that does this.",
)
def coalesced_chunks(answer: Any) -> str:
    sizes = [Size(1024, 2, 32), Size(1, 1, 4), Size(7, 2, 2, 3), Size(100, 3, 8), Size(3001, 3, 64)]
    sizes += [Size(LONG, 3, 64), *(Size(7, 1, 2, values=values) for values in awkward_values())]
    cases = [elementwise(size, np.negative, "a") for size in sizes]
    cases = [
        replace(case, budget=_nearly_fewest_sectors(size.n)) if size.threads >= 32 else case
        for case, size in zip(cases, sizes, strict=True)
    ]
    check_kernel(answer, cases, "Each of the first n elements should change its sign.")
    return "Judge an access by what a warp touches at one moment, and not a thread over time."


@chapter.exercise(
    "make it cheaper",
    "Stuck with records",
    "The 4 * n values lie in one line in memory. Which should threads 0, 1, 2, ... take first?",
    "Value number k is field k % 4 of record k // 4. Go through them with a grid-stride loop.",
)
def scale_records(answer: Any) -> str:
    cases = []
    jobs = [(n, ORDINARY) for n in (256, 1, 3, 63, 65, 331, LONG // 4)]
    for n, values in jobs + [(3, values) for values in awkward_values(large=1e15)]:
        points, factors = values((n, 4), 0), values(4, n)
        arguments = {"out": poison((n, 4)), "points": points, "factors": factors, "n": n}
        # The starter takes 16 + 1 + 16 sectors for each field of each warp.
        budget = {"sectors": ceil_div(n, 32) * 4 * 33 // 2}
        cases.append(Case(ceil_div(n, 64), 64, arguments, points * factors, budget=budget))
    check_kernel(answer, cases, "out[i, field] should be points[i, field] * factors[field].")
    return "If you can't change the layout, change which thread takes which element."


@chapter.exercise(
    "find the bug",
    "Right for squares",
    "Take a matrix of 2 x 3. Which threads load something, and which should store something?",
    "Take one of 16 x 32, which has two blocks. Where in `out` does the second tile belong?",
    "Write the store's index first. Its guard then compares that index with the shape of `out`.",
)
def ragged_transpose(answer: Any) -> str:
    think = "out[col, row] should be a[row, col]. Which tile did that value come from?"
    check_kernel(answer, _turns(np.transpose, "a", 16, {}), think)
    return "Turn the tile, move its corner, and give the store a guard of its own."


@chapter.exercise(
    "make it cheaper",
    "A quarter turn",
    "Load a tile just as the transpose does. Only the store is different.",
    "After the barrier, let a thread store the pixel of row top + tx and column left + ty.",
    "That pixel is in tile[tx, ty], so a warp reads down a column. How long should a row be?",
)
def quarter_turn(answer: Any) -> str:
    think = "The pixel at [row, col] belongs at [width - 1 - col, row]."
    check_kernel(answer, _turns(np.rot90, "image", 32, {"bank_conflicts": 0}), think)
    return "Rows in, rows out, and the turn in a padded tile."
