"""Numba's type names, such as `float32[:]`: its own where it is installed, else lookalikes.

The lookalikes have the class names and attributes of Numba's, so the emulator reads both alike.
"""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from firstkernel.emulator.host.missing import PartialModule
from firstkernel.emulator.python.signatures import SCALAR_NAMES

_HOME = "numba.core.types"
_DTYPES = {name: np.dtype(kind) for name, kind in (SCALAR_NAMES | {"float16": np.float16}).items()}
#: Those that `numba` and `numba.cuda` have too, beside `numba.types`.
TOP_LEVEL_NAMES = frozenset({*_DTYPES, "void", "none"} - {"float16", "f2"})


@cache
def module() -> ModuleType:
    """What stands for `numba.types`."""
    try:
        return import_module("numba.core.types")
    except ImportError:
        return lookalikes()


@dataclass(frozen=True)
class Signature:
    return_type: Any
    args: tuple


class Type:
    def __call__(self, *given: Any) -> Any:
        """`float32(int32)` is a signature, and `float32(2)` a number."""
        if len(given) == 1 and not isinstance(given[0], Type):
            return _DTYPES[str(self)].type(given[0])
        return Signature(self, given)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> "Array":
        dense = [axis.step == 1 for axis in (axes if isinstance(axes, tuple) else [axes])]
        return Array(self, len(dense), "C" if dense[-1] else "F" if dense[0] else "A")


@dataclass(frozen=True, repr=False)
class Named(Type):
    __module__ = _HOME
    name: str

    def __repr__(self) -> str:
        return self.name


class Number(Named):
    @property
    def dtype(self) -> np.dtype:
        """An `njit` function runs as plain Python here, and may hand the type to NumPy."""
        return _DTYPES[self.name]

    @property
    def bitwidth(self) -> int:
        return self.dtype.itemsize * 8


@dataclass(frozen=True)
class Array(Type):
    __module__ = _HOME
    dtype: Type
    ndim: int
    layout: str


@dataclass(frozen=True)
class Record(Type):
    __module__ = _HOME
    dtype: np.dtype


@dataclass(frozen=True)
class Tuple(Type):
    __module__ = _HOME
    types: tuple


@cache
def lookalikes() -> ModuleType:
    families = {"b": "Boolean", "i": "Integer", "u": "Integer", "f": "Float", "c": "Complex"}
    classes = {name: type(name, (Number,), {"__module__": _HOME}) for name in families.values()}
    scalars = {dtype: classes[families[dtype.kind]](dtype.name) for dtype in _DTYPES.values()}
    return PartialModule(
        "numba.types",
        {name: scalars[dtype] for name, dtype in _DTYPES.items()}
        | dict.fromkeys(("void", "none"), Named("none"))
        | {"Array": Array, "Tuple": Tuple, "UniTuple": lambda item, count: Tuple((item,) * count)},
        fix="pip install numba.",
    )
