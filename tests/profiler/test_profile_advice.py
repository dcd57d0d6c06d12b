import linecache
import textwrap

import numpy as np
import pytest

from firstkernel import cuda, profile
from firstkernel.emulator import as_kernel
from firstkernel.profiling import profiling

PREAMBLE = """\
@cuda.jit
def kernel(out, a, out2, a2, values, bins):
    tile = cuda.shared.array((32, 32), np.float32)
    part = cuda.shared.array(1024, np.float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    x, y = cuda.grid(2)
"""
TREE = """
    part[t] = a[i]
    cuda.syncthreads()
    for level in range(8):
        {}
        cuda.syncthreads()
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""
GRID_1D, GRID_2D = (8, 256), ((7, 7), (16, 16))
GUARD = "if x < 100 and y < 100: "


def advice_for(body, config):
    source = PREAMBLE + textwrap.indent(textwrap.dedent(body), "    ")
    name, scope = f"<advice {hash(source)}>", {"cuda": cuda, "np": np, "__name__": "case"}
    linecache.cache[name] = 0, None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)
    rng = np.random.default_rng(0)
    out, a = rng.standard_normal((2, 1 << 14), np.float32)
    out2, a2 = rng.standard_normal((2, 100, 100), np.float32)
    values, bins = rng.integers(0, 1 << 14, 1 << 14, np.int32), np.zeros(256, np.int32)
    return profile(scope["kernel"])[config](out, a, out2, a2, values, bins).advice


EFFICIENT = {
    "a ragged guard": ("if i < 1801: out[i] = a[i]", GRID_1D),
    "a toy launch": ("if i < 10: out[i] = a[i]", (3, 4)),
    "a shifted read": ("out[i] = a[i + 1]", GRID_1D),
    "a reversed read": ("out[i] = a[5000 - i]", GRID_1D),
    "a broadcast": ("out[i] = a[i] * a[0] + a[cuda.blockIdx.x]", GRID_1D),
    "a table": ("s = a[i]\nfor k in range(64): s += a[k]\nout[i] = s", GRID_1D),
    "a light float64": ("out[i] = 2.0 * a[i] + out[i]", GRID_1D),
    "a light branch": ("if a[i] > 0: out[i] = a[i]\nelse: out[i] = 0", GRID_1D),
    "ragged rows": (GUARD + "out2[y, x] = a2[y, x]", GRID_2D),
    "a small image": ("if x < 18 and y < 18: out2[y, x] = a2[y, x]", ((2, 2), (16, 16))),
    "a border": (
        "if 0 < x < 99 and 0 < y < 99: out2[y, x] = a2[y, x - 1] + a2[y - 1, x] + a2[y + 1, x]",
        GRID_2D,
    ),
    "a tree by halves": (
        TREE.format("if t < 128 >> level: part[t] += part[t + (128 >> level)]"),
        (64, 256),
    ),
    "an atomic a warp": ("if cuda.laneid == 0: cuda.atomic.add(out, 0, a[i])", GRID_1D),
    "a private histogram's end": ("cuda.atomic.add(bins, t, 1)", (64, 256)),
    "four neighbors each": (
        "for k in range(4): part[4 * t + k] = a[i + 2048 * k]\nout[i] = part[4 * t]",
        GRID_1D,
    ),
}
WASTEFUL = {
    "a stride": ("out[i] = a[8 * i]", GRID_1D, "sectors", "read 32 bytes apart in a. ", "8 times"),
    "a gather": ("out[i] = a[values[i]]", GRID_1D, "sectors", "scattered places in a", "nearby"),
    "x down": (
        GUARD + "out2[x, y] = a2[x, y]",
        GRID_2D,
        "sectors",
        "400 bytes apart",
        "last index",
    ),
    "a transpose": (GUARD + "out2[x, y] = a2[y, x]", GRID_2D, "sectors", "write 400", "a tile"),
    "a row each": (
        "s = np.float32(0)\nfor k in range(100): s += a2[i, k]\nout[i] = s",
        (3, 32),
        *("sectors", "8 times", "give each row to a warp"),
    ),
    "narrow blocks": ("out2[y, x] = a2[y, x]", ((25, 3), (2, 32)), "sectors", "many rows", "wider"),
    "a column of a tile": (
        "tile[x, y] = a2[y, x]",
        (1, (32, 32)),
        *("banks", "32 times as long", "(32, 33)"),
    ),
    "a spread tree": (
        TREE.format("if t < 128 >> level: part[t << level + 1] += part[2 * t + 1 << level]"),
        (64, 256),
        *("banks", "the same one", "neighboring elements"),
    ),
    "odd and even": (
        "s = a[i]\nif t % 2:\n    for k in range(50): s = s * s\nout[i] = s",
        GRID_1D,
        *("divergence", "100% of the tests", "the same way"),
    ),
    "one total": ("cuda.atomic.add(out, 0, a[i])", GRID_1D, "atomics", "2,048 atomics", "shuffles"),
    "a histogram": (
        "cuda.atomic.add(bins, values[i] & 255, 1)",
        (64, 256),
        *("atomics", "one element of bins", "a copy of bins"),
    ),
    "a Python float": (
        "s = 0.0\nfor k in range(50): s += a[i]\nout[i] = s",
        GRID_1D,
        *("float64", "Line 8", "np.float32"),
    ),
    "tiny blocks": ("out[i] = a[i]", (100, 8), "block size", "24 of its 32 lanes", "multiple of"),
    "a sum in memory": (
        "for k in range(20): out[i] += a[i]",
        (64, 256),
        *("repeats", "writes each element of out about 20 times", "in a variable"),
    ),
    "two stores on one line": (
        "for k in range(20): out[i] += a[i]; out[i] += a[i]",
        (64, 256),
        *("repeats", "writes each element of out about 40 times", "in a variable"),
    ),
}


@pytest.mark.parametrize("name", EFFICIENT)
def test_an_efficient_kernel_gets_no_advice(name):
    assert advice_for(*EFFICIENT[name]) == []


@pytest.mark.parametrize("name", WASTEFUL)
def test_the_first_advice_names_the_fault_and_its_fix(name):
    body, config, kind, *phrases = WASTEFUL[name]
    (item,) = advice_for(body, config)
    assert item.kind == kind
    assert all(phrase in str(item) for phrase in phrases), str(item)


def test_there_are_two_items_at_most_and_the_larger_comes_first():
    body = "out[8 * i] = a[8 * i]\ntile[t & 31, t >> 5] = 1\ncuda.atomic.add(bins, 0, 1)"
    assert [(item.kind, item.line) for item in advice_for(body, GRID_1D)] == [
        ("atomics", 9),
        ("sectors", 7),
    ]


def test_launches_of_different_sizes_are_not_taken_for_repeats():
    @cuda.jit
    def fill(out):
        out[cuda.grid(1)] = 1

    with profiling() as profiler:
        for blocks in (1, 100):
            as_kernel(fill)[blocks, 32](np.zeros(32 * blocks, np.float32))
    assert profiler.reports()[0].advice == []


def test_a_python_float_in_a_short_kernel_is_marked_but_gets_no_advice():
    @cuda.jit
    def saxpy(y, x, factor):
        i = cuda.grid(1)
        y[i] += factor * x[i]

    report = profile(saxpy)[4, 64](*np.ones((2, 256), np.float32), 0.5)
    assert report.advice == [] and "! 512 float64 operations" in str(report)
