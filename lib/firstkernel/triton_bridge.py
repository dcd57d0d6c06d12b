"""Lets Triton take the course's device arrays, on a GPU or in its interpreter, with no PyTorch."""

import os
import shutil
import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from firstkernel import backend
from firstkernel.device import device_info
from firstkernel.errors import CompileError, OutOfBoundsError, UnsupportedError

__all__ = ["compile_triton", "pointer", "start_triton"]

#: The oldest card that Triton supports, and the card that we compile for when it has none.
OLDEST_CARD = (8, 0)
STAND_IN_CARD = (9, 0)

#: Room on each side of an interpreted array, so that a stray store lands in memory of ours.
MARGIN_BYTES = 1 << 20
MARGIN_FILL = 0xA5


def start_triton() -> None:
    """Point Triton at the card or at its interpreter, and say which. Call it before importing."""
    reason = _start()
    where = f"in its interpreter, because {reason}" if reason else "on the GPU"
    print(f"Triton {sys.modules['triton'].__version__} runs {where}.")


def pointer(array: Any) -> Any:
    """What a Triton kernel takes for a device array: its address and its element type."""
    if not hasattr(array, "copy_to_host"):
        raise TypeError(
            f"pointer() takes a device array, and this is a {type(array).__name__}.\n"
            "Fix: copy it to the device first, with cuda.to_device."
        )
    if not array.is_c_contiguous():
        raise ValueError(
            "this array's elements don't lie one after another, and a pointer can't say so.\n"
            "Fix: pass a whole array, or a slice with no step."
        )
    return _InterpreterPointer(array) if _start() else _DevicePointer(array)


def compile_triton(kernel: Any, *args: Any, **options: Any) -> Any:
    """Return Triton's compiled kernel for a launch's arguments, without running it.

    This goes through Triton's own cache, and needs no GPU.
    """
    interpreted = _start() is not None
    import triton

    if not isinstance(kernel, triton.KernelInterface):
        raise TypeError("compile_triton() takes a kernel that @triton.jit made.")
    if interpreted and kernel not in _compilable:
        _compilable[kernel] = triton.JITFunction(kernel.fn)
    try:
        return _compilable.get(kernel, kernel).warmup(*args, grid=(1,), **options)
    except triton.CompilationError as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        reason = getattr(cause, "error_message", None) or str(cause)
        raise CompileError(f"Triton can't compile {kernel.fn.__name__}: {reason}") from error


_compilable: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


@cache
def _start() -> str | None:
    """Set Triton up, once. Return why it has to interpret, or None if it has the card."""
    reason = _why_interpret()
    if reason and "triton" in sys.modules and not sys.modules["triton"].knobs.runtime.interpret:
        raise UnsupportedError(
            "Triton was imported before start_triton() could choose its interpreter.\n"
            "Fix: restart Jupyter's kernel, and call start_triton() before `import triton`."
        )
    if reason:
        os.environ["TRITON_INTERPRET"] = "1"
    try:
        import triton
    except ImportError as error:
        raise UnsupportedError(
            f"Triton does not load ({error}).\nFix: pip install triton. It exists for Linux only."
        ) from None
    triton.runtime.driver.set_active(_driver(on_card=reason is None))
    return reason


def _why_interpret() -> str | None:
    capability = device_info().compute_capability
    if capability is None:
        return "the course is running without a GPU"
    if os.environ.get("TRITON_INTERPRET") == "1":
        return "TRITON_INTERPRET asks for it"
    if capability < OLDEST_CARD:
        return "it supports only cards of compute capability 8.0 and up"
    # Triton builds a small C extension in order to launch kernels.
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "launching on the card needs a C compiler, such as gcc"
    if not Path(sysconfig.get_config_var("INCLUDEPY"), "Python.h").exists():
        return "launching on the card needs Python's C headers (python3-dev)"
    return None


def _driver(on_card: bool) -> Any:
    """Triton's CUDA driver, less its questions to PyTorch about the device and the stream."""
    from triton.backends.nvidia import driver

    class Driver(driver.CudaDriver):
        def __init__(self) -> None:
            if on_card:
                self.utils = driver.CudaUtils()
                self.launcher_cls = driver.CudaLauncher

        def get_current_device(self) -> int:
            return int(backend.current().cuda.current_context().device.id) if on_card else 0

        def get_current_stream(self, device: int) -> int:
            return 0

        def get_device_capability(self, device: int) -> Any:
            return device_info().compute_capability if on_card else STAND_IN_CARD

    return Driver()


class _DevicePointer:
    def __init__(self, array: Any) -> None:
        self.array = array
        self.dtype = array.dtype

    def data_ptr(self) -> int:
        return int(self.array.__cuda_array_interface__["data"][0])


class _InterpreterPointer(_DevicePointer):
    """Plays the part of a PyTorch tensor and of its storage, as far as the interpreter looks.

    The interpreter calls `cpu()` before a launch, runs on the copy, and ends with `copy_()`.
    """

    def data_ptr(self) -> int:
        # It only tells arrays apart. A card's allocations are aligned, and the compiler looks.
        return id(self.array) * 16

    def untyped_storage(self) -> "_InterpreterPointer":
        return self

    def cpu(self) -> "_HostCopy":
        return _HostCopy(self.array.copy_to_host())

    def new_empty(self, size: int, device: str) -> "_HostTensor":
        return _HostTensor(self.dtype)

    def storage_offset(self) -> None:
        """The copy starts at the array's first element, so it has no use for these three."""

    size = stride = storage_offset

    def copy_(self, copy: "_HostCopy") -> None:
        if (copy.margins != MARGIN_FILL).any():
            raise OutOfBoundsError(
                f"the Triton kernel stored outside an array of {self.array.size:,} elements.\n"
                "Fix: give tl.store a mask that is False for every offset past the array's end."
            )
        # Only what changed goes back, since another argument may overlap this one.
        changed = copy.bytes != copy.before
        if changed.any():
            values = self.array.copy_to_host()
            values.reshape(-1).view(np.uint8)[changed] = copy.bytes[changed]
            self.array.copy_to_device(values)


class _HostCopy:
    def __init__(self, values: np.ndarray) -> None:
        self.before = values.reshape(-1).view(np.uint8)
        self._whole = np.pad(self.before, MARGIN_BYTES, constant_values=MARGIN_FILL)
        self.bytes = self._whole[MARGIN_BYTES:-MARGIN_BYTES]
        self.address = self._whole.ctypes.data + MARGIN_BYTES

    @property
    def margins(self) -> np.ndarray:
        return np.concatenate([self._whole[:MARGIN_BYTES], self._whole[-MARGIN_BYTES:]])


class _HostTensor:
    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype

    def set_(self, copy: _HostCopy, *layout: None) -> None:
        self._copy = copy

    def untyped_storage(self) -> _HostCopy:
        return self._copy

    def data_ptr(self) -> int:
        return self._copy.address
