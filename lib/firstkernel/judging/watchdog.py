"""Stops a student's Python code that would never stop by itself."""

import dis
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from firstkernel.backend.rebinding import is_library
from firstkernel.judging.clock import AwakeClock

#: Counted rather than timed, so that a slow machine gives the same verdict as a fast one.
MOST_LINES = 300_000
#: For the loop whose few lines are each slow. A right answer needs a hundredth of this.
MOST_SECONDS = 5.0

_RUNTIME = "firstkernel.emulator.runtime"


class OverBudget(BaseException):
    """Not an Exception, so that the answer's own `except Exception` lets it through."""


@contextmanager
def watchdog(spent: Callable[[], bool], seconds: float | None = None) -> Iterator[None]:
    """Raise OverBudget in the student's code once it has run too long, or `spent()` is true."""
    lines = 0
    clock, most_seconds = AwakeClock(), seconds or MOST_SECONDS

    def exhausted() -> bool:
        return lines > MOST_LINES or spent() or clock.seconds() > most_seconds

    def on_call(frame: FrameType, *_: Any) -> Any:
        nonlocal lines
        if is_library(frame.f_globals):
            if frame.f_globals["__name__"].startswith(_RUNTIME) and clock.seconds() > most_seconds:
                raise OverBudget  # one enormous launch
            return None
        lines += 1
        if lines > 2 * MOST_LINES:  # recursion or a generator: a loop would have been stopped
            raise OverBudget
        frame.f_trace_opcodes = _jumps_on_the_spot(frame.f_code)
        previous = {"line": -1, "opcode": -1}

        def on_step(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal lines
            if event in previous:
                lines += 1
                # Raise at the head of a loop, which lies outside any `try` in its body.
                if frame.f_lasti <= previous[event] and exhausted():
                    raise OverBudget
                previous[event] = frame.f_lasti
            return on_step

        return on_step

    debugger = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(debugger)


@lru_cache(maxsize=64)
def _jumps_on_the_spot(code: CodeType) -> bool:
    """`while True: pass` is one instruction that jumps to itself, and so starts no new line."""
    steps = dis.get_instructions(code)
    return any(step.opname == "JUMP_BACKWARD" and step.argval == step.offset for step in steps)
