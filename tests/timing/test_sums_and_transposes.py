"""The last kernels of chapters 10 and 11, at every edge."""

import numpy as np

from benchmarks.gpu_common import chapter_kernels
from firstkernel import ceil_div, cuda, emulator


def test_the_tuned_sum_adds_exactly_n_elements():
    chapter = chapter_kernels(10)
    threads, span = chapter["T"], chapter["K"] * chapter["T"]
    for n in (1, 33, threads + 1, span - 1, span, 2 * span + 1):
        a = np.random.default_rng(n).integers(1, 10, n + 3).astype(np.float32)
        shape, checked = (ceil_div(n, span), threads), np.zeros(1, np.float32)
        d_out = cuda.to_device(checked)
        emulator.trace_launch(chapter["sum_tuned"], shape, (checked, a, n))
        chapter["sum_tuned"][shape](d_out, cuda.to_device(a), n)
        assert checked[0] == d_out.copy_to_host()[0] == a[:n].sum()


def test_the_tuned_transpose_takes_any_shape():
    chapter = chapter_kernels(11)
    side, rows = 32, 4
    for height, width in ((1, side + 1), (rows + 1, 1), (side, side - 1), (side + 1, 2 * side)):
        a = np.random.default_rng(0).random((height, width), dtype=np.float32)
        out = np.full((width, height), np.nan, np.float32)
        shape = (ceil_div(height, side), ceil_div(width, side)), (side, rows)
        emulator.trace_launch(chapter["transpose_tuned"], shape, (out, a, height, width))
        np.testing.assert_array_equal(out, a.T)
