"""Makes pinned and mapped arrays, and puts a launch that may use them into its stream."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from firstkernel.emulator.host import copies, hazards, layouts, order, pinned
from firstkernel.emulator.host.arrays import DeviceArray
from firstkernel.emulator.host.layouts import DtypeError
from firstkernel.emulator.host.missing import PartialClass, missing
from firstkernel.emulator.settings import current_settings, override_settings
from firstkernel.emulator.site import callers_site
from firstkernel.emulator.trace import Finding, Work
from firstkernel.emulator.tracebacks import trim_method_tracebacks
from firstkernel.errors import LaunchError, OutOfMemoryError
from firstkernel.verify import is_device_array


class MappedArray(
    np.ndarray,
    PartialClass,
    of="a mapped array",
    fix="use it as a NumPy array, or take cuda.as_cuda_array(a).",
):
    """A NumPy array that a kernel uses in place."""

    #: Its views and copies have none, as Numba's have no address on the device.
    on_device: DeviceArray | None = None

    @classmethod
    def of(cls, memory: np.ndarray) -> MappedArray:
        array = memory.view(cls)
        array.on_device = DeviceArray(pinned.buffer_of(memory) or pinned.lock(memory), memory)
        return array

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        pinned.note_assignment(self, key)

    def fill(self, value: Any) -> None:
        super().fill(value)
        pinned.note_assignment(self, ...)


def pinned_array(shape: Any, dtype: Any, order: Any) -> np.ndarray:
    shape, dtype = layouts.layout(shape, dtype)
    strides = layouts.strides_for(shape, dtype.itemsize, order)
    nbytes = layouts.extent(shape, strides, dtype.itemsize)
    try:
        buffer = pinned.HostBuffer(np.zeros(nbytes, np.uint8), dtype.itemsize)
    except (MemoryError, ValueError):
        raise OutOfMemoryError(
            f"the host has no room for {nbytes:,} bytes of pinned memory.\n"
            "Fix: pin less. Pinned memory must fit in RAM, since it is never swapped out."
        ) from None
    return np.ndarray(shape, dtype, np.asarray(buffer), 0, strides)


@trim_method_tracebacks
class Pinning:
    """`with cuda.pinned(a):`, or `with cuda.mapped(a) as d_a:`."""

    def __init__(self, arrays: tuple[np.ndarray, ...], mapped: bool, stream: object = 0) -> None:
        for array in arrays:
            if not isinstance(array, np.ndarray):
                raise DtypeError(
                    f"only a NumPy array can be pinned, not a {type(array).__name__}.\n"
                    "Fix: give the array on the host."
                )
            layouts.require_contiguous(array, "host")
        self._arrays, self._mapped, self._stream = arrays, mapped, stream

    def __enter__(self) -> Any:
        self._buffers = [pinned.lock(array) for array in self._arrays]
        if not self._mapped:
            return None
        pairs = zip(self._buffers, map(np.asarray, self._arrays), strict=True)
        on_device = [DeviceArray(*pair, self._stream) for pair in pairs]
        return on_device[0] if len(on_device) == 1 else on_device

    def __exit__(self, *_: object) -> None:
        order.wait_for_device()  # The driver does, before it lets go of the memory.
        for buffer in self._buffers:
            buffer.release()


def as_device_argument(thing: Any) -> Any:
    """A mapped array as a device array. Anything else that a kernel may take stays as it is."""
    if isinstance(thing, tuple):  # A named one keeps its names.
        return tuple.__new__(type(thing), map(as_device_argument, thing))
    if isinstance(thing, MappedArray):
        if thing.on_device is None:
            raise LaunchError(
                "Numba can give the device only a whole mapped array, and this is a slice or a "
                "copy of one.\nFix: slice cuda.as_cuda_array(a) instead, or slice in the kernel."
            )
        return thing.on_device
    if not is_device_array(thing) and hasattr(thing, "__cuda_array_interface__"):
        raise missing(
            f"a {type(thing).__name__} from {type(thing).__module__}, which lies on a real GPU",
            "copy it to a NumPy array first, or run this without the emulator.",
        )
    return thing


def refuse_in_a_stream(queue: order.Queue, thing: object) -> None:
    if queue is not order.DEFAULT and isinstance(thing, np.ndarray) and not thing.dtype.names:
        raise LaunchError(
            "a launch in a stream takes no NumPy array: numba-cuda 0.30 refuses it.\n"
            "Fix: copy it with cuda.to_device(a, stream=stream), and pass what that returns."
        )


@contextmanager
def submit_launch(queue: order.Queue, name: str, given: tuple) -> Iterator[Work]:
    """Around a launch, and the copies that it makes of its host arrays."""
    on_host, copies_back = [], False
    in_place: dict[pinned.HostBuffer, list[np.ndarray]] = {}
    for thing in _flattened(given):
        if isinstance(thing, np.ndarray):
            refuse_in_a_stream(queue, thing)
            on_host.append(copies.on_host(thing))
            copies_back = True
        elif isinstance(thing, DeviceArray) and isinstance(thing._buffer, pinned.HostBuffer):
            on_host.append(thing._side)
            in_place.setdefault(thing._buffer, []).append(thing._elements)
    work = order.submit(queue, "launch", name)
    with ExitStack() as stack:
        for side in on_host:
            stack.enter_context(side.seen_by_device(writer=work))
        if hazards.matter(work) or (in_place and "race" in current_settings().checks):
            stack.enter_context(_checking_order(work, in_place))
        yield work
    if copies_back:
        order.wait(work.clock)


@contextmanager
def _checking_order(
    work: Work, arrays: dict[pinned.HostBuffer, list[np.ndarray]]
) -> Iterator[None]:
    """Around a launch: warn of clashes with other streams, and with the host in mapped `arrays`."""
    found = {buffer: buffer.snapshot(arrays[buffer]) for buffer in arrays}
    footprints = hazards.Footprints(work)
    with override_settings(observers=(*current_settings().observers, footprints)):
        yield
    uses = list(footprints.uses())
    if hazards.matter(work):
        for clash in list(hazards.clashes(uses)):
            hazards.report(clash, work)
    for region, use in uses:
        if isinstance(buffer := region.buffer, pinned.HostBuffer) and buffer in found:
            facts = {"kernel": work.name, "kind": use.kind}
            finding = Finding("changed early", work.site or callers_site(), use.name, facts=facts)
            buffer.watch(use, found[buffer], finding)


def _flattened(given: tuple) -> Iterator[Any]:
    for thing in given:
        yield from _flattened(thing) if isinstance(thing, tuple) else [thing]
