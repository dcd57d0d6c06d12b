"""Makes what goes back to a learning platform: its table with the marks, and a zip of the pages."""

import codecs
import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from firstkernel.grading import tables
from firstkernel.grading.records import Grade, Platform
from firstkernel.grading.roster import Roster
from firstkernel.judging import ExerciseSet


@dataclass
class MarksUpload:
    data: bytes = b""
    count: int = 0
    #: What the teacher should know before uploading: the students' labels, under headings.
    remarks: dict[str, list[str]] = field(default_factory=dict)


def marks(grades: list[Grade], roster: Roster, exercises: ExerciseSet) -> MarksUpload:
    """Fill in the roster, with no other assignment's column and no row that has no final mark.

    An empty cell would erase a mark, and an old value could replace a newer one.
    """
    upload, column, platform = MarksUpload(), roster.mark_column, roster.platform
    # The other platforms read commas and points, whatever a spreadsheet made of their export.
    keeps_format = platform in (None, Platform.CANVAS)
    delimiter = roster.table.delimiter if keeps_format else ","
    if platform and delimiter != ";":
        delimiter = ","
    has_comma = keeps_format and ("," in roster.maximum if platform else delimiter == ";")
    maximum = tables.number(roster.maximum)
    by_student = {grade.submission.student: grade for grade in grades if grade.is_final}
    rows = list(roster.preamble)
    for student, row in roster.students.items():
        grade, held = by_student.get(student), row[column]
        if grade and held.upper() == "EX":
            upload.remarks.setdefault("Excused, and left so", []).append(student.label)
        elif grade:
            scale = maximum / exercises.points(grade.verdicts) if maximum else 1
            mark = round(grade.score * scale, 2)
            if tables.number(held) not in (None, mark):
                change = f"{student.label} from {held} to {mark:g}"
                upload.remarks.setdefault("It changes these marks", []).append(change)
            text = f"{mark:g}".replace(".", ",") if has_comma else f"{mark:g}"
            rows.append([*row[:column], text, *row[column + 1 :]])
            upload.count += 1
        elif platform is None:  # Nothing imports a plain list, so it stays whole.
            rows.append(row)
    header = roster.table.header
    cells = [[_escape(row[n], header[n]) for n in roster.kept] for row in rows]
    table = [[header[n] for n in roster.kept], *cells]
    upload.data = tables.as_bytes(table, delimiter, quote_all=platform is Platform.BLACKBOARD)
    if platform is Platform.BRIGHTSPACE:  # Its own export has none, and its first column is a key.
        upload.data = upload.data.removeprefix(codecs.BOM_UTF8)
    return upload


def _escape(cell: str, heading: str) -> str:
    """Keep a cell as text, unless it is harmless and the platform reads it."""
    is_key = heading == "Username" and re.fullmatch(r"[\w.@+-]+", cell)
    return cell if is_key or re.fullmatch(r"-[\d.,]*", cell) else tables.escape(cell)


def pages(grades: list[Grade], roster: Roster | None, folder: Path) -> bytes | None:
    """Pack the finished pages, named for their platform. Return None if it takes none back."""
    named = [(name, grade) for grade in grades if (name := _page_name(grade, roster))]
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, grade in dict(named).items():
            if grade.page and grade.graded and not (grade.waiting or grade.submission.unmatched):
                page = (folder / grade.page).read_bytes()
                archive.writestr(zipfile.ZipInfo(name), page, zipfile.ZIP_DEFLATED)
    return data.getvalue() if named else None


def _page_name(grade: Grade, roster: Roster | None) -> str:
    sender, student = grade.submission.sender, grade.submission.student
    if student and roster and roster.platform is Platform.MOODLE:
        person = student
    elif student and sender and sender.platform is Platform.MOODLE:
        person = sender.students[0]  # Without a roster, that number could be a group's.
    elif sender and (sender.file_id or sender.platform is Platform.BRIGHTSPACE):
        return f"{sender.prefix}feedback.html"
    else:
        return ""
    # Moodle splits the folder's name on `_`, and takes the second part for the participant.
    name = re.sub(r'[_/\\:*?"<>|]', " ", person.name)
    return f"{name}_{person.id}_assignsubmission_file_/feedback.html"
