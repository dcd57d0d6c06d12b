"""Softmax and attention."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.emulator import Trace
from firstkernel.judging import wording
from firstkernel.judging.data import ORDINARY, Values, awkward_values, numbers, poison
from firstkernel.judging.kernels import STEP_BUDGET, Case, check_kernel
from firstkernel.judging.questions import NUMBER, Question, check_answers
from firstkernel.judging.result import Mistake

chapter = ChapterExercises(15)

_SHAPES = ((1, 1), (1, 3), (2, 32), (5, 33), (9, 100))
_FLOATS_A_SECTOR = 8
#: Room for a query, a key, a value and a result, twice over.
_MOST_KEPT = 32
#: More tokens than shared memory has room for, with their keys and values.
_LONG_TEXT = 1543
#: A loop with a fixed count that reached its end would be over the budget on a short row.
_LONG_ROW = (1, 24_019)


def _log_softmax(x: np.ndarray) -> np.ndarray:
    shifted = x.astype(np.float64) - x.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _by_rows(expected: np.ndarray, **inputs: np.ndarray) -> Case:
    arguments = {"out": poison(expected.shape), **inputs}
    launch = ceil_div(len(expected), 4), (32, 4)
    share = ceil_div(expected.shape[1], 32)
    return Case(
        *launch,
        arguments,
        expected.astype(np.float32),
        rtol=1e-4,
        share=2 * share + 2,
        rounds=STEP_BUDGET + 30 * share,
    )


def _scores(largest: float) -> Iterator[np.ndarray]:
    """Moderate scores, then rows that lie far from 0, then rows whose scores lie far apart."""
    yield from (numbers(shape, 0) / 4 for shape in _SHAPES)
    for shape in _SHAPES[1:]:
        yield numbers(shape, 1) / 4 + np.resize(np.array([-990, 990], np.float32), (shape[0], 1))
    yield from (numbers(shape, 2) * 100 for shape in _SHAPES[1:])
    yield from (values((2, 37), 0) for values in awkward_values(largest / 10))
    yield from (np.full((1, 3), score, np.float32) for score in (-largest, largest))
    yield numbers((1031, 2), 3)


@chapter.exercise(
    "predict",
    "What is fusion worth?",
    "For each kernel, count the arrays that it reads and the one that it writes. 0 is no array.",
    "A fused kernel keeps a * b and the sum in registers.",
)
def predict_fusion(answer: Any) -> str:
    check_answers(
        answer,
        separate_bytes=Question(
            NUMBER,
            32,
            "Each kernel writes its result to memory, and the next reads it back.",
            {8: "That counts values. Each has 4 bytes.", 36: "The 0 is not an array."},
        ),
        fused_bytes=Question(
            NUMBER, 16, "Which arrays are left?", {12: "The result must be written too."}
        ),
        speedup=Question(
            NUMBER, 2, "What sets the time?", {3: "It is the bytes that count, not the launches."}
        ),
        scores_gb=Question(
            NUMBER, 10, "There is a score for each pair of tokens.", {2.5: "Each has 4 bytes."}
        ),
    )
    return "Each array that fusion removes saves a write and a read."


@chapter.exercise(
    "find the bug",
    "The logarithm of a softmax",
    "What is top for a row in which every score is near -1,000?",
    "exp(-300) is 0 in float32. Can you get log(exp(s) / total) without working out exp(s)?",
)
def log_softmax(answer: Any) -> str:
    cases = [_by_rows(_log_softmax(x), x=x) for x in (*_scores(1000), numbers(_LONG_ROW, 3))]
    for case in cases:
        case.atol = 2e-4  # x - (top + log(total)) rounds at the size of top
    check_kernel(answer, cases, "Is top the row's largest score? Can an exp round to 0?")
    return "Stay with logarithms where you can: they neither overflow nor vanish."


@chapter.exercise(
    "make it cheaper",
    "Add, then normalize",
    "How many elements of a row can one lane have? Keep their sums in a local array.",
    "Loop over i in range(4), with col = lane + 32 * i, and guard both the loads and the store.",
)
def add_and_norm(answer: Any) -> str:
    def case(shape: tuple[int, int], values: Values = ORDINARY) -> Case:
        x, y = values(shape, 0), values(shape, 1)
        both = x.astype(np.float64) + y
        return _by_rows(both / np.sqrt((both**2).mean(axis=1, keepdims=True) + 1e-5), x=x, y=y)

    counted = case((8, 128))
    counted.budget = {"sectors": 3 * counted.expected.size // _FLOATS_A_SECTOR}
    cases = [*map(case, _SHAPES), case((3, 40), Values(scale=1e-4)), counted, case((1031, 2))]
    cases += [case((2, 127), values) for values in awkward_values(large=1e15)]
    check_kernel(answer, cases, "Is the mean taken over the row's own elements, and no others?")
    return "Two reads and a write: no kernel for this job can move less."


@chapter.exercise(
    "make it cheaper",
    "A row too long to keep",
    "Join the first two loops as in the chapter's online softmax. Load each score into a variable.",
    "After that loop, warp_max gives the row's top. Keep the lane's own top too.",
    "Multiply the lane's total by exp(its top - the row's top), and then call warp_sum.",
)
def online_softmax(answer: Any) -> str:
    *cases, counted, long = (
        _by_rows(np.exp(_log_softmax(x)), x=x)
        for x in (*_scores(largest=3e38), numbers((4, 1024), 3), numbers(_LONG_ROW, 3) / 4)
    )
    long.atol = 0  # its results are all tiny
    counted.budget = {"sectors": 3 * counted.expected.size // _FLOATS_A_SECTOR}
    think = "Is every total corrected whenever its top changes, also between the lanes?"
    trace = check_kernel(answer, [*cases, counted], think)[-1]
    for name, array in trace.arrays.items():
        if array.space in ("local", "shared"):
            raise Mistake(
                f"The values are right, but the kernel uses a {array.space} array, {name}.",
                "Some row is longer than any such array. What is the least that a lane must keep?",
            )
    check_kernel(answer, [long], think)
    return "Partial softmaxes can be merged, so lanes, warps or blocks can share a row."


@chapter.exercise(
    "write",
    "No looking ahead",
    "Start from the chapter's attention and absorb, and take out the tiles and the barriers.",
    "Keep top, total and a local array mix of 4. Sweep j over range(row + 1), with k[j] and v[j].",
    "Multiply both total and mix by exp(top - new_top) at each step. Divide once, at the end.",
)
def causal_attention(answer: Any) -> str:
    def case(n: int, threads: int, size: float, shift: float = 0) -> Case:
        q, k, v = numbers((n, 4), 0) * size, numbers((n, 4), 1) / 10, numbers((n, 4), 2)
        q[:, 0] += shift
        k[:, 0] = 1 if shift else k[:, 0]  # so that every score moves by half the shift
        scores = q.astype(np.float64) @ k.T / 2
        seen = np.tri(n, dtype=bool)

        def attend(scores: np.ndarray) -> np.ndarray:
            return (np.exp(_log_softmax(scores)) @ v).astype(np.float32)

        return Case(
            ceil_div(n, threads),
            threads,
            {"out": poison((n, 4)), "q": q, "k": k, "v": v},
            attend(np.where(seen, scores, -np.inf)),
            lookalikes={
                "That is attention to every token. Where should the sweep stop?": attend(scores),
                "Divide each dot product by 2.": attend(np.where(seen, 2 * scores, -np.inf)),
            },
            atol=2e-3,
            rounds=3000 + 30 * n,
        )

    cases = [case(1, 1, 0.2), case(2, 4, 0.2), case(5, 2, 0.2), case(9, 4, 50)]
    # Equal scores: at 0, and beyond any "very large" number that comes to mind.
    cases += [case(5, 4, 0, shift) for shift in (0, -3e38, 3e38)]
    cases += [case(6, 4, 0.2, shift=-1600), case(37, 32, 0.2)]
    think = "When top rises, are both the total and the weighted sum of the values corrected?"
    traces = check_kernel(answer, cases, think)
    for name, array in traces[-1].arrays.items():
        if array.space == "local" and (size := math.prod(array.shape)) > _MOST_KEPT:
            raise Mistake(
                f"The values are right, but each thread keeps {size:,} numbers in {name}.",
                "Some text is longer than any such array. Can you use each score as it is made?",
            )
    for each, trace in zip(cases, traces, strict=True):
        if repeat := _second_read(trace):
            raise Mistake(
                str(each),
                f"The values are right, but {repeat} more than once.",
                "The online softmax needs each key and value only once.",
            )
    check_kernel(answer, [case(_LONG_TEXT, 256, 0.2)], think)
    return "That is the attention of a model that writes, and it never stores a score."


def _second_read(trace: Trace) -> str:
    """Name a thread that reads an element of k or v twice."""
    arrays = [name for name, array in trace.arrays.items() if array.space == "global"]
    for name in arrays[2:4]:
        reads = [np.column_stack([a.threads, a.index]) for a in trace.accesses if a.array == name]
        places, counts = np.unique(np.vstack(reads), axis=0, return_counts=True)
        if counts.max() > 1:
            thread, *index = map(int, places[counts.argmax()])
            return f"{wording.who(trace, thread)} reads {wording.element(name, tuple(index))}"
    return ""
