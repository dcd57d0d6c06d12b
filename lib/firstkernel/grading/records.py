"""What grading is given, and what it finds."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Limits:
    cell_seconds: float = 20
    notebook_seconds: float = 180
    memory_mib: int = 2048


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


@dataclass
class Incident:
    """Something that went wrong, or was left out, in a cell or in the whole file."""

    what: str
    #: Counted from 1, over cells of every kind.
    cell: int | None = None
    source: str = ""

    def __str__(self) -> str:
        return self.what if self.cell is None else f"cell {self.cell} {self.what}"


@dataclass
class Grade:
    submission: str
    chapters: tuple[int, ...] = ()
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    #: False if the grader itself failed, so that the student has no mark rather than a zero.
    graded: bool = True

    @property
    def score(self) -> int:
        return sum(verdict.passed for verdict in self.verdicts.values())
