"""Makes a student's host code see the emulator wherever it saw the GPU.

The names that the code can reach are changed where they stand, and put back afterwards. So the
change also reaches its helpers, its classes and the modules that it imports while it runs.
"""

import builtins
import functools
import importlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager, suppress
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from firstkernel import emulator
from firstkernel.checking import cuda_check
from firstkernel.printing import device_output
from firstkernel.timing import GpuTimer
from firstkernel.verify import is_device_array

_LIBRARIES = sys.stdlib_module_names.union(
    ("firstkernel", "numpy", "numba", "numba_cuda", "cuda", "IPython", "ipykernel")
)
#: The libraries through which code can reach something that is substituted.
_VIEWED = {"firstkernel", "numba", "time", "timeit", "datetime", "importlib"}
_STOOD_IN_FOR = {"numba.cuda": emulator.cuda, "numba.cuda.random": emulator.cuda.random}
#: The handles of the default stream, under both of its names.
_DEFAULT_STREAMS = (0, 1)


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Are these the globals of a library's module, rather than of the student's code?"""
    return str(namespace.get("__name__", "")).partition(".")[0] in _LIBRARIES


@contextmanager
def substituted(answer: object, others: Mapping[Any, object]) -> Iterator[None]:
    """Rebind `cuda`, kernels and device arrays for the answer, and each key of `others`."""
    with ExitStack() as undo:
        substitution = _Substitution(others, undo)
        substitution.replace(answer)
        substitution.set(vars(builtins), "__import__", substitution.import_)
        substitution.set(vars(builtins), "input", _refuse_input)
        yield


def _refuse_input(*_: object) -> str:
    raise EOFError("a check has nobody to answer input().")


@contextmanager
def _then_wait() -> Iterator[None]:
    yield
    emulator.cuda.synchronize()


class _Substitution:
    def __init__(self, others: Mapping[Any, object], undo: ExitStack) -> None:
        self._undo = undo
        self._import = builtins.__import__
        pairs = {
            **dict.fromkeys((cuda_check, device_output), _then_wait),
            importlib.import_module: self._import_module,
            **others,
        }
        # Each original is kept beside its stand-in, so that its id stays its own.
        self._known = {id(old): (old, new) for old, new in pairs.items()}

    def set(self, namespace: MutableMapping[str, Any], name: str, value: object) -> None:
        if namespace[name] is not value:
            self._undo.callback(namespace.__setitem__, name, namespace[name])
            namespace[name] = value

    def import_(self, name: str, globals: Any = None, *args: Any, **keywords: Any) -> Any:
        module = self._import(name, globals, *args, **keywords)
        return module if is_library(globals or sys._getframe(1).f_globals) else self.replace(module)

    def _import_module(self, name: str, package: str | None = None) -> Any:
        return self.replace(importlib.import_module(name, package))

    def replace(self, value: Any) -> Any:
        """Return what should stand for a value, and rebind whatever it refers to."""
        if id(value) not in self._known:
            self._known[id(value)] = (value, value)  # code may refer to itself
            self._known[id(value)] = (value, self._stand_in(value))
        return self._known[id(value)][1]

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._module(value)
        if emulator.is_kernel(value):
            return emulator.as_kernel(value)
        if is_device_array(value):
            return emulator.cuda.to_device(value.copy_to_host())
        if isinstance(value, FunctionType):
            return self._function(value)
        if type(value) in (list, tuple, dict):
            return self._container(value)
        if remade := self._maker_of(value):
            return remade()
        of_a_class = isinstance(value, BuiltinMethodType) and isinstance(value.__self__, type)
        if of_a_class or isinstance(value, MethodType):
            owner = self.replace(value.__self__)
            return value if owner is value.__self__ else getattr(owner, value.__name__)
        if isinstance(value, staticmethod | classmethod):
            function = self.replace(value.__func__)
            return value if function is value.__func__ else type(value)(function)
        if isinstance(value, functools.partial):
            function, args, keywords = map(self.replace, (value.func, value.args, value.keywords))
            self._set_state(value, (function, args, keywords, None))
        elif isinstance(value, property):
            self.replace(value.fget)
        else:
            self._instance(value)
        return value

    def _maker_of(self, value: Any) -> Callable[[], Any] | None:
        """Streams, events and timers that were made beforehand are made again."""
        cuda, kind = emulator.cuda, type(value)
        if kind is GpuTimer:
            return self.replace(GpuTimer)
        if not str(kind.__module__).startswith(("numba.cuda.", "firstkernel.emulator.")):
            return None
        if kind.__name__ == "Stream" and kind is not cuda.Stream:
            _, handle = value.__cuda_stream__()  # `handle` itself differs in type between versions.
            return cuda.default_stream if int(handle) in _DEFAULT_STREAMS else cuda.stream
        makers = {"Event": self.replace(cuda.event), "Context": cuda.current_context}
        return makers.get(kind.__name__)

    def _module(self, module: ModuleType) -> Any:
        if module is emulator.cuda or module.__name__ in _STOOD_IN_FOR:
            return _ModuleView(_STOOD_IN_FOR.get(module.__name__, module), self)
        if is_library(vars(module)) and module.__name__.partition(".")[0] not in _VIEWED:
            return module
        return _ModuleView(module, self)

    def _function(self, function: FunctionType) -> Any:
        name = function.__name__
        for path, emulated in _STOOD_IN_FOR.items():
            if getattr(sys.modules.get(path), name, None) is function:
                return self.replace(getattr(emulated, name, function))
        if is_library(function.__globals__):
            self.replace(getattr(function, "__wrapped__", None))
            return function
        for name in _global_names(function.__code__, function.__globals__):
            self.set(function.__globals__, name, self.replace(function.__globals__[name]))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                self._set_attribute(cell, "cell_contents")
        self._set_attribute(function, "__defaults__")
        self._set_attribute(function, "__kwdefaults__")
        return function

    def _container(self, container: Any) -> Any:
        old = list(container.values() if isinstance(container, dict) else container)
        new = [item if isinstance(item, int | float | str) else self.replace(item) for item in old]
        if all(before is after for before, after in zip(old, new, strict=True)):
            return container
        if isinstance(container, dict):
            return dict(zip(container, new, strict=True))
        return type(container)(new)

    def _instance(self, value: Any) -> None:
        """Reach the methods and attributes of the student's own classes."""
        kind = value if isinstance(value, type) else type(value)
        if is_library({"__name__": kind.__module__}):
            self.replace(getattr(value, "__wrapped__", None))
            return
        for base in kind.__mro__[:-1]:
            for name, old in list(vars(base).items()):
                own = isinstance(old, FunctionType) or not name.startswith("__")
                if own and (new := self.replace(old)) is not old:
                    self._undo.callback(setattr, base, name, old)
                    setattr(base, name, new)
        if kind is not value:
            for name, member in list(getattr(value, "__dict__", {}).items()):
                self.set(vars(value), name, self.replace(member))

    def _set_attribute(self, owner: object, name: str) -> None:
        old = getattr(owner, name)
        if (new := self.replace(old)) is not old:
            self._undo.callback(setattr, owner, name, old)
            setattr(owner, name, new)

    def _set_state(self, partial: Any, state: tuple[Any, ...]) -> None:
        self._undo.callback(partial.__setstate__, partial.__reduce__()[2])
        partial.__setstate__(state)


class _ModuleView(ModuleType):
    """A module as the answer sees it."""

    def __init__(self, module: Any, substitution: _Substitution) -> None:
        super().__init__(module.__name__)
        self.__module, self.__substitution = module, substitution

    def __getattr__(self, name: str) -> Any:
        return self.__substitution.replace(getattr(self.__module, name))


def _global_names(code: CodeType, namespace: Mapping[str, Any]) -> set[str]:
    """The names that the code uses, and the functions and modules that its text for timeit may."""
    names = set(code.co_names)
    for item in code.co_consts:
        if isinstance(item, CodeType):
            names |= _global_names(item, namespace)
        elif isinstance(item, str):
            names.update(re.findall(r"(\w+)(?:\.\w+)*\(", item))
    return names & namespace.keys()
