"""The exercises of chapter 9: Shared memory."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from firstkernel.course.common import chunks
from firstkernel.course.declaring import ChapterExercises
from firstkernel.judging.inputs import LARGEST, MANY, Size, vectors
from firstkernel.judging.kernels import Launches
from firstkernel.judging.questions import Question
from firstkernel.judging.result import Mistake

chapter = ChapterExercises(9)

#: The block size, which the chapter's set-up cell states too.
THREADS = 64
#: Pairs of a length and a padding.
_LENGTHS = ((3, 0), (1, 0), (64, 0), (63, 2), (65, 0), (66, 3), (127, 0), (256, 0), (331, 70))
_SIZES = [Size(n, padding=padding) for n, padding in _LENGTHS]


def _require_shared_memory(launches: Launches) -> None:
    _, last = launches[-1]
    reads = (each for each in last.accesses if each.kind == "read")
    if not any(last.arrays[each.array].space == "shared" for each in reads):
        raise Mistake(
            "The values are right, but the kernel takes nothing from shared memory.",
            "The task is to mend the tile, so keep it.",
        )


chapter.prediction(
    "predict_halo",
    "The price of a halo",
    "Sketch a block of 4 threads with a radius of 1 first. The halo lies on both sides.",
    "In two dimensions the tile is a square, with the halo on all four sides and in the corners.",
    cells=Question(
        136,
        "Which is the first element that the block needs, and which is the last?",
        {128: "That leaves no room for the halo.", 132: "The halo lies on both sides."},
    ),
    plain_loads=Question(
        1152,
        "How many elements go into one result?",
        {1024: "A thread loads its own element too.", 640: "It has neighbors on both sides."},
    ),
    image_bytes=Question(
        6400,
        "How long is one side of the tile, and how many bytes has a cell?",
        {1600: "That is the number of cells.", 6144: "A blur needs the corners too."},
    ),
    sees_neighbor=Question(False, "Whose is a tile, and whom does a barrier hold?"),
    takeaway="A block can't see another's tile, so it loads a halo of its own.",
)


chapter.kernel(
    "ragged_flip",
    "The last block",
    "With n = 3, which cells of the tile are written? Which does thread 0 read?",
    "Work out how many elements this block has. It is THREADS, except in the last block.",
    "The block starts at cuda.blockIdx.x * THREADS, and min works in a kernel.",
    kind="find the bug",
    sizes=[*_SIZES, Size(MANY), *Size(69).with_awkward_values()],
    block=THREADS,
    inputs=vectors("a"),
    reference=lambda a, n: np.concatenate([part[::-1] for part in chunks(a[:n], THREADS)]),
    exact=True,
    hint="Each block reverses the elements that it has. How many has this one?",
    extra_check=_require_shared_memory,
    takeaway="In a ragged block, only a part of the tile holds data. Know where that part ends.",
)


def _blurred_rings(a: np.ndarray, steps: int) -> np.ndarray:
    rings = a.reshape(-1, THREADS).astype(np.float64)
    for _ in range(steps):
        rings = (np.roll(rings, 1, axis=1) + rings + np.roll(rings, -1, axis=1)) / 3
    return rings.ravel()


chapter.kernel(
    "ring_blur",
    "Round and round",
    "Write out two rounds of the loop, one under the other, and mark the phases.",
    "What stops a fast thread from writing its cell again while a neighbor still wants the old "
    "value?",
    kind="find the bug",
    sizes=[
        *(
            Size(blocks * THREADS, steps=steps)
            for blocks, steps in ((1, 1), (1, 2), (3, 0), (2, 3), (3, 8), (300, 1), (1, 133))
        ),
        *Size(2 * THREADS, steps=2).with_awkward_values(large=1e30),
    ],
    block=THREADS,
    inputs=lambda size, steps: {"a": size.array(steps), "steps": steps},
    reference=_blurred_rings,
    atol=lambda size: 1e-4 * size.values.scale,
    allow_negative_index=True,
    hint="Each step averages three neighbors of the step before, around the block's ring.",
    extra_check=_require_shared_memory,
    takeaway="A tile that is used again needs two barriers: after the writing, and after the "
    "reading.",
)


def _window_inputs(size: Size, shift: float = 0, scale: float = 1) -> dict[str, Any]:
    a = (size.array(1) + np.float32(shift)) * np.float32(scale)
    a[size.n :] = 20  # catches a kernel that reads past n
    return {"a": a, "n": size.n}


def _window_maxima(a: np.ndarray, n: int, fill: float = -np.inf) -> np.ndarray:
    return sliding_window_view(np.pad(a[:n], 2, constant_values=fill), 5).max(axis=1)


chapter.kernel(
    "window_maximum",
    "The largest nearby",
    "Start from blur_tiled. The tile needs THREADS + 4 cells: give that number a name above the "
    "kernel.",
    "Cell k holds the element at cuda.blockIdx.x * THREADS - 2 + k, if there is one.",
    "Where there is none, store a value that can never be the largest. Is 0 such a value?",
    sizes=[
        # Every second input is all negative.
        *(size.replace(shift=-11 * (i % 2)) for i, size in enumerate(_SIZES)),
        Size(130, padding=1, shift=-11, scale=1e37),  # below any finite stand-in for -inf
        Size(MANY),
        *Size(69).with_awkward_values(LARGEST),
    ],
    block=THREADS,
    inputs=_window_inputs,
    reference=_window_maxima,
    exact=True,
    budget=lambda grid: {"global_load_requests": 6 * grid},
    known_mistakes={
        "A 0 beyond the ends beats every negative number.": partial(_window_maxima, fill=0)
    },
    hint="Which five elements is that, and which of them exist?",
    takeaway="What fills the edge of a tile depends on the operation: it must change nothing.",
)


chapter.kernel(
    "shared_weights",
    "A filter on a budget",
    "Which elements of `a` does one block need? Load them into a tile, with the halo on the right.",
    "`a` has n + 15 elements, so that is the bound for the loads. The stores stop at n.",
    "Every thread reads all the weights too. They can have a shared array of their own.",
    kind="make it cheaper",
    sizes=[
        *map(Size, (256, 1, 3, 49, 50, 63, 64, 65, 331, MANY)),
        *Size(69).with_awkward_values(large=1e15),
    ],
    block=THREADS,
    inputs=lambda size: {
        "a": size.values(size.n + 15, 0),
        "weights": size.values(16, size.n) / np.float32(8),
        "n": size.n,
    },
    reference=lambda a, weights: sliding_window_view(a.astype(np.float64), 16) @ weights,
    atol=lambda size: 1e-4 * size.values.scale**2,
    budget=lambda grid: {"global_load_sectors": 16 * grid},
    hint="out[i] is the sum of weights[k] * a[i + k], for k from 0 to 15.",
    takeaway="Whatever the threads of a block read again and again, the block can load once.",
)
