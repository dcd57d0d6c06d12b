"""The emulated device and its context, for programs that ask about their card."""

from typing import NamedTuple

from firstkernel import limits
from firstkernel.emulator.host import arrays
from firstkernel.errors import UnsupportedError


class MissingFeatureError(UnsupportedError, AttributeError):
    """An AttributeError too, so that `hasattr` works."""


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Device:
    id = 0
    name = "firstkernel CPU emulator"
    WARP_SIZE = limits.WARP_SIZE
    MAX_THREADS_PER_BLOCK = limits.MAX_THREADS_PER_BLOCK
    MAX_SHARED_MEMORY_PER_BLOCK = limits.MAX_SHARED_BYTES
    MAX_BLOCK_DIM_X, MAX_BLOCK_DIM_Y, MAX_BLOCK_DIM_Z = limits.MAX_BLOCK_DIM
    MAX_GRID_DIM_X, MAX_GRID_DIM_Y, MAX_GRID_DIM_Z = limits.MAX_GRID_DIM
    MULTIPROCESSOR_COUNT = 1

    def __getattr__(self, name: str) -> None:
        raise MissingFeatureError(
            f"the emulator is no real card, so it has no {name}.\n"
            "Fix: firstkernel.device_info() describes either back end."
        )


class Devices(list[Device]):
    @property
    def current(self) -> Device:
        return self[0]


class Deallocations:
    def clear(self) -> None:
        """Numba frees memory in batches. The emulator frees it at once."""


class Context:
    device = Device()
    deallocations = Deallocations()

    def get_memory_info(self) -> MemoryInfo:
        return MemoryInfo(arrays.free_bytes(), arrays.MEMORY_BYTES)

    def reset(self) -> None:
        """Numba frees every array here. The emulator frees each when its last name goes."""

    def synchronize(self) -> None:
        """Wait for the device."""
