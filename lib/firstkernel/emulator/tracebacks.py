"""Ends the traceback of an error in the student's line, and not in the emulator."""

import functools
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.site import Site
from firstkernel.errors import CudaError

Function = TypeVar("Function", bound=Callable)
Owner = TypeVar("Owner")


def trim_traceback(function: Function, errors: Any = Exception) -> Function:
    """Leave the emulator's frames out of these errors, and out of an interrupt."""

    @functools.wraps(function)
    def briefly(*given: Any, **keywords: Any) -> Any:
        try:
            return function(*given, **keywords)
        except BaseException as error:
            site = vars(error).get("site")
            if isinstance(error, KeyboardInterrupt) and not site:
                site = vars(error)["site"] = _running_site(error)
            # A checker shows no traceback, and has to tell who raised the error.
            ours = isinstance(error, errors) and not current_settings().log
            if site or ours or isinstance(error, KeyboardInterrupt):
                error.__traceback__, error.__suppress_context__ = site and site.traceback(), True
            raise  # Unlike `raise error`, this adds no frame.

    return cast(Function, briefly)


def trim_launch_traceback(function: Function) -> Function:
    """Likewise, but a fault of the emulator's own keeps its traceback."""
    return trim_traceback(function, (CudaError, Warning))


def trim_method_tracebacks(kind: Owner) -> Owner:
    """For every public function of a class or a module."""
    for name, member in list(vars(kind).items()):
        if isinstance(member, FunctionType) and (name[0] != "_" or name.endswith("__")):
            setattr(kind, name, trim_traceback(member))
    return kind


def _running_site(error: BaseException) -> Site | None:
    """The kernel's line that was running: the innermost frames of a launch have it at hand."""
    sites = [frame.f_locals.get("site") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return next((site for site in reversed(sites) if isinstance(site, Site)), None)
