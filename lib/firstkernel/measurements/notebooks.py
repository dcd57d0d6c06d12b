"""Makes a recording by running the chapters' own timing cells, so that the two can't drift."""

import ast
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from firstkernel import backend
from firstkernel.measurements import files
from firstkernel.measurements.files import MeasurementError, Recording
from firstkernel.measurements.live import RECORD_VARIABLE

CELL_TIMEOUT_SECONDS = 300


def measured_names(source: str) -> list[str]:
    """The names of the functions that a cell passes to `measure`."""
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
    """A chapter's code cells up to its last measurement. The exercises are the reader's own."""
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
        environment = os.environ | {backend.VARIABLE: "gpu", RECORD_VARIABLE: str(results)}
        for chapter in chapters:
            if cells := timing_cells(chapter):
                print(f"measuring {chapter.name}", flush=True)
                _execute(chapter, cells, environment)
        return files.load(results)


def _execute(chapter: Path, cells: list[nbformat.NotebookNode], env: dict[str, str]) -> None:
    # With no folders to search, "python3" is this interpreter whatever the user has installed.
    specs = KernelSpecManager(kernel_dirs=[])
    client = NotebookClient(
        nbformat.v4.new_notebook(cells=cells),
        AsyncKernelManager(kernel_name="python3", kernel_spec_manager=specs),
        timeout=CELL_TIMEOUT_SECONDS,
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
    )
    try:
        client.execute(cwd=str(chapter.parent), env=env, cleanup_kc=True)
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        raise MeasurementError(f"{chapter.name} failed, so nothing was saved:\n{error}") from None
