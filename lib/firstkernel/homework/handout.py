"""Generates the students' notebook. It embeds its checks, so it needs no other file."""

import hashlib
import textwrap
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from firstkernel.homework import starters, students_copy
from firstkernel.homework.loading import Homework

_INSTRUCTIONS = (
    "Run the first two cells, and again after a restart. Under each task, write your answer in "
    "the first cell and run the second to check it. Keep the name that starts with `my_`. "
    "Hand in this notebook."
)
_HIDDEN_NOTE = (
    " Marking may try cases that the checks here do not, so solve the task as it is stated."
)


def notebook(homework: Homework) -> bytes:
    instructions = _INSTRUCTIONS + _HIDDEN_NOTE * any(
        getattr(task, "hidden", None) for task in homework.tasks
    )
    opening = [f"# {homework.title}", homework.introduction, instructions]
    lines = "".join(f"    {line!r}\n" for line in students_copy.text(homework).splitlines(True))
    checks = (
        "# The checks. Run this cell: you need not read it.\n"
        f"from firstkernel.homework import load_checks\n\nload_checks(\n{lines})"
    )
    cells = [
        new_markdown_cell("\n\n".join(filter(None, opening)), id="title"),
        new_code_cell(starters.IMPORTS, id="imports"),
        new_code_cell(checks, id="checks", metadata={"jupyter": {"source_hidden": True}}),
    ]
    for number, task in enumerate(homework.tasks, start=1):
        points = f"{task.points:g} point{'s' * (task.points != 1)}"
        heading = f"## {number}. {' '.join(task.title.split())} ({points})"
        text = "\n\n".join(filter(None, [heading, _dedented(task.task), task.rules()]))
        cells += [
            new_markdown_cell(text, id=f"task-{number}"),
            new_code_cell(starters.text(homework, task), id=f"answer-{number}"),
            new_code_cell(f'exercise("{task.name}").check(my_{task.name})', id=f"check-{number}"),
        ]
    metadata = {
        "language_info": {"name": "python"},  # or JupyterLite asks which kernel to start
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "firstkernel": {"handout": _digest(cells)},
    }
    return nbformat.writes(new_notebook(cells=cells, metadata=metadata)).encode() + b"\n"


def is_untouched(path: Path) -> bool:
    """Return True if the file is a handout with unchanged cells, and so safe to replace."""
    try:
        found = nbformat.read(path, as_version=4)
        return found.metadata["firstkernel"]["handout"] == _digest(found.cells)
    except Exception:  # Any file that can't be read as a handout must be kept.
        return False


def _digest(cells: list[nbformat.NotebookNode]) -> str:
    return hashlib.sha256(repr([cell.source for cell in cells if cell.source]).encode()).hexdigest()


def _dedented(text: str) -> str:
    first, _, rest = text.partition("\n")
    return f"{first.strip()}\n{textwrap.dedent(rest)}".strip()
