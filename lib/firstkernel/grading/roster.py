"""Reads a roster: a learning platform's export of its gradebook, or a plain list of students."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from firstkernel.grading import tables
from firstkernel.grading.records import Platform, Student
from firstkernel.grading.tables import CsvTable

#: What each kind of column is called, in lower case and with only its letters. Best first.
_ID = (
    r"id|(student|user|sis|sisuser|orgdefined|university)?(id|number|no|nr)|sid|idnumber|matri\w+",
    r"(user|login)name|login|(sislogin|net)id|github\w*|identifier",
    r"(student)?e?mail(address)?",
)
_NAME = (
    r"(full|student|students|display|sortable)?name|students?|nom|nombre",
    r"(first|given|fore|vor)names?|first|prénom",
    r"(last|family|sur|nach)name|last|apellidos?",
)
_GROUP = r"group|gruppe|groupe|grupo|gruppo|groep"
_EXPORTED = re.compile(r"(?i)points.?possible|maximum.?grade|max.?points:")
#: The heading of an assignment's column.
_ASSIGNMENT = {
    Platform.CANVAS: re.compile(r"(?P<title>.+) \(\d+\)"),
    Platform.BRIGHTSPACE: re.compile(
        r"(?P<title>.+) Points Grade(?: <Numeric MaxPoints:(?P<most>[\d.,]+).*)?"
    ),
    Platform.BLACKBOARD: re.compile(
        r"(?!.*: up to )(?P<title>.+?)(?: \[[^]:]+: (?P<most>[\d.,]+)[^]]*\])? ?\| ?\d+"
    ),
}


@dataclass
class Roster:
    """A class, and the part of its table that goes back to the platform."""

    #: None for a plain list.
    platform: Platform | None
    table: CsvTable
    students: dict[Student, list[str]]
    #: The columns that the upload keeps, the one for the marks among them.
    kept: list[int]
    mark_column: int
    #: The most that the gradebook gives for this assignment, as it is written there.
    maximum: str = ""
    #: Canvas's row of "Points Possible".
    preamble: list[list[str]] = field(default_factory=list)


def read(path: Path, column: str | None, title: str) -> Roster:
    """Read the roster. The marks are for the assignment called `column`, or else `title`."""
    table = tables.read(path, lambda row: bool(_columns(row, *_ID, *_NAME)))
    header = table.header
    try:
        if grade := _moodle_grade_column(table):
            roster = _moodle(table, grade)
        elif "ID" in header and "Section" in header and header[0] in ("Student", "LastName"):
            roster = _canvas(table, column, title)
        elif "End-of-Line Indicator" in header:
            roster = _gradebook(Platform.BRIGHTSPACE, table, column, title)
        elif any(map(_ASSIGNMENT[Platform.BLACKBOARD].fullmatch, header)):
            roster = _gradebook(Platform.BLACKBOARD, table, column, title)
        elif any(_EXPORTED.search(cell) for row in (header, *table.rows.values()) for cell in row):
            raise ValueError("is a platform's export whose columns were changed. Export it again.")
        else:
            roster = _plain_list(table, column or "score")
        _check(roster.students)
    except ValueError as error:
        raise ValueError(f"{path} {error}") from None
    return roster


def _check(students: Collection[Student]) -> None:
    if not students:
        raise ValueError("lists no students. Give it a column headed name, id or email.")
    ids = [student.id for student in students if student.id]
    if twice := next((each for each in ids if ids.count(each) > 1), None):
        raise ValueError(f"has the id {twice} in two rows. Give each student one row, and one id.")
    if rounded := next((each for each in ids if re.fullmatch(r"\d[.,]\d+E\+\d+", each)), None):
        raise ValueError(f"has the id {rounded}, which a spreadsheet rounded. Download it again.")


def _columns(header: list[str], *patterns: str) -> list[int]:
    words = [re.sub(r"[\W_]", "", heading.casefold()) for heading in header]
    return [n for each in patterns for n, word in enumerate(words) if re.fullmatch(each, word)]


def _student(header: list[str], row: list[str]) -> Student:
    if header:
        full, first, last = ([row[n] for n in _columns(header, each)][:1] for each in _NAME)
        names = first + last if first and last else first + full + last
        # Brightspace puts a # before an id, and pandas a .0 after it.
        ids = [re.sub(r"^#|(?<=\d)\.0$", "", row[n]) for n in _columns(header, *_ID)]
    else:
        ids = [cell for cell in row if re.fullmatch(r"\S*[\d@]\S*", cell)]
        names = [cell for cell in row if cell not in ids]
    main, *others = [*filter(None, ids), ""]
    return Student(" ".join(" ".join(names).split()), main, tuple(filter(None, others)))


def _students(table: CsvTable) -> dict[Student, list[str]]:
    students = {_student(table.header, row): row for row in table.rows.values()}
    return {student: row for student, row in students.items() if student.name or student.id}


def _plain_list(table: CsvTable, column: str) -> Roster:
    students = _students(table)
    if not table.header:
        table.header = ["name", "id"]
        students = {student: [student.name, student.id] for student in students}
    if column not in table.header:
        table.header = [*table.header, column]
        students = {student: [*row, ""] for student, row in students.items()}
    return Roster(None, table, students, list(range(len(table.header))), table.header.index(column))


def _canvas(table: CsvTable, column: str | None, title: str) -> Roster:
    header, section = table.header, table.header.index("Section")
    mark, _ = _assignment(Platform.CANVAS, table, column, title)
    possible = [row for row in table.rows.values() if "Points Possible" in row[0]]
    students = {each: row for each, row in _students(table).items() if row[header.index("ID")]}
    for student in students:
        student.is_test = student.name in ("Student, Test", "Test Student")
    maximum = possible[0][mark] if possible else ""
    kept = [*range(section + 1), mark]
    return Roster(Platform.CANVAS, table, students, kept, mark, maximum, possible)


def _gradebook(platform: Platform, table: CsvTable, column: str | None, title: str) -> Roster:
    mark, maximum = _assignment(platform, table, column, title)
    keys = _columns(table.header, "orgdefinedid|username")
    if not keys:
        raise ValueError(f"has no Username column, which {platform} needs. Export it with one.")
    if platform is Platform.BLACKBOARD:
        keys = sorted(_columns(table.header, *_NAME, *_ID))
    kept = [*keys, mark, *_columns(table.header, "endoflineindicator")]
    return Roster(platform, table, _students(table), kept, mark, maximum)


def _assignment(
    platform: Platform, table: CsvTable, column: str | None, title: str
) -> tuple[int, str]:
    """Return the number of the assignment's column, and the maximum that its heading gives."""
    header = table.header
    found = {n: m for n, text in enumerate(header) if (m := _ASSIGNMENT[platform].fullmatch(text))}
    # Canvas's totals for a grading period end in its name, which may be a year.
    found = {n: m for n, m in found.items() if not re.search(r"(Current|Final) \w+$", m["title"])}
    if not found:
        raise ValueError(f"has no assignment's column. Make one in {platform}, and export again.")
    wanted = (column or title).casefold()
    chosen = [n for n, m in found.items() if wanted in (m[0].casefold(), m["title"].casefold())]
    if len(found) == 1 and not (column or chosen):  # If it has marks, it may be last week's.
        rows = [row for row in table.rows.values() if "Points Possible" not in row[0]]
        chosen = [n for n in found if all(tables.number(row[n]) is None for row in rows)]
    if len(chosen) != 1:
        names = [found[n][0] for n in chosen] or [match["title"] for match in found.values()]
        listed = ", ".join(f'"{name}"' for name in names)
        raise ValueError(f"has these assignments: {listed}. Name the one to mark with --column.")
    return chosen[0], found[chosen[0]].groupdict("").get("most", "")


