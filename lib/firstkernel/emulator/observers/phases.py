"""Records one block as a sequence of stages, for the phase-by-phase picture.

A phase is what a block does between two barriers. A stage is a phase or a part of one, in which no
access depends on another through shared memory. So a phase is split:

- around each shuffle, which is a stage of its own;
- where a thread reads shared memory that another thread wrote in this stage (read after write);
- where a thread stores to global memory after reading back its own write to shared memory;
- where a tile with a race on it is refilled while it is still being read (write after read).
"""

import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.one_block import (
    AccessWithValues,
    BlockObserver,
    is_temporary,
    lane_values,
)
from firstkernel.emulator.observers.rerun import StopRerun
from firstkernel.emulator.runtime.blocks import Blocks
from firstkernel.emulator.runtime.lanes import Lanes, PartlyDefined
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.runtime.observer import MemoryEvent
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace

#: A long run keeps its first and its last stages, up to these limits at each end.
_MAX_STAGES_PER_END = 32
_MAX_ELEMENTS_PER_END = 600_000
#: A long stage keeps its first accesses, up to these limits, and its last few.
_MAX_STAGE_ELEMENTS = 200_000
_MAX_STAGE_ACCESSES = 5_000
_TAIL_ACCESSES = 16
_NO_WRITER = -1


class BarrierArrival(NamedTuple):
    """A barrier's line, and the threads that arrived at it."""

    line: int
    arrived: np.ndarray


@dataclass
class ShuffleRecord:
    """One warp shuffle, and what became of the variable that it exchanged."""

    site: Site
    #: The variable's name, or "" if an expression was shuffled.
    variable: str
    threads: np.ndarray
    #: For each of `threads`, the thread that it takes its value from, or -1.
    source: np.ndarray
    #: The variable in each thread of the block, at the shuffle and at the end of the stage.
    before: np.ma.MaskedArray
    after: np.ma.MaskedArray
    reassigned: bool = False


@dataclass(eq=False)
class Stage:
    """The accesses of one stage, or its shuffle, and shared memory before and after it."""

    #: The number of its phase, from 1.
    phase: int
    #: The shared arrays at its start and at its end.
    before: dict[str, np.ma.MaskedArray]
    after: dict[str, np.ma.MaskedArray] = field(default_factory=dict)
    accesses: list[AccessWithValues] = field(default_factory=list)
    shuffle: ShuffleRecord | None = None
    #: The barrier that ends it, if one does.
    barrier: BarrierArrival | None = None
    #: The integer variables that are equal in all its threads, such as a loop's counter.
    counters: dict[str, int] = field(default_factory=dict)
    #: Whether accesses in its middle were dropped.
    truncated: bool = False
    #: Whether the stages just before it were dropped.
    after_gap: bool = False
    #: Whether it ends at a hazard between threads, where a barrier should be.
    lacks_barrier: bool = False
    #: The accesses by single threads that it holds, as a measure of its memory.
    element_count: int = 0


