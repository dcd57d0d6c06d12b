"""`vectorize`: elementwise ufuncs, with a thread for each element. The API is Numba's."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from firstkernel.emulator.form import is_scalar
from firstkernel.emulator.host import arrays, mapped
from firstkernel.emulator.host.arrays import DeviceArray
from firstkernel.emulator.host.streams import Stream
from firstkernel.emulator.host.ufunc_base import (
    NoVersionError,
    ShapeError,
    UfuncBase,
    as_array,
    broadcast,
    make_decorator,
    upload,
    wrong_output_error,
)
from firstkernel.emulator.language import signatures
from firstkernel.emulator.tracebacks import trim_launch_traceback, trim_traceback
from firstkernel.errors import CompileError, UnsupportedError


class Ufunc(UfuncBase, of="a GPU ufunc", fix="write a kernel.", lacks="functions"):
    @trim_launch_traceback
    def add(self, declared: Any) -> None:
        """Compile the function for one more signature."""
        result, parameters = signatures.parse(declared)
        if result is None:
            raise UnsupportedError(
                "the emulator does not support a ufunc's signature without its result.\n"
                'Fix: write it as "float32(float32, float32)".'
            )
        if not parameters or not all(map(is_scalar, (result, *parameters))):
            raise CompileError(
                f"vectorize takes a function from numbers to a number, and {declared} is none.\n"
                "Fix: leave out the [:], and return the result. For rows, use guvectorize."
            )
        items = ", ".join(f"{{{number}}}[i_]" for number in range(len(parameters)))
        line = f"{{{len(parameters)}}}[i_] = function_({items})"
        self._compile(
            declared, [(each, 1) for each in (*parameters, result)], line, len(parameters)
        )

    @trim_launch_traceback
    def __call__(self, *given: Any, out: Any = None, stream: object = 0) -> Any:
        inputs, out = list(map(as_array, given)), mapped.as_device_argument(out)
        dtypes = self._resolve_overload(given, inputs)
        (result_type,), kernel = self._overloads[dtypes]
        for number, (value, dtype) in enumerate(zip(given, dtypes, strict=True)):
            if _is_number(value):
                inputs[number] = np.array([value], dtype)
        try:
            shape = np.broadcast_shapes(*(each.shape for each in inputs))
        except ValueError:
            shapes = " and ".join(str(each.shape) for each in inputs)
            raise ShapeError(
                f"the shapes {shapes} don't broadcast.\nFix: make each axis the same length, or 1."
            ) from None
        _refuse_fewer_axes(inputs, shape)
        size = math.prod(shape)
        _check_out(out, shape, result_type)
        flat = [broadcast(upload(each, stream), shape, (size,), stream) for each in inputs]
        direct = isinstance(out, DeviceArray) and out.dtype == result_type and out.ndim == 1
        result = out if direct else arrays.allocate(size, result_type).bind(stream)
        kernel.forall(size, stream=stream)(*flat, result)
        if isinstance(out, np.ndarray):
            return result.copy_to_host(out)
        result = result.reshape(shape)
        if out is not None and not direct:
            out._copy_from_device(result, stream)
            return out
        on_device = direct or any(isinstance(each, DeviceArray) for each in inputs)
        return result if on_device else np.asarray(result)

    def _resolve_overload(self, given: tuple, inputs: list) -> tuple:
        """Choose input dtypes. Arrays must match exactly. Scalars convert if nothing matches."""
        actual = tuple(each.dtype for each in inputs)
        if actual in self._overloads:
            return actual
        fitting = [
            dtypes
            for dtypes in self._overloads
            if len(dtypes) == len(given)
            and all(_is_number(g) or a == d for g, a, d in zip(given, actual, dtypes, strict=True))
        ]
        if len(fitting) != 1:
            raise self._no_overload(
                actual, "more than one signature" if fitting else "no signature"
            )
        return fitting[0]

    @trim_launch_traceback
    def reduce(self, arg: Any, stream: object = 0) -> Any:
        """Reduce by repeated halving, in place. As in Numba, a device array is overwritten."""
        if getattr(arg, "ndim", 0) != 1 or not arg.size:
            raise NoVersionError(
                "reduce takes a 1D array that is not empty.\nFix: flatten it with .ravel()."
            )
        stream = stream or Stream()
        values, leftovers = upload(as_array(arg), stream), []
        while values.size > 1:
            half, odd = divmod(values.size, 2)
            leftovers += [values[-1:]] * odd
            values = self(values[:half], values[half : 2 * half], out=values[:half], stream=stream)
        for leftover in reversed(leftovers):
            self(values, leftover, out=values, stream=stream)
        return values.getitem(0, stream)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | complex | np.number)


def _refuse_fewer_axes(inputs: list, shape: tuple[int, ...]) -> None:
    """Refuse to broadcast to more axes: numba-cuda aligns them from the left, which is wrong."""
    for number, array in enumerate(inputs, start=1):
        if array.ndim < len(shape) and array.size > 1 and math.prod(shape):
            padded = (1,) * (len(shape) - array.ndim) + array.shape
            raise ShapeError(
                f"input {number} has the shape {array.shape}, with fewer axes than the result's "
                f"{shape}. On a GPU, numba-cuda would repeat the wrong elements, with no error.\n"
                f"Fix: give it the missing axes, with .reshape{padded}."
            )


def _check_out(out: Any, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if isinstance(out, DeviceArray):
        if out.shape != shape:
            raise wrong_output_error(out, shape, dtype)
    elif out is not None:
        if not isinstance(out, np.ndarray) or (out.shape, out.dtype) != (shape, dtype):
            raise wrong_output_error(np.asarray(out), shape, dtype)
        if out.ndim != 1:
            raise ShapeError(
                "a GPU ufunc fills a host array only if it is 1D.\n"
                "Fix: give a device array as out=, or leave it out."
            )


@trim_traceback
def vectorize(ftylist_or_function: Any = (), target: str = "cuda", **options: Any) -> Callable:
    return make_decorator(functools.partial(Ufunc, **options), ftylist_or_function, target)
