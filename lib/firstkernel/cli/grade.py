"""`firstkernel grade`: checks the arguments, runs grading/, and reports what was written."""

import argparse
import glob
import math
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from firstkernel import course
from firstkernel.backend import swap
from firstkernel.cli import CommandError
from firstkernel.grading import archives, batch, mixups, roster, sheet, submissions, tables, upload
from firstkernel.grading.by_hand import HandMarks
from firstkernel.grading.records import Assignment, Grade, Limits, Platform, Submission
from firstkernel.grading.roster import Roster
from firstkernel.homework import handout, loading, verifying
from firstkernel.homework.task import HomeworkError
from firstkernel.notebook.writing import Backup, save, write_atomically

#: A student's right answer may take this many times as long to check as the teacher's.
_SLOWDOWN_ALLOWED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Grading runs the students' code with your permissions. It is no sandbox."
    parser.add_argument(
        "folder",
        type=Path,
        metavar="FOLDER",
        help="a folder or a zip file, searched at every depth",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("grades.csv"),
        metavar="FILE",
        help="the spreadsheet, NAME.csv; pages go in NAME-feedback (default: %(default)s)",
    )
    parser.add_argument(
        "--chapter",
        type=int,
        action="append",
        metavar="N",
        help="mark this chapter's exercises; may be repeated (default: each notebook's own)",
    )
    parser.add_argument(
        "--exercises",
        type=Path,
        metavar="FILE",
        help="mark your own exercises, from the file that `firstkernel handout` was given",
    )
    parser.add_argument(
        "--roster",
        type=Path,
        metavar="FILE",
        help="the class, as a platform's gradebook or a list in CSV; writes NAME-upload.csv",
    )
    parser.add_argument(
        "--column",
        metavar="TITLE",
        help="the roster's assignment that gets the marks (default: the homework's title)",
    )
    parser.add_argument(
        "--attempt",
        choices=["latest", "first", "best"],
        help="which of a student's submissions counts, with a roster (default: latest)",
    )
    parser.add_argument(
        "--due",
        type=_local_time,
        metavar="TIME",
        help='what is later is late, where the download has times: "2027-03-01 23:59"',
    )
    parser.add_argument(
        "--fail-under",
        type=_percentage,
        metavar="PERCENT",
        help="exit with status 3 if any score is lower",
    )
    for flag, kind, default, unit, description in (
        ("--jobs", int, min(_cores(), 8), "N", "notebooks run at once"),
        ("--cell-timeout", float, Limits.cell_seconds, "SECONDS", "time limit for one cell"),
        ("--timeout", float, Limits.notebook_seconds, "SECONDS", "time limit for one notebook"),
        ("--memory", int, Limits.memory_mib, "MIB", "memory limit for one notebook"),
    ):
        description += " (default: %(default)s)"
        parser.add_argument(
            flag, type=_positive(kind), default=default, metavar=unit, help=description
        )


def run(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="handout-") as scratch:
        return _run(args, Path(scratch))


