"""What can be told about a cell's code without running it."""

import ast
import re
import symtable
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from IPython.core.inputtransformer2 import TransformerManager

# Colab notebooks begin with such a line, and it would change the teacher's own installation.
_INSTALL = re.compile(
    r"^([ \t]*)[%!][ \t]*(?:\S+[ \t]+-m[ \t]+|uv[ \t]+)?"
    r"(?:pip3?|conda|mamba|micromamba|apt)\b(?:.*\\\n)*.*",
    re.MULTILINE,
)
# These change only what is shown, but hide a kernel's source, which the emulator needs.
_WRAPPER = re.compile(r"\A\s*%%(?:time|capture)\b.*\n")
# Numba's `cuda` works for a student with a card, and grading has only the emulator.
_NUMBA_NAMES = re.compile(r"^([ \t]*)from numba import ([\w, \t]+?)[ \t]*(?:#.*)?$", re.MULTILINE)
_NUMBA_MODULE = re.compile(r"^([ \t]*)import numba\.cuda as ", re.MULTILINE)
_ARITHMETIC = (ast.BinOp, ast.operator, ast.UnaryOp, ast.unaryop)
_PLAIN = (ast.Constant, ast.Name, ast.Tuple, ast.Load, *_ARITHMETIC)


@dataclass
class Cell:
    number: int
    source: str
    #: The global names that it sets, reads anywhere, and reads outside its functions.
    binds: set[str] = field(default_factory=set)
    uses: set[str] = field(default_factory=set)
    handles: set[str] = field(default_factory=set)
    #: Those of `binds` that are modules, functions and classes, which using does not change.
    constants: set[str] = field(default_factory=set)
    #: For each `exercise("name").check(answer)`, the answer's source by the name.
    checks: dict[str, str] = field(default_factory=dict)
    #: Its imports and functions, each of which can still be run if the whole cell can't.
    definitions: list[str] = field(default_factory=list)
    #: The same with its plain settings, such as `THREADS = 256`, in the cell's order.
    salvage: list[str] = field(default_factory=list)

    @property
    def runnable(self) -> str:
        source = _INSTALL.sub(r"\1pass", _WRAPPER.sub("", self.source))
        source = _NUMBA_MODULE.sub(r"\1from firstkernel import cuda as ", source)
        return _NUMBA_NAMES.sub(_with_the_courses_cuda, source)

    @property
    def installs(self) -> bool:
        return bool(_INSTALL.search(self.source))


def _with_the_courses_cuda(line: re.Match[str]) -> str:
    imports = [
        f"from {'firstkernel' if name.split()[:1] == ['cuda'] else 'numba'} import {name.strip()}"
        for name in line[2].split(",")
    ]
    return line[1] + "; ".join(imports)


def analyze(number: int, source: str) -> Cell:
    cell = Cell(number, source)
    try:
        with warnings.catch_warnings(action="ignore"):
            python = TransformerManager().transform_cell(cell.runnable)
            tree = ast.parse(python)
            scope = symtable.symtable(python, "<cell>", "exec")
    except Exception:  # Whatever it is, running the cell will report it.
        _assume_the_most(cell)
        return cell
    symbols = scope.get_symbols()
    cell.binds = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    cell.handles = {s.get_name() for s in symbols if s.is_referenced()}
    cell.uses = cell.handles | set(_globals_below(scope))
    cell.constants = {s.get_name() for s in symbols if s.is_imported() or s.is_namespace()}
    cell.checks = dict(_checks(tree))
    repeatable = list(_repeatable(tree, python))
    cell.salvage = [text for _, text in repeatable]
    cell.definitions = [text for node, text in repeatable if not isinstance(node, ast.Assign)]
    if "get_ipython()" in python:  # A magic such as %timeit hides code in a string.
        _assume_the_most(cell)
    return cell


def _assume_the_most(cell: Cell) -> None:
    words = set(re.findall(r"[^\W\d]\w*", re.sub(r"(?m)^[ \t]*#.*", "", cell.source)))
    cell.uses |= words
    cell.handles |= words
    cell.binds |= set(re.findall(r"(?m)^[ \t]*(?:def\s+(?=\w)|(?=\w+\s*=))(\w+)", cell.source))


def _globals_below(scope: symtable.SymbolTable) -> Iterator[str]:
    for child in scope.get_children():
        yield from (symbol.get_name() for symbol in child.get_symbols() if symbol.is_global())
        yield from _globals_below(child)


def _checks(tree: ast.Module) -> Iterator[tuple[str, str]]:
    held: dict[str, ast.expr] = {}  # For `task = exercise("name")`, then `task.check(answer)`.
    for node in (node for statement in tree.body for node in ast.walk(statement)):
        match node:
            case ast.Assign([ast.Name(variable)], value):
                held[variable] = value
            case ast.Call(func=ast.Attribute(owner, "check")):
                owner = held.get(owner.id, owner) if isinstance(owner, ast.Name) else owner
                match _argument(owner, "name"), _argument(node, "answer"):
                    case ast.Constant(str(name)), ast.expr() as answer:
                        yield name, ast.unparse(answer)


def _argument(call: ast.expr, keyword: str) -> ast.expr | None:
    """Return a call's first argument, given by position or under this keyword."""
    if not isinstance(call, ast.Call):
        return None
    return next(iter(call.args + [k.value for k in call.keywords if k.arg == keyword]), None)


def _repeatable(tree: ast.Module, python: str) -> Iterator[tuple[ast.stmt, str]]:
    """Yield the statements that give the same result whether or not they have run before."""
    lines = python.split("\n")
    stores = Counter(_names(tree, ast.Store))
    unsettled, read = set(stores), set(_names(tree, ast.Load))
    for node in tree.body:
        match node:
            case ast.Import() | ast.ImportFrom():
                yield node, ast.unparse(node)
            case ast.FunctionDef(name) if name not in stores:
                first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
                yield node, "\n".join(lines[first - 1 : node.end_lineno])
            case ast.Assign([ast.Name(name)], value) if stores[name] == 1:
                # A list or a dict that the cell goes on to use may have been filled since.
                allowed = _PLAIN if name in read else (*_PLAIN, ast.List, ast.Dict, ast.Set)
                plain = all(isinstance(part, allowed) for part in ast.walk(value))
                if plain and unsettled.isdisjoint(_names(value, ast.Load)):
                    unsettled.remove(name)
                    yield node, ast.unparse(node)


def _names(tree: ast.AST, use: type[ast.expr_context]) -> list[str]:
    return [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, use)]
