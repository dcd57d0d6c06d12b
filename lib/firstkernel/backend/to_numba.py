"""Presents the emulator's kernels and arrays to the real compiler, for `ptx`."""

from collections.abc import Mapping
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

from firstkernel import backend, emulator
from firstkernel.backend.rebinding import Rebinding, package_of


def declaration(kernel: Any) -> tuple[list[Any], dict[str, Any]]:
    """Return the explicit signatures and the keywords that @cuda.jit was given."""
    if not emulator.is_kernel(kernel):
        return [], {}
    _, declared, device = emulator.unpack_jitted(kernel)
    options = kernel.options if isinstance(kernel, emulator.Kernel) else kernel.targetoptions
    return list(declared), {**options, "device": device}


def array_type(array: Any) -> Any:
    """Return Numba's type for a device array, the emulator's or its own."""
    order = array.flags
    layout = "C" if order["C_CONTIGUOUS"] else "F" if order["F_CONTIGUOUS"] else "A"
    element = backend.numba_cuda("np.numpy_support").from_dtype(array.dtype)
    return backend.numba_cuda("types").Array(element, array.ndim, layout)


class _CapturedArray:
    """Replaces a device array that is a global. Numba compiles its address in, so it has a fake."""

    def __init__(self, array: emulator.DeviceArray) -> None:
        self._numba_type_ = array_type(array)
        layout = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str}
        self.__cuda_array_interface__ = {**layout, "data": (1 << 40, False), "version": 3}


class NumbaRebinding(Rebinding):
    """Makes functions see the real `numba.cuda` wherever they saw the emulator's."""

    def __init__(self) -> None:
        super().__init__()
        self._cuda, self._random = backend.numba_cuda(), backend.numba_cuda("random")
        self.register(emulator.cuda, self._cuda)
        self.register(emulator.cuda.random, self._random)

    def applies_to(self, reader: Mapping[str, Any]) -> bool:
        """For `firstkernel.cuda.grid(1)` in a kernel, it is Numba that reads the attribute."""
        return package_of(reader) == "numba"

    def replacement_for(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and value.__module__ == emulator.cuda.random.__name__:
            return getattr(self._random, value.__name__)
        if isinstance(value, emulator.DeviceOnly):  # From a line such as `grid = cuda.grid`.
            return attrgetter(value.path.removeprefix("cuda."))(self._cuda)
        if isinstance(value, emulator.DeviceArray):
            return _CapturedArray(value)
        if isinstance(value, emulator.Kernel):
            return self._device_function(value)
        return super().replacement_for(value) if isinstance(value, ModuleType) else value

    def _device_function(self, kernel: emulator.Kernel) -> Any:
        declared, options = declaration(kernel)
        jitted = self._cuda.jit(**options)(kernel.py_func)
        self.register(kernel, jitted)  # Before its body is rebound, since it may call itself.
        self.rebind_function(kernel.py_func)
        for signature in declared:
            types, result = backend.numba_cuda("core.sigutils").normalize_signature(signature)
            with backend.numba_cuda("core.typeinfer").register_dispatcher(jitted):
                jitted.compile_device(types, result)
        if declared:
            jitted.disable_compile()
        return jitted
