"""A launch's arguments: their types, and their values as the kernel will see them."""

import enum
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from firstkernel.emulator.form import ArrayType, Axis, Record, ReferenceType, Type, is_scalar
from firstkernel.emulator.host import arrays, mirror
from firstkernel.emulator.host.arrays import DeviceArray
from firstkernel.emulator.language.outer import enum_type, number
from firstkernel.emulator.language.signatures import DeclaredArray, Signature, best_signature
from firstkernel.emulator.language.types import (
    EnumType,
    can_convert,
    describe,
    element_of,
    tuple_like,
)
from firstkernel.emulator.numbers.arithmetic import Value, caster
from firstkernel.emulator.runtime.memory import Region
from firstkernel.errors import LaunchError, SignatureError, UnsupportedError


class NoSignatureError(SignatureError, TypeError):
    """Numba raises a TypeError."""


def _is_array(thing: object) -> bool:
    return isinstance(thing, np.ndarray | DeviceArray) or mirror.is_on_real_gpu(thing)


def one_record(name: str, record: Record) -> ReferenceType:
    return ReferenceType(ArrayType(record, 1, frozenset([name])), (Axis(),), name)


def type_of(name: str, thing: Any) -> Type:
    if isinstance(thing, tuple):
        items = [type_of(f"{name}[{n}]", item) for n, item in enumerate(thing)]
        return tuple_like(thing, items)
    if isinstance(thing, np.ndarray) and hasattr(thing, "mask"):
        raise LaunchError(
            f"the argument {name} is a masked array, which a kernel can't take.\n"
            f"Fix: pass {name}.filled(0), and the mask as an array of its own."
        )
    if _is_array(thing) and (scalar := element_of(thing.dtype)):
        return ArrayType(scalar, thing.ndim, frozenset([name]))
    if isinstance(thing, enum.Enum) and (member := enum_type(thing)):
        return member
    if (value := number(thing)) is not None:
        return type(value)
    if isinstance(thing, np.void) and (scalar := element_of(thing.dtype)):
        return one_record(name, scalar)
    if isinstance(getattr(thing, "dtype", None), np.dtype) and thing.dtype.kind in "fVmM":
        what = "records with such fields" if thing.dtype.fields else thing.dtype
        raise UnsupportedError(
            f"the emulator does not support {what}, the type of the argument {name}.\n"
            "Fix: use bool, integers, floats, complex, or records whose fields are those."
        )
    what = f"an array of {thing.dtype}" if _is_array(thing) else f"a Python {type(thing).__name__}"
    fix = "pass numbers, tuples and arrays only."
    if isinstance(thing, list | range):
        fix = f"make it an array: cuda.to_device(np.array({name}))."
    elif isinstance(thing, int):
        what = "an integer of over 64 bits"
    raise LaunchError(f"the argument {name} is {what}, which a kernel can't take.\nFix: {fix}")


def require_writable(given: dict[str, Any], written: frozenset[str]) -> None:
    for name, thing in _arrays_in(given):
        if name in written and isinstance(thing, np.ndarray) and not thing.flags.writeable:
            raise LaunchError(
                f"the kernel writes to its argument {name}, which is a read-only NumPy array.\n"
                "Fix: pass a device array, made with cuda.to_device, or a .copy() of it."
            )


def fit_signatures(
    kernel: str, signatures: list[Signature], given: dict[str, Any], types: list[Type]
) -> list[Type]:
    """The types to run with. A GPU does not check arrays against a signature: it misreads them."""
    laid_out = [each for each in signatures if _layouts_fit(each, given.values())]
    fitting = best_signature(laid_out, types)
    if fitting is None and len(signatures) > 1:
        raise NoSignatureError(
            f"none of the signatures of kernel {kernel} takes {', '.join(map(describe, types))}.\n"
            "Fix: convert the arguments (::1 asks for a contiguous array), or add a signature."
        )
    declared = (fitting[0] if fitting else signatures[0]).parameters
    for (name, thing), wanted, kind in zip(given.items(), declared, types, strict=False):
        if isinstance(wanted, DeclaredArray):
            expected = ArrayType(wanted.scalar, wanted.ndim)
            if not can_convert(kind, expected):
                raise _contradiction(kernel, name, describe(kind), describe(expected))
            if wanted.layout != "A" and not thing.flags[f"{wanted.layout}_CONTIGUOUS"]:
                contiguous = f"{wanted.layout}-contiguous"
                raise _contradiction(kernel, name, f"not {contiguous}", contiguous)
        elif isinstance(kind, ReferenceType) and kind.array.scalar == wanted:
            continue
        elif not can_convert(kind, wanted):
            raise _contradiction(kernel, name, describe(kind), describe(wanted))
        elif is_scalar(kind) and np.dtype(kind).kind == "f" and np.dtype(wanted).kind in "iu":
            raise LaunchError(
                f"the argument {name} is a float, and the signature of {kernel} wants an integer.\n"
                f"Fix: pass int({name})."
            )
    assert fitting is not None
    return fitting[1]


