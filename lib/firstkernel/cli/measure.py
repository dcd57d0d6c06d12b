"""`firstkernel measure`: runs the chapters' timing cells on a GPU, and saves the figures."""

import argparse
import ast
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import nbformat

from firstkernel import backend
from firstkernel.cli import CommandError
from firstkernel.course import CHAPTERS
from firstkernel.errors import CudaError
from firstkernel.measurements import MeasurementError, Recording, files, live
from firstkernel.notebook import dataflow, jupyter


def add_arguments(parser: argparse.ArgumentParser, example: str = "my_card.json") -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=f"such as {example}")
    parser.add_argument("--replace", action="store_true", help="replace FILE if it exists")


def run(args: argparse.Namespace) -> None:
    with measuring_into(args, "Without a GPU, the chapters show a recording.") as path:
        recording = record(chapter.notebook for chapter in CHAPTERS if chapter.timed)
        files.write(path, recording)
    print(f"Saved {len(recording)} measurements of {recording.machine['card']} in {path}.")


@contextmanager
def measuring_into(args: argparse.Namespace, no_gpu_advice: str) -> Iterator[Path]:
    """Check the output file and the GPU, and yield the path. Report errors as a CommandError."""
    path = args.file.expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise CommandError(f"can't write {path}.\nFix: name a file in a folder that exists.")
    if path.exists() and not args.replace:
        raise CommandError(f"{path} exists.\nFix: choose another name, or add --replace.")
    try:
        if not backend.on_gpu():
            raise CommandError(
                f"there is no GPU to measure: {backend.current().reason}\n"
                f"Fix: run `firstkernel doctor`. {no_gpu_advice}"
            )
        yield path
    except (CudaError, MeasurementError) as error:
        raise CommandError(error) from None


def measured_names(source: str) -> list[str]:
    """Return the names of the functions that a cell passes to `measure`."""
    parsed = dataflow.parse(source)
    return [
        ast.unparse(node.args[0])
        for node in (ast.walk(parsed[1]) if parsed else [])
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "measure" and node.args
    ]


def timing_cells(path: Path) -> list[nbformat.NotebookNode]:
    """Return a chapter's code cells up to the last `measure` before its exercises."""
    lesson = takewhile(lambda cell: cell.get("id") != "exercises", nbformat.read(path, 4).cells)
    cells = [cell for cell in lesson if cell.cell_type == "code"]
    while cells and not measured_names(cells[-1].source):
        cells.pop()
    return cells


def record(chapters: Iterable[Path]) -> Recording:
    """Run the chapters one after another on the GPU, and return what they measured."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        results = Path(scratch) / "measurements.json"
        environment = os.environ | {backend.VARIABLE: "gpu", live.SAVE_VARIABLE: str(results)}
        for chapter in chapters:
            if cells := timing_cells(chapter):
                print(f"measuring {chapter.name}", flush=True)
                notebook = nbformat.v4.new_notebook(cells=cells)
                try:
                    jupyter.execute(notebook, chapter.parent, environment)
                except jupyter.CELL_FAILURES as error:
                    message = f"{chapter.name} failed, so nothing was saved:\n{error}"
                    raise MeasurementError(message) from None
        return files.load(results)
