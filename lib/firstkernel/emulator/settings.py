"""The settings of launches in the current context: checks, recording, the log and observers.

They live in a context variable, so that a `with` block such as `unchecked()` affects every launch
inside it, and no other thread.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
    """One transfer. `hidden` means that it was implicit, as the copy behind `d_a[0]` is."""

    direction: Direction
    nbytes: int
    hidden: bool


@dataclass
class Log:
    """The launches and transfers made under `watch`."""

    traces: list[Trace] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    #: Every launch, copy, event and host wait, in program order.
    work: list[Work] = field(default_factory=list)
    #: Warnings about missing synchronization. One that involves a launch is also in its trace.
    suspicions: list[Finding] = field(default_factory=list)

    @property
    def not_waited_for(self) -> list[Work]:
        """The copies and launches whose writes to host memory are still pending."""
        return [work for work in self.work if not work.arrived]


@dataclass(frozen=True)
class Settings:
    #: True for all checks, False for none, or the set of enabled checks.
    checked: bool | frozenset[Check] = True
    #: With all checks off, seeds the choice of racing reads that see a stale value. With None,
    #: every read sees the newest value.
    seed: int | None = None
    #: Whether a trace keeps each access, for pictures.
    record: bool = False
    #: The most loop iterations in a launch, counted once for all the lanes in lock-step.
    step_budget: int | None = None
    #: True makes every launch do nothing, to show what a program computes without its kernels.
    skips_kernels: bool = False
    #: Set by `watch`. A launch then leaves its prints and warnings in its trace.
    log: Log | None = None
    #: Instances of `Observer`, which lives in a higher layer.
    observers: tuple[Any, ...] = ()
    #: Returns a context in which each launch is typed and run.
    around_launch: Callable[[], AbstractContextManager[None]] = nullcontext
    #: For a simulated clock: called when the host waits, with the awaited event or None.
    on_wait: Callable[[Any], None] | None = None

    @property
    def checks(self) -> frozenset[Check]:
        if isinstance(self.checked, bool):
            return frozenset(_CHECKS if self.checked else ())
        return self.checked


_DEFAULTS = Settings()
_current = ContextVar("emulator_settings", default=_DEFAULTS)
#: Process-wide observers, which see every launch of every thread and context.
standing_observers: list[Any] = []


def current_settings() -> Settings:
    return _current.get()


@contextmanager
def override_settings(**changes: Any) -> Iterator[None]:
    """Change the given fields of the settings for the length of a `with` block."""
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
    outer = current_settings()
    # Under `watch` every check stays on, so that an answer can't hide a bug from its exercise.
    checked = True if outer.log else outer.checks - set(checks or _CHECKS)
    with override_settings(checked=checked, seed=int(seed)):
        yield


@contextmanager
def watch(step_budget: int | None = None, record: bool = False) -> Iterator[Log]:
    """Yield a log of launches and transfers. Checks are on, and prints and warnings are captured.

    A launch whose loops run more than `step_budget` iterations raises StepBudgetError.
    """
    log = Log()
    with override_settings(checked=True, record=record, step_budget=step_budget, log=log):
        yield log


def observers() -> tuple[Any, ...]:
    return (*standing_observers, *current_settings().observers)


def log_copy(direction: Direction, nbytes: int, hidden: bool) -> None:
    if log := current_settings().log:
        log.copies.append(Copy(direction, nbytes, hidden))
