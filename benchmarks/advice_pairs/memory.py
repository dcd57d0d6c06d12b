"""Pairs for the advice on sectors, banks and repeats."""

import numpy as np

from firstkernel import cuda

from .pair import Run, T, each, numbers, pair, square

COUNTERS = 32 * T


@cuda.jit
def transpose_strided_stores(out, a):
    x, y = cuda.grid(2)
    out[x, y] = a[y, x]


@cuda.jit
def transpose_strided_loads(out, a):
    x, y = cuda.grid(2)
    out[y, x] = a[x, y]


@pair("swap axes", 64, 4096)
def _(n):
    """transpose with strided stores, 16 by 16"""
    a = numbers(n, n)
    kernels = transpose_strided_stores, transpose_strided_loads
    return a.T, *(Run(kernel, square(n), (a,)) for kernel in kernels)


@cuda.jit
def gray_down(out, image):
    x, y = cuda.grid(2)
    out[x, y] = image[x, y, 0] + image[x, y, 1] + image[x, y, 2]


@cuda.jit
def gray_across(out, image):
    x, y = cuda.grid(2)
    out[y, x] = image[y, x, 0] + image[y, x, 1] + image[y, x, 2]


@pair("swap axes", 64, 4096)
def _(n):
    """color to gray, with x on the rows"""
    image = numbers(n, n, 3)
    runs = (Run(kernel, square(n, (32, 8)), (image,)) for kernel in (gray_down, gray_across))
    return image.sum(axis=2), *runs


@cuda.jit
def copy_2d(out, a):
    x, y = cuda.grid(2)
    out[y, x] = a[y, x]


@pair("wider block", 128, 4096)
def _(n):
    """copy in blocks of 2 by 128"""
    a = numbers(n, n)
    return a, *(Run(copy_2d, square(n, block), (a,)) for block in ((2, 128), (32, 8)))


@cuda.jit
def transpose_by_rows(out, a):
    row = cuda.blockIdx.x
    for column in range(cuda.threadIdx.x, a.shape[1], cuda.blockDim.x):
        out[column, row] = a[row, column]


def tiled_transpose(side, row_length):
    @cuda.jit
    def transpose(out, a):
        tile = cuda.shared.array((side, row_length), np.float32)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        left, top = cuda.blockIdx.x * side, cuda.blockIdx.y * side
        tile[ty, tx] = a[top + ty, left + tx]
        cuda.syncthreads()
        out[left + ty, top + tx] = tile[tx, ty]

    return transpose


@pair("transpose tile", 256, 4096)
def _(n):
    """transpose with a block for each row"""
    a = numbers(n, n)
    return a.T, Run(transpose_by_rows, (n, T), (a,)), Run(tiled_transpose(16, 17), square(n), (a,))


@pair("pad", 64, 4096)
def _(n):
    """transpose through a tile of 32 by 32"""
    a = numbers(n, n)
    return a.T, *(Run(tiled_transpose(32, row), square(n, (32, 32)), (a,)) for row in (32, 33))


@cuda.jit
def sum_row_by_thread(out, a):
    row, total = cuda.grid(1), np.float32(0)
    for k in range(a.shape[1]):
        total += a[row, k]
    out[row] = total


@cuda.jit
def sum_row_by_warp(out, a):
    row, total = cuda.grid(1) // 32, np.float32(0)
    for k in range(cuda.laneid, a.shape[1], 32):
        total += a[row, k]
    for level in range(5):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, 16 >> level)
    if cuda.laneid == 0:
        out[row] = total


@pair("row to a warp", 512, 1 << 18)
def _(n):
    """sums of rows of 256, a thread each"""
    a = numbers(n, 256)
    return a.sum(1), Run(sum_row_by_thread, each(n), (a,)), Run(sum_row_by_warp, each(32 * n), (a,))


@cuda.jit
def scale_points(out, points):
    i = cuda.grid(1)
    out[i] = points[i, 0] * points[i, 1]


