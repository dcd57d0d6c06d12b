"""Kernels whose arrays lie in mapped host memory."""

import numpy as np

from estimate_suite.data import below, floats, mapped, output, zeros
from firstkernel import cuda

F = np.float32


@cuda.jit
def mapped_add(out, a, b):
    i = cuda.grid(1)
    out[i] = a[i] + b[i]


@cuda.jit
def mapped_gather(out, table, places):
    i = cuda.grid(1)
    out[i] = table[places[i]]


@cuda.jit
def mapped_scatter(out, places):
    out[places[cuda.grid(1)]] = 1


@cuda.jit
def mapped_weights(out, a, weights):
    i, total = cuda.grid(1), F(0)
    for k in range(weights.size):
        total += weights[k] * a[i + k]
    out[i] = total


@cuda.jit
def mapped_walk(out, a):
    total = F(0)
    for j in range(a.size):
        total += a[j]
    out[0] = total


@cuda.jit
def mapped_count(counts, places):
    cuda.atomic.add(counts, places[cuda.grid(1)], 1)


def launches():
    for n in (2**16, 2**20, 2**25):
        launch, a = (n // 256, 256), floats(n)
        yield mapped_add, f"all {n}", *launch, mapped(output(n)), mapped(a), mapped(a)
        yield mapped_add, f"inputs {n}", *launch, output(n), mapped(a), mapped(a)
        yield mapped_add, f"output {n}", *launch, mapped(output(n)), a, a
    n = 2**20
    for size in (1024, 2**18, 2**25):
        places = below(size, n)
        yield mapped_gather, f"{size}", n // 256, 256, output(n), mapped(floats(size)), places
        yield mapped_scatter, f"{size}", n // 256, 256, mapped(output(size)), places
    yield mapped_weights, "table", n // 256, 256, output(n), floats(n + 64), mapped(floats(64))
    yield mapped_weights, "input", n // 256, 256, output(n), mapped(floats(n + 64)), floats(64)
    yield mapped_walk, "", 1, 1, output(1), mapped(floats(50_000))
    for size in (1, 256, 2**20):
        counts = mapped(zeros(size, dtype=np.int32))
        yield mapped_count, f"{size}", 64, 256, counts, below(size, 2**14)
