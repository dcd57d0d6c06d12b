"""Bases for partial implementations of Numba's API, which name what they lack in an error."""

from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from firstkernel.emulator.tracebacks import trim_traceback
from firstkernel.errors import UnsupportedError

RUN_ON_A_GPU = "check its spelling, or run this on a GPU. docs/emulator.md lists what is supported."


class MissingFeatureError(UnsupportedError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


def missing(what: str, fix: str = RUN_ON_A_GPU) -> MissingFeatureError:
    """Return the error for a feature of Numba's that the emulator lacks."""
    return MissingFeatureError(f"the emulator does not support {what}.\nFix: {fix}")


class PartialModule(ModuleType):
    """Implements some members of one of Numba's modules, and refuses the rest by name."""

    def __init__(self, name: str, members: Mapping[str, Any], fix: str = RUN_ON_A_GPU) -> None:
        super().__init__(name)
        vars(self).update(members, __path__=[], _fix=fix)

    @trim_traceback
    def __getattr__(self, name: str) -> Any:
        raise missing(f"{self.__name__}.{name}", self._fix)


class PartialClass:
    """Base of a class that implements part of one of Numba's, and refuses other attributes.

    The class keywords word the error: `of` describes an instance, and `fix` is the advice. `lacks`
    may list Numba's remaining attributes. Any other name is then reported as wrong on a GPU too.
    """

    _of: str
    _fix: str
    _lacks: list[str] | None

    def __init_subclass__(cls, of: str, fix: str = RUN_ON_A_GPU, lacks: str = "") -> None:
        cls._of, cls._fix, cls._lacks = of, fix, lacks.split() or None

    if not TYPE_CHECKING:  # Otherwise mypy would accept any attribute.

        @trim_traceback
        def __getattr__(self, name: str) -> NoReturn:
            if self._lacks is None:
                raise missing(f".{name} of {self._of}", self._fix)
            if name in self._lacks:
                raise missing(f".{name} of {self._of}", "run this on a GPU.")
            raise AttributeError(f"{self._of} has no .{name}, on a GPU either.\nFix: {self._fix}")