@cuda.jit
def scale_columns(out, points):
    i = cuda.grid(1)
    out[i] = points[0, i] * points[1, i]


@pair("reorder axes", 1024, 1 << 23)
def _(n):
    """two columns of a table of eight"""
    a = numbers(n, 8)
    before, after = Run(scale_points, each(n), (a,)), Run(scale_columns, each(n), (a.T.copy(),))
    return a[:, 0] * a[:, 1], before, after


@cuda.jit
def two_channels_last(out, image):
    x, y = cuda.grid(2)
    out[y, x] = image[y, x, 0] * image[y, x, 1]


@cuda.jit
def two_channels_between(out, image):
    x, y = cuda.grid(2)
    out[y, x] = image[y, 0, x] * image[y, 1, x]


@pair("reorder axes", 64, 2048)
def _(n):
    """two channels of an image of eight"""
    image, config = numbers(n, n, 8), square(n, (32, 8))
    after = Run(two_channels_between, config, (image.transpose(0, 2, 1).copy(),))
    return image[..., 0] * image[..., 1], Run(two_channels_last, config, (image,)), after


@cuda.jit
def double_in_runs(out, a):
    for k in range(16):
        i = 16 * cuda.grid(1) + k
        out[i] = a[i] + a[i]


@cuda.jit
def double_striding(out, a):
    for i in range(cuda.grid(1), a.size, cuda.gridsize(1)):
        out[i] = a[i] + a[i]


