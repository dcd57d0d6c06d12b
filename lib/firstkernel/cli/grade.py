"""Run a folder of submitted notebooks, and write their marks and feedback pages."""

import argparse
import glob
import math
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from firstkernel import course
from firstkernel.grading import saving, sheet
from firstkernel.grading.records import Assignment, Limits
from firstkernel.judging import ChapterId, ExerciseSet
from firstkernel.notebook.writing import Backup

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
    from firstkernel.grading import archives, batch, submissions

    try:
        if not args.folder.exists():
            raise ValueError(f"{args.folder} does not exist. Name the folder of submissions.")
        if args.out.suffix.lower() != ".csv":
            raise ValueError(f"--out must name a .csv file, such as grades.csv, not {args.out}.")
        pages, backup = batch.feedback_folder(args.out), batch.backup_for(args.out)
        _check_writable(args.out)
        assignment = _assignment(args, scratch)
        exercises = assignment.exercises
        outputs = [args.out, pages, backup.home]
        outputs += args.out.parent.glob(f"{glob.escape(args.out.stem)}.*.csv")
        outputs += [args.exercises] if args.exercises else []
        found = submissions.find(args.folder, assignment, {path.resolve() for path in outputs})
        if not found.submissions:
            raise ValueError(f"{args.folder} holds no notebooks (.ipynb).")
    except archives.ArchiveError as error:
        _log(f"firstkernel grade: can't open {args.folder}: {error}.")
        return 2
    except (ValueError, OSError) as error:
        _log(f"firstkernel grade: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    total = len(found.submissions)

    def progress(done: int, row: sheet.SheetRow) -> None:
        scored = row.marks and not row.is_solutions
        score = f"{exercises.points(row.passed):g} of {exercises.points(row.marks):g}"
        result = score if scored else row.notes
        _log(sheet.one_line(f"[{done}/{total}] {row.submission}: {result}", limit=400))

    _log(f"Grading {total}, {args.jobs} at a time. This runs the students' code: no sandbox.")
    outcome = batch.grade_all(
        found.submissions, pages, assignment, backup=backup, jobs=args.jobs, progress=progress
    )
    rows = outcome.rows
    if outcome.stopped:
        _log(f"Stopped. {args.out} was not written.")
        unfinished = args.out.with_suffix(".unfinished.csv")
        if any(row.marks for row in rows) and (
            saved := _save_sheet(sheet.as_csv(rows, exercises), unfinished, replace=False)
        ):
            _log(f"The marks so far are in {saved}.")
        _log_backup(backup)
        return 130
    # A sheet with ungraded rows must not replace an earlier run's marks.
    complete = all(row.graded for row in rows)
    saved = _save_sheet(sheet.as_csv(rows, exercises), args.out, replace=complete, backup=backup)
    if saved:
        _log(f"Wrote {saved}, and the feedback pages in {pages}.")
    if saved and saved != args.out:
        why = "it is open elsewhere or can't be written" if complete else "some rows have no marks"
        _log(f"That is not {args.out}, which was left as it was: {why}.")
    _log_backup(backup)
    _log_problems(rows, found.set_aside)
    return 0 if complete and saved == args.out and all(row.feedback for row in rows) else 1


def _assignment(args: argparse.Namespace, scratch: Path) -> Assignment:
    limits = Limits(args.cell_timeout, args.timeout, args.memory)
    if args.exercises is None:
        exercises = course.exercises()
        return Assignment(exercises, _validate_chapters(args.chapter or [], exercises), limits)
    if args.chapter:
        raise ValueError("--chapter is for the course's exercises. Leave out it or --exercises.")
    return _homework_assignment(args.exercises, limits, scratch)


def _homework_assignment(file: Path, limits: Limits, scratch: Path) -> Assignment:
    from firstkernel.backend import swap
    from firstkernel.homework import handout, loading, verifying
    from firstkernel.homework.task import HomeworkError

    notebook = scratch / f"{file.stem}.ipynb"
    try:
        with swap.installed():
            homework = loading.from_file(file)
            seconds = verifying.verify(homework, _log, handed_out=True).values()
            notebook.write_bytes(handout.notebook(homework))
    except HomeworkError as error:
        raise ValueError(f"nobody was marked: the mistake is in your file. {error}") from None
    limits = replace(
        limits,
        min_check_seconds=max(limits.min_check_seconds, _SLOWDOWN_ALLOWED * max(seconds)),
        notebook_seconds=limits.notebook_seconds + round(_SLOWDOWN_ALLOWED * sum(seconds)),
    )
    return Assignment(homework.exercises(notebook), (homework.title,), limits)


def _save_sheet(
    table: bytes, path: Path, *, replace: bool, backup: Backup | None = None
) -> Path | None:
    """Save the spreadsheet. Failing that, save it in a temporary folder, or else print it."""
    try:
        return saving.save(path, table, replace=replace, backup=backup)
    except OSError as error:
        _log(f"firstkernel grade: can't write {path} ({error.strerror}).")
    with suppress(OSError):
        return saving.save(Path(tempfile.mkdtemp(prefix="firstkernel-marks-"), path.name), table)
    _log("No file can be written, so the spreadsheet follows. Copy it now.")
    print(table.decode("utf-8-sig").replace("\r\n", "\n"), end="", flush=True)
    return None


def _log_backup(backup: Backup) -> None:
    if backup.folder:
        _log(f"The earlier spreadsheet and pages, where they differ, are kept in {backup.folder}.")


def _log_problems(rows: list[sheet.SheetRow], set_aside: list[str]) -> None:
    if unchecked := sum(not row.marks for row in rows):
        _log(f"{unchecked} of {len(rows)} could not be checked: the notes column says why.")
    if without_page := sum(not row.feedback for row in rows):
        _log(f"{without_page} of {len(rows)} have no new page: the notes column says why.")
    solutions = [row.submission for row in rows if row.is_solutions]
    for heading, names in (
        ("The course's own solutions, given no score", solutions),
        ("Taken for nobody's submission, and given no row", set_aside),
    ):
        if names:
            _log(f"{heading}: {', '.join(sheet.one_line(name, limit=400) for name in names)}")


def _validate_chapters(asked: list[int], exercises: ExerciseSet) -> tuple[ChapterId, ...]:
    known = sorted({exercise.chapter for exercise in exercises.items})
    if unknown := set(asked) - set(known):
        raise ValueError(
            f"chapter {min(unknown)} has no exercises. Choose from {known[0]} to {known[-1]}."
        )
    return tuple(sorted(set(asked)))


def _check_writable(path: Path) -> None:
    """Raise ValueError before grading starts if `path` can't be written. Don't change the file."""
    existed = path.exists()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
    except OSError as error:
        raise ValueError(
            f"can't write {path} ({error.strerror}). Close it if a spreadsheet program has it "
            "open, or choose another with --out."
        ) from None
    if not existed:
        path.unlink()


def _positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not 0 < value < math.inf:
            raise argparse.ArgumentTypeError(f"must be more than 0, and is {text}")
        return value

    return number


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _log(text: str) -> None:
    with suppress(OSError):  # A closed terminal or a full log must not stop the grading.
        print(text, file=sys.stderr, flush=True)  # stderr escapes what it can't encode.
