"""Pairs for the advice on idle threads, block sizes, divergence and float64."""

import numpy as np

from firstkernel import cuda

from .atomics import sum_by_tree
from .memory import double, double_striding
from .pair import Run, T, each, numbers, pair

STEPS = 8


@cuda.jit
def double_alone(out, a):
    for i in range(a.size):
        out[i] = a[i] + a[i]


@pair("thread a round", 256, 1 << 16)
def _(n):
    """one thread doubles an array"""
    a = numbers(n)
    return 2 * a, Run(double_alone, (1, 1), (a,)), Run(double, each(n), (a,))


@cuda.jit
def sum_alone(out, a):
    if cuda.grid(1) == 0:
        total = np.float32(0)
        for i in range(a.size):
            total += a[i]
        out[0] = total


@pair("thread a round, combined", 512, 1 << 16)
def _(n):
    """one thread sums an array"""
    a = numbers(n)
    return a.sum(keepdims=True), *(Run(k, each(n), (a,)) for k in (sum_alone, sum_by_tree))


@cuda.jit
def double_row_by_first(out, a):
    row = cuda.blockIdx.x
    if cuda.threadIdx.x == 0:
        for k in range(a.shape[1]):
            out[row, k] = a[row, k] + a[row, k]


@cuda.jit
def double_row_by_all(out, a):
    row = cuda.blockIdx.x
    for k in range(cuda.threadIdx.x, a.shape[1], cuda.blockDim.x):
        out[row, k] = a[row, k] + a[row, k]


@pair("share the loop", 4, 1 << 14)
def _(n):
    """thread 0 doubles its block's row"""
    a = numbers(n, 512)
    return 2 * a, *(Run(k, (n, T), (a,)) for k in (double_row_by_first, double_row_by_all))


@cuda.jit
def sum_by_first(out, a):
    part, t = cuda.shared.array(T, np.float32), cuda.threadIdx.x
    part[t] = a[cuda.grid(1)]
    cuda.syncthreads()
    if t == 0:
        total = np.float32(0)
        for k in range(cuda.blockDim.x):
            total += part[k]
        out[cuda.blockIdx.x] = total


@cuda.jit
def sum_by_all(out, a):
    part, t = cuda.shared.array(T, np.float32), cuda.threadIdx.x
    part[t] = a[cuda.grid(1)]
    for level in range(1, 9):
        cuda.syncthreads()
        if t < T >> level:
            part[t] += part[t + (T >> level)]
    if t == 0:
        out[cuda.blockIdx.x] = part[0]


@pair("share the loop, combined", 1024, 1 << 24)
def _(n):
    """thread 0 sums its block's shared array"""
    a = numbers(n)
    return a.reshape(-1, T).sum(1), *(Run(k, each(n), (a,)) for k in (sum_by_first, sum_by_all))


@cuda.jit
def running_sums_alone(out, a):
    total = np.float32(0)
    for i in range(a.size):
        total += a[i]
        out[i] = total


@cuda.jit
def running_sums_by_scan(out, a):
    sums, t, carry = cuda.shared.array(T, np.float32), cuda.threadIdx.x, np.float32(0)
    for i in range(t, a.size, T):
        sums[t] = a[i]
        for level in range(8):
            cuda.syncthreads()
            earlier = sums[t - (1 << level)] if t >= 1 << level else np.float32(0)
            cuda.syncthreads()
            sums[t] += earlier
        cuda.syncthreads()
        out[i] = carry + sums[t]
        carry += sums[T - 1]
        cuda.syncthreads()


@pair("scan", 512, 1 << 16)
def _(n):
    """one thread makes running sums"""
    a = numbers(n)
    return (
        a.cumsum(),
        Run(running_sums_alone, (1, 1), (a,)),
        Run(running_sums_by_scan, (1, T), (a,)),
    )


@cuda.jit
def add_pairs_alone(out, a):
    for i in range(0, a.size, 2):
        out[i + 1] = a[i + 1]
        out[i] = a[i] + out[i + 1]


@cuda.jit
def add_pairs(out, a):
    i = 2 * cuda.grid(1)
    out[i + 1] = a[i + 1]
    out[i] = a[i] + out[i + 1]


