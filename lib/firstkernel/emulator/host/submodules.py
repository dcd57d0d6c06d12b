"""Partial versions of the submodules of `numba.cuda` from which programs import names."""

from functools import cache
from importlib import import_module
from types import ModuleType

from firstkernel.emulator.host.arrays import DeviceArray
from firstkernel.emulator.host.device import Context, Device
from firstkernel.emulator.host.kernel import Kernel
from firstkernel.emulator.host.missing import PartialModule
from firstkernel.emulator.host.streams import Event, Stream
from firstkernel.emulator.host.ufuncs import GUfunc, Ufunc
from firstkernel.emulator.python.numba_types import LOOKALIKES
from firstkernel.errors import OutOfMemoryError


def _exception_classes(base: type, names: str) -> dict[str, type]:
    return {name: type(name, (base,), {"__module__": "numba"}) for name in names.split()}


#: So that programs can import these. They catch nothing: the emulator raises `firstkernel.errors`.
ERRORS = _exception_classes(Exception, "NumbaError TypingError")
ERRORS |= _exception_classes(Warning, "NumbaWarning NumbaPerformanceWarning")
ERRORS |= _exception_classes(Warning, "NumbaDeprecationWarning NumbaPendingDeprecationWarning")
_DRIVER_ERRORS = _exception_classes(Exception, "CudaSupportError CudaDriverError")

#: Programs set these, mostly to silence warnings that the emulator does not give.
config = PartialModule(
    "numba.config",
    dict.fromkeys(("ENABLE_CUDASIM", "DISABLE_JIT", "DISABLE_PERFORMANCE_WARNINGS"), 0)
    | dict.fromkeys(("CUDA_LOW_OCCUPANCY_WARNINGS", "CUDA_WARN_ON_IMPLICIT_COPY"), 0),
)
lookalike_types = PartialModule("numba.types", LOOKALIKES, fix="pip install numba.")
_devicearray = PartialModule(
    "cuda.cudadrv.devicearray",
    dict.fromkeys(("DeviceNDArray", "DeviceNDArrayBase"), DeviceArray)
    | {"is_cuda_ndarray": lambda value: isinstance(value, DeviceArray)},
)
# Running out of memory is the driver error that programs recover from.
_driver = PartialModule(
    "cuda.cudadrv.driver",
    {"Stream": Stream, "Event": Event, "Device": Device, "Context": Context}
    | {"CudaAPIError": OutOfMemoryError, **_DRIVER_ERRORS},
)
_cudadrv = {
    "devicearray": _devicearray,
    "driver": _driver,
    "error": PartialModule("cuda.cudadrv.error", _DRIVER_ERRORS),
}
#: Served as attributes of `cuda`.
MEMBERS = {
    "CudaSupportError": _DRIVER_ERRORS["CudaSupportError"],
    "config": config,
    "core": PartialModule(
        "cuda.core", {"config": config, "errors": PartialModule("cuda.core.errors", ERRORS)}
    ),
    "cudadrv": PartialModule("cuda.cudadrv", _cudadrv),
    "devicearray": _devicearray,
    "dispatcher": PartialModule("cuda.dispatcher", {"CUDADispatcher": Kernel}),
    "driver": _driver,
    "vectorizers": PartialModule(
        "cuda.vectorizers", {"CUDAVectorize": Ufunc, "CUDAGUFuncVectorize": GUfunc}
    ),
}


@cache
def types_module() -> ModuleType:
    """Return `numba.types`: Numba's own where it is installed, else the lookalikes."""
    try:
        return import_module("numba.core.types")
    except ImportError:
        return lookalike_types
