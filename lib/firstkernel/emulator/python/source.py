"""A function's syntax tree, and the globals and closure variables that it can see."""

import ast
import builtins
import inspect
import linecache
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any

from firstkernel.emulator.python import magic_cells
from firstkernel.emulator.site import Site
from firstkernel.errors import UnsupportedError

MISSING: Any = object()


class Source:
    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.name = function.__name__
        self.filename = function.__code__.co_filename
        self.local_names = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        self.signature = inspect.signature(function, follow_wrapped=False)
        try:
            self._read(function.__code__)
            self.tree = self._find_tree()
        except (OSError, SyntaxError, StopIteration):
            raise UnsupportedError(
                f"the emulator can't find the source code of {self.name}, which it needs.\n"
                "Fix: define the kernel in a notebook cell or a .py file, not with exec(), "
                "`python -c` or at the >>> prompt. If you edited its file, import it again."
            ) from None

    def _read(self, code: CodeType) -> None:
        linecache.checkcache(self.filename)  # not inspect.findsource, which scans every module
        self._lines = linecache.getlines(self.filename, self.function.__globals__)
        self._first_line = code.co_firstlineno
        if not self._lines:
            self.filename, self._lines, self._first_line = magic_cells.find(code)

    def _find_tree(self) -> ast.FunctionDef:
        code = self.function.__code__
        if self.name == "<lambda>":
            return self._find_lambda()
        text = "".join(inspect.getblock(self._lines[self._first_line - 1 :]))
        indented = text[:1].isspace()
        module = ast.parse("if True:\n" * indented + text)
        ast.increment_lineno(module, self._first_line - 1 - indented)
        definitions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
        return next(node for node in definitions if node.name == code.co_name)

    def _find_lambda(self) -> ast.FunctionDef:
        line = self._first_line
        nodes = ast.walk(ast.parse("".join(self._lines)))
        found = [node for node in nodes if isinstance(node, ast.Lambda) and node.lineno == line]
        if len(found) > 1 and all(node.end_lineno == line for node in found):
            # Its own body is the last to begin before its last instruction.
            code = self.function.__code__
            here = (each for each in code.co_positions() if each[0] == code.co_firstlineno)
            column = max(each[2] or 0 for each in here)
            found = [node for node in found if node.body.col_offset <= column]
            found = sorted(found, key=lambda node: node.body.col_offset)[-1:]
        if len(found) != 1:
            raise OSError
        return as_def(found[0])

    def site(self, node: ast.AST, name: str = "") -> Site:
        line = getattr(node, "lineno", self.tree.lineno)
        text = self._lines[line - 1].strip()
        return Site(self.filename, self.name, line, text, name, self._listing)

    @cached_property
    def dump(self) -> str:
        """Its syntax tree as text, with no positions or comments."""
        return ast.dump(self.tree)

    @cached_property
    def _listing(self) -> dict[int, str]:
        numbers = range(self.tree.lineno, (self.tree.end_lineno or self.tree.lineno) + 1)
        return {number: self._lines[number - 1].rstrip() for number in numbers}

    def is_assigned_above(self, name: str, node: ast.expr) -> bool:
        """Numba requires an assignment above, even in a loop where a later one could run first.

        It is true too of a captured variable or an inner function, which no statement here assigns.
        """
        return name in self.signature.parameters or self._first_lines.get(name, 0) <= node.lineno

    @cached_property
    def _first_lines(self) -> dict[str, int]:
        names = (node for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        stores = sorted((n.lineno, n.id) for n in names if isinstance(n.ctx, ast.Store))
        return {name: line for line, name in reversed(stores)}

    def outer(self, name: str) -> Any:
        """The present value of a name that the function does not assign, or MISSING."""
        function = self.function
        if name in function.__code__.co_freevars and function.__closure__:
            try:
                return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
            except ValueError:
                return MISSING
        return function.__globals__.get(name, getattr(builtins, name, MISSING))


def as_def(node: ast.Lambda) -> ast.FunctionDef:
    """The `def` that is equivalent to a lambda."""
    tree: Any = ast.parse("def _(): pass").body[0]
    tree.name, tree.args = "lambda", node.args
    tree.body = [ast.copy_location(ast.Return(node.body), node)]
    return ast.copy_location(tree, node)


def names_in(node: ast.AST, context: type = ast.expr_context) -> frozenset[str]:
    """The names that a piece of code uses in this context, and the functions that it defines."""
    nodes = list(ast.walk(node))
    names = [
        each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, context)
    ]
    return frozenset(names + [each.name for each in nodes if isinstance(each, ast.FunctionDef)])
