"""Checks `benchmark` against two independent timers. Needs a GPU and PyTorch.

CUPTI, NVIDIA's tracing library, stamps the start and end of each kernel on the card, with no
events. A CUDA graph replays many launches with no Python between them, timed by the host's clock.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from gpu_common import chapter_kernels, start
from torch.profiler import ProfilerActivity, profile

from firstkernel import GpuTimer, benchmark, ceil_div, check_close, cuda
from firstkernel.timing import format_seconds

TOLERANCE = 0.15
LAUNCHES = 200


def plain_events(launch: Callable[[], object]) -> float:
    times = []
    for _ in range(LAUNCHES):
        with GpuTimer() as timer:
            launch()
        times.append(timer.seconds)
    return statistics.median(times)


def cupti(launch: Callable[[], object]) -> tuple[float, float]:
    """The median time from a kernel's start to its end, and to the start of the next."""
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        torch.cuda._sleep(200_000_000)  # clock cycles, during which the launches are queued
        for _ in range(LAUNCHES):
            launch()
        cuda.synchronize()
    spans = sorted(
        (event.time_range.start, event.time_range.end)
        for event in trace.events()
        if "vector_add" in event.name
    )
    durations = [end - begin for begin, end in spans]
    periods = [second[0] - first[0] for first, second in pairwise(spans)]
    return statistics.median(durations) / 1e6, statistics.median(periods) / 1e6


def graph_replay(launch_on: Callable[[object], object]) -> float:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    numba_stream = cuda.external_stream(stream.cuda_stream)
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(5 * LAUNCHES):
            launch_on(numba_stream)
    times = []
    for _ in range(5):
        started = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - started) / (5 * LAUNCHES))
    return statistics.median(times)


def main() -> int:
    start("torch")
    n = 1_000_000
    a, b = np.random.default_rng(0).random((2, n), dtype=np.float32)
    args = (cuda.device_array_like(a), cuda.to_device(a), cuda.to_device(b), n)
    vector_add, blocks = chapter_kernels()["vector_add"], ceil_div(n, 256)
    launch = partial(vector_add[blocks, 256], *args)
    launch()
    check_close(args[0], a + b, atol=0, name="vector_add")

    ours = benchmark(launch).median
    times = {
        "benchmark": ours,
        "two events around one launch": plain_events(launch),
        "CUDA graph, host clock": graph_replay(lambda s: vector_add[blocks, 256, s](*args)),
    }
    times["CUPTI, start to end"], times["CUPTI, start to next start"] = cupti(launch)
    print("\n| timer | one launch | `benchmark` is off by |\n|---|--:|--:|")
    for timer, seconds in times.items():
        print(f"| {timer} | {format_seconds(seconds)} | {ours / seconds - 1:+.0%} |")
    met = abs(ours / times["CUPTI, start to next start"] - 1) <= TOLERANCE
    print(f"\nWithin {TOLERANCE:.0%} of CUPTI, start to next start: {'yes' if met else 'NO'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
