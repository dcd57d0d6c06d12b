"""Types `a[...]`: elements and views of arrays, and items of tuples."""

import ast
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import (
    ArrayType,
    Axis,
    Expr,
    RecordType,
    ReferenceType,
    Slice,
    is_scalar,
)
from firstkernel.emulator.numbers.rules import BOOL, I64, INTEGERS, REALS, SIGNED
from firstkernel.emulator.python.builders import (
    comma,
    convert,
    implicit,
    item_at,
    items_of,
    length_of,
    new_temporary,
    pack,
    saved,
    scalar_constant,
)
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.types import NONE, as_integer, can_convert, describe
from firstkernel.emulator.site import Site

Index = Expr | Slice
#: `...`, which stands for a whole slice of each axis that has no other index.
ELLIPSIS = Slice()


def element(scope: Scope, node: ast.expr, array: Expr, indices: list[Index]) -> form.Element:
    """The reference `array[indices]`. `node` is the array's expression."""
    name, ndim = ast.unparse(node), array.type.ndim
    indices = [each for index in indices for each in _spread(index)]
    if ellipses := [n for n, index in enumerate(indices) if index is ELLIPSIS]:
        if ellipses[1:]:
            raise scope.refusal(node, "an index has two ellipses", "write : for one of them.")
        indices[ellipses[0] : ellipses[0] + 1] = [Slice()] * (ndim + 1 - len(indices))
    if len(indices) > ndim:
        raise scope.refusal(
            node,
            f"{name} is {describe(array.type)}, which takes no more than {ndim} "
            f"{'index' if ndim == 1 else 'indices'}",
            "give one index for each axis.",
        )
    type_ = ReferenceType(array.type, tuple(map(_axis, indices)), name)
    return form.Element(type_, array, tuple(_as_int64(scope, node, each) for each in indices))


class Place:
    """What a reference stands for, which may be an element, a record or a view."""

    def __init__(self, scope: Scope, node: ast.expr, reference: Expr) -> None:
        """`node` is the array's expression."""
        self.scope, self.node, self.reference = scope, node, reference
        self.array, self.name = reference.type.array, reference.type.name
        self.site = scope.site(node, self.name)
        slices = sum(isinstance(index, Slice) for index in getattr(reference, "indices", ()))
        ndim = self.array.ndim - len(reference.type.axes) + slices
        self.type = replace(self.array, ndim=ndim) if ndim else self.array.scalar
        if isinstance(self.type, RecordType):
            self.type = reference.type

    def load(self) -> Expr:
        if isinstance(self.type, ReferenceType):  # as on a GPU, a record refers to its array
            return self.reference
        node = form.Load if is_scalar(self.type) else form.Subarray
        return node(self.type, self.reference, self.site)

    def store(self, value: Expr) -> Expr:
        if isinstance(self.array.scalar, RecordType):
            raise self.scope.unsupported(self.node, "filling several records at once")
        if is_scalar(self.type):
            return form.Store(NONE, self.storable(value), self.reference, self.site)
        if isinstance(value.type, ArrayType):
            cause = "a kernel can't copy a whole array or row at once"
            raise self.scope.refusal(self.node, cause, "copy the elements in a loop.")
        if self.type.ndim == 1 and isinstance(value.type, tuple):
            return self._store_row(value)
        return form.Fill(NONE, self.storable(value), self.load(), self.site)

    def update(self, combine: Callable[[Expr], Expr]) -> Expr:
        """`place += x`, where `combine` types the new value from the old."""
        old = form.Variable(self.type, new_temporary())
        return form.Update(NONE, self.reference, old.name, self.storable(combine(old)), self.site)

    def storable(self, value: Expr) -> Expr:
        """The value, converted for an element."""
        if not can_convert(value.type, self.array.scalar):
            raise self.scope.refusal(
                self.node,
                f"an element of {self.name} can't hold {describe(value.type)}",
                "store one number in each element. For a complex number, take .real or abs().",
            )
        self.require_writable()
        return convert(value, self.array.scalar)

    def require_writable(self) -> None:
        if self.array.readonly:
            raise self.scope.refusal(
                self.node,
                f"{self.name} is a constant, copied from the host, and can't be written",
                "pass a device array to the kernel as an argument, and write to that.",
            )

    def _store_row(self, value: Expr) -> Expr:
        """For `image[y, x] = (red, green, blue)`."""
        length = len(value.type)
        converted = (self.type.scalar,) * length
        if not can_convert(value.type, converted) or len(set(value.type)) != 1:
            cause = f"a tuple stored in {self.name} must hold real numbers of one type"
            raise self.scope.refusal(self.node, cause, "store the items one by one.")
        self.require_writable()
        (first_items, items), (first_row, row) = (
            saved(convert(value, converted)),
            saved(self.load()),
        )
        trap = length_check(self.site, row, length, "storing a tuple in a row of another length")
        places = [element(self.scope, self.node, row, [int64(n)]) for n in range(length)]
        stores = [form.Store(NONE, item_at(items, n), at, self.site) for n, at in enumerate(places)]
        return comma(first_items, first_row, trap, *stores)


