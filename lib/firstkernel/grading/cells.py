"""What can be told about a cell's code without running it."""

import ast
import re
import symtable
import warnings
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
_WRAPPER = re.compile(r"\A\s*%%(?:time|capture)[ \t]*\n")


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

    @property
    def runnable(self) -> str:
        return _INSTALL.sub(r"\1pass", _WRAPPER.sub("", self.source))

    @property
    def installs(self) -> bool:
        return bool(_INSTALL.search(self.source))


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
    cell.definitions = list(_definitions(tree, python))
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
    for node in (node for statement in tree.body for node in ast.walk(statement)):
        match node:
            case ast.Call(
                func=ast.Attribute(ast.Call(args=[ast.Constant(str(name))]), "check"),
                args=[answer, *_],
            ):
                yield name, ast.unparse(answer)


def _definitions(tree: ast.Module, python: str) -> Iterator[str]:
    lines = python.split("\n")
    assigned = {
        node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield ast.unparse(node)
        elif isinstance(node, ast.FunctionDef) and node.name not in assigned:
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            yield "\n".join(lines[first - 1 : node.end_lineno])
