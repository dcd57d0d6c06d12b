"""What the GPU benchmarks share: chapter 6's own kernels, and a heading that names the machine."""

import linecache
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat

from firstkernel import backend
from firstkernel.measurements import machine

CHAPTER = Path(__file__).resolve().parent.parent / "notebooks" / "06_how_fast_is_it.ipynb"


def chapter_kernels() -> dict[str, Any]:
    """Run the chapter's cells whose id starts with "kernel-", so that no copy of them can drift."""
    names: dict[str, Any] = {"__name__": "chapter"}
    for cell in nbformat.read(CHAPTER, as_version=4).cells:
        if cell.cell_type == "code" and cell.id.startswith("kernel-"):
            linecache.cache[cell.id] = (0, None, cell.source.splitlines(keepends=True), cell.id)
            exec(compile(cell.source, cell.id, "exec"), names)
    return names


def start(*packages: str) -> None:
    """Stop if there is no GPU. Otherwise say what is being measured."""
    if not backend.on_gpu():
        sys.exit(f"This benchmark needs a GPU, and {backend.current().reason}")
    facts = machine.describe() | {package: version(package) for package in packages}
    print(", ".join(f"{key} {value}" for key, value in facts.items()), end="\n\n")
