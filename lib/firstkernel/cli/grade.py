"""Run a folder of submitted notebooks, and write their marks and feedback pages."""

import argparse
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

from firstkernel.grading.records import Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Grading runs the students' code with your permissions. It is no sandbox."
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="searched at every depth")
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
    for flag, kind, default, unit, meaning in (
        ("--jobs", int, min(_cores(), 8), "N", "notebooks run at once"),
        ("--cell-timeout", float, Limits.cell_seconds, "SECONDS", "time limit for one cell"),
        ("--timeout", float, Limits.notebook_seconds, "SECONDS", "time limit for one notebook"),
        ("--memory", int, Limits.memory_mib, "MIB", "memory limit for one notebook"),
    ):
        meaning += " (default: %(default)s)"
        parser.add_argument(flag, type=_positive(kind), default=default, metavar=unit, help=meaning)


def run(args: argparse.Namespace) -> int:
    from firstkernel.grading import batch, sheet, submissions

    try:
        chapters = _chapters(args.chapter or [])
        if not args.folder.exists():
            raise ValueError(f"{args.folder} does not exist. Name the folder of submissions.")
        if args.folder.suffix.lower() == ".zip" and args.folder.is_file():
            raise ValueError(f"{args.folder} is an archive. Unpack it, and name the folder.")
        if args.out.suffix.lower() != ".csv":
            raise ValueError(f"--out must name a .csv file, such as grades.csv, not {args.out}.")
        pages = batch.feedback_folder(args.out)
        found = submissions.find(args.folder, {args.out.resolve(), pages.resolve()})
        if not found:
            raise ValueError(f"{args.folder} holds no notebooks (.ipynb).")
        _try_writing(args.out)
    except (ValueError, OSError) as error:
        _say(f"firstkernel grade: {error}")
        return 2

    def progress(done: int, row: sheet.Row) -> None:
        result = f"{sum(row.marks.values())} of {len(row.marks)}" if row.marks else row.notes
        _say(sheet.one_line(f"[{done}/{len(found)}] {row.submission}: {result}", limit=400))

    _say(f"Grading {len(found)}, {args.jobs} at a time. This runs the students' code: no sandbox.")
    limits = Limits(args.cell_timeout, args.timeout, args.memory)
    try:
        rows = batch.grade_all(
            found, args.out, chapters=chapters, limits=limits, jobs=args.jobs, progress=progress
        )
    except KeyboardInterrupt:
        _say(f"Stopped. {args.out} was not written.")
        return 130
    except OSError as error:
        _say(f"firstkernel grade: can't write {error.filename}: {error.strerror}.")
        return 1
    _say(f"Wrote {args.out}, and a page for each submission in {pages}.")
    if unchecked := sum(not row.marks for row in rows):
        _say(f"{unchecked} of {len(rows)} could not be checked: the notes column says why.")
    return 0 if all(row.graded for row in rows) else 1


def _chapters(asked: list[int]) -> tuple[int, ...]:
    from firstkernel.exercises import catalog

    known = sorted({exercise.chapter for exercise in catalog()})
    if unknown := set(asked) - set(known):
        raise ValueError(
            f"chapter {min(unknown)} has no exercises. Choose from {known[0]} to {known[-1]}."
        )
    return tuple(sorted(set(asked)))


def _try_writing(path: Path) -> None:
    """Find out now, rather than after the last notebook, and leave earlier marks as they are."""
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


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # stderr, which can write any name in any console.
