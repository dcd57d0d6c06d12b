"""Records one block as stages: what it does between two barriers, or with one shuffle.

A new stage also begins, although no barrier stands there, where a thread reads what another has
just put into shared memory, copies out what it has just put there itself, or refills a tile that
others are still reading.
"""

import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.one_block import AccessWithValues, BlockObserver, share
from firstkernel.emulator.observers.rerun import StopRerun
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.lanes import Group, Partial
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace

STAGES_AT_EACH_END = 32
_ELEMENTS_AT_EACH_END = 600_000
_ELEMENTS_IN_A_STAGE = 200_000
_ACCESSES_IN_A_STAGE = 5_000
_LAST_ACCESSES = 16
_NOBODY = -1


class BarrierArrival(NamedTuple):
    line: int
    arrived: np.ndarray


@dataclass
class ShuffleRecord:
    site: Site
    variable: str
    threads: np.ndarray
    #: The thread that each takes its value from, or -1.
    source: np.ndarray
    #: The variable in each thread of the block, at the shuffle and at the stage's end.
    before: np.ma.MaskedArray
    after: np.ma.MaskedArray
    reassigned: bool = False


@dataclass
class Stage:
    #: One more than the barriers before it.
    phase: int
    #: The shared arrays at its start and at its end.
    before: dict[str, np.ma.MaskedArray]
    after: dict[str, np.ma.MaskedArray] = field(default_factory=dict)
    accesses: list[AccessWithValues] = field(default_factory=list)
    shuffle: ShuffleRecord | None = None
    #: The barrier that ends it.
    barrier: BarrierArrival | None = None
    #: The integers that all its threads agree on, among which is any loop's counter.
    uniform_integers: dict[str, int] = field(default_factory=dict)
    #: Whether accesses in its middle were dropped, and whether stages before it were.
    truncated: bool = False
    after_gap: bool = False
    #: The next stage uses what other threads used in this one, with no barrier between.
    lacks_barrier: bool = False
    size: int = 0


