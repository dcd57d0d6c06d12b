import os
import re
import subprocess
import sys
from importlib.metadata import distributions
from types import ModuleType

import numpy as np
import pytest

import firstkernel
from firstkernel import backend, cuda, emulator, errors, ptx
from firstkernel.backend.diagnosis import Problem

needs_compiler = pytest.mark.skipif(not backend.has_compiler(), reason="needs numba-cuda")
FLOATS = np.ones(4, np.float32)
stand_in = emulator.cuda


@cuda.jit
def vector_add(out, a, b, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = a[i] + b[i]


@stand_in.jit(device=True)
def my_index():
    return stand_in.grid(1)


@stand_in.jit(device=True)
def my_double(a):
    return a[my_index()] + a[0]


helpers = ModuleType("helpers")
helpers.my_double = my_double


@needs_compiler
@pytest.mark.parametrize(("dtype", "add"), [(np.float32, "add.f32"), (np.float64, "add.f64")])
@pytest.mark.parametrize("place", [np.asarray, cuda.to_device, stand_in.to_device])
def test_the_code_follows_the_argument_types(dtype, add, place):
    a = place(np.ones(4, dtype))
    code = ptx(vector_add, a, a, a, 4, cc=(9, 0))
    for piece in (".target sm_90", ".entry", "%tid.x", "ld.global", add):
        assert piece in code


@needs_compiler
def test_device_functions_closures_and_modules_are_rebound():
    def make(inner, lanes):
        grid = lanes.grid

        @stand_in.jit
        def kernel(out, a):
            out[grid(2)[1] + firstkernel.cuda.blockIdx.z] = inner(a) * helpers.my_double(out)

        return kernel

    code = ptx(make(my_double, stand_in), FLOATS, FLOATS)
    for piece in ("%tid.y", "%ctaid.z", "%tid.x", "add.f32", "mul.f32"):
        assert piece in code
    assert my_index.py_func.__globals__["stand_in"] is emulator.cuda


@needs_compiler
@pytest.mark.parametrize("module", [cuda, stand_in])
def test_explicit_signatures(module):
    @module.jit("float64(float64)", device=True)
    def twice(x):
        return x * 0.3

    @module.jit("void(float32[::1])")
    def one(out):
        out[0] = twice(out[1])

    @module.jit(["void(int32[:])", "void(float32[:])"])
    def several(out):
        out[0] = out[1] + out[2]

    assert "mul.f64" in ptx(one)
    assert "add.f32" in ptx(several, FLOATS)
    assert "add.f32" not in ptx(several, np.ones(4, np.int32))
    assert ".entry" not in ptx(twice)


@needs_compiler
def test_jit_options_reach_the_compiler():
    def divide(out):
        out[0] = out[1] / out[2]

    assert "div.rn.f32" in ptx(divide, FLOATS)
    assert re.search(r"div\.\w+\.ftz", ptx(cuda.jit(fastmath=True)(divide), FLOATS))


@needs_compiler
def test_a_refused_kernel_is_explained():
    @cuda.jit
    def formats(out):
        print(f"value {out[0]}")

    with pytest.raises(errors.CompileError, match="f-string") as caught:
        ptx(formats, FLOATS)
    assert "Numba's own error" in caught.value.__notes__[0]


@needs_compiler
def test_wrong_calls():
    with pytest.raises(TypeError, match=r"write ptx\(vector_add, out, a, b, n\)"):
        ptx(vector_add)
    with pytest.raises(TypeError, match="no \\[blocks, threads\\]"):
        ptx(vector_add[1, 1], FLOATS, FLOATS, FLOATS, 4)
    with pytest.raises(ValueError, match=r"no target cc=\(3, 0\)"):
        ptx(vector_add, FLOATS, FLOATS, FLOATS, 4, cc=(3, 0))


def test_without_numba_cuda(monkeypatch):
    problem = Problem("numba-cuda is not installed.", "install it.")
    monkeypatch.setattr(backend, "_compiler_problem", lambda: problem)
    with pytest.raises(errors.UnsupportedError, match="not installed.\nFix: install it"):
        ptx(vector_add, FLOATS, FLOATS, FLOATS, 4)


@needs_compiler
def test_a_missing_library_is_not_blamed_on_the_kernel(monkeypatch):
    def compile_ptx(*args, **options):
        raise FileNotFoundError("libdevice.10.bc")

    monkeypatch.setattr(backend.numba_cuda(), "compile_ptx", compile_ptx)
    with pytest.raises(errors.UnsupportedError, match=r"libdevice.*\nFix: pip install"):
        ptx(vector_add, FLOATS, FLOATS, FLOATS, 4)


@needs_compiler
def test_neither_a_card_nor_a_toolkit_is_needed(tmp_path):
    if not {"nvidia-nvvm", "nvidia-cuda-nvcc-cu12"} & {each.name for each in distributions()}:
        pytest.skip("the compiler here comes from a toolkit, not from a wheel")
    code = (
        "import test_ptx as t\n"
        "def kernel(out): out[0] = t.my_double(out)\n"
        "print('add.f32' in t.ptx(kernel, t.FLOATS))"
    )
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([os.path.dirname(__file__), *sys.path]),
        "FIRSTKERNEL_BACKEND": "emulator",
        "CUDA_VISIBLE_DEVICES": "",
        "CUDA_HOME": str(tmp_path),
    }
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert result.stdout == "True\n", result.stderr
