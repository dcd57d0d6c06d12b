"""What a launch did, as plain data for pictures and exercise checkers.

A thread's number counts through the whole launch: block number * block size + number in the
block, where x runs fastest, then y, then z.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from firstkernel.emulator.site import Site
from firstkernel.limits import Dim3

Space = Literal["global", "shared", "local", "constant"]
AccessKind = Literal["read", "write", "atomic"]
FaultKind = Literal["bounds", "uninitialized", "unassigned", "race", "barrier", "address"]
WarningKind = Literal[
    "same value",
    "wrap",
    "division",
    "ended",
    "left early",
    "stale global",
    "passed twice",
    "line launch",
]
#: The warnings about the host's program, which need no launch to be put into words.
OrderKind = Literal["two streams", "changed early", "timed early"]
WorkKind = Literal["launch", "to_device", "to_host", "on_device", "event", "wait"]
#: For each stream, the number of the last work that is covered. The default stream, 0, covers
#: all work up to its number.
Clock = dict[int, int]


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
    """One thread's part in a finding."""

    thread: int
    kind: AccessKind
    site: Site

    @property
    def line(self) -> int:
        return self.site.line


@dataclass
class Finding:
    """A bug, or something that is probably one. `wording` puts it into words."""

    kind: FaultKind | WarningKind | OrderKind
    site: Site
    #: The array or the variable.
    name: str = ""
    index: tuple[int, ...] = ()
    #: A race has two, the earlier one first. What the host did has none, and the rest have one.
    culprits: tuple[Culprit, ...] = ()
    #: Which case of its kind it is, where that changes the cause or the fix.
    variant: str = ""
    #: What else its words need, such as the shape of the view that was indexed.
    facts: dict[str, Any] = field(default_factory=dict)
    thread_count: int = 0
    message: str = ""

    @property
    def severity(self) -> Literal["error", "warning"]:
        return "error" if self.kind in get_args(FaultKind) else "warning"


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
    fault: Finding | None = None
    #: The findings that are only warnings, and the message of each.
    suspicions: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)
    #: The first block that came to a barrier. Noted while recording.
    barrier_block: int | None = None
    #: An `observers.rerun.Rerun`, if the launch was recorded and its arrays could be kept.
    rerun: Any = field(default=None, repr=False, compare=False)

    @property
    def block_size(self) -> int:
        return math.prod(self.block)

    @property
    def block_count(self) -> int:
        return math.prod(self.grid)

    @property
    def thread_count(self) -> int:
        return self.block_count * self.block_size

    @property
    def dimensions(self) -> int:
        """How many axes the launch uses."""
        return max(n + 1 for n in range(3) if not n or self.grid[n] * self.block[n] > 1)

    def replay(self, *given: Any, **options: Any) -> Any:
        """The trace that `sanitize` gives has a replay. A plain launch keeps too little."""
        raise ValueError(
            f"this launch of {self.kernel} was not made by sanitize, so it has no replay.\n"
            f"Fix: run sanitize({self.kernel}, strict=False)[blocks, threads](...).replay()."
        )

    def locate(self, thread: int) -> tuple[Dim3, Dim3]:
        """Return the blockIdx and threadIdx of a thread's number."""
        block, within = divmod(int(thread), self.block_size)
        return _unflatten(block, self.grid), _unflatten(within, self.block)


def culprits_in(trace: Trace, block: int) -> list[int]:
    """The threads of the fault that are in this block, by their numbers within it."""
    culprits = trace.fault.culprits if trace.fault else ()
    places = (divmod(one.thread, trace.block_size) for one in culprits)
    return [thread for owner, thread in places if owner == block]


@dataclass(eq=False)
class Work:
    """A launch, copy or event in a stream, or a wait by the host."""

    kind: WorkKind
    #: 0 for the default stream, and None for the host.
    stream: int | None
    #: Covers this work, and all that is promised to end before it begins.
    clock: Clock
    #: The host's line. In the default stream it is noted only under `watch`.
    site: Site | None = None
    #: The kernel's.
    name: str = ""
    nbytes: int = 0
    #: A launch's, under `watch`.
    trace: Trace | None = None
    #: False while what it wrote to the host's memory is held back, as nothing has waited for it.
    arrived: bool = True
    #: Whether it has been found to clash, with the host or with work in another stream.
    clashed: bool = False

    def is_within(self, clock: Clock) -> bool:
        """`a.is_within(b.clock)`: a is promised to end before b begins."""
        stream = self.stream or 0
        return self.clock.get(stream, 0) <= max(clock.get(stream, 0), clock.get(0, 0))


def _unflatten(number: int, sizes: Dim3) -> Dim3:
    return number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])
