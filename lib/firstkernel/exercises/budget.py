"""Stops a student's Python code that would never stop by itself."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from firstkernel.exercises.substitution import is_library

#: Counted rather than timed, so that a slow machine gives the same verdict as a fast one.
MOST_LINES = 300_000
#: For the loop whose few lines are each slow. A right answer needs a hundredth of this.
MOST_SECONDS = 5.0


class OverBudget(BaseException):
    """Not an Exception, so that the answer's own `except Exception` lets it through."""


@contextmanager
def budget(spent: Callable[[], bool]) -> Iterator[None]:
    """Raise OverBudget in the student's code once it has run too long, or `spent()` is true."""
    lines = 0
    deadline = time.monotonic() + MOST_SECONDS

    def exhausted() -> bool:
        return lines > MOST_LINES or spent() or time.monotonic() > deadline

    def on_call(frame: FrameType, *_: Any) -> Any:
        if is_library(frame.f_globals):
            return None
        if exhausted():
            raise OverBudget
        previous = -1

        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal lines, previous
            if event == "line":
                lines += 1
                # Raise at the head of a loop, which lies outside any `try` in its body.
                if frame.f_lasti <= previous and exhausted():
                    raise OverBudget
                previous = frame.f_lasti
            return on_line

        return on_line

    debugger = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(debugger)
