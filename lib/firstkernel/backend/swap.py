"""Redirects imports of `numba.cuda` to the emulator, for code that was written for a GPU.

`firstkernel run`, `%load_ext firstkernel`, `pytest --firstkernel`, the grader and the exercises'
checks all install this swap. It affects imports only: rebinding.py changes names that are already
bound. Neither Numba nor the emulator is loaded until the program imports it.

The real `numba.cuda` may be loaded too, before the swap or because `firstkernel.ptx` needs its
compiler. Its modules are then parked outside `sys.modules`. They import each other lazily, and only
`__import__` is told who is importing. So in that case alone, the swap wraps it.
"""

import builtins
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any

from firstkernel.errors import UnsupportedError


class MissingModuleError(UnsupportedError, ImportError):
    """Also an ImportError, for programs that can do without the module."""


class _Swap(MetaPathFinder, Loader):
    """The import hook, and the modules that it has taken out of `sys.modules`."""

    def __init__(self) -> None:
        #: Whether `sys.modules` holds the emulator's modules, rather than the real ones.
        self.active = False
        #: Whichever modules, the real or the emulator's, are not in `sys.modules` now.
        self.parked: dict[str, ModuleType] = {}
        #: The package that is swapped. It becomes "numba" if Numba itself does not import.
        self.root = "numba.cuda"
        self.original_import = builtins.__import__
        self._importing_numba = False
        # None in `sys.modules` is the usual way to hide a package from a test.
        if "numba" in sys.modules and sys.modules["numba"] is None:
            self.root, self.parked = "numba", {"numba": _emulator().numba_stand_in()}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # If `from numba.cuda import x` finds no attribute, Python tries `cuda.__name__ + ".x"`.
        ours = name == "numba" or name.startswith("firstkernel.emulator.cuda.")
        if (ours or _within(name, self.root)) and self.active and not self._importing_numba:
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Replace the blank module in `sys.modules`. The import returns what it finds there."""
        name = module.__name__
        parent, _, last = name.rpartition(".")
        if name == "numba":
            sys.modules[name] = self._numba_or_stand_in()
        elif name == "numba.cuda":
            sys.modules[name] = _emulator().cuda
        else:
            try:
                sys.modules[name] = getattr(sys.modules[parent], last)
            except AttributeError as error:
                raise MissingModuleError(str(error), name=name) from None

    def _numba_or_stand_in(self) -> ModuleType:
        del sys.modules["numba"]
        self._importing_numba = True
        try:
            return import_module("numba")
        except ImportError:  # It is absent, or too old for this NumPy.
            self.root = "numba"
            self.parked.clear()
            _pop_modules("numba")
            return _emulator().numba_stand_in()
        finally:
            self._importing_numba = False

    def toggle(self) -> None:
        """Exchange the parked modules with those in `sys.modules`."""
        present = _pop_modules(self.root)
        sys.modules.update(self.parked)
        self.parked, self.active = present, not self.active
        if self.root != "numba" and "numba" in sys.modules:
            _make_cuda_attribute_dynamic()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Put the real modules into `sys.modules` for a `with` block."""
        was_active = self.active
        if was_active:
            self.toggle()
        try:
            yield
        finally:
            if was_active:
                self.toggle()

    def isolate_real_imports(self) -> None:
        """If the real `numba.cuda` is loaded, see that its own imports get its own modules."""
        if self.active and self.root != "numba" and "numba.cuda" in self.parked:
            import_module("numba.cuda")  # This sets the attribute, which the next line removes.
            _make_cuda_attribute_dynamic()
            if builtins.__import__ != self.import_:
                self.original_import, builtins.__import__ = builtins.__import__, self.import_

    def import_(self, name: str, globals: Any = None, *args: Any, **kwargs: Any) -> ModuleType:
        if not (globals and _is_real(globals)):
            return self.original_import(name, globals, *args, **kwargs)
        with self.suspended():
            return self.original_import(name, globals, *args, **kwargs)


_swap: _Swap | None = None


def is_installed() -> bool:
    return _swap is not None


