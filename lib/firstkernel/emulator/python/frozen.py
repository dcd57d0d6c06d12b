"""Globals are compiled in as constants. This keeps their values, to warn if one changes later."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.emulator.python.jitted import Jitted
from firstkernel.emulator.python.source import Source


@dataclass
class FrozenName:
    """A global, closure variable or module attribute, with the value that was compiled in."""

    source: Source
    name: str
    #: Gives its present value, or MISSING.
    read: Callable[[], Any]
    value: Any

    def has_changed(self) -> bool:
        return not _equal(self.read(), self.value)


def _equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    numbers = int | float | complex | np.generic | np.ndarray
    if isinstance(first, numbers) and isinstance(second, numbers):
        return np.array_equal(first, second, equal_nan=np.asarray(first).dtype.kind in "fc")
    if isinstance(first, Jitted) and isinstance(second, Jitted):
        return _same_definition(first, second)
    return type(first) is type(second) and isinstance(first, str | np.dtype) and first == second


def _same_definition(first: Jitted, second: Jitted) -> bool:
    """Whether it was only defined again, unchanged. Its own globals are checked separately."""
    old, new = first.py_func, second.py_func
    if "source" not in vars(first) or "source" not in vars(second):
        return False
    enclosed = [name for name in old.__code__.co_freevars if name != old.__name__]
    return (
        first.source.dump == second.source.dump
        and old.__globals__ is new.__globals__
        and (first.declared, first.options) == (second.declared, second.options)
        and _equal(old.__defaults__, new.__defaults__)
        and all(_equal(first.source.outer(name), second.source.outer(name)) for name in enclosed)
    )
