"""Times a kernel before and after each fix that `profile` advises, and checks both results.

    python benchmarks/gpu_advice.py

It exits with status 1 unless every fix is faster. Several processes compile the kernels together,
and then take turns on the card.
"""

import multiprocessing
import os
import sys
from contextlib import AbstractContextManager
from threading import Barrier

import numpy as np
from advice_pairs import PAIRS, Run
from gpu_common import start

from firstkernel import benchmark, cuda
from firstkernel.timing import format_seconds

MOST_PROCESSES = 14


def checked(run: Run, expected: np.ndarray) -> tuple:
    """Launch it once, which compiles it, and return its arguments on the card."""
    given = np.zeros(expected.shape, expected.dtype), *run.inputs
    arguments = [cuda.to_device(each) if isinstance(each, np.ndarray) else each for each in given]
    launches = [kernel[config] for kernel, config in run.launches]

    def launch(*arguments: object) -> None:
        for each in launches:
            each(*arguments)

    launch(*arguments)
    np.testing.assert_allclose(arguments[0].copy_to_host(), expected, rtol=1e-6)
    return launch, *arguments


def time_share(numbers: range, card: AbstractContextManager, ready: Barrier) -> dict[int, list]:
    launches = {}
    try:
        for number in numbers:
            expected, *runs = PAIRS[number].make(PAIRS[number].full)
            launches[number] = [checked(run, expected) for run in runs]
        benchmark(cuda.synchronize, repeats=1)  # which compiles its own kernel
    finally:
        ready.wait()
    with card:
        return {
            n: [benchmark(*each, repeats=5).median for each in two] for n, two in launches.items()
        }


def main() -> int:
    start()
    processes, spawn = (
        min(MOST_PROCESSES, os.cpu_count() or 1),
        multiprocessing.get_context("spawn"),
    )
    with spawn.Manager() as manager, spawn.Pool(processes) as pool:
        turns = manager.Lock(), manager.Barrier(processes)
        tasks = [(range(first, len(PAIRS), processes), *turns) for first in range(processes)]
        times = {n: two for share in pool.starmap(time_share, tasks, 1) for n, two in share.items()}
    print("| kernel | fix | before | after | speedup |\n|---|---|--:|--:|--:|")
    for number, pair in enumerate(PAIRS):
        before, after = times[number]
        cells = pair.name, pair.remedy, format_seconds(before), format_seconds(after)
        print(f"| {' | '.join(cells)} | {before / after:,.2f} |")
    return int(any(after >= before for before, after in times.values()))


if __name__ == "__main__":
    sys.exit(main())
