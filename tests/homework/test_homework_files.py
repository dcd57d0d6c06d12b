"""What teachers write, rightly and wrongly."""

import codecs

import pytest

from firstkernel.cli import main
from firstkernel.homework import handout, loading, verifying
from firstkernel.homework.task import HomeworkError

TOP = """import numpy as np
from firstkernel import cuda
from firstkernel.homework import *
"""
DOUBLE = """
@kernel_exercise(
    "Double",
    task="Double it.",
    inputs=lambda n, rng: {"a": rng.random(n, np.float32)},
    reference=lambda a: 2 * a,
    largest=40,
)
@cuda.jit
def double(out, a):
    i = cuda.grid(1)
    if i < a.size:
        out[i] = a[i] + a[i]
"""


def verified(tmp_path, text, encode=str.encode):
    (tmp_path / "hw.py").write_bytes(encode(TOP + text))
    homework = loading.from_file(tmp_path / "hw.py")
    verifying.verify(homework, lambda line: None)
    return homework


def changed(*pairs):
    text = DOUBLE
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def option(text):
    return changed("largest=40,", f"largest=40, {text},")


MISTAKES = {
    "line 5, exercise double: your own solution": changed("a[i] + a[i]", "a[i]"),
    "line 9, exercise double: NameError": changed("2 * a", "two * a"),
    "line 15: SyntaxError": changed("a.size:", "a.size"),
    "unexpected keyword argument 'point'": option("point=2"),
    "points is -1": option("points=-1"),
    "hints is 3": option("hints=3"),
    "a size is 0": option("sizes=[0]"),
    "the inputs are \\(b\\)": changed('{"a"', '{"b"'),
    "`reference` takes x": changed("lambda a: 2 * a", "lambda x: 2 * x"),
    "inputs is a function of \\(n\\)": changed("lambda n, rng:", "lambda n:"),
    "the reference returns None": changed("2 * a", "None"),
    "holds NaN": changed("2 * a", "np.sqrt(a - 2)"),
    "differ from one run": changed("rng.random(n, np.float32)", "np.random.rand(n)"),
    "no count named 'sector'": option('block=32, sizes=[32], budget={"sector": 9}'),
    "the budget is 1\\.": option('block=32, sizes=[32], budget={"sectors": 1}'),
    "a budget is for the cases in `sizes`": option('block=32, budget={"sectors": 9}'),
    "2,?048": option("block=2048"),
    "an earlier exercise has that name": DOUBLE * 2,
    "the name score is taken": changed("def double", "def score"),
    "it has no solution": DOUBLE.partition("@cuda")[0].replace("@", ""),
    "sets no exercise": "",
    "SystemExit": "raise SystemExit(0)",
    "the starter has no my_double": option('starter="x = 1"'),
    "the starter already passes": (
        "@cuda.jit\ndef start(out, a):\n    i = cuda.grid(1)\n"
        "    if i < a.size: out[i] = 2 * a[i]\n" + option("starter=start")
    ),
    "would put the solution of double in the handout": (
        "def run(a):\n    out = a.copy()\n    double[a.size, 1](out, a)\n    return out\n"
        + changed("lambda a: 2 * a", "run")
    ),
    "its whole solution stands in": option(
        'hints=["i = cuda.grid(1)\\nif i < a.size:\\n  out[i] = a[i] + a[i]"]'
    ),
    "can't be copied into the handout": (
        "def times(k):\n    return lambda a: k * a\n" + changed("lambda a: 2 * a", "times(2)")
    ),
    "your module neighbor": "import neighbor\n" + changed("2 * a", "neighbor.TWO * a"),
    "do not run outside your folder": (
        "TWO = len(open('neighbor.py').read(2))\n" + changed("2 * a", "TWO * a")
    ),
    "points is {'right': 1}": option('points={"right": 1}'),
    "for each of 'x', 'y'": 'prediction("p", "P", task="?", answers=dict(x=1, y=2), points={})',
    "awkward is \\['odd'\\]": option('awkward=["odd"]'),
    "check is a function of \\(a\\)": option("check=lambda a: True"),
    "what `check` returns is None": option("check=lambda result: None"),
    "nothing gives the shape of out": changed(
        "reference=lambda a: 2 * a", "check=lambda result: 1"
    ),
    "an array for each output parameter": changed("lambda a: 2 * a", "lambda a: {'b': 2 * a}"),
    "p: your own solution": 'prediction("p", "P", task="?", answers={"x": "sealed:text:0"})',
    "the answer 'x' is None": 'prediction("p", "P", task="?", answers={"x": None})',
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistake_is_named(tmp_path, said):
    (tmp_path / "neighbor.py").write_text("TWO = 2")
    with pytest.raises(HomeworkError, match=said):
        verified(tmp_path, MISTAKES[said])


def test_a_syntax_error_in_an_imported_file_is_placed_in_that_file(tmp_path):
    (tmp_path / "broken_helper.py").write_text("\n" * 40 + "def (")
    with pytest.raises(HomeworkError, match=r"hw.py, line 4: .*broken_helper.py, line 41"):
        verified(tmp_path, "import broken_helper\n" + DOUBLE)


def test_the_grader_blames_the_teacher_and_marks_nobody(tmp_path, capsys):
    (tmp_path / "hw.py").write_text(TOP + changed("a[i] + a[i]", "a[i]"))
    out = tmp_path / "marks.csv"
    arguments = [str(tmp_path), "--exercises", str(tmp_path / "hw.py"), "--out", str(out)]
    assert main(["grade", *arguments]) == 2
    assert "the mistake is in your file. hw.py, line 5" in capsys.readouterr().err
    assert not out.exists()


def test_a_file_saved_on_windows_gives_the_same_handout(tmp_path):
    text = changed("Double it.", "Doublé \\\\ '''")
    clean = handout.notebook(verified(tmp_path, text))
    saved = verified(tmp_path, text, lambda t: codecs.BOM_UTF8 + t.replace("\n", "\r\n").encode())
    assert handout.notebook(saved) == clean
    with pytest.raises(HomeworkError, match="save it as UTF-8"):
        verified(tmp_path, text, lambda t: t.encode("utf-16"))


KINDS = {
    "the decorators the other way round": "@cuda.jit" + changed("@cuda.jit\n", ""),
    "one name for two references": "".join(
        f"def right(a):\n    return {k} * a\n"
        + changed(
            "lambda a: 2 * a",
            "right",
            "def double",
            f"def times_{k}",
            "a[i] +",
            f"{k - 1} * a[i] +",
        )
        for k in (2, 3)
    ),
    "inputs named as the checker's own values": """
@kernel_exercise("Names", task="Add.", largest=40, hidden=[9], block=8, sizes=[16],
    inputs=lambda n, rng: {"size": rng.random(n, np.float32), "expected": 2, "block": 3},
    reference=lambda size, expected, block: size + expected + block,
    budget=lambda size: {"sectors": size.size})
@cuda.jit
def names(arguments, size, expected, block):
    i = cuda.grid(1)
    if i < size.size:
        arguments[i] = size[i] + expected + block
""",
    "booleans": changed("2 * a", "a > 0.5", "a[i] + a[i]", "a[i] > 0.5"),
    "in place": changed("(out, a)", "(a)", "out[i]", "a[i]"),
    "integers": changed("rng.random(n, np.float32)", "rng.integers(9, size=n, dtype=np.int16)"),
    "a window": changed(
        *("2 * a", "a[1:] - a[:-1]", "a[i] + a[i]", "a[i + 1] - a[i]"),
        *("i < a.size", "i < out.size", "largest=40", "smallest=2, largest=40"),
    ),
    "a sum for each block": """
@kernel_exercise("Sums", task="Sum each 64.", block=64, largest=300,
    inputs=lambda n, rng: {"a": rng.standard_normal(n, np.float32)},
    reference=lambda a: np.add.reduceat(a.astype(float), np.arange(0, a.size, 64)))
@cuda.jit
def sums(out, a):
    tile = cuda.shared.array(64, np.float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile[t] = a[i] if i < a.size else 0
    cuda.syncthreads()
    if t == 0:
        out[cuda.blockIdx.x] = 0
        for k in range(64):
            out[cuda.blockIdx.x] += tile[k]
""",
    "a block for each row": """
@kernel_exercise("Rows", task="Reverse each row.", block=8, grid=lambda a: len(a), largest=40,
    inputs=lambda h, w, rng: {"a": rng.random((h, w), np.float32)}, reference=lambda a: a[:, ::-1])
@cuda.jit
def rows(out, a):
    for x in range(cuda.threadIdx.x, a.shape[1], 8):
        out[cuda.blockIdx.x, x] = a[cuda.blockIdx.x, a.shape[1] - 1 - x]
""",
    "a program that returns a number": """
@cuda.jit
def add_up(total, a):
    i = cuda.grid(1)
    if i < a.size:
        cuda.atomic.add(total, 0, a[i])

@program_exercise("Total", task="Sum it.", largest=300,
    inputs=lambda n, rng: {"a": rng.random(n, np.float32)}, reference=lambda a: a.sum())
def total(a):
    d_total = cuda.to_device(np.zeros(1, np.float32))
    add_up[a.size // 32 + 1, 32](d_total, cuda.to_device(a))
    return float(d_total.copy_to_host()[0])
""",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_of_exercise_can_be_set(tmp_path, kind):
    assert b"my_" in handout.notebook(verified(tmp_path, KINDS[kind]))


def test_a_product_256_a_side_is_within_the_limits_and_they_can_be_set(tmp_path):
    text = """
@kernel_exercise("Product", task="a @ b", block=(16, 16), sizes=[256], largest=1,
    inputs=lambda n, rng: {x: rng.standard_normal((n, n), np.float32) for x in "ab"},
    reference=lambda a, b: a @ b)
@cuda.jit
def product(out, a, b):
    x, y = cuda.grid(2)
    if x < len(a) and y < len(a):
        total = np.float32(0)
        for k in range(len(a)):
            total += a[y, k] * b[k, x]
        out[y, x] = total
"""
    assert verified(tmp_path, text).tasks
    with pytest.raises(HomeworkError, match="went round its loops"):
        verified(tmp_path, text.replace("largest=1", "largest=1, rounds=20"))


def test_predictions_in_any_fair_spelling(tmp_path):
    answers = '{"ms": 1 / 3, "which": "B", "order": [0, 2], "safe": False}'
    homework = verified(tmp_path, f'prediction("p", "P", task="?", answers={answers})')
    check = homework.exercises().items[0].check
    right = {"ms": 0.333, "which": " (b)", "order": range(0, 3, 2), "safe": "no"}
    assert check(right)
    for key, wrong in {"ms": 0.3, "which": "a", "order": [2, 0], "safe": True}.items():
        assert check(right | {key: wrong}).message.startswith(f'"{key}" is not')


def test_each_field_of_a_prediction_can_earn_its_own_points(tmp_path):
    options = 'answers={"x": 1, "y": True, "z": 3}, points={"x": 1, "y": 3, "z": 4}'
    check = (
        verified(tmp_path, f'prediction("p", "P", task="?", {options})').exercises().items[0].check
    )
    answers = [{"x": 0, "y": True, "z": 3}, {"x": 1, "y": "?"}, {"x": None, "y": None, "z": 3}, [1]]
    assert [check(answer)._credit for answer in answers] == [7 / 8, 1 / 8, 4 / 8, 0]
    assert check(answers[0]).message == '"x" is not 0.\nYou get the points for "y" and "z".'
