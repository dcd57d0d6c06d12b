"""Whether a host loop's cost per round grows, in CPU time: python benchmarks/host_loops.py [WORD]

Each loop runs in a process of its own, with every check on. The table gives the time of a round in
the first and in the last fifth of the rounds, and how much the process's peak memory grew after the
first fifth. WORD selects the loops whose names contain it.
"""

import subprocess
import sys
import time
import warnings

import numpy as np
from emulator_speed import peak_megabytes

from firstkernel.emulator import cuda

ROUNDS, LARGE_ROUNDS = 5_000, 500
#: The elements of a large array, which make 4 MB.
LARGE = 1 << 20


@cuda.jit
def fill(out, value):
    out[cuda.grid(1)] = value


@cuda.jit
def double(out, a):
    out[cuda.grid(1)] = 2 * a[cuda.grid(1)]


class Loops:
    """Each public method is one round of a loop. Those named `large_` move 4 MB a round."""

    def __init__(self, size):
        self.d_a, self.d_b = (cuda.to_device(np.ones(size, np.int32)) for _ in range(2))
        self.pinned = cuda.pinned_array(size, np.int32)
        self.mapped = cuda.mapped_array(size, np.int32)
        self.streams, self.event, self.kept = [cuda.stream() for _ in range(4)], cuda.event(), []

    def _keep(self, value):
        self.kept.append(value)
        return value

    def _part(self, array, k):
        return array[4 * k : 4 * k + 4]

    def default_stream(self, k):
        fill[1, 4](self.d_a, k)

    def one_stream(self, k):
        fill[1, 4, self.streams[0]](self.d_a, k)

    def four_streams_on_slices(self, k):
        double[1, 4, self.streams[k % 4]](self._part(self.d_a, k), self.d_b)

    def two_streams_on_sliding_slices(self, k):
        fill[1, 256, self.streams[k % 2]](self.d_a[k % 2 * 2 * ROUNDS + k :], k)

    def new_stream_on_slices(self, k):
        double[1, 4, cuda.stream()](self._part(self.d_a, k), self.d_b)

    def new_stream_on_columns(self, k):
        fill[1, 4, cuda.stream()](self.d_a.reshape(4, ROUNDS)[:, k], k)

    def new_stream_that_races(self, k):
        fill[1, 4, cuda.stream()](self.d_a, k)

    def new_stream_waited_for(self, k):
        with self._keep(cuda.stream()).auto_synchronize() as stream:
            fill[1, 4, stream](self.d_a, k)

    def new_stream_and_default_stream(self, k):
        fill[1, 4, cuda.stream()](self.d_a, k)
        fill[1, 4](self.d_a, k)

    def new_stream_after_the_last(self, k):
        self.event.wait(stream := cuda.stream())
        fill[1, 4, stream](self.d_a, k)
        self.event.record(stream)

    def new_streams_in_two_chains(self, k):
        self.kept = self.kept or [cuda.event(), cuda.event()]
        self.kept[k % 2].wait(stream := cuda.stream())
        fill[1, 4, stream](self._part(self.d_a, k % 2), k)
        self.kept[k % 2].record(stream)

    def new_stream_joined_by_one(self, k):
        fill[1, 4, (stream := cuda.stream())](self._part(self.d_a, k), k)
        self.event.record(stream)
        self.event.wait(self.streams[0])
        double[1, 4, self.streams[0]](self.d_b, self._part(self.d_a, k))

    def new_stream_and_arrays(self, k):
        a, stream = self._keep(cuda.pinned_array(4)), self._keep(cuda.stream())
        fill[1, 4, stream](d_a := self._keep(cuda.to_device(a, stream)), k)
        d_a.copy_to_host(a, stream)

    def new_event(self, k):
        fill[1, 4, self.streams[0]](self.d_a, k)
        self._keep(cuda.event()).record(self.streams[0])

    def round_trip_of_slices(self, k):
        a, d_a, stream = self._part(self.pinned, k), self._part(self.d_a, k), self.streams[k % 4]
        d_a.copy_to_device(a, stream)
        fill[1, 4, stream](d_a, k)
        d_a.copy_to_host(a, stream)

    def waits_beside_a_backlog(self, k):
        self.d_a[:4].copy_to_host(self._part(self.pinned, k), self.streams[0])
        fill[1, 4, self.streams[1]](self.d_b, k)
        self.streams[1].synchronize()

    def mapped_array_written(self, k):
        fill[1, 4](self.mapped, k)

    def mapped_slices_written_by_both(self, k):
        self.mapped[4 * k] = 1
        fill[1, 4, self.streams[k % 4]](self._part(cuda.as_cuda_array(self.mapped), k), k)

    def large_copy_in(self, k):
        self.d_a.copy_to_device(self.pinned, self.streams[0])

    def large_copy_out(self, k):
        fill[1, 4, self.streams[0]](self.d_a, k)
        self.d_a.copy_to_host(self.pinned, self.streams[0])

    def large_copy_out_overlapping(self, k):
        self.d_a[k:].copy_to_host(self.pinned[: LARGE - k], self.streams[0])

    def large_copy_out_in_new_streams(self, k):
        self.new_stream_after_the_last(k)
        self.event.wait(stream := cuda.stream())
        self.d_a.copy_to_host(self.pinned, stream)
        self.event.record(stream)

    def large_copy_out_with_events_kept(self, k):
        self.large_copy_out(k)
        self._keep(cuda.event()).record(self.streams[0])

    def large_mapped_array_written(self, k):
        fill[4, 256](self.mapped, k)


def measure(name):
    warnings.simplefilter("ignore")
    rounds, size = (LARGE_ROUNDS, LARGE) if name.startswith("large_") else (ROUNDS, 4 * ROUNDS)
    run, fifth, marks = getattr(Loops(size), name), rounds // 5, []
    for k in range(rounds):
        if k % fifth == 0:
            marks.append((time.process_time(), peak_megabytes()))
        run(k)
    end = time.process_time()
    cuda.synchronize()
    wait, grown = time.process_time() - end, peak_megabytes() - marks[1][1]
    first, last = (1000 * each / fifth for each in (marks[1][0] - marks[0][0], end - marks[4][0]))
    print(f"| {name.replace('_', ' ')} | {first:.2f} | {last:.2f} | {wait:.2f} | {grown:.0f} |")


def main(word=""):
    print("| loop | first fifth, ms | last fifth, ms | the final wait, s | growth, MB |")
    print("|---|---|---|---|---|", flush=True)
    for name in vars(Loops):
        if word in name and not name.startswith("_"):
            subprocess.run([sys.executable, __file__, "--child", name], check=True)


if __name__ == "__main__":
    measure(sys.argv[2]) if sys.argv[1:2] == ["--child"] else main(*sys.argv[1:])
