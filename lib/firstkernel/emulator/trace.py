"""What a launch did, as plain data for pictures and exercise checkers.

A thread's number counts through the whole launch: block number * block size + number in the
block, where x runs fastest, then y, then z.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from firstkernel.limits import Dim3

Space = Literal["global", "shared", "local", "constant"]
AccessKind = Literal["read", "write", "atomic"]
FaultKind = Literal["bounds", "uninitialized", "unassigned", "race", "barrier", "address"]


@dataclass(frozen=True)
class ArrayInfo:
    """A kernel argument, or an array that the kernel declares."""

    name: str
    space: Space
    shape: tuple[int, ...]
    dtype: np.dtype


@dataclass(frozen=True)
class Access:
    """One load, store or atomic of the source, done by many threads together."""

    array: str
    kind: AccessKind
    line: int
    threads: np.ndarray
    #: One row a thread and one column an axis, in the coordinates of the whole array.
    index: np.ndarray
    #: True where the index is out of bounds.
    stray: np.ndarray


@dataclass(frozen=True)
class Culprit:
    """One thread's part in a fault."""

    thread: int
    kind: AccessKind
    line: int


@dataclass
class Fault:
    """A bug. A race has two culprits, the earlier one first; the others have one."""

    kind: FaultKind
    #: The array or the variable.
    name: str
    index: tuple[int, ...]
    culprits: tuple[Culprit, ...]
    thread_count: int = 0
    message: str = ""


@dataclass
class Trace:
    """One launch. `accesses` is in the order of execution, and empty unless recording was on."""

    kernel: str
    grid: Dim3
    block: Dim3
    arrays: dict[str, ArrayInfo] = field(default_factory=dict)
    accesses: list[Access] = field(default_factory=list)
    #: The blocks that `accesses` covers: all of a small launch, else its ends and the fault's.
    recorded_blocks: list[int] = field(default_factory=list)
    #: True if the recorded blocks made more accesses than are kept.
    truncated: bool = False
    #: The threads of the whole launch that touched a global array. Counted while recording.
    busy_threads: int = 0
    fault: Fault | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)

    @property
    def block_size(self) -> int:
        return math.prod(self.block)

    @property
    def block_count(self) -> int:
        return math.prod(self.grid)

    @property
    def thread_count(self) -> int:
        return self.block_count * self.block_size

    def locate(self, thread: int) -> tuple[Dim3, Dim3]:
        """Return the blockIdx and threadIdx of a thread's number."""
        block, within = divmod(int(thread), self.block_size)
        return _unflatten(block, self.grid), _unflatten(within, self.block)


def _unflatten(number: int, sizes: Dim3) -> Dim3:
    return number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])
