"""Finding a homework's answers: when names are reused, in an exam, and in written text."""

import asyncio
import json
from dataclasses import replace

import pytest

from firstkernel.backend import swap
from firstkernel.grading import plan, runner, submissions
from firstkernel.grading.cells import analyze
from firstkernel.grading.records import Assignment, Limits, Submission
from firstkernel.homework import handout, loading

#: Stands for a text cell.
TASK = None
IMPORTS = loading.IMPORTS


def kernel(value, name="kernel"):
    return f"""@cuda.jit
def {name}(out, a):
    i = cuda.grid(1)
    if i < a.size:
        out[i] = {value}
"""


def program(name, launch="kernel[a.size // 32 + 1, 32]"):
    return f"""def {name}(a):
    d_out = cuda.device_array_like(a)
    {launch}(d_out, cuda.to_device(a))
    return d_out.copy_to_host()
"""


def check(name, answer=""):
    return f'exercise("{name}").check({answer or "my_" + name})\n'


def declaration(name, factor):
    return f"""{kernel(f"{factor} * a[i]", f"times_{factor}")}
@program_exercise(
    "Multiply",
    task="Multiply it.",
    inputs=lambda n, rng: {{"a": rng.random(n, np.float32)}},
    reference=lambda a: {factor} * a,
    largest=40,
)
{program(name, f"times_{factor}[a.size // 32 + 1, 32]")}"""


HOMEWORK = f"""{IMPORTS}
from firstkernel.homework import program_exercise, written_answer
{declaration("double", 2)}
written_answer("why", "Why?", task="Say why.")
{declaration("triple", 3)}"""
TWICE, THRICE, WRONG = kernel("2 * a[i]"), kernel("3 * a[i]"), kernel("777")
DOUBLE, TRIPLE = program("my_double"), program("my_triple")
CHECK_2, CHECK_3 = check("double"), check("triple")
BLANK = 'my_why = r"""\n\n"""'


def device(factor):
    return f"@cuda.jit(device=True)\ndef scaled(x):\n    return {factor} * x\n"


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    (folder / "hw.py").write_text(HOMEWORK)
    with swap.installed():
        homework = loading.from_file(folder / "hw.py")
        (folder / "hw.ipynb").write_bytes(handout.notebook(homework))
    return Assignment(homework.exercises(folder / "hw.ipynb"), (homework.title,), Limits())


def handed_out(assignment):
    cells = json.loads(assignment.exercises.handouts[0][1].read_bytes())["cells"]
    return {c["id"]: "".join(c["source"]) if c["cell_type"] == "code" else TASK for c in cells}


def numbered(sources):
    return {number: source.rstrip() for number, source in enumerate(sources, 1) if source}


def grade(assignment, *sources, files=None, exam=False):
    opening = [IMPORTS] if exam else [IMPORTS, handed_out(assignment)["checks"]]
    submission = Submission("hw.ipynb", numbered([*opening, *sources]), files=files or {})
    return asyncio.run(runner.grade(submission, assignment))


