"""Validates and computes the shapes, dtypes and strides of device arrays and of copies."""

from numbers import Integral
from typing import Any

import numpy as np

from firstkernel.emulator.form import is_scalar
from firstkernel.emulator.python.numba_types import numba_element
from firstkernel.errors import TransferError


class DtypeError(TransferError, TypeError):
    """Also a TypeError, which is what Numba raises."""


def layout(shape: Any, dtype: Any, order: Any = "C") -> tuple[tuple, np.dtype, tuple, int]:
    """Validate the arguments for a new array. Return its shape, dtype, strides and bytes."""
    if isinstance(shape, np.integer):  # Numba takes these only inside a tuple.
        raise DtypeError(
            f"an array's length must be Python's own integer, and {shape} is a NumPy "
            f"{type(shape).__name__}.\nFix: convert it with int(...)."
        )
    if is_scalar(scalar := numba_element(dtype)):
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
    shape = tuple(map(int, sizes))
    strides = _strides(shape, dtype.itemsize, order)
    return shape, dtype, strides, extent(shape, strides, dtype.itemsize)


def _strides(shape: tuple[int, ...], itemsize: int, order: Any) -> tuple[int, ...]:
    """Return the strides in bytes. `order` is "C", "F", or the strides themselves."""
    if isinstance(order, str):
        if order not in ("C", "F"):
            raise TransferError(f'an array has no order {order!r}.\nFix: give "C" or "F".')
        axes = range(len(shape))
        return _dense_strides(shape, itemsize, axes if order == "F" else axes[::-1])
    strides = tuple(order) if isinstance(order, tuple | list) else (order,)
    if len(strides) != len(shape) or not all(isinstance(s, int) and s >= 0 for s in strides):
        raise TransferError(
            f"the strides {order!r} don't fit the shape {shape}.\n"
            "Fix: give the bytes between neighbours for each axis, or leave them out."
        )
    return tuple(map(int, strides))


def like(array: Any, maker: str) -> dict[str, Any]:
    """Return the keywords that allocate a dense array with this one's shape and axis order."""
    if not hasattr(array, "flags") or not hasattr(array, "strides"):
        raise DtypeError(
            f"{maker}_like takes an array, not a {type(array).__name__}.\n"
            f"Fix: use cuda.{maker}(shape, dtype)."
        )
    keywords = {"shape": array.shape, "dtype": array.dtype}
    if array.flags["C_CONTIGUOUS"] or array.flags["F_CONTIGUOUS"]:
        return keywords | {"order": "C" if array.flags["C_CONTIGUOUS"] else "F"}
    fastest_first = sorted(range(array.ndim), key=array.strides.__getitem__)
    return keywords | {"strides": _dense_strides(array.shape, array.dtype.itemsize, fastest_first)}


def _dense_strides(shape: tuple[int, ...], itemsize: int, fastest_first: Any) -> tuple[int, ...]:
    strides = [0] * len(shape)
    for axis in fastest_first:
        strides[axis], itemsize = itemsize, itemsize * shape[axis]
    return tuple(strides)


def extent(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> int:
    """Return the number of bytes from an array's lowest address to its highest."""
    steps = (abs(stride) * (size - 1) for size, stride in zip(shape, strides, strict=True))
    return 0 if 0 in shape else itemsize + sum(steps)


def require_contiguous(array: np.ndarray, side: str) -> None:
    """Raise a TransferError unless the array is contiguous, apart from broadcast axes."""
    core = array[tuple(slice(None) if stride else slice(1) for stride in array.strides) or ...]
    if not core.flags.forc:
        fix = "use np.ascontiguousarray(a)." if side == "host" else "copy the whole array."
        raise TransferError(
            f"this {side} array is not contiguous (it is a column, or a slice with a step), so it "
            f"can't be copied in one piece.\nFix: {fix}"
        )


def require_match(device: np.ndarray, other: np.ndarray) -> None:
    if other.dtype != device.dtype:
        raise DtypeError(
            f"incompatible dtype: {device.dtype} on the device and {other.dtype} on the other "
            f"side. A copy does not convert.\nFix: make both arrays {device.dtype}."
        )
    if other.squeeze().shape != device.squeeze().shape:
        raise TransferError(
            f"incompatible shape: {device.shape} on the device and {other.shape} on the other "
            "side.\nFix: make both arrays the same shape."
        )


def require_same_order(device: np.ndarray, other: np.ndarray, fix: str) -> None:
    if device.size and other.squeeze().strides != device.squeeze().strides:
        raise TransferError(
            "the two arrays have incompatible strides: their elements lie in different "
            f"orders.\nFix: {fix}"
        )
