"""Verdicts and hints, and how they show themselves."""

import html
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from firstkernel.emulator import Trace
from firstkernel.notebook import history

if TYPE_CHECKING:
    from firstkernel.pictures.picture import Picture

Status = Literal["passed", "failed", "unsolved"]
#: Makes a picture that says more than the trace's would.
Draw = Callable[[], "Picture"]

_HEADLINES = {"passed": "passed", "failed": "not right yet", "unsolved": "not solved yet"}
_COLORS = {"passed": "#009e73", "failed": "#d55e00", "unsolved": "#999999", "hint": "#0072b2"}

#: A cell shows only its last value. These are the verdicts and hints that it has not yet shown,
#: each with the number of cells that had run when it was made.
_unshown: list[tuple[int, "Result | Hint"]] = []


class Mistake(Exception):
    """Raised by a judge: what went wrong, in which case, and what to think about."""

    def __init__(
        self, *lines: str, trace: Trace | None = None, draw: Draw | None = None, secret: str = ""
    ) -> None:
        """`secret` is for the teacher alone: what went wrong in a hidden case."""
        super().__init__("\n".join(line for line in lines if line))
        self.trace, self.draw, self.secret = trace, draw, secret


class NotSolved(Mistake):
    """Raised by a judge when the answer does nothing at all."""


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict on one answer. It is true only if the answer passed."""

    name: str
    status: Status
    message: str
    _trace: Trace | None = None
    _draw: Draw | None = None
    _secret: str = ""

    def __post_init__(self) -> None:
        _made(self)

    @property
    def passed(self) -> bool:
        _shown(self)  # or at least put to use
        return self.status == "passed"

    def png(self) -> bytes | None:
        """Return the picture of the failing launch, if there is one."""
        picture = self._picture()
        return picture.png if picture else None

    def _picture(self) -> "Picture | None":
        if self._draw:
            return self._draw()
        if self._trace is None or not self._trace.accesses:
            return None
        from firstkernel.pictures import draw_trace

        return draw_trace(self._trace)

    def _headline(self) -> str:
        return f"{self.name}: {_HEADLINES[self.status]}."

    def _body(self) -> str:
        offer = "" if self.passed else f'\nFor a hint, run exercise("{self.name}").hint()'
        return self.message + offer

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        _shown(self)
        return f"{self._headline()}\n{self._body()}"

    def _repr_html_(self) -> str:
        return _panel(self._headline(), self._body(), _COLORS[self.status])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        _show_earlier(self)
        display({"text/plain": repr(self), "text/html": self._repr_html_()}, raw=True)
        if picture := self._picture():
            picture.show()


class Hint(str):
    """A hint, which shows itself as text rather than as a quoted string."""

    def __init__(self, text: str) -> None:
        _made(self)
        _show_earlier(self)

    def __repr__(self) -> str:
        _shown(self)
        return super().__str__()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        headline, _, text = self.partition(": ")
        return _panel(headline, text, _COLORS["hint"])


def _made(item: Result | Hint) -> None:
    if cell := len(history.cells):
        _unshown[:] = [*(pair for pair in _unshown if pair[0] == cell), (cell, item)]


def _shown(item: Result | Hint) -> None:
    _unshown[:] = [pair for pair in _unshown if pair[1] is not item]


def _show_earlier(item: Result | Hint) -> None:
    """Show what `item` would hide, such as a verdict on the line above a hint."""
    items = [each for cell, each in _unshown if cell == len(history.cells)]
    position = next((at for at, each in enumerate(items) if each is item), 0)
    for earlier in items[:position]:
        _shown(earlier)
        sys.modules["IPython.display"].display(earlier)


def _panel(headline: str, text: str, color: str) -> str:
    # Inline styles survive in an untrusted notebook, and MathJax leaves a <pre> alone.
    return (
        f'<div style="border-left: 4px solid {color}; padding: 4px 12px; text-align: left">'
        f"<b>{html.escape(headline)}</b>"
        '<pre style="white-space: pre-wrap; word-break: normal; font-family: inherit; '
        f'margin: 4px 0 0 0; line-height: 1.45">{html.escape(text)}</pre></div>'
    )
