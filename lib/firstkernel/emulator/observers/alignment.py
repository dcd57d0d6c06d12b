"""Carries the alignment of a real GPU's arrays over to the emulator's copies of them.

A copy begins at the start of its buffer, but the real array may be a slice that begins in the
middle of a sector. That changes how many sectors its requests touch.
"""

from collections.abc import Iterable

from firstkernel.emulator.runtime.memory import Region

#: Every allocation on a GPU starts at a multiple of this.
_ALLOCATION_ALIGNMENT = 256


class Alignment:
    """The device pointers of a launch's arguments, by parameter name."""

    def __init__(self, names: Iterable[str], arguments: tuple) -> None:
        #: The pointer and the item size of each argument that is in a real GPU's memory.
        self._device_arrays: dict[str, tuple[int, int]] = {}
        named = list(zip(names, arguments, strict=False))
        for name, argument in named:
            if isinstance(argument, tuple):
                named += [(f"{name}[{number}]", item) for number, item in enumerate(argument)]
            elif interface := getattr(argument, "__cuda_array_interface__", None):
                self._device_arrays[name] = interface["data"][0] or 0, argument.dtype.itemsize

    def offset_of(self, region: Region) -> int:
        """Return the bytes to add to an address in the region's buffer to align it as on a GPU."""
        name = region.name.partition(".")[0]  # a field is aligned by its array of records
        if region.space != "global" or name not in self._device_arrays:
            return 0
        pointer, itemsize = self._device_arrays[name]
        offset = region.offset * region.dtype.itemsize
        return (pointer - offset // itemsize * itemsize) % _ALLOCATION_ALIGNMENT
