"""Explicit signatures, from strings or from Numba's types, without importing Numba."""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from firstkernel.emulator.form import ArrayType, ReferenceType, Type
from firstkernel.emulator.numbers.rules import SCALARS, Scalar
from firstkernel.emulator.python.types import NONE, can_convert, element_of, unify
from firstkernel.errors import CompileError, UnsupportedError

SCALAR_NAMES: dict[str, Scalar] = {
    **{np.dtype(scalar).name: scalar for scalar in SCALARS},
    **{np.dtype(scalar).str[1:]: scalar for scalar in SCALARS},
    **dict.fromkeys(("boolean", "bool_"), np.bool_),
    **dict.fromkeys(("intp", "int_", "longlong"), np.int64),
    **dict.fromkeys(("uintp", "uint", "ulonglong"), np.uint64),
    **{"intc": np.int32, "uintc": np.uint32, "double": np.float64, "byte": np.uint8},
    **{"char": np.int8, "uchar": np.uint8, "short": np.int16, "ushort": np.uint16},
    **{"long_": np.int64, "ulong": np.uint64, "ssize_t": np.int64, "size_t": np.uint64},
}


class DeclaredArray(NamedTuple):
    scalar: Scalar
    ndim: int
    #: "C" or "F" if it is declared contiguous, else "A".
    layout: str


class DeclaredSignature(NamedTuple):
    #: None if the signature leaves it open.
    result: Type
    parameters: tuple[Type, ...]


def is_numba_object(host_value: object) -> bool:
    return type(host_value).__module__.partition(".")[0] == "numba"


def numba_scalar(host_value: object) -> Scalar | None:
    """The scalar type for one of Numba's, such as `numba.float32`."""
    if is_numba_object(host_value) and type(host_value).__name__ in (
        "Boolean",
        "Integer",
        "Float",
        "Complex",
    ):
        return SCALAR_NAMES.get(str(host_value))
    return None


def numba_element(host_value: Any) -> Type:
    """As `numba_scalar`, and the RecordType for one of Numba's."""
    is_record = is_numba_object(host_value) and type(host_value).__name__ == "Record"
    return element_of(host_value.dtype) if is_record else numba_scalar(host_value)


def parse(declared: Any) -> DeclaredSignature:
    """Read "void(float32[:])", `void(float32[:])` or `(float32[:],)`."""
    if isinstance(declared, str):
        try:
            tree = ast.parse(declared.strip(), mode="eval").body
        except SyntaxError:
            raise _unreadable(declared) from None
        if isinstance(tree, ast.Call):
            return DeclaredSignature(_from_text(tree.func), tuple(map(_from_text, tree.args)))
        items = tree.elts if isinstance(tree, ast.Tuple) else [tree]
        return DeclaredSignature(None, tuple(map(_from_text, items)))
    if isinstance(declared, tuple):
        return DeclaredSignature(None, tuple(map(_from_numba, declared)))
    if not hasattr(declared, "return_type"):
        raise _unreadable(declared)
    result = declared.return_type and _from_numba(declared.return_type)
    return DeclaredSignature(result, tuple(map(_from_numba, declared.args)))


def best_signature(
    signatures: Sequence[DeclaredSignature], types: Sequence[Type]
) -> tuple[DeclaredSignature, list[Type]] | None:
    """The signature that needs the gentlest conversions, with the types that it converts to."""
    fitting = []
    for signature in signatures:
        if len(signature.parameters) != len(types):
            continue
        targets = [
            ArrayType(wanted.scalar, wanted.ndim, getattr(given, "origins", frozenset()))
            if isinstance(wanted, DeclaredArray)
            else given
            if isinstance(given, ReferenceType) and given.array.scalar == wanted
            else wanted
            for wanted, given in zip(signature.parameters, types, strict=True)
        ]
        if all(map(can_convert, types, targets)):
            pairs = list(zip(types, targets, strict=True))
            lossy = sum(unify(*pair) != pair[1] for pair in pairs)
            fitting.append(((lossy, sum(a != b for a, b in pairs)), signature, targets))
    return min(fitting, key=lambda entry: entry[0])[1:] if fitting else None


def _from_text(node: ast.expr) -> Type:
    match node:
        case ast.Name("void" | "none"):
            return NONE
        case ast.Name(name) if name in SCALAR_NAMES:
            return SCALAR_NAMES[name]
        case ast.Subscript(ast.Name(name), index) if name in SCALAR_NAMES:
            axes = index.elts if isinstance(index, ast.Tuple) else [index]
            dense = [isinstance(axis, ast.Slice) and axis.step is not None for axis in axes]
            layout = "C" if dense[-1] else "F" if dense[0] else "A"
            return DeclaredArray(SCALAR_NAMES[name], len(axes), layout)
        case ast.Call(ast.Name("UniTuple"), [item, ast.Constant(int(count))]):
            return (_from_text(item),) * count
        case ast.Call(ast.Name("Tuple"), [ast.Tuple(items) | ast.List(items)]):
            return tuple(map(_from_text, items))
    raise _unknown(ast.unparse(node))


def _from_numba(declared: Any) -> Type:
    if str(declared) == "none":
        return NONE
    if scalar := numba_element(declared):
        return scalar
    if hasattr(declared, "layout") and (scalar := numba_element(declared.dtype)):
        return DeclaredArray(scalar, declared.ndim, declared.layout)
    if hasattr(declared, "types"):
        return tuple(map(_from_numba, declared.types))
    raise _unknown(str(declared))


def _unreadable(declared: object) -> CompileError:
    return CompileError(
        f"{declared!r} is neither a function nor a signature.\n"
        'Fix: write @cuda.jit, or a signature such as @cuda.jit("void(float32[:], int64)").'
    )


def _unknown(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"the emulator does not know the type {name} in this signature.\n"
        "Fix: use types such as int32, float32[:] and float64[:, ::1], or leave the signature out."
    )
