"""Reads a notebook's cells from its bytes, or says why there are none."""

import json
import math
import re
from dataclasses import dataclass

from charset_normalizer import from_bytes

from firstkernel.grading import filenames

MAX_BYTES = 100 * 2**20
_WIDE_ENCODINGS = [f"utf_{bits}{order}" for bits in (16, 32) for order in ("", "_le", "_be")]
#: Latin-1 decodes any bytes, so an unknown encoding garbles some letters and never fails.
_ENCODINGS = ["utf_8", *_WIDE_ENCODINGS, "cp1252", "latin_1"]
_NOTEBOOK_JSON = re.compile(rb'\{.*"(cell_type|nbformat|worksheets)"\s*:', re.DOTALL)


class UnreadableError(Exception):
    """A file is not a notebook. The message says why."""


@dataclass(frozen=True)
class NotebookSources:
    #: The source of each code cell, by its number. Outputs and metadata are not read.
    code: dict[int, str]
    #: The id, if it has one, and the source of each text cell.
    texts: list[tuple[str, str]]
    #: The source of each cell that is not code, by its number.
    prose: dict[int, str]


def to_text(data: bytes, encodings: list[str]) -> str:
    # Detect the encoding from the start alone: sampling the rest can misread valid UTF-8.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=32,
        threshold=math.inf,
        cp_isolation=encodings,
        preemptive_behaviour=False,
    ).best()
    return str(match or "")


def too_large_message(name: str, limit: int) -> str:
    advice = ": clear its outputs" if filenames.NOTEBOOK.search(name) else ""
    return f"the file is over {limit >> 20} MiB{advice}"


def looks_like_notebook(data: bytes) -> bool:
    return bool(_NOTEBOOK_JSON.match(_first_characters(data)))


def _first_characters(data: bytes) -> bytes:
    """Return the first characters, less a byte-order mark and the zeros of a wide encoding."""
    return data[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")


def read(data: bytes) -> NotebookSources:
    if not _first_characters(data).startswith((b"{", b"[", b"null")):
        raise UnreadableError(_describe_non_notebook(data))
    text = to_text(data, _ENCODINGS)
    try:
        notebook = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        if "\n<<<<<<< " in text:
            raise UnreadableError("the file holds an unresolved git conflict") from None
        raise UnreadableError(f"the file is damaged, or is no notebook ({error})") from None
    try:
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        code = {n: _source(cell) for n, cell in enumerate(cells, 1) if cell["cell_type"] == "code"}
        texts = [(str(c.get("id", "")), _source(c)) for c in cells if c["cell_type"] == "markdown"]
        prose = {n: _source(cell) for n, cell in enumerate(cells, 1) if n not in code}
    except (LookupError, TypeError, AttributeError):
        raise UnreadableError("the file is JSON, but it has no notebook's cells") from None
    return NotebookSources({n: source for n, source in code.items() if source}, texts, prose)


def _source(cell: dict) -> str:
    source = "".join(cell.get("source") or cell.get("input") or "")
    text = source.encode(errors="replace").decode().removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip()


def _describe_non_notebook(data: bytes) -> str:
    start = _first_characters(data)
    if not data.strip(b"\xef\xbb\xbf\xfe\xff \t\r\n"):
        return "the file is empty"
    if start.startswith(b"<<<<<<< "):
        return "the file holds an unresolved git conflict"
    if start.startswith(b"<"):
        return "the file is a web page, not a notebook: ask for the .ipynb itself"
    if start.startswith(b"%PDF"):
        return "the file is a PDF, not a notebook: ask for the .ipynb itself"
    return f"the file is damaged, or is no notebook (it begins with {ascii(data[:24])[1:]})"