RIGHT = {
    "the later helper has a helper": [
        *(TWICE + DOUBLE, CHECK_2),
        *(device(3) + kernel("scaled(a[i])") + TRIPLE, CHECK_3),
    ],
    "a last cell checks all": [TWICE + DOUBLE, CHECK_2, THRICE + TRIPLE, CHECK_2 + CHECK_3],
    "a last cell prints all": [TWICE, DOUBLE, THRICE, TRIPLE, "print(my_double, my_triple)"],
    "helpers below": [DOUBLE, TWICE, TRIPLE, THRICE, WRONG, "my_double, my_triple"],
    "device functions": [
        *(device(2), kernel("scaled(a[i])"), DOUBLE, CHECK_2),
        *(device(3), kernel("scaled(a[i])"), TRIPLE, CHECK_3, CHECK_2),
    ],
    "constants": [
        *("K, THREADS = 2, 32", kernel("K * a[i]", "first")),
        *(program("my_double", "first[a.size // 32 + 1, THREADS]"), CHECK_2),
        *("K, THREADS = 3, 8", kernel("K * a[i]", "second")),
        *(program("my_triple", "second[a.size // 8 + 1, THREADS]"), CHECK_2 + CHECK_3),
    ],
    "a constant below": ["K = 5", kernel("K * a[i]") + DOUBLE, "K = 2", THRICE + TRIPLE],
    "fixed later": [WRONG + DOUBLE, CHECK_2, TWICE, THRICE + TRIPLE, CHECK_3],
    "fixed in place": [
        "B = [1]\n" + TWICE + program("my_double", "kernel[a.size // 32 + 1, B[0]]"),
        *(CHECK_2, "B[0] = 32", CHECK_2, THRICE + TRIPLE, CHECK_2),
    ],
    "one cell": [TWICE + DOUBLE + CHECK_2 + THRICE + TRIPLE + CHECK_3 + CHECK_2 + "del kernel"],
    "one other name for both": [
        *(TWICE + program("solve"), check("double", "solve")),
        *(THRICE + program("solve"), check("triple", "solve"), "solve"),
    ],
    "a later attempt that does not compile": [TWICE + DOUBLE, THRICE + TRIPLE, DOUBLE + "oops ("],
    "files": [
        *(f"%%writefile two.py\n{IMPORTS}\n{TWICE}", "from two import *", DOUBLE, CHECK_2),
        *("from three import kernel", TRIPLE, CHECK_2 + CHECK_3),
    ],
}


@pytest.mark.parametrize("layout", RIGHT)
def test_a_reused_name_costs_no_mark(assignment, layout):
    result = grade(assignment, *RIGHT[layout], files={"three.py": f"{IMPORTS}\n{THRICE}".encode()})
    assert result.passed == ["double", "triple"], result.verdicts
    assert not result.incidents or "compile" in layout


@pytest.mark.parametrize(
    "sources",
    [
        [WRONG + DOUBLE, CHECK_2, THRICE + TRIPLE, CHECK_2 + CHECK_3],
        [WRONG, DOUBLE, THRICE, TRIPLE, "my_double"],
        [TRIPLE, THRICE, TASK, DOUBLE, WRONG, TASK, kernel("a[i]")],
        [WRONG + DOUBLE + CHECK_2 + THRICE + TRIPLE],
        [TWICE + DOUBLE, WRONG, CHECK_2, THRICE + TRIPLE],
        [TWICE + DOUBLE + CHECK_2, THRICE + TRIPLE, CHECK_3, WRONG + DOUBLE],
        [TWICE + DOUBLE + CHECK_2 + WRONG + DOUBLE, THRICE + TRIPLE],
    ],
)
def test_a_wrong_answer_gains_nothing_and_is_told_of_its_own_helper(assignment, sources):
    result = grade(assignment, *sources)
    assert (result.passed, result.score) == (["triple"], 1)
    assert "is 777.0" in result.verdicts["double"].message


def test_only_an_answer_that_has_failed_is_checked_again(assignment, tmp_path):
    def calls(*later):
        log = tmp_path / f"{len(later)}.txt"
        counted = DOUBLE.replace(":\n", f":\n    print(file=open({str(log)!r}, 'a'))\n", 1)
        assert "double" in grade(assignment, TWICE + counted, *later).passed
        return len(log.read_text())

    assert calls() == calls(TWICE, TWICE, "my_double")


def test_an_answer_that_hangs_is_not_retried_until_the_notebooks_time_is_up(assignment):
    hasty = replace(assignment, limits=Limits(2, 14, min_check_seconds=2))
    hangs = "import time\ndef my_double(a):\n    time.sleep(pause)"
    assert grade(hasty, hangs, *["pause = 60"] * 9, THRICE + TRIPLE).passed == ["triple"]


