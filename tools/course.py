"""Finds the notebooks of this checkout, for the tools and the tests."""

import os
from pathlib import Path

from firstkernel.course import CHAPTERS

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = ROOT / "notebooks"


def all_notebooks() -> list[Path]:
    solutions = [chapter.solutions for chapter in CHAPTERS if chapter.has_exercises]
    return [chapter.notebook for chapter in CHAPTERS] + solutions


def course_name(path: Path) -> Path:
    """Return a notebook's path below notebooks/, or its file name if it is elsewhere."""
    return path.relative_to(NOTEBOOKS) if path.is_relative_to(NOTEBOOKS) else Path(path.name)


def find_notebooks(name: str) -> list[Path]:
    """Return the notebooks that match a path, a chapter's number or name, or `solutions[/N]`."""
    if Path(name).is_file() and name.endswith(".ipynb"):
        return [Path(name).resolve()]
    folder, slash, last = name.replace("\\", "/").removeprefix("notebooks/").rpartition("/")
    prefix = folder + slash + (last.zfill(2) if last.isdigit() else last)
    return [path for path in all_notebooks() if course_name(path).as_posix().startswith(prefix)]


def kernel_environment() -> dict[str, str]:
    """Return the variables that make a Jupyter kernel import the package from this checkout."""
    search_path = [str(ROOT / "lib"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(search_path)}
