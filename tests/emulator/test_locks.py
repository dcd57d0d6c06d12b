"""Threads that wait for each other are refused, however that is spelled. Those that don't, run."""

import textwrap
from contextlib import nullcontext

import numpy as np
import pytest
import snippets

from firstkernel import errors
from firstkernel.emulator import cuda, unchecked
from firstkernel.emulator.runtime import launch
from firstkernel.emulator.settings import override_settings

pytestmark = pytest.mark.filterwarnings("error")

MODULE = """\
import numpy as np
atomic = cuda.atomic

@cuda.jit(device=True)
def try_lock(words):
    return atomic.cas(words, 0, 0, 1) == 0

@cuda.jit(device=True)
def lock(words):
    while not try_lock(words):
        pass

@cuda.jit(device=True)
def unlock(words):
    atomic.exch(words, 0, 0)

@cuda.jit(device=True)
def add_by_swapping(words, amount):
    old = words[0]
    while True:
        assumed = old
        old = atomic.cas(words, 0, assumed, assumed + amount)
        if old == assumed:
            return old

@cuda.jit
def kernel(m, out):
    i = cuda.grid(1)
    tries, done = 0, False
"""
WORK = "out[0] += 1"
RELEASE = "atomic.exch(m, 0, 0)"


def run(body):
    m, out = np.zeros((2, 128), np.int64)
    kernel = snippets.load(MODULE + textwrap.indent(body, "    "), cuda)["kernel"]
    with override_settings(step_budget=5000):
        kernel[2, 32](m, out)
    return m, out


def spin(head, inside="pass", release=RELEASE):
    return f"{head}:\n    {inside}\n{WORK}\n{release}"


def retry(test, release=RELEASE, head="while not done", leave="done = True"):
    return f"{head}:\n    if {test}:\n        {WORK}\n        {release}\n        {leave}"


TICKET = "ticket = atomic.add(m, 1, 1)\n"
LOCKS = [
    spin("while atomic.cas(m, 0, 0, 1) != 0"),
    spin("while atomic.compare_and_swap(m, 0, 1)", "tries += 1"),
    spin("while atomic.exch(m, 0, i + 1)", "atomic.add(out, 1, 1)"),
    spin("while atomic.or_(m, 0, 1) & 1", "out[i + 1] += 1"),
    spin("while atomic.max(m, 0, 1)", "tries += 1\n    for _ in range(tries): pass"),
    spin("while atomic.add(m, 0, 1)", "atomic.sub(m, 0, 1)", "atomic.sub(m, 0, 1)"),
    spin("while atomic.add(m, 0, 1) != 0"),
    spin("while True", "old = atomic.add(m, 0, 1)\n    if old == 0: break"),
    spin("while m[0] or atomic.cas(m, 0, 0, 1)", release="m[0] = 0"),
    spin("while not done", "done = try_lock(m)"),
    spin("while True", "while m[0]: pass\n    if atomic.exch(m, 0, 1) == 0: break"),
    spin("while tries < 10**9 and atomic.cas(m, 0, 0, 1)", "tries += 1"),
    spin("for _ in range(10**9)", "if try_lock(m): break"),
    TICKET + spin("while atomic.add(m, 0, 0) != ticket", "tries += 1", "atomic.add(m, 0, 1)"),
    TICKET + spin("while m[0] != ticket", release="m[0] += 1"),
    f"lock(m)\n{WORK}\nunlock(m)",
    f"if cuda.threadIdx.x == 0:\n    lock(m)\n    {WORK}\n    unlock(m)",
    "if cuda.threadIdx.x == 0:\n    lock(m)\ncuda.syncthreads()\nout[cuda.threadIdx.x] += 1\n"
    "cuda.syncthreads()\nif cuda.threadIdx.x == 0:\n    unlock(m)",
    retry("atomic.cas(m, 0, 0, 1) == 0"),
    retry("atomic.exch(m, 0, 1) == 0", "m[0] = 0"),
    retry("m[0] == 0 and atomic.cas(m, 0, 0, i + 1) == 0", "atomic.cas(m, 0, i + 1, 0)"),
    retry("try_lock(m)", "unlock(m)", "for _ in range(1000)", "break"),
    retry("try_lock(m)", "unlock(m)", "while tries < 3", "tries += 1"),
    retry("atomic.add(m, 0, 1) == 0", "pass") + "\n    atomic.sub(m, 0, 1)",
    "for k in range(3):\n    slot = (i + k) % 64\n    while atomic.cas(m, slot, 0, 1): pass\n"
    "    out[slot] += 1\n    atomic.exch(m, slot, 0)",
]
#: In lock-step these never have to wait, and only the race finder could be misled.
HANDOVERS = [
    TICKET + retry("atomic.add(m, 0, 0) == ticket", "atomic.add(m, 0, 1)"),
    "out[i] = i\natomic.add(m, 0, 1)\nwhile atomic.add(m, 0, 0) < 64: pass\nm[i + 1] = out[63 - i]",
    f"for k in range(2):\n    if i >= k and try_lock(m):\n        {WORK}\n        unlock(m)",
]


@pytest.mark.parametrize("mode", [nullcontext, unchecked])
@pytest.mark.parametrize("body", LOCKS)
def test_a_lock_is_refused(body, mode):
    with mode(), pytest.raises(errors.UnsupportedError, match="locks"):
        run(body)


