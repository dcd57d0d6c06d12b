"""Copies a real GPU's arrays into the emulator and back, for `sanitize`, `profile` and the like."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from firstkernel.emulator.host.arrays import DeviceArray, allocate
from firstkernel.verify import is_device_array


def is_on_real_gpu(value: object) -> bool:
    return hasattr(type(value), "__cuda_array_interface__") and is_device_array(value)


def mirror(arrays: list[Any]) -> list[DeviceArray]:
    """Return emulator copies of real device arrays. Arrays that overlap share a buffer."""
    spans = sorted((_address_range(array), number) for number, array in enumerate(arrays))
    clusters: list[tuple[int, int, list[int]]] = []
    for (low, high), number in spans:
        if clusters and low <= clusters[-1][1]:
            start, end, members = clusters.pop()
            clusters.append((start, max(end, high), [*members, number]))
        else:
            clusters.append((low, high, [number]))
    copies: dict[int, DeviceArray] = {}
    for low, high, members in clusters:
        buffer = allocate(high - low, np.uint8, initialized=True)._buffer
        buffer.cell_bytes = math.gcd(*(arrays[number].dtype.itemsize for number in members))
        for number in members:
            real = arrays[number]
            offset = _pointer(real) - low if real.size else 0
            elements = np.ndarray(real.shape, real.dtype, buffer.bytes, offset, real.strides)
            elements[...] = real.copy_to_host()
            copies[number] = DeviceArray(buffer, elements)
    return [copies[number] for number in range(len(arrays))]


def _pointer(array: Any) -> int:
    return array.__cuda_array_interface__["data"][0]


def _address_range(array: Any) -> tuple[int, int]:
    shape, strides = array.shape, array.strides
    dummy = np.lib.stride_tricks.as_strided(np.empty(1, array.dtype), shape, strides)
    low, high = (bound - dummy.ctypes.data + _pointer(array) for bound in byte_bounds(dummy))
    return (low, high) if array.size else (0, 0)


def write_back(real: Any, copy: DeviceArray) -> None:
    """Copy a mirror's contents back to the real device array."""
    host = copy._elements.copy(order="K")
    if real.is_c_contiguous() or real.is_f_contiguous():
        real.copy_to_device(host)
    else:
        real[:] = np.ascontiguousarray(host)
