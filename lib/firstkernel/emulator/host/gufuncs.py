"""`guvectorize`: generalized ufuncs, with a thread for each iteration of the loop dimensions.

A layout such as "(m,n),(n)->(m)" names the core dimensions of each argument. Any axes before those
are the loop dimensions.
"""

import functools
import math
import re
from typing import Any

import numpy as np

from firstkernel.emulator.host import arrays
from firstkernel.emulator.host.arrays import DeviceArray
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
from firstkernel.emulator.language.signatures import DeclaredArray
from firstkernel.emulator.language.types import NONE
from firstkernel.emulator.tracebacks import trim_launch_traceback, trim_traceback
from firstkernel.errors import CompileError

_AXES = r"\((?:[^\W\d]\w*,?)*\)"
_LAYOUT = re.compile(rf"({_AXES}(?:,{_AXES})*)->({_AXES}(?:,{_AXES})*)")


class GUfunc(UfuncBase, of="a GPU ufunc", fix="write a kernel.", lacks="kernelmap engine"):
    #: Programs lower it for a card with too few registers. It changes no result.
    max_blocksize = 1 << 30

    @trim_traceback
    def __init__(self, function: Any, signature: str, **options: Any) -> None:
        super().__init__(function, **options)
        found = _LAYOUT.fullmatch("".join(str(signature).split()))
        sides = [re.findall(r"\((.*?)\)", side) for side in (found.groups() if found else ("", ""))]
        self._in_axes, self._out_axes = (
            [re.findall(r"\w+", each) for each in side] for side in sides
        )
        if not found or set(sum(self._out_axes, [])) - set(sum(self._in_axes, [])):
            raise CompileError(
                f"{signature!r} is no layout for guvectorize.\nFix: write one such as "
                '"(m,n),(n)->(m)", whose outputs use only the sizes that its inputs name.'
            )

    @trim_launch_traceback
    def add(self, declared: Any) -> None:
        """Compile the function for one more signature."""
        (result, parameters), axes = (
            signatures.parse(declared),
            [*self._in_axes, *self._out_axes],
        )
        if result not in (None, NONE) or len(parameters) != len(axes):
            raise CompileError(
                f"the signature of {self.__name__} must have {len(axes)} argument types, one for "
                "each (...) of its layout, and return void.\nFix: pass the outputs as arguments."
            )
        types, items = [], []
        for number, (kind, names) in enumerate(zip(parameters, axes, strict=True)):
            is_array = isinstance(kind, DeclaredArray)
            types.append((kind.scalar if is_array else kind, len(names) + 1))
            # A scalar that is declared as an array is passed as a slice of length 1.
            items.append(f"{{{number}}}[{'i_ : i_ + 1' if is_array and not names else 'i_'}]")
        self._compile(declared, types, f"function_({', '.join(items)})", len(self._in_axes))

    @trim_launch_traceback
    def __call__(self, *given: Any, out: Any = None, stream: object = 0) -> Any:
        count, operands = len(self._in_axes), [*given, *([] if out is None else [out])]
        operands = list(map(as_array, operands))
        if len(operands) not in (count, count + len(self._out_axes)):
            raise NoVersionError(
                f"{self.__name__} takes {count} inputs, and may take its {len(self._out_axes)} "
                f"outputs after them, but was given {len(operands)} arguments.\n"
                "Fix: follow its layout."
            )
        inputs, outs = operands[:count], operands[count:] or [None] * len(self._out_axes)
        loop_shape, sizes = self._shapes(inputs)
        dtypes, iterations = self._resolve_overload(inputs), math.prod(loop_shape)
        result_types, kernel = self._overloads[dtypes]
        flat, results = [], []
        for array, dtype, names in zip(inputs, dtypes, self._in_axes, strict=True):
            array = upload(array if array.dtype == dtype else array.astype(dtype), stream)
            core_shape = tuple(sizes[name] for name in names)
            array = array.reshape(()) if array.size == 1 and not names else array
            flat.append(
                broadcast(array, loop_shape + core_shape, (iterations, *core_shape), stream)
            )
        for out, dtype, names in zip(outs, result_types, self._out_axes, strict=True):
            core_shape = tuple(sizes[name] for name in names)
            if out is not None and (out.shape, out.dtype) != (loop_shape + core_shape, dtype):
                raise wrong_output_error(out, loop_shape + core_shape, dtype)
            if not isinstance(out, DeviceArray):
                out = arrays.allocate(loop_shape + core_shape, dtype).bind(stream)
            results.append(out)
            flat.append(out.reshape(iterations, *core_shape))
        kernel.forall(iterations, stream=stream)(*flat)
        on_device = any(isinstance(each, DeviceArray) for each in operands)
        for number, out in enumerate(outs):
            if isinstance(out, np.ndarray) or not on_device:
                results[number] = results[number].copy_to_host(out)
        return results[0] if len(results) == 1 else tuple(results)

    def _shapes(self, inputs: list) -> tuple[tuple[int, ...], dict[str, int]]:
        """Return the shape of the loop dimensions, and the size of each core dimension."""
        loop_shapes, sizes, fits = [], dict[str, int](), True
        for array, names in zip(inputs, self._in_axes, strict=True):
            split = max(array.ndim - len(names), 0)
            loop_shapes.append(array.shape[:split])
            pairs = zip(names, array.shape[split:], strict=False)
            fits &= array.ndim >= len(names) and all(sizes.setdefault(k, n) == n for k, n in pairs)
        largest = max(loop_shapes, key=math.prod)
        # An input with no loop dimensions is broadcast.
        fits &= all(
            loop_shape in (largest, ()) or array.shape == (1,)
            for loop_shape, array in zip(loop_shapes, inputs, strict=True)
        )
        if not fits or 0 in largest:
            layout = ",".join(f"({','.join(names)})" for names in self._in_axes)
            raise ShapeError(
                f"the shapes {' and '.join(str(each.shape) for each in inputs)} don't fit the "
                f"layout {layout} of {self.__name__}.\nFix: give each letter one size. The axes "
                "before those must be the same in every input that has any, and not empty."
            )
        return largest, sizes

    def _resolve_overload(self, inputs: list) -> tuple:
        """Choose input dtypes: an exact match, or else narrow host arrays, as Numba does."""
        actual = tuple(each.dtype for each in inputs)
        if actual in self._overloads:
            return actual
        dtypes = next((each for each in self._overloads if all(map(np.can_cast, each, actual))), ())
        pairs = zip(inputs, dtypes, strict=False)
        if not dtypes or any(isinstance(a, DeviceArray) and a.dtype != d for a, d in pairs):
            raise self._no_overload(actual)
        return dtypes


@trim_traceback
def guvectorize(ftylist: Any, signature: str = "", target: str = "cuda", **options: Any) -> Any:
    make = functools.partial(GUfunc, signature=signature, **options)
    return make_decorator(make, signature and ftylist, target)
