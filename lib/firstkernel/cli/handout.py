"""Make the students' notebook from a file of your own exercises, once your solutions pass."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="your exercises, as NAME.py")
    parser.add_argument(
        "--out", type=Path, metavar="NOTEBOOK", help="default: NAME.ipynb, beside FILE"
    )


def run(args: argparse.Namespace) -> int:
    from firstkernel.backend import swap
    from firstkernel.grading import saving
    from firstkernel.homework import handout, loading, verifying
    from firstkernel.homework.task import HomeworkError

    out = args.out or args.file.parent / f"{args.file.stem}.ipynb"
    if out.suffix != ".ipynb":
        return _fail(f"--out must name a notebook, such as homework.ipynb, not {out}.")
    if out.exists() and not handout.is_untouched(out):
        return _fail(f"{out} holds somebody's work.\nFix: move it, or choose another with --out.")
    try:
        with swap.installed():
            homework = loading.from_file(args.file)
            verifying.verify(homework, print)
            saved = saving.save(out, handout.notebook(homework))
    except HomeworkError as error:
        return _fail(f"no handout was made. {error}")
    except OSError as error:
        return _fail(f"can't write {out} ({error.strerror}).")
    print(f"Wrote {saved}. Give students that notebook, and keep {args.file.name} to yourself.")
    return 0


def _fail(message: str) -> int:
    print(f"firstkernel handout: {message}", file=sys.stderr)
    return 2
