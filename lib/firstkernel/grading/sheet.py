"""Makes the spreadsheet, with a row for each submission and a column for each exercise."""

from datetime import datetime

from firstkernel.grading import tables
from firstkernel.grading.records import BY_HAND, SOLUTIONS_NOTE, Grade, Submission
from firstkernel.judging import ExerciseSet

_MAX_INCIDENTS = 10


def notes(grade: Grade) -> str:
    """Return the text of the notes column."""
    lines = [one_line(str(each), 160 if each.cell else 1000) for each in grade.incidents]
    if len(lines) > _MAX_INCIDENTS:
        lines[_MAX_INCIDENTS - 1 : -1] = [f"{len(lines) - _MAX_INCIDENTS} more in the feedback"]
    for name, verdict in grade.verdicts.items():
        if not verdict.passed or verdict.summary == BY_HAND:
            why = f"{verdict.summary}: {verdict.reason}" if verdict.reason else verdict.summary
            lines.append(f"{name}: {one_line(why, limit=240)}")
    lines += [one_line(str(note), limit=2000) for note in grade.submission.notes]
    first = [grade.submission.unmatched, SOLUTIONS_NOTE * grade.is_solutions]
    return " | ".join(filter(None, first + lines))


def one_line(text: str, limit: int) -> str:
    """Shorten a text to one line of at most `limit` characters, with no control characters."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def as_csv(grades: list[Grade], exercises: ExerciseSet, due: datetime | None = None) -> bytes:
    chapters = {chapter for grade in grades for chapter in grade.chapters}
    names = [exercise.name for exercise in exercises.of_chapters(chapters)]
    has_students = due or any(grade.submission.student for grade in grades)
    about = ["name", "id", "late", "submitted"] if has_students else []
    rows = [[*about, "submission", "chapter", *names, "score", "out_of", "notes", "feedback"]]
    for grade in grades:
        submission = grade.submission
        points = {name: verdict.points for name, verdict in grade.verdicts.items()}
        points = points or dict.fromkeys(names, 0)
        totals = [None] * 2 if grade.is_solutions else [grade.score, exercises.points(points)]
        has_marks = grade.graded and (grade.verdicts or not submission.is_missing)
        numbers = [*map(points.get, names), *totals]
        before = _about(submission, due) if about else []
        before += [submission.name, " ".join(map(str, grade.chapters))]
        marks = [f"{number:g}" if has_marks and number is not None else "" for number in numbers]
        cells = [*before, *marks, notes(grade), grade.page]
        rows.append([tables.escape(cell.replace("\n", " ")) for cell in cells])
    return tables.as_bytes(rows)


def _about(submission: Submission, due: datetime | None) -> list[str]:
    student, sender = submission.student, submission.sender
    time = sender and sender.time
    late = "late" if sender and (sender.is_late or (time and due and time > due)) else ""
    who = [student.name, student.id, student.late or late] if student else ["", "", late]
    return [*who, f"{time:%Y-%m-%d %H:%M}" if time else ""]
