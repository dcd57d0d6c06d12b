"""Copy the notebooks into a folder, never over a file that you have changed."""

import argparse
import sys
from pathlib import Path

from firstkernel.cli import working_copy
from firstkernel.course import notebooks_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it does not exist")
    parser.add_argument("--solutions", action="store_true", help="also copy the solutions")


def run(args: argparse.Namespace) -> int:
    source, folder = notebooks_folder(), args.folder.expanduser()
    if not any(source.glob("*.ipynb")):
        return _fail(f"there are no notebooks in {source}.\nFix: install firstkernel again.")
    if folder.resolve().is_relative_to(source):
        return _fail(f"{folder} is among the course's own files.\nFix: name a folder elsewhere.")
    if folder.exists() and not folder.is_dir():
        return _fail(f"{folder} is a file.\nFix: name a folder, new or old.")
    try:
        report = working_copy.update(source, folder, solutions=args.solutions)
    except OSError as error:
        return _fail(f"can't fill {folder} ({error}).\nFix: name a folder that you can write to.")

    print(
        f"Notebooks in {folder}: {len(report.added)} files added, {len(report.updated)} updated, "
        f"{len(report.kept)} kept as you changed them."
    )
    for name in report.kept:
        newer = " (the course has a newer one: rename yours and run this again to get it)"
        print(f"  kept {name}{newer if name in report.outdated else ''}")
    return 0


def _fail(message: str) -> int:
    print(f"firstkernel init: {message}", file=sys.stderr)
    return 2