def install() -> None:
    """Make `numba.cuda` and `firstkernel.cuda` the emulator for later imports, on any machine."""
    global _swap
    if _swap is None:
        _swap = _Swap()
        sys.meta_path.insert(0, _swap)
        _swap.toggle()
        _swap.isolate_real_imports()
        _clear_caches()


def uninstall() -> None:
    """Undo `install` for later imports."""
    global _swap
    if _swap is not None:
        sys.meta_path.remove(_swap)
        _swap.toggle()
        if builtins.__import__ == _swap.import_:
            builtins.__import__ = _swap.original_import
        _swap = None
        _clear_caches()


@contextmanager
def installed() -> Iterator[None]:
    """Install the swap for a `with` block. One that was installed before stays."""
    was_installed = is_installed()
    install()
    try:
        yield
    finally:
        if not was_installed:
            uninstall()


def import_real(name: str) -> ModuleType:
    """Import a module of the real `numba.cuda`, whether or not the swap is installed."""
    if _swap is None:
        return import_module(name)
    import_module("numba")
    with _swap.suspended():
        module = import_module(name)
    _swap.isolate_real_imports()
    return module


def to_emulated(value: Any) -> Any:
    """Return the emulator's counterpart of a module, member or kernel of the real `numba.cuda`.

    Any other value is returned unchanged. The swap must be installed.
    """
    assert _swap is not None
    if path := _real_path(value, _swap.parked):
        with suppress(AttributeError):
            return attrgetter(path.removeprefix("numba."))(_emulator())
    elif _within(type(value).__module__, "numba.cuda") and _emulator().is_kernel(value):
        return _emulator().as_kernel(value)
    return value


def _real_path(value: object, modules: Mapping[str, ModuleType]) -> str | None:
    """Return the dotted name under which the real `numba.cuda` offers a value, if it does."""
    if isinstance(value, ModuleType):
        return value.__name__ if _is_real(vars(value)) else None
    if callable(value) or _within(type(value).__module__, "numba.cuda"):
        for module in filter(None, map(modules.get, ("numba.cuda", "numba.cuda.random"))):
            for name, member in vars(module).items():
                if member is value and _within(getattr(member, "__module__", ""), "numba.cuda"):
                    return f"{module.__name__}.{name}"
    return None


def _clear_caches() -> None:
    """Drop what `firstkernel.cuda` and Numba's `target="cuda"` resolved to on first use."""
    vars(sys.modules["firstkernel"]).pop("cuda", None)
    if decorators := sys.modules.get("numba.np.ufunc.decorators"):
        _reset_cuda_target(decorators.Vectorize.target_registry, "CUDAVectorize")
        _reset_cuda_target(decorators.GUVectorize.target_registry, "CUDAGUFuncVectorize")


def _reset_cuda_target(registry: Any, builder: str) -> None:
    if registry.pop("cuda", None):
        registry.ondemand["cuda"] = lambda: getattr(
            import_module("numba.cuda.vectorizers"), builder
        )


def _make_cuda_attribute_dynamic() -> None:
    members = vars(sys.modules["numba"])
    members.pop("cuda", None)
    members["__getattr__"] = _getattr_of_numba


def _getattr_of_numba(name: str) -> ModuleType:
    """Serve the attribute `numba.cuda`. The real package's own code always gets the real one."""
    if name != "cuda" or "numba.cuda" not in sys.modules:
        raise AttributeError(f"module 'numba' has no attribute {name!r}")
    if _swap is not None and _swap.active and _is_real(sys._getframe(1).f_globals):
        return _swap.parked["numba.cuda"]
    return sys.modules["numba.cuda"]


def _emulator() -> Any:
    from firstkernel import emulator  # Late, so that importing `cuda_check` stays quick.

    return emulator


def _is_real(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a module of the real `numba.cuda`."""
    return _within(namespace.get("__name__"), "numba.cuda")


def _within(name: object, package: str) -> bool:
    return f"{name}.".startswith(f"{package}.")


def _pop_modules(package: str) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.startswith(package)]
    return {name: sys.modules.pop(name) for name in names if _within(name, package)}
