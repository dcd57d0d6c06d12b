"""Works out why a kernel can't run on this machine's GPU, and names the fix."""

import ctypes
import os
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

Version = tuple[int, int]

#: The oldest compute capability that each major CUDA toolkit compiles for.
_OLDEST_CARD = {12: (5, 0), 13: (7, 5)}
#: The oldest numba-cuda that the course has been run with.
_OLDEST_NUMBA_CUDA = (0, 22)
_GPU_RUNTIME = "choose a GPU runtime, under Runtime > Change runtime type."
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
_STUB_LIBRARY = 34  # CUDA_ERROR_STUB_LIBRARY: a toolkit's placeholder, not a driver
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # of CUdevice_attribute
_LEAVE_THE_BROWSER = "download the notebook, and run it on your own machine or on Colab."


@dataclass(frozen=True)
class Problem:
    """Why there is no GPU back end. `card_present` distinguishes broken software from no card."""

    cause: str
    fix: str
    card_present: bool = True
    #: True if it needs fixing even on a machine with no card, since it breaks `ptx`.
    always_a_fault: bool = False

    def __str__(self) -> str:
        return f"{self.cause}\nFix: {self.fix}"


@dataclass(frozen=True)
class Driver:
    """What NVIDIA's driver reports. Every field is None where there is no driver."""

    #: The newest CUDA version that it can run.
    cuda_version: Version | None = None
    card: str | None = None
    compute_capability: Version | None = None
    #: What cuInit returned: 0 is success.
    status: int | None = None