def _run(args: argparse.Namespace, scratch: Path) -> int:
    out, jobs = args.out, args.jobs
    try:
        _check_paths(args.folder, out)
        pages, by_hand = _beside(out, "feedback"), _beside(out, "by-hand.csv")
        backup = Backup(out.parent, _beside(out, "earlier"))
        assignment = _homework(args, scratch) if args.exercises else _course_assignment(args)
        ours = [out, pages, by_hand, _beside(out, "upload.csv"), _beside(out, "feedback.zip")]
        if args.roster and args.roster.resolve() in [path.resolve() for path in ours]:
            raise CommandError(f"grading would replace {args.roster}. Choose another --out.")
        ours += [backup.home, *out.parent.glob(f"{glob.escape(out.stem)}.*.csv")]
        ours += filter(None, [args.exercises, args.roster])
        students = args.roster and roster.read(args.roster, args.column, assignment.exercises.title)
        excluded, attempt = {path.resolve() for path in ours}, args.attempt or "latest"
        found, set_aside = submissions.find(args.folder, assignment, excluded, students, attempt)
        if all(submission.is_missing for submission in found):
            raise CommandError(f"{args.folder} holds no notebooks (.ipynb).")
        mixups.check(found, assignment)
        assignment = _check_roster(args, found, assignment)
        hand_marks = HandMarks(by_hand, found, assignment)
    except archives.ArchiveError as error:
        raise CommandError(f"can't open {args.folder}: {error}.") from None
    except FileNotFoundError as error:
        raise CommandError(f"{error.filename} does not exist.") from None
    except (ValueError, OSError) as error:
        raise CommandError(error) from None
    except KeyboardInterrupt:
        return 130
    exercises = assignment.exercises

    def progress(done: int, grade: Grade) -> None:
        score = f"{grade.score:g} of {exercises.points(grade.verdicts):g}"
        score += f", and {exercises.points(grade.waiting):g} to mark" if grade.waiting else ""
        result = score if grade.verdicts and not grade.is_solutions else sheet.notes(grade)
        _log(sheet.one_line(f"[{done}/{len(found)}] {grade.submission.label}: {result}", limit=400))

    _log(f"Grading {len(found)}, {jobs} at a time. This runs the students' code: no sandbox.")
    grades, stopped = batch.grade_all(
        found, assignment, pages, backup, jobs, progress, hand_marks.apply
    )
    table = sheet.as_csv(grades, exercises, args.due)
    if stopped:
        _log(f"Stopped. {out} was not written.")
        unfinished, has_marks = out.with_suffix(".unfinished.csv"), any(g.verdicts for g in grades)
        if has_marks and (saved := _save_sheet(table, unfinished, backup, replace=False)):
            _log(f"The marks so far are in {saved}.")
        _log_backup(backup)
        return 130
    # A sheet with ungraded rows must not replace an earlier run's marks.
    complete = all(grade.graded for grade in grades)
    saved = _save_sheet(table, out, backup, replace=complete)
    if saved:
        _log(f"Wrote {saved}, and the feedback pages in {pages}.")
    if saved and saved != out:
        why = "it is open elsewhere or can't be written" if complete else "some rows have no marks"
        _log(f"That is not {out}, which was left as it was: {why}.")
    _log_problems(grades, set_aside)
    written = [
        complete and saved == out and all(g.page or g.submission.is_missing for g in grades),
        _save_hand_marks(by_hand, found, grades, assignment, backup),
        _save_upload(out, grades, students, assignment, backup),
    ]
    _log_backup(backup)
    if not all(written):
        return 1
    return 3 if args.fail_under and _report_low_scores(grades, assignment, args.fail_under) else 0


def _beside(out: Path, suffix: str) -> Path:
    return out.with_name(f"{out.stem}-{suffix}")


def _check_roster(
    args: argparse.Namespace, found: list[Submission], assignment: Assignment
) -> Assignment:
    """Check that the roster fits the download, and settle on one assignment for the whole class."""
    if not args.roster:
        if args.column or (args.attempt and not any(each.student for each in found)):
            raise CommandError("--column and --attempt need --roster FILE.")
        return assignment
    matched = [each for each in found if each.student and not each.is_missing]
    if not matched and any(e.sender and e.sender.account.startswith("anon_") for e in found):
        raise CommandError(
            "this download is anonymous, and Canvas imports no marks while an assignment is. "
            "Leave out --roster, and type the marks into SpeedGrader."
        )
    if not matched:
        raise CommandError(
            f"no file is matched to a student of {args.roster}. For {found[-1].name}, "
            f"{found[-1].unmatched or 'nothing was sent'}. Export the roster from this "
            "assignment, or put each student's full name or id in the file's name."
        )
    notebooks = [notebook for each in matched for notebook in (each, *each.alternatives)]
    chapters = assignment.chapters or tuple(sorted({c for n in notebooks for c in n.chapters}))
    if len(chapters) > 1 and not assignment.chapters:
        listed = ", ".join(map(str, chapters))
        raise CommandError(f"the class sent chapters {listed}. Say which count, with --chapter.")
    return replace(assignment, chapters=chapters)


