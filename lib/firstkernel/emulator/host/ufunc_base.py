"""The base of `vectorize` and `guvectorize`, which generate a kernel that calls the function.

Numba's own decorators, given `target="cuda"`, also instantiate these classes. They then call `add`
for each signature, `disable_compile` and `build_ufunc`.
"""

import linecache
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Self

import numpy as np

from firstkernel.emulator.host import arrays, layouts, mapped
from firstkernel.emulator.host.arrays import DeviceArray
from firstkernel.emulator.host.kernel import Kernel
from firstkernel.emulator.host.missing import PartialClass
from firstkernel.emulator.language.outer import DeviceOnly
from firstkernel.emulator.tracebacks import trim_launch_traceback, trim_traceback
from firstkernel.errors import CompileError, LaunchError


class NoVersionError(LaunchError, TypeError):
    """No signature fits the arguments. Also a TypeError, which is what Numba raises."""


class ShapeError(LaunchError, ValueError):
    """The arguments' shapes don't fit. Also a ValueError, which is what Numba raises."""


class UfuncBase(PartialClass, of="a GPU ufunc"):
    @trim_traceback
    def __init__(self, function: Any, targetoptions: dict | None = None, **options: Any) -> None:
        options |= targetoptions or {}
        allowed = ("identity", "nopython")
        if wrong := [name for name, on in options.items() if on and name not in allowed]:
            raise CompileError(f"a GPU ufunc has no option {wrong[0]}=.\nFix: leave it out.")
        self._function = getattr(function, "py_func", function)
        if not isinstance(self._function, FunctionType):
            raise CompileError(f"{function!r} is no plain function.\nFix: use one decorator only.")
        self.__name__ = self._function.__name__
        #: Maps the inputs' dtypes to the outputs' dtypes and the kernel.
        self._overloads: dict[tuple, tuple[tuple, Kernel]] = {}

    def __repr__(self) -> str:
        return f"<GPU ufunc {self.__name__}, emulated>"

    def disable_compile(self) -> None: ...

    def build_ufunc(self) -> Self:
        return self

    def _compile(self, declared: Any, types: Sequence, line: str, inputs: int) -> None:
        """Generate and compile the kernel of one signature.

        `types` has each array's dtype and number of axes, and the first `inputs` of them are
        inputs. `line` is the statement that each thread runs, with {0}, {1} and so on for the
        arrays. The arrays are named after the function's parameters, so that errors use those
        names.
        """
        name = self.__name__ if self.__name__.isidentifier() else "ufunc"
        parameters = self._function.__code__.co_varnames[: self._function.__code__.co_argcount]
        names = [*parameters, *("result" + "_" * (n + 1) for n in range(len(types)))][: len(types)]
        line = line.format(*names)
        text = f"def {name}({', '.join(names)}):\n    i_ = grid_(1)\n"
        text += f"    if i_ < {names[0]}.shape[0]:\n        {line}\n"
        filename = f"<ufunc {name}: {line}>"
        linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
        core, defined = Kernel(self._function, (declared,), device=True), dict[str, Any]()
        scope = {"grid_": DeviceOnly("cuda.grid"), "function_": core}
        exec(compile(text, filename, "exec"), scope, defined)
        type_names = (f"{np.dtype(scalar).name}[{', '.join(':' * axes)}]" for scalar, axes in types)
        kernel = Kernel(defined[name], (f"void({', '.join(type_names)})",))
        kernel.compile_declared()
        dtypes = tuple(np.dtype(scalar) for scalar, _ in types)
        self._overloads[dtypes[:inputs]] = dtypes[inputs:], kernel

    def _no_overload(self, given: Sequence[np.dtype], why: str = "no signature") -> Exception:
        known = " or ".join(f"({', '.join(map(str, each))})" for each in self._overloads)
        return NoVersionError(
            f"{why} of {self.__name__} takes ({', '.join(map(str, given))}). It has "
            f"{known or 'none'}, and a GPU ufunc does not convert as NumPy's do.\n"
            "Fix: convert the arguments, with .astype or as in np.float32(2), or add a signature."
        )


def as_array(value: Any) -> Any:
    """Return an argument as a device array if it is on the device, and else as a NumPy array."""
    if type(value) is int and -(2**63) <= value < 2**63:
        value = np.int64(value)  # NumPy alone would make it an int32 in a browser
    value = mapped.as_device_argument(value)
    return value if isinstance(value, DeviceArray) else np.asarray(value)


def upload(array: Any, stream: object) -> DeviceArray:
    if isinstance(array, DeviceArray):
        return array
    if array.ndim == 1:
        layouts.require_contiguous(array, "host")
    copy = arrays.allocate(array.shape, array.dtype).bind(stream)
    copy[()] = array
    return copy


def broadcast(
    array: DeviceArray, broadcast_shape: tuple, final_shape: tuple, stream: object
) -> DeviceArray:
    """Broadcast and then reshape an array. Copy it only if no view has that shape."""
    array = array._make_view(lambda elements: np.broadcast_to(elements, broadcast_shape))
    try:
        return array.reshape(final_shape)
    except NotImplementedError:
        copy = arrays.allocate(broadcast_shape, array.dtype)
        copy._copy_from_device(array, stream)
        return copy.reshape(final_shape)


def wrong_output_error(out: Any, shape: tuple[int, ...], dtype: np.dtype) -> Exception:
    return ShapeError(
        f"the output is {out.dtype} of shape {out.shape}, and the result is {dtype} of shape "
        f"{shape}.\nFix: make the output like the result, or leave it out."
    )


def make_decorator(make: Callable, declared: Any, target: str) -> Callable:
    """Return a decorator that builds a ufunc with `make`, and adds each declared signature."""
    if target != "cuda" or not declared or not isinstance(declared, str | list | tuple):
        raise CompileError(
            'a GPU ufunc needs a list of signatures, and target="cuda".\n'
            'Fix: write @vectorize(["float32(float32, float32)"], target="cuda").'
        )

    @trim_launch_traceback
    def decorate(function: Any) -> Any:
        ufunc = make(function)
        for signature in [declared] if isinstance(declared, str) else declared:
            ufunc.add(signature)
        return ufunc

    return decorate
