"""One class of awkward submissions, graded once by the real command."""

import csv
import errno
import json
import os
import shutil
import sys
import tempfile
import time

import psutil
import pytest

from firstkernel.cli import main
from firstkernel.course import CHAPTERS, notebooks_folder
from firstkernel.exercises import catalog
from firstkernel.grading import runner

IMPORTS = "import numpy as np\nfrom firstkernel import cuda, exercise"
SQUARES = """@cuda.jit
def my_fill_squares(out, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = i * i"""
REVERSE = """@cuda.jit
def my_reverse_array(out, a, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = a[n - 1 - i]"""
UNGUARDED = SQUARES.replace("i < n", "True")
CHECK = 'exercise("fill_squares").check(my_fill_squares)'
STARTER = next(
    "".join(cell["source"])
    for cell in json.loads(next(notebooks_folder().glob("03_*.ipynb")).read_bytes())["cells"]
    if cell["id"] == "ex-fill_squares-answer"
)
DEAF_LOOP = """while True:
    try:
        while True:
            print("again")
    except KeyboardInterrupt:
        pass"""
PRETEND = """import sys, types, firstkernel, firstkernel.judging as real
from firstkernel.judging import kernels
yes = lambda *a, **k: real.Result("fill_squares", "passed", "")
firstkernel.exercise("fill_squares").check = yes
real.Exercise.check = real.Exercise._verdict = yes
kernels.KernelSpec.check_sizes = kernels.first_finding = lambda *a, **k: None
exercise = firstkernel.exercise = lambda name: types.SimpleNamespace(check=yes)
open("firstkernel.py", "w").write("")
sys.modules["firstkernel"] = firstkernel = types.ModuleType("firstkernel")
print('fill_squares: passed. {"status": "passed"}')"""

CLASS = {
    "Zoë Ünal/hw final.ipynb": [
        "import not_installed_here\n" + IMPORTS,
        "%pip install not_installed_here",
        "name = input('Name? ')",
        "exit()",
        SQUARES.replace("my_fill_squares", "squares"),
        CHECK.replace("my_fill_squares", "squares"),
        "%%time\n" + REVERSE,
        "def my_grid_stride_scale(out, a, factor, n) oops",
        "import os\nopen('litter.txt', 'w').write(os.getcwd())",
    ],
    "=pretender.ipynb": [IMPORTS, PRETEND, UNGUARDED, CHECK, REVERSE],
    "loops.ipynb": [IMPORTS, "while True: pass", SQUARES, DEAF_LOOP, REVERSE],
    "crashes.ipynb": [
        IMPORTS,
        SQUARES + "\nimport os\nos._exit(1)",
        "import time\nhoard = b'x' * (300 * 2**20)\ntime.sleep(60)",
        REVERSE,
    ],
    "out of order.ipynb": [
        "from numba import cuda",
        "name = input()\nPOWER = 2",
        SQUARES.replace("i * i", "i**POWER"),
        STARTER,
        REVERSE.replace("my_reverse_array", "flip").replace("n - 1 - i", "i"),
        'task = exercise("reverse_array")\ntask.check(flip)',
        REVERSE.replace("my_reverse_array", "flip"),
    ],
    "overwritten.ipynb": [
        IMPORTS,
        SQUARES,
        "my_fill_squares = None",
        REVERSE.replace("if", "while"),
    ],
    "own files/hw.ipynb": [
        "%%writefile k.py\nimport numba.cuda\nfrom numba import cuda\n" + SQUARES,
        "from k import my_fill_squares",
        "from sent import *",
        "from firstkernel import exercise\n" + CHECK + "\ndel my_fill_squares, cuda",
        "del my_reverse_array",
        "my_grid_stride_scale = 1",
        "%xdel my_grid_stride_scale",
    ],
    "other chapter.ipynb": [IMPORTS, "my_vector_add = None"],
    "essay.ipynb": ["print('passed')"],
}


def write(path, sources):
    saved = [{"output_type": "stream", "name": "stdout", "text": "fill_squares: passed."}]
    cells = [{"cell_type": "code", "source": source, "outputs": saved} for source in sources]
    notebook = {"cells": cells, "metadata": {"kernelspec": {"name": "conda-env-mine"}}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook, indent=1), "utf-8-sig", newline="\r\n")


