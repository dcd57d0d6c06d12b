"""The `firstkernel` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import sys
from importlib import import_module

from firstkernel import __version__

_COMMANDS = {
    "init": "Copy the notebooks into a folder, never over a file that you have changed.",
    "doctor": "Report the back end, try a real launch, and name the fix for what is wrong.",
    "grade": "Run a folder of submitted notebooks, and write their marks and feedback pages.",
    "handout": "Make the students' notebook from a file of your own exercises, once your "
    "solutions pass.",
    "autograder": "Make a Gradescope autograder for your own exercises, or for a chapter's.",
    "measure": "Run the chapters' timing cells on this machine's GPU, and save the figures in a "
    "file.",
    "calibrate": "Measure this machine's GPU for `estimate`, and save its constants in a file.",
    "run": "Run a Python script with numba.cuda as the emulator, on a machine with or without a "
    "GPU.",
}


class CommandError(Exception):
    """A subcommand can't do what was asked. `main` prints the message and exits with status 2."""


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    chosen = next((word for word in argv if word in _COMMANDS), None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may not fit the console's code
    parser = argparse.ArgumentParser(
        prog="firstkernel", description="A first course in GPU programming."
    )
    parser.add_argument("--version", action="version", version=f"firstkernel {__version__}")
    commands = parser.add_subparsers(required=True, title="commands")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:  # Some of the others are slow to import.
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, prog=command.prog)
    args = parser.parse_args(argv)
    try:
        return args.run(args) or 0
    except CommandError as error:
        print(f"{args.prog}: {error}", file=sys.stderr)
        return 2
