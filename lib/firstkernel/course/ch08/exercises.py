"""Under the hood."""

from typing import Any

import numpy as np

from firstkernel.course.declaring import ChapterExercises
from firstkernel.course.part_one import check_kernel
from firstkernel.judging import wording
from firstkernel.judging.data import (
    Size,
    awkward_values,
    covering_launches,
    image_launches,
    poison,
)
from firstkernel.judging.kernels import Case, elementwise
from firstkernel.judging.questions import (
    LETTER,
    NUMBER,
    NUMBERS,
    Question,
    check_answers,
    read_answers,
)
from firstkernel.judging.result import Mistake, NotSolved

chapter = ChapterExercises(8)


@chapter.exercise(
    "predict",
    "How many kernels?",
    "Numba compiles once for each combination of argument types that it has not yet seen.",
    "An array's type holds its dtype and its number of dimensions. Does it hold its length?",
)
def count_compilations(answer: Any) -> str:
    check_answers(
        answer,
        after_two=Question(
            NUMBER, 1, "Launch 2 has another length and another grid. Is either part of a type?"
        ),
        after_three=Question(
            NUMBER, 2, "Could the instructions that add float32 values add float64 values too?"
        ),
        after_five=Question(
            NUMBER,
            3,
            "List the three dtypes of each launch. How many different lists are there?",
            {
                2: "In launch 4 both dtypes are known. Has that combination of them been seen?",
                4: "Does Numba forget a compiled kernel when it makes another?",
            },
        ),
    )
    return "One compiled kernel for each combination of types. Sizes and grids cost nothing."


@chapter.exercise(
    "predict",
    "Read the PTX",
    "ld.global reads device memory, and st.global writes it. The suffix gives the type.",
    "Follow the registers. An instruction's first operand is its result, and the rest its inputs.",
)
def read_ptx(answer: Any) -> str:
    check_answers(
        answer,
        bytes_moved=Question(
            NUMBER,
            24,
            "Count the loads and the stores. How many bytes does each move?",
            {
                12: "That would be right for f32. Look at the suffixes.",
                16: "The store moves bytes too.",
                192: "That is in bits.",
            },
        ),
        jump_line=Question(
            NUMBER,
            3,
            "Which instruction jumps past the work, and only for some of the threads?",
            {2: "That line makes the comparison. Which one acts on it?"},
        ),
        source=Question(
            LETTER, "b", "Which register does the subtraction write, and which does the mul read?"
        ),
    )
    return "A few instructions tell you a kernel's types, its traffic and its arithmetic."


@chapter.exercise(
    "find the bug",
    "Doubles in disguise",
    "Look for f64 in ptx(kernel, ...). Which values in the kernel's line are not float32?",
    "A literal such as 1.8 is a float64, and 32 is an int64. Either one, combined with a float32, "
    "gives a float64.",
)
def float64_literal(answer: Any) -> str:
    f32 = np.float32
    advice = {
        "The last digits show that it was computed in float64 all the way.": (
            lambda a: (a.astype(float) - 32) / 1.8
        ),
        "The subtraction is in float32 now, but the division is not.": (
            lambda a: (a - f32(32)).astype(float) / 1.8
        ),
        "The subtraction is still in float64. What type is a float32 less an integer?": (
            lambda a: (a.astype(float) - 32) / float(f32(1.8))
        ),
    }
    sizes = [size for size in covering_launches(awkward=False) if size.n > 30]
    sizes += [Size(7, 2, 4, values=values) for values in awkward_values(large=1e30)]
    mistakes = []
    # Each way to write it rounds in its own way, and the last digits tell which types were used.
    for formula in (
        lambda a: (a - f32(32)) / f32(1.8),
        lambda a: (a - f32(32)) * f32(5 / 9),
        lambda a: (a - f32(32)) * f32(5) / f32(9),
        lambda a: (a - f32(32)) / f32(9) * f32(5),
    ):
        cases = [elementwise(size, formula, "a") for size in sizes]
        for case in cases:
            a = case.arguments["a"][: case.expected.size]
            case.exact = True
            case.lookalikes = {text: wrong(a).astype(f32) for text, wrong in advice.items()}
        try:
            check_kernel(answer, cases, "Keep the subtraction and the division, both in float32.")
        except Mistake as mistake:
            mistakes.append(mistake)
        else:
            return "Every step is in float32 now. On most cards, float64 is many times slower."
    raise mistakes[0]


@chapter.exercise(
    "find the bug",
    "Three bugs in CUDA C++",
    "Put each line beside its Python twin. Two of the bugs can't be written with Numba's arrays.",
    "In what unit do cudaMalloc and cudaMemcpy count? And which side may read through d_x?",
    "The third bug is an old friend from chapter 3.",
)
def cuda_c_bugs(answer: Any) -> str:
    bugs = {3, 9, 13}
    lines = set(read_answers(answer, {"lines": NUMBERS})["lines"])
    if not lines:
        raise NotSolved("Put the numbers of the wrong lines in the list.")
    innocent = {
        2: "It is cuda.grid(1), written out.",
        8: "It asks for n floats, in bytes.",
        10: "It rounds the blocks up, and gives blocks first and threads second.",
        11: "It asks whether the launch was accepted.",
        12: "It waits for the kernel, and checks how it ended.",
    }
    if wrongly_accused := lines - bugs:
        line = min(wrongly_accused)
        raise Mistake(f"There is no bug in line {line:g}.", innocent.get(int(line), ""))
    if lines != bugs:
        raise Mistake(
            f"Right so far, but there {'is' if len(lines) == 2 else 'are'} "
            f"{wording.counted(len(bugs - lines), 'more bug')}.",
            "Check each index, each size, and which side of the bus each pointer is on.",
        )
    return "All three compile without an error. In C++, sizes and sides are yours to keep track of."


@chapter.exercise(
    "write",
    "Closing project: blur an image",
    "Start with a kernel that only copies each pixel: x, y = cuda.grid(2), and a guard on both.",
    "Loop over the rows y - 1 to y + 1 and the columns x - 1 to x + 1. Keep a total and a count.",
    "Skip the neighbors outside the image, on all four sides. An index of -1 raises no error: it "
    "wraps around to the far edge.",
)
def blur_image(answer: Any) -> str:
    cases = []
    for values, grid, block in image_launches(large=1e30):
        image, (height, width) = np.abs(values), values.shape
        image[2::3, 1::2] = 0  # black pixels count too
        arguments = {"out": poison(image.shape), "image": image, "height": height, "width": width}
        advice = {
            "That is the sum divided by 9. How many pixels went into it?": (
                _neighborhood_sums(image) / 9
            ),
            "That is the pixel itself, with nothing of its neighbors.": image,
            "A negative index wraps around to the far edge. Is that pixel a neighbor?": (
                _blurred(np.pad(image, (1, 0), "wrap"))[1:, 1:]
            ),
        }
        cases.append(
            Case(grid, block, arguments, _blurred(image), lookalikes=advice, share=1, may_wrap=True)
        )
    check_kernel(answer, cases, "Which pixels of its 3 by 3 square lie inside the image?")
    return "A 2D grid, a guard, careful edges and no races. Now run it on the picture."


def _blurred(image: np.ndarray) -> np.ndarray:
    return _neighborhood_sums(image) / _neighborhood_sums(np.ones_like(image))


def _neighborhood_sums(image: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1), (3, 3))
    return windows.sum(axis=(2, 3), dtype=np.float64).astype(np.float32)