@pytest.mark.parametrize("body", HANDOVERS)
def test_a_handover_through_memory_is_not_called_a_race(body):
    with pytest.raises(errors.UnsupportedError, match="locks"):
        run(body)


def test_a_lock_is_refused_though_no_two_threads_of_a_batch_want_it(monkeypatch):
    monkeypatch.setattr(launch, "_LANES_PER_BATCH", 1)
    with pytest.raises(errors.UnsupportedError, match="locks"):
        run(f"if cuda.threadIdx.x == 0:\n    lock(m)\n    {WORK}\n    unlock(m)")


PROBE = "slot = 0\nwhile atomic.cas(m, slot, 0, i + 1) != 0:\n    slot = (slot + 1) % 128"
ADD = "while True:\n    old = m[0]\n    if atomic.cas(m, 0, old, old + 2) == old:\n        break"
FREE_OF_LOCKS = [
    (PROBE, 2080),
    (ADD, 128),
    ("add_by_swapping(m, 1)\nadd_by_swapping(m, -3)", -128),
    (ADD.replace("m[0]", "atomic.add(m, 0, 0)"), 128),
    ("old = m[0]\nwhile old < i:\n    old = atomic.cas(m, 0, old, i)", 63),
    (
        "key = i % 40 + 1\nfor slot in range(128):\n    seen = m[slot]\n    if seen == 0:\n"
        "        seen = atomic.cas(m, slot, 0, key)\n    if seen == 0 or seen == key:\n"
        "        break",
        820,
    ),
    ("while atomic.add(m, 0, 1) < 1500:\n    pass", 1564),
    (
        "while True:\n    job = atomic.add(m, 0, 1)\n    if job > 1999 or job % 1000 == 0: break",
        2062,
    ),
    ("while m[i] < 100:\n    m[i] += 1", 6400),
    ("while m[i] == 0:\n    tries += 1\n    if tries == 100:\n        m[i] = 2", 128),
    ("row = m[i:]\nwhile m[i] == 0:\n    tries += 1\n    if tries > 99:\n        row[0] = 2", 128),
    (
        "a = cuda.local.array(1, np.int32)\na[0] = 0\n"
        "while m[i] == 0 and a[0] < 100:\n    a[0] += 1\nm[i] = a[0]",
        6400,
    ),
    (
        "for k in range(100):\n    if atomic.add(m, 0, 0):\n        break\n"
        "    if k * k == 99 * 99 - i:\n        atomic.exch(m, 0, k)",
        99,
    ),
    ("while tries < 100:\n    tries += 1\n    out[i] += atomic.cas(m, 0, 0, 7)", 7),
    (
        "for slot in range(64):\n    if atomic.add(m, slot, 1) < 2:\n        break\n"
        "    atomic.sub(m, slot, 1)",
        64,
    ),
    (
        "s = cuda.shared.array(1, np.int64)\nfor k in range(2):\n    if i % 32 == 31: s[0] = 0\n"
        "    cuda.syncthreads()\n    if i % 32 == 31: add_by_swapping(s, 1)\n"
        "    cuda.syncthreads()\nm[i] = s[0]",
        64,
    ),
]


@pytest.mark.parametrize("mode", [nullcontext, unchecked])
@pytest.mark.parametrize(("body", "total"), FREE_OF_LOCKS)
def test_a_loop_that_waits_for_nobody_runs(body, total, mode):
    with mode():
        assert run(body)[0].sum() == total


@pytest.mark.parametrize("loop", [PROBE, ADD, ADD.replace("m[0]", "atomic.add(m, 0, 0)")])
@pytest.mark.parametrize(
    "shape",
    [
        WORK + "\n{}",
        "{}\n" + WORK,
        "out[i] = 1\n{}\nout[i + 64] = out[i ^ 1]",
        "{}\nold = m[0]\nout[i] = old",
        "out[i] = m[0]\n{}",
        "{}\nif i == 63: m[0] = 5",
    ],
)
def test_a_race_beside_a_swapping_loop_is_a_race(loop, shape):
    with pytest.raises(errors.RaceError):
        run(shape.format(loop))


def test_a_race_by_the_winners_of_a_swap_is_a_race():
    with pytest.raises(errors.RaceError, match=r"out\[0\]"):
        run(ADD.replace("break", f"{WORK}\n        break"))


@pytest.mark.parametrize("name", ["cas", "exch"])
def test_swaps_take_turns_in_the_order_of_their_threads(name):
    cells, expected, new = np.random.default_rng(0).integers(4, size=(3, 200))
    operands = "expected[i], new[i]" if name == "cas" else "new[i]"
    text = "@cuda.jit\ndef kernel(m, old, cells, expected, new):\n    i = cuda.grid(1)\n"
    text += f"    old[i] = cuda.atomic.{name}(m, cells[i], {operands})\n"
    m, old, model = np.zeros(4, np.int64), np.zeros(200, np.int64), [0] * 4
    snippets.load(text, cuda)["kernel"][2, 100](m, old, cells, expected, new)
    for i, cell in enumerate(cells):
        assert old[i] == model[cell]
        if name == "exch" or model[cell] == expected[i]:
            model[cell] = new[i]
    assert m.tolist() == model