@pair("interleave", 1 << 13, 1 << 25)
def _(n):
    """a run of 16 elements for each thread"""
    a = numbers(n)
    return 2 * a, *(
        Run(kernel, each(n // 16), (a,)) for kernel in (double_in_runs, double_striding)
    )


@cuda.jit
def momentum_of_records(out, particles):
    i = cuda.grid(1)
    out[i] = particles[i].mass * particles[i].vx


@cuda.jit
def momentum_of_arrays(out, mass, vx):
    i = cuda.grid(1)
    out[i] = mass[i] * vx[i]


@pair("split records", 1024, 1 << 23)
def _(n):
    """two fields of a record of eight"""
    names = "x", "y", "z", "mass", "vx", "vy", "vz", "charge"
    particles = numbers(8 * n).view([(name, np.float32) for name in names])
    mass, vx = particles["mass"].copy(), particles["vx"].copy()
    before = Run(momentum_of_records, each(n), (particles,))
    return mass * vx, before, Run(momentum_of_arrays, each(n), (mass, vx))


@cuda.jit
def double(out, a):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] + a[i]


@pair("contiguous copy", 1024, 1 << 23)
def _(n):
    """a view of every eighth element"""
    a = numbers(8 * n)
    before = Run(double, each(n), (cuda.to_device(a)[::8],))
    return 2 * a[::8], before, Run(double, each(n), (a[::8].copy(),))


@cuda.jit
def double_every_eighth(out, a):
    i = cuda.grid(1)
    out[i] = a[8 * i] + a[8 * i]


@pair("pack", 1024, 1 << 23)
def _(n):
    """an index of 8 times the thread's"""
    a = numbers(8 * n)
    before = Run(double_every_eighth, each(n), (a,))
    return 2 * a[::8], before, Run(double, each(n), (a[::8].copy(),))


@cuda.jit
def double_listed(out, a, places):
    i = places[cuda.grid(1)]
    out[i] = a[i] + a[i]


@pair("sort", 1 << 13, 1 << 24)
def _(n):
    """a shuffled list of places"""
    a, places = numbers(n), np.random.default_rng(0).permutation(n).astype(np.int32)
    return 2 * a, *(Run(double_listed, each(n), (a, at)) for at in (places, np.sort(places)))


@cuda.jit
def sum_columns_in_memory(out, a):
    i = cuda.grid(1)
    for k in range(a.shape[0]):
        out[i] += a[k, i]


@cuda.jit
def sum_columns(out, a):
    i, total = cuda.grid(1), np.float32(0)
    for k in range(a.shape[0]):
        total += a[k, i]
    out[i] = total


@pair("running value", 512, 1 << 20)
def _(n):
    """`out[i] += a[k, i]` over 64 rows"""
    a = numbers(64, n)
    return a.sum(0), *(
        Run(kernel, each(n), (a,)) for kernel in (sum_columns_in_memory, sum_columns)
    )


def counter_of_digits(thread_step, digit_step):
    @cuda.jit
    def most_common(out, digits):
        counts, i = cuda.shared.array(COUNTERS, np.int32), cuda.grid(1)
        mine = cuda.threadIdx.x * thread_step
        for digit in range(32):
            counts[mine + digit * digit_step] = 0
        for k in range(digits.shape[0]):
            counts[mine + digits[k, i] * digit_step] += 1
        most = 0
        for digit in range(32):
            most = max(most, counts[mine + digit * digit_step])
        out[i] = most

    return most_common


@pair("neighboring words", 512, 1 << 20)
def _(n):
    """32 shared counters in a run for each thread"""
    digits = numbers(8, n, below=32, dtype=np.int32)
    most = np.max([(digits == digit).sum(0, np.int32) for digit in range(32)], axis=0)
    return most, *(
        Run(counter_of_digits(*steps), each(n), (digits,)) for steps in ((32, 1), (1, T))
    )


@cuda.jit
def product(out, a, b):
    x, y = cuda.grid(2)
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[y, k] * b[k, x]
    out[y, x] = total


@cuda.jit
def product_tiled(out, a, b):
    a_tile, b_tile = (
        cuda.shared.array((16, 16), np.float32),
        cuda.shared.array((16, 16), np.float32),
    )
    x, y = cuda.grid(2)
    tx, ty, total = cuda.threadIdx.x, cuda.threadIdx.y, np.float32(0)
    for start in range(0, a.shape[1], 16):
        a_tile[ty, tx], b_tile[ty, tx] = a[y, start + tx], b[start + ty, x]
        cuda.syncthreads()
        for k in range(16):
            total += a_tile[ty, k] * b_tile[k, tx]
        cuda.syncthreads()
    out[y, x] = total


@pair("reuse tile", 64, 2048)
def _(n):
    """matrix product"""
    a, b = numbers(2, n, n)
    return a @ b, *(Run(kernel, square(n), (a, b)) for kernel in (product, product_tiled))


@cuda.jit
def product_by_flat_index(out, a, b):
    y, x = divmod(cuda.grid(1), out.shape[1])
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[y, k] * b[k, x]
    out[y, x] = total


@pair("square tiles", 64, 2048)
def _(n):
    """matrix product in a 1D grid"""
    a, b = numbers(2, n, n)
    before = Run(product_by_flat_index, each(n * n), (a, b))
    return a @ b, before, Run(product_tiled, square(n), (a, b))


@cuda.jit
def product_tiled_down(out, a, b):
    a_tile = cuda.shared.array((16, 16), np.float32)
    b_tile = cuda.shared.array((16, 16), np.float32)
    row, col = cuda.grid(2)
    r, c, total = cuda.threadIdx.x, cuda.threadIdx.y, np.float32(0)
    for start in range(0, a.shape[1], 16):
        a_tile[r, c], b_tile[r, c] = a[row, start + c], b[start + r, col]
        cuda.syncthreads()
        for k in range(16):
            total += a_tile[r, k] * b_tile[k, c]
        cuda.syncthreads()
    out[row, col] = total


@pair("swap axes", 64, 2048)
def _(n):
    """tiled product, with x on the rows"""
    a, b = numbers(2, n, n)
    return a @ b, *(Run(k, square(n), (a, b)) for k in (product_tiled_down, product_tiled))
