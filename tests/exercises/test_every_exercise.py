"""For every exercise: the stub is unsolved, right answers pass, and wrong ones get told why."""

import numpy as np
import pytest
from exercise_sources import more_answers, solution, stub, verdict, wrong_answer

from firstkernel import backend
from firstkernel.exercises import catalog

NAMES = [item.name for item in catalog()]
every_exercise = pytest.mark.parametrize("name", NAMES)


def each_answer(kind):
    return [
        pytest.param(name, answer, id=f"{name}-{number}")
        for name in NAMES
        for number, answer in enumerate(more_answers(name)[kind])
    ]


@every_exercise
def test_the_stub_is_not_solved_yet(name):
    result = verdict(name, stub(name))
    assert (result.status, result.passed) == ("unsolved", False), result
    assert "not solved yet" in str(result)


@every_exercise
def test_the_solution_passes(name):
    result = verdict(name, solution(name))
    assert result.passed, result


def test_the_squares_do_not_overflow_where_the_default_integer_has_32_bits(monkeypatch):
    def arange_of_a_browser(*bounds, dtype=None):
        values = arange(*bounds, dtype=dtype)
        return values.astype(np.int32) if dtype is None and values.dtype.kind == "i" else values

    arange = np.arange
    monkeypatch.setattr(np, "arange", arange_of_a_browser)
    result = verdict("fill_squares", solution("fill_squares"))
    assert result.passed, result


@pytest.mark.parametrize(("name", "source"), each_answer("right"))
def test_another_right_answer_passes(name, source):
    result = verdict(name, source)
    assert result.passed, result


@pytest.mark.parametrize(("name", "answer"), each_answer("wrong"))
def test_a_wrong_answer_fails_with_the_fitting_message(name, answer):
    *edits, words = answer
    result = verdict(name, wrong_answer(name, *edits))
    assert result.status == "failed", result
    assert words in result.message, result
    assert "Traceback" not in result.message


@every_exercise
def test_there_are_enough_answers_to_try(name):
    assert len(more_answers(name)["right"]) >= 1
    assert len(more_answers(name)["wrong"]) >= 3


@pytest.mark.skipif(not backend.has_compiler(), reason="needs numba-cuda")
@pytest.mark.parametrize("name", [name for name in NAMES if "cuda." in solution(name)])
def test_numbas_cuda_and_the_emulators_get_the_same_words(name):
    *edits, _ = more_answers(name)["wrong"][0]
    for source in (solution(name), wrong_answer(name, *edits)):
        with_numba = verdict(name, source, "from numba import cuda")
        emulated = verdict(name, source, "from firstkernel.emulator import cuda")
        assert str(with_numba) == str(emulated)
