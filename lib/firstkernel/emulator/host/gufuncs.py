"""`guvectorize`: a thread for each row, or whatever part of the arrays the layout names."""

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
    decorator,
    spread,
    upload,
    wrong_out,
)
from firstkernel.emulator.language import kinds, signatures
from firstkernel.emulator.language.signatures import DeclaredArray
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
        self._ins, self._outs = ([re.findall(r"\w+", each) for each in side] for side in sides)
        if not found or set(sum(self._outs, [])) - set(sum(self._ins, [])):
            raise CompileError(
                f"{signature!r} is no layout for guvectorize.\nFix: write one such as "
                '"(m,n),(n)->(m)", whose outputs use only the sizes that its inputs name.'
            )

    @trim_launch_traceback
    def add(self, declared: Any) -> None:
        (result, parameters), axes = signatures.parse(declared), [*self._ins, *self._outs]
        if result not in (None, kinds.NONE) or len(parameters) != len(axes):
            raise CompileError(
                f"the signature of {self.__name__} must have {len(axes)} argument types, one for "
                "each (...) of its layout, and return void.\nFix: pass the outputs as arguments."
            )
        types, items = [], []
        for number, (kind, names) in enumerate(zip(parameters, axes, strict=True)):
            is_array = isinstance(kind, DeclaredArray)
            types.append((kind.scalar if is_array else kind, len(names) + 1))
            # A single number that is declared as an array is one of length 1.
            items.append(f"{{{number}}}[{'i_ : i_ + 1' if is_array and not names else 'i_'}]")
        self._compile(declared, types, f"function_({', '.join(items)})", len(self._ins))

    @trim_launch_traceback
    def __call__(self, *given: Any, out: Any = None, stream: object = 0) -> Any:
        count, everything = len(self._ins), [*given, *([] if out is None else [out])]
        everything = list(map(as_array, everything))
        if len(everything) not in (count, count + len(self._outs)):
            raise NoVersionError(
                f"{self.__name__} takes {count} inputs, and may take its {len(self._outs)} outputs "
                f"after them, but was given {len(everything)} arguments.\nFix: follow its layout."
            )
        inputs, outs = everything[:count], everything[count:] or [None] * len(self._outs)
        outer, sizes = self._shapes(inputs)
        dtypes, rounds = self._choose(inputs), math.prod(outer)
        result_types, kernel = self._versions[dtypes]
        flat, results = [], []
        for array, dtype, names in zip(inputs, dtypes, self._ins, strict=True):
            array = upload(array if array.dtype == dtype else array.astype(dtype), stream)
            inner = tuple(sizes[name] for name in names)
            array = array.reshape(()) if array.size == 1 and not names else array
            flat.append(spread(array, outer + inner, (rounds, *inner), stream))
        for out, dtype, names in zip(outs, result_types, self._outs, strict=True):
            inner = tuple(sizes[name] for name in names)
            if out is not None and (out.shape, out.dtype) != (outer + inner, dtype):
                raise wrong_out(out, outer + inner, dtype)
            if not isinstance(out, DeviceArray):
                out = arrays.allocate(outer + inner, dtype).bind(stream)
            results.append(out)
            flat.append(out.reshape(rounds, *inner))
        kernel.forall(rounds, stream=stream)(*flat)
        on_device = any(isinstance(each, DeviceArray) for each in everything)
        for number, out in enumerate(outs):
            if isinstance(out, np.ndarray) or not on_device:
                results[number] = results[number].copy_to_host(out)
        return results[0] if len(results) == 1 else tuple(results)

    def _shapes(self, inputs: list) -> tuple[tuple[int, ...], dict[str, int]]:
        """The shape that is looped over, and the size of each axis that the layout names."""
        outers, sizes, fits = [], dict[str, int](), True
        for array, names in zip(inputs, self._ins, strict=True):
            split = max(array.ndim - len(names), 0)
            outers.append(array.shape[:split])
            pairs = zip(names, array.shape[split:], strict=False)
            fits &= array.ndim >= len(names) and all(sizes.setdefault(k, n) == n for k, n in pairs)
        looped = max(outers, key=math.prod)
        # An input may stay the same in every round.
        fits &= all(
            outer in (looped, ()) or array.shape == (1,)
            for outer, array in zip(outers, inputs, strict=True)
        )
        if not fits or 0 in looped:
            layout = ",".join(f"({','.join(names)})" for names in self._ins)
            raise ShapeError(
                f"the shapes {' and '.join(str(each.shape) for each in inputs)} don't fit the "
                f"layout {layout} of {self.__name__}.\nFix: give each letter one size. The axes "
                "before those must be the same in every input that has any, and not empty."
            )
        return looped, sizes

    def _choose(self, inputs: list) -> tuple:
        """Failing an exact match, Numba narrows host arrays to a signature, and never widens."""
        actual = tuple(each.dtype for each in inputs)
        if actual in self._versions:
            return actual
        dtypes = next((each for each in self._versions if all(map(np.can_cast, each, actual))), ())
        pairs = zip(inputs, dtypes, strict=False)
        if not dtypes or any(isinstance(a, DeviceArray) and a.dtype != d for a, d in pairs):
            raise self._no_version(actual)
        return dtypes


@trim_traceback
def guvectorize(ftylist: Any, signature: str = "", target: str = "cuda", **options: Any) -> Any:
    make = functools.partial(GUfunc, signature=signature, **options)
    return decorator(make, signature and ftylist, target)
