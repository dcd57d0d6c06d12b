"""Parses the prefix with which a learning platform marks a file's name with its sender."""

import re

_PREFIXES = [
    # Moodle: Ana Ruiz_4711_assignsubmission_file_hw.ipynb, or a folder with that prefix.
    re.compile(r"(.+?)_assignsubmission_[a-z]+_?"),
    # Blackboard: Week 2_aruiz_attempt_2026-03-01-09-30-00_hw.ipynb, and a receipt in .txt.
    re.compile(r"(.+?_attempt_\d{4}(?:-\d\d){5})_?"),
    # Canvas: ruizana_LATE_4711_815023_hw.ipynb. The numbers are the student's and the file's.
    re.compile(r"([^\W_A-Z]+_(?:LATE_|late_)?\d{3,})_(?:\d{5,}_|(?=(?:text|link)\.html$))"),
]


def sender(name: str) -> str:
    """Return the part of the name that all of one student's files share, if it has one."""
    match = _match(name)
    return match[1] if match else ""


def as_sent(name: str) -> str:
    """Return the name without the platform's prefix."""
    match = _match(name)
    return name[match.end() :] if match else name


def _match(name: str) -> re.Match[str] | None:
    return next(filter(None, (prefix.match(name) for prefix in _PREFIXES)), None)
