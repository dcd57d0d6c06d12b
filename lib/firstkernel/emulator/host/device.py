"""The emulated `Device`, `Context` and `cuda.gpus`, for programs that query their card."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Self

from firstkernel import limits
from firstkernel.emulator.host import arrays, order
from firstkernel.emulator.host.missing import PartialClass
from firstkernel.emulator.tracebacks import trim_method_tracebacks
from firstkernel.errors import LaunchError


class NoDeviceError(LaunchError, IndexError):
    """Also an IndexError, which is what Numba raises."""


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Device(
    PartialClass,
    of="the device",
    fix="it is no real card, and has only a card's limits. firstkernel.device_info() describes "
    "either back end.",
):
    """The only device. It reports the limits of compute capability 9.0, and no clock rates."""

    id = 0
    name = "firstkernel CPU emulator"
    uuid = "GPU-00000000-0000-0000-0000-000000000000"
    compute_capability = COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 9, 0
    supports_float16, supports_bfloat16, supports_fp8 = True, False, False
    WARP_SIZE = limits.WARP_SIZE
    MAX_THREADS_PER_BLOCK = limits.MAX_THREADS_PER_BLOCK
    MAX_SHARED_MEMORY_PER_BLOCK = limits.MAX_SHARED_BYTES
    MAX_BLOCK_DIM_X, MAX_BLOCK_DIM_Y, MAX_BLOCK_DIM_Z = limits.MAX_BLOCK_DIM
    MAX_GRID_DIM_X, MAX_GRID_DIM_Y, MAX_GRID_DIM_Z = limits.MAX_GRID_DIM
    MAX_REGISTERS_PER_BLOCK = MAX_REGISTERS_PER_MULTIPROCESSOR = TOTAL_CONSTANT_MEMORY = 65_536
    MAX_THREADS_PER_MULTIPROCESSOR, MAX_BLOCKS_PER_MULTIPROCESSOR = 2048, 32
    MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 228 * 1024
    MULTIPROCESSOR_COUNT = ASYNC_ENGINE_COUNT = 1
    CAN_MAP_HOST_MEMORY = CONCURRENT_KERNELS = UNIFIED_ADDRESSING = MANAGED_MEMORY = 1
    COOPERATIVE_LAUNCH = INTEGRATED = KERNEL_EXEC_TIMEOUT = MULTI_GPU_BOARD = 0
    PCI_BUS_ID = PCI_DEVICE_ID = PCI_DOMAIN_ID = 0

    def __repr__(self) -> str:
        return f"<device 0, the {self.name}>"

    def __enter__(self) -> None:
        """Do nothing: `with cuda.gpus[0]:` selects the only device."""

    def __exit__(self, *_: object) -> None: ...

    def get_primary_context(self) -> "Context":
        return CONTEXT

    def reset(self) -> None:
        CONTEXT.reset()


@trim_method_tracebacks
class Devices(PartialClass, of="cuda.gpus"):
    current = Device()
    lst = (current,)

    def __repr__(self) -> str:
        return repr(self.current)

    def __len__(self) -> int:
        return 1

    def __getitem__(self, number: int) -> Device:
        try:
            return self.lst[number]
        except IndexError:
            message = f"there is no device {number}.\nFix: the emulator is device 0."
            raise NoDeviceError(message) from None


class Deallocations(PartialClass, of="the memory that waits to be freed"):
    def clear(self) -> None:
        """Do nothing: Numba defers freeing memory, but the emulator frees it at once."""


@trim_method_tracebacks
class Context(PartialClass, of="a context"):
    device = Devices.current
    deallocations = Deallocations()

    @property
    def memory_manager(self) -> Self:
        return self

    def get_memory_info(self) -> MemoryInfo:
        return MemoryInfo(arrays.free_bytes(), arrays.MEMORY_BYTES)

    def defer_cleanup(self) -> AbstractContextManager[None]:
        return nullcontext()

    def synchronize(self) -> None:
        order.synchronize()

    #: Unlike Numba's, it leaves arrays allocated until they are collected.
    reset = synchronize


CONTEXT = Context()
