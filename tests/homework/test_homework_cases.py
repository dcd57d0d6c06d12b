"""The cases and rules that a homework gets by default, and when it goes without them."""

import numpy as np
import pytest

from firstkernel.homework import handout, loading, verifying
from firstkernel.homework.awkward import POSSIBLE, AwkwardGenerator
from firstkernel.homework.task import HomeworkError
from firstkernel.judging.inputs import Size

MAXIMUM = """
import numpy as np
from firstkernel import cuda
from firstkernel.homework import program_exercise

@cuda.jit
def kernel(out, a):
    i = cuda.grid(1)
    if i < a.size:
        cuda.atomic.max(out, 0, a[i])

@program_exercise("Maximum", task="?", smallest=30, largest=300,
    inputs=lambda n, rng: {"a": rng.standard_normal(n, np.float32)}, reference=lambda a: a.max())
def maximum(a):
    out = np.full(1, -np.inf, np.float32)
    kernel[a.size // 32 + 1, 32](out, a)
    return out[0]
"""


def settle(*changes):
    """Return the verified homework's one task, its copy in a handout, and the notices."""
    text, said = MAXIMUM, []
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    homework = loading.from_text(text)
    verifying.verify(homework, said.append)
    copy = loading.from_text(handout.students_copy(homework))
    return homework.tasks[0], copy.tasks[0], said[:-1]


def task_with(inputs, reference):
    text = MAXIMUM.replace("rng.standard_normal(n, np.float32)", inputs)
    return loading.from_text(text.replace("a.max()", reference)).tasks[0]


def test_marking_has_fresh_cases_that_are_the_same_in_every_run_and_not_in_the_handout():
    def data(task, which):
        spec = task.spec()
        return [task.cases.generate(size)["a"] for size in getattr(spec, which)]

    (task, copy, said), (again, _, _) = settle(), settle("def maximum(a):", "def maximum(a):  # !")
    seen, fresh = data(copy, "sizes"), data(task, "hidden")
    assert said == [] and data(copy, "hidden") == []
    assert [a.tobytes() for a in seen] == [a.tobytes() for a in data(task, "sizes")]
    assert [a.tobytes() for a in fresh] == [a.tobytes() for a in data(again, "hidden")]
    assert not np.isin(np.concatenate(fresh), np.concatenate(seen)).any()
    sizes = {a.size for a in fresh}
    assert sizes - {a.size for a in seen} and sizes & {a.size for a in seen}
    assert min(sizes) >= 30 and max(sizes) <= 300


def test_a_task_with_only_its_own_sizes_gets_no_other():
    task, _, _ = settle("smallest=30, largest=300", "largest=0, sizes=[64]")
    spec = task.spec()
    assert {size.shape for size in (*spec.sizes, *spec.hidden)} == {(64,)} and spec.hidden


@pytest.mark.parametrize(
    ("changes", "dropped", "words"),
    [
        (("-np.inf", "0"), "low", 'fails on "low" values'),
        (("-np.inf", "a[:2].max()"), "idle host", "a part of the work on the host"),
        (
            ("if i < a.size:", "for i in range(a.size if i == 0 else 0):"),
            "shared work",
            "to single threads",
        ),
    ],
)
def test_a_default_check_that_the_solution_fails_is_left_out_with_a_notice(changes, dropped, words):
    task, copy, (notice,) = settle(*changes)
    assert words in notice
    assert set(settle()[1]._checks) - set(copy._checks) == {dropped}
    assert copy.spec().check(task.solution)


def test_values_that_the_teacher_asks_for_are_never_left_out():
    with pytest.raises(HomeworkError, match="your own solution does not pass"):
        settle("-np.inf", "-1e30", "largest=300", 'largest=300, awkward=["very low"]')
    _, copy, _ = settle("largest=300", "largest=300, awkward=[]")
    assert len(copy.spec().sizes) == len(copy.boundary_shapes())


@pytest.mark.parametrize(
    ("inputs", "reference", "kinds"),
    [
        ("rng.standard_normal(n)", "np.sort(a)", "low high ties zeros"),
        ("rng.standard_normal(n)", "a.argmax()", "low high zeros"),
        ("rng.integers(2**30, size=n)", "np.sort(a)", "low high ties"),
        ("rng.integers(2**30, size=n)", "np.argsort(a)", "low high"),
        ("rng.standard_normal(n)", "np.sign(a)", "low high ties"),
        ("rng.standard_normal(n)", "1 / a", "low high ties"),
        ("rng.random(n)", "np.log(a)", "low high ties"),
        ("rng.permutation(n)", "a", ""),
        ("np.arange(n)", "a", ""),
    ],
)
def test_awkward_values_are_left_out_where_the_result_would_be_unclear(inputs, reference, kinds):
    cases = task_with(inputs, reference).cases
    assert [
        kind for kind in POSSIBLE if cases.has_awkward(kind) and cases.is_clear_on(kind)
    ] == kinds.split()


@pytest.mark.parametrize("kind", POSSIBLE)
def test_awkward_values_stay_in_the_range_that_was_asked_for(kind):
    rng = AwkwardGenerator([0], kind)
    for low, high in ((3, 9), (-5, -1), (-2, 2), (np.arange(50), np.arange(50) + 2)):
        for values in (rng.integers(low, high, 50), rng.uniform(low, high, size=50)):
            assert ((low <= values) & (values < high)).all()
    assert sorted(rng.permutation(50)) == list(range(50))
    assert len(set(rng.choice(99, 50, replace=False))) == 50
    while len(set(rng.random(50))) < 50:
        pass


def test_a_sum_that_is_near_zero_by_chance_keeps_its_tolerance():
    cases = task_with("rng.standard_normal(n, np.float32)", "a.sum()").cases
    assert 1e-3 < cases.default_atol(np.float32([0.01]), Size(10_000), 0) < 3e-2


def test_the_teacher_is_told_of_values_that_need_a_rule():
    _, copy, (notice,) = settle(
        *("cuda.atomic.max(out, 0, a[i])", "cuda.atomic.add(out, 0, a[i] > 0)"),
        *("-np.inf", "0", "a.max()", "(a > 0).sum()"),
    )
    assert 'not tried on "zeros" values' in notice and "zeros" not in copy._checks


def test_a_fixed_grid_is_caught_even_where_the_result_is_one_sum():
    changes = ("atomic.max", "atomic.add", "-np.inf, np.float32", "0.0", "a.max()", "a.sum()")
    changes += ("smallest=30, largest=300,", "", "rng.standard_normal", "rng.random")
    text = MAXIMUM
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        text = text.replace(old, new)
    fixed = loading.from_text(text.replace("a.size // 32 + 1, 32", "1024, 256"))
    result = fixed.exercises().items[0].check(fixed.tasks[0].solution)
    assert result.message.startswith("Called with arrays of 294,913 elements:\nresult is ")