def _moodle_grade_column(table: CsvTable) -> int | None:
    """Find "Grade" by way of "Last modified (grade)", since Moodle translates its headings."""
    header = [text.casefold() for text in table.header]
    ends = {text.rpartition(" (")[2] for text in header}
    is_numbered = any(re.fullmatch(r"\D{4,}\d+", row[0]) for row in table.rows.values())
    return next(
        (n for n, text in enumerate(header[:-1]) if is_numbered and f"{text})" in ends), None
    )


def _moodle(table: CsvTable, grade: int) -> Roster:
    header, students = table.header, {}
    status = (_columns(header, "status|statut|estado|stato") or [2])[0]
    for row in table.rows.values():
        if not (participant := re.fullmatch(r"\D+(\d+)", row[0])):
            raise ValueError(f"has {row[0]!r} for an identifier. Download the worksheet again.")
        if tables.number(row[grade + 1]) is None:
            raise ValueError(f"has no maximum grade for {row[0]}. Set the grade type to Point.")
        name = row[1] if status > 1 else row[0]  # Blind marking leaves out the names.
        student = Student(name, participant[1], tuple(row[2:status]))
        student.group = "".join(row[n] for n in _columns(header, _GROUP)[:1])
        student.late = "".join(re.findall(r"\d[\w ]* late\b", row[status])[:1])
        students[student] = row
    # What follows the last date is feedback, which an upload would overwrite.
    modified = max(n for n, text in enumerate(header) if text.endswith(")"))
    maximum = next((row[grade + 1] for row in students.values()), "")
    return Roster(Platform.MOODLE, table, students, list(range(modified + 1)), grade, maximum)
