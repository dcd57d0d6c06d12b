"""Lays a report out, as plain text and as HTML.

The HTML has only inline styles, which JupyterLab keeps in an untrusted notebook. It takes the
page's own colors, so it suits a dark theme, and a line's costs move below it on a narrow screen.
"""

import html
import textwrap
from typing import NamedTuple

from firstkernel.profiling.words import Note

TEXT_WIDTH = 100
_RULE = "1px solid rgba(128,128,128,0.25)"
_TINT = "background-color:rgba(230,159,0,0.25)"
_LOOKS = {"plain": "", "quiet": "opacity:0.75", "marked": f"font-weight:bold;{_TINT}"}


class Row(NamedTuple):
    number: int
    code: str
    notes: list[Note]


class Page(NamedTuple):
    title: str
    subtitle: str
    advice: list[tuple[str, str]]
    #: The kernel's rows, and those of each device function.
    listings: list[list[Row]]
    totals: dict[str, str]


def wrap(text: str, first: str = "") -> str:
    rest = " " * len(first)
    return textwrap.fill(
        text, TEXT_WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def row_text(row: Row, digits: int) -> str:
    lines = [f"{row.number:>{digits}}  {row.code}".rstrip()]
    indent = " " * (digits + 4 + len(row.code) - len(row.code.lstrip()))
    lines += [f"{indent}{'!' if note.look == 'marked' else '|'} {note.text}" for note in row.notes]
    return "\n".join(lines)


def as_text(page: Page) -> str:
    digits = max((len(str(row.number)) for rows in page.listings for row in rows), default=1)
    parts = [f"{wrap(page.title)}\n{wrap(page.subtitle)}"]
    parts += ["\n".join(row_text(row, digits) for row in rows) for rows in page.listings]
    parts.append("\n".join(wrap(text, f"{name + ':':<15}") for name, text in page.totals.items()))
    if page.advice:
        items = [wrap(" ".join(item), f"{n}. ") for n, item in enumerate(page.advice, 1)]
        parts.append("\n".join(["To change first:", *items]))
    return "\n\n".join(filter(None, parts))


def tag(name: str, style: str, *contents: str) -> str:
    """An element. Its contents are HTML already."""
    attribute = f' style="{style}"' if style else ""
    return f"<{name}{attribute}>{''.join(contents)}</{name}>"


def escape(words: str) -> str:
    return html.escape(words, quote=False)


def panel(title: str, subtitle: str, *contents: str) -> str:
    """MathJax leaves alone what has these classes, so a $ in the source stays one."""
    heading = tag("div", "font-weight:bold;font-size:15px", escape(title))
    heading += tag("div", "opacity:0.75;margin-bottom:6px", escape(subtitle))
    style = "max-width:1100px;font-size:13px;line-height:1.4;text-align:left"
    ignored = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{ignored}" style="{style}">{heading}{"".join(contents)}</div>'


def callout(*contents: str) -> str:
    style = "margin:6px 0;padding:4px 10px;border-left:4px solid #e69f00"
    return tag("div", f"{style};background-color:rgba(230,159,0,0.12)", *contents)


def columns(*cells: tuple[str, str], style: str = "") -> str:
    """Side by side where there is room. Each cell is its style and its HTML."""
    return tag(
        "div",
        f"display:flex;flex-wrap:wrap;{style}".rstrip(";"),
        *(tag("div", *cell) for cell in cells),
    )


def share(pixels: int) -> str:
    return f"flex-grow:1;flex-basis:{pixels}px;min-width:0"


def bar(name: str, figure: str, length: float) -> str:
    """A labelled bar. A `length` of 1 fills its room."""
    ink = tag("div", f"width:{length:.0%};height:12px;margin-top:3px;background-color:#56b4e9")
    cells = ("width:110px", escape(name)), ("width:60px", escape(figure))
    return columns(*cells, (f"{share(60)};max-width:500px", ink))


def as_html(page: Page) -> str:
    advice = [callout(escape(cause), " ", tag("b", "", escape(fix))) for cause, fix in page.advice]
    listings = [
        tag("div", f"margin:8px 0;border-bottom:{_RULE}", *map(_row_html, rows))
        for rows in page.listings
    ]
    totals = [
        columns(("width:130px;font-weight:bold", escape(name)), (share(180), escape(words)))
        for name, words in page.totals.items()
    ]
    return panel(page.title, page.subtitle, *advice, *listings, *totals)


def _row_html(row: Row) -> str:
    code = "font-family:monospace;white-space:pre-wrap;overflow-wrap:break-word"
    indent = len(row.code) - len(row.code.lstrip())
    # A line that wraps goes on under its own start, not at the margin.
    source = tag(
        "div",
        f"display:flex;{code}",
        tag("div", "flex-shrink:0;opacity:0.6", f"{row.number:>3}  {' ' * indent}"),
        tag("div", "min-width:0", escape(row.code.lstrip())),
    )
    notes = [
        tag("div", "", tag("span", _LOOKS[note.look], escape(note.text))) for note in row.notes
    ]
    cells = (share(380), source), (f"{share(380)};padding-left:24px", "".join(notes))
    return columns(*cells, style=f"border-top:{_RULE}")
