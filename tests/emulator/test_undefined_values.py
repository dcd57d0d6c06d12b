"""Garbage is a bug once it reaches a store, an atomic, a condition, an index or a print."""

import re

import language_cases
import numpy as np
import pytest

from firstkernel import errors
from firstkernel.emulator import cuda, wording

pytestmark = pytest.mark.filterwarnings("error")

HELPERS = """
@cuda.jit(device=True)
def twice(x):
    return 2 * x
@cuda.jit(device=True)
def either(wanted, x, y):
    return x if wanted else y
@cuda.jit(device=True)
def fetch(a, k):
    return a[k]
"""
#: Only the first 20 elements of each block's s are written.
TILE = """s = cuda.shared.array(32, np.int64)
t = cuda.threadIdx.x
if t < 20:
    s[t] = t
cuda.syncthreads()
"""
#: Each leaves v equal to 2 * t where t < 20, and garbage elsewhere.
ROUTES = [
    "v = s[t] * 2",
    "v = 0\nfor k in range(2):\n    v += s[t]",
    "v = twice(s[t])",
    "v = either(True, 2 * fetch(s, t), s[31])",
    "v = cuda.selp(count > 0, 2 * s[t], s[31])",
    "v = 2 * cuda.selp(t == 19, 19, s[t]) + cuda.selp(t < 20, s[t] * 0, 0)",
    "v, w = 2 * s[t], s[31]",
    "w, v = 2 * s[t], s[31]\nv, w = w, v",
    "v, w = divmod(4 * s[t], 2)",
    "v = w = int(max(math.fabs(s[t]), 0.0)) * 2",
    "v = 0\nfor x in s[t : t + 1]:\n    v += 2 * x",
    "v = cuda.shfl_xor_sync(-1, 2 * s[t ^ 1], 1)",
    "if t % 2:\n    v = 2 * s[t]\nelse:\n    v = s[t] + t",
    "if t < 20:\n    w = t\nv = 2 * w",
]


def run(body):
    return language_cases.run(cuda, language_cases.module(f"{TILE}{body}\n", HELPERS))


@pytest.mark.parametrize("route", ROUTES)
def test_garbage_that_is_dropped_is_no_bug(route):
    out = run(f"{route}\nif t < 20:\n    out[i, 0] = v")
    assert out[:21, 0].tolist() == [*range(0, 40, 2), 0]


@pytest.mark.parametrize("route", ROUTES)
def test_garbage_that_is_stored_is_named_where_it_was_read(route):
    with pytest.raises(errors.UninitializedError, match=r"s\[2[01]\]|w was never") as caught:
        run(f"{route}\nout[i, 0] = v")
    assert "out[i, 0] = v" not in str(caught.value)


@pytest.mark.parametrize(
    "use",
    [
        "cuda.atomic.add(f, i, v)",
        "w = cuda.atomic.add(f, i, v)",
        "if v:\n    pass",
        "w = 1 if v > 0 else 0",
        "w = v > 0 and t > 0",
        "w = f[v % 64]",
        "w = fetch(f, v % 64)",
        "w = either(v, 1, 2)",
        "for k in range(v % 2):\n    pass",
        "print(v)",
        "w, out[i, 0] = 1, v",
        "w = out[i, 0] = v",
        "w = cuda.ballot_sync(-1, v)",
    ],
)
def test_every_use_counts(use):
    words = re.escape("v = s[t]\n    block 0, thread 20 reads s[20]\n24 threads did this")
    with pytest.raises(errors.UninitializedError, match=words):
        run(f"v = s[t]\n{use}")


def test_the_read_that_is_named_is_the_one_that_was_used():
    body = "if t < 25:\n    v = s[t]\nelse:\n    v = s[t - 5]\nif t == 27:\n    out[i, 0] = v"
    with pytest.raises(errors.UninitializedError, match=r"thread 27 reads s\[22\]\n2 threads"):
        run(body)


def test_garbage_from_another_lane_names_the_thread_that_read_it():
    with pytest.raises(errors.UninitializedError, match=r"thread 25 reads s\[25\]"):
        run("v = cuda.shfl_sync(-1, s[t], 25)\nif t == 0:\n    out[i, 0] = v")


@pytest.mark.parametrize("space", ["device", "shared", "local"])
def test_a_checker_asks_about_the_memory_that_was_read(space):
    @cuda.jit
    def read_fresh(out, fresh, which):
        tile, own = cuda.shared.array(1, np.float64), cuda.local.array(1, np.float64)
        out[0] = fresh[0] if which == 0 else tile[0] if which == 1 else own[0]

    which = ["device", "shared", "local"].index(space)
    with pytest.raises(errors.UninitializedError) as caught:
        read_fresh[1, 1](cuda.device_array(1), cuda.device_array(1), which)
    trace = caught.value.trace
    assert wording.describe_as_hint(trace.fault, trace).endswith(
        f"What does fresh {space} memory hold?"
    )
