"""What a replay costs, used and unused, in CPU time: python benchmarks/replay_cost.py"""

import statistics
import time
from unittest import mock

import numpy as np

from firstkernel import cuda, sanitize
from firstkernel.emulator.observers import rerun

N = 1_000_000
ROUNDS = 10_000


@cuda.jit
def add(out, a, b):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] + b[i]


@cuda.jit
def loop(out):
    total = 0
    for k in range(ROUNDS):
        total += k * cuda.threadIdx.x
    out[cuda.threadIdx.x] = total


def filling_a_local_array(size):
    @cuda.jit
    def fill(out):
        a = cuda.local.array(size, np.float32)
        for k in range(size):
            a[k] = k
        out[cuda.threadIdx.x] = a[size - 1]

    return fill


def timed(call):
    start = time.process_time()
    return call(), 1000 * (time.process_time() - start)


def time_replay(label, kernel, result):
    trace, launch = timed(lambda: sanitize(kernel)[1, 256](np.zeros(256)))
    replay, opening = timed(trace.replay)
    step, jump = timed(lambda: replay.at(-1))
    assert step.memory["out"][1] == result
    print(f"{label}, {len(replay):,} steps of 256 threads: the launch {launch:.0f} ms")
    print(f"  opening the replay {opening:.0f} ms, and going to its last step {jump:.0f} ms")


def main():
    out, a = np.zeros(N, np.float32), np.ones(N, np.float32)
    times = {0: [], rerun.MAX_KEPT_BYTES: []}
    for _ in range(25):
        for limit, each in times.items():
            with mock.patch.object(rerun, "MAX_KEPT_BYTES", limit):
                each.append(timed(lambda: sanitize(add).forall(N)(out, a, a))[1])
    without, kept = map(statistics.median, times.values())
    print(f"sanitize, add of {N:,}: {kept:.1f} ms, or {without:.1f} ms with no copy kept")

    time_replay("a loop", loop, sum(range(ROUNDS)))
    for size in (1_000, 5_000):
        time_replay(f"a local array of {size:,}", filling_a_local_array(size), size - 1)


if __name__ == "__main__":
    main()
