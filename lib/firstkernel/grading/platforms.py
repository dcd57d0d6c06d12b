"""Reads who sent a file, and when, from the name that a learning platform gave it."""

import re
from contextlib import suppress
from datetime import datetime

import dateutil.parser
import yaml

from firstkernel.grading import filenames
from firstkernel.grading.listing import File, Folder
from firstkernel.grading.records import Platform, Sender, Student

GRADESCOPE_METADATA = "submission_metadata.yml"


def _canvas(student_id: str, file_id: str) -> re.Pattern[str]:
    """Canvas writes a name in lower case and leaves out its spaces. It may have `_` and digits."""
    return re.compile(
        r"(?P<attempt>(?:(?P<name>[^A-Z .]*?)_)??(?P<late>(?:LATE|late)_)?"
        rf"(?P<id>{student_id}))_(?:(?P<file>{file_id})_|(?=(?:text|link)\.html$))"
    )


#: Other files are named like this too, as lab_1_2_ana.ipynb is, so it is tried last.
_CANVAS_SHORT_IDS = _canvas(r"[1-9]\d*", r"[1-9]\d*")
_PREFIXES = [
    # Ana Ruiz_501_assignsubmission_file_hw.ipynb, or a folder with that prefix.
    (
        Platform.MOODLE,
        re.compile(r"(?P<attempt>(?P<name>.*?)(?:_(?P<id>\d+))?)_assignsubmission_[a-z]+_?"),
    ),
    # Week 2_aruiz_attempt_2026-03-01-09-30-00_hw.ipynb, and a receipt in .txt.
    (
        Platform.BLACKBOARD,
        re.compile(r"(?P<attempt>(?P<name>.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5}))_?"),
    ),
    # 4711-88 - Ana Ruiz - Mar 1, 2026 930 AM - hw.ipynb, or a folder with that prefix.
    (
        Platform.BRIGHTSPACE,
        re.compile(
            r"(?P<attempt>(?P<id>\d+)-\d+ - (?P<name>.+?) ?- "
            r"(?P<time>(?:(?! - ).)*?\d{4}(?:(?! - ).)*?\d\d(?:\s?[AaPp]\.?[Mm]\.?)?))(?: ?- |$)"
        ),
    ),
    # LATE_anon_aB3xZ_815023_hw.ipynb and ruizana_LATE_4711_815023_hw.ipynb
    (Platform.CANVAS, _canvas(r"anon_[A-Za-z0-9]{5}", r"\d+")),
    (Platform.CANVAS, _canvas(r"[1-9]\d{2,}", r"[1-9]\d{4,}")),
]


def identify(folder: Folder) -> None:
    """Set `sender` and `as_sent` throughout the tree. The outermost prefix on a path counts."""
    senders = {} if folder.sender else _gradescope_senders(folder) or _named_senders(folder)
    for entry in folder.entries:
        name = entry.path.removeprefix(folder.child_path(""))
        entry.sender = senders.get(entry, folder.sender)
        if entry in senders:
            name = name.removeprefix(senders[entry].prefix.removesuffix("/"))
        entry.as_sent = "/".join(filter(None, [folder.as_sent, name]))
        if isinstance(entry, Folder):
            identify(entry)


def _named_senders(folder: Folder) -> dict[File | Folder, Sender]:
    senders, short = {}, {}
    for entry in folder.entries:
        matches = ((platform, prefix.match(entry.name)) for platform, prefix in _PREFIXES)
        if sender := next((_sender(platform, m) for platform, m in matches if m), None):
            senders[entry] = sender
        elif (match := _CANVAS_SHORT_IDS.match(entry.name)) and "." in entry.name:
            short[entry] = _sender(Platform.CANVAS, match)
    # Canvas names every file of a download, and gives each its own number.
    notebooks = [short[entry].prefix for entry in short if filenames.NOTEBOOK.search(entry.name)]
    is_most = 2 * len(senders | short) > len(folder.entries)
    return senders | short if is_most and len(set(notebooks)) == len(notebooks) else senders


def _sender(platform: Platform, match: re.Match[str]) -> Sender:
    part = {"id": "", "late": "", "file": "", "time": ""} | match.groupdict("")
    return Sender(
        platform,
        part["attempt"],
        prefix=match[0] + "/" * (match[0] == match.string),
        students=(Student(part["name"], part["id"]),),
        time=_time(part["time"], platform),
        file_id=int(part["file"] or 0),
        is_late=bool(part["late"]),
    )


def _time(text: str, platform: Platform) -> datetime | None:
    """Return the local time that the text gives, or None if it is not in English."""
    with suppress(ValueError, OverflowError):
        if platform is Platform.BLACKBOARD:
            return datetime.strptime(text, "%Y-%m-%d-%H-%M-%S")
        if platform is Platform.BRIGHTSPACE:  # A file's name has no colon: 930 AM.
            text = re.sub(r"(\d\d?)[_.]?(\d\d)(?=\D*$)", r"\1:\2", text)
        if not re.match(r"\d\d?\W\d\d?\W", text):  # 01-03-2026 may be in January or in March.
            return dateutil.parser.parse(text).astimezone().replace(tzinfo=None, microsecond=0)
    return None


def _gradescope_senders(folder: Folder) -> dict[File | Folder, Sender]:
    """Read Gradescope's export, which has a folder for each submission and a file of senders."""
    named = {entry.name: entry for entry in folder.entries}
    metadata = named.pop(GRADESCOPE_METADATA, None)
    if not (isinstance(metadata, File) and any(name.startswith("submission_") for name in named)):
        return {}
    try:
        # This loader builds only text, lists and dicts, so an id keeps its leading zeros.
        records = yaml.load(metadata.read(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return {
            named[name]: Sender(
                Platform.GRADESCOPE,
                name,
                prefix=f"{name}/",
                students=tuple(map(_submitter, record[":submitters"])),
                time=_time(record.get(":created_at", ""), Platform.GRADESCOPE),
            )
            for name, record in records.items()
            if name in named and record.get(":submitters")
        }
    except (yaml.YAMLError, LookupError, AttributeError, TypeError):
        raise ValueError(f"{metadata.path} is damaged. Export it from Gradescope again.") from None


def _submitter(record: dict[str, str]) -> Student:
    number, email = (record.get(key, "") for key in (":sid", ":email"))
    return Student(record[":name"], number or email, (email,))
