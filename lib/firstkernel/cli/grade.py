"""`firstkernel grade`: checks the arguments, runs grading/, and reports what was written."""

import argparse
import glob
import math
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from firstkernel import course
from firstkernel.backend import swap
from firstkernel.cli import CommandError
from firstkernel.grading import archives, batch, sheet, submissions
from firstkernel.grading.records import Assignment, Grade, Limits
from firstkernel.homework import handout, loading, verifying
from firstkernel.homework.task import HomeworkError
from firstkernel.notebook.writing import Backup, save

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
    out, jobs = args.out, args.jobs
    try:
        _check_paths(args.folder, out)
        pages = out.with_name(f"{out.stem}-feedback")
        backup = Backup(out.parent, out.with_name(f"{out.stem}-earlier"))
        assignment = _homework(args, scratch) if args.exercises else _course_assignment(args)
        ours = [out, pages, backup.home, *out.parent.glob(f"{glob.escape(out.stem)}.*.csv")]
        ours += [args.exercises] if args.exercises else []
        found, set_aside = submissions.find(args.folder, assignment, {p.resolve() for p in ours})
    except archives.ArchiveError as error:
        raise CommandError(f"can't open {args.folder}: {error}.") from None
    except (ValueError, OSError) as error:
        raise CommandError(error) from None
    except KeyboardInterrupt:
        return 130
    if not found:
        raise CommandError(f"{args.folder} holds no notebooks (.ipynb).")
    exercises = assignment.exercises

    def progress(done: int, grade: Grade) -> None:
        score = f"{grade.score:g} of {exercises.points(grade.verdicts):g}"
        result = score if grade.verdicts and not grade.is_solutions else sheet.notes(grade)
        _log(sheet.one_line(f"[{done}/{len(found)}] {grade.submission.name}: {result}", limit=400))

    _log(f"Grading {len(found)}, {jobs} at a time. This runs the students' code: no sandbox.")
    grades, stopped = batch.grade_all(found, assignment, pages, backup, jobs, progress)
    table = sheet.as_csv(grades, exercises)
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
    _log_backup(backup)
    _log_problems(grades, set_aside)
    return 0 if complete and saved == out and all(grade.page for grade in grades) else 1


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
    if unchecked := sum(not grade.verdicts for grade in grades):
        _log(f"{unchecked} of {len(grades)} could not be checked: the notes column says why.")
    if without_page := sum(not grade.page for grade in grades):
        _log(f"{without_page} of {len(grades)} have no new page: the notes column says why.")
    solutions = [grade.submission.name for grade in grades if grade.is_solutions]
    for heading, names in (
        ("The course's own solutions, given no score", solutions),
        ("Taken for nobody's submission, and given no row", set_aside),
    ):
        if names:
            _log(f"{heading}: {', '.join(sheet.one_line(name, limit=400) for name in names)}")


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


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _log(text: str) -> None:
    with suppress(OSError):  # A closed terminal or a full log must not stop the grading.
        print(text, file=sys.stderr, flush=True)  # stderr escapes what it can't encode.
