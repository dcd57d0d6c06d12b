"""The kernel language, where Python itself says what the answer is."""

import language_cases
import pytest

from firstkernel import cuda, emulator, errors

pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size")


def run(body, before=""):
    return language_cases.run(cuda, language_cases.module(body + "\n", before))


@pytest.mark.parametrize(
    "test",
    [
        "i in range(5)",
        "i not in range(3, 50, 7)",
        "i - 9 in range(40, -5, -3)",
        "7 in range(i % 9, i, i % 3 + 1)",
        "i / 4 in range(2, 9)",
    ],
)
def test_in_range(test):
    assert run(f"out[i, 0] = {test}")[:, 0].tolist() == [eval(test, {"i": i}) for i in range(64)]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("out[0, 0] = helper(1)", errors.UnsupportedError),
        ("for k in numba.prange(2): pass", errors.CompileError),
        ("for k in numba.literal_unroll((1, 2.5)): pass", errors.CompileError),
    ],
)
def test_numbas_own_helpers_are_refused_truly(line, error):
    pytest.importorskip("numba")
    before = "import numba\n@numba.extending.register_jitable\ndef helper(x):\n    return x\n"
    with pytest.raises(error) as caught:
        language_cases.run(emulator.cuda, language_cases.module(line + "\n", before))
    assert "on a GPU" not in str(caught.value)


def test_long_expressions_are_not_nested_too_deeply():
    chain = " or ".join(f"i == {3 * n}" for n in range(256))
    body = f"out[i, 0] = {chain}\nout[i, 1] = i in MANY\nout[i, 2] = sum(MANY) + max(MANY)\n"
    text = language_cases.module(body, "MANY = tuple(range(0, 900, 3))\n")
    expected = [[i % 3 == 0, i % 3 == 0, 134_550 + 897, 0] for i in range(64)]
    assert language_cases.run(emulator.cuda, text).tolist() == expected


def test_a_computed_tuple_is_spread_whatever_its_first_item(capsys):
    before = "@cuda.jit(device=True)\ndef labelled(i):\n    return 'i is', i\n"
    before += "@cuda.jit(device=True)\ndef operands(i):\n    return -1, i, 1\n"
    body = "out[i, 0] = cuda.shfl_xor_sync(*operands(i))\nif i == 5:\n    print(*labelled(i))\n"
    out = language_cases.run(emulator.cuda, language_cases.module(body, before))
    assert out[:, 0].tolist() == [i ^ 1 for i in range(64)]
    assert capsys.readouterr().out == "i is 5\n"
