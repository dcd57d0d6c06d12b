"""Refuses by name what Numba has on the host and the emulator lacks."""

from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from firstkernel.emulator.tracebacks import trim_traceback
from firstkernel.errors import UnsupportedError

RUN_ON_A_GPU = "check its spelling, or run this on a GPU. docs/emulator.md lists what is supported."


class MissingFeatureError(UnsupportedError, AttributeError):
    """An AttributeError too, so that `hasattr` works."""


def missing(what: str, fix: str = RUN_ON_A_GPU) -> MissingFeatureError:
    return MissingFeatureError(f"the emulator does not support {what}.\nFix: {fix}")


class PartialModule(ModuleType):
    """The part of one of Numba's modules that programs use."""

    def __init__(self, name: str, members: Mapping[str, Any], fix: str = RUN_ON_A_GPU) -> None:
        super().__init__(name)
        vars(self).update(members, __path__=[], _fix=fix)

    @trim_traceback
    def __getattr__(self, name: str) -> Any:
        raise missing(f"{self.__name__}.{name}", self._fix)


class PartialClass:
    """A stand-in for one of Numba's classes, which refuses the attributes that it lacks.

    Where `lacks` lists them, any other name is a mistake on a GPU too, and the error says so.
    """

    _of: str
    _fix: str
    _lacks: list[str] | None

    def __init_subclass__(cls, of: str, fix: str = RUN_ON_A_GPU, lacks: str = "") -> None:
        cls._of, cls._fix, cls._lacks = of, fix, lacks.split() or None

    if not TYPE_CHECKING:  # Else no misspelt attribute would be noticed.

        @trim_traceback
        def __getattr__(self, name: str) -> NoReturn:
            if self._lacks is None:
                raise missing(f".{name} of {self._of}", self._fix)
            if name in self._lacks:
                raise missing(f".{name} of {self._of}", "run this on a GPU.")
            raise AttributeError(f"{self._of} has no .{name}, on a GPU either.\nFix: {self._fix}")
