import gc
import linecache
import math
import textwrap
import tracemalloc

import numpy as np
import pytest

from firstkernel import cuda, profile
from firstkernel.emulator import as_kernel
from firstkernel.emulator.cuda import random
from firstkernel.errors import UnsupportedError
from firstkernel.profiling import profiling, report

#: A kernel's parameters are those of these arrays that its body names.
SHAPES = {
    **dict.fromkeys(("out", "a"), (1 << 14,)),
    **dict.fromkeys(("out2", "a2"), (100, 100)),
    **dict.fromkeys(("out3", "a3"), (32, 32, 32)),
    **dict.fromkeys(("rows", "out_rows"), (256, 256)),
    **dict.fromkeys(("image", "out_image"), (64, 64, 3)),
    "table": (256,),
    "total": (1,),
}
PREAMBLE = """\
    t, b, i = cuda.threadIdx.x, cuda.blockIdx.x, cuda.grid(1)
    x, y, s = cuda.grid(1), cuda.grid(2)[1], np.float32(0)
"""
TREE = """
part = cuda.shared.array(256, np.float32)
part[t] = a[i]
for level in range(8):
    cuda.syncthreads()
    {}
if t == 0:
    out[b] = part[0]
"""
GRID_1D, GRID_2D, IMAGE = (8, 256), ((7, 7), (16, 16)), ((4, 4), (16, 16))
GUARD = "if x < 100 and y < 100: "
PARTICLE = [(name, np.float32) for name in ("x", "y", "z", "m", "vx", "vy", "vz", "q")]

pytestmark = pytest.mark.filterwarnings("ignore::firstkernel.errors.KernelWarning")


def arrays():
    rng = np.random.default_rng(0)
    return {name: rng.random(shape, np.float32) for name, shape in SHAPES.items()} | {
        "values": rng.integers(0, 1 << 14, 1 << 14, np.int32),
        "bins": np.zeros(256, np.int32),
        "many_bins": np.zeros(100_000, np.int32),
        "particles": np.zeros(2048, PARTICLE),
        "states": random.create_xoroshiro128p_states(2048, seed=1),
    }


def launched(body, config, **others):
    """Profile a kernel with this body, whose first line is line 5."""
    used = compile(textwrap.dedent(body), "", "exec").co_names
    given = {name: array for name, array in (arrays() | others).items() if name in used}
    source = f"@cuda.jit\ndef kernel({', '.join(given)}):\n{PREAMBLE}"
    source += textwrap.indent(textwrap.dedent(body), "    ")
    name = f"<advice {hash(source)}>"
    uniform = random.xoroshiro128p_uniform_float32
    scope = {"cuda": cuda, "np": np, "math": math, "uniform": uniform, "__name__": "case"}
    linecache.cache[name] = 0, None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)
    return profile(scope["kernel"])[config](*given.values())


