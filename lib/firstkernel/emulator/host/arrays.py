"""Device arrays and their allocation. They have the methods of Numba's DeviceNDArray."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from firstkernel.emulator.host import copies, layouts
from firstkernel.emulator.host.layouts import DtypeError
from firstkernel.emulator.host.missing import PartialClass
from firstkernel.emulator.host.order import synchronize
from firstkernel.emulator.runtime.memory import Buffer
from firstkernel.emulator.tracebacks import trim_method_tracebacks, trim_traceback
from firstkernel.errors import TransferError, out_of_memory

MEMORY_BYTES = 2 << 30

_allocated_bytes = 0


def free_bytes() -> int:
    return MEMORY_BYTES - _allocated_bytes


def _count_allocation(nbytes: int) -> None:
    global _allocated_bytes
    _allocated_bytes += nbytes


def allocate(shape: Any, dtype: Any, order: Any = "C", initialized: bool = False) -> DeviceArray:
    """Allocate a device array. `order` is "C", "F" or the strides."""
    shape, dtype, strides, nbytes = layouts.layout(shape, dtype, order)
    if free_bytes() < nbytes <= MEMORY_BYTES:
        gc.collect()
    if nbytes > free_bytes():
        raise out_of_memory(nbytes, free_bytes())
    buffer = Buffer(nbytes, dtype.itemsize, initialized)
    _count_allocation(nbytes)
    weakref.finalize(buffer, _count_allocation, -nbytes)
    return DeviceArray(buffer, np.ndarray(shape, dtype, buffer.bytes, 0, strides))


def allocate_for(host: np.ndarray, initialized: bool) -> DeviceArray:
    """Allocate a device array with the shape, dtype and order of a host array."""
    layouts.require_contiguous(host, "host")
    order = "F" if host.flags.fnc else "C"
    return allocate(host.shape, host.dtype, order, initialized)


@trim_method_tracebacks
class DeviceArray(
    PartialClass,
    of="a device array",
    fix="for NumPy's methods, call .copy_to_host() first.",
    # These expose an address, which another library would pass to a real GPU.
    lacks="__cuda_array_interface__ gpu_data device_ctypes_pointer as_cuda_arg get_ipc_handle",
):
    """A strided view of a buffer. Views share the buffer, and its record of what is initialized."""

    def __init__(self, buffer: Buffer, elements: np.ndarray, stream: object = 0) -> None:
        self._buffer, self._elements = buffer, elements
        #: The stream of copies that are not given one.
        self.stream = stream
        self.shape, self.strides, self.dtype = elements.shape, elements.strides, elements.dtype
        self.size, self.ndim, self.nbytes = elements.size, elements.ndim, elements.nbytes
        self.flags = {name: elements.flags[name] for name in ("C_CONTIGUOUS", "F_CONTIGUOUS")}

    def __repr__(self) -> str:
        return f"<device array of shape {self.shape} and dtype {self.dtype}, in the emulator>"

    def __len__(self) -> int:
        return len(self._elements)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._download(None, 0, hidden=True), dtype)

    @property
    def alloc_size(self) -> int:
        return layouts.extent(self.shape, self.strides, self.dtype.itemsize)

    def getitem(self, item: Any, stream: object = 0) -> Any:
        part = self._subarray(item, stream)
        if part.ndim:
            return part
        element = part._download(None, 0, hidden=True)
        element.flags.writeable = False  # A change to a record's field would be lost.
        return element[()]

    def setitem(self, key: Any, value: Any, stream: object = 0) -> None:
        part = self._subarray(key, stream)
        if isinstance(value, DeviceArray):
            part._copy_from_device(value, part.stream)
            if not part.stream:
                synchronize()
        else:
            host = np.asarray(value).astype(self.dtype)
            copies.to_device(part._endpoint, host, part.stream, hidden=True)
            part._mark_written(True)

    __getitem__, __setitem__ = getitem, setitem

    def copy_to_host(self, ary: np.ndarray | None = None, stream: object = 0) -> np.ndarray:
        if isinstance(ary, DeviceArray):
            raise DtypeError(
                "copy_to_host fills a NumPy array, and was given a device array.\n"
                "Fix: to copy within the device, write d_target.copy_to_device(d_source)."
            )
        if ary is not None:
            layouts.require_match(self._elements, _elements_of(ary))
            layouts.require_contiguous(ary, "host")
            layouts.require_same_order(self._elements, ary, "call copy_to_host() with no argument.")
            if not ary.flags.writeable:
                raise TransferError("this host array is read-only.\nFix: copy into another.")
        return self._download(ary, stream, hidden=False)

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        other, stream = _elements_of(ary), stream or self.stream
        layouts.require_match(self._elements, other)
        layouts.require_contiguous(self._elements, "device")
        if isinstance(ary, DeviceArray):
            layouts.require_contiguous(other, "device")
            fix = "make the target with cuda.device_array_like, or write target[:] = source."
            layouts.require_same_order(self._elements, other, fix)
            self._copy_from_device(ary._make_view(lambda _: other.reshape(self.shape)), stream)
        else:
            copies.to_device(self._endpoint, other.reshape(self.shape), stream, hidden=False)
            self._mark_written(True)

    def is_c_contiguous(self) -> bool:
        return self.flags["C_CONTIGUOUS"]

    def is_f_contiguous(self) -> bool:
        return self.flags["F_CONTIGUOUS"]

    def reshape(self, *shape: Any, order: Any = "C") -> DeviceArray:
        """Return a reshaped view. As in Numba, it is bound to the default stream."""
        return self._make_view(lambda elements: elements.reshape(*shape, order=order)).bind(0)

    def ravel(self, order: Any = "C", stream: object = 0) -> DeviceArray:
        return self._make_view(lambda elements: elements.ravel(order), stream)

    def squeeze(self, axis: Any = None, stream: object = 0) -> DeviceArray:
        return self._make_view(lambda elements: elements.squeeze(axis), stream)

    def view(self, dtype: Any) -> DeviceArray:
        return self._make_view(lambda elements: elements.view(layouts.layout((), dtype)[1]))

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceArray]:
        if self.ndim != 1 or not self.is_c_contiguous():
            raise TransferError("only a contiguous 1D array can be split.\nFix: use slices.")
        starts = range(0, self.size, section)
        return (self._subarray(slice(start, start + section), stream) for start in starts)

    def bind(self, stream: object = 0) -> DeviceArray:
        return DeviceArray(self._buffer, self._elements, stream)

    def transpose(self, axes: Any = None) -> DeviceArray:
        """Return a transposed copy, not a view, as Numba does."""
        if axes and tuple(axes) == tuple(range(self.ndim)):
            return self
        if self.ndim != 2:
            raise NotImplementedError(
                "only a 2D device array can be transposed.\nFix: do it on the host."
            )
        copy = allocate(self.shape[::-1], self.dtype).bind(self.stream)
        copy._copy_from_device(
            self._make_view(lambda elements: elements.transpose(axes)), self.stream
        )
        return copy

    T = property(trim_traceback(transpose))

    @property
    def _endpoint(self) -> copies.Endpoint:
        return copies.Endpoint(self._elements, self._buffer)

    @property
    def _byte_offset(self) -> int:
        return self._elements.ctypes.data - self._buffer.bytes.ctypes.data if self.size else 0

    def _subarray(self, key: Any, stream: object) -> DeviceArray:
        keys = key if isinstance(key, tuple) else (key,)
        if wrong := [type(each) for each in keys if not isinstance(each, Integral | slice)]:
            raise DtypeError(
                f"a device array takes integers and slices as indices, not {wrong[0].__name__}.\n"
                "Fix: copy it to the host first, with .copy_to_host()."
            )
        return self._make_view(lambda elements: elements[(*keys, ...)], stream)

    def _make_view(
        self, change: Callable[[np.ndarray], np.ndarray], stream: object = 0
    ) -> DeviceArray:
        """Return the device array for `change(elements)`, which must be a view and not a copy."""
        elements = change(self._elements)
        if elements.size and not np.may_share_memory(elements, self._elements):
            raise NotImplementedError(
                "this would need a copy, which a device array does not make.\n"
                "Fix: start from a contiguous array, or do it on the host."
            )
        self._buffer.fit_cells_to(elements.itemsize)
        return DeviceArray(self._buffer, elements, stream or self.stream)

    def _download(self, into: np.ndarray | None, stream: object, hidden: bool) -> np.ndarray:
        if any(stride < 0 for stride in self.strides):
            raise NotImplementedError(
                "a reversed device array can't be copied to the host.\n"
                "Fix: copy the whole array, and reverse it there."
            )
        into = np.empty_like(self._elements) if into is None else into
        copies.to_host(into.reshape(self.shape), self._endpoint, stream or self.stream, hidden)
        return into

    def _copy_from_device(self, source: DeviceArray, stream: object) -> None:
        written = source._written_flags()
        copies.on_device(self._endpoint, source._endpoint, stream)
        self._mark_written(True if written is None else written.all(axis=-1, keepdims=True))

    def _written_flags(self) -> np.ndarray | None:
        """Return a view of the buffer's "written" flags, or None if all of it is initialized.

        The view has this array's shape, and a last axis for the cells of each element.
        """
        written, cell = self._buffer.written, self._buffer.cell_bytes
        if written is None or not self.size:
            return None
        shape = (*self.shape, self.dtype.itemsize // cell)
        strides = (*(stride // cell for stride in self.strides), 1)
        return np.ndarray(shape, bool, written, self._byte_offset // cell, strides)

    def _mark_written(self, flags: Any) -> None:
        if self._buffer.written is None and not np.all(flags):
            self._buffer.written = np.ones(self._buffer.cell_count, bool)
        if (written := self._written_flags()) is not None:
            written[...] = flags


def _elements_of(array: Any) -> np.ndarray:
    if not isinstance(array, np.ndarray | DeviceArray):
        raise DtypeError(f"can't copy to or from a {type(array).__name__}.\nFix: use an array.")
    return array._elements if isinstance(array, DeviceArray) else np.asarray(array)
