import importlib

import numpy as np
import pytest

from benchmarks.gpu_common import chapter_kernels
from firstkernel import ceil_div, cuda, emulator, ptx
from firstkernel.backend import has_compiler
from tools.course import ROOT


@pytest.fixture(scope="module")
def chapter():
    return chapter_kernels(6)


@pytest.mark.parametrize("name", ["add_four", "add_loads_first", "add_tuned"])
def test_a_tuned_kernel_adds_exactly_n_elements_at_every_edge(chapter, name):
    threads, rng = chapter["T"], np.random.default_rng(0)
    for n in [1, *(k * threads + off for k in range(1, 9) for off in (-1, 0, 1))]:
        a, b = rng.random((2, n + 3), dtype=np.float32)
        expected = np.concatenate([(a + b)[:n], [np.nan] * 3])
        shape = (ceil_div(n, 4 * threads), threads)

        checked = np.full_like(a, np.nan)
        emulator.trace_launch(chapter[name], shape, (checked, a, b, n))
        np.testing.assert_array_equal(checked, expected)

        d_out = cuda.to_device(np.full_like(a, np.nan))
        chapter[name][shape](d_out, cuda.to_device(a), cuda.to_device(b), n)
        np.testing.assert_array_equal(d_out.copy_to_host(), expected)


@pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")
def test_the_unsigned_index_drops_the_tests_for_a_negative_one(chapter):
    x = np.zeros(1, np.float32)
    signed, unsigned = (
        str(ptx(chapter[name], x, x, x, 1)) for name in ["add_loads_first", "add_tuned"]
    )
    assert "selp" in signed
    assert "selp" not in unsigned


@pytest.fixture
def wide(monkeypatch):
    if not has_compiler():
        pytest.skip("needs numba-cuda")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("gpu_wide_loads")


def test_the_wide_kernel_moves_sixteen_bytes_at_once(wide):
    x = np.zeros(4, np.float32)
    text = str(ptx(wide.add_wide, x, x, x, 4))
    assert (text.count("ld.global.v4"), text.count("st.global.v4")) == (2, 1)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 1023, 1024, 1027, 100_003])
def test_the_wide_kernel_adds_exactly_n_elements(wide, n):
    a, b = np.random.default_rng(0).random((2, n + 3), dtype=np.float32)
    d_out = cuda.to_device(np.full_like(a, np.nan))
    wide.launch(d_out, cuda.to_device(a), cuda.to_device(b), n)()
    np.testing.assert_array_equal(d_out.copy_to_host(), [*(a + b)[:n], *[np.nan] * 3])
