"""Vector add with the widest loads that plain Numba emits: two floats inside one 64-bit integer.

Chapter 6 leaves it out, since it is hard to read and needs an even n and 8-byte aligned arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from firstkernel import ceil_div, cuda

THREADS = 1024


@cuda.jit(device=True)
def add_pairs(x, y):
    half = np.uint64(32)
    low = np.float32(np.uint32(x).view(np.float32) + np.uint32(y).view(np.float32))
    high = np.float32(np.uint32(x >> half).view(np.float32) + np.uint32(y >> half).view(np.float32))
    return np.uint64(low.view(np.uint32)) | (np.uint64(high.view(np.uint32)) << half)


@cuda.jit
def add_wide(out, a, b, pairs):
    i = np.uint32(cuda.blockIdx.x * 2 * THREADS + cuda.threadIdx.x)
    left = np.int32(pairs - i)
    if left > 0:
        first = add_pairs(a[i], b[i])
    if left > THREADS:
        second = add_pairs(a[i + THREADS], b[i + THREADS])
    if left > 0:
        out[i] = first
    if left > THREADS:
        out[i + THREADS] = second


def launch(d_out: Any, d_a: Any, d_b: Any, n: int) -> Callable[[], object]:
    views = [x.view(np.uint64) for x in (d_out, d_a, d_b)]
    return partial(add_wide[ceil_div(n // 2, 2 * THREADS), THREADS], *views, n // 2)