NO_ADVICE = {
    "a ragged guard": ("if i < 1801: out[i] = a[i]", GRID_1D),
    "a toy launch": ("if i < 10: out[i] = a[i]", (3, 4)),
    "a toy in one block": ("if i < 10: out[i] = a[i]", (1, 256)),
    "no work": ("if i < 0: out[i] = a[i]", (64, 256)),
    "a shifted read": ("out[i] = a[i + 1]", GRID_1D),
    "a reversed read": ("out[i] = a[5000 - i]", GRID_1D),
    "a broadcast": ("out[i] = a[i] * a[0] + a[b]", GRID_1D),
    "a table": ("for k in range(64): s += a[k]\nout[i] = s", GRID_1D),
    "a lookup in a small table": ("out[i] = table[values[i] & 255]", (64, 256)),
    "a light float64": ("out[i] = 2.0 * a[i] + out[i]", GRID_1D),
    "a light branch": ("if a[i] > 0.5: out[i] = a[i]\nelse: out[i] = 0", GRID_1D),
    "a branch that can't be foreseen": (
        "n = i + 1\nwhile n > 1:\n    if n % 2: n = 3 * n + 1\n    else: n //= 2\nout[i] = n",
        (2, 256),
    ),
    "a grid-stride loop with blocks to spare": (
        "for k in range(i, 1000, cuda.gridsize(1)): out[k] = a[k]",
        (64, 256),
    ),
    "ragged rows": (GUARD + "out2[y, x] = a2[y, x]", GRID_2D),
    "a small image": ("if x < 18 and y < 18: out2[y, x] = a2[y, x]", ((2, 2), (16, 16))),
    "a transpose with strided loads": (GUARD + "out2[y, x] = a2[x, y]", GRID_2D),
    "an array used both ways": (GUARD + "out2[y, x] = a2[y, x] + a2[x, y]", GRID_2D),
    "colors read together": (
        "out2[y, x] = image[y, x, 0] + image[y, x, 1] + image[y, x, 2]",
        IMAGE,
    ),
    "a small stencil": (
        "for p in range(5):\n    for q in range(5): s += a2[y + p, x + q]\nout2[y, x] = s",
        IMAGE,
    ),
    "a convolution": ("for k in range(table.size): s += table[k] * a[i + k]\nout[i] = s", GRID_1D),
    "a tree by halves": (
        TREE.format("if t < 128 >> level: part[t] += part[t + (128 >> level)]"),
        (64, 256),
    ),
    "random numbers": ("for k in range(20): s += uniform(states, i)\nout[i] = s", GRID_1D),
    "an atomic a warp": ("if cuda.laneid == 0: cuda.atomic.add(total, 0, a[i])", GRID_1D),
    "a private histogram's end": ("cuda.syncthreads()\ncuda.atomic.add(bins, t, 1)", (64, 256)),
    "bins too many for shared memory": (
        "for k in range(32): cuda.atomic.add(many_bins, values[i] + k & 63, 1)",
        (64, 256),
    ),
    "bins that fit only alone": (
        "part = cuda.shared.array(12_100, np.float32)\ncuda.atomic.add(bins, values[i] & 255, 1)",
        (64, 256),
    ),
    "an exchange": ("cuda.atomic.exch(bins, 0, i)", GRID_1D),
    "a compare-and-swap": ("cuda.atomic.cas(bins, 0, 0, i)", GRID_1D),
    "tickets": ("out[cuda.atomic.add(bins, 0, 1)] = a[i]", GRID_1D),
}
#: Each has the fix that it must get first, and phrases of the advice.
ADVICE = {
    "a stride": ("out[i] = a[8 * i]", GRID_1D, "pack", "read 32 bytes apart in a. ", "8 times"),
    "a stride in a toy": ("out[i] = a[8 * i]", (1, 32), "pack"),
    "a gather": ("out[i] = a[values[i]]", (64, 256), "sort", "scattered places in a"),
    "x down": (GUARD + "out2[x, y] = a2[x, y]", GRID_2D, "swap axes", "exchange .x and .y"),
    "strided stores": (GUARD + "out2[x, y] = a2[y, x]", GRID_2D, "swap axes", "write 400"),
    "strided stores, flat": ("out[64 * x + y] = a[64 * y + x]", IMAGE, "swap axes"),
    "x first of three": (
        "z = cuda.grid(3)[2]\nout3[x, y, z] = a3[x, y, z]",
        ((4, 4, 4), (8, 8, 8)),
        *("swap axes", "x and z results of cuda.grid on lines"),
    ),
    "a transpose by threads": (
        "for k in range(256): out_rows[i, k] = rows[k, i]",
        (2, 128),
        *("transpose tile", "both out_rows and rows"),
    ),
    "a transpose by flat index": (
        "out_rows[i % 256, i // 256] = rows[i // 256, i % 256]",
        (256, 256),
        "transpose tile",
    ),
    "long rows": ("for k in range(256): s += rows[i, k]\nout[i] = s", (2, 128), "row to a warp"),
    "runs of one total": (
        "for k in range(64): s += a[64 * i + k]\ncuda.atomic.add(bins, 0, np.int32(s))",
        (2, 128),
        "interleave",
    ),
    "short rows": (
        "for k in range(100): s += a2[i, k]\nout[i] = s",
        (3, 32),
        *("reorder axes", "Store a2 transposed"),
    ),
    "running sums of rows": (
        "for k in range(256):\n    s += rows[i, k]\n    out_rows[i, k] = s",
        (2, 128),
        *("reorder axes", "rows transposed and out_rows transposed"),
    ),
    "a column of blocks": ("out_rows[y, x] = rows[y, x]", ((256, 1), (1, 256)), "wider block"),
    "a field": ("particles[i].x += particles[i].vx", GRID_1D, "split records", "of particles in"),
    "a column of a tile": (
        "tile = cuda.shared.array((32, 32), np.float32)\ntile[x, y] = a2[y, x]",
        (1, (32, 32)),
        *("pad", "32 times as long", "(32, 33)"),
    ),
    "an interleaved tree": (
        TREE.format("if t % (2 << level) == 0: part[t] += part[t + (1 << level)]"),
        (64, 256),
        "same way",
    ),
    "one total": ("cuda.atomic.add(total, 0, a[i])", GRID_1D, "combine in the block", "2,048"),
    "totals of rows": ("cuda.atomic.add(table, y, a2[y, x])", IMAGE, "combine in the block"),
    "a few bins": ("cuda.atomic.add(bins, values[i] & 3, 1)", GRID_1D, "private copy"),
    "an element of its own": (
        "for k in range(64): cuda.atomic.add(out, i, rows[k, t])",
        GRID_1D,
        "combine in the thread",
    ),
    "darts": (
        "for k in range(20):\n    if uniform(states, i) < 0.8: cuda.atomic.add(bins, 0, 1)",
        GRID_1D,
        "combine in the thread",
    ),
    "a Python float": (
        "r = 0.0\nfor k in range(60): r = r * r * a[i] + 0.1\nout[i] = r",
        GRID_1D,
        *("float32", "Line 6"),
    ),
    "tiny blocks": ("out[i] = a[i]", (100, 8), "larger block", "24 of its 32 lanes"),
    "blocks of 8 by 8": ("out2[y, x] = a2[y, x]", ((8, 8), (8, 8)), "larger block", "64 threads"),
    "a sum in memory": (
        "for k in range(rows.shape[0]): out[i] += rows[k, i]",
        (1, 256),
        *("running value", "same element of out", "256 writes"),
    ),
    "one thread, with while": (
        "while i < 100:\n    out[i] = a[i]\n    i += 1",
        (1, 1),
        *("thread a round", "One thread runs all of the loop on line 5"),
    ),
    "one thread counts": (
        "for k in range(200): bins[values[k] & 255] += 1",
        (1, 1),
        "thread a round, combined",
    ),
    "one thread, through memory": (
        "for k in range(1, 200): a[k] += a[k - 1]",
        (1, 1),
        "if independent",
    ),
    "every thread does it all": (
        "for k in range(256): table[k] = a[k]",
        (2, 64),
        "thread a round",
    ),
    "a warp of the launch": (
        "if i < 32:\n    for k in range(i, 4096, 32): out[k] = a[k]",
        (4, 256),
        *("thread a round", "Only 32 of the 1,024 threads"),
    ),
    "a warp of each block": (
        "if t < 32:\n    for k in range(t, 4096, 32): out[4096 * b + k] = a[4096 * b + k]",
        (4, 1024),
        *("share the loop", "Only 32 of a block's 1,024 threads"),
    ),
    "thread 0 fills a tile": (
        """
        part = cuda.shared.array(256, np.float32)
        if t == 0:
            for k in range(256): part[k] = a[256 * b + k]
        cuda.syncthreads()
        out[i] = part[255 - t]
        """,
        GRID_1D,
        "share the loop",
    ),
    "a block for each element": ("out[b] = a[b]", (256, 256), "every thread", "same work"),
}


