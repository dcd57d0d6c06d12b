"""Keeps the marks that a teacher gives by hand, in a CSV file apart from the grader's own.

A row's `key` has a hash of the student and one of the answer. The first finds the student when a
spreadsheet has garbled the name. The second ties the mark to the answer that it was given for.
"""

import hashlib
from collections import defaultdict
from pathlib import Path

from firstkernel.grading import matching, tables
from firstkernel.grading.records import BY_HAND, Assignment, Grade, Submission, Verdict

_COLUMNS = ["student", "exercise", "points", "out_of", "comment", "answer", "status", "key"]
_REQUIRED = {"student", "exercise", "points"}
_CHANGED = "not used: the answer has changed"
_ABSENT = "not used: not in this run"
_Row = dict[str, str]


class HandMarks:
    """The file's rows. Raises ValueError for one that can't be right."""

    def __init__(self, path: Path, submissions: list[Submission], assignment: Assignment) -> None:
        self._path, self._assignment = path, assignment
        self._points = {item.name: item.points for item in assignment.exercises.items}
        self._has_roster = any(submission.student for submission in submissions)
        self._labels: dict[str, list[str]] = defaultdict(list)
        for submission in submissions:
            for name in _names(submission):
                self._labels[name].append(submission.label)
        self._header, self._delimiter = _COLUMNS, ","
        #: The rows in which anything was typed, each after its student's label, or "".
        self._rows: list[tuple[str, _Row]] = []
        self._as_read: list[list[str]] = []
        if path.exists():
            self._read()

    def _read(self) -> None:
        table = tables.read(self._path, lambda row: set(map(str.casefold, row)) >= _REQUIRED)
        if not table.header:
            raise ValueError(f"{self._path} must have the columns {', '.join(_COLUMNS)}.")
        header = [text.casefold() if text.casefold() in _COLUMNS else text for text in table.header]
        # A column with no heading, or with another's, keeps its cells under a new one.
        header = [
            text if text and text not in header[:n] else f"column {n + 1}"
            for n, text in enumerate(header)
        ]
        self._header = header + [column for column in _COLUMNS if column not in header]
        self._delimiter, self._as_read = table.delimiter, [header, *table.rows.values()]
        typed = set(self._header) - set(_COLUMNS) | {"points", "comment"}
        for number, cells in table.rows.items():
            row = dict.fromkeys(_COLUMNS, "")
            row.update(zip(header, map(tables.unescape, cells), strict=True))
            try:
                if any(row[column] for column in typed):
                    self._rows.append((self._check(row), row))
            except ValueError as error:
                raise ValueError(f"{self._path}, row {number}: {error}") from None

    def _check(self, row: _Row) -> str:
        """Return the label of the row's student, or "" if that student is not in this run."""
        student, name, key = row["student"], row["exercise"], row["key"]
        most = self._points.get(name)
        if most is None:
            if key:  # It is from another homework that had the same --out.
                return ""
            raise ValueError(f"there is no exercise {name!r}. Use its heading in the spreadsheet.")
        points = tables.number(row["points"])
        if row["points"] and (points is None or points > most):
            raise ValueError(f"the points must be from 0 to {most:g}, not {row['points']!r}.")
        is_garbled = key and "?" in student
        names = [student, "" if is_garbled else _normalize(student), key.split("-")[0]]
        labels = next(filter(None, map(self._labels.get, names)), [])
        if not key and (len(labels) > 1 or (self._has_roster and not labels)):
            fits = " and ".join(labels) or "nobody"
            raise ValueError(f"{student!r} matches {fits}. Use the student's id.")
        label = labels[0] if len(labels) == 1 else ""
        for other in self._typed(label, name) if label and row["points"] else []:
            is_same_answer = len({other["key"][-8:], key[-8:]} - {""}) < 2
            if is_same_answer and tables.number(other["points"]) not in (None, points):
                raise ValueError(f"an earlier row also marks {name} for {student}. Keep only one.")
        return label

    def _typed(self, label: str, name: str) -> list[_Row]:
        return [row for owner, row in self._rows if (owner, row["exercise"]) == (label, name)]

    def apply(self, grade: Grade) -> None:
        """Put the teacher's points and comments into the grade."""
        label = grade.submission.label
        if grade.graded and not grade.verdicts:  # The work may have come on paper.
            rows = [row for owner, row in self._rows if owner == label and row["points"]]
            named = {row["exercise"] for row in rows if _is_for(row, Verdict(False, ""))}
            items = self._assignment.exercises.items
            grade.chapters = grade.chapters or tuple({i.chapter for i in items if i.name in named})
            asked = self._assignment.exercises.of_chapters(grade.chapters)
            if named & {item.name for item in asked}:
                grade.verdicts = {item.name: Verdict(False, "not checked") for item in asked}
        for name, verdict in grade.verdicts.items():
            for row in self._typed(label, name):
                if _is_for(row, verdict):
                    verdict.comment = row["comment"] or verdict.comment
                    if (points := tables.number(row["points"])) is not None:
                        verdict.points, verdict.summary = points, BY_HAND
                        verdict.passed = points == self._points[name]

    def merged(self, grades: list[Grade]) -> tuple[bytes | None, list[str]]:
        """Return the file with this run's answers added, and which of its marks were not used.

        The file is None if it needs no change.
        """
        rows, current = [row for _, row in self._rows], []
        for row in rows:
            row["status"] = _ABSENT
        for grade in grades:
            submission = grade.submission
            for name, verdict in grade.verdicts.items():
                typed = self._typed(submission.label, name)
                for row in typed:
                    row["status"] = _CHANGED
                mine = [row for row in typed if _is_for(row, verdict)]
                if verdict.text and not mine:
                    mine = [{"exercise": name, "points": "", "comment": ""}]
                    rows += mine
                for row in mine:
                    row["student"], row["answer"] = submission.label, verdict.text
                    row["out_of"] = f"{self._points[name]:g}"
                    row["status"] = "to mark" if verdict.points is None else ""
                    row["key"] = f"{_student_hash(submission)}-{_answer_hash(verdict)}"
                current += [(submission.label, name)] if mine else []
        unused = [
            f"{row['student']}, {row['exercise']} ({row['status'].removeprefix('not used: ')})"
            for label, row in self._rows
            if row["status"] in (_ABSENT, _CHANGED) and row["exercise"] in self._points
            if (label, row["exercise"]) not in current
        ]
        # One question's answers are marked together.
        order = {name: n for n, name in enumerate(self._points)}
        rows.sort(key=lambda row: (order.get(row["exercise"], -1), row["student"].casefold()))
        cells = [[tables.escape(row.get(column, "")) for column in self._header] for row in rows]
        table = [self._header, *cells]
        is_same = sorted(table) == sorted(self._as_read) or not (rows or self._as_read)
        return None if is_same else tables.as_bytes(table, self._delimiter), unused


def _names(submission: Submission) -> set[str]:
    names = [submission.label, submission.name]
    if student := submission.student:
        names += [student.name, student.id, *student.other_ids]
    return {*names, *map(_normalize, names), _student_hash(submission)} - {""}


def _normalize(name: str) -> str:
    return " ".join(matching.words(name)).lstrip("0")


def _is_for(row: _Row, verdict: Verdict) -> bool:
    return not row["key"] or row["key"].endswith(_answer_hash(verdict))


def _student_hash(submission: Submission) -> str:
    """A platform's account stays the same when a file is sent again, or a roster is added."""
    sender = submission.sender
    name = f"{sender.platform} {sender.account}" if sender else submission.label
    return f"k{_hash(name)}"  # A spreadsheet would take 12e45678 for a number.


def _answer_hash(verdict: Verdict) -> str:
    return _hash(" ".join((verdict.text or verdict.source).split()))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
