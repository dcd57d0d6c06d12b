"""What `measure` and `calibrate` share: each needs a GPU, and saves its figures in one file."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from firstkernel.errors import CudaError


def add_file_arguments(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=f"such as {example}")
    parser.add_argument("--replace", action="store_true", help="replace FILE if it exists")


def run_on_gpu(
    command: str, args: argparse.Namespace, save: Callable[[Path], str], no_gpu_advice: str
) -> int:
    """Check the file's path and the GPU, then call `save` and print the message that it returns."""
    from firstkernel import backend
    from firstkernel.measurements import MeasurementError

    def fail(message: str) -> int:
        print(f"firstkernel {command}: {message}", file=sys.stderr)
        return 2

    path = args.file.expanduser()
    if path.is_dir() or not path.parent.is_dir():
        return fail(f"can't write {path}.\nFix: name a file in a folder that exists.")
    if path.exists() and not args.replace:
        return fail(f"{path} exists.\nFix: choose another name, or add --replace.")
    try:
        if not backend.on_gpu():
            return fail(
                f"there is no GPU to measure: {backend.current().reason}\n"
                f"Fix: run `firstkernel doctor`. {no_gpu_advice}"
            )
        print(save(path))
    except (CudaError, MeasurementError) as error:
        return fail(str(error))
    return 0
