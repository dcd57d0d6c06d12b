"""Numba's type objects, such as `float32[:]`: how to read them, and lookalikes of them.

The lookalikes have the attributes of Numba's, so the emulator reads both alike. They serve where
Numba is not installed, and for signatures that are given as strings.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.numbers.rules import SCALARS, Scalar
from firstkernel.emulator.python.types import element_of

SCALAR_NAMES: dict[str, Scalar] = {
    **{np.dtype(scalar).name: scalar for scalar in SCALARS},
    **{np.dtype(scalar).str[1:]: scalar for scalar in SCALARS},
    **dict.fromkeys(("boolean", "bool_"), np.bool_),
    **dict.fromkeys(("intp", "int_", "longlong"), np.int64),
    **dict.fromkeys(("uintp", "uint", "ulonglong"), np.uint64),
    **{"intc": np.int32, "uintc": np.uint32, "double": np.float64, "byte": np.uint8},
    **{"char": np.int8, "uchar": np.uint8, "short": np.int16, "ushort": np.uint16},
    **{"long_": np.int64, "ulong": np.uint64, "ssize_t": np.int64, "size_t": np.uint64},
}
#: The names of `numba.types` that `numba` and `numba.cuda` export too.
TOP_LEVEL_NAMES = frozenset({*SCALAR_NAMES, "void", "none"} - {"float16", "f2"})
#: The lookalikes claim this module, so that `is_numba_object` accepts them.
_NUMBAS_MODULE = "numba.core.types"


def is_numba_object(host_value: object) -> bool:
    return type(host_value).__module__.partition(".")[0] == "numba"


def numba_element(host_value: Any) -> form.Type:
    """The scalar or record type for one of Numba's, such as `numba.float32`, or None."""
    if not is_numba_object(host_value):
        return None
    if type(host_value).__name__ == "Record":
        return element_of(host_value.dtype)
    return SCALAR_NAMES.get(str(host_value))


@dataclass(frozen=True)
class Signature:
    return_type: Any
    args: tuple


class Type:
    def __call__(self, *given: Any) -> Any:
        """`float32(int32)` is a signature, and `float32(2)` a number."""
        if len(given) == 1 and not isinstance(given[0], Type):
            return SCALAR_NAMES[str(self)](given[0])
        return Signature(self, given)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> "Array":
        contiguous = [axis.step == 1 for axis in (axes if isinstance(axes, tuple) else [axes])]
        return Array(
            self, len(contiguous), "C" if contiguous[-1] else "F" if contiguous[0] else "A"
        )


@dataclass(frozen=True, repr=False)
class Named(Type):
    __module__ = _NUMBAS_MODULE
    name: str

    def __repr__(self) -> str:
        return self.name


class Number(Named):
    __module__ = _NUMBAS_MODULE

    @property
    def dtype(self) -> np.dtype:
        """For `np.zeros(n, float32)` in an `njit` function, which runs as plain Python."""
        return np.dtype(self.name)

    @property
    def bitwidth(self) -> int:
        return self.dtype.itemsize * 8


@dataclass(frozen=True)
class Array(Type):
    __module__ = _NUMBAS_MODULE
    dtype: Type
    ndim: int
    layout: str


@dataclass(frozen=True)
class Record(Type):
    __module__ = _NUMBAS_MODULE
    dtype: np.dtype


@dataclass(frozen=True)
class Tuple(Type):
    __module__ = _NUMBAS_MODULE
    types: tuple


_NUMBERS = {scalar: Number(np.dtype(scalar).name) for scalar in SCALARS}
#: What stands for the members of `numba.types`.
LOOKALIKES: dict[str, Any] = {
    **{name: _NUMBERS[scalar] for name, scalar in SCALAR_NAMES.items()},
    **dict.fromkeys(("void", "none"), Named("none")),
    **{"Array": Array, "Tuple": Tuple, "UniTuple": lambda item, count: Tuple((item,) * count)},
}