@pair("if independent", 512, 1 << 16)
def _(n):
    """one thread adds pairs in place"""
    a = numbers(n)
    sums = a.reshape(-1, 2)[:, ::-1].cumsum(1)[:, ::-1].ravel()
    return sums, Run(add_pairs_alone, (1, 1), (a,)), Run(add_pairs, each(n // 2), (a,))


@cuda.jit
def decay_alone(out, a):
    for _ in range(STEPS):
        for i in range(a.size):
            out[i] = out[i] * np.float32(0.5) + a[i]


@cuda.jit
def decay_once(out, a):
    i = cuda.grid(1)
    out[i] = out[i] * np.float32(0.5) + a[i]


@pair("steps on the host", 512, 1 << 16)
def _(n):
    """one thread takes an array through 8 time steps"""
    a, step = numbers(n), (decay_once, each(n))
    after = Run(*step, (a,), earlier=(step,) * (STEPS - 1))
    return a * (2 - 2 ** (1 - STEPS)), Run(decay_alone, (1, 1), (a,)), after


@cuda.jit
def decay_row_by_first(out, a):
    row = cuda.blockIdx.x
    if cuda.threadIdx.x == 0:
        for _ in range(STEPS):
            for k in range(a.shape[1]):
                out[row, k] = out[row, k] * np.float32(0.5) + a[row, k]


@cuda.jit
def decay_row_by_all(out, a):
    row = cuda.blockIdx.x
    for _ in range(STEPS):
        for k in range(cuda.threadIdx.x, a.shape[1], cuda.blockDim.x):
            out[row, k] = out[row, k] * np.float32(0.5) + a[row, k]
        cuda.syncthreads()


@pair("steps in the block", 4, 1 << 12)
def _(n):
    """thread 0 takes its block's row through 8 time steps"""
    a = numbers(n, 512)
    runs = (Run(kernel, (n, T), (a,)) for kernel in (decay_row_by_first, decay_row_by_all))
    return a * (2 - 2 ** (1 - STEPS)), *runs


@cuda.jit
def normalize_with_own_sum(out, a, total):
    i, mine = cuda.grid(1), np.float32(0)
    for k in range(a.size):
        mine += a[k]
    out[i] = a[i] / mine


@cuda.jit
def sum_into_total(out, a, total):
    cuda.atomic.add(total, 0, a[cuda.grid(1)])


@cuda.jit
def normalize(out, a, total):
    i = cuda.grid(1)
    out[i] = a[i] / total[0]


@pair("compute once", 512, 1 << 16)
def _(n):
    """every thread sums the array to divide by it"""
    inputs = a, _ = numbers(n), np.zeros(1, np.float32)
    after = Run(normalize, each(n), inputs, earlier=((sum_into_total, each(n)),))
    return a / a.sum(), Run(normalize_with_own_sum, each(n), inputs), after


@pair("more blocks", 1 << 18, 1 << 20)
def _(n):
    """16 blocks stride through an array"""
    a = numbers(n)
    return 2 * a, *(Run(double_striding, config, (a,)) for config in ((16, T), each(n // 4)))


@pair("more blocks", 1 << 14, 1 << 22)
def _(n):
    """one block strides through an array"""
    a = numbers(n)
    return 2 * a, *(Run(double_striding, config, (a,)) for config in ((1, T), each(n // 4)))


@pair("fewer blocks", 1024, 1 << 20)
def _(n):
    """`kernel[n, 256]`"""
    a = numbers(n)
    return 2 * a, Run(double, (n, T), (a,)), Run(double, each(n), (a,))


@cuda.jit
def double_short_row(out, a):
    row, t = cuda.blockIdx.x, cuda.threadIdx.x
    if t < a.shape[1]:
        out[row, t] = a[row, t] + a[row, t]


@pair("smaller block", 32, 1 << 17)
def _(n):
    """the first 128 threads work in blocks of 1,024"""
    a = numbers(n, 128)
    return 2 * a, *(Run(double_short_row, (n, threads), (a,)) for threads in (1024, 128))


@cuda.jit
def double_by_first_warp(out, a):
    if cuda.threadIdx.x < 32:
        i = cuda.blockIdx.x * 32 + cuda.threadIdx.x
        out[i] = a[i] + a[i]


@pair("every thread", 4096, 1 << 22)
def _(n):
    """the first 32 threads work in blocks of 1,024"""
    a = numbers(n)
    return 2 * a, Run(double_by_first_warp, (n // 32, 1024), (a,)), Run(double, each(n), (a,))


@cuda.jit
def double_by_first_lanes(out, a):
    i = cuda.grid(1)
    if i % 32 == 0:
        out[i // 32] = a[i // 32] + a[i // 32]


@pair("every thread", 4096, 1 << 22)
def _(n):
    """every 32nd thread works in blocks of 1,024"""
    a = numbers(n)
    return 2 * a, Run(double_by_first_lanes, (n // 32, 1024), (a,)), Run(double, each(n), (a,))


@cuda.jit
def double_by_first(out, a):
    if cuda.threadIdx.x == 0:
        i = cuda.blockIdx.x
        out[i] = a[i] + a[i]


@pair("every thread", 512, 1 << 20)
def _(n):
    """thread 0 of each block doubles one element"""
    a = numbers(n)
    return 2 * a, Run(double_by_first, (n, T), (a,)), Run(double, each(n), (a,))


@pair("larger block", 1024, 1 << 22)
def _(n):
    """blocks of 8 threads"""
    a = numbers(n)
    return 2 * a, Run(double, each(n, 8), (a,)), Run(double, each(n), (a,))


@cuda.jit(device=True)
def iterate(out, a, i, is_odd):
    x = a[i]
    if is_odd:
        for _ in range(256):
            x = x * np.float32(0.5) + np.float32(1)
    else:
        for _ in range(256):
            x = x * x * np.float32(0.125)
    out[i] = x


@cuda.jit
def odd_and_even(out, a):
    i = cuda.grid(1)
    iterate(out, a, i, i % 2)


@cuda.jit
def even_then_odd(out, a):
    is_odd, position = divmod(cuda.threadIdx.x, T // 2)
    iterate(out, a, cuda.blockIdx.x * T + 2 * position + is_odd, is_odd)


@pair("same way", 512, 1 << 22)
def _(n):
    """odd and even threads iterate different maps"""
    fixed_points = np.arange(n, dtype=np.float32) % 2 * 2
    return fixed_points, *(Run(k, each(n), (numbers(n),)) for k in (odd_and_even, even_then_odd))


def newton_root(half):
    @cuda.jit
    def root(out, a):
        i = cuda.grid(1)
        x = half * a[i]
        for _ in range(20):
            x = half * (x + a[i] / x)
        out[i] = x

    return root


@pair("float32", 512, 1 << 22)
def _(n):
    """Newton's square root with a plain 0.5"""
    a = numbers(n) + 1
    return np.sqrt(a), *(Run(newton_root(half), each(n), (a,)) for half in (0.5, np.float32(0.5)))
