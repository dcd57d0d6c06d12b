"""`firstkernel run`: runs a script as Python would, with the emulator in place of numba.cuda."""

import argparse
import atexit
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from firstkernel import emulator
from firstkernel.backend import swap
from firstkernel.cli import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile", action="store_true", help="at the end, print what each kernel's lines cost"
    )
    # One list, so that everything after the script goes to the script, even `--` and `--help`.
    parser.add_argument(
        "command", nargs=argparse.PARSER, metavar="SCRIPT", help="the script, and its arguments"
    )


def run(args: argparse.Namespace) -> None:
    script = Path(args.command[0])
    if script.suffix == ".ipynb":
        raise CommandError(f"{script} is a notebook.\nFix: begin it with `%load_ext firstkernel`.")
    try:
        source = script.read_bytes()
    except OSError as error:
        raise CommandError(
            f"can't read {script}: {error.strerror}.\nFix: name a Python file."
        ) from None
    swap.install()
    sys.argv = args.command
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    if args.profile:
        _profile_until_exit()
    _run_as_main(source, os.path.abspath(script))


def _profile_until_exit() -> None:
    from firstkernel.profiling import Profiler

    emulator.standing_observers.append(profiler := Profiler())
    emulator_folder = Path(emulator.__file__).parent

    @atexit.register
    def report() -> None:
        reports = profiler.reports()
        texts = [
            repr(report)
            for report in reports
            if not any(emulator_folder in Path(line.site.filename).parents for line in report.lines)
        ]
        if len(texts) < len(reports):
            texts.append(
                "cuda.reduce has no profile: the emulator's kernels for it are not Numba's."
            )
        print("\n" + ("\n\n".join(texts) or "No kernel was launched, so there is no profile."))


def _run_as_main(source: bytes, filename: str) -> None:
    """Run a script as `__main__`. Unlike with runpy, it stays so for threads and exit handlers."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, main.__loader__ = filename, SourceFileLoader("__main__", filename)
    vars(main)["__builtins__"] = builtins
    try:
        exec(compile(source, filename, "exec", dont_inherit=True), vars(main))
    except BaseException as uncaught:
        # Let Python set the exit status as usual, but show only the script's frames.
        show, frames = sys.excepthook, uncaught.__traceback__ and uncaught.__traceback__.tb_next
        sys.excepthook = lambda kind, error, _: show(kind, error.with_traceback(frames), frames)
        raise
