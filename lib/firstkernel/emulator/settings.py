"""How launches are run just now: checked or not, and watched by whom."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, get_args

from firstkernel.emulator.trace import Finding, Trace, Work

Direction = Literal["to_device", "to_host"]
Check = Literal["bounds", "uninitialized", "race", "barrier"]

_CHECKS: tuple[Check, ...] = get_args(Check)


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
    #: All that went into a stream, and the host's waits, in the program's order.
    work: list[Work] = field(default_factory=list)
    #: The warnings about order in time. One that involves a launch is in its trace as well.
    suspicions: list[Finding] = field(default_factory=list)

    @property
    def not_waited_for(self) -> list[Work]:
        """The copies and launches whose results have yet to reach the host's memory."""
        return [work for work in self.work if not work.arrived]


@dataclass(frozen=True)
class Settings:
    #: True for every check, or else those that are on.
    checked: bool | frozenset[Check] = True
    #: With no check on, this chooses the racing reads that see an old value. None: none does.
    seed: int | None = None
    record: bool = False
    step_budget: int | None = None
    log: Log | None = None
    #: Each is a `runtime.observer.Observer`.
    observers: tuple[Any, ...] = ()
    #: Called whenever the host waits for the device: with the event, if for one, else with None.
    on_wait: Callable[[Any], None] | None = None

    @property
    def checks(self) -> frozenset[Check]:
        if isinstance(self.checked, bool):
            return frozenset(_CHECKS if self.checked else ())
        return self.checked

    #: The only blocks to run, by number. Set `checked` off too. Arrays are left as they were.
    sample: tuple[int, ...] = ()


_DEFAULTS = Settings()
_current = ContextVar("emulator_settings", default=_DEFAULTS)
#: Observers of every launch of the process, whatever its thread or its notebook's cell.
standing_observers: list[Any] = []


def current_settings() -> Settings:
    return _current.get()


@contextmanager
def override_settings(**changes: Any) -> Iterator[None]:
    token = _current.set(replace(current_settings(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def unchecked(*checks: Check, seed: int = 0) -> Iterator[None]:
    """Let bugs pass as a GPU would, within the emulator's own buffers. No effect on a GPU.

    Name checks to turn off only those: "bounds", "uninitialized", "race" or "barrier".
    With all of them off, some racing reads see the old value, and `seed` chooses which.
    """
    for check in checks:
        if not isinstance(check, str) or check not in _CHECKS:
            raise ValueError(
                f"unchecked has no check named {check!r}.\nFix: name any of "
                f'{", ".join(map(repr, _CHECKS))}, as in unchecked("race", "bounds"), '
                "or none to turn them all off."
            )
    if not isinstance(seed, Integral):
        raise TypeError(
            f"the seed must be an integer, not {seed!r}.\nFix: write unchecked(seed=1)."
        )
    now = current_settings()
    checked = now.log is not None or now.checks - set(checks or _CHECKS)
    with override_settings(checked=checked, seed=int(seed)):
        yield


@contextmanager
def watch(step_budget: int | None = None, record: bool = False) -> Iterator[Log]:
    """Log launches and transfers, with checks on, and keep prints and warnings in the traces.

    A launch that goes round its loops more than `step_budget` times raises StepBudgetError.
    """
    log = Log()
    with override_settings(checked=True, record=record, step_budget=step_budget, log=log):
        yield log


def observers() -> tuple[Any, ...]:
    return (*standing_observers, *current_settings().observers)


def log_copy(direction: Direction, nbytes: int, hidden: bool) -> None:
    if log := current_settings().log:
        log.copies.append(Copy(direction, nbytes, hidden))
