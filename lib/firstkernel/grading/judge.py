"""Runs inside a submission's kernel, and hands its answers to the installed checkers.

It is loaded before any of the student's code and reports through files, so neither what a
notebook prints nor what it calls `exercise` has any part in a verdict.
"""

import builtins
import copy
import io
import json
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from firstkernel import backend
from firstkernel.exercises import catalog

_MAX_MESSAGE = 10_000


def install(shell: Any, name: str) -> None:
    """Prepare IPython's shell for grading, and make the judge a builtin called `name`."""
    backend.current()  # Now, before a cell can ask for another.
    # Nobody sees the output, a loop may print without end, and pictures take time to draw.
    sys.stdout = sys.stderr = _Nowhere()
    shell.display_formatter.format = lambda *args, **options: ({}, {})
    shell.ask_exit = lambda: None  # exit() would end the kernel during some later cell.
    setattr(builtins, name, Judge(shell))


class _Nowhere(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)

    def __setattr__(self, name: str, value: object) -> None:
        """Ignore it: IPython would wrap `write`, to keep all that is printed in its history."""


class Judge:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._exercises = {exercise.name: copy.copy(exercise) for exercise in catalog()}
        self._package = _Snapshot()
        self._result: Any = None

    def check(self, name: str, expressions: tuple[str, ...], path: str) -> None:
        """Write the verdict on the best of these answers to `path`."""
        self._result = None
        for expression in expressions:
            try:
                answer = eval(expression, self._shell.user_ns)
            except Exception:
                continue
            self._package.restore()
            result = self._exercises[name].check(answer)
            if self._result is None or result.status != "unsolved":
                self._result = result
            if result.passed:
                break
        status = self._result.status if self._result is not None else "missing"
        message = self._result.message[:_MAX_MESSAGE] if self._result is not None else ""
        Path(path).write_text(json.dumps({"status": status, "message": message}), "ascii")

    def draw(self, path: str) -> None:
        """Write the last verdict's picture, if it has one. It can no longer change the mark."""
        if png := self._result.png():
            Path(path).write_bytes(png)


class _Snapshot:
    """The package's modules, functions and methods, to put back any that a notebook replaced."""

    def __init__(self) -> None:
        self._modules = {
            name: module
            for name, module in sys.modules.items()
            if name.partition(".")[0] == "firstkernel"
        }
        owners: list[Any] = list(self._modules.values())
        owners += [
            value
            for module in self._modules.values()
            for value in vars(module).values()
            if isinstance(value, type) and value.__module__ in self._modules
        ]
        self._code = [
            (owner, name, value)
            for owner in owners
            for name, value in vars(owner).items()
            if callable(value) or isinstance(value, ModuleType | property | classmethod)
        ]

    def restore(self) -> None:
        sys.modules.update(self._modules)
        for owner, name, value in self._code:
            if vars(owner).get(name) is not value:
                with suppress(AttributeError, TypeError):
                    setattr(owner, name, value)
