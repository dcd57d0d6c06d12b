"""The emulator's stand-in for `numba.cuda`."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from firstkernel.emulator.host import arrays as _arrays
from firstkernel.emulator.host.arrays import DeviceArray, DtypeError
from firstkernel.emulator.host.device import Context, Device, Devices, MissingFeatureError
from firstkernel.emulator.host.kernel import Kernel, briefly
from firstkernel.emulator.host.streams import Event, Stream, is_stream
from firstkernel.emulator.language.calls import CUDA_NAMES, GPU_ONLY
from firstkernel.emulator.language.jitted import is_jitted
from firstkernel.emulator.language.outer import DeviceOnly
from firstkernel.emulator.language.signatures import SCALAR_NAMES
from firstkernel.errors import CompileError, LaunchError, UnsupportedError

#: These change how fast a kernel runs or how it is debugged, or make its results less exact.
_IGNORED_OPTIONS = {
    *("inline", "forceinline", "opt", "lineinfo", "cache", "fastmath", "max_registers"),
    *("launch_bounds", "lto", "shared_memory_carveout"),
}
_context = Context()
_default_stream = Stream()
gpus = Devices([_context.device])


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Mark a function as a kernel, or as a device function."""
    __tracebackhide__ = True
    if unknown := [name for name, on in options.items() if on and name not in _IGNORED_OPTIONS]:
        raise UnsupportedError(
            f"the emulator does not support cuda.jit({unknown[0]}=...).\n"
            "Fix: leave it out. The emulator always checks bounds, and warns of a failed assert."
        )
    if inspect.isfunction(func_or_sig) or is_jitted(func_or_sig):
        return jit(device=device, **options)(func_or_sig)
    listed = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    declared = tuple(signature for signature in listed if signature is not None)

    def mark(function: Any) -> Kernel:
        __tracebackhide__ = True
        if not inspect.isfunction(function):
            raise CompileError(
                f"cuda.jit takes a plain function, not {function!r}.\nFix: use one decorator only."
            )
        kernel = briefly(lambda: Kernel(function, declared, device, **options))
        if not device:
            briefly(kernel.compile_declared)
        return kernel

    return mark


def to_device(obj: Any, stream: object = 0, copy: bool = True, to: Any = None) -> DeviceArray:
    __tracebackhide__ = True
    if not is_stream(stream):
        raise DtypeError(
            f"the second argument of to_device is a stream, not {stream!r}.\n"
            "Fix: to change the type, convert first: cuda.to_device(a.astype(np.float32))."
        )
    if to is None:
        return obj if isinstance(obj, DeviceArray) else briefly(_arrays.upload, obj, False, copy)
    if copy:
        to.copy_to_device(obj)
    return to


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: object = 0
) -> DeviceArray:
    __tracebackhide__ = True
    array = briefly(_arrays.allocate, shape, dtype, order)
    if strides is not None and tuple(strides) != array.strides:
        raise UnsupportedError(
            "the emulator does not support strides= in device_array.\nFix: use order=, or slice."
        )
    return array


def device_array_like(ary: Any, stream: object = 0) -> DeviceArray:
    __tracebackhide__ = True
    if not isinstance(ary, np.ndarray | DeviceArray):
        raise DtypeError(
            f"device_array_like takes an array, not a {type(ary).__name__}.\n"
            "Fix: use cuda.device_array(shape, dtype)."
        )
    return device_array(ary.shape, ary.dtype, order=_arrays.order_of(ary))


def pinned_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C"
) -> np.ndarray:
    return np.empty(*_arrays.layout(shape, dtype), order)


def pinned_array_like(ary: Any) -> np.ndarray:
    return pinned_array(ary.shape, ary.dtype, order=_arrays.order_of(ary))


@contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    yield


@contextmanager
def defer_cleanup() -> Iterator[None]:
    yield


def synchronize() -> None:
    """Wait for the device. The emulator has always finished."""


def close() -> None:
    """Release the device."""


def stream() -> Stream:
    return Stream()


def default_stream() -> Stream:
    return _default_stream


def event(timing: bool = True) -> Event:
    return Event(timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    return evtstart.elapsed_time(evtend)


def current_context() -> Context:
    return _context


def get_current_device() -> Device:
    return _context.device


def select_device(device_id: int) -> Device:
    if device_id != 0:
        raise LaunchError(f"there is no device {device_id}.\nFix: the emulator is device 0.")
    return _context.device


def list_devices() -> list[Device]:
    return gpus


def is_available() -> bool:
    return True


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceArray)


def detect() -> bool:
    print(f"Found no GPU: kernels run in the {_context.device.name}.")
    return True


def __getattr__(name: str) -> Any:
    if name in SCALAR_NAMES:
        return SCALAR_NAMES[name]
    if name.startswith(GPU_ONLY) or any(known.split(".")[1] == name for known in CUDA_NAMES):
        return DeviceOnly(f"cuda.{name}")
    raise MissingFeatureError(
        f"the emulator does not support cuda.{name}.\n"
        "Fix: check its spelling, or run this on a GPU. docs/emulator.md lists what is supported."
    )
