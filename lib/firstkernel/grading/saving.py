"""Saves the grader's output, under another name if the file can't or must not be replaced."""

import itertools
import os
from contextlib import suppress
from pathlib import Path

from firstkernel.notebook.writing import Backup, write_atomically


def save(path: Path, data: bytes, *, replace: bool = True, backup: Backup | None = None) -> Path:
    """Write to `path`, or else to NAME.2.csv or the like beside it. Return the path written.

    If the file that it replaces has any line that `data` lacks, that file goes to `backup` first.
    """
    if replace or not os.path.lexists(path):
        with suppress(OSError):
            if backup and path.exists() and _lines(path.read_bytes()) - _lines(data):
                backup.keep(path)
            write_atomically(path, data, make_folders=True)
            return path
    others = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(2))
    other = next(other for other in others if not os.path.lexists(other))
    write_atomically(other, data, make_folders=True)
    return other


def _lines(data: bytes) -> set[bytes]:
    return set(data.splitlines())
