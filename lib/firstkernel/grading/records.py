"""The grader's inputs and results, as plain data."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from firstkernel.judging import ChapterId, ExerciseSet

SOLUTIONS_NOTE = "this is the course's own solutions notebook, so it has no score"
BY_HAND = "marked by hand"


class Platform(StrEnum):
    BLACKBOARD = "Blackboard"
    BRIGHTSPACE = "Brightspace"
    CANVAS = "Canvas"
    GRADESCOPE = "Gradescope"
    MOODLE = "Moodle"


@dataclass(eq=False)
class Student:
    """A student, as a roster or a platform gives one. The name or the id may be empty."""

    name: str
    id: str = ""
    #: Usernames, email addresses and the like.
    other_ids: tuple[str, ...] = ()
    #: From Moodle's worksheet: the group that submits as one, and how late it was.
    group: str = ""
    late: str = ""
    #: Canvas's Test Student, who is not missed.
    is_test: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.name and self.id else self.name or self.id


@dataclass(frozen=True)
class Sender:
    """What a platform says about one file or folder of its download."""

    platform: Platform
    #: The part of its name that all the files of one attempt share.
    attempt: str
    #: All that the platform put before the student's own name for the file.
    prefix: str
    #: Several, for a group on Gradescope.
    students: tuple[Student, ...]
    time: datetime | None = None
    #: Canvas numbers the files in the order of their arrival.
    file_id: int = 0
    is_late: bool = False

    @property
    def account(self) -> str:
        return self.students[0].id or self.students[0].name


@dataclass(frozen=True)
class Limits:
    cell_seconds: float = 20
    notebook_seconds: float = 180
    memory_mib: int = 2048
    #: The least time that a check gets, however low `cell_seconds` is. One takes about a second.
    min_check_seconds: float = 10


@dataclass(frozen=True)
class Assignment:
    """What to mark. With no `chapters`, each notebook is marked on the chapters that it holds."""

    exercises: ExerciseSet
    chapters: tuple[ChapterId, ...]
    limits: Limits


@dataclass
class Verdict:
    passed: bool
    #: A few words, for the spreadsheet.
    summary: str
    #: The checker's message, for the student.
    message: str = ""
    #: The cell that defines the answer.
    source: str = ""
    png: bytes | None = None
    #: Why it failed, for the teacher's spreadsheet only: it may describe a hidden case.
    reason: str = ""
    #: What it earns. None for a written answer that the teacher has yet to mark.
    points: float | None = 0
    #: The text of a written answer.
    text: str = ""
    #: The teacher's comment, for the student.
    comment: str = ""


@dataclass
class Incident:
    """Something that went wrong, or was left out, in a cell or in the whole file."""

    description: str
    #: Counted from 1, over cells of every kind.
    cell: int | None = None
    #: The cell's source, or the full list of files that `description` abbreviates.
    source: str = ""

    def __str__(self) -> str:
        return self.description if self.cell is None else f"cell {self.cell} {self.description}"


@dataclass
class Submission:
    """The input for one row of the spreadsheet: a notebook, or what was sent in place of one."""

    #: The path relative to the graded folder, with forward slashes.
    name: str
    #: The source of each code cell by its number, or else why there are none.
    code: dict[int, str] = field(default_factory=dict)
    problem: str = ""
    #: The student's .py files that it imports.
    files: dict[str, bytes] = field(default_factory=dict)
    is_solutions: bool = False
    #: Notes on the other files that came with it.
    notes: list[Incident] = field(default_factory=list)
    chapters: tuple[ChapterId, ...] = ()
    sender: Sender | None = None
    #: With a roster: whose it is, or else why it is nobody's, which is for the teacher alone.
    student: Student | None = None
    unmatched: str = ""
    #: The student's other notebooks that are run too. The best counts, for each chapter.
    alternatives: list["Submission"] = field(default_factory=list)
    #: The student's own text cells, by their numbers.
    prose: dict[int, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.student.label if self.student else self.name

    @property
    def is_missing(self) -> bool:
        """A student on the roster sent nothing."""
        return not self.name


@dataclass
class Grade:
    submission: Submission
    chapters: tuple[ChapterId, ...] = ()
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    #: False if the grader itself failed, so that the student has no mark rather than a zero.
    graded: bool = True
    #: The path of its feedback page relative to the spreadsheet, once that is written.
    page: str = ""

    @property
    def is_solutions(self) -> bool:
        """The course's solutions notebook is checked, but gets no score."""
        return self.graded and self.submission.is_solutions

    @property
    def score(self) -> float:
        return round(sum(verdict.points or 0 for verdict in self.verdicts.values()), 9)

    @property
    def waiting(self) -> list[str]:
        """The written answers that the teacher has yet to mark."""
        return [name for name, verdict in self.verdicts.items() if verdict.points is None]

    @property
    def is_final(self) -> bool:
        """Whether its score may go into a gradebook."""
        return self.graded and bool(self.verdicts) and not (self.is_solutions or self.waiting)

    @property
    def passed(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.passed]
