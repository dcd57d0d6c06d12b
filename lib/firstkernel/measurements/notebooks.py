"""Runs the chapters' own timing cells on a GPU and collects the figures: `firstkernel measure`."""

import ast
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import nbformat

from firstkernel import backend
from firstkernel.measurements import files
from firstkernel.measurements.files import MeasurementError, Recording
from firstkernel.measurements.live import SAVE_VARIABLE
from firstkernel.notebook import jupyter


def measured_names(source: str) -> list[str]:
    """Return the names of the functions that a cell passes to `measure`."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # IPython's own syntax, such as a %magic
        return []
    return [
        ast.unparse(node.args[0])
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "measure" and node.args
    ]


def timing_cells(path: Path) -> list[nbformat.NotebookNode]:
    """Return a chapter's code cells up to the last `measure` before its exercises."""
    cells = []
    for cell in nbformat.read(path, as_version=4).cells:
        if cell.get("id") == "exercises":
            break
        if cell.cell_type == "code":
            cells.append(cell)
    while cells and not measured_names(cells[-1].source):
        cells.pop()
    return cells


def record(chapters: Iterable[Path]) -> Recording:
    """Run the chapters one after another on the GPU, and return what they measured."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        results = Path(scratch) / "measurements.json"
        environment = os.environ | {backend.VARIABLE: "gpu", SAVE_VARIABLE: str(results)}
        for chapter in chapters:
            if cells := timing_cells(chapter):
                print(f"measuring {chapter.name}", flush=True)
                try:
                    jupyter.execute(
                        nbformat.v4.new_notebook(cells=cells), chapter.parent, environment
                    )
                except jupyter.CELL_FAILURES as error:
                    message = f"{chapter.name} failed, so nothing was saved:\n{error}"
                    raise MeasurementError(message) from None
        return files.load(results)
