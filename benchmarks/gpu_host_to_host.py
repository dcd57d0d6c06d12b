"""Races the GPU against NumPy from host array to host array, copies included. Needs a GPU."""

import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from gpu_common import chapter_kernels, start

from firstkernel import ceil_div, cuda
from firstkernel.timing import format_seconds

N = 1_000_000
THREADS = 256
REPEATS = 101
vector_add = chapter_kernels()["vector_add"]

#: A way to add, and the host array in which it leaves the sum.
Way = tuple[Callable[[], object], np.ndarray]


def copies(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> Way:
    d_out, d_a, d_b = (cuda.device_array(N, np.float32) for _ in range(3))

    def run() -> None:
        d_a.copy_to_device(a)
        d_b.copy_to_device(b)
        vector_add[ceil_div(N, THREADS), THREADS](d_out, d_a, d_b, N)
        d_out.copy_to_host(out)

    return run, out


def overlapped(out: np.ndarray, a: np.ndarray, b: np.ndarray, parts: int) -> Way:
    """Each part has its own stream, so one part's copy out runs beside the next one's copy in."""
    work = []
    for begin, end in pairwise(N * part // parts for part in range(parts + 1)):
        host = [x[begin:end] for x in (out, a, b)]
        work.append((cuda.stream(), end - begin, host, [cuda.device_array_like(x) for x in host]))

    def run() -> None:
        for stream, size, (h_out, h_a, h_b), (d_out, d_a, d_b) in work:
            d_a.copy_to_device(h_a, stream=stream)
            d_b.copy_to_device(h_b, stream=stream)
            vector_add[ceil_div(size, THREADS), THREADS, stream](d_out, d_a, d_b, size)
            d_out.copy_to_host(h_out, stream=stream)
        cuda.synchronize()

    return run, out


def mapped(a: np.ndarray, b: np.ndarray) -> Way:
    """The kernel reads and writes pinned host memory itself, using the bus both ways at once."""
    m_out, m_a, m_b = (cuda.mapped_array(N, np.float32) for _ in range(3))
    m_a[:], m_b[:] = a, b

    def run() -> None:
        vector_add[ceil_div(N, THREADS), THREADS](m_out, m_a, m_b, N)
        cuda.synchronize()

    return run, np.asarray(m_out)


def checked_median(name: str, way: Way, expected: np.ndarray) -> float:
    run, out = way
    out[:] = np.nan
    run()
    np.testing.assert_array_equal(out, expected, err_msg=name)
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    start()
    out, a, b = np.random.default_rng(0).random((3, N), dtype=np.float32)
    pinned = [cuda.pinned_array(N, np.float32) for _ in range(3)]
    pinned[1][:], pinned[2][:] = a, b
    ways = {
        "NumPy, `np.add(a, b, out)`": (lambda: np.add(a, b, out), out),
        "GPU, ordinary memory": copies(out, a, b),
        "GPU, pinned memory": copies(*pinned),
        **{
            f"GPU, pinned, {parts} overlapped parts": overlapped(*pinned, parts) for parts in (2, 4)
        },
        "GPU, mapped memory": mapped(a, b),
    }
    times = {name: checked_median(name, way, a + b) for name, way in ways.items()}
    numpy_time = next(iter(times.values()))
    print("| way | time | speed against NumPy |\n|---|--:|--:|")
    for name, seconds in times.items():
        print(f"| {name} | {format_seconds(seconds)} | {numpy_time / seconds:.2f} |")


if __name__ == "__main__":
    main()
