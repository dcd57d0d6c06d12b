"""A place in the student's source, and errors whose traceback ends there."""

import ast
import linecache
from dataclasses import dataclass
from types import TracebackType


@dataclass(frozen=True, eq=False)
class Site:
    filename: str
    function: str
    line: int
    #: The whole line, stripped.
    text: str
    #: The array or variable that is used here, as the source spells it.
    name: str = ""

    def quoted(self) -> str:
        return f"line {self.line}: {self.text}"

    def traceback(self) -> TracebackType | None:
        """A frame that points at this line, although Python never ran it."""
        tree = ast.parse("raise LookupError")
        text = linecache.getline(self.filename, self.line).rstrip()
        for node in ast.walk(tree):
            if isinstance(node, ast.stmt | ast.expr):
                node.lineno = node.end_lineno = self.line
                node.col_offset = len(text) - len(text.lstrip())
                node.end_col_offset = len(text.encode())
        code = compile(tree, self.filename, "exec").replace(co_name=self.function)
        try:
            exec(code, {})
        except LookupError as error:
            return error.__traceback__ and error.__traceback__.tb_next
        return None


def located(error: Exception, site: Site) -> Exception:
    """Note where an error belongs, for the launch to end its traceback there."""
    vars(error)["site"] = site
    return error
