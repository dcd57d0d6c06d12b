"""How a spec turns a size into a case."""

import numpy as np
import pytest

from firstkernel.emulator import cuda
from firstkernel.judging.inputs import Size
from firstkernel.judging.kernels import KernelSpec
from firstkernel.judging.launching import KernelCase, poison
from firstkernel.judging.questions import PredictionSpec, Question
from firstkernel.judging.result import Mistake


def scaling(*sizes, **options):
    return KernelSpec(
        sizes=sizes,
        inputs=lambda size, factor=2: {"a": size.array(0), "factor": factor, "n": size.n},
        reference=lambda a, factor, n: factor * a[:n].astype(np.float64),
        **options,
    )


@cuda.jit
def always_doubles(out, a, factor, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = 2 * a[i]


def test_a_size_overrides_options_and_gives_parameters():
    spec = scaling(block=4, budget=lambda grid, factor: {"sectors": grid * factor})
    plain, special = KernelCase(spec, Size(9)), KernelCase(spec, Size(9, block=2, factor=3))
    assert (plain.grid, plain.block, plain.option("budget")) == (3, 4, {"sectors": 6})
    assert (special.grid, special.block, special.option("budget")) == (5, 2, {"sectors": 15})


def test_the_output_comes_first_with_the_padding_and_the_inputs_precision():
    case = KernelCase(scaling(), Size(5, padding=2))
    name, out = next(iter(case.arguments.items()))
    assert (name, out.shape, out.dtype, case.expected.shape) == ("out", (7,), np.float32, (5,))


@pytest.mark.parametrize("dtype", [np.float16, np.complex64, np.int8, np.uint64, bool])
def test_no_element_of_a_poisoned_output_is_right(dtype):
    expected = np.array([[0, 1, 1], [1, 0, 1]], dtype).T
    out = poison(expected, padding=1)
    assert (out.shape, out.dtype) == ((4, 2), expected.dtype)
    assert (out[:3] != expected).all()


def test_a_known_mistake_gets_its_advice_and_any_other_the_hint():
    for doubling, advice in ((lambda a: 2 * a, "That doubles."), (lambda a: a, "Use factor.")):
        spec = scaling(
            Size(5, factor=3), known_mistakes={"That doubles.": doubling}, hint="Use factor."
        )
        with pytest.raises(Mistake, match=f"{advice}$"):
            spec.check(always_doubles)


def test_slow_sizes_follow_the_extra_check_and_hidden_ones_come_last():
    def rejects(launches):
        raise Mistake(f"Rejected after {len(launches)}.")

    options = {
        "extra_check": rejects,
        "slow_sizes": lambda launches: [Size(6, factor=3)],
        "hidden": [Size(7, factor=3)],
    }
    for option, words in zip(list(options), ("after 1", "n = 6", "hidden case 1"), strict=True):
        with pytest.raises(Mistake, match=words):
            scaling(Size(5), **options).check(always_doubles)
        del options[option]


@pytest.mark.parametrize(("dtype", "passes"), [(np.float64, True), (np.int64, False)])
def test_only_floats_get_a_tolerance_by_default(dtype, passes):
    expected = np.array([10**9], dtype)
    case = KernelCase(KernelSpec(sizes=(), reference=lambda: expected), Size(1))
    assert (case.wrong_values("out", expected + 1, expected) == "") == passes


@pytest.mark.parametrize(
    ("right", "wanted"),
    [
        (1, "a number"),
        (True, "True or False"),
        ("c", "one of the letters"),
        ((1, 2), "a list of numbers"),
        ([(1, 2)], "a list of pairs"),
    ],
)
def test_the_right_answer_sets_a_questions_type(right, wanted):
    spec = PredictionSpec({"x": Question(right)}, "Right.")
    assert spec.check({"x": right}) == "Right."
    with pytest.raises(Mistake, match=f'"x" must be {wanted}'):
        spec.check({"x": object()})
