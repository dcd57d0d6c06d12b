"""`device_info`: which back end runs the kernels on this machine, and its limits."""

from dataclasses import dataclass

from firstkernel import backend, limits
from firstkernel.errors import format_bytes
from firstkernel.limits import Dim3


@dataclass(frozen=True, repr=False)
class DeviceInfo:
    """The back end and its device. Fields that only a real card has are None in the emulator."""

    backend: str
    reason: str
    name: str
    memory_bytes: int
    compute_capability: tuple[int, int] | None = None
    multiprocessors: int | None = None
    l2_cache_bytes: int | None = None
    warp_size: int = limits.WARP_SIZE
    max_threads_per_block: int = limits.MAX_THREADS_PER_BLOCK
    max_block_dim: Dim3 = limits.MAX_BLOCK_DIM
    max_grid_dim: Dim3 = limits.MAX_GRID_DIM
    max_shared_bytes: int = limits.MAX_SHARED_BYTES

    def __repr__(self) -> str:
        capability = self.compute_capability
        rows = {
            "Back end": self.backend,
            "Why": self.reason,
            "Device": self.name,
            "Compute capability": f"{capability[0]}.{capability[1]}" if capability else "none",
            "Multiprocessors": self.multiprocessors or "none",
            "Memory": format_bytes(self.memory_bytes),
            "Warp size": f"{self.warp_size} threads",
            "Largest block": f"{self.max_threads_per_block:,} threads",
            "Largest grid": " x ".join(f"{size:,}" for size in self.max_grid_dim) + " blocks",
            "Shared memory": f"{self.max_shared_bytes // 1024} KiB a block",
        }
        return "\n".join(f"{label + ':':<20}{value}" for label, value in rows.items())


def device_info() -> DeviceInfo:
    """Return the back end, why it was chosen, and the device's name, memory and limits."""
    chosen = backend.current()
    memory = int(chosen.cuda.current_context().get_memory_info().total)
    if chosen.name == "emulator":
        return DeviceInfo(chosen.name, chosen.reason, "firstkernel's emulator, on the CPU", memory)
    card = chosen.cuda.get_current_device()
    return DeviceInfo(
        backend=chosen.name,
        reason=chosen.reason,
        name=card.name.decode() if isinstance(card.name, bytes) else card.name,
        memory_bytes=memory,
        compute_capability=(card.compute_capability[0], card.compute_capability[1]),
        multiprocessors=card.MULTIPROCESSOR_COUNT,
        l2_cache_bytes=card.L2_CACHE_SIZE,
        warp_size=card.WARP_SIZE,
        max_threads_per_block=card.MAX_THREADS_PER_BLOCK,
        max_block_dim=(card.MAX_BLOCK_DIM_X, card.MAX_BLOCK_DIM_Y, card.MAX_BLOCK_DIM_Z),
        max_grid_dim=(card.MAX_GRID_DIM_X, card.MAX_GRID_DIM_Y, card.MAX_GRID_DIM_Z),
        max_shared_bytes=card.MAX_SHARED_MEMORY_PER_BLOCK,
    )
