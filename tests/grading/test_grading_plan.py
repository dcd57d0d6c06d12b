import pytest

from firstkernel.course import exercises
from firstkernel.grading import modules, plan
from firstkernel.grading.cells import analyze

COURSE = exercises()


def notebook(*sources):
    return [analyze(number, source) for number, source in enumerate(sources, start=1)]


@pytest.mark.parametrize(
    ("sources", "chapters"),
    [
        (["def my_fill_squares(out, n): pass"], (3,)),
        (["%%time\ndef my_fill_squares(out, n): pass"], (3,)),
        (["def my_fill_squares(out, n) oops"], (3,)),
        (["exercise('vector_add').check(add)"], (4,)),
        (["my_fill_squares = my_reverse_array = my_vector_add = 1"], (3,)),
        (["my_fill_squares = my_reverse_array = my_vector_add = my_missing_tail = 1"], (3, 4)),
        (["# my_vector_add = 1\nprint('my_vector_add')"], ()),
        (["my_fill_squares = my_reverse_array = 1", "exercise('vector_add').check(f)"], (3, 4)),
        ([], ()),
    ],
)
def test_the_chapter_is_told_from_the_code(sources, chapters):
    assert plan.recognize_chapters(notebook(*sources), COURSE) == chapters


def test_only_the_course_cells_that_the_student_needs_are_run(monkeypatch):
    course = [
        "import numpy as np",
        "import matplotlib",
        "table = np.zeros(3)",
        "table[0] = size",
        "def helper(): return table",
        "out = helper() + np.ones(10**9)",
        "size = 3",
        "def my_missing_tail(): pass",
        "exercise('vector_add').check(my_vector_add)",
    ]
    monkeypatch.setattr(plan, "_course_cells", lambda _: dict.fromkeys(course, False))
    cells = notebook(*course, "def my_vector_add(out): out[0] = helper()", "print('mine')")
    assert [cell.number for cell in plan.cells_to_run(cells, COURSE)] == [1, 3, 4, 5, 7, 8, 10, 11]


def test_a_demonstration_is_left_out_of_a_cell_whose_import_is_needed(monkeypatch):
    course = "import numpy as np\nimport slow\n@np.vectorize\ndef f(x): return x\nslow.show(f)"
    monkeypatch.setattr(plan, "_course_cells", lambda _: {course: False})
    chosen = plan.cells_to_run(notebook(course, "my_vector_add = f"), COURSE)
    assert [(cell.number, cell.source) for cell in chosen] == [
        (1, "import numpy as np"),
        (1, "@np.vectorize\ndef f(x): return x"),
        (2, "my_vector_add = f"),
    ]


def question(*sources):
    return plan.answer_plans(notebook(*sources), (4,), COURSE)[0]


def test_an_answer_is_judged_before_a_later_cell_reuses_its_helpers_name():
    asked = question("step = 1", "def my_vector_add(): step", "my_missing_tail = step = 2", "x = 1")
    assert (asked.main_check, asked.check_after) == (2, {2, 3})


def test_the_names_of_a_students_own_tests_bring_no_further_checks():
    answer = "def my_vector_add(a): pass\nn = 3\nmy_vector_add(n)"
    asked = question(answer, "exercise('vector_add').check(my_vector_add)", "n = a = 4")
    assert asked.check_after == {2}


def test_a_later_change_to_the_answer_itself_decides():
    asked = question("my_vector_add = {}", "my_missing_tail = 1", "my_vector_add['k'] = 1")
    assert (asked.final_after, asked.main_check, asked.check_after) == (3, 3, {3})


def test_an_answer_waits_for_helpers_written_below_it():
    assert (
        question("def my_vector_add(): f()", "def f(): g()", "def g(): pass", "x = 1").main_check
        == 3
    )


def test_the_last_check_names_a_second_place_to_look():
    checks = ["exercise('vector_add').check(first)", "print(exercise('vector_add').check(add))"]
    assert question(*checks).expressions == ("my_vector_add", "add")


@pytest.mark.parametrize(
    ("source", "runnable"),
    [
        ("%pip install x\nimport x", "pass\nimport x"),
        ("if colab:\n    !pip3 install a \\\n b\nx = 1", "if colab:\n    pass\nx = 1"),
        ("!{sys.executable} -m pip install x", "pass"),
        ("!uv pip install x", "pass"),
        ("!pipeline\npip = 1", "!pipeline\npip = 1"),
    ],
)
def test_a_notebook_installs_nothing(source, runnable):
    assert analyze(1, source).runnable == runnable


