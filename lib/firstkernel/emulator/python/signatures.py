"""Explicit signatures, from strings or from Numba's types, without importing Numba."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from firstkernel.emulator.form import ArrayType, ReferenceType, Type
from firstkernel.emulator.numbers.rules import Scalar
from firstkernel.emulator.python.numba_types import LOOKALIKES, numba_element
from firstkernel.emulator.python.types import NONE, can_convert, unify
from firstkernel.errors import CompileError, UnsupportedError


class DeclaredArray(NamedTuple):
    scalar: Scalar
    ndim: int
    #: "C" or "F" if it is declared contiguous, else "A".
    layout: str


class DeclaredSignature(NamedTuple):
    #: None if the signature leaves it open.
    result: Type
    parameters: tuple[Type, ...]


def parse(declared: Any) -> DeclaredSignature:
    """Read "void(float32[:])", `void(float32[:])` or `(float32[:],)`."""
    if isinstance(declared, str):
        declared = _evaluate(declared)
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
        targets = list(map(parameter_type, signature.parameters, types))
        if all(map(can_convert, types, targets)):
            pairs = list(zip(types, targets, strict=True))
            lossy = sum(unify(*pair) != pair[1] for pair in pairs)
            fitting.append(((lossy, sum(a != b for a, b in pairs)), signature, targets))
    return min(fitting, key=lambda entry: entry[0])[1:] if fitting else None


def parameter_type(declared: Type, given: Type) -> Type:
    """The type that a declared parameter has, given its argument's. An array keeps its origins."""
    if isinstance(declared, DeclaredArray):
        return ArrayType(declared.scalar, declared.ndim, getattr(given, "origins", frozenset()))
    is_same_record = isinstance(given, ReferenceType) and given.array.scalar == declared
    return given if is_same_record else declared


def _evaluate(text: str) -> Any:
    """As in Numba, the text is an expression over the type names. A lone type is a parameter."""
    try:
        declared = eval(text.strip(), {"__builtins__": {}}, LOOKALIKES)
    except NameError as error:
        raise _unknown(str(error.name)) from None
    except Exception:
        raise _unreadable(text) from None
    return declared if isinstance(declared, tuple) or hasattr(declared, "args") else (declared,)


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
