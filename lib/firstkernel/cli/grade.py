"""`firstkernel grade`: checks the arguments, and runs grading/ and grade_output.py."""

import argparse
import glob
import math
import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from firstkernel.cli import CommandError, assignments
from firstkernel.cli import grade_output as output
from firstkernel.cli.grade_output import log
from firstkernel.grading import archives, batch, mixups, roster, sheet, submissions, tables
from firstkernel.grading.by_hand import HandMarks
from firstkernel.grading.records import Assignment, Grade, Limits, Submission
from firstkernel.homework.task import HomeworkError
from firstkernel.notebook.writing import Backup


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
        pages, by_hand = output.beside(out, "feedback"), output.beside(out, "by-hand.csv")
        backup = Backup(out.parent, output.beside(out, "earlier"))
        assignment = _assignment(args, scratch)
        ours = [
            out,
            pages,
            by_hand,
            output.beside(out, "upload.csv"),
            output.beside(out, "feedback.zip"),
        ]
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
        log(sheet.one_line(f"[{done}/{len(found)}] {grade.submission.label}: {result}", limit=400))

    log(f"Grading {len(found)}, {jobs} at a time. This runs the students' code: no sandbox.")
    grades, stopped = batch.grade_all(
        found, assignment, pages, backup, jobs, progress, hand_marks.apply
    )
    table = sheet.as_csv(grades, exercises, args.due)
    if stopped:
        log(f"Stopped. {out} was not written.")
        unfinished, has_marks = out.with_suffix(".unfinished.csv"), any(g.verdicts for g in grades)
        if has_marks and (saved := output.save_sheet(table, unfinished, backup, replace=False)):
            log(f"The marks so far are in {saved}.")
        output.log_backup(backup)
        return 130
    # A sheet with ungraded rows must not replace an earlier run's marks.
    complete = all(grade.graded for grade in grades)
    saved = output.save_sheet(table, out, backup, replace=complete)
    if saved:
        log(f"Wrote {saved}, and the feedback pages in {pages}.")
    if saved and saved != out:
        why = "it is open elsewhere or can't be written" if complete else "some rows have no marks"
        log(f"That is not {out}, which was left as it was: {why}.")
    output.log_problems(grades, set_aside)
    written = [
        complete and saved == out and all(g.page or g.submission.is_missing for g in grades),
        output.save_hand_marks(by_hand, found, grades, assignment, backup),
        output.save_upload(out, grades, students, assignment, backup),
    ]
    output.log_backup(backup)
    if not all(written):
        return 1
    if args.fail_under and output.report_low_scores(grades, assignment, args.fail_under):
        return 3
    return 0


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


def _assignment(args: argparse.Namespace, scratch: Path) -> Assignment:
    limits = Limits(args.cell_timeout, args.timeout, args.memory)
    if not args.exercises:
        return assignments.of_chapters(args.chapter or (), limits)
    if args.chapter:
        raise CommandError("--chapter is for the course's exercises. Leave out it or --exercises.")
    try:
        return assignments.of_homework(args.exercises, limits, scratch, log)[1]
    except HomeworkError as error:
        raise CommandError(f"nobody was marked: the mistake is in your file. {error}") from None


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