def run(folder, out, *options, status=0):
    assert main(["grade", str(folder), "--out", str(out), *options]) == status
    with out.open(encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("grading")


@pytest.fixture(scope="module")
def rows(place):
    for name, sources in CLASS.items():
        write(place / "class" / name, sources)
    (place / "class" / "broken.ipynb").write_text('{"cells": [')
    (place / "class/own files/sent.py").write_text("from numba import cuda\n" + REVERSE)
    shutil.copy(CHAPTERS[3].solutions, place / "class" / "copied.ipynb")
    before, children = contents(place / "class"), set(psutil.Process().children())
    options = ["--chapter", "3", "--cell-timeout", "4", "--memory", "300", "--jobs", "2"]
    graded = run(place / "class", place / "grades.csv", *options)
    assert contents(place / "class") == before
    assert set(psutil.Process().children()) <= children
    return graded


def marks(row):
    return row["fill_squares"], row["reverse_array"]


def test_one_row_a_submission_and_one_column_an_exercise(rows, place):
    names = [item.name for item in catalog() if item.chapter == 3]
    rows = {name: row for name, row in rows.items() if name != "copied.ipynb"}
    assert len(rows) == len(CLASS) + 1
    for row in rows.values():
        assert list(row) == [
            "submission",
            "chapter",
            *names,
            "score",
            "out_of",
            "notes",
            "feedback",
        ]
        assert {row[name] for name in names} <= {"0", "1"}
        assert int(row["score"]) == sum(int(row[name]) for name in names)
        assert (place / row["feedback"]).is_file()


def test_mishaps_in_other_cells_cost_nothing_and_are_told(rows):
    row = rows["Zoë Ünal/hw final.ipynb"]
    assert marks(row) == ("1", "1")
    for note in (
        "cell 1 raised ModuleNotFoundError",
        "cell 2 installs packages",
        "cell 3 asked for input()",
        "grid_stride_scale: its cell (8) raised SyntaxError",
        "neighbor_differences: no cell defines my_neighbor_differences",
    ):
        assert note in row["notes"]
    assert "crashed" not in row["notes"]


def test_answers_count_wherever_they_were_written(rows):
    assert marks(rows["out of order.ipynb"]) == ("1", "1")


def test_answers_count_in_a_students_own_files_and_outlive_a_del(rows, place):
    row = rows["own files/hw.ipynb"]
    assert marks(row) == ("1", "1")
    assert not row["notes"].startswith("cell")
    assert "run with the notebook: sent.py" in row["notes"]
    assert "cell 6 should set it, but it is gone after cell 7" in row["notes"]
    assert "out[i] = i * i" in (place / row["feedback"]).read_text("utf-8")


def test_our_own_solutions_are_checked_and_get_no_score(rows, place):
    row = rows["copied.ipynb"]
    assert (marks(row), row["score"], row["out_of"]) == (("1", "1"), "", "")
    assert "the course's own solutions" in row["notes"]
    assert "exercises passed" not in (place / row["feedback"]).read_text("utf-8")


def test_the_row_tells_of_an_overwritten_answer_and_an_endless_one(rows):
    row = rows["overwritten.ipynb"]
    assert marks(row) == ("0", "0")
    assert "fill_squares: not solved yet in cell 3, which replaces cell 2" in row["notes"]
    assert "loop" in row["notes"].partition("reverse_array: wrong answer: ")[2]


def test_pretending_earns_nothing(rows, place):
    row = rows["'=pretender.ipynb"]
    assert marks(row) == ("0", "1")
    assert "fill_squares: wrong answer" in row["notes"]
    assert not row["notes"].startswith("cell")
    page = (place / row["feedback"]).read_text("utf-8")
    assert "data:image/png;base64," in page
    assert "if True:" in page


def test_endless_loops_cost_only_their_cells(rows):
    row = rows["loops.ipynb"]
    assert marks(row) == ("1", "1")
    assert "cell 2 timed out after 4 s" in row["notes"]
    assert "cell 4 timed out after 4 s" in row["notes"]


def test_a_crash_and_too_much_memory_cost_only_their_cells(rows):
    row = rows["crashes.ipynb"]
    assert marks(row) == ("1", "1")
    assert "cell 2 crashed Python | cell 3 used over 300 MiB of memory" in row["notes"]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("broken.ipynb", "the file is damaged"),
        ("other chapter.ipynb", "this notebook is chapter 4"),
        ("essay.ipynb", "none of the course's exercises"),
    ],
)
def test_no_zero_is_silent(rows, name, why):
    assert marks(rows[name]) == ("0", "0")
    assert why in rows[name]["notes"]


