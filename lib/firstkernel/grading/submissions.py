"""Finds the submitted notebooks in a folder, and reads them. Nothing here writes."""

import json
import os
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_BYTES = 100 * 2**20
_CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "node_modules"}
# Browsers and mail programs add a suffix to a type that they don't know.
_NOTEBOOKS = (".ipynb", ".ipynb.json", ".ipynb.txt")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
_EXPORTS = (".py", ".pdf", ".html", ".doc", ".docx")


class UnreadableError(Exception):
    """A submission is not a notebook. The message says why."""


@dataclass(frozen=True)
class Submission:
    #: The path below the folder, with forward slashes.
    name: str
    path: Path


def find(folder: Path, leave_out: Collection[Path] = ()) -> list[Submission]:
    """Return every notebook, and each student's folder or file that should have been one."""
    if folder.is_file():
        return [Submission(_tidy(folder.name), folder)]
    paths = []
    for entry in folder.iterdir():
        if _is_clutter(entry.name) or entry.resolve() in leave_out:
            continue
        if entry.is_dir():
            notebooks = list(_notebooks_below(entry))
            holds_our_output = any(entry.resolve() in path.parents for path in leave_out)
            holds_our_output |= _holds_earlier_feedback(entry)
            paths += notebooks or ([] if holds_our_output else [entry])
        elif entry.name.lower().endswith(_NOTEBOOKS + _ARCHIVES) or _is_lone_export(entry):
            paths.append(entry)
    found = [Submission(_tidy(path.relative_to(folder).as_posix()), path) for path in paths]
    return sorted(found, key=lambda submission: (submission.name.casefold(), submission.path))


def _holds_earlier_feedback(folder: Path) -> bool:
    """Whether a run with another --out left its pages here, or its spreadsheet and pages."""
    return any(
        place.with_name(place.name.removesuffix("-feedback") + ".csv").is_file()
        for place in (folder, *folder.glob("*-feedback"))
        if place.name.endswith("-feedback")
    )


def _notebooks_below(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _is_clutter(name)]
        for name in files:
            if name.lower().endswith(_NOTEBOOKS) and not _is_clutter(name):
                yield Path(parent, name)


def _is_clutter(name: str) -> bool:
    """Checkpoint folders, macOS's ._ files and the like. A hidden notebook still counts."""
    hidden = name.startswith(".") and not name.lower().endswith(_NOTEBOOKS)
    return hidden or name.startswith(("._", ".~")) or name in _CLUTTER


def _is_lone_export(path: Path) -> bool:
    return path.suffix.lower() in _EXPORTS and not path.with_suffix(".ipynb").exists()


def _tidy(name: str) -> str:
    """Join macOS's split accents, and replace bytes that are no text in any encoding."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def read_code(path: Path) -> dict[int, str]:
    """Return the source of each code cell by its number. Outputs and metadata are not read."""
    notebook = _read_json(path)
    try:
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        code = {
            number: "".join(cell.get("source") or cell.get("input") or "")
            for number, cell in enumerate(cells, start=1)
            if cell["cell_type"] == "code"
        }
    except (LookupError, TypeError, AttributeError):
        raise UnreadableError("the file is JSON, but it has no notebook's cells") from None
    return {number: _plain(source) for number, source in code.items() if source.strip()}


def _plain(source: str) -> str:
    text = source.encode(errors="replace").decode().removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip()


def _read_json(path: Path) -> Any:
    try:
        if path.is_dir():
            held = sorted(_tidy(name) for name in os.listdir(path) if not _is_clutter(name))
            raise UnreadableError(
                f"the folder has no notebook (it holds {', '.join(held[:5]) or 'nothing'})"
            )
        if path.name.lower().endswith(_ARCHIVES):
            raise UnreadableError("this is an archive: unpack it and grade again")
        if path.suffix.lower() in _EXPORTS:
            raise UnreadableError(f"this is a {path.suffix} file: ask for the .ipynb")
        if not path.is_file():
            raise UnreadableError("this is a broken link, or no ordinary file")
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableError(f"the file is over {MAX_BYTES >> 20} MiB: clear its outputs")
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"the file can't be opened ({error.strerror})") from None
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # Saved by an old Windows editor.
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(_why_not_json(text, error)) from None


def _why_not_json(text: str, error: Exception) -> str:
    if not text.strip():
        return "the file is empty"
    if "\n<<<<<<< " in text:
        return "the file holds an unresolved git conflict"
    if text.lstrip().startswith("<"):
        return "the file is a web page, not a notebook: ask for the .ipynb itself"
    return f"the file is damaged, or is no notebook ({error})"