def load(scope: Scope, node: ast.expr, array: Expr, indices: list[Index]) -> Expr:
    """`array[indices]`. `node` is the array's expression."""
    return Place(scope, node, element(scope, node, array, indices)).load()


def int64(number: int) -> Expr:
    return scalar_constant(I64, number)


def length_check(site: Site, array: Expr, length: int, cause: str) -> Expr:
    """Ends the threads in which the array has another length."""
    return form.Trap(NONE, implicit(BOOL, "!=", length_of(array), int64(length)), site, cause)


def _axis(index: Index) -> Axis:
    if isinstance(index, Slice):
        ends = filter(None, (index.start, index.stop))
        return Axis(deliberate=all(end.constant is not None for end in ends))
    return Axis(wraps=index.type in SIGNED, deliberate=index.constant is not None)


def _as_int64(scope: Scope, node: ast.expr, index: Index) -> Index:
    if isinstance(index, Expr):
        return integer_index(scope, node, index)
    bounds = [
        convert(each, I64) if each and each.type in REALS else each for each in _bounds(index)
    ]
    return Slice(*(each and integer_index(scope, node, each) for each in bounds))


def _bounds(index: Slice) -> tuple[Expr | None, ...]:
    return index.start, index.stop, index.step


def integer_index(scope: Scope, node: ast.expr, index: Expr) -> Expr:
    if index.type not in INTEGERS:
        if as_integer(index.type) in INTEGERS:  # The compiler takes it in some places only.
            raise scope.unsupported(node, f"{describe(index.type)} as an index", "add .value.")
        fix = "index with one integer for each axis."
        if index.type in (np.float16, np.float32, np.float64):
            fix = (
                "in a kernel /, math.floor and math.ceil always give a float, and so does a "
                "variable that gets a float on any path. Use //, or int(...)."
            )
            if reason := scope.why_float(scope.program.parent_of(node)):
                fix = f"make the integers all signed or all unsigned, or use int(...). {reason}"
        cause = f"an index of {ast.unparse(node)} is {describe(index.type)}, not an integer"
        raise scope.refusal(node, cause, fix)
    return convert(index, I64)


def _spread(index: Index) -> list[Index]:
    """`a[position]`, where position is a tuple, has an index for each item."""
    if isinstance(index, Slice) or not isinstance(index.type, tuple):
        return [index]
    return list(items_of(index))


def subscript(scope: Scope, node: ast.expr, container: Expr, indices: list[Index]) -> Expr:
    if isinstance(container.type, ArrayType):
        if len(indices) == 1 and indices[0] is ELLIPSIS:
            raise scope.refusal(node, "[...] can only be assigned to", "leave it out.")
        return load(scope, node, container, indices)
    if not isinstance(container.type, tuple) or len(indices) != 1:
        raise not_an_array(scope, node, container)
    (index,), length = indices, len(container.type)
    if isinstance(index, Slice):
        if any(bound and bound.constant is None for bound in _bounds(index)):
            raise scope.refusal(node, "a tuple's slice must be constant", "use plain numbers.")
        positions = range(length)[
            slice(*(each.constant if each else None for each in _bounds(index)))
        ]
        first, again = saved(container)
        return comma(first, pack([item_at(again, position) for position in positions]))
    position = integer_index(scope, node, index)
    if index.constant is not None:
        if not -length <= index.constant < length:
            cause = f"{ast.unparse(node)} has length {length}, so it has no item {index.constant}"
            raise scope.refusal(node, cause, "count from 0. An array has one size for each axis.")
        return item_at(container, index.constant)
    site = scope.site(node, ast.unparse(node))
    return form.DynamicItem(item_type(scope, node, container), container, position, site)


def item_type(scope: Scope, node: ast.AST, items: Expr) -> object:
    """The one type of a tuple whose item is chosen as the kernel runs."""
    first = items.type[0] if items.type else None
    if isinstance(first, ArrayType) and all(isinstance(item, ArrayType) for item in items.type):
        first = replace(first, origins=frozenset().union(*(item.origins for item in items.type)))
        if all(replace(item, origins=first.origins) == first for item in items.type):
            return first
    elif len(set(items.type)) == 1:
        return first
    raise scope.refusal(
        node,
        "a tuple that is looped over, or indexed by a variable, must have items of one type",
        "write them all alike, as in (1.0, 2.5).",
    )


def not_an_array(scope: Scope, node: ast.expr, container: Expr) -> Exception:
    name = ast.unparse(node)
    if getattr(container.type, "kind", "") == "function":
        cause = "a kernel can't launch another kernel"
        return scope.refusal(node, cause, f"call it as a device function: {name}(...).")
    if getattr(container.type, "name", "") == "flat array":
        return scope.unsupported(node, "indexing .flat", "index the array, or .reshape(-1).")
    if getattr(container.type, "kind", "") == "text":
        return scope.unsupported(node, "indexing a string", "use an array of character codes.")
    return scope.refusal(
        node,
        f"{name} is {describe(container.type)}, which can't be indexed or assigned to like this",
        "check that it is the array that you meant, and the order of the launch's arguments.",
    )
