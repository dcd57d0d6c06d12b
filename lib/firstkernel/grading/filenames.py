"""Tells from a file's name what it is, and which student sent it."""

import re

from firstkernel.course.working_copy import MANIFEST

# Browsers and mail programs number a second copy, and add a suffix to a type that they don't know.
NOTEBOOK = re.compile(r"(?i)\.ipynb( ?\(\d+\)|\.\d+)?(\.txt|\.json|\.icloud)?$")
ZIP = re.compile(r"(?i)\.zip( ?\(\d+\))?$")
ARCHIVE = re.compile(ZIP.pattern + r"|\.(7z|rar|tar|tgz|(tar|ipynb)\.(gz|bz2|xz|zst))$")
#: Formats that are zip files internally, and are not unpacked.
DOCUMENT = re.compile(r"(?i)\.((doc|xls|ppt)[xm]|od[tsp]|pages|numbers|key|epub|npz|pth?|whl)$")
_CLUTTER = re.compile(
    r"__MACOSX|__pycache__|site-packages|node_modules|(?i:thumbs\.db|desktop\.ini)|Icon\r"
    r"|(\._|\.~|~\$).*|.*Zone\.Identifier"
)
_PLATFORM_PREFIXES = [
    # Moodle: Ana Ruiz_4711_assignsubmission_file_hw.ipynb, or a folder with that prefix.
    re.compile(r"(.+?)_assignsubmission_[a-z]+_?"),
    # Blackboard: Week 2_aruiz_attempt_2026-03-01-09-30-00_hw.ipynb, and a receipt in .txt.
    re.compile(r"(.+?_attempt_\d{4}(?:-\d\d){5})_?"),
    # Canvas: ruizana_LATE_4711_815023_hw.ipynb. The numbers are the student's and the file's.
    re.compile(r"([^\W_A-Z]+_(?:LATE_|late_)?\d{3,})_(?:\d{5,}_|(?=(?:text|link)\.html$))"),
]


def split_sender(name: str) -> tuple[str, str]:
    """Return the student whom a learning platform's prefix names, or "", and the name as sent."""
    for prefix in _PLATFORM_PREFIXES:
        if match := prefix.match(name):
            return match[1], name[match.end() :]
    return "", name


def is_clutter(name: str) -> bool:
    """Return whether to ignore a name, such as .ipynb_checkpoints. Keep hidden notebooks."""
    is_work = bool(NOTEBOOK.search(name) or ARCHIVE.search(name) or split_sender(name)[0])
    is_work = is_work or name.endswith(".icloud") or name.startswith(". ")
    hidden = name.startswith(".") and not is_work and name != MANIFEST
    return hidden or bool(_CLUTTER.fullmatch(name))