@pytest.mark.parametrize("name", NO_ADVICE)
def test_there_is_no_advice_where_none_would_help(name):
    assert launched(*NO_ADVICE[name]).advice == []


@pytest.mark.parametrize("name", ADVICE)
def test_the_first_advice_names_the_fault_and_its_fix(name):
    body, config, remedy, *phrases = ADVICE[name]
    item = launched(body, config).advice[0]
    assert item.remedy == remedy, str(item)
    assert all(phrase in str(item) for phrase in phrases), str(item)


def test_x_is_not_sent_to_an_axis_of_colors():
    (item,) = launched("for c in range(3): out_image[x, y, c] = image[x, y, c]", IMAGE).advice
    assert item.remedy == "swap axes"


COMBINED, UNSURE = "thread a round, combined", "if independent"
#: The body of `for k in range(200)`, and the fix for one thread that runs it.
LOOPS = {
    "s = a[k] + s - a[k + 1]": COMBINED,
    "s += a[k] * a[k]": COMBINED,
    "s *= a[k]": COMBINED,
    "if a[k] > a[i]: i = k": COMBINED,
    "s = max(s, a[k])": COMBINED,
    "i ^= values[k]": COMBINED,
    "if a[k] > s: s, i = a[k], k": COMBINED,
    "v = a[k]\nif s < v:\n    s = v\n    i = k": COMBINED,
    "s = a[k] if a[k] > s else s": COMBINED,
    "out[k] = a[k]\ns += a[k]": COMBINED,
    "out[0] = max(out[0], a[k])": COMBINED,
    "out[k // 2] += a[k]": COMBINED,
    "for j in range(30): out[j] += rows[k, j]": COMBINED,
    "s = s * np.float32(0.5) + a[k]": "scan",
    "s = a[k] - s": "scan",
    "s += s * a[k]": "scan",
    "s += a[k]\ns *= a[k]": "scan",
    "s = max(s + a[k], np.float32(0))": "scan",
    "if a[k] > s:\n    s = a[k]\n    i += 1": "scan",
    "if a[k] > 0.5: s = a[k]\nout[k] = s": "scan",
    "a[k], a[399 - k] = a[399 - k], a[k]": UNSURE,
    "a[2 * k] += a[2 * k + 1]": UNSURE,
    "out[0] = out[0] * np.float32(0.5) + a[k]": UNSURE,
    "out[values[k]] = a[k]": UNSURE,
    "if a[k] > 0.5: i = k": UNSURE,
    "if a[k] > 2: break\nout[k] = a[k]": UNSURE,
    "for j in range(1, 30): out[j] += out[j - 1]": UNSURE,
    "out[k] = out[k] * np.float32(0.5) + a[k]": "thread a round",
    "s = np.float32(0)\nfor j in range(30): s += rows[k, j]\nout[k] = s": "thread a round",
    "for j in range(256): table[j] = table[j] * np.float32(0.5) + a[j]": "steps on the host",
    "for j in range(254): table[j + 1] = a[j] + a[j + 2]\nfor j in range(256): a[j] = table[j]": (
        "steps on the host"
    ),
}


