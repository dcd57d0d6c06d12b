"""Chooses the back end: the real `numba.cuda` on a working GPU, and otherwise the emulator.

The rest of the package gets the real `numba.cuda` from `numba_cuda`, and never imports it.
"""

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Literal

import numpy as np

from firstkernel import verify
from firstkernel.backend import diagnosis, swap
from firstkernel.backend.diagnosis import Problem
from firstkernel.errors import CudaError, UnsupportedError

VARIABLE = "FIRSTKERNEL_BACKEND"
#: `current().cuda`. It comes from `__getattr__`, so that importing this module starts no GPU.
cuda: Any


@dataclass(frozen=True)
class Backend:
    """The chosen `cuda` module, and why it was chosen."""

    name: Literal["gpu", "emulator"]
    cuda: Any
    reason: str


def current() -> Backend:
    """Return the back end in use: the process's own, or the emulator while the swap is on."""
    if swap.is_installed():
        return _emulated("this program asks for numba.cuda to be emulated.")
    return _choose()


@cache
def _choose() -> Backend:
    wanted = os.environ.get(VARIABLE, "").strip().lower() or "auto"
    if wanted not in ("auto", "gpu", "emulator"):
        raise CudaError(
            f"{VARIABLE} is {os.environ[VARIABLE]!r}.\nFix: set it to auto, gpu or emulator."
        )
    if wanted == "emulator":
        return _emulated(f"{VARIABLE} asks for the emulator.")
    problem = probe()
    if problem is None:
        numba_cuda("random")  # Makes `cuda.random` an attribute, as it is in the emulator.
        verify.missing_wait_finders.append(_wait_and_compare)
        return Backend("gpu", numba_cuda(), "a trial kernel ran on the card.")
    if wanted == "gpu":
        raise CudaError(f"{VARIABLE} asks for a GPU, but {problem}")
    if problem.card_present:
        message = f"Using the emulator, not your GPU, because {problem}"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return _emulated(problem.cause)


def __getattr__(name: str) -> Any:
    if name == "cuda":
        return current().cuda
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def on_gpu() -> bool:
    return current().name == "gpu"


def _wait_and_compare(result: np.ndarray, compared: np.ndarray) -> str | None:
    """A card can't say what it has yet to write, so let it finish, and look for a change."""
    with suppress(Exception):  # A card that has failed must not hide the check's own error.
        current().cuda.synchronize()
    return "the device" if result.tobytes() != compared.tobytes() else None


def has_happened(event: Any) -> bool:
    """Return `event.query()`, also under Colab's numba-cuda 0.22, where that method is broken."""
    try:
        return event.query()
    except TypeError:
        driver = import_module("cuda.bindings.driver")
        return driver.cuEventQuery(event.handle.value)[0] == driver.CUresult.CUDA_SUCCESS


@cache
def probe() -> Problem | None:
    """Try a real launch. Return None if it gave the right answer, else what is wrong."""
    driver = diagnosis.read_driver()
    if problem := diagnosis.hardware_problem(driver) or _compiler_problem():
        return problem
    try:
        _trial_launch(numba_cuda())
    except Exception as error:
        return diagnosis.launch_problem(error, driver, _toolkit_version())
    return None


def has_compiler() -> bool:
    """Whether the real compiler is installed. It needs no GPU."""
    return _compiler_problem() is None


def numba_cuda(part: str = "") -> Any:
    """Return the real numba.cuda, or one of its submodules, on either back end."""
    if problem := _compiler_problem():
        raise UnsupportedError(str(problem))
    return swap.import_real(f"numba.cuda.{part}" if part else "numba.cuda")


@cache
def _compiler_problem() -> Problem | None:
    """Load and configure the real compiler. Return why that is impossible, or None."""
    if problem := diagnosis.software_problem():
        return problem
    try:
        config = swap.import_real("numba.cuda").config
    except Exception as error:
        return Problem(
            f"numba-cuda does not load ({type(error).__name__}: {error}).",
            f"in a fresh environment, {diagnosis.install_command()}.",
        )
    if config.ENABLE_CUDASIM:
        return Problem(
            "NUMBA_ENABLE_CUDASIM replaces the real compiler with Numba's simulator.",
            "unset NUMBA_ENABLE_CUDASIM. The course has its own emulator.",
        )
    # Numba warns of every grid under 128 blocks, and a course launches many on purpose. Only the
    # variable lasts: pytest resets warning filters, and Numba reloads its settings.
    os.environ.setdefault("NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS", "0")
    config.reload_config()
    return None


def _trial_launch(cuda: Any) -> None:
    @cuda.jit
    def number_the_threads(out: Any) -> None:
        out[cuda.grid(1)] = cuda.grid(1) + 1

    d_out = cuda.device_array(4, "int32")
    number_the_threads[2, 2](d_out)
    if d_out.copy_to_host().tolist() != [1, 2, 3, 4]:
        raise CudaError("it gave the wrong answer")


def _toolkit_version() -> diagnosis.Version | None:
    try:
        return numba_cuda("cudadrv.runtime").get_version()
    except Exception:
        return None


def _emulated(reason: str) -> Backend:
    from firstkernel import emulator  # Not at the top: a GPU back end does not need it.

    return Backend("emulator", emulator.cuda, reason)
