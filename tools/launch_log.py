"""Runs inside Jupyter's kernel: notes each emulated launch, and later compiles them for real."""

import sys
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from firstkernel import backend, compiler, emulator
from firstkernel.emulator import Observer, standing_observers
from firstkernel.errors import CompileError
from firstkernel.verify import is_device_array


@dataclass
class Launch:
    kernel: Any
    arguments: tuple[Any, ...]
    refused: bool


_launches: dict[tuple[Any, ...], Launch] = {}
_names_seen: set[str] = set()


class _Log(Observer):
    def typed(self, kernel: Any, arguments: tuple, refusal: CompileError | None) -> None:
        _note(kernel, arguments, refused=refusal is not None)


def start() -> None:
    standing_observers.append(_Log())


def _note(kernel: emulator.Kernel, given: tuple[Any, ...], refused: bool) -> None:
    function, arguments = kernel.py_func, _same_type(given)
    key = (function.__code__, function.__code__.co_filename, _type_name(arguments), refused)
    _names_seen.add(function.__name__)
    if key not in _launches:
        # A later cell may rebind a global that the kernel uses.
        frozen = FunctionType(
            function.__code__, _globals_used(function), closure=function.__closure__
        )
        copy = emulator.Kernel(frozen, kernel.declared, kernel.device, **kernel.options)
        _launches[key] = Launch(copy, arguments, refused)


def _globals_used(function: FunctionType) -> dict[str, Any]:
    """Not the device arrays, which no kernel can use, and which the notebook may want freed."""
    items = function.__globals__.items()
    return {name: value for name, value in items if not is_device_array(value)}


def _same_type(value: Any) -> Any:
    """A tiny argument that the compiler can't tell from `value`."""
    if isinstance(value, tuple):
        return tuple(map(_same_type, value))
    if not (isinstance(value, np.ndarray) or is_device_array(value)):
        return value
    array = np.zeros((4,) * value.ndim, value.dtype)
    if value.flags["C_CONTIGUOUS"]:
        return array
    return array.T if value.flags["F_CONTIGUOUS"] else array[..., ::2]


def _type_name(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_type_name, value))})"
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return f"{value.dtype}[{value.ndim}D, {layout}]"
    return type(value).__name__


def compile_all(kernels: list[tuple[str, str, str | None]]) -> list[str] | None:
    """What is wrong, or None with no compiler.

    `kernels` are all that the notebook defines: the name, the source, and the arguments to compile
    it for if it was never launched, where those are known.
    """
    if not backend.has_compiler():
        return None
    faults, launches = [], list(_launches.values())
    for name, source, arguments in kernels:
        if name in _names_seen:
            continue
        if arguments is not None:
            namespace = dict(vars(sys.modules["__main__"]))
            exec(source, namespace)
            launches.append(
                Launch(namespace[name], tuple(eval(f"[{arguments}]", namespace)), False)
            )
        elif not backend.on_gpu():  # where the log misses the launches, which were real
            faults.append(
                f"{name} is never launched without a GPU, so its argument types are unknown. "
                "List them in tests/notebooks/gpu_only_kernels/NOTEBOOK.toml."
            )
    for launch in launches:
        call = launch.kernel.__name__ + _type_name(launch.arguments)
        try:
            compiler.ptx(launch.kernel, *launch.arguments)
        except CompileError as error:
            if not launch.refused:
                notes = "".join(getattr(error, "__notes__", []))
                faults.append(f"The compiler refuses {call}:{notes}")
        else:
            if launch.refused:
                faults.append(f"The compiler takes {call}, which the emulator refused.")
    return faults