@pytest.mark.parametrize("body", LOOPS)
def test_a_serial_loop_is_shared_only_as_its_rounds_allow(body):
    source = f"for k in range(200):\n{textwrap.indent(body, '    ')}\ntotal[0] = s + i"
    assert [item.remedy for item in launched(source, (1, 1)).advice] == [LOOPS[body]]


def test_time_steps_stay_in_order_and_the_inner_loop_is_shared():
    body = "for k in range(20):\n    for j in range(256): table[j] = table[j] * a[j] + a[j]"
    (item,) = launched(body, (1, 1)).advice
    assert item.line == 5 and "a thread for each round of the loop on line 6" in item.fix


def test_a_row_goes_to_a_warp_only_if_its_parts_can_be_combined():
    body = "for k in range(256): s = s * np.float32(0.5) + rows[i, k]\nout[i] = s"
    assert [item.remedy for item in launched(body, (2, 128)).advice] == ["reorder axes"]


@pytest.mark.parametrize("body", ["out[k] = uniform(states, 0)", "s += uniform(states, 0)"])
def test_threads_that_share_random_draws_need_their_own_states(body):
    (item,) = launched(f"for k in range(200): {body}\ntotal[0] = s", (1, 1)).advice
    assert item.remedy.startswith("thread a round") and "random state of its own" in item.fix


def test_a_swap_uses_the_kernels_names_and_gives_every_line():
    @cuda.jit
    def by_grid(out, a):
        y, x = cuda.grid(2)
        out[y, x] = a[y, x]

    @cuda.jit
    def by_parts(out, a):
        row = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        col = cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y
        out[row, col] = a[row, col]

    @cuda.jit
    def by_both(out, a):
        tile = cuda.shared.array((16, 17), np.float32)
        row, col = cuda.grid(2)
        r, c = cuda.threadIdx.x, cuda.threadIdx.y
        tile[r, c] = a[row, col]
        out[row, col] = tile[r, c]

    for kernel, old, new, edits in [
        (by_grid, "y", "x", "write `x, y = cuda.grid(2)` on line {2}"),
        (by_parts, "row", "col", "exchange .x and .y on lines {2} and {3}"),
        (
            *(by_both, "row and r", "col and c"),
            "write `col, row = cuda.grid(2)` on line {3}, and exchange .x and .y on line {4}",
        ),
    ]:
        first = kernel.py_func.__code__.co_firstlineno
        fix = profile(kernel)[IMAGE](*np.ones((2, 64, 64), np.float32)).advice[0].fix
        assert fix.startswith(f"Neighbors differ in {old}. To make them differ in {new} instead")
        assert edits.format(*range(first, first + 5)) in fix


def test_each_array_is_given_its_own_order_of_axes():
    item = launched("out[i] = a3[t, b, 0] + out3[b, t, 0]", (32, 32)).advice[0]
    assert "a3.transpose(1, 2, 0).copy()" in item.fix
    assert "out3.transpose(0, 2, 1).copy()" in item.fix