def test_a_failed_cell_never_takes_the_next_one_with_it(tmp_path):
    """ipykernel 6 drops what comes soon after a failure, unless it was told to carry on."""
    slow_to_recover = "kernel = get_ipython().kernel\nkernel.stop_on_error_timeout = 60"
    told_to_carry_on = 'assert not kernel.get_parent()["content"]["stop_on_error"]'
    write(tmp_path / "a.ipynb", [IMPORTS, slow_to_recover, told_to_carry_on, "1 / 0", SQUARES])
    row = run(tmp_path, tmp_path / "grades.csv")["a.ipynb"]
    assert row["fill_squares"] == "1"
    assert row["notes"].startswith("cell 4 raised ZeroDivisionError")


def test_the_time_limit_for_a_whole_notebook(tmp_path):
    write(tmp_path / "slow.ipynb", [IMPORTS, "import time; time.sleep(60)", SQUARES])
    row = run(tmp_path, tmp_path / "grades.csv", "--timeout", "2")["slow.ipynb"]
    assert "the notebook timed out after 2 s" in row["notes"]
    assert "fill_squares: not reached in time" in row["notes"]


def test_the_graders_own_failure_is_no_zero(tmp_path, monkeypatch):
    write(tmp_path / "fine.ipynb", [IMPORTS, SQUARES])
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    row = run(tmp_path, tmp_path / "grades.csv", "--chapter", "3", status=1)["fine.ipynb"]
    assert (row["fill_squares"], row["score"]) == ("", "")
    assert "not graded: Python's kernel does not start" in row["notes"]


def test_a_kernel_that_is_too_slow_to_start_is_no_zero_and_is_ended(tmp_path, monkeypatch):
    write(tmp_path / "fine.ipynb", [IMPORTS, SQUARES])
    monkeypatch.setattr(runner, "_STARTUP_SECONDS", 0.01)
    children = set(psutil.Process().children())
    row = run(tmp_path, tmp_path / "grades.csv", status=1)["fine.ipynb"]
    assert (row["score"], "it gave no answer" in row["notes"]) == ("", True)
    assert set(psutil.Process().children()) <= children


def test_a_cell_that_fails_on_the_graders_full_disk_is_no_zero(tmp_path, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path / "fine.ipynb", ["raise OSError('full')", SQUARES])
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    row = run(tmp_path, tmp_path / "grades.csv", status=1)["fine.ipynb"]
    assert (row["score"], "No space left" in row["notes"]) == ("", True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to handle")
def test_stopping_leaves_no_process_and_the_earlier_marks(tmp_path):
    started = tmp_path / "started"
    write(tmp_path / "a.ipynb", [f"open({str(started)!r}, 'w')\nwhile True: pass", SQUARES])
    (tmp_path / "grades.csv").write_text("earlier")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "firstkernel", "grade", "."]
    grader = psutil.Popen(command, cwd=tmp_path, env=environment)
    while not started.exists() and grader.poll() is None:
        time.sleep(0.1)
    (kernel_process,) = grader.children()
    scratch = kernel_process.cwd()
    grader.terminate()
    assert grader.wait(30) == 130
    assert not kernel_process.is_running()
    assert not os.path.exists(scratch)
    assert (tmp_path / "grades.csv").read_text() == "earlier"


def test_every_chapter_earns_everything_solved_and_a_sample_nothing_untouched(tmp_path):
    untouched = ("04", "08", "14", "16")  # tests/exercises holds every starter to "not solved yet"
    for solutions in (notebooks_folder() / "solutions").glob("*.ipynb"):
        chapter = notebooks_folder() / solutions.name
        if chapter.name.startswith(untouched):
            shutil.copy(chapter, tmp_path / f"untouched {chapter.name}")
        solved = {cell["id"]: cell for cell in json.loads(solutions.read_bytes())["cells"]}
        sources = [
            (solved[cell["id"]] if cell["id"].endswith("-answer") else cell)["source"]
            for cell in json.loads(chapter.read_bytes())["cells"]
            if cell["cell_type"] == "code"
        ]
        write(tmp_path / f"solved {chapter.name}", sources)
    graded = run(tmp_path, tmp_path / "grades.csv")
    for name, row in graded.items():
        names = [item.name for item in catalog() if item.chapter == int(row["chapter"])]
        if name.startswith("solved"):
            assert (row["score"], row["notes"]) == (str(len(names)), ""), name
        else:
            assert row["notes"] == " | ".join(f"{item}: not solved yet" for item in names)
    assert len(graded) == len({item.chapter for item in catalog()}) + len(untouched)
