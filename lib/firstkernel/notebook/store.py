"""What the chapters' cells gave on a real card: a JSON file for each, in recordings/.

Each has its `format`, `card`, `date`, `code` (a fingerprint) and `basis` (the cells that it may
build on), and then either the `output` that a cell printed, or the `unit`, `values` and `machine`
of a measurement. recordings/released/ has those of each release, for the notebooks of that time.
"""

import json
import os
from datetime import date
from pathlib import Path
from typing import Any

FORMAT = 1
FOLDER = Path(__file__).with_name("recordings")
#: Names the folder to which a run on a GPU writes new recordings.
RECORD_VARIABLE = "FIRSTKERNEL_RECORD_RESULTS"
WITHHELD = "The recording is of different code, so it is not shown."
EDITED = "It, or a cell that it builds on, has been edited."

Entry = dict[str, Any]


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.json"))


def read(name: str) -> Entry | None:
    path = FOLDER / f"{name}.json"
    return json.loads(path.read_bytes()) if path.is_file() else None


def closest(name: str, code: str | None) -> tuple[Entry | None, str]:
    """The recording of this name that is nearest to `code`, and why it is not of `code`, or ""."""
    releases = sorted(FOLDER.glob("released/*.json"), reverse=True)
    entries = [read(name), *(json.loads(path.read_bytes()).get(name) for path in releases)]
    judged = [(entry, _objections(entry, code)) for entry in entries if entry]
    entry, objections = min(judged, key=lambda pair: len(pair[1]), default=(None, []))
    return entry, next(iter(objections), "")


def _objections(entry: Entry, code: str | None) -> list[str]:
    if code is None:
        return ["Outside a notebook, edits can't be seen."]
    if entry.get("code") == code:
        return []
    if "basis" in entry and hasattr(code, "objections"):
        return code.objections(entry["basis"])
    return [EDITED]


def is_recording() -> bool:
    return bool(os.environ.get(RECORD_VARIABLE))


def write(name: str, card: str, code: str | None, **result: Any) -> None:
    entry = {"format": FORMAT, "card": card, "date": str(date.today()), "code": code, **result}
    save(Path(os.environ[RECORD_VARIABLE], f"{name}.json"), entry)


def save(path: Path, content: Entry) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
    path.write_text(text, encoding="utf-8", newline="\n")
