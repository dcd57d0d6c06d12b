"""The runtime's quick ways, against NumPy or against its general way."""

import random

import language_cases
import numpy as np
import pytest
import snippets

from firstkernel import errors
from firstkernel.emulator import cuda
from firstkernel.emulator.runtime import blocks, collectives
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.settings import override_settings

pytestmark = pytest.mark.filterwarnings("error")


def run(body):
    return language_cases.run(cuda, language_cases.module(body + "\n"))


def kernel(parameters, body):
    text = f"import numpy as np\n@cuda.jit\ndef kernel({parameters}):\n"
    return snippets.load(text + "".join(f"    {line}\n" for line in body), cuda)["kernel"]


def index_expression(rng, depth):
    if not depth:
        return rng.choice(("i", "j", "k", "k", "2", "-1", "cuda.threadIdx.x"))
    left, right = (index_expression(rng, rng.randrange(depth)) for _ in "lr")
    return f"({left} {rng.choice('+-*')} {right})"


@pytest.mark.parametrize("seed", range(40))
def test_an_index_that_is_not_added_up_finds_the_same_element(seed):
    index = index_expression(random.Random(seed), 3)
    i, k = np.arange(8)[:, None], np.arange(3)
    names = {"i": i, "j": i * 5 % 8, "k": k, "t": i % 4}
    expected = np.broadcast_to(eval(index.replace("cuda.threadIdx.x", "t"), names), (8, 3))
    low, size = int(expected.min()), int(np.ptp(expected)) + 1
    body = ["i = cuda.grid(1)", "j = i * 5 % 8", "for k in range(3):"]
    gather = kernel("out, a, low", [*body, f"    out[i, k] = a[{index} - low]"])
    out = np.zeros((8, 3), np.int64)
    gather[2, 4](out, np.arange(size) + low, low)
    assert out.tolist() == expected.tolist()
    with pytest.raises(errors.OutOfBoundsError, match=rf"a\[{size}\]"):
        gather[2, 4](out, np.arange(size), low - 1)
    with pytest.warns(errors.KernelWarning, match="negative index -1"):
        gather[2, 4](out, np.arange(size), low + 1)


def test_huge_terms_that_cancel_are_an_ordinary_index():
    out = run("big = i + (1 << 62)\nout[i, 0] = m[big % 4 + (1 << 62) - (1 << 62), 1] * 7")
    assert out[:5, 0].round().tolist() == [1, 9, 17, 25, 1]
    out = run("big = i % 4 + (1 << 62)\nout[i, 0] = m[big - (1 << 62), 1] * 7")
    assert out[:5, 0].round().tolist() == [1, 9, 17, 25, 1]


def local_statement(rng):
    places = ["a[0, 1]", "a[1, 1]", "a[1, -1]", "a[k, 0]", "a[i % 2, 1]", "a[1][k]", "row[1]"]
    places += ["a[k, k]", "a[k, odd]", "row[k]", "a[one, k]", "a[back, k]"]
    target, source = rng.choice(places), rng.choice([*places, "i", "k"])
    guard = rng.choice(("", "", "", "if i % 3: ", "if k: ", "if i == 5: "))
    return f"    {guard}{target} {rng.choice(('=', '+='))} {source} + 1"


@pytest.mark.parametrize("seed", range(30))
def test_a_local_array_holds_the_same_with_and_without_an_observer(seed):
    rng = random.Random(seed)
    body = ["i = cuda.grid(1)", "a = cuda.local.array((2, 2), np.int64)", "row = a[1]"]
    body += ["odd, one, back = i % 2, np.uint8(1), -1"]
    body += [f"a[{cell // 2}, {cell % 2}] = {cell}" for cell in range(4)]
    body += ["for k in range(2):", *(local_statement(rng) for _ in range(8))]
    body += ["for k in range(4):", "    out[i, k] = a[k // 2, k % 2]"]
    shuffled, (quick, watched) = kernel("out", body), np.zeros((2, 8, 4), np.int64)
    shuffled[2, 4](quick)
    with override_settings(observers=(Observer(),)):
        shuffled[2, 4](watched)
    assert quick.tolist() == watched.tolist()


def test_a_local_array_that_is_declared_again_is_garbage_again():
    body = "for k in range(2):\n    a = cuda.local.array(1, np.int8)\n    if k:\n"
    with pytest.raises(errors.UninitializedError):
        run(body + "        out[i, 0] = a[0]\n    a[0] = 1")


