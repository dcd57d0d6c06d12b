"""Recordings: what the chapters' cells gave on a real card, for readers who have none.

`runs_here` records a cell's text and `measure` a function's figures, and both look up and save
through this module. A recording is the file recordings/NAME.HASH.json, where HASH is the code's
fingerprint. Recording edited code therefore adds a file, and an older notebook still finds its own.
"""

import json
import os
from datetime import date
from pathlib import Path
from typing import Any, TypedDict

from firstkernel import backend
from firstkernel.errors import CudaError
from firstkernel.notebook.fingerprint import Fingerprint
from firstkernel.notebook.writing import write_atomically

FORMAT = 1
FOLDER = Path(__file__).with_name("recordings")
#: The environment variable that names the folder to which a run on a GPU saves recordings.
RECORD_VARIABLE = "FIRSTKERNEL_RECORD_RESULTS"
WITHHELD = "The recording is of different code, so it is not shown."
EDITED = "It, or a cell that it builds on, has been edited."


class CellRecording(TypedDict, total=False):
    """The contents of one recording's file."""

    format: int
    card: str
    date: str
    #: The digest of the code's fingerprint, and its `Fingerprint.basis` in the chapter.
    code: str
    basis: dict[str, str]
    #: Orders the recordings of one name. The highest is of the installed chapter's code.
    revision: int
    #: The payload is either the lines that the cell printed, or the three fields of its figures.
    output: list[str]
    unit: str
    values: dict[str, Any]
    machine: dict[str, Any]


def names() -> list[str]:
    return sorted({path.name.partition(".")[0] for path in FOLDER.glob("*.json")})


def recordings(name: str) -> list[CellRecording]:
    """Return the recordings of this name, newest first."""
    # The pattern also matches NAME.json, which is what 0.1.0 wrote.
    found = [json.loads(path.read_bytes()) for path in sorted(FOLDER.glob(f"{name}.*json"))]
    return sorted(found, key=lambda recording: -recording.get("revision", 0))


def find(name: str, code: Fingerprint | None) -> tuple[CellRecording | None, str]:
    """Return the recording with the hash of `code`, or else the one with the fewest mismatches.

    With it comes why it must not be shown as the code's result, worded for the reader, or "".
    Among equals the newest wins. Outside a notebook there is no `code`, so all are equal.
    """
    candidates = recordings(name)
    if not candidates:
        return None, "There is no recording of it."
    candidates = [each for each in candidates if each["format"] <= FORMAT]
    if not candidates:
        return None, "Its recording needs a newer firstkernel."
    if code is None:
        return candidates[0], "Outside a notebook, edits can't be seen."
    for recording in candidates:
        if recording["code"] == code.digest:
            return recording, ""

    def mismatches(recording: CellRecording) -> list[str]:
        return code.mismatches(recording["basis"]) if "basis" in recording else [EDITED]

    closest = min(candidates, key=lambda recording: len(mismatches(recording)))
    return closest, next(iter(mismatches(closest)), "")


def should_record(name: str) -> bool:
    """Return whether this run was asked to record. Raise if it was, and has no GPU."""
    asked = bool(os.environ.get(RECORD_VARIABLE))
    if asked and not backend.on_gpu():
        raise CudaError(
            f"{name} can't be recorded without a GPU.\n"
            f"Fix: record on a machine that has one, or unset {RECORD_VARIABLE}."
        )
    return asked


def record(name: str, code: Fingerprint, card: str, payload: CellRecording) -> None:
    """Save the newest recording of this name, replacing only an earlier one of the same code."""
    recording = CellRecording(
        format=FORMAT, card=card, date=str(date.today()), code=code.digest, revision=1
    )
    recording.update(payload)
    for earlier in recordings(name):
        if earlier["code"] != code.digest:
            recording["revision"] = max(recording["revision"], earlier.get("revision", 0) + 1)
        elif "basis" in earlier:  # It lists the cells of older notebooks that share this code.
            recording["basis"] = earlier["basis"]
    write(path_of(name, code, Path(os.environ[RECORD_VARIABLE])), recording)


def path_of(name: str, code: Fingerprint, folder: Path) -> Path:
    return folder / f"{name}.{code.digest}.json"


def write(path: Path, recording: CellRecording) -> None:
    text = json.dumps(recording, indent=1, ensure_ascii=False) + "\n"
    write_atomically(path, text.encode(), make_folders=True)
