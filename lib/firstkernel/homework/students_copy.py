"""Generates the homework source that a handout holds: no solutions, answers or hidden cases.

It is built from only what the checks need, and not by deleting secrets, so none can be missed.
"""

import ast
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from firstkernel.homework import declaring, starters
from firstkernel.homework.array_task import ArrayTask
from firstkernel.homework.excerpts import Excerpts, first_line
from firstkernel.homework.loading import Homework, locate_errors
from firstkernel.homework.task import Task


def text(homework: Homework) -> str:
    excerpts = Excerpts(homework.text, homework.filename, homework.tasks)
    needed: set[tuple[int, str]] = set()
    for task in homework.tasks:
        with locate_errors(homework.filename, task):
            options = []
            for option, value in _options(homework, task).items():
                source = repr(_without_numpy(value))
                if inspect.isfunction(value):
                    source, statements = excerpts.function(option, value)
                    needed |= {(first_line(node), ast.unparse(node)) for node in statements}
                options.append(f"    {option}={source},\n")
        call = f"_homework.{task.declared_by}(\n{''.join(options)})"
        if isinstance(task, ArrayTask):
            call = f"@{call}\ndef {task.name}({', '.join(task.parameters)}): ..."
        needed.add((task.line, call))
    start = "import firstkernel.homework as _homework"
    return "\n".join([start, *(source for _, source in sorted(needed))]) + "\n"


def _options(homework: Homework, task: Task) -> dict[str, Any]:
    """Return the options that the students' copy needs, leaving out those at their default."""
    parameters = inspect.signature(getattr(declaring, task.declared_by)).parameters
    options = {name: getattr(task, name) for name in parameters if name != "hidden"}
    if options.get("starter"):
        options["starter"] = starters.text(homework, task)
    options["task"] = "See the notebook."
    return {k: v for k, v in options.items() if v != [] and v != parameters[k].default}


def _without_numpy(value: Any) -> Any:
    """Replace NumPy scalars with Python's, whose repr can be evaluated with no import."""
    if isinstance(value, Mapping):
        return {key: _without_numpy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_without_numpy, value))
    return value.item() if isinstance(value, np.generic) else value