def _save_hand_marks(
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
        _log(f"firstkernel grade: can't update {path} ({error}). Close it, and grade again.")
        return False
    _log_names(f"Kept in {path}, but not used", unused)
    if waiting := sum(len(grade.waiting) for grade in grades):
        _log(f"Written answers to mark: {waiting}. Type their points in {path}, and grade again.")
    return True


def _save_upload(
    out: Path, grades: list[Grade], students: Roster | None, assignment: Assignment, backup: Backup
) -> bool:
    wanted, saved = [], []
    try:
        if students:
            marks = upload.marks(grades, students, assignment.exercises)
            wanted.append(_beside(out, "upload.csv"))
            saved.append(save(wanted[-1], marks.data, backup=backup))
            heading = students.table.header[students.mark_column]
            _log(f'Wrote {saved[-1]}, with "{heading}" for {marks.count} of {len(grades)} rows.')
            most = max(assignment.exercises.points(grade.verdicts) for grade in grades)
            if (maximum := tables.number(students.maximum)) and most and maximum != most:
                _log(f"Its marks are scaled from {most:g} points to the gradebook's {maximum:g}.")
            elif students.platform and not maximum:
                _log(f"The roster gives no maximum, so its marks are out of {most:g}.")
            for remark, names in marks.remarks.items():
                _log_names(remark, names)
            unfinished = [g for g in grades if not (g.is_final or g.submission.is_missing)]
            _log_names("Left out, with no final mark", [g.submission.label for g in unfinished])
        if archive := upload.pages(grades, students, out.parent):
            wanted.append(_beside(out, "feedback.zip"))
            saved.append(save(wanted[-1], archive))
            _log(f"Wrote {saved[-1]}, with the finished pages as the platform takes them back.")
    except OSError as error:
        _log(f"firstkernel grade: can't write the files to upload ({error.strerror}).")
        return False
    used = {grade.submission.sender.platform for grade in grades if grade.submission.sender}
    for platform in sorted(used & {Platform.BLACKBOARD, Platform.GRADESCOPE}):
        _log(f"{platform} takes no pages back in bulk, so send them another way.")
    return saved == wanted


def _report_low_scores(grades: list[Grade], assignment: Assignment, percent: float) -> bool:
    """Return whether any score is too low. An answer that waits for the teacher does not count."""
    low = []
    for grade in grades:
        most = assignment.exercises.points(grade.verdicts.keys() - grade.waiting)
        if grade.is_solutions or not grade.verdicts or 100 * grade.score < percent * most - 1e-9:
            low.append(f"{grade.submission.label} ({sheet.notes(grade)})")
    _log_names(f"Under {percent:g}%", low)
    return bool(low)


def _course_assignment(args: argparse.Namespace) -> Assignment:
    exercises, asked = course.exercises(), set(args.chapter or [])
    known = sorted({exercise.chapter for exercise in exercises.items})
    if unknown := asked - set(known):
        raise CommandError(
            f"chapter {min(unknown)} has no exercises. Choose from {known[0]} to {known[-1]}."
        )
    limits = Limits(args.cell_timeout, args.timeout, args.memory)
    return Assignment(exercises, tuple(sorted(asked)), limits)


def _homework(args: argparse.Namespace, scratch: Path) -> Assignment:
    """Verify the teacher's solutions, and extend the time limits by what checking them took."""
    if args.chapter:
        raise CommandError("--chapter is for the course's exercises. Leave out it or --exercises.")
    notebook = scratch / f"{args.exercises.stem}.ipynb"
    try:
        with swap.installed():
            homework = loading.from_file(args.exercises)
            seconds = verifying.verify(homework, _log, handed_out=True).values()
            notebook.write_bytes(handout.notebook(homework))
    except HomeworkError as error:
        raise CommandError(f"nobody was marked: the mistake is in your file. {error}") from None
    notebook_seconds = args.timeout + round(_SLOWDOWN_ALLOWED * sum(seconds))
    check_seconds = max(Limits.min_check_seconds, _SLOWDOWN_ALLOWED * max(seconds, default=0))
    limits = Limits(args.cell_timeout, notebook_seconds, args.memory, check_seconds)
    return Assignment(homework.exercises(notebook), (homework.title,), limits)


def _save_sheet(table: bytes, path: Path, backup: Backup, *, replace: bool) -> Path | None:
    """Save the spreadsheet. Failing that, save it in a temporary folder, or else print it."""
    try:
        return save(path, table, replace=replace, backup=backup)
    except OSError as error:
        _log(f"firstkernel grade: can't write {path} ({error.strerror}).")
    with suppress(OSError):
        return save(Path(tempfile.mkdtemp(prefix="firstkernel-marks-"), path.name), table)
    _log("No file can be written, so the spreadsheet follows. Copy it now.")
    print(table.decode("utf-8-sig").replace("\r\n", "\n"), end="", flush=True)
    return None


def _log_backup(backup: Backup) -> None:
    if backup.folder:
        _log(f"The earlier spreadsheet and pages, where they differ, are kept in {backup.folder}.")


def _log_problems(grades: list[Grade], set_aside: list[str]) -> None:
    missing = [grade.submission.label for grade in grades if grade.submission.is_missing]
    grades = [grade for grade in grades if not grade.submission.is_missing]
    if unchecked := sum(not grade.verdicts for grade in grades):
        _log(f"{unchecked} of {len(grades)} could not be checked: the notes column says why.")
    if without_page := sum(not grade.page for grade in grades):
        _log(f"{without_page} of {len(grades)} have no new page: the notes column says why.")
    solutions = [grade.submission.name for grade in grades if grade.is_solutions]
    _log_names("The course's own solutions, given no score", solutions)
    _log_names("Taken for nobody's submission, and given no row", set_aside)
    _log_names("Sent nothing", missing)
    for submission in (grade.submission for grade in grades if grade.submission.unmatched):
        _log_names("Given to no student", [f"{submission.name}, as {submission.unmatched}"])


def _log_names(heading: str, names: list[str]) -> None:
    if names:
        _log(f"{heading}: {'; '.join(sheet.one_line(name, limit=1000) for name in names)}")


def _check_paths(folder: Path, out: Path) -> None:
    """Refuse before grading starts if `out` can't be written. An existing file is not changed."""
    if not folder.exists():
        raise CommandError(f"{folder} does not exist. Name the folder of submissions.")
    if out.suffix.lower() != ".csv":
        raise CommandError(f"--out must name a .csv file, such as grades.csv, not {out}.")
    existed = out.exists()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.open("ab").close()
    except OSError as error:
        raise CommandError(
            f"can't write {out} ({error.strerror}). Close it if a spreadsheet program has it "
            "open, or choose another with --out."
        ) from None
    if not existed:
        out.unlink()


def _positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not 0 < value < math.inf:
            raise argparse.ArgumentTypeError(f"must be more than 0, and is {text}")
        return value

    return number


def _percentage(text: str) -> float:
    value = tables.number(text.removesuffix("%"))
    if value is None or value > 100:
        raise argparse.ArgumentTypeError(f"must be from 0 to 100, and is {text}")
    return value


def _local_time(text: str) -> datetime:
    """Read an ISO 8601 time. A date alone means the end of that day."""
    try:
        time = datetime.fromisoformat(text if ":" in text else f"{text} 23:59")
    except ValueError:
        raise argparse.ArgumentTypeError(f'must be like "2027-03-01 23:59", not {text}') from None
    return time.astimezone().replace(tzinfo=None, second=time.second or 59)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _log(text: str) -> None:
    with suppress(OSError):  # A closed terminal or a full log must not stop the grading.
        print(text, file=sys.stderr, flush=True)  # stderr escapes what it can't encode.
