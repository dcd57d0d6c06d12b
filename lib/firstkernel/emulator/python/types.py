"""The types of a Python kernel's values, and Numba's rules for mixing them.

Beside the typed form's own types there are Aliases for what only Python has.
"""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from firstkernel.emulator.form import (
    Alias,
    ArrayType,
    Axis,
    Expr,
    RecordType,
    ReferenceType,
    Type,
    is_scalar,
)
from firstkernel.emulator.numbers import rules


@dataclass(frozen=True)
class EnumType(Alias):
    """A member of an enumeration. Its value is the member's."""

    members: enum.EnumType
    representation: rules.Scalar


class NamedTypes(tuple):
    """The type of a named tuple."""

    fields: tuple[str, ...]

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and self.fields == getattr(other, "fields", None)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


def tuple_like(sample: object, items: Iterable[Type]) -> tuple:
    """The type of a tuple of these, with the names of the fields if the sample has any."""
    if not (fields := getattr(sample, "_fields", None) or getattr(sample, "fields", None)):
        return tuple(items)
    named = NamedTypes(items)
    named.fields = fields
    return named


@dataclass(frozen=True)
class IterableType(Alias):
    """What a `for` loop can go over. Its value is a state, from which the items are computed."""

    name: str
    item_type: Type
    #: Make the expression for the number of items in a state, and for its item at a position.
    #: Each may evaluate its arguments more than once.
    count: Callable[[Expr], Expr] = field(compare=False)
    item: Callable[[Expr, Expr], Expr] = field(compare=False)
    representation: Type = field(compare=False)


@dataclass(frozen=True)
class Static(Alias):
    """Something that is wholly known before the launch. A "name" is like "cuda.grid"."""

    kind: Literal[
        "name", "scalar type", "tuple type", "function", "builder", "module", "text", "none"
    ]
    value: Any = None


@dataclass(frozen=True)
class Conflict:
    """The type of a variable whose paths disagree. Only reading it is an error."""

    first: Type
    second: Type


NONE = Static("none")


def as_integer(type_: Type) -> Type:
    """Numba converts a member of an IntEnum to an integer, and to nothing else."""
    whole = isinstance(type_, EnumType) and issubclass(type_.members, enum.IntEnum)
    return type_.representation if whole else type_


def element_of(dtype: np.dtype) -> Type:
    """The type of an array's elements, or None if kernels can't compute with it here."""
    if not dtype.fields:
        return rules.scalar_of(dtype)
    plain = all(rules.scalar_of(each[0].base) for each in dtype.fields.values())
    return RecordType(np.dtype((np.void, dtype))) if plain else None


def unify(first: Type, second: Type) -> Type:
    """The type that holds both, or a Conflict."""
    if first == second or isinstance(first, Conflict):
        return first
    if isinstance(second, Conflict):
        return second
    if is_scalar(first) and is_scalar(second):
        return rules.unify(first, second)
    if {as_integer(first), as_integer(second)} <= set(rules.INTEGERS):
        return rules.unify(as_integer(first), as_integer(second))
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        items = tuple_like(first, map(unify, first, second))
        if not any(isinstance(item, Conflict) for item in items):
            return items
    arrays = isinstance(first, ArrayType) and isinstance(second, ArrayType)
    if arrays and (first.scalar, first.ndim) == (second.scalar, second.ndim):
        readonly = first.readonly or second.readonly
        return replace(first, origins=first.origins | second.origins, readonly=readonly)
    if isinstance(first, ReferenceType) and isinstance(second, ReferenceType):
        array = unify(first.array, second.array)
        if isinstance(array, ArrayType):
            axes = tuple(
                Axis(*map(max, *pair)) for pair in zip(first.axes, second.axes, strict=True)
            )
            return replace(first, array=array, axes=axes)
    return Conflict(first, second)


def can_convert(source: Type, target: Type) -> bool:
    """Whether Numba converts by itself, as it does for a store, at whatever loss."""
    if isinstance(source, tuple) and isinstance(target, tuple):
        return len(source) == len(target) and all(map(can_convert, source, target))
    if target in rules.INTEGERS:
        source = as_integer(source)
    if is_scalar(source) and is_scalar(target):
        return source not in rules.COMPLEXES or target in rules.COMPLEXES
    return not isinstance(unify(source, target), Conflict)


def describe(type_: Type) -> str:
    """The type in words, with its article."""
    if is_scalar(type_):
        name = np.dtype(type_).name
        return f"an {name}" if name.startswith("i") else f"a {name}"
    if isinstance(type_, ArrayType):
        name = "record" if isinstance(type_.scalar, RecordType) else np.dtype(type_.scalar).name
        return f"a {type_.ndim}D {name} array"
    if isinstance(type_, RecordType | ReferenceType):
        return "a record"
    if isinstance(type_, EnumType):
        return f"a member of {type_.members.__name__}"
    if isinstance(type_, tuple):
        return f"a tuple of {len(type_)}"
    if isinstance(type_, IterableType):
        return f"a {type_.name}"
    return {"name": str(type_.value), "none": "None", "text": "a string"}.get(
        type_.kind, f"a {type_.kind}"
    )
