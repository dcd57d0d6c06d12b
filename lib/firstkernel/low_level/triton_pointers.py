"""A device array in the form that Triton expects of a PyTorch tensor."""

from typing import Any

import numpy as np

from firstkernel.errors import OutOfBoundsError

#: A guard zone on each side of an interpreted array, which catches out-of-bounds stores.
MARGIN_BYTES = 1 << 20
MARGIN_FILL = 0xA5


class DevicePointer:
    """A real GPU's array, with the two members that Triton's launcher reads."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.dtype = array.dtype

    def data_ptr(self) -> int:
        return int(self.array.__cuda_array_interface__["data"][0])


class InterpreterPointer(DevicePointer):
    """Imitates a PyTorch tensor and its storage, as far as Triton's interpreter uses them.

    The interpreter calls `cpu()` before a launch, runs on the copy, and ends with `copy_()`.
    """

    def data_ptr(self) -> int:
        # A unique fake address. It is aligned, since the compiler specializes on alignment.
        return id(self.array) * 16

    def untyped_storage(self) -> "InterpreterPointer":
        return self

    def cpu(self) -> "_HostCopy":
        return _HostCopy(self.array.copy_to_host())

    def new_empty(self, size: int, device: str) -> "_HostTensor":
        return _HostTensor(self.dtype)

    def storage_offset(self) -> None:
        """Return None, as `size` and `stride` do: the host copy needs no layout."""

    size = stride = storage_offset

    def copy_(self, copy: "_HostCopy") -> None:
        margins = np.concatenate([copy.padded[:MARGIN_BYTES], copy.padded[-MARGIN_BYTES:]])
        if (margins != MARGIN_FILL).any():
            raise OutOfBoundsError(
                f"the Triton kernel stored outside an array of {self.array.size:,} elements.\n"
                "Fix: give tl.store a mask that is False for every offset past the array's end."
            )
        # Only what changed goes back, since another argument may overlap this one.
        changed = copy.bytes != copy.before
        if changed.any():
            values = self.array.copy_to_host()
            values.reshape(-1).view(np.uint8)[changed] = copy.bytes[changed]
            self.array.copy_to_device(values)


class _HostCopy:
    """The storage on which the interpreter runs: the array's bytes between two guard zones."""

    def __init__(self, values: np.ndarray) -> None:
        self.before = values.reshape(-1).view(np.uint8)
        self.padded = np.pad(self.before, MARGIN_BYTES, constant_values=MARGIN_FILL)
        self.bytes = self.padded[MARGIN_BYTES:-MARGIN_BYTES]
        self.address = self.padded.ctypes.data + MARGIN_BYTES


class _HostTensor:
    """The tensor that the interpreter makes with `new_empty`, and points at a `_HostCopy`."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype

    def set_(self, copy: _HostCopy, *layout: None) -> None:
        self._copy = copy

    def untyped_storage(self) -> _HostCopy:
        return self._copy

    def data_ptr(self) -> int:
        return self._copy.address
