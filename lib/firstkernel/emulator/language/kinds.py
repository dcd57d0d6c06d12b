"""The types of a kernel's values, and typed expressions.

A type is a NumPy scalar class, a tuple of types, or one of the classes here.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from firstkernel.emulator.numbers import rules
from firstkernel.emulator.numbers.arithmetic import Value, caster
from firstkernel.emulator.runtime.flow import Evaluate
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.ledger import Abandoned

Type = Any


@dataclass(frozen=True)
class ArrayType:
    scalar: rules.Scalar
    ndim: int
    #: The kernel's arguments that it may be a view of.
    origins: frozenset[str] = frozenset()
    readonly: bool = False


@dataclass(frozen=True)
class IterableType:
    """What a `for` loop needs: the number of items, and the item of each round."""

    name: str
    item_type: Type
    count: Callable[[Value], Value] = field(compare=False)
    item: Callable[[Group, Value, int], Value] = field(compare=False)


@dataclass(frozen=True)
class Static:
    """Something that is wholly known before the launch. A "name" is like "cuda.grid"."""

    kind: Literal["name", "scalar type", "function", "module", "text", "none"]
    value: Any = None


@dataclass(frozen=True)
class Conflict:
    """The type of a variable whose paths disagree. Only reading it is an error."""

    first: Type
    second: Type


NONE = Static("none")
#: Stands for the value of a Static at run time.
NOTHING = np.int8(0)


@dataclass(frozen=True)
class Expr:
    type: Type
    run: Evaluate
    #: The Python number, or tuple of them, if the compiler treats it as a constant.
    constant: Any = None
    #: The two factors of a floating-point product, which an addition may fuse with.
    factors: tuple["Expr", "Expr"] | None = None


def static(kind: Static) -> Expr:
    return Expr(kind, lambda group: NOTHING)


def fixed(type_: Type, value: Value, constant: Any = None) -> Expr:
    return Expr(type_, lambda group: value, constant)


def pack(items: list[Expr]) -> Expr:
    runs = [item.run for item in items]
    constants = tuple(item.constant for item in items)
    return Expr(
        tuple(item.type for item in items),
        lambda group: tuple([run(group) for run in runs]),
        None if None in constants else constants,
    )


def is_scalar(type_: Type) -> bool:
    return isinstance(type_, type)


def unify(first: Type, second: Type) -> Type:
    """The type that holds both, or a Conflict."""
    if first == second or isinstance(first, Conflict):
        return first
    if isinstance(second, Conflict):
        return second
    if is_scalar(first) and is_scalar(second):
        return rules.unify(first, second)
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        items = tuple(map(unify, first, second))
        if not any(isinstance(item, Conflict) for item in items):
            return items
    arrays = isinstance(first, ArrayType) and isinstance(second, ArrayType)
    if arrays and (first.scalar, first.ndim) == (second.scalar, second.ndim):
        readonly = first.readonly or second.readonly
        return replace(first, origins=first.origins | second.origins, readonly=readonly)
    return Conflict(first, second)


def converter(source: Type, target: Type) -> Callable[[Value], Value]:
    if source != target and is_scalar(source):
        return caster(source, target)
    if source != target and isinstance(source, tuple):
        each = list(map(converter, source, target))
        return lambda items: tuple(to(item) for to, item in zip(each, items, strict=True))
    return lambda value: value


def convert(expr: Expr, target: Type) -> Expr:
    if expr.type == target:
        return expr
    to, run = converter(expr.type, target), expr.run
    return Expr(target, lambda group: to(run(group)))


def can_convert(source: Type, target: Type) -> bool:
    """Whether Numba converts by itself, as it does for a store, at whatever loss."""
    if isinstance(source, tuple) and isinstance(target, tuple):
        return len(source) == len(target) and all(map(can_convert, source, target))
    if is_scalar(source) and is_scalar(target):
        return source not in rules.COMPLEXES or target in rules.COMPLEXES
    return not isinstance(unify(source, target), Conflict)


def filler(type_: Type) -> Value:
    """A value for lanes that have none. With no array to stand in, the launch can't go on."""
    if isinstance(type_, tuple):
        return tuple(map(filler, type_))
    if isinstance(type_, ArrayType | IterableType):
        raise Abandoned
    return type_(0) if is_scalar(type_) else NOTHING


def describe(type_: Type) -> str:
    """The type in words, with its article."""
    if is_scalar(type_):
        name = np.dtype(type_).name
        return f"an {name}" if name.startswith("i") else f"a {name}"
    if isinstance(type_, ArrayType):
        return f"a {type_.ndim}D {np.dtype(type_.scalar).name} array"
    if isinstance(type_, tuple):
        return f"a tuple of {len(type_)}"
    if isinstance(type_, IterableType):
        return f"a {type_.name}"
    return {"name": str(type_.value), "none": "None", "text": "a string"}.get(
        type_.kind, f"a {type_.kind}"
    )
