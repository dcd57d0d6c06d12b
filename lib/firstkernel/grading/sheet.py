"""Makes the spreadsheet, with a row for each submission and a column for each exercise."""

import csv
import io
import re

from firstkernel.grading.records import SOLUTIONS_NOTE, Grade
from firstkernel.judging import ExerciseSet

_MAX_INCIDENTS = 10
# Where a spreadsheet would see a formula: at the start, or after what some locales split on.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def notes(grade: Grade) -> str:
    """Return the text of the notes column."""
    lines = [one_line(str(each), 160 if each.cell else 1000) for each in grade.incidents]
    if len(lines) > _MAX_INCIDENTS:
        lines[_MAX_INCIDENTS - 1 : -1] = [f"{len(lines) - _MAX_INCIDENTS} more in the feedback"]
    for name, verdict in grade.verdicts.items():
        if not verdict.passed:
            why = f"{verdict.summary}: {verdict.reason}" if verdict.reason else verdict.summary
            lines.append(f"{name}: {one_line(why, limit=240)}")
    lines += [one_line(str(note), limit=2000) for note in grade.submission.notes]
    return " | ".join([SOLUTIONS_NOTE] * grade.is_solutions + lines)


def one_line(text: str, limit: int) -> str:
    """Shorten a text to one line of at most `limit` characters, with no control characters."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def as_csv(grades: list[Grade], exercises: ExerciseSet) -> bytes:
    chapters = {chapter for grade in grades for chapter in grade.chapters}
    names = [exercise.name for exercise in exercises.of_chapters(chapters)]
    text = io.StringIO()
    columns = ["submission", "chapter", *names, "score", "out_of", "notes", "feedback"]
    table = csv.DictWriter(text, columns)
    table.writeheader()
    for grade in grades:
        asked = list(grade.verdicts) or names
        points = {name: verdict.points for name, verdict in grade.verdicts.items()}
        points = points or dict.fromkeys(asked, 0)
        if not grade.is_solutions:
            points |= {"score": grade.score, "out_of": exercises.points(asked)}
        texts = {
            "submission": grade.submission.name,
            "chapter": " ".join(map(str, grade.chapters)),
            "notes": notes(grade),
            "feedback": grade.page,
        }
        safe = {column: _escape_formulas(text) for column, text in texts.items()}
        numbers = {column: f"{number:g}" for column, number in points.items() if number is not None}
        table.writerow(safe | numbers if grade.graded else safe)
    # The byte-order mark is what makes Excel read accents as UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _escape_formulas(text: str) -> str:
    """Guard against CSV injection, with an apostrophe wherever a formula could start."""
    return _FORMULA.sub(r"\1'", re.sub(r"[\x00-\x1f]", " ", text))
