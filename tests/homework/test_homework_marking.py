"""What a feedback page may tell, and whether a thread may return before a barrier."""

import csv
import json

import pytest

from firstkernel.cli import main

TOP = """import numpy as np
from firstkernel import cuda
from firstkernel.homework import kernel_exercise, program_exercise
"""
KERNEL = """
@cuda.jit
def NAME(out, a):
    i = cuda.grid(1)
    if i < a.size:
        out[i] = 2 * a[i]
"""
PROGRAM = """
def NAME(a):
    d_out = cuda.device_array_like(a)
    helper[a.size // 32 + 1, 32](d_out, cuda.to_device(a))
    return d_out.copy_to_host()
"""
OPTIONS = """(
    "Double",
    task="Double it.",
    inputs=lambda n, rng: {"a": rng.random(n, np.float32)},
    reference=lambda a: 2 * a,
    largest=40,
    hidden=[{"a": np.float32([7321, 7322, 7323])}],
)"""
LEAVES_EARLY = KERNEL.replace(
    "    if i < a.size:\n    ", "    if i >= a.size:\n        return\n    cuda.syncthreads()\n"
)
INTERRUPT = "assert a.max() < 1, a", "if a.max() > 1: raise KeyboardInterrupt(a)"


def homework(kernel=KERNEL):
    helper = kernel.replace("NAME", "helper")
    first = f"@kernel_exercise{OPTIONS}{kernel.replace('NAME', 'kernel')}"
    second = f"@program_exercise{OPTIONS}{PROGRAM.replace('NAME', 'program')}"
    return "\n".join([TOP, helper, first, second])


def answers(kernel, program=PROGRAM):
    parts = [kernel.replace("NAME", name) for name in ("my_kernel", "helper")]
    return [TOP, *parts, program.replace("NAME", "my_program")]


def grade(folder, text, **students):
    """Return each student's row, with the page's text under "page"."""
    (folder / "hw.py").write_text(text)
    (folder / "class").mkdir()
    for name, sources in students.items():
        cells = [{"cell_type": "code", "source": source} for source in sources]
        (folder / "class" / f"{name}.ipynb").write_text(json.dumps({"cells": cells}))
    options = ["--exercises", str(folder / "hw.py"), "--out", str(folder / "marks.csv")]
    assert main(["grade", str(folder / "class"), *options]) == 0
    with (folder / "marks.csv").open(encoding="utf-8-sig") as file:
        return {
            row["submission"][:-6]: row | {"page": (folder / row["feedback"]).read_text("utf-8")}
            for row in csv.DictReader(file)
        }


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    wrong = KERNEL.replace("out[i] = 2 * a[i]", "out[i] = 2 * min(a[i], 1); print(a[i])")
    raising = PROGRAM.replace("    d_out = ", "    assert a.max() < 1, a\n    d_out = ")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CANVAS_TOKEN", "PYTHON_KEYRING_PASSWORD", "LC_SECRET"):
            patch.setenv(name, "hunter2")
        return grade(
            tmp_path_factory.mktemp("marking"),
            homework(),
            wrong=answers(wrong),
            raising=answers(KERNEL, raising),
            interrupting=answers(KERNEL, raising.replace(*INTERRUPT)),
            early=answers(LEAVES_EARLY),
            curious=[
                *answers(KERNEL),
                "import os\nraise OSError(sorted(os.environ.values(), key=len))",
            ],
        )


@pytest.mark.parametrize(("student", "failures"), [("wrong", 2), ("raising", 1)])
def test_a_hidden_case_is_told_to_the_teacher_alone(rows, student, failures):
    page, notes = rows[student]["page"], rows[student]["notes"]
    assert page.count("but not hidden case 1.") == notes.count("Hidden case 1. ") == failures
    assert "7321" in notes
    assert "732" not in page and "1464" not in page and "<img" not in page


def test_so_is_one_in_an_error_that_ends_the_check(rows):
    row = rows["interrupting"]
    assert "7321" in row["notes"] and "732" not in row["page"]


def test_a_students_code_gets_no_secret_of_the_teachers_environment(rows):
    row = rows["curious"]
    assert row["score"] == "2" and "emulator" in row["page"]
    assert "hunter2" not in row["page"]


def test_a_thread_may_not_return_before_a_barrier(rows):
    assert rows["early"]["score"] == "0"
    assert rows["early"]["page"].count("without reaching this barrier") == 2


def test_a_file_whose_solution_does_so_gets_no_new_handout_but_is_still_marked(tmp_path, capsys):
    rows = grade(tmp_path, homework(LEAVES_EARLY), early=answers(LEAVES_EARLY))
    assert rows["early"]["score"] == "2"
    assert "kernel: your solution returns before a barrier" in capsys.readouterr().err
    assert main(["handout", str(tmp_path / "hw.py")]) == 2
    assert "without reaching this barrier" in capsys.readouterr().err


def test_the_teacher_is_told_why_their_own_solution_fails_a_hidden_case(tmp_path, capsys):
    (tmp_path / "hw.py").write_text(homework(KERNEL.replace("2 * a[i]", "2 * min(a[i], 1)")))
    assert main(["handout", str(tmp_path / "hw.py")]) == 2
    assert "should be 14642" in capsys.readouterr().err
