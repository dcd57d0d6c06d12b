"""Device arrays as the host sees them. They have the methods of Numba's, and not NumPy's."""

from __future__ import annotations

import gc
import math
import weakref
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from firstkernel.emulator import settings
from firstkernel.emulator.language.signatures import numba_scalar
from firstkernel.emulator.runtime.memory import Buffer
from firstkernel.errors import TransferError, out_of_memory

MEMORY_BYTES = 2 << 30

_allocations: weakref.WeakSet[Buffer] = weakref.WeakSet()


class DtypeError(TransferError, TypeError):
    """Numba raises a TypeError for these."""


def free_bytes() -> int:
    return MEMORY_BYTES - sum(buffer.bytes.size for buffer in _allocations)


def layout(shape: Any, dtype: Any) -> tuple[tuple[int, ...], np.dtype]:
    """Check the shape and dtype of a new array."""
    if isinstance(shape, np.integer):  # Numba takes these only inside a tuple.
        raise DtypeError(
            f"an array's length must be Python's own integer, and {shape} is a NumPy "
            f"{type(shape).__name__}.\nFix: convert it with int(...)."
        )
    if scalar := numba_scalar(dtype):
        raise DtypeError(
            f"Numba's {dtype} works as a dtype only inside a kernel.\n"
            f"Fix: on the host, write np.{np.dtype(scalar).name}."
        )
    sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if not all(isinstance(size, Integral) for size in sizes):
        raise DtypeError(
            f"an array's shape must be an integer or a tuple of integers, not {shape!r}.\n"
            "Fix: use // or int(). To copy an existing array, use cuda.to_device."
        )
    if any(size < 0 for size in sizes):
        raise TransferError(f"an array can't have the shape {shape}.\nFix: use sizes of 0 or more.")
    dtype = np.dtype(dtype)
    if dtype.hasobject or not dtype.itemsize:
        raise DtypeError(
            f"the device can't hold elements of type {dtype}.\n"
            "Fix: use a rectangular array of numbers, such as np.array(data, dtype=np.float32)."
        )
    return tuple(map(int, sizes)), dtype


def allocate(shape: Any, dtype: Any, order: Any = "C", initialized: bool = False) -> DeviceArray:
    shape, dtype = layout(shape, dtype)
    nbytes = math.prod(shape) * dtype.itemsize
    if free_bytes() < nbytes <= MEMORY_BYTES:
        gc.collect()
    if nbytes > free_bytes():
        raise out_of_memory(nbytes, free_bytes())
    buffer = Buffer(nbytes, dtype.itemsize, initialized)
    _allocations.add(buffer)
    return DeviceArray(buffer, buffer.elements(dtype).reshape(shape, order=order))


def order_of(array: Any) -> str:
    return "F" if array.flags["F_CONTIGUOUS"] and not array.flags["C_CONTIGUOUS"] else "C"


def upload(host: Any, hidden: bool, copy: bool = True) -> DeviceArray:
    host = np.asarray(host)
    core = host[tuple(slice(None) if stride else slice(1) for stride in host.strides) or ...]
    _require_contiguous(core, "host")
    array = allocate(host.shape, host.dtype, order_of(host), initialized=copy)
    if copy:
        array._elements[...] = host
        settings.log_copy("to_device", host.nbytes, hidden)
    return array


def _require_contiguous(array: np.ndarray, side: str) -> None:
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        fix = "use np.ascontiguousarray(a)." if side == "host" else "copy the whole array."
        raise TransferError(
            f"this {side} array is not contiguous (it is a column, or a slice with a step), so it "
            f"can't be copied in one piece.\nFix: {fix}"
        )