def test_an_exam_is_recognized_and_marked(assignment):
    exam = {k: v for k, v in handed_out(assignment).items() if not k.startswith("check")}
    solved = exam | {"answer-1": TWICE + DOUBLE, "answer-3": THRICE + TRIPLE}
    for sources, attempted in ((exam, False), (solved, True)):
        cells = [analyze(*each) for each in numbered(sources.values()).items()]
        assert plan.recognize_chapters(cells, assignment.exercises) == assignment.chapters
        assert plan.is_attempted(cells, assignment.exercises) == attempted
        result = grade(assignment, *sources.values(), exam=True)
        assert (result.score, result.incidents) == (2 * attempted, [])
        why = result.verdicts["why"]
        assert (why.points, why.summary) == (0, "not solved yet")


def written(assignment, *sources):
    starters = handed_out(assignment)
    cells = starters["answer-1"], TASK, *sources, TASK, starters["answer-3"]
    return grade(assignment, *cells, exam=True).verdicts["why"]


@pytest.mark.parametrize("text", ["Each warp takes \\frac{1}{2}.\n\nÉ <b>", "word " * 3000 + "end"])
def test_a_written_answer_arrives_whole(assignment, text):
    verdict = written(assignment, f'my_why = r"""\n{text}\n"""')
    assert (verdict.points, verdict.text) == (None, text)
    assert ("15,003 characters" in verdict.summary) == (len(text) > 10_000)


def test_a_text_that_a_program_made_too_long_says_where_it_was_cut(assignment):
    verdict = written(assignment, "my_why = 'x' * 3_000_000")
    assert "[2,000,000 more characters are left out]" in verdict.text


@pytest.mark.parametrize(
    "sources",
    [
        ['my_why = r"""It is "coalesced""""'],
        ['my_why = r"""Say """coalesced""" here"""'],
        ['my_why = r"""Use """ # for coalesced """'],
        ["my_why = It is coalesced, isn't it"],
        ["my_why = coalesced"],
        [f"{BLANK}\n# It is coalesced."],
        [BLANK, "It is coalesced."],
        ["It is coalesced."],
        ["Is it coalesced?"],
        ['"""It is coalesced."""'],
        ['my_why = "coalesced"', 'my_why = ""'],
    ],
)
def test_text_that_python_does_not_take_still_reaches_the_teacher(assignment, sources):
    verdict = written(assignment, *sources)
    assert verdict.points is None
    assert next(source for source in sources if "coalesced" in source) in verdict.text


def test_so_does_text_after_the_notebooks_time_is_up(assignment):
    hasty = replace(assignment, limits=Limits(notebook_seconds=1))
    verdict = written(hasty, "while True: pass", 'my_why = "It is coalesced."')
    assert verdict.points is None and "It is coalesced." in verdict.text


def test_a_written_answer_with_no_code_cell_may_be_in_a_text_cell(assignment):
    verdict = written(assignment, TASK)
    assert verdict.points is None and "text cell" in verdict.summary and "text cell" in verdict.text


@pytest.mark.parametrize(
    "cells",
    [
        [("code", BLANK), ("markdown", "It is coalesced."), ("markdown", "## 9. Next (1 point)")],
        [("markdown", "## 2. Why? (2 points)"), ("raw", "It is coalesced."), ("code", BLANK)],
        [("code", "my_double = my_triple = 1"), ("markdown", "my_why = It is coalesced.")],
    ],
)
def test_an_answer_in_a_text_cell_reaches_the_teacher(assignment, cells, tmp_path):
    notebook = {"cells": [{"cell_type": kind, "source": source} for kind, source in cells]}
    (tmp_path / "ana.ipynb").write_text(json.dumps(notebook))
    (submission,), _ = submissions.find(tmp_path, assignment)
    verdict = asyncio.run(runner.grade(submission, assignment)).verdicts["why"]
    assert verdict.points is None and verdict.text.endswith("It is coalesced.")
    assert "point" not in verdict.text
