"""What the prediction exercises call right is what happens when their programs are run."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from exercise_sources import IMPORTS, NOTEBOOKS, cells, edited, run_cells, solution, stub

from firstkernel import backend, ceil_div, check_close, cuda, device_output, exercise, ptx

needs_compiler = pytest.mark.skipif(not backend.has_compiler(), reason="needs numba-cuda")


def listing(name):
    task = cells(exercise(name).chapter)[f"ex-{name}-task"][1]
    return re.search(r"```\w*\n(.*?)```", task, re.DOTALL)[1]


def solved(name):
    return run_cells(IMPORTS, solution(name))[f"my_{name}"]


@cuda.jit
def hello():
    print(cuda.blockIdx.x, cuda.threadIdx.x)


@cuda.jit
def multiply_add(out, a, b, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = a[i] * b[i] + a[i]


def test_the_greetings(capfd):
    with device_output():
        hello[4, 2]()
    pairs = [tuple(map(int, line.split())) for line in capfd.readouterr().out.splitlines()]
    assert sorted(pairs) == solved("predict_greetings")["pairs"]


def test_the_two_memories():
    add_one = "@cuda.jit\ndef add_one(a):\n    a[cuda.threadIdx.x] += 1\n"
    seen = run_cells(IMPORTS, add_one, listing("predict_memory"))
    arrays = {"a": seen["a"], "b": seen["b"], "d_a": seen["d_a"].copy_to_host()}
    assert exercise("predict_memory").check({**arrays, "copies": 2}).passed


def test_the_tolerance_suits_this_back_end_and_the_default_does_not():
    inputs = run_cells(IMPORTS, listing("multiply_add_tolerance"))
    a, b = inputs["a"], inputs["b"]
    d_out = cuda.device_array_like(a)
    multiply_add[ceil_div(a.size, 256), 256](d_out, cuda.to_device(a), cuda.to_device(b), a.size)
    check_close(d_out, a * b + a, **solved("multiply_add_tolerance"))
    assert np.abs(d_out.copy_to_host() - (a * b + a)).max() == 2**-12
    for tolerance in ({}, {"atol": 0, "rtol": 1e-5}):
        with pytest.raises(AssertionError):
            check_close(d_out, a * b + a, **tolerance)


@pytest.mark.gpu
def test_the_number_of_compilations():
    kernel, counts = solved("vector_add"), []
    f32, f64 = np.float32, np.float64
    for out, given, n in (
        (f32, f32, 1000),
        (f32, f32, 5000),
        (f64, f64, 1000),
        (f64, f32, 1000),
        (f32, f32, 1000),
    ):
        d_a = cuda.to_device(np.ones(n, given))
        kernel[ceil_div(n, 128), 128](cuda.device_array(n, out), d_a, d_a, n)
        counts.append(len(kernel.signatures))
    assert [counts[1], counts[2], counts[4]] == list(solved("count_compilations").values())


@needs_compiler
def test_the_ptx_listing_has_the_compilers_instructions():
    source = edited(solution("vector_add"), "a[i] + b[i]", "(a[i] - b[i]) * a[i]")
    code = ptx(run_cells(IMPORTS, source)["my_vector_add"], *[np.ones(4)] * 3, 4)
    on_doubles = r"[\w.]+\.f64\b"
    assert re.findall(rf"\t({on_doubles})", code.replace(".reg .f64", "")) == re.findall(
        on_doubles, listing("read_ptx")
    )


@needs_compiler
@pytest.mark.parametrize("first", ["32", "np.float32(32)"])
@pytest.mark.parametrize("second", ["1.8", "np.float32(1.8)"])
def test_the_float64_verdict_agrees_with_the_ptx(first, second):
    source = edited(stub("float64_literal"), "- 32", f"- {first}", "/ 1.8", f"/ {second}")
    kernel = run_cells(IMPORTS, source)["my_float64_literal"]
    code = ptx(kernel, *[np.ones(4, np.float32)] * 2, 4)
    assert exercise("float64_literal").check(kernel).passed == (".f64" not in code)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_buggy_cuda_c_compiles(tmp_path):
    code = re.sub(r"(?m)^ ?\d+  ", "", listing("cuda_c_bugs"))
    (tmp_path / "bugs.cu").write_text(f'#include "firstkernel.cuh"\n{code}')
    command = ["nvcc", "-c", "-I", NOTEBOOKS / "cuda_c", "bugs.cu"]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
