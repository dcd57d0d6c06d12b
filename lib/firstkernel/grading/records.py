"""What grading is given, and what it finds."""

from dataclasses import dataclass, field

from firstkernel.judging import ChapterId, ExerciseSet

SOLUTIONS_NOTE = "this is the course's own solutions notebook, so it has no score"


@dataclass(frozen=True)
class Limits:
    cell_seconds: float = 20
    notebook_seconds: float = 180
    memory_mib: int = 2048
    #: A check takes about a second, and must not fail because a busy machine has a tight limit.
    least_to_check: float = 10


@dataclass(frozen=True)
class Assignment:
    """What is marked. With no `chapters`, each notebook is marked on its own."""

    exercises: ExerciseSet
    chapters: tuple[ChapterId, ...]
    limits: Limits


@dataclass
class Verdict:
    passed: bool
    #: A few words, for the spreadsheet.
    summary: str
    #: The checker's own words, for the student.
    message: str = ""
    #: The cell that defines the answer.
    source: str = ""
    png: bytes | None = None
    #: An attempt that the checker refused, so that `message` holds the reason.
    wrong: bool = False
    #: What went wrong in a hidden case. It goes in the teacher's spreadsheet, and on no page.
    secret: str = ""


@dataclass
class Incident:
    """Something that went wrong, or was left out, in a cell or in the whole file."""

    what: str
    #: Counted from 1, over cells of every kind.
    cell: int | None = None
    #: The cell's source, or the whole of a list that `what` cuts short.
    source: str = ""

    def __str__(self) -> str:
        return self.what if self.cell is None else f"cell {self.cell} {self.what}"


@dataclass(frozen=True)
class Submission:
    """What gets a row: a notebook, or what was sent in place of one."""

    #: The path below the folder, with forward slashes.
    name: str
    #: The source of each code cell by its number, or else why there are none.
    code: dict[int, str] = field(default_factory=dict)
    problem: str = ""
    #: The student's .py files that it imports.
    files: dict[str, bytes] = field(default_factory=dict)
    is_solutions: bool = False
    #: What became of the files that came with it.
    notes: tuple[Incident, ...] = ()


@dataclass
class Grade:
    submission: str
    chapters: tuple[ChapterId, ...] = ()
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    #: False if the grader itself failed, so that the student has no mark rather than a zero.
    graded: bool = True
    #: The course's own solutions are checked, but the score would be nobody's.
    is_solutions: bool = False
    notes: tuple[Incident, ...] = ()

    @property
    def passed(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.passed]
