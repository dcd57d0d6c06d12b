"""Launches that a short sample misjudges: long and uneven loops, idle blocks and mapped memory."""

import math

import numpy as np

from estimate_suite.data import below, floats, made, mapped, output
from firstkernel import cuda

F, I32 = np.float32, np.int32


@cuda.jit
def cube_root_by_counting(out, first):
    i = cuda.grid(1)
    n, root = first + i, 0
    while (root + 1) * (root + 1) * (root + 1) <= n:
        root += 1
    out[i] = root


@cuda.jit
def smallest_odd_factor(out, first):
    i = cuda.grid(1)
    n = first + 2 * i
    out[i] = n
    for d in range(3, int(math.sqrt(n)) + 1, 2):
        if n % d == 0:
            out[i] = d
            return


@cuda.jit
def first_above(out, rising, levels):
    i, j = cuda.grid(1), 0
    while j < rising.size and rising[j] <= levels[i]:
        j += 1
    out[i] = j


@cuda.jit(device=True)
def _contains(items, wanted):
    for j in range(items.size):  # noqa: SIM110
        if items[j] == wanted:
            return True
    return False


@cuda.jit
def mark_members(out, items, wanted):
    i = cuda.grid(1)
    out[i] = _contains(items, wanted[i])


@cuda.jit
def kick_late(a, steps):
    i = cuda.grid(1)
    x, speed, t = a[i], F(0), F(0)
    for _ in range(steps):
        speed -= F(0.01) * x
        x += F(0.01) * speed
        t += F(1)
        if t > F(0.9) * F(steps):
            speed += F(0.01) * math.tanh(x) * math.cos(t)
    a[i] = x


@cuda.jit
def anneal_early(a, steps):
    i = cuda.grid(1)
    x = a[i]
    for t in range(steps):
        if t < steps // 8:
            x = math.exp(-x) + math.sin(x)
        x = x * F(0.5) + F(0.25)
    a[i] = x


@cuda.jit
def save_until(out, a, goal):
    i = cuda.grid(1)
    money, days = a[i] + F(1), 0
    while money < goal:
        money *= F(1.0005)
        days += 1
    out[i] = days


@cuda.jit
def escape_times(out, most):
    x, y = cuda.grid(2)
    c = complex(-2 + 3 * x / out.shape[1], -1.25 + 2.5 * y / out.shape[0])
    z, count = 0j, 0
    while count < most and z.real * z.real + z.imag * z.imag < 4:
        z = z * z + c
        count += 1
    out[y, x] = count


@cuda.jit
def count_smaller(out, a):
    i = cuda.grid(1)
    if i >= a.size:
        return
    count = 0
    for j in range(a.size):
        count += a[j] < a[i]
    out[i] = count


@cuda.jit
def smooth_pixels(out, image, reach):
    x, y = cuda.grid(2)
    if x < out.shape[1] and y < out.shape[0]:
        total = F(0)
        for dy in range(reach):
            for dx in range(reach):
                total += image[y + dy, x + dx]
        out[y, x] = total


@cuda.jit
def diagonal_of_product(out, a, b):
    x, y = cuda.grid(2)
    if x == y:
        total = F(0)
        for k in range(a.shape[1]):
            total += a[y, k] * b[k, x]
        out[x] = total


@cuda.jit
def every_ten_thousandth(a, rounds):
    i = cuda.grid(1)
    x = a[i] * F(2)
    if i % 10_000 == 9999:
        for _ in range(rounds):
            x = math.log(x + F(2))
    a[i] = x


@cuda.jit
def label_rows(a):
    row = cuda.grid(1)
    a[row, 1:] = row


@cuda.jit
def row_means(out, a):
    out[cuda.grid(1)] = a[cuda.grid(1), :].mean()


@cuda.jit
def row_peaks(out, a):
    out[cuda.grid(1)] = max(a[cuda.grid(1)])


@cuda.jit
def halve_in_place(a):
    a[cuda.grid(1)] *= F(0.5)


@cuda.jit
def first_field(out, records):
    out[cuda.grid(1)] = records[cuda.grid(1), 0]


@cuda.jit
def differences(out, a):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = a[i + 1] - a[i]


def launches():
    n = 2**16
    launch, counts = (n // 256, 256), output(n, dtype=np.int64)
    yield cube_root_by_counting, "", *launch, counts, 10**14
    yield smallest_odd_factor, "", *launch, counts, 10**11 + 1
    rising = made(2**21, lambda _, size: np.arange(size))
    yield first_above, "", *launch, counts, rising, below(20_000, n)
    yield mark_members, "near", *launch, counts, rising, below(12_000, n)
    yield mark_members, "absent", 16, 256, counts, below(1000, 300_000), below(1200, n)
    yield kick_late, "", *launch, floats(n), 50_000
    yield anneal_early, "", *launch, floats(n), 50_000
    yield save_until, "", *launch, counts, floats(n), F(1000)
    yield escape_times, "", (64, 64), (16, 16), output(1024, 1024, dtype=I32), 5000
    yield count_smaller, "", 20_000, 128, output(20_000, dtype=I32), floats(20_000)
    yield smooth_pixels, "", (768, 512), (32, 8), output(512, 768), floats(576, 832), 48
    square = floats(4096, 4096)
    yield diagonal_of_product, "", (256, 256), (16, 16), output(4096), square, square
    yield every_ten_thousandth, "", 4096, 256, floats(2**20), 10_000
    yield label_rows, "", 8, 128, output(1024, 20_000)
    yield row_means, "", 4, 128, output(512), floats(512, 30_000)
    yield row_peaks, "", 128, 128, output(2**14), floats(2**14, 3000)
    yield halve_in_place, "", 2**14, 256, mapped(floats(2**22))
    yield first_field, "", 2**12, 256, output(2**20), mapped(floats(2**20, 16))
    yield differences, "", 512, 256, output(2**23), mapped(floats(2**23 + 1))
