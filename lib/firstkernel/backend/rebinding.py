"""Copies an emulator kernel's function so that the real compiler can take it."""

from operator import attrgetter
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from firstkernel import backend, emulator
from firstkernel.emulator import DeviceOnly, parts_of


def declaration(kernel: Any) -> tuple[list[Any], dict[str, Any]]:
    """Return the explicit signatures and the keywords that @cuda.jit was given."""
    if not emulator.is_kernel(kernel):
        return [], {}
    _, declared, device = parts_of(kernel)
    options = kernel.options if isinstance(kernel, emulator.Kernel) else kernel.targetoptions
    return list(declared), {**options, "device": device}


def array_type(array: Any) -> Any:
    """Numba's type for a device array, the emulator's or its own."""
    order = array.flags
    layout = "C" if order["C_CONTIGUOUS"] else "F" if order["F_CONTIGUOUS"] else "A"
    element = backend.numba_cuda("np.numpy_support").from_dtype(array.dtype)
    return backend.numba_cuda("types").Array(element, array.ndim, layout)


class _Captured:
    """Stands for a device array that is a global. Its address is compiled in, and made up here."""

    def __init__(self, array: emulator.DeviceArray) -> None:
        self._numba_type_ = array_type(array)
        layout = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str}
        self.__cuda_array_interface__ = {**layout, "data": (1 << 40, False), "version": 3}


class Rebinder:
    """Copies functions so that they see Numba's `cuda` wherever they saw the emulator's."""

    def __init__(self, numba_cuda: Any) -> None:
        self._cuda = numba_cuda
        self._jitted: dict[emulator.Kernel, Any] = {}

    def function(self, original: FunctionType) -> FunctionType:
        copy = _blank_copy(original)
        self._fill(copy, original)
        return copy

    def _fill(self, copy: FunctionType, original: FunctionType) -> None:
        names = _names_in(original.__code__)
        for name in names & original.__globals__.keys():
            copy.__globals__[name] = self._value(original.__globals__[name], names)
        for new, old in zip(copy.__closure__ or (), original.__closure__ or (), strict=True):
            new.cell_contents = self._value(old.cell_contents, names)

    def _value(self, value: Any, names: set[str], inside: tuple[ModuleType, ...] = ()) -> Any:
        if value is emulator.cuda:
            if "random" in names:
                backend.numba_cuda("random")  # Only its import makes it an attribute.
            return self._cuda
        if value is emulator.cuda.random:
            return backend.numba_cuda("random")
        if isinstance(value, FunctionType) and value.__module__ == emulator.cuda.random.__name__:
            return getattr(backend.numba_cuda("random"), value.__name__)
        if isinstance(value, DeviceOnly):  # From a line such as `grid = cuda.grid`.
            return attrgetter(value.path.removeprefix("cuda."))(self._cuda)
        if isinstance(value, emulator.DeviceArray):
            return _Captured(value)
        if isinstance(value, emulator.Kernel):
            return self._jitted[value] if value in self._jitted else self._device_function(value)
        if isinstance(value, ModuleType) and value not in inside:
            return self._module(value, names, inside)
        return value

    def _device_function(self, kernel: Any) -> Any:
        declared, options = declaration(kernel)
        copy = _blank_copy(kernel.py_func)
        # Known before its body is filled in, since it may call itself.
        jitted = self._jitted[kernel] = self._cuda.jit(**options)(copy)
        self._fill(copy, kernel.py_func)
        for signature in declared:
            types, result = backend.numba_cuda("core.sigutils").normalize_signature(signature)
            with backend.numba_cuda("core.typeinfer").register_dispatcher(jitted):
                jitted.compile_device(types, result)
        if declared:
            jitted.disable_compile()
        return jitted

    def _module(self, module: ModuleType, names: set[str], inside: tuple[ModuleType, ...]) -> Any:
        """Handle `firstkernel.cuda.grid(1)` and `helpers.square(x)`."""
        if module.__name__.partition(".")[0] in ("numpy", "numba", "math"):
            return module
        used = {name: getattr(module, name) for name in names if hasattr(module, name)}
        rebound = {name: self._value(old, names, (*inside, module)) for name, old in used.items()}
        if all(rebound[name] is used[name] for name in used):
            return module
        copy = ModuleType(module.__name__)
        vars(copy).update(rebound)
        return copy


def _blank_copy(original: FunctionType) -> FunctionType:
    cells = tuple(CellType() for _ in original.__closure__ or ())
    copy = FunctionType(
        original.__code__, dict(original.__globals__), None, original.__defaults__, cells
    )
    copy.__qualname__ = original.__qualname__
    return copy


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)
