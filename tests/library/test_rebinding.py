"""Host code is checked on the emulator however it got its `cuda`, and nothing stays changed."""

import builtins
import importlib
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import pytest

import firstkernel
from firstkernel import backend, emulator, errors
from firstkernel.judging.substitution import substituted

needs_compiler = pytest.mark.skipif(not backend.has_compiler(), reason="needs numba-cuda")

KERNELS = """
import numba
from numba import cuda
from numba.cuda import grid

@cuda.jit(device=True)
def index():
    return grid(1)

@cuda.jit
def fill(a):
    a[index()] = numba.cuda.threadIdx.x + 1

def run():
    d_a = cuda.device_array(2, "int64")
    fill[1, 2](d_a)
    return d_a
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a user's module, and imports it unless told not to."""
    monkeypatch.syspath_prepend(tmp_path)
    names = []

    def module(name, text, load=True):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        names.append(name)
        return importlib.import_module(name) if load else None

    yield module
    for name in names:
        sys.modules.pop(name, None)


@needs_compiler
@pytest.mark.parametrize("imported_before", [True, False])
@pytest.mark.parametrize(
    "body",
    [
        "import my_kernels; return my_kernels.run()",
        "from my_kernels import run; return run()",
        "return importlib.import_module('my_kernels').run()",
    ],
)
def test_a_module_that_the_answer_imports_runs_on_the_emulator(module, imported_before, body):
    module("my_kernels", KERNELS, load=imported_before)
    answer = module("my_answer", f"import importlib\ndef answer(): {body}").answer
    with substituted(answer, {}):
        result = answer()
    assert isinstance(result, emulator.DeviceArray)
    assert result.copy_to_host().tolist() == [1, 2]


@needs_compiler
def test_a_kernel_may_call_a_real_device_function_through_its_module(module):
    module("my_kernels", KERNELS)
    text = """
        import my_kernels
        from numba import cuda

        @cuda.jit
        def stray(a):
            a[my_kernels.index()] = 1

        def answer():
            stray[1, 3](cuda.device_array(2))
    """
    answer = module("my_answer", text).answer
    with substituted(answer, {}), pytest.raises(errors.OutOfBoundsError):
        answer()


@needs_compiler
def test_the_real_compiler_works_during_a_check_and_all_is_restored_after_it(module):
    kernels = module("my_kernels", KERNELS)
    unreached = module("other_kernels", KERNELS)

    def state():
        real = [sys.modules["numba.cuda"], sys.modules["numba"].cuda, firstkernel.cuda]
        hooks = [builtins.__import__, *sys.meta_path, type(time), type(kernels)]
        return [*real, *hooks, *vars(kernels).values(), backend.current()]

    before = state()
    with substituted(kernels, {}):
        assert kernels.cuda is firstkernel.cuda is emulator.cuda
        kernels.run()
        assert "st.global" in firstkernel.ptx(unreached.fill, np.zeros(2))
    assert list(map(id, state())) == list(map(id, before))
    assert type(kernels) is ModuleType


@pytest.mark.gpu
def test_real_kernels_and_arrays_work_during_and_after_a_check(module):
    kernels, unreached = module("my_kernels", KERNELS), module("other_kernels", KERNELS)
    d_before = kernels.run()
    with substituted(kernels.run, {}):
        assert isinstance(kernels.run(), emulator.DeviceArray)
        d_during = unreached.run()
    for d_a in (d_before, d_during, kernels.run()):
        assert not isinstance(d_a, emulator.DeviceArray)
        assert d_a.copy_to_host().tolist() == [1, 2]


def test_only_the_answers_threads_get_a_replaced_clock():
    def answer():
        with ThreadPoolExecutor(1) as own:
            return time.time(), own.submit(lambda: time.time()).result()

    with ThreadPoolExecutor(1) as earlier:
        earlier.submit(threading.get_ident).result()
        with substituted(answer, {time.time: lambda: -1}):
            assert answer() == (-1, -1)
            assert earlier.submit(lambda: time.time()).result() > 0
    assert time.time() > 0
