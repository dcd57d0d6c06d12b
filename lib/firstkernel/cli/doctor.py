"""`firstkernel doctor`: describes the machine, and tries a launch on its back end."""

import argparse
import platform
import warnings
from importlib import metadata
from typing import Any

import numpy as np

from firstkernel import __version__, backend, ceil_div, check_close, cuda_check
from firstkernel.backend import diagnosis
from firstkernel.backend.diagnosis import Problem
from firstkernel.errors import CudaError

_PACKAGES = ("numpy", "numba", "numba-cuda", "cuda-toolkit", "triton")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if something needs mending. Having no GPU is no fault."


def run(args: argparse.Namespace) -> int:
    _show_machine()
    launch, software = backend.probe(), diagnosis.software_problem()
    _print_row("Launch on the GPU", "OK" if launch is None else "not possible")
    problems = [problem for problem in dict.fromkeys([launch, software]) if problem]
    healthy = _show_backend() and not any(_is_fault(problem, launch) for problem in problems)
    for problem in problems:
        print(f"\n{'Problem' if _is_fault(problem, launch) else 'Note'}: {problem}")
    print("\nReady for the course." if healthy else "\nSomething needs mending: see above.")
    return 0 if healthy else 1


def _is_fault(problem: Problem, launch: Problem | None) -> bool:
    """Return whether a problem needs fixing. Without a card, only a broken compiler does."""
    return problem.always_a_fault or bool(launch and launch.card_present)


def _show_machine() -> None:
    _print_row("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    _print_row("firstkernel", __version__)
    for package in _PACKAGES:
        try:
            _print_row(package, metadata.version(package))
        except metadata.PackageNotFoundError:
            _print_row(package, "not installed")
    driver = diagnosis.read_driver()
    cuda, capability = driver.cuda_version, driver.compute_capability
    _print_row("NVIDIA driver", f"runs CUDA up to {cuda[0]}.{cuda[1]}" if cuda else "none")
    if capability:
        _print_row("Card", f"{driver.card}, compute capability {capability[0]}.{capability[1]}")


def _show_backend() -> bool:
    """Print the back end that the notebooks would get, and return whether it works."""
    try:
        with warnings.catch_warnings(action="ignore"):  # The fallback is among the problems.
            chosen = backend.current()
        _print_row("Back end", f"{chosen.name} ({chosen.reason.rstrip('.')})")
        _add_vectors(chosen.cuda)
    except (CudaError, AssertionError) as error:
        print(f"\nProblem: {error}")
        return False
    return True


def _add_vectors(cuda: Any, n: int = 1_000_000) -> None:
    @cuda.jit
    def vector_add(out: Any, a: Any, b: Any, n: int) -> None:
        i = cuda.grid(1)
        if i < n:
            out[i] = a[i] + b[i]

    a, b = np.random.default_rng(seed=0).random((2, n), dtype=np.float32)
    with cuda_check():
        d_out = cuda.device_array_like(a)
        vector_add[ceil_div(n, 256), 256](d_out, cuda.to_device(a), cuda.to_device(b), n)
    check_close(d_out, a + b, name=f"vector_add over {n:,} elements")


def _print_row(label: str, value: Any) -> None:
    print(f"{label + ':':<20}{value}")