@pytest.mark.parametrize(
    "check",
    [
        "exercise(name='vector_add').check(answer=add)",
        "task = firstkernel.exercise('vector_add')\ntask.check(add, strict=True)",
    ],
)
def test_an_added_check_counts_above_the_untouched_one(check):
    asked = question("def add(): pass", check, "exercise('vector_add').check(my_vector_add)")
    assert (asked.expressions, asked.cell.number) == (("my_vector_add", "add"), 1)


def test_a_chapter_without_its_exercises_is_still_recognized():
    lesson = [s for s in plan._chapter_cells(COURSE)[4] if "my_" not in s and "exercise" not in s]
    assert plan.recognize_chapters(notebook(*lesson), COURSE) == (4,)
    assert plan.recognize_chapters(notebook(*lesson[:2]), COURSE) == ()


def test_a_starter_below_the_answer_leaves_only_its_helpers(monkeypatch):
    starter = "def helper(): pass\ndef my_vector_add(): pass"
    monkeypatch.setattr(plan, "_course_cells", lambda _: {starter: False})
    cells = plan.without_superseded_starters(
        notebook(starter, "my_vector_add = 1", starter), COURSE
    )
    assert [cell.source for cell in cells] == [starter, "my_vector_add = 1", "def helper(): pass"]


def test_only_settings_that_are_safe_to_repeat_outlive_an_error():
    lines = ["a = input()", "b = 2", "c = b * 8", "d = a", "e = e + 1", "f = []", "f.append(1)"]
    cell = analyze(1, "\n".join([*lines, "g = 1", "g += 1", "my_x = {'k': -1}"]))
    assert cell.repeatable == ["b = 2", "c = b * 8", "my_x = {'k': -1}"]


@pytest.mark.parametrize("tidying", ["del my_vector_add", "del helper, my_vector_add\nx = 1"])
def test_an_answer_is_judged_before_it_is_deleted(tidying):
    asked = question("def helper(): pass", "def my_vector_add(): helper()", tidying)
    assert (asked.main_check, asked.cell.number, asked.replaced_cell) == (2, 2, None)


@pytest.mark.parametrize("taking", ["from k import my_vector_add", "from k import *", "%run k.py"])
def test_an_answer_in_a_file_is_set_by_the_cell_that_imports_it(taking):
    code = "def my_vector_add(): pass"
    for cells, files in (
        (notebook(f"%%writefile k.py\n{code}", taking, "x = 1"), {}),
        (notebook("x = 1", taking, f"%%writefile k.py\n{code}"), {}),
        (notebook("x = 1", taking), {"k.py": code.encode()}),
    ):
        cells = modules.resolve(cells, modules.written(cells) | files)
        asked = plan.answer_plans(cells, (4,), COURSE)[0]
        assert (asked.main_check, asked.cell.number, asked.replaced_cell) == (2, 2, None)
        assert code in asked.cell.imported_source


@pytest.mark.parametrize("name", ["../k.py", "/tmp/k.py", "a/../../k.py", "C:/k.py", "~/k.py"])
def test_the_grader_itself_writes_no_file_outside_the_notebooks_folder(name):
    assert modules.written(notebook(f"%%writefile {name}\nx = 1")) == {}


@pytest.mark.parametrize(
    ("above", "below", "attempted"),
    [
        ("n = 5", "", False),
        ("", "from firstkernel import cuda\nexercise('missing_tail').hint()", False),
        ("", "def helper(): return 1", True),
        ("", "from k import helper", True),
        ("", "exercise('missing_tail').check(mine)", True),
        ("my_missing_tail = 1", "", True),
        ("from k import *", "", True),
    ],
)
def test_an_attempt_is_told_from_play_with_the_lesson(monkeypatch, above, below, attempted):
    starter = "def helper(): pass\ndef my_missing_tail(): helper()"
    monkeypatch.setattr(plan, "_course_cells", lambda _: {starter: False})
    assert plan.is_attempted(notebook(above, starter, below), COURSE) == attempted
