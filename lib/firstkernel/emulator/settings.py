"""How launches are run just now: checked or not, watched or not."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from firstkernel.emulator.trace import Trace

Direction = Literal["to_device", "to_host"]


@dataclass(frozen=True)
class Copy:
    """One transfer. It is hidden if the program did not spell it out, as in `d_a[0]`."""

    direction: Direction
    nbytes: int
    hidden: bool


@dataclass
class Log:
    """The launches and transfers made under `watch`."""

    traces: list[Trace] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    checked: bool = True
    record: bool = False
    step_budget: int | None = None
    log: Log | None = None


_DEFAULTS = Settings()
_current = ContextVar("emulator_settings", default=_DEFAULTS)


def current() -> Settings:
    return _current.get()


@contextmanager
def changed(**changes: Any) -> Iterator[None]:
    token = _current.set(replace(current(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def unchecked() -> Iterator[None]:
    """Let bugs pass as a GPU would, within the emulator's own buffers. No effect on a GPU."""
    with changed(checked=current().log is not None):
        yield


@contextmanager
def watch(step_budget: int | None = None, record: bool = False) -> Iterator[Log]:
    """Log launches and transfers, with checks on, and keep prints and warnings in the traces.

    A launch that goes round its loops more than `step_budget` times raises StepBudgetError.
    """
    log = Log()
    with changed(checked=True, record=record, step_budget=step_budget, log=log):
        yield log


def log_copy(direction: Direction, nbytes: int, hidden: bool) -> None:
    if log := current().log:
        log.copies.append(Copy(direction, nbytes, hidden))
