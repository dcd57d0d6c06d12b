"""The emulator's copy of a real GPU's array starts a buffer, where the array itself may not."""

from collections.abc import Iterable
from typing import Any

from firstkernel.emulator.runtime.memory import Region

#: Every allocation on a GPU starts at a multiple of this.
_ALLOCATION_BYTES = 256


class Alignment:
    def __init__(self, names: Iterable[str], arguments: tuple) -> None:
        self._real: dict[str, Any] = {}
        named = list(zip(names, arguments, strict=False))
        for name, thing in named:
            if isinstance(thing, tuple):
                named += [(f"{name}[{number}]", item) for number, item in enumerate(thing)]
            elif interface := getattr(thing, "__cuda_array_interface__", None):
                self._real[name] = interface["data"][0] or 0, thing.dtype.itemsize

    def offset_of(self, region: Region) -> int:
        """The bytes to add to an address in the region's buffer, for that on the GPU."""
        name = region.name.partition(".")[0]  # of a field, the array of records
        if region.space != "global" or name not in self._real:
            return 0
        (pointer, itemsize), offset = self._real[name], region.offset * region.dtype.itemsize
        return (pointer - offset // itemsize * itemsize) % _ALLOCATION_BYTES