class PhaseRecorder(BlockObserver):
    def __init__(self, trace: Trace, block: int) -> None:
        super().__init__(trace, block)
        self._first: list[Stage] = []
        self._last: deque[Stage] = deque()
        self._dropped = False
        self._site, self._following = trace.rerun.definition, False
        #: The shuffled variable, before the statement that is running.
        self._held: Value = None
        self._begin(Stage(1, {}))

    def stages(self) -> list[Stage]:
        """After the run: the first and the last, up to the fault if the block has it."""
        self._close(None)
        if self._dropped:
            self._last[0].after_gap = True
        return [*self._first, *self._last]

    def statement(self, group: Group, site: Site) -> None:
        self._stop_at_fault()
        if self.part(group):
            self._site = site
            if shuffle := self._stage.shuffle:
                self._following &= site.listing is shuffle.site.listing
                self._held = group.variables.get(shuffle.variable)

    def statement_ended(self, group: Group, site: Site) -> None:
        """See what becomes of a shuffled variable, for as long as its function runs."""
        self._stop_at_fault()
        shuffle, part = self._stage.shuffle, self.part(group)
        if not (shuffle and part and self._following and site is self._site):
            return
        value, known = group.variables.get(shuffle.variable), True
        if value is self._held:
            return
        if type(value) is Partial:
            value, known = value.value, value.assigned
        if isinstance(value, np.ndarray | np.generic):
            values = np.ma.masked_array(share(value, part), ~share(known, part))
            shuffle.after = np.ma.array(shuffle.after, np.result_type(shuffle.after, values))
            shuffle.after[self.threads(group, part)], shuffle.reassigned = values, True

    def access(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        if operation.kind != "read" and getattr(self.trace.fault, "kind", "") == "bounds":
            self._stop_at_fault()  # what a stray read gave is the emulator's invention
        if (seen := self.see(group, operation, view, index, address, outside)) is None:
            return
        region = view.region
        if self._stage.shuffle:
            self._close(None)
        if region.space == "shared":
            self._track_writers(region, seen)
        elif region.space == "global" and seen.kind != "read" and self._read_back:
            self._split()
        if not self._stage.accesses or seen.kind != "read":
            self._stage.uniform_integers = _counters(group) | self._stage.uniform_integers
        self._keep(seen, region.space)

    def barrier(self, group: Group, site: Site) -> None:
        if part := self.part(group):
            self._close(BarrierArrival(site.line, self.threads(group, part)))

    def shuffle(self, group: Group, value: Value, source: np.ndarray) -> None:
        if (part := self.part(group)) is None:
            return
        self._close(None)
        names = (
            name
            for name, held in group.variables.items()
            if name[0] != "#" and value is (held.value if type(held) is Partial else held)
        )
        # After `m = v` both hold it, and the one that is meant is on this line.
        name = max(names, key=re.findall(r"\w+", self._site.text).__contains__, default="")
        threads, source = self.threads(group, part), source[part]
        before = np.ma.masked_all(self.size, np.asarray(value).dtype)
        before[threads] = share(value, part)
        senders = np.where(source < 0, -1, threads[np.maximum(source - part.start, 0)])
        self._stage.shuffle = ShuffleRecord(
            self._site, name, threads, senders, before, before.copy()
        )
        self._stage.uniform_integers, self._following = _counters(group), True
        self._held = group.variables.get(name)

    def batch_ended(self, batch: Batch) -> None:
        if self.present:
            raise StopRerun

    def _shared(self) -> dict[str, Region]:
        return {name: one for name, one in self.regions.items() if one.space == "shared"}

    def _stop_at_fault(self) -> None:
        if self.holds_fault and self.fault_found:
            raise StopRerun

    def _keep(self, seen: AccessWithValues, space: str) -> None:
        """An inner loop makes the same accesses again and again, and one of each will do."""
        stage, known = self._stage, self._known.setdefault(seen.array, {})
        key = seen.kind, seen.line, seen.threads.tobytes(), seen.index.tobytes()
        if key in known:
            if seen.kind != "read":
                stage.accesses[known[key]] = seen
            return
        if seen.kind != "read" and space != "local":
            known.clear()
        if stage.size <= _ELEMENTS_IN_A_STAGE and len(stage.accesses) < _ACCESSES_IN_A_STAGE:
            known[key] = len(stage.accesses)
            stage.accesses.append(seen)
            stage.size += len(seen.threads)
        else:
            stage.truncated |= len(self._overflow) == _LAST_ACCESSES
            self._overflow.append(seen)

    def _track_writers(self, region: Region, seen: AccessWithValues) -> None:
        if not region.shape or (seen.kind == "read" and region.name not in self._writers):
            return
        threads, index = seen.threads[~seen.stray], tuple(seen.index[~seen.stray].T)
        if region.name not in self._writers:
            self._writers[region.name] = np.full(region.shape, _NOBODY)
        writers = self._writers[region.name]
        if seen.kind != "read":
            if self._refills_too_early(region):
                self._stage.lacks_barrier = True
                self._split(staying=self._shared())
            self._writers.setdefault(region.name, writers)[index] = threads
            self._read_back = False
            return
        written = writers[index] != _NOBODY
        self._read_back |= bool(written.any())
        if (written & (writers[index] != threads)).any():
            self._stage.lacks_barrier = True
            self._split()

    def _refills_too_early(self, region: Region) -> bool:
        """Whether the tile that the race is on was used, and is now loaded anew from outside."""
        fault, accesses = self.trace.fault, self._stage.accesses
        if not (fault and fault.kind == "race" and fault.name == region.name and accesses):
            return False
        loading = accesses[-1].kind == "read" and accesses[-1].array not in self._shared()
        return loading and any(one.array == region.name and one.kind == "read" for one in accesses)

    def _split(self, staying: Collection[str] = ()) -> None:
        """End the stage at its last write, or at its last read of one of these arrays."""
        accesses, reads = self._stage.accesses, list[AccessWithValues]()
        while accesses and accesses[-1].kind == "read" and not self._overflow:
            if accesses[-1].array in staying:
                break
            reads.insert(0, accesses.pop())
        self._close(None)
        self._stage.accesses = reads

    def _begin(self, stage: Stage) -> None:
        self._stage, self._read_back = stage, False
        self._overflow: deque[AccessWithValues] = deque(maxlen=_LAST_ACCESSES)
        #: For each array, where each of its accesses stands in the stage's list.
        self._known: dict[str, dict[tuple, int]] = {}
        #: For each shared array, the thread that wrote each element in this stage.
        self._writers: dict[str, np.ndarray] = {}

    def _close(self, barrier: BarrierArrival | None) -> None:
        stage = self._stage
        stage.accesses += self._overflow
        if not (stage.accesses or stage.shuffle or barrier):
            return
        stage.barrier = barrier
        stage.after = {name: self.contents(region) for name, region in self._shared().items()}
        (self._last if self._last or _too_many(self._first) else self._first).append(stage)
        while _too_many(self._last):
            self._last.popleft()
            self._dropped = True
        self._begin(Stage(stage.phase + (barrier is not None), stage.after))


def _too_many(stages: Collection[Stage]) -> bool:
    elements = sum(stage.size for stage in stages)
    return len(stages) > STAGES_AT_EACH_END or elements > _ELEMENTS_AT_EACH_END


def _counters(group: Group) -> dict[str, int]:
    variables = group.variables.items()
    return {name: int(v) for name, v in variables if isinstance(v, np.integer) and name[0] != "#"}
