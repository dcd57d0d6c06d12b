"""Verdicts and hints, and how they show themselves."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from firstkernel.emulator.trace import Trace

if TYPE_CHECKING:
    from firstkernel.pictures.picture import Picture

Status = Literal["passed", "failed", "unsolved"]

_HEADLINES = {"passed": "passed", "failed": "not right yet", "unsolved": "not solved yet"}
_COLORS = {"passed": "#009e73", "failed": "#d55e00", "unsolved": "#999999", "hint": "#0072b2"}


class Mistake(Exception):
    """Raised by a judge: what went wrong, in which case, and what to think about."""

    def __init__(self, *lines: str, trace: Trace | None = None) -> None:
        super().__init__("\n".join(line for line in lines if line))
        self.trace = trace


class NotSolved(Mistake):
    """Raised by a judge when the answer does nothing at all."""


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict on one answer. It is true only if the answer passed."""

    name: str
    status: Status
    message: str
    _trace: Trace | None = None

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def png(self) -> bytes | None:
        """Return the picture of the failing launch, if there is one."""
        picture = self._picture()
        return picture.png if picture else None

    def _picture(self) -> "Picture | None":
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
        return f"{self._headline()}\n{self._body()}"

    def _repr_html_(self) -> str:
        return _panel(self._headline(), self._body(), _COLORS[self.status])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display({"text/plain": repr(self), "text/html": self._repr_html_()}, raw=True)
        if picture := self._picture():
            picture.show()


class Hint(str):
    """A hint, which shows itself as text rather than as a quoted string."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        headline, _, text = self.partition(": ")
        return _panel(headline, text, _COLORS["hint"])


def _panel(headline: str, text: str, color: str) -> str:
    # Inline styles survive in an untrusted notebook, and MathJax leaves a <pre> alone.
    return (
        f'<div style="border-left: 4px solid {color}; padding: 4px 12px; text-align: left">'
        f"<b>{html.escape(headline)}</b>"
        '<pre style="white-space: pre-wrap; word-break: normal; font-family: inherit; '
        f'margin: 4px 0 0 0; line-height: 1.45">{html.escape(text)}</pre></div>'
    )