def read_driver() -> Driver:
    """Ask the driver directly, so that the answer does not depend on Numba working."""
    if sys.platform == "emscripten":  # where a second try to load a missing library succeeds
        return Driver()
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Driver()
    status = library.cuInit(0)
    if status == _STUB_LIBRARY:
        return Driver()
    number, device, major, minor = (ctypes.c_int() for _ in range(4))
    library.cuDriverGetVersion(ctypes.byref(number))
    version = (number.value // 1000, number.value % 1000 // 10)
    status = status or library.cuDeviceGet(ctypes.byref(device), 0)
    if status:
        return Driver(version, status=status)
    name = ctypes.create_string_buffer(256)
    library.cuDeviceGetName(name, len(name), device)
    library.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
    library.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    return Driver(version, name.value.decode(errors="replace"), (major.value, minor.value), 0)


def hardware_problem(driver: Driver) -> Problem | None:
    """Return what is wrong with the driver or the card, whatever Python has installed."""
    if sys.platform == "emscripten":
        cause = "Python in a browser can't use an NVIDIA card."
        return Problem(cause, _LEAVE_THE_BROWSER, card_present=False)
    if _is_colab_without_a_card(driver):
        fix = f"{_GPU_RUNTIME} Without one, the emulator runs the whole course."
        return Problem("this Colab runtime has no GPU.", fix, card_present=False)
    if driver.cuda_version is None:
        present = _card_on_the_bus()
        return Problem(
            "this machine has an NVIDIA card, but no NVIDIA driver."
            if present
            else "no NVIDIA driver was found.",
            "with an NVIDIA card, install its driver (https://www.nvidia.com/drivers) and check "
            "that `nvidia-smi` runs. Without one, the emulator runs the whole course.",
            card_present=present,
        )
    if driver.status == _NO_DEVICE:
        return Problem(
            "the NVIDIA driver sees no card.",
            "check `nvidia-smi` and CUDA_VISIBLE_DEVICES.",
            card_present=False,
        )
    if driver.compute_capability is None:
        return Problem(
            f"the NVIDIA driver would not start (CUDA error {driver.status}).",
            "restart the machine, which a driver update needs, then check that `nvidia-smi` runs.",
        )
    if driver.compute_capability < min(_OLDEST_CARD.values()):
        return Problem(
            f"the {driver.card} has compute capability {_dotted(driver.compute_capability)}, "
            "and numba-cuda needs 5.0 or more.",
            "use the emulator (FIRSTKERNEL_BACKEND=emulator), or a newer card, as on Colab.",
        )
    if driver.cuda_version[0] < min(_OLDEST_CARD):
        return Problem(
            f"the driver runs CUDA up to {_dotted(driver.cuda_version)}, and numba-cuda needs 12.",
            "update the NVIDIA driver (https://www.nvidia.com/drivers).",
        )
    return None


def software_problem() -> Problem | None:
    """Return what stops the compiler, whatever the card."""
    if (numba_cuda := _installed("numba-cuda")) is None:
        fix = f"{install_command()}."
        if sys.platform == "darwin":
            fix = "it exists for Linux and Windows only, so use Colab to try it."
        elif sys.platform == "emscripten":
            fix = _LEAVE_THE_BROWSER
        elif _is_colab_without_a_card(read_driver()):
            fix = "Colab's GPU runtimes have it."
        cause = "numba-cuda, which holds the GPU's compiler, is not installed."
        return Problem(cause, fix)
    if numba_cuda < _OLDEST_NUMBA_CUDA:
        return Problem(
            f"numba-cuda is {_dotted(numba_cuda)}, and the course needs "
            f"{_dotted(_OLDEST_NUMBA_CUDA)} or newer.",
            f"{install_command()} --upgrade, then restart Python.",
        )
    numpy = _installed("numpy")
    if numpy is not None and numpy >= (2, 5):
        return Problem(
            f"numba-cuda compiles no kernel under NumPy {_dotted(numpy)}.",
            'pip install "numpy<2.5", then restart Python.',
            always_a_fault=True,
        )
    return None


def launch_problem(error: Exception, driver: Driver, toolkit: Version | None) -> Problem:
    """Explain a trial launch that failed although the card and the packages are there."""
    summary = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    capability, runs = driver.compute_capability, driver.cuda_version
    if toolkit and capability and capability < _OLDEST_CARD.get(toolkit[0], _OLDEST_CARD[13]):
        return Problem(
            f"the {driver.card} has compute capability {_dotted(capability)}, "
            f"too old for the CUDA {_dotted(toolkit)} toolkit.",
            'in a fresh environment, pip install "numba-cuda[cu12]", which still supports it.',
        )
    ptx_too_new = "UNSUPPORTED_PTX_VERSION" in str(error) or "Unsupported .version" in str(error)
    if runs and (ptx_too_new or (toolkit and toolkit[0] > runs[0])):
        which = f"CUDA {_dotted(toolkit)} toolkit" if toolkit else "CUDA toolkit"
        release = _release_for(driver)
        pin = f' "cuda-toolkit=={_dotted(runs)}.*"' if release == runs[0] else ""
        return Problem(
            f"the {which} is newer than the driver, which runs CUDA up to {_dotted(runs)}.",
            "update the NVIDIA driver, or in a fresh environment "
            f'pip install "numba-cuda[cu{release}]"{pin}.',
        )
    if "OUT_OF_MEMORY" in str(error) or "UNAVAILABLE" in str(error):
        return Problem(
            f"the {driver.card} is full, or reserved by another program ({summary}).",
            "see in `nvidia-smi` who is using it, and shut down notebooks that you have left open.",
        )
    return Problem(
        f"a trial kernel failed on the {driver.card} ({summary}).",
        f"in a fresh environment, {install_command()}, which brings every library that it needs.",
    )


def install_command() -> str:
    """Return the pip command for numba-cuda, with the newest CUDA that driver and card support."""
    return f'pip install "numba-cuda[cu{_release_for(read_driver())}]"'


def _release_for(driver: Driver) -> int:
    suitable = [
        release
        for release, oldest in _OLDEST_CARD.items()
        if driver.cuda_version
        and driver.cuda_version[0] >= release
        and (driver.compute_capability or (0, 0)) >= oldest
    ]
    return max(suitable, default=min(_OLDEST_CARD))


def _is_colab_without_a_card(driver: Driver) -> bool:
    no_card = driver.cuda_version is None or driver.status == _NO_DEVICE
    return no_card and "COLAB_RELEASE_TAG" in os.environ


def _card_on_the_bus() -> bool:
    """Whether the PCI bus has an NVIDIA display controller. This works on Linux only."""
    try:
        return any(
            (device / "vendor").read_text().strip() == "0x10de"
            and (device / "class").read_text().startswith("0x03")
            for device in Path("/sys/bus/pci/devices").iterdir()
        )
    except OSError:
        return False


def _installed(package: str) -> Version | None:
    try:
        major, minor = metadata.version(package).split(".")[:2]
    except metadata.PackageNotFoundError:
        return None
    return int(major), int(minor)


def _dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
