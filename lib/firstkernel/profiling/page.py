"""The pieces of plain text and of HTML from which a report and an estimate are laid out.

The HTML has only inline styles, which JupyterLab keeps in an untrusted notebook. It inherits the
text color, so it suits a dark theme, and a line's costs move below it on a narrow screen.
"""

import html
import textwrap
from typing import NamedTuple

from firstkernel.profiling.words import CostNote

_TEXT_WIDTH = 100
_BORDER = "1px solid rgba(128,128,128,0.25)"
_HIGHLIGHT = "background-color:rgba(230,159,0,0.25)"
_EMPHASIS_STYLES = {
    "plain": "",
    "quiet": "opacity:0.75",
    "marked": f"font-weight:bold;{_HIGHLIGHT}",
}


class SourceRow(NamedTuple):
    """A numbered line of source, and its costs."""

    number: int
    code: str
    notes: list[CostNote]


def wrap(text: str, prefix: str = "") -> str:
    """Wrap text after the prefix, with a hanging indent of the same width."""
    rest = " " * len(prefix)
    return textwrap.fill(
        text, _TEXT_WIDTH, initial_indent=prefix, subsequent_indent=rest, break_on_hyphens=False
    )


def row_text(row: SourceRow, digits: int) -> str:
    """Lay out a line of source, with its costs below it."""
    lines = [f"{row.number:>{digits}}  {row.code}".rstrip()]
    indent = " " * (digits + 4 + len(row.code) - len(row.code.lstrip()))
    for note in row.notes:
        lines.append(f"{indent}{'!' if note.emphasis == 'marked' else '|'} {note.text}")
    return "\n".join(lines)


def tag(name: str, style: str, *contents: str) -> str:
    """Return an HTML element. `contents` must already be escaped."""
    attribute = f' style="{style}"' if style else ""
    return f"<{name}{attribute}>{''.join(contents)}</{name}>"


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def panel(title: str, subtitle: str, *contents: str) -> str:
    """Return the outermost element, with its heading."""
    heading = tag("div", "font-weight:bold;font-size:15px", escape(title))
    heading += tag("div", "opacity:0.75;margin-bottom:6px", escape(subtitle))
    style = "max-width:1100px;font-size:13px;line-height:1.4;text-align:left"
    # MathJax skips these classes, so a $ in the source is not taken for mathematics.
    ignored = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{ignored}" style="{style}">{heading}{"".join(contents)}</div>'


def callout(*contents: str) -> str:
    """Return a highlighted box."""
    style = "margin:6px 0;padding:4px 10px;border-left:4px solid #e69f00"
    return tag("div", f"{style};background-color:rgba(230,159,0,0.12)", *contents)


def _columns(*cells: tuple[str, str], style: str = "") -> str:
    """Put cells side by side, wrapping on a narrow screen. Each is a style and its HTML."""
    columns = [tag("div", *cell) for cell in cells]
    return tag("div", f"display:flex;flex-wrap:wrap;{style}".rstrip(";"), *columns)


def _flexible(pixels: int) -> str:
    """Return the style of a column that starts at this width and grows to fill the row."""
    return f"flex-grow:1;flex-basis:{pixels}px;min-width:0"


def bar(name: str, figure: str, length: float) -> str:
    """Return a row of a bar chart. A `length` of 1 is the full width."""
    filled = tag("div", f"width:{length:.0%};height:12px;margin-top:3px;background-color:#56b4e9")
    cells = ("width:110px", escape(name)), ("width:60px", escape(figure))
    return _columns(*cells, (f"{_flexible(60)};max-width:500px", filled))


def summary(name: str, text: str) -> str:
    return _columns(("width:130px;font-weight:bold", escape(name)), (_flexible(180), escape(text)))


def listing(rows: list[SourceRow]) -> str:
    """Return a function's source, with each line's costs beside it."""
    return tag("div", f"margin:8px 0;border-bottom:{_BORDER}", *map(_row_html, rows))


def _row_html(row: SourceRow) -> str:
    code = "font-family:monospace;white-space:pre-wrap;overflow-wrap:break-word"
    indent = len(row.code) - len(row.code.lstrip())
    # The indentation goes with the number, so a wrapped line continues under its own start.
    number = tag("div", "flex-shrink:0;opacity:0.6", f"{row.number:>3}  {' ' * indent}")
    text = tag("div", "min-width:0", escape(row.code.lstrip()))
    source = tag("div", f"display:flex;{code}", number, text)
    notes = [
        tag("div", "", tag("span", _EMPHASIS_STYLES[note.emphasis], escape(note.text)))
        for note in row.notes
    ]
    cells = (_flexible(380), source), (f"{_flexible(380)};padding-left:24px", "".join(notes))
    return _columns(*cells, style=f"border-top:{_BORDER}")
