"""`firstkernel handout`: verifies a teacher's homework, and writes the students' notebook."""

import argparse
from pathlib import Path

from firstkernel.backend import swap
from firstkernel.cli import CommandError
from firstkernel.homework import handout, loading, verifying
from firstkernel.homework.task import HomeworkError
from firstkernel.notebook import writing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="your exercises, as NAME.py")
    parser.add_argument(
        "--out", type=Path, metavar="NOTEBOOK", help="default: NAME.ipynb, beside FILE"
    )
    parser.add_argument("--exam", action="store_true", help="leave out the checks and the hints")


def run(args: argparse.Namespace) -> None:
    out = args.out or args.file.parent / f"{args.file.stem}.ipynb"
    if out.suffix != ".ipynb":
        raise CommandError(f"--out must name a notebook, such as homework.ipynb, not {out}.")
    if out.exists() and not handout.is_untouched(out):
        raise CommandError(
            f"{out} holds somebody's work.\nFix: move it, or choose another with --out."
        )
    try:
        with swap.installed():
            homework = loading.from_file(args.file)
            verifying.verify(homework, print)
            saved = writing.save(out, handout.notebook(homework, exam=args.exam))
    except HomeworkError as error:
        raise CommandError(f"no handout was made. {error}") from None
    except OSError as error:
        raise CommandError(f"can't write {out} ({error.strerror}).") from None
    print(f"Wrote {saved}. Give students that notebook, and keep {args.file.name} to yourself.")
