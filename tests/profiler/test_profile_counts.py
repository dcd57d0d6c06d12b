"""The profiler's counts, on either back end, against a plain reference and worked figures."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstkernel import cuda, emulator, errors, profile
from firstkernel.profiling import profiling


def gather_kernel(dtype):
    @cuda.jit
    def kernel(out, a, indices):
        tile = cuda.shared.array(300, dtype)
        width, height = cuda.blockDim.x, cuda.blockDim.y
        size = width * height * cuda.blockDim.z
        t = cuda.threadIdx.x + width * (cuda.threadIdx.y + height * cuda.threadIdx.z)
        for k in range(t, 300, size):
            tile[k] = 0
        cuda.syncthreads()
        i = cuda.blockIdx.x * size + t
        for k in range(indices.shape[0]):
            if indices[k, i] >= 0:
                out[i] = a[indices[k, i]] + tile[indices[k, i]]

    return kernel


def reference_costs(indices, block_size, itemsize, offset):
    requests = sectors = wavefronts = 0
    for block in indices.reshape(-1, block_size):
        for start in range(0, block_size, 32):
            if active := [int(index) for index in block[start : start + 32] if index >= 0]:
                requests += 1
                sectors += len({(index + offset) * itemsize // 32 for index in active})
                words = {index * itemsize // 4 for index in active}
                wavefronts += max(Counter(word % 32 for word in words).values())
    return requests, sectors, wavefronts


@settings(max_examples=60)
@given(
    st.sampled_from([np.uint8, np.int16, np.float32]),
    st.sampled_from([1, 20, 32, 48, 96, (5, 7), (16, 4), (3, 4, 5)]),
    st.integers(0, 9),
    st.integers(0, 1000),
)
def test_the_costs_of_any_addresses_match_the_reference(dtype, block, offset, seed):
    rng, size = np.random.default_rng(seed), int(np.prod(block))
    first = rng.integers(0, 250, 3 * size) if seed % 2 else np.arange(3 * size) * (seed % 7) % 250
    # Some iterations shift the previous address pattern, and some have a new one.
    indices = np.array([first, first + 1, first + 9, rng.permutation(first), first, first * 0 + 3])
    indices[:, 1:][:, rng.random(3 * size - 1) < (seed % 3) / 3] = -1
    d_a = cuda.to_device(np.zeros(400, dtype))[offset:]
    report = profile(gather_kernel(dtype))[3, block](np.zeros(3 * size, dtype), d_a, indices)
    traffic = report.lines[-1].traffic
    found = traffic["a", "read"].requests, traffic["a", "read"].cost, traffic["tile", "read"].cost
    assert found == reference_costs(indices, size, np.dtype(dtype).itemsize, offset)


@pytest.mark.parametrize("block", [1, 20, 64])
@pytest.mark.parametrize("step", [0, 1, 8])
@pytest.mark.parametrize("one_block_differs", [False, True])
def test_blocks_with_one_pattern_match_the_reference(block, step, one_block_differs):
    one = np.random.default_rng(block).integers(0, 40, block)
    indices = one + step * (np.arange(33)[:, None] % 30)
    indices[:, 1::3] = -1
    indices[17, 0] += 33 * one_block_differs
    indices = indices.reshape(1, -1)
    arguments = np.zeros(indices.size, np.float32), np.zeros(400, np.float32), indices
    traffic = profile(gather_kernel(np.float32))[33, block](*arguments).lines[-1].traffic
    found = traffic["a", "read"].requests, traffic["a", "read"].cost, traffic["tile", "read"].cost
    assert found == reference_costs(indices, block, 4, 0)


@cuda.jit
def histogram(counts, keys):
    if keys[cuda.grid(1)] >= 0:
        cuda.atomic.add(counts, keys[cuda.grid(1)], 1)


@pytest.mark.parametrize(("limit", "size"), [(1, 1), (5, 5), (60, 60), (60, 100_000), (9000, 9000)])
def test_atomics_take_a_sector_per_pass_and_contend_per_element(limit, size):
    keys = np.random.default_rng(limit).integers(-1, limit, (20, 32))
    counts = profile(histogram)[5, 128](np.zeros(size, np.int32), keys.ravel()).counts
    passes = {}
    for warp, own in enumerate(keys):
        for key, times in Counter(own[own >= 0]).items():
            passes[warp, key // 8] = max(times, passes.get((warp, key // 8), 0))
    assert counts["global_atomic_sectors"] == sum(passes.values())
    assert counts["longest_atomic_queue"] == np.bincount(keys[keys >= 0]).max()


@cuda.jit(device=True)
def first_of(row):
    return row[0]


@cuda.jit
def every_cost(total, a):
    dynamic = cuda.shared.array(0, np.float32)
    own = cuda.local.array(2, np.float32)
    t = cuda.threadIdx.x
    own[0] = first_of(a[cuda.grid(1), 1:]) * np.float32(2) + np.float32(1)
    dynamic[2 * t] = own[0] * 0.5
    cuda.syncthreads()
    x = cuda.shfl_xor_sync(0xFFFFFFFF, dynamic[2 * t], 1)
    if t < 40:
        cuda.atomic.add(total, t & 1, x)


def test_each_kind_of_cost_is_counted():
    total = np.zeros(2, np.float32)
    report = profile(every_cost)[3, 64, 0, 512](total, np.ones((192, 4), np.float32))
    assert total.tolist() == [90, 90]
    assert {name: count for name, count in report.counts.items() if count} == {
        **{"global_load_requests": 6, "global_load_sectors": 96, "global_load_bytes": 768},
        **{"global_atomic_requests": 6, "global_atomic_sectors": 60, "global_atomic_bytes": 48},
        **{"shared_load_requests": 6, "shared_load_wavefronts": 12, "bank_conflicts": 12},
        **{"shared_store_requests": 6, "shared_store_wavefronts": 12},
        **{"global_atomics": 120, "longest_atomic_queue": 60, "barriers": 3, "warp_operations": 6},
        **{"warp_statements": 60, "thread_statements": 9 * 192 + 120},
        **{"branches": 6, "split_branches": 3, "integer_operations": 3 * 192 + 120},
        **{"float32_operations": 2 * 192, "float64_operations": 192},
    }
    assert all(type(count) is int for count in report.counts.values())
    assert report.lines[0].site.function == "first_of"
    assert report.lines[-1].active_lanes == 20


@cuda.jit
def copy(out, a):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i]


def test_a_long_launch_is_counted_across_its_batches():
    n = 100_003
    counts = profile(copy)[-(-n // 96), 96](np.zeros(n), cuda.to_device(np.zeros(n + 1))[1:]).counts
    assert counts["global_store_requests"] == counts["global_load_requests"] == 3126
    assert (counts["global_store_sectors"], counts["global_load_sectors"]) == (25_001, 28_126)


def test_a_bug_is_raised_even_where_checks_are_off():
    with emulator.unchecked(), pytest.raises(errors.OutOfBoundsError):
        profile(copy)[1, 32](np.zeros(32), np.zeros(31))


def test_a_profiler_sums_each_kernels_launches():
    kernel = emulator.as_kernel(copy)
    with profiling() as profiler:
        kernel[1, 32](np.zeros(32), np.zeros(32))
        emulator.as_kernel(every_cost)[1, 32, 0, 256](np.zeros(2), np.ones((32, 4), np.float32))
        kernel[2, 32](np.zeros(64, np.float32), np.zeros(64, np.float32))
    first, second = profiler.reports()
    assert (first.kernel, second.kernel) == ("copy", "every_cost")
    assert first.counts["global_load_sectors"] == 16
    assert "the sum of 2 launches" in str(first)


def test_mistakes_in_the_call_are_explained():
    with pytest.raises(TypeError, match="profile takes a kernel, and got a function"):
        profile(lambda: None)
    with pytest.raises(errors.LaunchError, match=r"profile\(kernel\)\[blocks, threads\]"):
        profile(copy)(np.zeros(1), np.zeros(1))
    assert profile(copy).forall(300)(np.zeros(300), np.zeros(300)).counts["branches"] == 16
