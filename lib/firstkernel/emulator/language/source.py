"""A function's syntax tree, and the globals and closure variables that it can see."""

import ast
import builtins
import inspect
from functools import cached_property
from types import FunctionType
from typing import Any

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
            self._lines, _ = inspect.findsource(function.__code__)
            self.tree = self._find_tree()
        except (OSError, SyntaxError, StopIteration):
            raise UnsupportedError(
                f"the emulator can't find the source code of {self.name}, which it needs.\n"
                "Fix: define the kernel in a notebook cell or a .py file, not with exec(), "
                "`python -c` or at the >>> prompt. If you edited its file, import it again."
            ) from None

    def _find_tree(self) -> ast.FunctionDef:
        code = self.function.__code__
        if self.name == "<lambda>":
            return self._find_lambda()
        text = "".join(inspect.getblock(self._lines[code.co_firstlineno - 1 :]))
        indented = text[:1].isspace()
        module = ast.parse("if True:\n" * indented + text)
        ast.increment_lineno(module, code.co_firstlineno - 1 - indented)
        definitions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
        return next(node for node in definitions if node.name == code.co_name)

    def _find_lambda(self) -> ast.FunctionDef:
        line = self.function.__code__.co_firstlineno
        nodes = ast.walk(ast.parse("".join(self._lines)))
        found = [node for node in nodes if isinstance(node, ast.Lambda) and node.lineno == line]
        if len(found) != 1:
            raise OSError
        body = ast.copy_location(ast.Return(found[0].body), found[0])
        tree = ast.parse("def f(): pass").body[0]
        assert isinstance(tree, ast.FunctionDef)
        tree.body = [body]
        return ast.copy_location(tree, found[0])

    def site(self, node: ast.AST, name: str = "") -> Site:
        line = getattr(node, "lineno", self.tree.lineno)
        return Site(self.filename, self.name, line, self._lines[line - 1].strip(), name)

    def is_assigned_above(self, name: str, node: ast.expr) -> bool:
        """Numba wants that even in a loop, where a later line could have run first."""
        return name in self.signature.parameters or self._first_lines[name] <= node.lineno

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
