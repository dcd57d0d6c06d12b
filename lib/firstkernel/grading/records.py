"""The grader's inputs and results, as plain data."""

from dataclasses import dataclass, field

from firstkernel.judging import ChapterId, ExerciseSet

SOLUTIONS_NOTE = "this is the course's own solutions notebook, so it has no score"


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
    def passed(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.passed]