class DeviceArray:
    """A view of a buffer. Slices share the buffer, and with it what is known of each element."""

    def __init__(self, buffer: Buffer, elements: np.ndarray) -> None:
        self._buffer, self._elements = buffer, elements
        self.shape, self.strides, self.dtype = elements.shape, elements.strides, elements.dtype
        self.size, self.ndim, self.nbytes = elements.size, elements.ndim, elements.nbytes
        self.alloc_size = elements.nbytes
        self.flags = {name: elements.flags[name] for name in ("C_CONTIGUOUS", "F_CONTIGUOUS")}

    def __repr__(self) -> str:
        return f"<device array of shape {self.shape} and dtype {self.dtype}, in the emulator>"

    def __len__(self) -> int:
        return len(self._elements)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._download(None, hidden=True), dtype)

    def __getitem__(self, key: Any) -> Any:
        part = self._part(key)
        return part if part.ndim else part._download(None, hidden=True)[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        part = self._part(key)
        if isinstance(value, DeviceArray):
            part._copy_from_device(value)
        else:
            part._elements[...] = np.asarray(value).astype(self.dtype)
            part._mark_written(True)
            settings.log_copy("to_device", part.nbytes, hidden=True)

    def copy_to_host(self, ary: np.ndarray | None = None, stream: object = 0) -> np.ndarray:
        if isinstance(ary, DeviceArray):
            raise DtypeError(
                "copy_to_host fills a NumPy array, and was given a device array.\n"
                "Fix: to copy within the device, write d_target.copy_to_device(d_source)."
            )
        if ary is not None:
            self._require_match(ary)
            _require_contiguous(ary, "host")
            if ary.squeeze().strides != self._elements.squeeze().strides and self.size:
                raise TransferError(
                    "the two arrays have incompatible strides: their elements lie in different "
                    "orders.\nFix: call copy_to_host() with no argument."
                )
        return self._download(ary, hidden=False)

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        self._require_match(ary)
        _require_contiguous(self._elements, "device")
        if isinstance(ary, DeviceArray):
            self._copy_from_device(ary.squeeze().reshape(self.shape, order=order_of(ary)))
        else:
            self._elements[...] = ary.reshape(self.shape)
            self._mark_written(True)
            settings.log_copy("to_device", self.nbytes, hidden=False)

    def is_c_contiguous(self) -> bool:
        return self.flags["C_CONTIGUOUS"]

    def is_f_contiguous(self) -> bool:
        return self.flags["F_CONTIGUOUS"]

    def reshape(self, *shape: Any, order: Any = "C") -> DeviceArray:
        return self._viewed(lambda elements: elements.reshape(*shape, order=order))

    def ravel(self, order: Any = "C", stream: object = 0) -> DeviceArray:
        return self._viewed(lambda elements: elements.ravel(order))

    def squeeze(self, axis: Any = None, stream: object = 0) -> DeviceArray:
        return self._viewed(lambda elements: elements.squeeze(axis))

    def view(self, dtype: Any) -> DeviceArray:
        return self._viewed(lambda elements: elements.view(layout((), dtype)[1]))

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceArray]:
        return (self[start : start + section] for start in range(0, self.size, section))

    def bind(self, stream: object = 0) -> DeviceArray:
        return self

    def transpose(self) -> DeviceArray:
        """A transposed copy, as Numba makes."""
        if self.ndim != 2:
            raise NotImplementedError("only a 2D device array can be transposed")
        copy = allocate(self.shape[::-1], self.dtype)
        copy._copy_from_device(self._viewed(np.transpose))
        return copy

    T = property(transpose)

    @property
    def _byte_offset(self) -> int:
        return self._elements.ctypes.data - self._buffer.bytes.ctypes.data if self.size else 0

    def _part(self, key: Any) -> DeviceArray:
        keys = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(each, Integral | slice) for each in keys):
            raise DtypeError(
                f"a device array takes integers and slices as indices, not {type(key).__name__}.\n"
                "Fix: copy it to the host first, with .copy_to_host()."
            )
        return self._viewed(lambda elements: elements[(*keys, ...)])

    def _viewed(self, change: Callable[[np.ndarray], np.ndarray]) -> DeviceArray:
        elements = change(self._elements)
        if elements.size and not np.may_share_memory(elements, self._elements):
            raise NotImplementedError("this would need a copy, which a device array does not make")
        self._buffer.fit_cells_to(elements.itemsize)
        return DeviceArray(self._buffer, elements)

    def _download(self, into: np.ndarray | None, hidden: bool) -> np.ndarray:
        if any(stride < 0 for stride in self.strides):
            raise NotImplementedError("a reversed device array can't be copied to the host")
        settings.log_copy("to_host", self.nbytes, hidden)
        if into is None:
            return self._elements.copy(order="K")
        into[...] = self._elements.reshape(into.shape)
        return into

    def _copy_from_device(self, source: DeviceArray) -> None:
        written = source._written()
        self._elements[...] = source._elements
        self._mark_written(True if written is None else written.all(axis=-1, keepdims=True))

    def _written(self) -> np.ndarray | None:
        """The buffer's flags in this array's shape, with a last axis for each element's cells."""
        written, cell = self._buffer.written, self._buffer.cell_bytes
        if written is None or not self.size:
            return None
        shape = (*self.shape, self.dtype.itemsize // cell)
        strides = (*(stride // cell for stride in self.strides), 1)
        return np.ndarray(shape, bool, written, self._byte_offset // cell, strides)

    def _mark_written(self, flags: Any) -> None:
        if self._buffer.written is None and not np.all(flags):
            self._buffer.written = np.ones(self._buffer.cell_count, bool)
        if (written := self._written()) is not None:
            written[...] = flags

    def _require_match(self, other: Any) -> None:
        if not isinstance(other, np.ndarray | DeviceArray):
            raise DtypeError(f"can't copy to or from a {type(other).__name__}.\nFix: use an array.")
        if other.dtype != self.dtype:
            raise DtypeError(
                f"incompatible dtype: {self.dtype} on the device and {other.dtype} on the other "
                f"side. A copy does not convert.\nFix: make both arrays {self.dtype}."
            )
        if other.squeeze().shape != self.squeeze().shape:
            raise TransferError(
                f"incompatible shape: {self.shape} on the device and {other.shape} on the other "
                "side.\nFix: make both arrays the same shape."
            )
