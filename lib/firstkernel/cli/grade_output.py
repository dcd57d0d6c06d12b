"""Saves the results of `firstkernel grade`, and tells the teacher what needs attention."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from firstkernel.grading import sheet, tables, upload
from firstkernel.grading.by_hand import HandMarks
from firstkernel.grading.records import Assignment, Grade, Platform, Submission
from firstkernel.grading.roster import Roster
from firstkernel.notebook.writing import Backup, save, write_atomically


def beside(out: Path, suffix: str) -> Path:
    return out.with_name(f"{out.stem}-{suffix}")


def save_sheet(table: bytes, path: Path, backup: Backup, *, replace: bool) -> Path | None:
    """Save the spreadsheet. Failing that, save it in a temporary folder, or else print it."""
    try:
        return save(path, table, replace=replace, backup=backup)
    except OSError as error:
        log(f"firstkernel grade: can't write {path} ({error.strerror}).")
    with suppress(OSError):
        return save(Path(tempfile.mkdtemp(prefix="firstkernel-marks-"), path.name), table)
    log("No file can be written, so the spreadsheet follows. Copy it now.")
    print(table.decode("utf-8-sig").replace("\r\n", "\n"), end="", flush=True)
    return None


def save_hand_marks(
    path: Path, found: list[Submission], grades: list[Grade], assignment: Assignment, backup: Backup
) -> bool:
    try:
        # Read it again, since the teacher may have typed in it during the run.
        data, unused = HandMarks(path, found, assignment).merged(grades)
        if data and path.exists():
            backup.keep(path)
        if data:
            write_atomically(path, data)
    except (ValueError, OSError) as error:
        log(f"firstkernel grade: can't update {path} ({error}). Close it, and grade again.")
        return False
    _log_names(f"Kept in {path}, but not used", unused)
    if waiting := sum(len(grade.waiting) for grade in grades):
        log(f"Written answers to mark: {waiting}. Type their points in {path}, and grade again.")
    return True


def save_upload(
    out: Path, grades: list[Grade], students: Roster | None, assignment: Assignment, backup: Backup
) -> bool:
    wanted, saved = [], []
    try:
        if students:
            marks = upload.marks(grades, students, assignment.exercises)
            wanted.append(beside(out, "upload.csv"))
            saved.append(save(wanted[-1], marks.data, backup=backup))
            heading = students.table.header[students.mark_column]
            log(f'Wrote {saved[-1]}, with "{heading}" for {marks.count} of {len(grades)} rows.')
            most = max(assignment.exercises.points(grade.verdicts) for grade in grades)
            if (maximum := tables.number(students.maximum)) and most and maximum != most:
                log(f"Its marks are scaled from {most:g} points to the gradebook's {maximum:g}.")
            elif students.platform and not maximum:
                log(f"The roster gives no maximum, so its marks are out of {most:g}.")
            for remark, names in marks.remarks.items():
                _log_names(remark, names)
            unfinished = [g for g in grades if not (g.is_final or g.submission.is_missing)]
            _log_names("Left out, with no final mark", [g.submission.label for g in unfinished])
        if archive := upload.pages(grades, students, out.parent):
            wanted.append(beside(out, "feedback.zip"))
            saved.append(save(wanted[-1], archive))
            log(f"Wrote {saved[-1]}, with the finished pages as the platform takes them back.")
    except OSError as error:
        log(f"firstkernel grade: can't write the files to upload ({error.strerror}).")
        return False
    used = {grade.submission.sender.platform for grade in grades if grade.submission.sender}
    for platform in sorted(used & {Platform.BLACKBOARD, Platform.GRADESCOPE}):
        log(f"{platform} takes no pages back in bulk, so send them another way.")
    return saved == wanted


def report_low_scores(grades: list[Grade], assignment: Assignment, percent: float) -> bool:
    """Return whether any score is too low. An answer that waits for the teacher does not count."""
    low = []
    for grade in grades:
        most = assignment.exercises.points(grade.verdicts.keys() - grade.waiting)
        if grade.is_solutions or not grade.verdicts or 100 * grade.score < percent * most - 1e-9:
            # Students read this log, and the spreadsheet's notes may describe a hidden case.
            failed = [f"{n}: {v.summary}" for n, v in grade.verdicts.items() if not v.passed]
            low.append(f"{grade.submission.label} ({', '.join(failed) or sheet.notes(grade)})")
    _log_names(f"Under {percent:g}%", low)
    return bool(low)


def log_backup(backup: Backup) -> None:
    if backup.folder:
        log(f"The earlier files, where they differ, are kept in {backup.folder}.")


def log_problems(grades: list[Grade], set_aside: list[str]) -> None:
    missing = [grade.submission.label for grade in grades if grade.submission.is_missing]
    grades = [grade for grade in grades if not grade.submission.is_missing]
    if unchecked := sum(not grade.verdicts for grade in grades):
        log(f"{unchecked} of {len(grades)} could not be checked: the notes column says why.")
    if without_page := sum(not grade.page for grade in grades):
        log(f"{without_page} of {len(grades)} have no new page: the notes column says why.")
    solutions = [grade.submission.name for grade in grades if grade.is_solutions]
    _log_names("The course's own solutions, given no score", solutions)
    _log_names("Taken for nobody's submission, and given no row", set_aside)
    _log_names("Sent nothing", missing)
    for submission in (grade.submission for grade in grades if grade.submission.unmatched):
        _log_names("Given to no student", [f"{submission.name}, as {submission.unmatched}"])


def _log_names(heading: str, names: list[str]) -> None:
    if names:
        log(f"{heading}: {'; '.join(sheet.one_line(name, limit=1000) for name in names)}")


def log(text: str) -> None:
    with suppress(OSError):  # A closed terminal or a full log must not stop the grading.
        print(text, file=sys.stderr, flush=True)  # stderr escapes what it can't encode.
