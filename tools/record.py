"""Runs notebooks and saves their outputs, on the GPU if there is one."""

import argparse
import copy
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Collection
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from firstkernel.course import CHAPTERS
from firstkernel.notebook import jupyter, store
from firstkernel.notebook.writing import write_atomically
from tools import compare_pictures, course, recordings
from tools.outputs import clean_outputs, clean_text

Machine = dict[str, str | None]


def describe_machine() -> Machine:
    """Describe the back end. Call it in a child process, so that this one has no CUDA context."""
    from firstkernel import device_info

    info = device_info()
    return {
        "backend": info.backend,
        "card": info.name if info.backend == "gpu" else None,
        **compare_pictures.renderer(),
    }


def recordings_folder(out: Path | None) -> Path:
    return out.resolve() / "recordings" if out else store.FOLDER


def gpu_environment(out: Path | None) -> dict[str, str]:
    """Return the environment for a run on a GPU, in which the cells also save their recordings."""
    # "gpu" makes it an error, not a mislabeled recording, if one kernel can't get the card.
    return {
        store.RECORD_VARIABLE: str(recordings_folder(out)),
        **os.environ,
        "FIRSTKERNEL_BACKEND": "gpu",
    }


def clean_notebook(notebook: NotebookNode) -> None:
    notebook.metadata.pop("widgets", None)
    notebook.metadata["language_info"] = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = clean_outputs(cell.outputs)


def recorded_card(path: Path) -> str | None:
    """Return the card whose outputs this notebook holds, if any."""
    try:
        return json.loads(path.read_bytes())["metadata"]["firstkernel"]["recorded"]["card"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def record(
    path: Path, out: Path | None, machine: Machine, only: Collection[str] = ()
) -> tuple[bool, str]:
    """Record one notebook, or `only` some cells. Return whether it worked, and a report."""
    name = course.course_name(path)
    target = out / name if out else path
    started = time.monotonic()
    before = path.read_bytes()
    try:
        notebook = nbformat.reads(before.decode("utf-8-sig"), as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        return False, f"FAILED {name}: it is not a valid notebook ({error})"
    if machine["backend"] != "gpu" and (card := recorded_card(target)):
        return False, (
            f"FAILED {name}: there is no GPU here, and {target} holds the outputs of {card}, "
            "which the tests compare the emulator with.\n"
            "Fix: record it on a GPU. To see the emulator's outputs, give --out another folder."
        )
    if only and not any(cell.id in only and cell.cell_type == "code" for cell in notebook.cells):
        return False, f"FAILED {name}: no code cell has the id {' or '.join(only)}"
    as_it_was = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    notebook.metadata.setdefault("firstkernel", {})["recorded"] = machine
    notebook.metadata.firstkernel.pop("renewed", None)
    environment = gpu_environment(out) if machine["backend"] == "gpu" else dict(os.environ)
    if only:
        environment.pop(store.RECORD_VARIABLE, None)
    try:
        jupyter.execute(notebook, path.parent, environment | course.kernel_environment())
    except (*jupyter.CELL_FAILURES, RuntimeError) as error:  # or a kernel that did not start
        if out:
            _save(notebook, target.with_suffix(".failed.ipynb"))
        return False, f"FAILED {name}, which is left as it was:\n{clean_text(str(error))}"
    if not out and path.read_bytes() != before:
        return False, f"FAILED {name}: it was edited while it ran, so record it again"
    card = machine["card"] or "the emulator"
    if only:
        _save(_with_renewed_cells(as_it_was, notebook, only, card), target)
    else:
        _save(notebook, target)
        folder = Path(environment.get(store.RECORD_VARIABLE) or recordings_folder(out))
        recordings.add_basis(path, folder)
    return True, f"recorded {name} on {card} in {time.monotonic() - started:.0f} s"


def _with_renewed_cells(
    old: NotebookNode, new: NotebookNode, ids: Collection[str], card: str
) -> NotebookNode:
    """Give these cells of the old notebook their new outputs, and note where those are from."""
    renewed = old.metadata.setdefault("firstkernel", {}).setdefault("renewed", {})
    for position, cell in enumerate(new.cells):
        if cell.id in ids:
            old.cells[position], renewed[cell.id] = cell, card
    return old


def _save(notebook: NotebookNode, target: Path) -> None:
    clean_notebook(notebook)
    write_atomically(target, (nbformat.writes(notebook) + "\n").encode(), make_folders=True)


def batches(paths: list[Path]) -> list[list[Path]]:
    """Group the notebooks that may run at the same time. A timed chapter runs alone."""
    timed = [chapter.notebook for chapter in CHAPTERS if chapter.timed]
    alone = [path for path in paths if path in timed]
    return [[path for path in paths if path not in alone]] + [[path] for path in alone]


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python run.py record", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NOTEBOOK",
        help="a path, a chapter's number, solutions/NUMBER or solutions (default: all)",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write there, not in place")
    parser.add_argument(
        "--cells", nargs="+", default=[], metavar="ID", help="renew only these cells' outputs"
    )
    args = parser.parse_args(argv)

    paths = [] if args.names else course.all_notebooks()
    for name in args.names:
        found = course.find_notebooks(name)
        if not found:
            known = ", ".join(course.course_name(p).as_posix() for p in course.all_notebooks())
            parser.error(f"no notebook matches {name!r}. Choose from: {known}")
        paths += [path for path in found if path not in paths]

    spawn = multiprocessing.get_context("spawn")  # CUDA can't be used after a fork
    with ProcessPoolExecutor(1, spawn) as child:
        try:
            machine = child.submit(describe_machine).result()
        except Exception as error:  # a CudaError, which says what to do
            parser.exit(1, f"{type(error).__name__}: {error}\n")
    failures = 0
    with ProcessPoolExecutor(min(os.cpu_count() or 1, len(paths), 8) or 1, spawn) as pool:
        record_one = partial(record, out=args.out, machine=machine, only=args.cells)
        for batch in batches(paths):
            for worked, report in pool.map(record_one, batch):
                print(report, flush=True)
                failures += not worked
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
