"""A stand-in for the `numba` package, for machines that lack it, such as a browser.

It has what GPU programs use: type names and the usual decorators. Functions jitted for the CPU run
as plain Python on the host, and are typed like device functions when a kernel calls them.
"""

import functools
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from firstkernel.emulator import cuda
from firstkernel.emulator.host import submodules
from firstkernel.emulator.host.missing import PartialClass, PartialModule, missing
from firstkernel.emulator.python import numba_types
from firstkernel.emulator.tracebacks import trim_traceback

_FIX = "pip install numba. Without it, only its type names and its usual decorators are there."


class CPUDispatcher(PartialClass, of="an njit function without Numba", fix="pip install numba."):
    """What `njit` returns. It has the attributes by which the emulator recognizes Numba's."""

    __module__ = "numba.core.registry"

    def __init__(self, py_func: FunctionType, signatures: list[Any], options: dict) -> None:
        functools.update_wrapper(self, py_func)
        self.py_func, self.targetoptions, self._can_compile = py_func, options, not signatures
        self.overloads = {each: SimpleNamespace(signature=each) for each in signatures}

    def __call__(self, *given: Any, **keywords: Any) -> Any:
        return self.py_func(*given, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def jit(signature_or_function: Any = None, **options: Any) -> Callable:
    given = signature_or_function
    if isinstance(given, FunctionType):
        return CPUDispatcher(given, [], options)
    signatures = given if isinstance(given, list) else [] if given is None else [given]
    return lambda function: CPUDispatcher(function, signatures, options)


@trim_traceback
def vectorize(ftylist_or_function: Any = (), target: str = "cpu", **options: Any) -> Callable:
    if target == "cuda":
        return cuda.vectorize(ftylist_or_function, **options)
    if isinstance(ftylist_or_function, FunctionType):
        return np.vectorize(ftylist_or_function)
    return np.vectorize


@trim_traceback
def guvectorize(*given: Any, target: str = "cpu", **options: Any) -> Callable:
    if target != "cuda":
        raise missing(f'guvectorize(target="{target}") without Numba', "pip install numba.")
    return cuda.guvectorize(*given, **options)


def from_dtype(dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    if dtype.names:
        return numba_types.Record(dtype)
    return getattr(submodules.lookalike_types, dtype.name)


@functools.cache
def numba_stand_in() -> ModuleType:
    """Return the module that `import numba` gives where the real one does not import."""
    types = submodules.lookalike_types
    errors = _module("numba.core.errors", **submodules.ERRORS)
    parts = {"types": types, "errors": errors, "config": submodules.config}
    return _module(
        "numba",
        **{name: getattr(types, name) for name in numba_types.TOP_LEVEL_NAMES},
        **submodules.ERRORS,
        **parts,
        core=_module("numba.core", **parts),
        cuda=cuda,
        jit=jit,
        njit=jit,
        vectorize=vectorize,
        guvectorize=guvectorize,
        prange=range,
        from_dtype=from_dtype,
        get_num_threads=lambda: 1,
        set_num_threads=lambda n: None,
        __version__="0+firstkernel",
    )


def _module(name: str, **members: Any) -> ModuleType:
    return PartialModule(name, members, _FIX)
