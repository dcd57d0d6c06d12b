"""Generates the source of a handout's answer cells, from the teacher's `starter` option."""

import ast
import inspect
import re
import textwrap
from typing import TYPE_CHECKING

from firstkernel.homework.excerpts import Excerpts
from firstkernel.homework.task import Task, require

if TYPE_CHECKING:
    from firstkernel.homework.loading import Homework

#: The handout's first cell imports these.
IMPORTS = (
    "import math\n\nimport numpy as np\n\n"
    "from firstkernel import ceil_div, check_close, cuda, exercise, profile, sanitize"
)
_PROVIDED = {"math", "np", "ceil_div", "check_close", "cuda", "exercise", "profile", "sanitize"}


def text(homework: "Homework", task: Task) -> str:
    """Return the source of the task's answer cell, with the helpers that it uses."""
    starter = getattr(task, "starter", None)
    if starter is None:
        return task.default_starter()
    if isinstance(starter, str):
        return textwrap.dedent(starter).strip()
    function = getattr(starter, "py_func", starter)
    valid = inspect.isfunction(function) and function.__name__ != "<lambda>"
    require(valid, "starter", starter, "a kernel or a function of this file, or a cell's text")
    excerpts = Excerpts(homework.text, homework.filename, homework.tasks)
    name, statements = excerpts.function("starter", function)
    for node in statements:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [a for a in node.names if (a.asname or a.name) not in _PROVIDED]
    parts = [excerpts.as_written(node) for node in statements if getattr(node, "names", True)]
    return re.sub(rf"(?m)^def {name}\b", f"def my_{task.name}", "\n\n\n".join(parts))
