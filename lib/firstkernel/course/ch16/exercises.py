"""A tiny transformer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.data import (
    LONG,
    ORDINARY,
    WIDE,
    awkward_values,
    image_launches,
    numbers,
    poison,
)
from firstkernel.judging.kernels import STEP_BUDGET, Case, check_kernel
from firstkernel.judging.questions import NUMBER, Question, check_answers

chapter = ChapterExercises(16)

#: The model's kernel takes about 9,000 for this task's largest launch, and atomics about 2,000.
_SECTOR_BUDGET = 3000


@chapter.exercise(
    "predict",
    "A smaller model, on paper",
    "A stage has four matrices. Their shapes are in random_weights, in tiny_transformer/model.py.",
    "Draw the square of shares for 8 tokens. Row 0 sees one column, and row 1 sees two.",
    "Only attention carries anything from one row to another, and only to later rows.",
)
def predict_transformer(answer: Any) -> str:
    check_answers(
        answer,
        stage_weights=Question(
            NUMBER,
            12 * 32 * 32,
            "The four matrices are qkv, merge, up and down. What is the shape of each?",
            {
                12 * 64 * 64: "That is for the chapter's width, 64.",
                6 * 64 * 64: "Both sides of each matrix shrink with the width.",
                4 * 32 * 32: "Only merge is square. The others are 3 or 4 times as large.",
            },
        ),
        shares=Question(
            NUMBER,
            36,
            "How many columns does row 0 see? And row 7?",
            {28: "A token may also look at itself.", 64: "No token may look at a later one."},
        ),
        rows_changed=Question(
            NUMBER,
            3,
            "Which rows are allowed to look at place 5?",
            {
                1: "Attention carries the change to other rows.",
                2: "The row of the changed token itself changes too.",
                6: "Rows look back, so a change spreads forward.",
                8: "A row can't look at a later token.",
            },
        ),
    )
    return "Earlier rows never change, so large models keep their keys and values as they write."


@chapter.exercise(
    "write",
    "A backward kernel of your own",
    "As in relu_backward, dx is dout times the slope of the function at x.",
    "Work out s = 1 / (1 + math.exp(-x[row, col])) first. The function is x * s.",
    "Both factors of x * s change with x, so its slope is 1 * s + x * (the slope of s).",
)
def silu_backward(answer: Any) -> str:
    think = (
        "The right values come from nudging x and watching silu. Is dx the slope at x, times dout?"
    )
    check_kernel(answer, _silu_cases(), think)
    return "It agrees with finite differences, so a model can learn through it."


def _silu_cases() -> Iterator[Case]:
    for x, grid, block in image_launches(large=200):
        dout = numbers(x.shape, 1)
        exact, nudge = x.astype(np.float64), 1e-5
        slope = (_silu(exact + nudge) - _silu(exact - nudge)) / (2 * nudge)
        s = _sigmoid(exact)
        lookalikes = {
            "That is the slope alone. How much does the loss care about this output?": slope,
            "That is dout times s, but s changes with x too.": dout * s,
            "That is dout times the slope of s, and the function is x * s.": dout * s * (1 - s),
            "That is dout times the function's value, and not its slope.": dout * _silu(exact),
        }
        arguments = {"dx": poison(x.shape), "dout": dout, "x": x}
        expected = (dout * slope).astype(np.float32)
        yield Case(grid, block, arguments, expected, lookalikes=lookalikes, atol=1e-4)


def _silu(x: np.ndarray) -> np.ndarray:
    return x * _sigmoid(x)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2  # 1 / (1 + exp(-x)), with no overflow


@chapter.exercise(
    "find the bug",
    "Too good to be true",
    "Try it by hand on two squares of length 2: four rows. What may row 2 see?",
    "A row's number counts through the whole stack. Its place counts within its own square.",
)
def peeking_mask(answer: Any) -> str:
    check_kernel(answer, _mask_cases(), "Which place of its own window is that row?")
    return "When a loss looks too good, ask whether the model can see the answer."


def _mask_cases() -> Iterator[Case]:
    shapes = ((1, 2, (2, 2)), (2, 2, (2, 2)), (2, 3, (2, 2)), (3, 5, (4, 2)), (4, 19, (16, 16)))
    jobs = [(*shape, ORDINARY) for shape in (*shapes, (1031, 2, (2, 32)), (2, 263, (32, 8)))]
    jobs += [(2, 3, (2, 2), values) for values in awkward_values()]
    for squares, length, block, values in jobs:
        scores = values((squares * length, length), 3)
        row, col = np.indices(scores.shape)
        place, hidden = row % length, np.float32(-np.inf)
        lookalikes = {
            "The first square is right. In the later ones, a token sees its future.": np.where(
                col <= row, scores, hidden
            ),
            "A token may look at itself.": np.where(col < place, scores, hidden),
            "A score of 0 still gets a share, since exp(0) is 1.": scores * (col <= place),
        }
        grid = ceil_div(length, block[0]), ceil_div(len(scores), block[1])
        arguments = {"out": poison(scores.shape), "scores": scores}
        expected = np.where(col <= place, scores, hidden)
        yield Case(grid, block, arguments, expected, exact=True, lookalikes=lookalikes)


@chapter.exercise(
    "write",
    "The likeliest character",
    "Each lane first walks its own columns, 32 apart, and keeps its best chance and that column.",
    "Then five rounds of cuda.shfl_xor_sync, with two shuffles in each: the chance and the column.",
    "Take the other lane's pair if its chance is larger, or is equal with a smaller column.",
)
def likeliest_token(answer: Any) -> str:
    think = "Does the column travel with its chance, in ties too?"
    traces = check_kernel(answer, map(_likeliest_case, _chances()), think)
    # Lanes that take turns, a column at a time, are right too, but too slow for the longest row.
    if all(len(trace.accesses) < WIDE for trace in traces):
        check_kernel(answer, [_likeliest_case(np.eye(1, LONG, LONG - 1, np.float32))], think)
    return "A reduction can carry a passenger: here, the place where the maximum was found."


def _chances() -> Iterator[np.ndarray]:
    for rows, cols in ((1, 1), (2, 3), (3, 32), (40, 33), (40, 90), (7, 301), (1, WIDE)):
        rng = np.random.default_rng([rows, cols])
        chances = rng.random((rows, cols), np.float32)
        chances[-1, -1] = 2
        for tied in chances[1:-1:2]:
            tied[rng.choice(cols, 3, replace=False)] = 2
        yield chances / chances.sum(axis=1, keepdims=True)
    # All equal, and then each row with one that is larger in its last bit alone.
    for level in np.array([0, 1e-30, 1 / 70], np.float32):
        yield np.full((2, 70), level)
        yield np.where(np.eye(3, 70, 31), np.nextafter(level + np.float32(1e-35), 1), level)


def _likeliest_case(chances: np.ndarray) -> Case:
    rows, cols = chances.shape
    last = cols - 1 - chances[:, ::-1].argmax(axis=1)
    return Case(
        rows,
        32,
        {"out": np.full(rows, -1, np.int32), "chances": chances},
        chances.argmax(axis=1),
        exact=True,
        lookalikes={"Of equal chances, the task asks for the first.": last},
        shared_out="chances",
        share=2 * ceil_div(cols, 32) + 6,
        rounds=STEP_BUDGET + min(2 * cols, LONG // 2),
    )


@chapter.exercise(
    "make it cheaper",
    "One pass over the tokens",
    "Each thread reads every token, to find the few that are its own. Turn the job around.",
    "Let the thread at (row, col) take dout[row, col]. Where in dcharacters does that belong?",
    "Many rows have the same token, so their threads add to one element. That needs an atomic.",
)
def scatter_gradients(answer: Any) -> str:
    check_kernel(answer, _scatter_cases(), "Does each row of dout reach its token's row, once?")
    return "It is a histogram of rows. The price is an order of adding that can change."


def _scatter_cases() -> Iterator[Case]:
    shapes = [(3, 2, 2, (2, 2)), (7, 3, 5, (2, 4)), (37, 21, 11, (16, 16)), (203, 32, 40, (32, 8))]
    shapes += [(5, 2, 1, (2, 2)), (1031, 2, 1031, (2, 32)), (3, 1031, 2, (32, 2))]
    jobs = [(*shape, ORDINARY) for shape in shapes]
    jobs += [(7, 3, 5, (2, 4), values) for values in awkward_values(large=1e30)]
    for rows, cols, characters, block, values in jobs:
        dout = values((rows, cols), 4)
        tokens = np.random.default_rng(rows).integers(characters, size=rows).astype(np.int32)
        expected = np.zeros((characters, cols), np.float32)
        np.add.at(expected, tokens, dout)
        yield Case(
            (ceil_div(cols, block[0]), ceil_div(rows, block[1])),
            block,
            {"dcharacters": np.zeros_like(expected), "dout": dout, "tokens": tokens},
            expected,
            atol=1e-4 * values.scale,
            budget={"sectors": _SECTOR_BUDGET} if rows == 203 else {},
        )
