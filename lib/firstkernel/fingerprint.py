"""A short digest of a notebook cell and of all that it builds on, to notice when any is edited."""

import ast
import contextlib
import hashlib
import re
import symtable
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path


def fingerprint(cells: Sequence[str], files: Iterable[Path] = ()) -> str:
    """Digest the last of `cells`, the earlier ones that gave it its names, and `files`.

    `cells` are in the order in which they ran. Running one again changes nothing.
    """
    texts = sorted({_tidy(cells[index]) for index in _cells_behind_last(cells)})
    for path in files:
        for file in sorted(path.iterdir(), key=lambda p: p.name) if path.is_dir() else [path]:
            if file.is_file() and not file.name.startswith(".") and not file.name.endswith("~"):
                texts += [file.name, _tidy(file.read_text(encoding="utf-8", errors="replace"))]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def _tidy(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())


@dataclass
class _Names:
    """What one cell does with the notebook's global names."""

    read: set[str] = field(default_factory=set)  # before the cell sets them itself
    read_when_called: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)
    changed_in_place: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)


def _cells_behind_last(cells: Sequence[str]) -> set[int]:
    names = [_names_in(cell) for cell in cells]
    imported = set().union(*(cell.imported for cell in names))
    last = len(cells) - 1

    def sources_of(name: str, before: int) -> Iterable[int]:
        for index in reversed(range(before)):
            if name in names[index].imported:
                return
            if name in names[index].assigned:
                yield index
                return
            if name in names[index].changed_in_place and name not in imported:
                yield index

    found: set[int] = set()
    waiting = [last]
    while waiting:
        index = waiting.pop()
        if index not in found:
            found.add(index)
            for name in names[index].read:
                waiting += sources_of(name, index)
            # A function sees a global as it is at the call, not as it was at the `def`.
            for name in names[index].read_when_called:
                waiting += sources_of(name, last + 1)
    return found


def _names_in(cell: str) -> _Names:
    names = _Names()
    without_magics = re.sub(r"(?m)^([ \t]*)[%!].*", r"\1pass", re.sub(r"%time +", "", cell))
    for python in (cell, without_magics):
        with contextlib.suppress(SyntaxError):
            _visit(ast.parse(python), names)
            break
    return names


def _visit(node: ast.AST, names: _Names) -> None:
    """Note the names under `node`, in the order in which Python evaluates them."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import() | ast.ImportFrom():
            names.imported |= {(a.asname or a.name).partition(".")[0] for a in node.names}
        case ast.FunctionDef() | ast.ClassDef():
            names.read_when_called |= _globals_read(
                symtable.symtable(ast.unparse(node), "", "exec")
            )
            names.assigned.add(node.name)
            return
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp() | ast.Lambda():
            read = _globals_read(symtable.symtable(ast.unparse(node), "", "exec"))
            inside = list(ast.walk(node))
            targets = (ast.walk(n.target) for n in inside if isinstance(n, ast.comprehension))
            local = {n.id for target in targets for n in target if isinstance(n, ast.Name)}
            names.read |= read - local - names.assigned
            return
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
            children.reverse()
        case ast.For():
            children = [node.iter, node.target, *node.body, *node.orelse]
        case ast.AugAssign(target=ast.Name(id=name)) if name not in names.assigned:
            names.read.add(name)
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            names.changed_in_place |= _root_name(node)
        case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
            names.changed_in_place |= _root_name(method)
        case ast.keyword(arg="out"):
            names.changed_in_place |= _root_name(node.value)
        case ast.Call(func=ast.Subscript(), args=[output, *others]):  # a launch
            arguments = set().union(*map(_root_name, others))
            names.changed_in_place |= _root_name(output) | {a for a in arguments if a[:2] == "d_"}
        case ast.Name(ctx=ast.Load()) if node.id not in names.assigned:
            names.read.add(node.id)
        case ast.Name():
            names.assigned.add(node.id)
    for child in children:
        _visit(child, names)


def _root_name(node: ast.AST) -> set[str]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _globals_read(scope: symtable.SymbolTable) -> set[str]:
    own = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(_globals_read, scope.get_children()))
