"""A homework of the labs that university courses set, with default options wherever possible."""

import numpy as np

from firstkernel import ceil_div, cuda
from firstkernel.homework import kernel_exercise, program_exercise


def normal(n, rng):
    return {"a": rng.standard_normal(n, np.float32)}


def cover(n):
    return ceil_div(n, 64), 64


@cuda.jit
def rank_sort(out, a):
    i = cuda.grid(1)
    if i < a.size:
        rank = 0
        for j in range(a.size):
            rank += a[j] < a[i] or (a[j] == a[i] and j < i)
        out[rank] = a[i]


@program_exercise("Sort", task="Sort.", inputs=normal, reference=lambda a: np.sort(a), largest=257)
def sort(a):
    d_out = cuda.device_array_like(a)
    rank_sort[cover(a.size)](d_out, cuda.to_device(a))
    return d_out.copy_to_host()


@cuda.jit
def block_maxima(out, a):
    tile = cuda.shared.array(256, np.float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile[t] = a[i] if i < a.size else -np.inf
    half = 128
    while half:
        cuda.syncthreads()
        if t < half:
            tile[t] = max(tile[t], tile[t + half])
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = tile[0]


def maxima_of_blocks(d_a):
    d_out = cuda.device_array(ceil_div(d_a.size, 256), np.float32)
    block_maxima[d_out.size, 256](d_out, d_a)
    return d_out


@program_exercise(
    "Maximum",
    task="Return the largest.",
    inputs=normal,
    reference=lambda a: a.max(),
    largest=9000,
    points={"right": 1, "budget": 3},
)
def maximum(a):
    d_a = cuda.to_device(a)
    while d_a.size > 1:
        d_a = maxima_of_blocks(d_a)
    return d_a[0]


@program_exercise(
    "Maximum, finished on the host",
    task="Return the largest.",
    inputs=normal,
    reference=lambda a: a.max(),
    largest=1100,
    host_may_compute=True,
    sizes=[1024],
    budget={"atomics": 4, "accesses_per_thread": 300},
)
def shared_maximum(a):
    return maxima_of_blocks(cuda.to_device(a)).copy_to_host().max()


@cuda.jit
def scan_step(out, a, step):
    i = cuda.grid(1)
    if i < a.size:
        out[i] = a[i] + a[i - step] if i >= step else a[i]


@program_exercise(
    "Scan",
    task="Return the running totals.",
    inputs=lambda n, rng: {"a": rng.integers(0, 4, n, np.int32)},
    reference=lambda a: np.cumsum(a),
    largest=1100,
)
def scan(a):
    d_a, d_b, step = cuda.to_device(a), cuda.device_array_like(a), 1
    while step < a.size:
        scan_step[cover(a.size)](d_b, d_a, step)
        d_a, d_b, step = d_b, d_a, 2 * step
    return d_a.copy_to_host()


@cuda.jit
def multiply(out, a, b):
    row, column = divmod(cuda.grid(1), out.shape[1])
    if row < out.shape[0]:
        total = np.float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = total


@program_exercise(
    "Product",
    task="Return a @ b.",
    inputs=lambda n, k, m, rng: {
        "a": rng.standard_normal((n, k), np.float32),
        "b": rng.standard_normal((k, m), np.float32),
    },
    reference=lambda a, b: a @ b,
    largest=20,
)
def product(a, b):
    out = np.empty((len(a), b.shape[1]), np.float32)
    multiply[cover(out.size)](out, a, b)
    return out


@cuda.jit
def turn(out, a):
    row, column = divmod(cuda.grid(1), a.shape[1])
    if row < a.shape[0]:
        out[column, row] = a[row, column]


@program_exercise(
    "Transpose",
    task="Return a.T.",
    inputs=lambda h, w, rng: {"a": rng.random((h, w), np.float32)},
    reference=lambda a: a.T,
    largest=40,
)
def transpose(a):
    d_out = cuda.device_array(a.shape[::-1], a.dtype)
    turn[cover(a.size)](d_out, cuda.to_device(a))
    return d_out.copy_to_host()


@cuda.jit
def tally(counts, a):
    i = cuda.grid(1)
    if i < a.size:
        cuda.atomic.add(counts, a[i], 1)


@program_exercise(
    "Histogram",
    task="Count each byte.",
    inputs=lambda n, rng: {"a": rng.integers(0, 256, n, np.uint8)},
    reference=lambda a: np.bincount(a, minlength=256),
    largest=1100,
)
def histogram(a):
    d_counts = cuda.to_device(np.zeros(256, np.int32))
    tally[cover(a.size)](d_counts, cuda.to_device(a))
    return d_counts.copy_to_host()


@kernel_exercise(
    "Append",
    task="Write each positive value to `kept`, its index to `places`, and count them.",
    inputs=lambda n, rng: {"a": rng.standard_normal(n, np.float32), "count": np.zeros(1, np.int32)},
    reference=lambda a: {"kept": a[a > 0], "places": np.flatnonzero(a > 0), "count": (a > 0).sum()},
    any_order=True,
    largest=1100,
)
@cuda.jit
def append(a, kept, places, count):
    i = cuda.grid(1)
    if i < a.size and a[i] > 0:
        slot = cuda.atomic.add(count, 0, 1)
        kept[slot], places[slot] = a[i], i


@program_exercise(
    "Filter",
    task="Return the positive values, and their indices.",
    inputs=normal,
    reference=lambda a: (a[a > 0], np.flatnonzero(a > 0)),
    any_order=True,
    largest=1100,
)
def positives(a):
    d_kept, d_places = cuda.device_array_like(a), cuda.device_array(a.size, np.int32)
    d_count = cuda.to_device(np.zeros(1, np.int32))
    append[cover(a.size)](cuda.to_device(a), d_kept, d_places, d_count)
    count = d_count[0]
    return d_kept.copy_to_host()[:count], d_places.copy_to_host()[:count]


@cuda.jit
def find(place, a, value):
    i = cuda.grid(1)
    if i < a.size and a[i] == value:
        cuda.atomic.max(place, 0, i)


@program_exercise(
    "Argmax",
    task="Return an index of the largest value.",
    inputs=normal,
    check=lambda result, a: a[result[0]] == a.max() or "A larger value is elsewhere.",
    largest=1100,
)
def argmax(a):
    d_place = cuda.to_device(np.zeros(1, np.int32))
    find[cover(a.size)](d_place, cuda.to_device(a), maxima_of_blocks(maxima_of_blocks(a))[0])
    return int(d_place[0])


@cuda.jit
def add_up(total, a):
    i = cuda.grid(1)
    if i < a.size:
        cuda.atomic.add(total, 0, a[i])


@cuda.jit
def shift(a, by):
    i = cuda.grid(1)
    if i < a.size:
        a[i] -= by


@program_exercise(
    "Center",
    task="Subtract the mean.",
    inputs=normal,
    reference=lambda a: a - a.mean(),
    largest=1100,
)
def center(a):
    d_a, d_total = cuda.to_device(a), cuda.to_device(np.zeros(1))
    add_up[cover(a.size)](d_total, d_a)
    shift[cover(a.size)](d_a, d_total[0] / a.size)
    return d_a.copy_to_host()


def sparse(rows, columns, rng):
    dense = rng.random((rows, columns), np.float32) * (rng.random((rows, columns)) < 0.3)
    return {
        "starts": np.append(0, np.cumsum((dense != 0).sum(axis=1))),
        "places": np.nonzero(dense)[1],
        "values": dense[dense != 0],
        "x": rng.random(columns, np.float32),
    }


def sparse_product(starts, places, values, x):
    rows = np.repeat(np.arange(starts.size - 1), np.diff(starts))
    return np.bincount(rows, values * x[places], starts.size - 1).astype(np.float32)


@cuda.jit
def row_products(out, starts, places, values, x):
    row = cuda.grid(1)
    if row < out.size:
        total = np.float32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[places[k]]
        out[row] = total


@program_exercise("CSR", task="Multiply.", inputs=sparse, reference=sparse_product, largest=70)
def csr(starts, places, values, x):
    out = np.zeros(starts.size - 1, np.float32)
    row_products[cover(out.size)](out, starts, places, values, x)
    return out


@kernel_exercise(
    "Block sums",
    task="Sum each 64 elements, in a tree.",
    inputs=normal,
    reference=lambda a: np.add.reduceat(a.astype(float), np.arange(0, a.size, 64)),
    block=64,
    largest=1100,
)
@cuda.jit
def block_sums(out, a):
    tile = cuda.shared.array(64, np.float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile[t] = a[i] if i < a.size else 0
    for half in (32, 16, 8, 4, 2, 1):
        cuda.syncthreads()
        if t < half:
            tile[t] += tile[t + half]
    if t == 0:
        out[cuda.blockIdx.x] = tile[0]


@kernel_exercise(
    "Bias",
    task="Add its channel's bias to each pixel of each image.",
    inputs=lambda n, c, h, w, rng: {
        "images": rng.random((n, c, h, w), np.float32),
        "bias": rng.random(c, np.float32),
    },
    reference=lambda images, bias: images + bias[:, None, None],
)
@cuda.jit
def add_bias(out, images, bias):
    i = cuda.grid(1)
    if i < out.size:
        rest, x = divmod(i, out.shape[3])
        rest, y = divmod(rest, out.shape[2])
        n, c = divmod(rest, out.shape[1])
        out[n, c, y, x] = images[n, c, y, x] + bias[c]