class PhaseRecorder(BlockObserver):
    """Divides one block's accesses into stages, up to the block's end or its fault."""

    def __init__(self, trace: Trace, block: int) -> None:
        super().__init__(trace, block)
        #: The first stages. `record` appends the last ones when the rerun has ended.
        self.stages: list[Stage] = []
        self._last_stages: deque[Stage] = deque()
        self._dropped_stages = False
        self._current_site = trace.rerun.definition
        #: Whether the function that made the stage's shuffle is still running.
        self._tracking_shuffle = False
        #: The shuffled variable's value before the current statement.
        self._shuffled_value: Value = None
        self._begin_stage(Stage(1, {}))

    def record(self) -> None:
        super().record()
        self._end_stage(None)
        if self._dropped_stages:
            self._last_stages[0].after_gap = True
        self.stages += self._last_stages

    def statement(self, group: Lanes, site: Site) -> None:
        self._stop_at_fault()
        if self.span(group):
            self._current_site = site
            if shuffle := self._stage.shuffle:
                self._tracking_shuffle &= site.listing is shuffle.site.listing
                self._shuffled_value = group.variables.get(shuffle.variable)

    def statement_ended(self, group: Lanes, site: Site) -> None:
        """Record any assignment to the shuffled variable, for as long as its function runs."""
        self._stop_at_fault()
        shuffle, span = self._stage.shuffle, self.span(group)
        if not (shuffle and span and self._tracking_shuffle and site is self._current_site):
            return
        value, assigned = group.variables.get(shuffle.variable), True
        if value is self._shuffled_value:
            return
        if type(value) is PartlyDefined:
            value, assigned = value.value, value.assigned
        if isinstance(value, np.ndarray | np.generic):
            values = np.ma.masked_array(lane_values(value, span), ~lane_values(assigned, span))
            shuffle.after = np.ma.array(shuffle.after, np.result_type(shuffle.after, values))
            shuffle.after[self.threads(group, span)], shuffle.reassigned = values, True

    def access(self, event: MemoryEvent) -> None:
        if event.operation.kind != "read" and getattr(self.trace.fault, "kind", "") == "bounds":
            self._stop_at_fault()  # an out-of-bounds read gives a made-up value: don't show it
        if (access := self.capture(event)) is None:
            return
        region = event.view.region
        if self._stage.shuffle:
            self._end_stage(None)
        if region.space == "shared":
            self._split_at_hazard(region, access)
        elif region.space == "global" and access.kind != "read" and self._has_read_back:
            self._split_stage()
        if not self._stage.accesses or access.kind != "read":
            self._stage.counters = _uniform_integers(event.group) | self._stage.counters
        self._add_access(access, region.space)

    def barrier(self, group: Lanes, site: Site) -> None:
        if span := self.span(group):
            self._end_stage(BarrierArrival(site.line, self.threads(group, span)))

    def shuffle(self, group: Lanes, value: Value, source: np.ndarray) -> None:
        if (span := self.span(group)) is None:
            return
        self._end_stage(None)
        site = self._current_site
        holders = (
            name
            for name, held in group.variables.items()
            if not is_temporary(name)
            and value is (held.value if type(held) is PartlyDefined else held)
        )
        # After `m = v` both variables hold the value. Prefer the one that this line mentions.
        name = max(holders, key=re.findall(r"\w+", site.text).__contains__, default="")
        threads, source = self.threads(group, span), source[span]
        before = np.ma.masked_all(self.block_size, np.asarray(value).dtype)
        before[threads] = lane_values(value, span)
        senders = np.where(source < 0, -1, threads[np.maximum(source - span.start, 0)])
        self._stage.shuffle = ShuffleRecord(site, name, threads, senders, before, before.copy())
        self._stage.counters, self._tracking_shuffle = _uniform_integers(group), True
        self._shuffled_value = group.variables.get(name)

    def batch_ended(self, batch: Blocks) -> None:
        if self.in_current_batch:
            raise StopRerun

    def _shared_regions(self) -> dict[str, Region]:
        return {name: region for name, region in self.regions.items() if region.space == "shared"}

    def _stop_at_fault(self) -> None:
        if self.holds_fault and self.fault_reproduced:
            raise StopRerun

    def _add_access(self, access: AccessWithValues, space: str) -> None:
        """Add an access to the stage. One that an inner loop repeats is kept only once."""
        stage, positions = self._stage, self._access_positions.setdefault(access.array, {})
        key = access.kind, access.line, access.threads.tobytes(), access.index.tobytes()
        if key in positions:
            if access.kind != "read":
                stage.accesses[positions[key]] = access
            return
        if access.kind != "read" and space != "local":
            positions.clear()  # after a write, the same read may give other values
        if stage.element_count <= _MAX_STAGE_ELEMENTS and len(stage.accesses) < _MAX_STAGE_ACCESSES:
            positions[key] = len(stage.accesses)
            stage.accesses.append(access)
            stage.element_count += len(access.threads)
        else:
            stage.truncated |= len(self._tail) == _TAIL_ACCESSES
            self._tail.append(access)

    def _split_at_hazard(self, region: Region, access: AccessWithValues) -> None:
        """Track who writes each shared element, and split the stage if this access is a hazard."""
        if not region.shape or (access.kind == "read" and region.name not in self._writers):
            return
        threads, index = access.threads[~access.stray], tuple(access.index[~access.stray].T)
        if region.name not in self._writers:
            self._writers[region.name] = np.full(region.shape, _NO_WRITER)
        writers = self._writers[region.name]
        if access.kind != "read":
            if self._is_early_refill(region):
                self._stage.lacks_barrier = True
                self._split_stage(keep_reads_of=self._shared_regions())
            self._writers.setdefault(region.name, writers)[index] = threads
            self._has_read_back = False
            return
        written = writers[index] != _NO_WRITER
        self._has_read_back |= bool(written.any())
        if (written & (writers[index] != threads)).any():
            self._stage.lacks_barrier = True
            self._split_stage()

    def _is_early_refill(self, region: Region) -> bool:
        """Return whether a store refills the race's tile from outside, after the stage read it."""
        fault, accesses = self.trace.fault, self._stage.accesses
        if not (fault and fault.kind == "race" and fault.name == region.name and accesses):
            return False
        if accesses[-1].kind != "read" or accesses[-1].array in self._shared_regions():
            return False
        return any(access.array == region.name and access.kind == "read" for access in accesses)

    def _split_stage(self, keep_reads_of: Collection[str] = ()) -> None:
        """Begin a new stage, and move this one's trailing reads into it.

        The old stage ends at its last write, or at its last read of an array in `keep_reads_of`.
        """
        accesses, moved = self._stage.accesses, list[AccessWithValues]()
        while accesses and accesses[-1].kind == "read" and not self._tail:
            if accesses[-1].array in keep_reads_of:
                break
            moved.insert(0, accesses.pop())
        self._end_stage(None)
        self._stage.accesses = moved

    def _begin_stage(self, stage: Stage) -> None:
        self._stage = stage
        #: Whether a value written to shared memory has been read since the last such write.
        self._has_read_back = False
        #: The latest accesses, once the stage is full.
        self._tail: deque[AccessWithValues] = deque(maxlen=_TAIL_ACCESSES)
        #: For each array, the position of each of its accesses in `stage.accesses`.
        self._access_positions: dict[str, dict[tuple, int]] = {}
        #: For each shared array, the thread that wrote each element in this stage.
        self._writers: dict[str, np.ndarray] = {}

    def _end_stage(self, barrier: BarrierArrival | None) -> None:
        """Store the current stage and begin the next, unless the current one is empty."""
        stage = self._stage
        stage.accesses += self._tail
        if not (stage.accesses or stage.shuffle or barrier):
            return
        stage.barrier = barrier
        stage.after = {name: self.snapshot(array) for name, array in self._shared_regions().items()}
        if self._last_stages or _exceeds_limits(self.stages):
            self._last_stages.append(stage)
        else:
            self.stages.append(stage)
        while _exceeds_limits(self._last_stages):
            self._last_stages.popleft()
            self._dropped_stages = True
        self._begin_stage(Stage(stage.phase + (barrier is not None), stage.after))


def _exceeds_limits(stages: Collection[Stage]) -> bool:
    elements = sum(stage.element_count for stage in stages)
    return len(stages) > _MAX_STAGES_PER_END or elements > _MAX_ELEMENTS_PER_END


def _uniform_integers(group: Lanes) -> dict[str, int]:
    return {
        name: int(value)
        for name, value in group.variables.items()
        if isinstance(value, np.integer) and not is_temporary(name)
    }
