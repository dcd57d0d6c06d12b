"""The exercises of chapter 7: Block programs and masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.course.declaring import ChapterExercises
from firstkernel.emulator import format_element
from firstkernel.judging import wording
from firstkernel.judging.functions import RecordedCall, call
from firstkernel.judging.inputs import LONG, Size, vectors
from firstkernel.judging.launching import changed
from firstkernel.judging.questions import Question
from firstkernel.judging.result import NotSolved
from firstkernel.judging.specs import ArraySpec, Case, PerCase

chapter = ChapterExercises(7)

_SIZES = (
    Size(1, block=1),
    Size(3, block=4, padding=3),
    Size(5, block=4, padding=3),
    Size(5, block=4),
    Size(8, block=4),
    Size(31, block=32),
    Size(33, block=32),
    Size(1031, block=128, padding=121),
    Size(LONG, block=16_384),
    *Size(7, block=4).with_awkward_values(large=1e30),
)


@dataclass(frozen=True, kw_only=True)
class _BlockProgramSpec(ArraySpec):
    """The answer is a Triton-style program in NumPy, of `pid`, `out`, the inputs and `BLOCK_SIZE`.

    It is called once for each program id, and must write only that program's results.
    """

    sizes: Sequence[Size] = _SIZES
    results_per_program: PerCase[int] = lambda block: block
    #: The number of elements of `out` after the results.
    output_padding: PerCase[int] = lambda size: size.padding

    def check_sizes(self, answer: object, sizes: Sequence[Size]) -> None:
        for case, pid, before, run in self._calls(answer, sizes):
            run.require_unchanged(case.arguments)
            if finding := _finding(case, pid, before, run.after["out"]):
                if all(_did_nothing(c, out, r) for c, _, out, r in self._calls(answer, sizes)):
                    raise NotSolved("The program runs, but stores nothing so far.")
                raise run.mistake(finding)

    def _calls(
        self, answer: object, sizes: Sequence[Size]
    ) -> Iterator[tuple[Case, int, np.ndarray, RecordedCall]]:
        """Run each program of each case. Yield the case, the id, the old output, and the call."""
        # NaN exposes a use of the old values, and a number exposes an operation on all of `out`.
        for old, size in product((np.nan, -777), sizes):
            case, block = Case(self, size), size.settings["block"]
            out = np.full(case.expected.size + case.option("output_padding"), old, np.float32)
            for pid in range(ceil_div(size.n, block)):
                inputs = {**case.arguments, "BLOCK_SIZE": block}
                label = f"Called with {wording.small_inputs({'pid': pid, **inputs})}:"
                yield case, pid, out, call(answer, {"pid": pid, "out": out, **inputs}, label)


def _did_nothing(case: Case, out: np.ndarray, run: RecordedCall) -> bool:
    return run.value is None and not any(
        changed(before, run.after[name]).any()
        for name, before in {"out": out, **case.arguments}.items()
        if isinstance(before, np.ndarray)
    )


def _finding(case: Case, pid: int, before: np.ndarray, after: np.ndarray) -> str:
    """Describe what is wrong with one program's writes to the output, or return ""."""
    length, each = case.expected.size, case.option("results_per_program")
    own = np.zeros(after.size, bool)
    own[pid * each : min((pid + 1) * each, length)] = True
    written = changed(before, after)
    if (stray := written & ~own).any():
        index = wording.first_index(stray)
        why = "belongs to another program.\nWhich offsets are this program's own?"
        if index[0] >= length:
            why = "is past the end of the job.\nWhich lanes should the mask switch off?"
        return f"The program writes {format_element('out', index)}, which {why}"
    if (missed := own & ~written).any():
        element = format_element("out", wording.first_index(missed))
        return (
            f"The program leaves no number in {element}.\n"
            "Is that lane stored? And does its value depend on what `out` held before?"
        )
    return case.wrong_values("out", after[:length], case.expected, where=own[:length])


_block_program = partial(chapter.declare, _BlockProgramSpec)


chapter.prediction(
    "predict_mask",
    "The ragged last program",
    "Programs are counted like blocks: round up. Their ids start at 0.",
    "A program's first offset is pid * BLOCK_SIZE. A lane is live if its offset is below n.",
    "A warp has 32 threads. The compiler shares a program's lanes out among its threads.",
    programs=Question(
        5,
        "How many slices of 512 does it take to cover 2,500 elements?",
        {4: "Those cover 2,048 elements. Who does the rest?"},
    ),
    first_offset=Question(
        2048,
        "How many elements do the programs before the last one cover?",
        {2560: "Program ids start at 0. What is the last one's id?"},
    ),
    live_lanes=Question(
        452,
        "How many of the last program's offsets are below 2,500?",
        {60: "That is how many lanes the mask switches off."},
    ),
    lanes_per_thread=Question(
        4,
        "How many threads are 4 warps, and how many lanes do they share?",
        {128: "That is how many threads a program has.", 1: "A lane is not a thread."},
    ),
    takeaway="You chose the slices and the mask. The threads are the compiler's business.",
)


_block_program(
    "misplaced_mask",
    "A mask that masks nothing",
    "Take n = 5 and BLOCK_SIZE = 4, and write out `offsets` and `mask` for program 1.",
    "In a CUDA kernel this bug would read `if cuda.threadIdx.x < n`.",
    kind="find the bug",
    inputs=vectors("a"),
    reference=lambda a, n: -a[:n],
    hint="Each result is the element of a with its sign changed.",
    takeaway="A mask is about places in the whole array, so it is made from the offsets.",
)


_block_program(
    "masked_block_program",
    "A masked block program",
    "Start as add_program does, with the offsets and the mask.",
    "Work on whole vectors, with no `if` and no loop. np.maximum compares lane by lane.",
    inputs=vectors("a", "b"),
    reference=lambda a, b, n: np.maximum(a + b, 0)[:n],
    known_mistakes={
        "That is the plain sum. What becomes of a negative one?": lambda a, b, n: (a + b)[:n]
    },
    hint="Add first, and then raise each negative sum to 0.",
    takeaway="Two operations for one trip through memory: this is called fusing them.",
)


def _maximum_inputs(size: Size, block: int) -> dict[str, Any]:
    a, n = size.array(0), size.n
    starts = np.arange(0, n, block)
    # The last slice is lower than any likely fill value, and the padding higher than everything.
    a[starts[-1] :] = -np.abs(a[starts[-1] :]) * (1 if n < 30 else 1e30)
    if n > 1000:
        a[starts[-1] :] = np.finfo(np.float32).min
    if n > 30 and len(starts) > 2:  # one maximum at the end of a slice, and one at the start
        a[starts[1] - 1 : starts[1] + 1] = 40, 50
    a[n:] = 99
    return {"a": a, "n": n}


_block_program(
    "block_maximum",
    "The largest in each slice",
    "Load the slice as before. A vector's .max() is one number, and out[pid] is its place.",
    "What do the masked lanes hold after the load? What if all the real values are negative?",
    "load() takes `other`. Which value can never win a maximum?",
    inputs=_maximum_inputs,
    reference=lambda a, n, block: np.maximum.reduceat(a[:n], np.arange(0, n, block)),
    results_per_program=1,
    output_padding=0,
    known_mistakes={
        "No element of this slice is 0. Which lanes are?": lambda expected: 0 * expected,
        "That value lies past the first n elements.": lambda expected: 0 * expected + 99,
    },
    hint="Only the live lanes may count, however low their values.",
    takeaway="Once lanes are combined, the masked ones matter: fill them with a value that can't.",
)
