"""Code that Python runs and `ast.unparse` can't write again, wherever we read a user's code."""

import ast

import pytest

from firstkernel.grading.cells import analyze
from firstkernel.homework import loading
from firstkernel.homework.excerpts import Excerpts
from firstkernel.homework.task import HomeworkError
from firstkernel.judging.starters import has_code
from firstkernel.notebook.fingerprint import fingerprint

# Python 3.11 fails on the first two, and every Python on the last.
EXPRESSIONS = {
    "a no-break space": "f\"{'\N{NO-BREAK SPACE}'.join(words)}\"",
    "a joined emoji": "f\"{'\N{WOMAN}\N{ZERO WIDTH JOINER}\N{ROCKET}' if words else ''}\"",
    "a long number": f"(words, 0x{'f' * 4000})",
}
pytestmark = pytest.mark.parametrize("expression", EXPRESSIONS.values(), ids=EXPRESSIONS)


@pytest.mark.parametrize("around", ["{}", "def show():\n    return {}", "[{} for _ in 'ab']"])
def test_the_grader_still_finds_a_cells_answer_and_its_check(expression, around):
    answer = "def my_sum(a):\n    return a"
    check = 'exercise("sum").check(my_sum)'
    cell = analyze(1, "\n".join([around.format(expression), answer, check]))
    assert "my_sum" in cell.binds and "words" in cell.uses
    assert cell.checks == {"sum": "my_sum"}
    assert answer in cell.definitions
    assert not cell.is_boilerplate


def test_an_edit_to_what_it_reads_is_noticed(expression):
    cells = [f"def show():\n    return {expression}", "show()"]
    before = fingerprint(["words = ['a']", *cells])
    assert before != fingerprint(["words = ['b']", *cells])


def test_an_answer_with_it_is_an_attempt(expression):
    assert has_code(loading.run(f"def answer(words):\n    {expression}", "<answer>")["answer"])


def test_a_teacher_is_told_the_line(expression):
    try:
        ast.unparse(ast.parse(expression))
    except ValueError:
        with pytest.raises(HomeworkError, match="hw.py, line 2: this Python can't write"):
            Excerpts(f"words = []\nshown = {expression}", "hw.py", [])
    else:
        pytest.skip("this Python can write it")
