"""A first course in GPU programming that also runs without a GPU.

Each name loads on first use, so that importing the package neither starts a GPU nor loads the
plotting library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from firstkernel.blocks import ceil_div
    from firstkernel.checking import cuda_check
    from firstkernel.compiler import ptx
    from firstkernel.device import device_info
    from firstkernel.emulator import unchecked
    from firstkernel.errors import CudaError
    from firstkernel.exercises import exercise
    from firstkernel.printing import device_output
    from firstkernel.sanitizer import sanitize
    from firstkernel.timing import GpuTimer, benchmark
    from firstkernel.verify import check_close

    cuda: Any

__version__ = "0.1.0"

__all__ = [
    "CudaError",
    "GpuTimer",
    "benchmark",
    "ceil_div",
    "check_close",
    "cuda",
    "cuda_check",
    "device_info",
    "device_output",
    "exercise",
    "ptx",
    "sanitize",
    "unchecked",
]

_MODULES = {
    "CudaError": "errors",
    "GpuTimer": "timing",
    "benchmark": "timing",
    "ceil_div": "blocks",
    "check_close": "verify",
    "cuda_check": "checking",
    "device_info": "device",
    "device_output": "printing",
    "exercise": "exercises",
    "ptx": "compiler",
    "sanitize": "sanitizer",
    "unchecked": "emulator",
}


def __getattr__(name: str) -> Any:
    if name == "cuda":
        value = import_module("firstkernel.backend").current().cuda
    elif name in _MODULES:
        value = getattr(import_module(f"firstkernel.{_MODULES[name]}"), name)
    else:
        raise AttributeError(f"module 'firstkernel' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
