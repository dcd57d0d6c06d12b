"""The exceptions that judges raise, and the results and hints that a notebook displays."""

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
#: Returns a picture to show in place of the trace's.
Draw = Callable[[], "Picture"]

_HEADLINES = {"passed": "passed", "failed": "not right yet", "unsolved": "not solved yet"}
_COLORS = {"passed": "#009e73", "failed": "#d55e00", "unsolved": "#999999", "hint": "#0072b2"}

#: A cell displays only its last value, which would hide an earlier result or hint. These are the
#: ones not displayed yet, each with the number of cells that had run when it was created.
_pending: list[tuple[int, "Result | Hint"]] = []


class Mistake(Exception):
    """Raised by a judge for a wrong answer. Its lines give the case, the fault and advice."""

    def __init__(
        self, *lines: str, trace: Trace | None = None, draw: Draw | None = None, secret: str = ""
    ) -> None:
        """`secret` is for the teacher alone: what went wrong in a hidden case."""
        super().__init__("\n".join(line for line in lines if line))
        self.trace, self.draw, self.secret = trace, draw, secret
        #: The fraction of the exercise's points that the answer earns all the same.
        self.credit = 0.0


class OverBudget(Mistake):
    """Raised by a judge when the results are right, but cost too much."""


class NotSolved(Mistake):
    """Raised by a judge when the answer does nothing at all."""


class Unwritten(NotSolved):
    """The answer raised NotImplementedError, so it is unsolved even if it has other code."""


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict on one answer. It is true only if the answer passed."""

    name: str
    status: Status
    message: str
    _trace: Trace | None = None
    _draw: Draw | None = None
    _secret: str = ""
    #: The fraction of the exercise's points that the answer earns.
    _credit: float = 0

    def __post_init__(self) -> None:
        _add_pending(self)

    @property
    def passed(self) -> bool:
        _drop_pending(self)  # the caller is using it, so it need not be displayed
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
        _drop_pending(self)
        return f"{self._headline()}\n{self._body()}"

    def _repr_html_(self) -> str:
        return _panel(self._headline(), self._body(), _COLORS[self.status])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        _display_earlier(self)
        display({"text/plain": repr(self), "text/html": self._repr_html_()}, raw=True)
        if picture := self._picture():
            picture.show()


class Hint(str):
    """A hint, which is displayed as text rather than as a quoted string."""

    def __init__(self, text: str) -> None:
        _add_pending(self)
        _display_earlier(self)

    def __repr__(self) -> str:
        _drop_pending(self)
        return super().__str__()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        headline, _, text = self.partition(": ")
        return _panel(headline, text, _COLORS["hint"])


def _add_pending(item: Result | Hint) -> None:
    if cell := len(history.cells):
        _pending[:] = [*(pair for pair in _pending if pair[0] == cell), (cell, item)]


def _drop_pending(item: Result | Hint) -> None:
    _pending[:] = [pair for pair in _pending if pair[1] is not item]


def _display_earlier(item: Result | Hint) -> None:
    """Display what this cell created before `item`, such as a result on the line above a hint."""
    items = [each for cell, each in _pending if cell == len(history.cells)]
    position = next((at for at, each in enumerate(items) if each is item), 0)
    for earlier in items[:position]:
        _drop_pending(earlier)
        sys.modules["IPython.display"].display(earlier)


def _panel(headline: str, text: str, color: str) -> str:
    # Inline styles survive in an untrusted notebook, and MathJax leaves a <pre> alone.
    return (
        f'<div style="border-left: 4px solid {color}; padding: 4px 12px; text-align: left">'
        f"<b>{html.escape(headline)}</b>"
        '<pre style="white-space: pre-wrap; word-break: normal; font-family: inherit; '
        f'margin: 4px 0 0 0; line-height: 1.45">{html.escape(text)}</pre></div>'
    )
