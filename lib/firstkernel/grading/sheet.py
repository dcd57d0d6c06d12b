"""Makes the spreadsheet, with a row for each submission and a column for each exercise."""

import csv
import io
import re
from dataclasses import dataclass

from firstkernel.grading.records import SOLUTIONS_NOTE, Grade, Verdict
from firstkernel.judging import ChapterId, ExerciseSet

_MAX_INCIDENTS = 10
# Where a spreadsheet would see a formula: at the start, or after what some locales split on.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


@dataclass(frozen=True)
class SheetRow:
    """The summary of a Grade that stays in memory until the spreadsheet is written."""

    submission: str
    chapters: tuple[ChapterId, ...]
    marks: dict[str, int]
    notes: str
    feedback: str
    graded: bool
    is_solutions: bool

    @property
    def passed(self) -> list[str]:
        return [name for name, mark in self.marks.items() if mark]


def summarize(grade: Grade, feedback: str) -> SheetRow:
    notes = [one_line(str(each), 160 if each.cell else 1000) for each in grade.incidents]
    if len(notes) > _MAX_INCIDENTS:
        notes[_MAX_INCIDENTS - 1 : -1] = [f"{len(notes) - _MAX_INCIDENTS} more in the feedback"]
    notes += [
        f"{name}: {one_line(_reason(verdict), limit=240)}"
        for name, verdict in grade.verdicts.items()
        if not verdict.passed
    ]
    notes += [one_line(str(note), limit=2000) for note in grade.notes]
    return SheetRow(
        grade.submission,
        grade.chapters,
        {name: int(verdict.passed) for name, verdict in grade.verdicts.items()},
        " | ".join([SOLUTIONS_NOTE] * grade.is_solutions + notes),
        feedback,
        grade.graded,
        grade.is_solutions,
    )


def _reason(verdict: Verdict) -> str:
    why = verdict.secret or (verdict.message if verdict.wrong else "")
    return f"{verdict.summary}: {why}" if why else verdict.summary


def one_line(text: str, limit: int = 160) -> str:
    """Shorten a text to one line of at most `limit` characters, with no control characters."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def as_csv(rows: list[SheetRow], exercises: ExerciseSet) -> bytes:
    chapters = {chapter for row in rows for chapter in row.chapters}
    names = [exercise.name for exercise in exercises.of_chapters(chapters)]
    text = io.StringIO()
    columns = ["submission", "chapter", *names, "score", "out_of", "notes", "feedback"]
    table = csv.DictWriter(text, columns)
    table.writeheader()
    for row in rows:
        asked = list(row.marks) or names
        points = {name: exercises.points({name} & set(row.passed)) for name in asked}
        if not row.is_solutions:
            points |= {"score": exercises.points(row.passed), "out_of": exercises.points(asked)}
        texts = {
            "submission": row.submission,
            "chapter": " ".join(map(str, row.chapters)),
            "notes": row.notes,
            "feedback": row.feedback,
        }
        safe = {column: _escape_formulas(text) for column, text in texts.items()}
        numbers = {column: f"{number:g}" for column, number in points.items()}
        table.writerow(safe | numbers if row.graded else safe)
    # The byte-order mark is what makes Excel read accents as UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _escape_formulas(text: str) -> str:
    """Guard against CSV injection, with an apostrophe wherever a formula could start."""
    return _FORMULA.sub(r"\1'", re.sub(r"[\x00-\x1f]", " ", text))
