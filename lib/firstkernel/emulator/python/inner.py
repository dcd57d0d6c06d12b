"""Functions that are inlined into another: those that are defined inside it, and the prelude's."""

import ast
import inspect
from functools import cache
from typing import Any

from firstkernel.emulator.form import Expr
from firstkernel.emulator.python.builders import static
from firstkernel.emulator.python.jitted import Jitted
from firstkernel.emulator.python.scope import Bindings, Scope
from firstkernel.emulator.python.source import Source, as_def, names_in
from firstkernel.emulator.python.types import Static
from firstkernel.emulator.site import Site

_source_of = cache(Source)


class _InlinedFunction(Jitted):
    def __init__(self, caller: Scope, source: Source) -> None:
        self.source, self.options = source, {**caller.options, "inline": True}
        self.explicit, self.frozen = [], {}


class InnerSource(Source):
    """A `def` or `lambda` inside a function. Each call passes it the captured variables."""

    def __init__(self, around: Source, tree: ast.FunctionDef, defaults: list[Expr]) -> None:
        self.around, self.tree, self.name = around, tree, tree.name
        self.function, self.filename = around.function, around.filename
        names = [each.arg for each in (*tree.args.posonlyargs, *tree.args.args)]
        padded = [inspect.Parameter.empty] * (len(names) - len(defaults)) + defaults
        self.signature = inspect.Signature(
            [
                inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)
                for name, default in zip(names, padded, strict=True)
            ]
        )
        declared = (each for each in ast.walk(tree) if isinstance(each, ast.Nonlocal | ast.Global))
        stored = names_in(ast.Module(tree.body, []), ast.Store)
        self.own = {*names, *stored} - {name for each in declared for name in each.names}
        is_nested, cells = isinstance(around, InnerSource), set(self.function.__code__.co_cellvars)
        self.local_names = self.own | (around.local_names if is_nested else cells)
        #: The variables of enclosing functions that it uses.
        self.captures = (self.local_names - self.own) & names_in(ast.Module(tree.body, []))

    def site(self, node: ast.AST, name: str = "") -> Site:
        return self.around.site(node, name)


class _Expansion(Source):
    """A function of the prelude, all of whose lines count as the line of one call."""

    def __init__(self, function: Any, caller: Source, call: ast.AST, filled: str) -> None:
        vars(self).update(vars(_source_of(function)), name=caller.name)
        self._caller, self._call, self._filled = caller, call, filled

    def site(self, node: ast.AST, name: str = "") -> Site:
        return self._caller.site(self._call, self._filled if name == "_filled" else name)


def expansion(scope: Scope, call: ast.AST, function: Any, filled: str) -> Jitted:
    return _InlinedFunction(scope, _Expansion(function, scope.source, call, filled))


def define(scope: Scope, node: ast.FunctionDef | ast.Lambda, defaults: list[Expr]) -> Expr:
    if getattr(node, "decorator_list", None):
        cause = "a function inside a kernel can't have a decorator"
        raise scope.refusal(node, cause, "leave it out, or move the function above the kernel.")
    if node.args.kwonlyargs or any(each.constant is None for each in defaults):
        what = "keyword-only parameters, or defaults that are not constants, in an inner function"
        raise scope.unsupported(node, what, "give it plain parameters.")
    callees = scope.program.callees
    if (scope, node) not in callees:
        tree = node if isinstance(node, ast.FunctionDef) else as_def(node)
        callees[scope, node] = _InlinedFunction(scope, InnerSource(scope.source, tree, defaults))
    source: Any = callees[scope, node].source
    if later := source.captures - scope.bindings.keys():
        cause = f"{source.name} uses {min(later)}, which has no value yet where it is defined"
        raise scope.refusal(node, cause, f"define it after {min(later)}, or pass that to it.")
    return static(Static("function", callees[scope, node]))


def inherited(scope: Scope, call: ast.AST, callee: Source) -> Bindings:
    """The caller's variables that an inner function has from the enclosing function."""
    if not isinstance(callee, InnerSource):
        return {}
    caller = scope.source
    in_scope = (callee.local_names - callee.own) & scope.bindings.keys()
    while caller is not callee.around and isinstance(caller, InnerSource):
        in_scope -= caller.own
        caller = caller.around
    if caller is not callee.around:
        in_scope = set()
    if lacking := callee.captures - in_scope:
        what = f"calling {callee.name} from here, as it uses the outer variable {min(lacking)}"
        raise scope.unsupported(call, what, f"pass {min(lacking)} as an argument.")
    return {name: scope.bindings[name] for name in sorted(in_scope)}
