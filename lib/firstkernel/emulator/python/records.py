"""Types the fields of records: `bodies[i].mass`, `bodies[i]["mass"]` and `bodies.mass`."""

import ast
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr, RecordType, ReferenceType, Type
from firstkernel.emulator.numbers.rules import part_of, scalar_of
from firstkernel.emulator.python.builders import comma, item_at, pack, saved
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.subscripts import Index, Place
from firstkernel.emulator.python.types import NONE, describe

_ALIGN = "make the type with np.dtype([...], align=True)."


class FieldPlace(Place):
    """One field of one record. If some records leave it unaligned, it is moved in pieces."""

    def __init__(self, scope: Scope, node: ast.expr, record: Expr, name: str) -> None:
        dtype, offset = _find_field(scope, node, record.type.array, name)
        if offset % np.dtype(part_of(scalar_of(dtype.base))).itemsize:
            cause = f"the field {name} of {record.type.name} is not aligned"
            raise scope.refusal(node, cause, _ALIGN)
        self._save_record, saved_record = saved(record)
        self._pieces = _pieces(scope, node, saved_record, name)
        super().__init__(scope, node, member(record, f".{name}", dtype, offset))

    def load(self) -> Expr:
        if len(self._pieces) == 1:
            return super().load()
        return comma(self._save_record, self._load_pieces())

    def store(self, value: Expr) -> Expr:
        if isinstance(self.type, ArrayType):
            fix = "assign to its elements, in a loop."
            if isinstance(value.type, ArrayType):
                raise self.scope.unsupported(self.node, "copying an array into a field", fix)
            cause = f"a field that is an array can't be set to {describe(value.type)}"
            raise self.scope.refusal(self.node, cause, fix)
        if len(self._pieces) == 1:
            return super().store(value)
        types = tuple(piece.type.array.scalar for piece in self._pieces)
        first, parts = saved(form.Bitcast(types, self.storable(value)))
        stores = [
            form.Store(NONE, item_at(parts, n), piece, self.site)
            for n, piece in enumerate(self._pieces)
        ]
        return comma(self._save_record, first, *stores)

    def update(self, combine: Callable[[Expr], Expr]) -> Expr:
        if len(self._pieces) == 1:
            return super().update(combine)
        return self.store(combine(self._load_pieces()))

    def _load_pieces(self) -> Expr:
        loads = [Place(self.scope, self.node, piece).load() for piece in self._pieces]
        return form.Bitcast(self.type, pack(loads))


class RecordPlace(Place):
    """`bodies[i]` as the target of an assignment, which copies every field."""

    def store(self, value: Expr) -> Expr:
        scope, node, record = self.scope, self.node, self.array.scalar
        if not isinstance(value.type, ReferenceType) or value.type.array.scalar != record:
            cause = f"a record of {self.name} can't be set to {describe(value.type)}"
            raise scope.refusal(node, cause, "set its fields one by one, or copy a record like it.")
        self.require_writable()
        (first_source, source), (first_target, target) = saved(value), saved(self.reference)
        copies = [
            Place(scope, node, to).store(Place(scope, node, from_).load())
            for from_, to in zip(self._numbers_in(source), self._numbers_in(target), strict=True)
        ]
        return comma(first_source, first_target, *copies)

    def _numbers_in(self, record: Expr) -> list[Expr]:
        """A reference to each number of a record, also to those in fields that are arrays."""
        return [
            member(record, piece.suffix, piece.dtype, piece.byte_offset + n * piece.dtype.itemsize)
            for name in names_of(record.type)
            for piece in _pieces(self.scope, self.node, record, name)
            for n in range(math.prod(piece.shape))
        ]


def member(owner: Expr, suffix: str, dtype: np.dtype, offset: int = 0) -> form.Member:
    """What has this dtype and offset in each element of an array, or in a reference's element."""
    array = _array_of(owner.type)
    type_ = replace(array, scalar=scalar_of(dtype.base), ndim=array.ndim + dtype.ndim)
    if isinstance(owner.type, ReferenceType):
        type_ = replace(owner.type, array=type_)
    return form.Member(type_, owner, suffix, dtype.base, offset, dtype.shape)


def has_fields(type_: Type) -> bool:
    return isinstance(type_, ReferenceType) or isinstance(
        getattr(type_, "scalar", None), RecordType
    )


def names_of(type_: Type) -> tuple[str, ...]:
    return _array_of(type_).scalar.dtype.names


def _array_of(type_: Type) -> Type:
    return type_.array if isinstance(type_, ReferenceType) else type_


def name_in(scope: Scope, node: ast.expr, container: Expr, indices: list[Index]) -> str | None:
    """The field that `container[indices]` names, if it names one."""
    index = indices[0] if len(indices) == 1 and isinstance(indices[0], Expr) else None
    if has_fields(container.type) and index and getattr(index.type, "kind", "") == "text":
        return index.type.value
    if not isinstance(container.type, ReferenceType):
        return None
    names = names_of(container.type)
    if not index or index.constant not in range(len(names)):
        cause = "a record's field must be chosen by a constant"
        raise scope.refusal(node, cause, f"write {ast.unparse(node)}.{names[0]}.")
    return names[int(index.constant)]


def field(scope: Scope, node: ast.expr, owner: Expr, name: str) -> Expr:
    """A field of a record, or the array of that field of every record."""
    if isinstance(owner.type, ReferenceType):
        return FieldPlace(scope, node, owner, name).load()
    whole, *more = _pieces(scope, node, owner, name)
    if more:
        raise _unaligned(scope, node, name)
    return whole


def _find_field(scope: Scope, node: ast.expr, array: ArrayType, name: str) -> tuple[np.dtype, int]:
    """A field's dtype and its offset in bytes."""
    record = array.scalar.dtype
    if name not in record.names:
        cause = f"{ast.unparse(node)} has no field {name}"
        raise scope.refusal(node, cause, f"use one of: {', '.join(record.names)}.")
    return record.fields[name][:2]


def _pieces(scope: Scope, node: ast.expr, owner: Expr, name: str) -> list[form.Member]:
    """A field as one member, or as several smaller ones where some records leave it unaligned."""
    array = _array_of(owner.type)
    dtype, offset = _find_field(scope, node, array, name)
    size = math.gcd(dtype.base.itemsize, offset, array.scalar.dtype.itemsize)
    if size == dtype.base.itemsize:
        return [member(owner, f".{name}", dtype, offset)]
    if dtype.shape:
        raise _unaligned(scope, node, name)
    starts = range(offset, offset + dtype.itemsize, size)
    return [member(owner, f".{name}", np.dtype(f"u{size}"), start) for start in starts]


def _unaligned(scope: Scope, node: ast.expr, name: str) -> Exception:
    what = f"the unaligned field {name} as an array"
    return scope.unsupported(node, what, _ALIGN)
