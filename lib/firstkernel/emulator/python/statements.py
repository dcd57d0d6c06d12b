"""Types statements. Where paths join, each variable gets the type that holds all of its values."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from firstkernel.emulator import form
from firstkernel.emulator.form import Expr
from firstkernel.emulator.numbers.rules import BOOL, I64
from firstkernel.emulator.python import assignments, inner, iterables
from firstkernel.emulator.python.builders import (
    TRUE,
    comma,
    negation,
    new_temporary,
    scalar_constant,
    static,
)
from firstkernel.emulator.python.expressions import condition, expression, sequence
from firstkernel.emulator.python.scope import (
    Edge,
    LoopEdges,
    NotYetAssigned,
    Scope,
    joint_bindings,
)
from firstkernel.emulator.python.source import names_in
from firstkernel.emulator.python.types import NONE, Static

T = TypeVar("T")

_MAX_TYPING_PASSES = 32
#: Stands in for a test that can't be typed until a later pass over its loop.
_UNKNOWN_TEST = scalar_constant(BOOL, True)
_NOT_COMPILED: dict[type, str] = {
    **dict.fromkeys((ast.Import, ast.ImportFrom), "import"),
    **{ast.ClassDef: "class", ast.Try: "try", ast.With: "with", ast.Delete: "del"},
}


def block(scope: Scope, nodes: Sequence[ast.stmt], join: list[Edge] | None = None) -> form.Block:
    """Type some statements. If they end at a join, their end is added to its edges."""
    statements: list[form.Statement] = []
    for node in nodes:
        if scope.reachable and (statement := _or_postponed(scope, _statement, node, None)):
            statements.append(statement)
    return form.Block(statements, [] if join is None else scope.leave(join))


def _or_postponed(scope: Scope, build: Callable[..., T], node: ast.AST, placeholder: T) -> T:
    """Type a node, unless it reads a variable that a later line of its loop may yet assign."""
    try:
        return build(scope, node)
    except NotYetAssigned:
        if scope.postponed is None:
            raise
        scope.postponed += 1
        return placeholder


def _statement(scope: Scope, node: ast.stmt) -> form.Statement | None:
    site = scope.site(node)
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            return None
        case ast.Expr(value):
            typed = expression(scope, value)
            if typed.type == Static("name", "cuda.syncthreads"):
                scope.program.uncalled_barrier = site
            return form.Evaluate(site, (typed,))
        case ast.Assign():
            return form.Evaluate(site, assignments.assign_all(scope, node))
        case ast.AnnAssign(target, _, ast.expr() as value):
            return form.Evaluate(site, assignments.assign(scope, target, expression(scope, value)))
        case ast.AugAssign():
            return form.Evaluate(site, assignments.update(scope, node))
        case ast.FunctionDef(name, parameters):
            defaults = [expression(scope, each) for each in parameters.defaults]
            target = ast.copy_location(ast.Name(name, ast.Store()), node)
            function = inner.define(scope, node, defaults)
            return form.Evaluate(site, assignments.assign(scope, target, function))
        case ast.If():
            return _if(scope, node)
        case ast.While() | ast.For():
            return _loop(scope, node)
        case ast.Break():
            return form.Break(site, scope.leave(scope.loops[-1].breaks))
        case ast.Continue():
            return form.Continue(site, scope.leave(scope.loops[-1].continues))
        case ast.Return(value):
            exit_ = form.Return(site, expression(scope, value) if value else static(NONE))
            scope.returns.append((node, exit_))
            scope.reachable = False
            return exit_
        case ast.Assert() | ast.Raise():
            return form.Evaluate(site, (_trap(scope, node),))
        case ast.Global(names) | ast.Nonlocal(names):
            if changed := set(names) & names_in(scope.source.tree, ast.Store):
                if changed <= scope.source.local_names:
                    what = f"an inner function that assigns {min(changed)}"
                    raise scope.unsupported(node, what, "let it return the new value.")
                cause = f"a kernel can't change the host's variable {min(changed)}"
                raise scope.refusal(node, cause, "write the result into a device array.")
            return None
    if type(node) in _NOT_COMPILED:
        cause = f"a kernel can't contain `{_NOT_COMPILED[type(node)]}`"
        raise scope.refusal(node, cause, "leave it out, or move it to the host.")
    if isinstance(node, ast.Match):
        raise scope.unsupported(node, "match", "write it with if and elif.")
    raise scope.unsupported(node, "this statement")


def _trap(scope: Scope, node: ast.Assert | ast.Raise) -> Expr:
    site = scope.site(node)
    details = [node.msg] if isinstance(node, ast.Assert) else getattr(node.exc, "args", [])
    error: Any = AssertionError
    if isinstance(node, ast.Raise):
        if node.exc is None:
            raise scope.unsupported(node, "a bare raise", 'write raise ValueError("why").')
        named = getattr(node.exc, "func", node.exc)
        error = scope.source.outer(named.id) if isinstance(named, ast.Name) else None
        if not (isinstance(error, type) and issubclass(error, BaseException)):
            raise scope.refusal(
                node, "this is no exception class", 'write raise ValueError("why").'
            )
    arguments = [expression(scope, detail) for detail in filter(None, details)]
    for typed in arguments:
        if typed.constant is None and not isinstance(typed.type, Static):
            cause = "an exception in a kernel can carry only constants"
            raise scope.refusal(node, cause, "use a plain string, and print() the values.")
    constants = tuple(getattr(typed.type, "value", typed.constant) for typed in arguments)
    scope.program.exceptions[site] = error, constants, True
    if isinstance(node, ast.Assert):
        return form.Trap(NONE, negation(condition(scope, node.test)), site, "a failed assert")
    scope.reachable = False
    return form.Trap(NONE, TRUE, site, "raise")


def _if(scope: Scope, node: ast.If) -> form.Statement:
    site, test = scope.site(node), _or_postponed(scope, condition, node.test, _UNKNOWN_TEST)
    if test.constant is not None:  # the compiler drops the other side unread
        taken = block(scope, node.body if test.constant else node.orelse)
        return form.If(site, TRUE, taken, form.Block())
    before, edges, sides = scope.bindings, list[Edge](), []
    for statements in (node.body, node.orelse):
        scope.resume(before)
        sides.append(block(scope, statements, edges))
    scope.join(edges)
    return form.If(site, test, *sides)


def _loop(scope: Scope, node: ast.For | ast.While) -> form.Loop:
    """Type the body again and again, until the types at its top reach a fixed point."""
    items = None
    if isinstance(node, ast.For):
        items = iterables.iterable(scope, node.iter, sequence(scope, node.iter))
    entry: list[Edge] = []
    entry_retypes = scope.leave(entry)
    top = joint_bindings(entry)
    outer_postponed, return_count, final = scope.postponed, len(scope.returns), False
    for _ in range(_MAX_TYPING_PASSES):
        del scope.returns[return_count:]
        scope.postponed = outer_postponed if final else 0
        scope.resume(top)
        scope.loops.append(edges := LoopEdges())
        loop = _while(scope, node) if isinstance(node, ast.While) else _for(scope, node, items)
        scope.loops.pop()
        grown = joint_bindings([Edge(top, []), *edges.continues])
        converged, top = grown == top, grown
        if converged and (final or not scope.postponed):
            break
        final = converged
    else:
        raise scope.refusal(node, "a variable's type grows on every round", "keep it one type.")
    if not final:
        scope.postponed = outer_postponed
    scope.join([Edge(top, []), *entry, *edges.continues])
    is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)
    is_endless = is_endless and isinstance(loop, form.While) and bool(loop.test.constant)
    scope.bindings, scope.reachable = dict(top), not is_endless
    otherwise = block(scope, node.orelse, edges.breaks)
    scope.join(edges.breaks)
    return replace(loop, retypes=entry_retypes, otherwise=otherwise)


def _while(scope: Scope, node: ast.While) -> form.Loop:
    test = _or_postponed(scope, condition, node.test, _UNKNOWN_TEST)
    body = block(scope, node.body, scope.loops[-1].continues)
    return form.While(scope.site(node), [], body, form.Block(), test)


def _for(scope: Scope, node: ast.For, items: Any) -> form.Loop:
    """A loop over anything but a range counts positions, and fetches the item at each."""
    site, counter = scope.site(node), new_temporary()
    if items.type.name == "range":
        numbers, item = items, form.Variable(items.type.item_type, counter)
    else:
        state = form.Variable(items.type, new_temporary())
        zero, one = scalar_constant(I64, 0), scalar_constant(I64, 1)
        positions = form.Range((I64,) * 3, zero, items.type.count(state), one, site)
        numbers = comma(form.Save(items.type, state.name, items), positions)
        item = items.type.item(state, form.Variable(I64, counter))
    prologue = assignments.assign(scope, node.target, item)
    if items.type.name == "range" and isinstance(node.target, ast.Name):
        counter, prologue = node.target.id, ()
    body = block(scope, node.body, scope.loops[-1].continues)
    return form.For(
        site, [], body, form.Block(), numbers, counter, prologue, items.type.name == "flat array"
    )