def _layouts_fit(signature: Signature, given: Iterable[Any]) -> bool:
    return all(
        thing.flags[f"{wanted.layout}_CONTIGUOUS"]
        for wanted, thing in zip(signature.parameters, given, strict=False)
        if isinstance(wanted, DeclaredArray) and wanted.layout != "A" and _is_array(thing)
    )


def _contradiction(kernel: str, name: str, actual: str, declared: str) -> SignatureError:
    return SignatureError(
        f"the argument {name} is {actual}, but the signature of kernel {kernel} says {declared}.\n"
        "A GPU does not check this: every thread would misread the bytes.\n"
        "Fix: convert the array (np.array and np.zeros make float64 unless told), or drop the "
        "signature."
    )


class Arguments:
    """Moves what is not yet in the emulator's memory there, and back again afterwards."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._given = given
        self._outside = {name: thing for name, thing in _arrays_in(given)}
        real = {name: a for name, a in self._outside.items() if mirror.is_on_real_gpu(a)}
        self.from_real_gpu = bool(real)
        self._inside = dict(zip(real, mirror.mirror(list(real.values())), strict=True))
        for name, thing in self._outside.items():
            if name not in real:
                on_host = isinstance(thing, np.ndarray)
                self._inside[name] = arrays.upload(thing) if on_host else thing
        self.regions = {name: _region(name, self._inside[name]) for name in self._outside}

    def values(self, types: Sequence[Type]) -> list[Value]:
        pairs = zip(self._given.items(), types, strict=True)
        return [self._value(name, thing, kind) for (name, thing), kind in pairs]

    def _value(self, name: str, thing: Any, kind: Type) -> Value:
        if isinstance(thing, tuple):
            items = enumerate(zip(thing, kind, strict=True))
            return tuple(self._value(f"{name}[{n}]", *item) for n, item in items)
        if isinstance(kind, ReferenceType):
            return self.regions[name].view(), (np.int64(0),)
        if name in self.regions:
            return self.regions[name].view()
        value = number(thing.value if isinstance(thing, enum.Enum) else thing)
        if isinstance(kind, EnumType):
            return value
        with np.errstate(all="ignore"):
            return caster(value.dtype.type, kind)(value)

    def passed_twice(self, written: frozenset[str]) -> tuple[str, str] | None:
        """Two arguments that are one host array, of which the kernel writes at least one."""
        hosts = [pair for pair in self._outside.items() if isinstance(pair[1], np.ndarray)]
        for position, (name, array) in enumerate(hosts):
            for other_name, other in hosts[:position]:
                if written & {name, other_name} and np.may_share_memory(array, other):
                    return other_name, name
        return None

    def copy_back(self, written: frozenset[str]) -> None:
        """Like Numba, copy every host array back, in order, whether it was written or not."""
        for name, thing in self._outside.items():
            if isinstance(thing, np.ndarray):
                result = arrays.download(self._inside[name])
                if thing.flags.writeable:
                    thing[...] = result
            elif name in written and mirror.is_on_real_gpu(thing):
                mirror.write_back(thing, self._inside[name])


def _arrays_in(given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, thing in given.items():
        if isinstance(thing, tuple):
            yield from _arrays_in({f"{name}[{n}]": item for n, item in enumerate(thing)})
        elif isinstance(thing, np.void):  # One record is an array of one, in the same memory.
            yield name, np.asarray(thing).reshape(1)
        elif _is_array(thing):
            yield name, thing


def _region(name: str, array: DeviceArray) -> Region:
    itemsize = array.dtype.itemsize
    if any(distance % itemsize for distance in (array._byte_offset, *array.strides)):
        raise LaunchError(
            f"the argument {name} is misaligned: its elements do not start at multiples of "
            f"{itemsize} bytes, and a GPU would fault.\nFix: take the view before slicing."
        )
    strides = tuple(stride // itemsize for stride in array.strides)
    dtype, offset = np.dtype(element_of(array.dtype)), array._byte_offset // itemsize
    return Region(name, "global", array._buffer, dtype, array.shape, strides, offset)
