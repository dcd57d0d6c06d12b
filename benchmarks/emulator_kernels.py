"""The workloads of emulator_speed.py. Each makes its data, and returns a launch and its check."""

import os

import numpy as np

if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
    from numba import cuda
else:
    from firstkernel.emulator import cuda

THREADS = 256
TILE = 16


@cuda.jit
def vector_add(out, a, b, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = a[i] + b[i]


@cuda.jit
def block_sums(sums, a):
    partial = cuda.shared.array(THREADS, np.float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    partial[t] = a[i] if i < a.size else 0
    cuda.syncthreads()
    half = THREADS // 2
    while half > 0:
        if t < half:
            partial[t] += partial[t + half]
        cuda.syncthreads()
        half //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = partial[0]


@cuda.jit
def matrix_product(out, a, b):
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        total = np.float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = total


@cuda.jit
def tiled_product(out, a, b):
    a_tile = cuda.shared.array((TILE, TILE), np.float32)
    b_tile = cuda.shared.array((TILE, TILE), np.float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = np.float32(0)
    for start in range(0, a.shape[1], TILE):
        a_tile[y, x] = a[row, start + x]
        b_tile[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()
    out[row, column] = total


@cuda.jit
def running_sum(out, a):
    if cuda.grid(1) == 0:
        total = 0.0
        for k in range(a.size):
            total += a[k]
            out[k] = total


def _random(*shape):
    return np.random.default_rng(0).random(shape, dtype=np.float32)


def _workload(kernel, grid, block, expected, *arguments):
    on_device = [cuda.to_device(x) if isinstance(x, np.ndarray) else x for x in arguments]

    def launch():
        # Fresh each time, so that every run tracks which elements are written.
        d_out = cuda.device_array(expected.shape, np.float32)
        kernel[grid, block](d_out, *on_device)
        return d_out

    return launch, lambda d_out: np.allclose(d_out.copy_to_host(), expected, rtol=1e-4)


def add(n):
    a, b = _random(2, n)
    return _workload(vector_add, -(-n // THREADS), THREADS, a + b, a, b, n)


def shared_sum(n):
    a = _random(n)
    sums = np.add.reduceat(a, np.arange(0, n, THREADS))
    return _workload(block_sums, sums.size, THREADS, sums, a)


def product(n, kernel=matrix_product):
    a, b = _random(2, n, n)
    return _workload(kernel, (n // TILE, n // TILE), (TILE, TILE), a @ b, a, b)


def tiled(n):
    return product(n, tiled_product)


def one_thread(n):
    a = _random(n)
    return _workload(running_sum, 1, 32, np.cumsum(a, dtype=np.float64), a)
