"""Chapter 12's and 15's own kernels at their edges, and their figures."""

import math
import re

import numpy as np
import pytest

from benchmarks.gpu_common import chapter_kernels
from firstkernel import ceil_div, check_close, cuda, profile, ptx
from firstkernel.backend import has_compiler
from firstkernel.course.ch12.figures import draw_patch
from firstkernel.course.ch15.figures import draw_softmax

needs_compiler = pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")


@pytest.fixture(scope="module")
def products():
    return chapter_kernels(12)


@pytest.fixture(scope="module")
def rows():
    return chapter_kernels(15)


def result_of(launch, shape, *inputs):
    d_out = cuda.to_device(np.full(shape, np.nan, np.float32))
    launch(d_out, *map(cuda.to_device, inputs))
    return d_out.copy_to_host()


def softmax(x):
    e = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 1, 1), np.float32), ((128, 8, 256), np.float32), ((129, 17, 257), np.float16)],
)
def test_every_product_is_right_for_any_shape(products, shape, dtype):
    c, a, b = products["matrices"](*shape, dtype)
    for kernel, share in (
        (products["product_tiled"], (16, 16)),
        (products["make_patches"](3), (48, 48)),
        (products["product_tuned"], (128, 256)),
    ):
        got = result_of(kernel[products["launch_for"](c.shape, share)], c.shape, a, b)
        check_close(got, a.astype(np.float64) @ b)


def test_the_padding_keeps_the_tuned_products_stores_free_of_conflicts(products):
    report = profile(products["product_tuned"])[1, (16, 16)](*products["matrices"](128, 8, 256))
    assert report.counts["shared_store_wavefronts"] == report.counts["shared_store_requests"]


@needs_compiler
def test_the_tuned_product_compiles_to_registers_and_wide_loads(products):
    x = np.zeros((1, 1), np.float32)
    text = str(ptx(products["product_tuned"], x, x, x))
    assert ".local" not in text
    assert text.count("fma.rn.f32") == 8 * 8 * 16
    assert re.findall(r"ld\.shared\.(\w+)", text) == ["v4"] * (8 * (8 + 16) // 4)


@pytest.mark.parametrize("width", [1, 31, 32, 383, 384])
def test_the_row_kernels_are_right_at_every_edge(rows, width):
    rng = np.random.default_rng(width)
    x = rng.normal(0, 3, (5, width)).astype(np.float32)
    gain, bias = rng.random((2, width), np.float32)
    launch = rows["launch_for"](x)
    centered = x - x.mean(axis=1, keepdims=True, dtype=np.float64)
    normed = centered / np.sqrt(centered.var(axis=1, keepdims=True) + 1e-5) * gain + bias
    check_close(result_of(rows["layer_norm"][launch], x.shape, x, gain, bias), normed)

    x += np.float32([[0], [500], [-500], [0], [0]])
    x[4, 1::2] = -np.inf  # a masked score
    for name in ("softmax_passes", "softmax_fused"):
        check_close(result_of(rows[name][launch], x.shape, x), softmax(x))


@pytest.mark.parametrize(("n", "size"), [(1, 1), (64, 1), (129, 100)])
def test_attention_is_right_for_ragged_tiles_and_large_scores(rows, n, size):
    q, k, v = np.random.default_rng(n).standard_normal((3, n, rows["D"]), np.float32)
    q *= size
    expected = softmax(q.astype(np.float64) @ k.T / math.sqrt(rows["D"])) @ v
    got = result_of(rows["attention"][ceil_div(n, 64), 64], q.shape, q, k, v)
    check_close(got, expected, atol=1e-5 * size)


def test_the_patch_figure_counts_its_loads():
    assert "16 loads for 64 multiplications" in draw_patch(8).description
    assert draw_patch(16).png.startswith(b"\x89PNG")
    for side in (0, 17, 2.5):
        with pytest.raises(ValueError, match="from 1 to 16"):
            draw_patch(side)


def test_the_softmax_figure_shows_an_overflow_and_refuses_a_matrix():
    picture = draw_softmax([100, 1], [np.nan, 0])
    assert "become nan, 0.00" in picture.description
    assert picture.png.startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="two rows of the same length"):
        draw_softmax(np.ones((2, 2)), np.ones((2, 2)))
