"""Pairs for the advice on atomics."""

import numpy as np

from firstkernel import cuda

from .pair import Run, T, each, numbers, pair, square


@cuda.jit
def sum_by_atomics(out, a):
    cuda.atomic.add(out, 0, a[cuda.grid(1)])


@cuda.jit
def sum_by_tree(out, a):
    part, t = cuda.shared.array(T, np.float32), cuda.threadIdx.x
    part[t] = a[cuda.grid(1)]
    for level in range(1, 9):
        cuda.syncthreads()
        if t < T >> level:
            part[t] += part[t + (T >> level)]
    if t == 0:
        cuda.atomic.add(out, 0, part[0])


@pair("combine in the block", 2048, 1 << 22)
def _(n):
    """sum by `atomic.add`"""
    a = numbers(n)
    return a.sum(keepdims=True), *(Run(k, each(n), (a,)) for k in (sum_by_atomics, sum_by_tree))


@cuda.jit
def max_by_atomics(out, a):
    cuda.atomic.max(out, 0, a[cuda.grid(1)])


@cuda.jit
def max_by_tree(out, a):
    part, t = cuda.shared.array(T, np.int32), cuda.threadIdx.x
    part[t] = a[cuda.grid(1)]
    for level in range(1, 9):
        cuda.syncthreads()
        if t < T >> level:
            part[t] = max(part[t], part[t + (T >> level)])
    if t == 0:
        cuda.atomic.max(out, 0, part[0])


@pair("combine in the block", 2048, 1 << 24)
def _(n):
    """largest integer by `atomic.max`"""
    a = numbers(n, below=10**9, dtype=np.int32)
    return a.max(keepdims=True), *(Run(k, each(n), (a,)) for k in (max_by_atomics, max_by_tree))


@cuda.jit
def sum_rows_by_atomics(out, a):
    x, y = cuda.grid(2)
    cuda.atomic.add(out, y, a[y, x])


@cuda.jit
def sum_rows_by_shuffles(out, a):
    x, y = cuda.grid(2)
    total = a[y, x]
    for level in range(4):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, 8 >> level)
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(out, y, total)


@pair("combine in the block", 128, 4096)
def _(n):
    """sums of rows by `atomic.add`, 16 by 16"""
    a = numbers(n, n)
    return a.sum(1), *(Run(k, square(n), (a,)) for k in (sum_rows_by_atomics, sum_rows_by_shuffles))


@cuda.jit
def sum_columns_by_atomics(out, a):
    x, y = cuda.grid(2)
    cuda.atomic.add(out, x, a[y, x])


@cuda.jit
def sum_columns_in_parts(out, a):
    x, y = cuda.grid(2)
    total = np.float32(0)
    for row in range(y, a.shape[0], cuda.gridsize(2)[1]):
        total += a[row, x]
    cuda.atomic.add(out, x, total)


@pair("combine in the thread", 256, 4096)
def _(n):
    """sums of columns by `atomic.add`"""
    a = numbers(n, n)
    before = Run(sum_columns_by_atomics, square(n, (32, 8)), (a,))
    return a.sum(0), before, Run(sum_columns_in_parts, ((n // 32, n // 256), (32, 8)), (a,))


@cuda.jit
def histogram(out, values):
    cuda.atomic.add(out, values[cuda.grid(1)], 1)


@cuda.jit
def histogram_private(out, values):
    copy, t = cuda.shared.array(T, np.int32), cuda.threadIdx.x
    copy[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(copy, values[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(out, t, copy[t])


@pair("private copy", 1 << 14, 1 << 24)
def _(n):
    """histogram of 256 bins"""
    values = numbers(n, below=T, dtype=np.int32)
    before, after = (
        Run(histogram, each(n), (values,)),
        Run(histogram_private, each(n // 32), (values,)),
    )
    return np.bincount(values).astype(np.int32), before, after


@cuda.jit
def largest_by_key(out, keys, values):
    i = cuda.grid(1)
    cuda.atomic.max(out, keys[i], values[i])


@cuda.jit
def largest_by_key_private(out, keys, values):
    copy, t = cuda.shared.array(T, np.int32), cuda.threadIdx.x
    copy[t] = -(2**31)
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.max(copy, keys[i], values[i])
    cuda.syncthreads()
    cuda.atomic.max(out, t, copy[t])


@pair("private copy", 1 << 14, 1 << 24)
def _(n):
    """largest value for each of 256 keys"""
    keys, values = numbers(2, n, below=10**9, dtype=np.int32)
    largest, inputs = np.zeros(T, np.int32), (keys % T, values)
    np.maximum.at(largest, *inputs)
    before = Run(largest_by_key, each(n), inputs)
    return largest, before, Run(largest_by_key_private, each(n // 32), inputs)
