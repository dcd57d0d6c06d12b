"""Times the emulator, with every check on, beside Numba's simulator.

    python benchmarks/emulator_speed.py [--simulator {none,add,all}]

Each row runs in a process of its own, and its result is checked. The simulator's add takes minutes.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

#: The label, the workload of emulator_kernels.py, and its size.
ROWS = [
    ("vector add, 1,000,000", "add", 1_000_000),
    ("vector add, 10,000,000", "add", 10_000_000),
    ("shared-memory sum, 1,000,000", "shared_sum", 1_000_000),
    ("matrix product, 256 x 256", "product", 256),
    ("tiled matrix product, 256 x 256", "tiled", 256),
    ("one thread, running sum of 10,000", "one_thread", 10_000),
    ("one thread, running sum of 1,000,000", "one_thread", 1_000_000),
]
SIMULATOR_PATIENCE_SECONDS = 600


def measure_here(workload: str, size: int, repeats: int) -> None:
    import emulator_kernels

    launch, is_right = getattr(emulator_kernels, workload)(size)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = launch()
        seconds.append(time.perf_counter() - start)
    if not is_right(result):
        sys.exit(f"{workload} gave a wrong result")
    print(json.dumps([statistics.median(seconds), peak_megabytes()]))


def peak_megabytes() -> float:
    if sys.platform == "win32":
        return float("nan")
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def measure(workload: str, size: int, simulator: bool) -> list[float]:
    """The median seconds of a launch, and the process's peak megabytes."""
    repeats = 1 if simulator else 3 if workload == "one_thread" else 9
    child = subprocess.run(
        [sys.executable, __file__, "--child", workload, str(size), str(repeats)],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": str(int(simulator))},
        stdout=subprocess.PIPE,
        timeout=SIMULATOR_PATIENCE_SECONDS,
        check=True,
    )
    return json.loads(child.stdout)


def simulator_cells(workload: str, size: int, emulator_seconds: float) -> str:
    try:
        seconds, _ = measure(workload, size, simulator=True)
    except subprocess.TimeoutExpired:
        return f"over {SIMULATOR_PATIENCE_SECONDS} s | "
    return f"{seconds:.3g} s | {seconds / emulator_seconds:,.{int(seconds < 10)}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulator", choices=("none", "add", "all"), default="add")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return measure_here(options.child[0], int(options.child[1]), int(options.child[2]))
    ours = [measure(workload, size, simulator=False) for _, workload, size in ROWS]
    print("| work | emulator | times the add | peak memory | Numba's simulator | speed-up |")
    print("|---|---|---|---|---|---|")
    for row, (seconds, megabytes) in zip(ROWS, ours, strict=True):
        label, workload, size = row
        wanted = {"none": False, "add": row is ROWS[0], "all": row is not ROWS[1]}
        theirs = simulator_cells(workload, size, seconds) if wanted[options.simulator] else " | "
        print(
            f"| {label} | {seconds * 1000:,.0f} ms | {seconds / ours[0][0]:.1f} | "
            f"{megabytes:.0f} MB | {theirs} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
