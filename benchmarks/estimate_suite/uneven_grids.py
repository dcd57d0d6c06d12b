"""Launches in which a few blocks have most of the work."""

import math

import numpy as np

from estimate_suite.data import floats, made, output
from firstkernel import cuda

F = np.float32


@cuda.jit
def polish(a, rounds):
    i = cuda.grid(1)
    if i < a.size:
        x = a[i]
        for _ in range(rounds):
            x = math.cos(x)
        a[i] = x


@cuda.jit
def plain_product(c, a, b):
    column, row = cuda.grid(2)
    if row >= c.shape[0] or column >= c.shape[1]:
        return
    total = F(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, column]
    c[row, column] = total


@cuda.jit
def last_thread_sums(a):
    if cuda.grid(1) == cuda.gridsize(1) - 1:
        total = F(0)
        for j in range(a.size):
            total += a[j]
        a[0] = total


@cuda.jit
def refine_marked(a, marks, rounds):
    i = cuda.grid(1)
    if marks[i]:
        x = a[i]
        for _ in range(rounds):
            x = math.sqrt(x + F(2))
        a[i] = x


@cuda.jit
def sum_segments(out, values, starts):
    i, total = cuda.grid(1), F(0)
    for j in range(starts[i], starts[i + 1]):
        total += values[j]
    out[i] = total


def _one_long_segment(rng, size):
    lengths = rng.integers(1, 8, size)
    lengths[0], lengths[size // 3] = 0, 200_000
    return np.cumsum(lengths)


def launches():
    n = 2**18
    yield polish, "a block for each element", n, 256, floats(n), 2000
    yield polish, "a block for each of few", 2000, 256, floats(2000), 2000
    yield polish, "four times the blocks", n // 64, 256, floats(n), 2000
    square = floats(1024, 1024)
    yield plain_product, "", (1024, 1024), (16, 16), output(1024, 1024), square, square
    yield last_thread_sums, "", 1024, 256, floats(n)
    for count in (5, 2000):
        marks = made(n, lambda rng, size, count=count: rng.permutation(size) < count)
        yield refine_marked, f"{count}", n // 256, 256, floats(n), marks, 20_000
    yield sum_segments, "", n // 256, 256, output(n), floats(2**21), made(n + 1, _one_long_segment)
