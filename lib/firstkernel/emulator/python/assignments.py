"""Types assignments: to variables, to elements, and to tuples of those."""

import ast

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr, ReferenceType
from firstkernel.emulator.numbers.rules import F64, INTEGERS
from firstkernel.emulator.python import expressions, iterables, records, subscripts
from firstkernel.emulator.python.builders import item_at, new_temporary
from firstkernel.emulator.python.operators import SYMBOLS, operate
from firstkernel.emulator.python.scope import Binding, Scope
from firstkernel.emulator.python.subscripts import Place
from firstkernel.emulator.python.types import NONE, describe

Effects = tuple[Expr, ...]


def assign(scope: Scope, target: ast.expr, value: Expr) -> Effects:
    match target:
        case ast.Name(name):
            statement = scope.program.parent_of(target)
            reason = scope.why_float(statement) if value.type is F64 and statement else ""
            scope.bindings[name] = Binding(value.type, value.constant, why_float=reason)
            scope.latest_types[name] = value.type
            return (form.Assign(NONE, name, value),)
        case ast.Subscript() | ast.Attribute():
            return (_place(scope, target).store(value),)
        case ast.Tuple(targets) | ast.List(targets):
            return _unpack(scope, target, targets, value)
    raise _unassignable(scope, target)


def assign_all(scope: Scope, node: ast.Assign) -> Effects:
    """`a = value`, or `a = b = value`."""
    value = expressions.expression(scope, node.value)
    binding = scope.bindings.get(getattr(node.value, "id", ""))
    divided_at, target = binding and binding.divided_at, node.targets[0]
    if divided_at and isinstance(target, ast.Subscript) and _place(scope, target).type is not F64:
        raise _integer_division_refusal(scope, divided_at)
    if len(node.targets) == 1:
        return assign(scope, target, value)
    held = form.Assign(NONE, new_temporary(), value)
    sources = [_read_back(scope, held, each) for each in node.targets]
    return (held, *_assign_each(scope, node.targets, sources))


def update(scope: Scope, node: ast.AugAssign) -> Effects:
    """`target += value`, and its relatives."""
    target, symbol, divides_integers = node.target, SYMBOLS[type(node.op)], False

    def combine(old: Expr) -> Expr:
        nonlocal divides_integers
        operand = expressions.expression(scope, node.value)
        new = operate(scope, node, symbol, old, operand)
        divides_integers = symbol == "/" and {old.type, operand.type} <= set(INTEGERS)
        if divides_integers and not isinstance(target, ast.Name):
            raise _integer_division_refusal(scope, node)
        return new

    if not isinstance(target, ast.Name):
        return (_place(scope, target).update(combine),)
    new = combine(expressions.expression(scope, target))
    effects = assign(scope, target, new)
    if divides_integers:
        scope.bindings[target.id] = Binding(new.type, divided_at=node)
    return effects


def _integer_division_refusal(scope: Scope, node: ast.AST) -> Exception:
    """numba-cuda types `int /= int` as an integer but computes a float64, and trips over that."""
    return scope.refusal(
        node,
        "numba-cuda fails on /= between two integers",
        "write x = x / n for a float, or x //= n for an integer.",
    )


def _place(scope: Scope, target: ast.Subscript | ast.Attribute) -> Place:
    node, owner = target.value, expressions.expression(scope, target.value)
    if isinstance(target, ast.Subscript):
        indices = expressions.indices(scope, target.slice)
        name = records.name_in(scope, node, owner, indices)
    else:
        name = target.attr
    if name and isinstance(owner.type, ReferenceType):
        return records.FieldPlace(scope, node, owner, name)
    if name:
        raise _unassignable(scope, target)
    if not isinstance(owner.type, ArrayType):
        raise subscripts.not_an_array(scope, node, owner)
    reference = subscripts.element(scope, node, owner, indices)
    place = Place(scope, node, reference)
    is_record = isinstance(place.type, ReferenceType)
    return records.RecordPlace(scope, node, reference) if is_record else place


def _unassignable(scope: Scope, target: ast.expr) -> Exception:
    cause = f"{ast.unparse(target)} can't be assigned to"
    return scope.refusal(target, cause, "assign to a variable, an element or a record's field.")


def _unpack(scope: Scope, node: ast.expr, targets: list[ast.expr], value: Expr) -> Effects:
    if isinstance(value.type, ArrayType):
        value = iterables.unpacked(scope, node, value, len(targets))
    if not isinstance(value.type, tuple) or len(value.type) != len(targets):
        raise scope.refusal(
            node,
            f"{describe(value.type)} can't be unpacked into {len(targets)} variables",
            "match their numbers: i = cuda.grid(1), or x, y = cuda.grid(2).",
        )
    if isinstance(value, form.MakeTuple):  # held apart, so that one undefined item taints no other
        held = [form.Assign(NONE, new_temporary(), item) for item in value.items]
        sources = [_read_back(scope, *pair) for pair in zip(held, targets, strict=True)]
    else:
        held = [form.Assign(NONE, new_temporary(), value)]
        sources = [item_at(_read_back(scope, held[0], each), n) for n, each in enumerate(targets)]
    return (*held, *_assign_each(scope, targets, sources))


def _read_back(scope: Scope, held: form.Assign, target: ast.expr) -> Expr:
    """A temporary's value, on its way to one of several targets."""
    site = scope.site(target, "the value")
    return form.Variable(held.value.type, held.name, site, constant=held.value.constant)


def _assign_each(scope: Scope, targets: list[ast.expr], values: list[Expr]) -> list[Expr]:
    pairs = zip(targets, values, strict=True)
    return [effect for target, value in pairs for effect in assign(scope, target, value)]
