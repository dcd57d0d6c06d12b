"""Stops runaway Python code in a student's answer, with a `sys.settrace` function."""

import dis
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from types import CodeType, FrameType
from typing import Any

from firstkernel.backend.rebinding import is_library
from firstkernel.emulator import Observer, Site, current_settings, override_settings
from firstkernel.judging.clock import AwakeClock

#: Counted rather than timed, so that a slow machine gives the same verdict as a fast one.
MAX_LINES = 300_000
#: Catches a loop of few but slow lines. A right answer needs about a hundredth of this.
MAX_SECONDS = 5.0


class LimitExceeded(BaseException):
    """Not an Exception, so that the answer's own `except Exception` lets it through."""


@contextmanager
def watchdog(should_stop: Callable[[], bool], seconds: float | None = None) -> Iterator[None]:
    """Raise LimitExceeded in the student's code once it has run too long, or `should_stop()`."""
    lines = 0
    clock, max_seconds = AwakeClock(), seconds or MAX_SECONDS

    def exhausted() -> bool:
        return lines > MAX_LINES or should_stop() or clock.seconds() > max_seconds

    def on_call(frame: FrameType, *_: Any) -> Any:
        nonlocal lines
        if is_library(frame.f_globals):
            return None
        lines += 1
        if lines > 2 * MAX_LINES:  # recursion or a generator: a loop would have been stopped
            raise LimitExceeded
        frame.f_trace_opcodes = _has_self_jump(frame.f_code)
        previous = {"line": -1, "opcode": -1}

        def on_step(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal lines
            if event in previous:
                lines += 1
                # Raise at the head of a loop, which lies outside any `try` in its body.
                if frame.f_lasti <= previous[event] and exhausted():
                    raise LimitExceeded
                previous[event] = frame.f_lasti
            return on_step

        return on_step

    # Tracing would make a launch three times as slow, so there an observer watches the clock.
    observers = (*current_settings().observers, _Deadline(lambda: clock.seconds() > max_seconds))
    untraced = partial(_tracing, sys.gettrace())
    with override_settings(observers=observers, around_launch=untraced), _tracing(on_call):
        yield


@contextmanager
def _tracing(function: Any) -> Iterator[None]:
    previous = sys.gettrace()
    sys.settrace(function)
    try:
        yield
    finally:
        sys.settrace(previous)


class _Deadline(Observer):
    """Stops one enormous launch."""

    def __init__(self, has_passed: Callable[[], bool]) -> None:
        self._has_passed = has_passed

    def statement(self, group: Any, site: Site) -> None:
        if self._has_passed():
            raise LimitExceeded


@lru_cache(maxsize=64)
def _has_self_jump(code: CodeType) -> bool:
    """Return True if an instruction jumps to itself, as in `while True: pass`: no line event."""
    steps = dis.get_instructions(code)
    return any(step.opname == "JUMP_BACKWARD" and step.argval == step.offset for step in steps)
