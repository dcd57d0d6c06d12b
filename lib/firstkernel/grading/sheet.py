"""Writes the spreadsheet: one row a submission, one column an exercise."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from firstkernel.exercises import catalog
from firstkernel.grading.records import Grade, Verdict

_MAX_INCIDENTS = 10
# Where a spreadsheet would see a formula: at the start, or after what some locales split on.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


@dataclass(frozen=True)
class Row:
    """The little that is kept of a grade until all are done."""

    submission: str
    chapters: tuple[int, ...]
    marks: dict[str, int]
    notes: str
    feedback: str
    graded: bool


def summarize(grade: Grade, feedback: str) -> Row:
    notes = [one_line(str(incident)) for incident in grade.incidents]
    if len(notes) > _MAX_INCIDENTS:
        notes[_MAX_INCIDENTS - 1 : -1] = [f"{len(notes) - _MAX_INCIDENTS} more in the feedback"]
    notes += [
        f"{name}: {one_line(_reason(verdict), limit=240)}"
        for name, verdict in grade.verdicts.items()
        if not verdict.passed
    ]
    marks = {name: int(verdict.passed) for name, verdict in grade.verdicts.items()}
    return Row(grade.submission, grade.chapters, marks, " | ".join(notes), feedback, grade.graded)


def _reason(verdict: Verdict) -> str:
    return f"{verdict.summary}: {verdict.message}" if verdict.wrong else verdict.summary


def one_line(text: str, limit: int = 160) -> str:
    """Return the start of a text, without characters that would steer a terminal."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def write(rows: list[Row], path: Path) -> None:
    chapters = {chapter for row in rows for chapter in row.chapters}
    names = [exercise.name for exercise in catalog() if exercise.chapter in chapters]
    # The byte-order mark is what makes Excel read accents as UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        columns = ["submission", "chapter", *names, "score", "out_of", "notes", "feedback"]
        table = csv.DictWriter(file, columns)
        table.writeheader()
        for row in rows:
            marks = row.marks or dict.fromkeys(names, 0)
            marks = {**marks, "score": sum(marks.values()), "out_of": len(marks)}
            texts = {
                "submission": row.submission,
                "chapter": " ".join(map(str, row.chapters)),
                "notes": row.notes,
                "feedback": row.feedback,
            }
            safe = {column: _as_text(text) for column, text in texts.items()}
            table.writerow({**safe, **marks} if row.graded else safe)


def _as_text(text: str) -> str:
    return _FORMULA.sub(r"\1'", re.sub(r"[\x00-\x1f]", " ", text))
