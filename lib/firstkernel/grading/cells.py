"""A submission's cell: how it is run, what it checks, and what outlives an error in it."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

from firstkernel.notebook import dataflow

# Colab notebooks begin with such a line, and it would change the teacher's own installation.
_INSTALL = re.compile(
    r"^([ \t]*)[%!][ \t]*(?:\S+[ \t]+-m[ \t]+|uv[ \t]+)?"
    r"(?:pip3?|conda|mamba|micromamba|apt)\b(?:.*\\\n)*.*",
    re.MULTILINE,
)
# These change only what is shown, but hide the cell's statements.
_WRAPPER = re.compile(r"\A\s*%%(?:time|capture)\b.*\n")
_ASKS_ONLY = re.compile(r"exercise\('(\w+)'\)\.(?:hint\(\)|check\(my_\1\))")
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
    #: It does no more than import a library, check an answer's variable, or ask for a hint.
    is_idle: bool = False
    #: The text of the student's own files that it imports.
    imported: str = ""

    @property
    def runnable(self) -> str:
        return _INSTALL.sub(r"\1pass", _WRAPPER.sub("", self.source))

    @property
    def installs(self) -> bool:
        return bool(_INSTALL.search(self.source))


def analyze(number: int, source: str) -> Cell:
    return replace(_analyze(source), number=number)


@lru_cache(maxsize=4096)  # Most cells are the same for the whole class.
def _analyze(source: str) -> Cell:
    cell = Cell(0, source)
    names = dataflow.names_in(cell.runnable)
    cell.binds, cell.constants = names.bound, names.defined | names.imported
    cell.handles, cell.uses = names.mentioned, names.used
    if (parsed := dataflow.parse(cell.runnable)) is None:
        return cell
    python, tree = parsed
    # `ast.unparse` fails on some code that runs, and running the cell will tell.
    with suppress(RecursionError, ValueError):
        # A name that is only deleted is not set here.
        deleted = set(_names(tree, ast.Del)).difference(_names(tree, ast.Store))
        cell.binds -= deleted - cell.constants
        cell.checks = dict(_checks(tree))
        repeatable = list(_repeatable(tree, python))
        cell.salvage = [text for _, text in repeatable]
        cell.definitions = [text for node, text in repeatable if not isinstance(node, ast.Assign)]
        cell.is_idle = all(map(_is_idle, tree.body))
    return cell


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import():
            return True
        case ast.ImportFrom(str(module)):  # From a file of the student's, it could be the answer.
            return module.partition(".")[0] in {"firstkernel", "numba", *sys.stdlib_module_names}
        case ast.Expr():
            return bool(_ASKS_ONLY.fullmatch(ast.unparse(statement)))
    return False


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