@pytest.mark.parametrize("guard", ["count", "i >= 32"])
@pytest.mark.parametrize(
    "call",
    [
        *(
            f"shfl{kind}_sync(-1, n[i], {by})"
            for kind in ("", "_up", "_down", "_xor")
            for by in ("5", "n[i]")
        ),
        *(f"{kind}_sync(-1, n[i] > 0 or i > 31)" for kind in ("all", "any", "eq", "ballot")),
    ],
)
def test_whole_warps_meet_as_any_lanes_do(call, guard, monkeypatch):
    body = f"if {guard}:\n    out[i, 0] = cuda.{call}"
    quick = run(body)
    monkeypatch.setattr(collectives, "_is_whole_warps", lambda group: False)
    assert quick.tolist() == run(body).tolist()


@pytest.mark.parametrize("size", [128, 1 << 20])
def test_a_faulty_launch_leaves_just_the_earlier_elements_written(size):
    body = ["i = cuda.grid(1)", "a[i + 30] = 1", "a[i * 7 % 64] = 1", "a[a.size * last] = 1"]
    d_a, copy = cuda.device_array(size), kernel("out, a, at", ["out[0] = a[at]"])
    d_a[40:50] = 0
    with pytest.raises(errors.KernelBugError):
        kernel("a, last", body)[1, 64](d_a, 1)
    copy[1, 1](np.zeros(1), d_a, 45)
    for at in (0, 39, 50, 93):
        with pytest.raises(errors.UninitializedError):
            copy[1, 1](np.zeros(1), d_a, at)


def test_an_array_written_piece_by_piece_keeps_its_last_gap():
    d_a, write = cuda.device_array(8), kernel("a, at", ["a[at] = 1"])
    read = kernel("out, a", ["out[cuda.grid(1)] = a[cuda.grid(1)]"])
    for at in (0, 1, 2, 3, 5, 6, 7):
        write[1, 1](d_a, at)
    d_a[1:2].copy_to_device(cuda.device_array(1))
    write[1, 1](d_a, 4)
    with pytest.raises(errors.UninitializedError, match=r"a\[1\]"):
        read[1, 8](np.zeros(8), d_a)


class Batches(Observer):
    def __init__(self):
        self.blocks = []

    def batch_started(self, started):
        self.blocks.append(started.block_count)


def test_batches_widen_for_a_loop_of_few_lanes_and_races_between_them_are_found():
    body = ["if cuda.threadIdx.x == 0:", "    for k in range(200):"]
    count = kernel("out, wrap", [*body, "        out[cuda.blockIdx.x % wrap] += 1"])
    out, batches = np.zeros(100), Batches()
    with override_settings(observers=(batches,)):
        count[100, 1024](out, 100)
    assert (batches.blocks, set(out)) == ([32, 68], {200})
    with pytest.raises(errors.RaceError, match="(?s)block 0, thread 0.*block 99, thread 0"):
        count[100, 1024](out, 99)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_remainders_by_one_number_are_pythons(dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.min + 1, 0, 5, limits.max - 1, limits.max], dtype)
    remainders = kernel("out, a, b", ["out[cuda.grid(1)] = a[cuda.grid(1)] % b"])
    for b in (1, 3, 32, limits.max, limits.min or 7):
        remainders[1, 6](out := np.zeros_like(a), a, dtype(b))
        assert out.tolist() == [number % b for number in a.tolist()]


def test_lanes_may_be_counted_in_32_bits_as_in_a_browser(monkeypatch):
    monkeypatch.setattr(np, "intp", np.int32)
    monkeypatch.setattr(blocks, "_layout", blocks._BlockLayout)
    shared = "s = cuda.shared.array(32, np.int64)\nt = cuda.threadIdx.x\ns[t] = i << 40\n"
    halves = "cuda.syncwarp(0xFFFF if t < 16 else 0xFFFF0000)\n"
    assert run(shared + halves + "out[i, 0] = s[t ^ 15]")[32, 0] == 47 << 40
    with pytest.raises(errors.RaceError, match="(?s)block 0, thread 31.*block 0, thread 0"):
        run(shared + halves + "out[i, 0] = s[31 - t]")
    with pytest.raises(errors.OutOfBoundsError, match=r"f\[4294967296\]"):
        run("out[i, 0] = f[i << 32]")