def test_a_color_transpose_is_not_told_to_store_its_input_transposed():
    body = "for c in range(3): out_image[y, x, c] = image[x, y, c]"
    assert not any(" image" in item.fix for item in launched(body, ((2, 8), (32, 8))).advice)


@pytest.mark.parametrize("threads", [32, 1024])
def test_idle_threads_are_not_met_with_another_block_size(threads):
    found = launched("if i % 32 == 0: out[i // 32] = a[i // 32]", (128, threads))
    assert found.advice[0].remedy == "every thread"
    assert not any(item.remedy.endswith("block") for item in found.advice)


def test_a_larger_block_comes_with_a_word_on_indices_and_guards():
    (item,) = launched("if t < 32: out[32 * b + t] = a[32 * b + t]", (128, 32)).advice
    assert item.remedy == "larger block" and "a guard" in item.fix


@pytest.mark.parametrize(
    ("operation", "combine", "identity", "inner"),
    [
        ("add", "adding", "zeros", "add"),
        ("sub", "adding", "zeros", "add"),
        ("max", "the largest", "the lowest", "max"),
        ("min", "the smallest", "the highest", "min"),
        ("nanmax", "the largest", "NaN", "nanmax"),
        ("and_", "with &", "all bits set", "and_"),
        ("or_", "with |", "zeros", "or_"),
        ("xor", "with ^", "zeros", "xor"),
    ],
)
def test_atomics_are_combined_by_their_own_operation(operation, combine, identity, inner):
    (total,) = launched(f"cuda.atomic.{operation}(bins, 0, values[i])", GRID_1D).advice
    assert combine in total.fix and total.fix.endswith(f"atomic.{operation}.")
    (keyed,) = launched(f"cuda.atomic.{operation}(bins, values[i] & 255, i)", (64, 256)).advice
    assert f"filled with {identity}" in keyed.fix and f"into it with atomic.{inner}." in keyed.fix
    assert f"one atomic.{operation} for each element" in keyed.fix


def test_there_are_two_items_at_most_and_the_larger_speedup_comes_first():
    body = "for k in range(rows.shape[0]): s += rows[x, k] * out_rows[k, y]\nout2[x, y] = s"
    first, second = launched(body, IMAGE).advice
    assert {first.kind, second.kind} == {"repeats", "sectors"} and first.speedup > second.speedup


@pytest.mark.parametrize(("index", "remedies"), [("x, y", ["swap axes"]), ("y, x", [])])
def test_a_launch_too_large_to_copy_is_advised_alike(index, remedies):
    big = {name: np.zeros((4096, 4096), np.float32) for name in ("rows", "out_rows")}
    body = f"out_rows[{index}] = rows[{index[::-1]}]"
    found = launched(body, ((16, 16), (16, 16)), **big)
    assert [item.remedy for item in found.advice] == remedies


def test_advice_is_for_the_arrays_as_the_launch_found_them():
    found = launched("out[i] = a[values[i]] + a[values[i] ^ 999]\nvalues[i] = 0", (64, 256))
    assert [item.remedy for item in found.advice] == ["sort"]


def test_a_launch_that_the_model_refuses_is_still_counted(monkeypatch):
    def refuse(launch):
        raise UnsupportedError("too many rounds")

    monkeypatch.setattr("firstkernel.profiling.advice.kept.Workload", refuse)
    found = launched("out[i] = a[8 * i]", GRID_1D)
    assert found.advice == [] and found.counts["global_load_sectors"] == 2048
    assert "There is no advice" in str(found) and "There is no advice" in found._repr_html_()


def test_a_profiler_holds_a_bounded_number_of_arrays(monkeypatch):
    def new_kernel():
        @cuda.jit
        def fill(out):
            out[cuda.grid(1)] = 1

        return as_kernel(fill)

    monkeypatch.setattr(report, "_MAX_COPIED_BYTES", 6 << 20)
    tracemalloc.start()
    try:
        with profiling() as profiler:
            for kernel in [new_kernel() for _ in range(6)]:
                for blocks in (1, 1, 4):
                    kernel[blocks, 256](np.zeros(1 << 20, np.float32))
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 8 << 20
    assert [each.advice for each in profiler.reports()] == [[]] * 6


def test_a_python_float_in_a_short_kernel_is_marked_but_gets_no_advice():
    @cuda.jit
    def saxpy(y, x, factor):
        i = cuda.grid(1)
        y[i] += factor * x[i]

    found = profile(saxpy)[4, 64](*np.ones((2, 256), np.float32), 0.5)
    assert found.advice == [] and "! 512 float64 operations" in str(found)
