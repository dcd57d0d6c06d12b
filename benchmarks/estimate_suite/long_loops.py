"""Loops whose length or cost their first iterations do not show, and whole rows at a time."""

import math

import numpy as np

from estimate_suite.data import below, floats, made, output
from firstkernel import cuda

F, I32 = np.float32, np.int32


@cuda.jit
def count_divisors(out, first):
    i = cuda.grid(1)
    n, d, count = first + i, 1, 0
    while d * d < n:
        if n % d == 0:
            count += 2
        d += 1
    out[i] = count


@cuda.jit
def modular_steps(out, modulus, steps):
    x = cuda.grid(1) + 1
    for _ in range(steps):
        x = x * 48271 % modulus
    out[cuda.grid(1)] = x


@cuda.jit
def look_up(out, table, keys):
    i = cuda.grid(1)
    key, found = keys[i], -1
    for j in range(table.size):
        if table[j] == key:
            found = j
            break
    out[i] = found


@cuda.jit
def settle_then_measure(out, a, steps, settling):
    i = cuda.grid(1)
    x, total = a[i], F(0)
    for t in range(steps):
        x = F(3.7) * x * (F(1) - x)
        if t > settling:
            total += math.log(abs(F(3.7) - F(7.4) * x) + F(1e-6))
    out[i] = total


@cuda.jit
def cool(out, a, rate, most):
    i = cuda.grid(1)
    heat, steps = a[i] + F(1), 0
    for _ in range(most):
        heat *= rate
        steps += 1
        if heat < F(0.01):
            break
    out[i] = steps


@cuda.jit
def warm_then_melt(a, steps):
    i = cuda.grid(1)
    heat, melted = a[i], F(0)
    for _ in range(steps):
        heat = heat * F(0.9999) + F(1)
        if heat > F(6000):
            melted += math.exp(-melted) * math.sin(heat)
    a[i] = melted


@cuda.jit
def rare_checkpoint(a, table, steps):
    i = cuda.grid(1)
    x = a[i]
    for t in range(steps):
        x = x * F(0.99) + F(0.1)
        if t % 4000 == 3999:
            for j in range(table.size):
                x += table[j]
    a[i] = x


@cuda.jit
def march_in_time(a, dt, end):
    i = cuda.grid(1)
    x, t = a[i], 0.0
    while t < end:
        x -= F(1e-3) * x
        t += dt
    a[i] = x


@cuda.jit
def clear_rows(a):
    a[cuda.grid(1), :] = 0


@cuda.jit
def clear_columns(a):
    a[:, cuda.grid(1)] = 0


@cuda.jit
def row_sum_by_method(out, a):
    out[cuda.grid(1)] = a[cuda.grid(1)].sum()


@cuda.jit
def column_sum_by_method(out, a):
    out[cuda.grid(1)] = a[:, cuda.grid(1)].sum()


@cuda.jit
def row_sum_by_loop(out, a):
    i, total = cuda.grid(1), F(0)
    for k in range(a.shape[1]):
        total += a[i, k]
    out[i] = total


def launches():
    n, table = 2**16, made(2**20, lambda _, size: np.arange(size))
    yield count_divisors, "", n // 256, 256, output(n, dtype=I32), 10**9
    yield count_divisors, "of 64 bits", n // 256, 256, output(n, dtype=I32), 10**10
    yield modular_steps, "", 1024, 256, output(2**18, dtype=np.int64), 2**31 - 1, 2000
    for name, limit, threads in (("early", 7000, n), ("anywhere", 2**20, 4096)):
        keys = below(limit, threads)
        yield look_up, name, threads // 256, 256, output(threads, dtype=I32), table, keys
    yield settle_then_measure, "", 1024, 256, output(2**18), floats(2**18), 30_000, 20_000
    yield cool, "quickly", 1024, 256, output(2**18), floats(2**18), F(0.98), 10**6
    yield cool, "slowly", 1024, 256, output(2**18), floats(2**18), F(0.9996), 10**6
    yield warm_then_melt, "", 1024, 256, floats(2**18), 15_000
    yield rare_checkpoint, "", 256, 256, floats(n), floats(20_000), 20_000
    yield march_in_time, "", 1024, 256, floats(2**18), 1e-4, 3.0
    for rows, length in ((256, 50_000), (32, 50_000), (2**16, 1000)):
        launch = -(-rows // 256), min(rows, 256)
        yield clear_rows, f"{rows}", *launch, output(rows, length)
    yield clear_columns, "", 64, 256, output(4000, 2**14)
    for rows, length in ((64, 2**17), (64, 130_000), (32, 130_008), (2**16, 1000)):
        launch = -(-rows // 256), min(rows, 256)
        for kernel in (row_sum_by_method, row_sum_by_loop):
            yield kernel, f"{rows} of {length}", *launch, output(rows), floats(rows, length)
    yield column_sum_by_method, "", 64, 256, output(2**14), floats(4000, 2**14)
