"""Runs inside a submission's Jupyter kernel, and passes its answers to the installed checkers.

It is loaded before any of the student's code and reports through files, so a verdict depends
neither on what a notebook prints nor on what it binds to the name `exercise`.
"""

import ast
import builtins
import copy
import importlib
import io
import json
import pkgutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

from firstkernel import backend
from firstkernel.backend import swap
from firstkernel.course import notebooks_folder
from firstkernel.grading.cells import find_checks
from firstkernel.judging import ExerciseSet, Result

_MAX_MESSAGE = 10_000
#: For a written answer. Only a program makes a longer one.
_MAX_TEXT = 1_000_000


def install(shell: Any, name: str, origin: tuple[str, ...], preload: list[str]) -> None:
    """Prepare IPython's shell for grading, and make an `AnswerChecker` a builtin called `name`."""
    swap.install()  # Code that imports `numba.cuda` gets the emulator.
    backend.current()  # Fixes the back end before a cell can choose another.
    for module in preload:
        with suppress(Exception):  # The cell that imports it will report the error.
            importlib.import_module(module)
    # Nobody sees the output, a loop may print without end, and pictures take time to draw.
    sys.stdout = sys.stderr = _NullStream()
    shell.display_formatter.format = lambda *args, **options: ({}, {})
    shell.ask_exit = lambda: None  # exit() would end the kernel during some later cell.
    exercises = pkgutil.resolve_name(origin[0])(*origin[1:])
    shell.ast_transformers.append(_KeepAnswers({item.variable for item in exercises.items}))
    shell.ast_transformers.append(_SaveScopes(name))
    setattr(builtins, name, AnswerChecker(shell, exercises))
    # Put the notebook's folder on sys.path after the standard library, as Jupyter does. This must
    # follow the grader's own imports, or a student's file could shadow one of them.
    library = sysconfig.get_path("stdlib")
    sys.path.insert(sys.path.index(library) + 1 if library in sys.path else 0, "")
    # A chapter may be sent without the folder of modules that lies beside it.
    sys.path.append(str(notebooks_folder()))
    # Import caches go by timestamps, and here a file may be rewritten within a second.
    sys.dont_write_bytecode = True
    shell.events.register("pre_execute", importlib.invalidate_caches)


class _KeepAnswers(ast.NodeTransformer):
    """Removes any `del` that names an answer, so that the answer can still be checked."""

    def __init__(self, variables: set[str]) -> None:
        self._variables = variables

    def visit_Delete(self, node: ast.Delete) -> ast.stmt:
        named = {getattr(target, "id", "") for target in node.targets}
        return ast.copy_location(ast.Pass(), node) if named & self._variables else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        return node if isinstance(node, ast.expr) else super().generic_visit(node)


class _SaveScopes(ast.NodeTransformer):
    """Saves the globals at a student's own check, since the rest of its cell may change them."""

    def __init__(self, checker: str) -> None:
        self._checker = checker

    def visit_Module(self, node: ast.Module) -> ast.Module:
        with suppress(RecursionError, ValueError):  # IPython would drop a transformer that raises.
            for statement, name, _ in list(find_checks(node)):
                (call,) = ast.parse(f"{self._checker}.save_scope({name!r})").body
                node.body.insert(node.body.index(statement), call)
        return node


class _NullStream(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)

    def __setattr__(self, name: str, value: object) -> None:
        """Ignore assignments: IPython would wrap `write`, to keep all output in its history."""


class AnswerChecker:
    """The builtin that runner.py calls, from cells of its own, to get each verdict."""

    def __init__(self, shell: Any, exercises: ExerciseSet) -> None:
        self._shell = shell
        self._exercises = {exercise.name: copy.copy(exercise) for exercise in exercises.items}
        self._package = _PackageSnapshot()
        self._result: Any = None
        self._scopes: dict[str, list[dict[str, Any]]] = {}

    def save_scope(self, name: str) -> None:
        self._scopes.setdefault(name, []).append(dict(self._shell.user_ns))

    def check(self, name: str, expressions: tuple[str, ...], needs: list[str], path: str) -> None:
        """Check the answer in each scope until it passes. Write the best result to `path`."""
        best = None
        for scope in self._distinct_scopes(name, needs):
            with patch.dict(self._shell.user_ns, scope):
                result = self._check_expressions(name, expressions)
            if best is None or (result is not None and result._credit > best._credit):
                best = result
            if best:
                break
        self._result = best
        report: dict[str, Any] = {"status": "missing"}
        if best is not None:
            limit = _MAX_TEXT if self._exercises[name].kind == "explain" else _MAX_MESSAGE
            message, secret = _cut(best.message, limit), _cut(best._secret, limit)
            report = {"status": best.status, "message": message, "secret": secret}
            report["credit"] = best._credit
        Path(path).write_text(json.dumps(report), "ascii")

    def _distinct_scopes(self, name: str, needs: list[str]) -> list[dict[str, Any]]:
        """Return the needed globals as they were at the student's checks, and as they are now."""
        now, variable = self._shell.user_ns, self._exercises[name].variable
        distinct = {}
        for scope in [*self._scopes.pop(name, []), now]:
            if scope.get(variable) is now.get(variable):  # An answer that was replaced is gone.
                needed = {key: scope[key] for key in needs if key in scope}
                distinct[tuple(map(id, needed.values()))] = needed
        return list(distinct.values())

    def _check_expressions(self, name: str, expressions: tuple[str, ...]) -> Result | None:
        best = None
        for expression in expressions:
            try:
                answer = eval(expression, self._shell.user_ns)
            except Exception:
                continue
            self._package.restore()
            result = self._exercises[name].check(answer)
            if best is None or (result.status != "unsolved" and result._credit >= best._credit):
                best = result
            if result.passed:
                break
        return best

    def draw(self, path: str) -> None:
        """Write the last result's picture, if it has one. A failure does not affect the mark."""
        if png := self._result.png():
            Path(path).write_bytes(png)


def _cut(text: str, limit: int) -> str:
    excess = len(text) - limit
    return f"{text[:limit]}\n[{excess:,} more characters are left out]" if excess > 0 else text


class _PackageSnapshot:
    """The package's modules, functions and methods, to undo a notebook's monkey-patching."""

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
