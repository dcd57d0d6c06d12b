"""Copies an emulator kernel's function so that the real compiler can take it."""

from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from firstkernel import backend, emulator


def declaration(kernel: Any) -> tuple[list[Any], dict[str, Any]]:
    """Return the explicit signatures and the keywords that @cuda.jit was given."""
    if hasattr(kernel, "targetoptions"):
        fixed = not kernel._can_compile
        return list(kernel.nopython_signatures) if fixed else [], kernel.targetoptions
    if hasattr(kernel, "declared"):
        return list(kernel.declared or ()), {**kernel.options, "device": kernel.device}
    return [], {}


class Rebinder:
    """Copies functions so that they see Numba's `cuda` wherever they saw the emulator's."""

    def __init__(self, numba_cuda: Any) -> None:
        self._cuda = numba_cuda
        # By id, since arrays can't be hashed. Holding each original keeps its id from reuse.
        self._replacements: dict[int, tuple[Any, Any]] = {}
        stand_in = getattr(emulator, "cuda", None)
        if stand_in is not None:
            self._replace(stand_in, numba_cuda)
            for name in set(dir(stand_in)) & set(dir(numba_cuda)):
                part = getattr(stand_in, name)
                if not name.startswith("_") and not isinstance(part, int | str | None):
                    self._replace(part, getattr(numba_cuda, name))

    def _replace(self, original: Any, replacement: Any) -> None:
        self._replacements[id(original)] = (original, replacement)

    def function(self, original: FunctionType) -> FunctionType:
        copy = _blank_copy(original)
        self._fill(copy, original)
        return copy

    def _fill(self, copy: FunctionType, original: FunctionType) -> None:
        names = _names_in(original.__code__)
        for name in names & original.__globals__.keys():
            copy.__globals__[name] = self._value(original.__globals__[name], names)
        for new, old in zip(copy.__closure__ or (), original.__closure__ or (), strict=True):
            new.cell_contents = self._value(old.cell_contents, names)

    def _value(self, value: Any, names: set[str], inside: tuple[ModuleType, ...] = ()) -> Any:
        if id(value) in self._replacements:
            return self._replacements[id(value)][1]
        if hasattr(type(value), "__getitem__") and hasattr(value, "declared"):
            return self._device_function(value)
        if isinstance(value, ModuleType) and value not in inside:
            return self._module(value, names, inside)
        return value

    def _device_function(self, kernel: Any) -> Any:
        declared, options = declaration(kernel)
        copy = _blank_copy(kernel.py_func)
        jitted = self._cuda.jit(**options)(copy)
        self._replace(kernel, jitted)  # Before its body is filled in, since it may call itself.
        self._fill(copy, kernel.py_func)
        for signature in declared:
            types, result = backend.numba_cuda("core.sigutils").normalize_signature(signature)
            with backend.numba_cuda("core.typeinfer").register_dispatcher(jitted):
                jitted.compile_device(types, result)
        if declared:
            jitted.disable_compile()
        return jitted

    def _module(self, module: ModuleType, names: set[str], inside: tuple[ModuleType, ...]) -> Any:
        """Handle `firstkernel.cuda.grid(1)` and `helpers.square(x)`."""
        if module.__name__.partition(".")[0] in ("numpy", "numba", "math"):
            return module
        used = {name: getattr(module, name) for name in names if hasattr(module, name)}
        rebound = {name: self._value(old, names, (*inside, module)) for name, old in used.items()}
        if all(rebound[name] is used[name] for name in used):
            return module
        copy = ModuleType(module.__name__)
        vars(copy).update(rebound)
        return copy


def _blank_copy(original: FunctionType) -> FunctionType:
    cells = tuple(CellType() for _ in original.__closure__ or ())
    copy = FunctionType(
        original.__code__, dict(original.__globals__), None, original.__defaults__, cells
    )
    copy.__qualname__ = original.__qualname__
    return copy


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)
