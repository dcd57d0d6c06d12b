"""Temporarily rebinds the names that a piece of code can reach, such as its `cuda`.

A `Rebinding` walks from a value through globals, closures, defaults, containers, classes and
modules. It replaces values in place, and undoes that when its `with` block ends. Its subclasses say
what replaces what: the one in `compiler` for `ptx`, and `judging.substitution` for a check.
"""

import dis
import functools
import re
import sys
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import ExitStack, suppress
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = sys.stdlib_module_names.union(
    ("firstkernel", "numpy", "numba", "numba_cuda", "cuda", "IPython", "ipykernel")
)


def package_of(namespace: Mapping[str, Any]) -> str:
    """Return the top-level package of the module that has these globals."""
    return str(namespace.get("__name__", "")).partition(".")[0]


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a library's module, rather than of the user's code."""
    return package_of(namespace) in _LIBRARIES


class Rebinding(ExitStack):
    """One walk and its undo stack. Subclasses override `replacement_for`."""

    def __init__(self) -> None:
        super().__init__()
        #: Maps an id to the original, which keeps that id from being reused, and its replacement.
        self._memo: dict[int, tuple[Any, Any]] = {}
        self._other_threads = {t.ident for t in threading.enumerate()} - {threading.get_ident()}

    def register(self, original: object, replacement: object) -> None:
        self._memo[id(original)] = original, replacement

    def replace(self, value: Any) -> Any:
        """Return a value's replacement, and rebind the names that the value refers to."""
        if id(value) not in self._memo:
            self.register(value, value)  # Ends the walk where code refers to itself.
            self.register(value, self.replacement_for(value))
        return self._memo[id(value)][1]

    def replacement_for(self, value: Any) -> Any:
        """Walk into a value. Only containers and methods are copied: the rest change in place."""
        if type(value) in (list, tuple, dict):
            return self._container(value)
        is_class_method = isinstance(value, BuiltinMethodType) and isinstance(value.__self__, type)
        if is_class_method or isinstance(value, MethodType):
            owner = self.replace(value.__self__)
            return value if owner is value.__self__ else getattr(owner, value.__name__)
        if isinstance(value, staticmethod | classmethod):
            function = self.replace(value.__func__)
            return value if function is value.__func__ else type(value)(function)
        if isinstance(value, ModuleType):
            if not is_library(vars(value)) or package_of(vars(value)) == "firstkernel":
                self.intercept(value)
        elif isinstance(value, FunctionType) and not is_library(value.__globals__):
            self.rebind_function(value)
        elif isinstance(value, functools.partial):
            self._rebind_partial(value)
        elif isinstance(value, property):
            self.replace(value.fget)
        else:
            self._rebind_object(value)
        return value

    def rebind_function(self, function: FunctionType) -> None:
        """Rebind a function's globals, closure and defaults, and the modules that it imports."""
        for name in set(_names_used(function.__code__)):
            if name in function.__globals__:
                self.set_item(function.__globals__, name, self.replace(function.__globals__[name]))
            relative = f"{function.__globals__.get('__package__')}.{name}".rstrip(".")
            for path in (name, relative):
                if isinstance(module := sys.modules.get(path), ModuleType):
                    self.replace(module)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                self._rebind_attribute(cell, "cell_contents")
        self._rebind_attribute(function, "__defaults__")
        self._rebind_attribute(function, "__kwdefaults__")

    def intercept(self, module: ModuleType) -> None:
        """Pass a module's attributes through `replace` as they are read, also by `from … import`.

        The module's own globals stay as they are. Threads that were already running are not
        affected, and neither is library code that reads a library's module.
        """
        base, is_users = type(module), not is_library(vars(module))

        def __getattribute__(module: ModuleType, name: str) -> Any:
            value = base.__getattribute__(module, name)
            if name.startswith("__") or threading.get_ident() in self._other_threads:
                return value
            applies = is_users or self.applies_to(sys._getframe(1).f_globals)
            return self.replace(value) if applies else value

        self.callback(setattr, module, "__class__", base)
        module.__class__ = type(base.__name__, (base,), {"__getattribute__": __getattribute__})

    def applies_to(self, reader: Mapping[str, Any]) -> bool:
        """Whether the code with these globals gets replacements from a library's modules."""
        return not is_library(reader)

    def set_item(self, namespace: MutableMapping[str, Any], name: str, value: object) -> None:
        if namespace[name] is not value:
            self.callback(namespace.__setitem__, name, namespace[name])
            namespace[name] = value

    def _rebind_attribute(self, owner: object, name: str) -> None:
        old = getattr(owner, name)
        if (new := self.replace(old)) is not old:
            self.callback(setattr, owner, name, old)
            setattr(owner, name, new)

    def _rebind_partial(self, partial: Any) -> None:
        parts = map(self.replace, (partial.func, partial.args, partial.keywords))
        self.callback(partial.__setstate__, partial.__reduce__()[2])
        partial.__setstate__((*parts, None))

    def _rebind_object(self, value: Any) -> None:
        """Rebind the members of a user's class or instance, or what a library's wrapper wraps."""
        cls = value if isinstance(value, type) else type(value)
        if is_library({"__name__": cls.__module__}):
            self.replace(getattr(value, "__wrapped__", None))
            return
        for base in cls.__mro__[:-1]:
            for name, old in list(vars(base).items()):
                is_users = isinstance(old, FunctionType) or not name.startswith("__")
                if is_users and (new := self.replace(old)) is not old:
                    self.callback(setattr, base, name, old)
                    setattr(base, name, new)
        if cls is not value:
            for name, member in list(getattr(value, "__dict__", {}).items()):
                self.set_item(vars(value), name, self.replace(member))

    def _container(self, container: Any) -> Any:
        old = list(container.values() if isinstance(container, dict) else container)
        new = [item if isinstance(item, int | float | str) else self.replace(item) for item in old]
        if all(before is after for before, after in zip(old, new, strict=True)):
            return container
        if isinstance(container, dict):
            return dict(zip(container, new, strict=True))
        return type(container)(new)


def _names_used(code: CodeType) -> Iterator[str]:
    """Yield the globals and modules that code names, also in text for `timeit` or an import."""
    for instruction in dis.get_instructions(code):
        if instruction.opname.endswith(("_GLOBAL", "_NAME")):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)
        elif isinstance(constant, str):
            yield from re.findall(r"(\w+)(?:\.\w+)*\(", constant)
            if constant in sys.modules:
                yield constant
