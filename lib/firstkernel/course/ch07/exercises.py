"""The exercises of chapter 7: Block programs and masks."""

from typing import Any

import numpy as np

from firstkernel.course.ch07.judging import BlockProgramSpec
from firstkernel.course.common import vectors
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.questions import NUMBER, PredictionSpec, Question
from firstkernel.judging.sizes import Size

chapter = ChapterExercises(7)


chapter.declare(
    "predict_mask",
    "predict",
    "The ragged last program",
    "Programs are counted like blocks: round up. Their ids start at 0.",
    "A program's first offset is pid * BLOCK_SIZE. A lane is live if its offset is below n.",
    "A warp has 32 threads. The compiler shares a program's lanes out among its threads.",
    spec=PredictionSpec(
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
    ),
    takeaway="You chose the slices and the mask. The threads are the compiler's business.",
)


chapter.declare(
    "misplaced_mask",
    "find the bug",
    "A mask that masks nothing",
    "Take n = 5 and BLOCK_SIZE = 4, and write out `offsets` and `mask` for program 1.",
    "In a CUDA kernel this bug would read `if cuda.threadIdx.x < n`.",
    spec=BlockProgramSpec(
        inputs=vectors("a"),
        reference=lambda a, n: -a[:n],
        hint="Each result is the element of a with its sign changed.",
    ),
    takeaway="A mask is about places in the whole array, so it is made from the offsets.",
)


chapter.declare(
    "masked_block_program",
    "write",
    "A masked block program",
    "Start as add_program does, with the offsets and the mask.",
    "Work on whole vectors, with no `if` and no loop. np.maximum compares lane by lane.",
    spec=BlockProgramSpec(
        inputs=vectors("a", "b"),
        reference=lambda a, b, n: np.maximum(a + b, 0)[:n],
        known_mistakes={
            "That is the plain sum. What becomes of a negative one?": lambda a, b, n: (a + b)[:n]
        },
        hint="Add first, and then raise each negative sum to 0.",
    ),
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


chapter.declare(
    "block_maximum",
    "write",
    "The largest in each slice",
    "Load the slice as before. A vector's .max() is one number, and out[pid] is its place.",
    "What do the masked lanes hold after the load? What if all the real values are negative?",
    "load() takes `other`. Which value can never win a maximum?",
    spec=BlockProgramSpec(
        inputs=_maximum_inputs,
        reference=lambda a, n, block: np.maximum.reduceat(a[:n], np.arange(0, n, block)),
        results_per_program=1,
        output_padding=0,
        known_mistakes={
            "No element of this slice is 0. Which lanes are?": lambda expected: 0 * expected,
            "That value lies past the first n elements.": lambda expected: 0 * expected + 99,
        },
        hint="Only the live lanes may count, however low their values.",
    ),
    takeaway="Once lanes are combined, the masked ones matter: fill them with a value that can't.",
)
