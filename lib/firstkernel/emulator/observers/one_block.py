"""What the observers of a single block share. Here a thread goes by its number in that block."""

from dataclasses import dataclass

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.recorder import index_rows
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.trace import Access, ArrayInfo, Trace


@dataclass(frozen=True)
class AccessWithValues(Access):
    #: What each thread read or wrote.
    values: np.ndarray
    #: False where there is no value: out of bounds, in unwritten memory, or for an atomic.
    known: np.ndarray

    def python_values(self) -> list:
        """The values as Python's own, with None where there is none."""
        return [
            one if known else None
            for one, known in zip(self.values.tolist(), self.known, strict=True)
        ]


class BlockObserver(Observer):
    """Watches one block of a launch that is run again. `trace` is of the first run."""

    def __init__(self, trace: Trace, block: int) -> None:
        self.trace, self.block, self.size = trace, block, trace.block_size
        #: Whether the block has begun. A launch that is abandoned may never come to it.
        self.reached = False
        #: The arrays that it has been seen to use.
        self.regions: dict[str, Region] = {}
        self._write: AccessWithValues | None = None
        self._read_garbage = False

    def launch_started(self, trace: Trace) -> None:
        self._running = trace

    def batch_started(self, batch: Batch) -> None:
        self._place = self.block - batch.first_block
        self.present = 0 <= self._place < batch.block_count
        self.reached |= self.present

    @property
    def arrays(self) -> dict[str, ArrayInfo]:
        regions = self.regions.items()
        return {name: ArrayInfo(name, one.space, one.shape, one.dtype) for name, one in regions}

    @property
    def fault_found(self) -> bool:
        """An uninitialized read may turn out to be a race, so the kinds are compared."""
        found, known = self._running.fault, self.trace.fault
        return self._read_garbage or bool(found and known and found.kind == known.kind)

    @property
    def holds_fault(self) -> bool:
        fault = self.trace.fault
        return fault is not None and fault.culprits[-1].thread // self.size == self.block

    def part(self, group: Group) -> slice | None:
        """Where the block's lanes lie in the group, if it has any."""
        if not self.present:
            return None
        first = self._place * self.size
        start, stop = group.lanes.searchsorted((first, first + self.size)).tolist()
        return slice(start, stop) if start < stop else None

    def threads(self, group: Group, part: slice) -> np.ndarray:
        return group.lanes[part] - self._place * self.size

    def see(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> AccessWithValues | None:
        """The block's share of an access. A write gets its values when it is done."""
        self._write = None
        if (part := self.part(group)) is None:
            return None
        self.regions.setdefault(view.region.name, view.region)
        threads = self.threads(group, part)
        seen = see_lanes(group, part, threads, operation, view, index, address, outside)
        if seen.kind == "write":
            self._write = seen
        elif self.holds_fault and (fault := self.trace.fault) and fault.kind == "uninitialized":
            # Garbage is reported once it is used, but the fault names the read.
            rows = ~seen.known & (seen.threads == fault.culprits[0].thread % self.size)
            if (seen.array, seen.line) == (fault.name, fault.site.line):
                self._read_garbage |= list(fault.index) in seen.index[rows].tolist()
        return seen

    def stored(self, group: Group, value: Value) -> None:
        if self._write is not None and (part := self.part(group)):
            self._write.values[self._write.known] = share(value, part)

    def contents(self, region: Region) -> np.ma.MaskedArray:
        """The block's copy of a declared array. A local one gets a first axis, for the thread."""
        if region.space == "local":
            return contents(region, self._place * self.size, self.size)
        return contents(region, self._place)


def share(value: Value, part: slice) -> np.ndarray:
    """Some lanes' numbers."""
    if type(value) is np.ndarray:
        return value[part].copy()
    return np.full(part.stop - part.start, value)


def see_lanes(
    group: Group,
    part: slice,
    threads: np.ndarray,
    operation: Operation,
    view: View,
    index: tuple,
    address: Value,
    outside: np.ndarray | None,
) -> AccessWithValues:
    region, kind = view.region, operation.kind
    stray = share(False if outside is None else outside, part)
    values, known = np.zeros(len(threads), region.dtype), ~stray & (kind != "atomic")
    if kind == "read":
        inside = share(address, part)[~stray]
        values[~stray] = region.data[inside]
        if (written := region.buffer.written) is not None:
            known[~stray] = np.all([written[cells] for cells in region.cells(inside)], axis=0)
    rows = index_rows(group, view, index, address, part)
    return AccessWithValues(
        region.name, kind, operation.site.line, threads, rows, stray, values, known
    )


def contents(region: Region, first_copy: int = 0, copies: int = 0) -> np.ma.MaskedArray:
    """A copy of an array's values, masked where nothing has written."""
    shape, strides, written = region.shape, region.strides, region.buffer.written
    if copies:
        shape, strides = (copies, *shape), (region.pitch, *strides)
    if 0 in shape:
        return np.ma.zeros(shape, region.dtype)
    start = region.offset + first_copy * region.pitch

    def laid_over(flat: np.ndarray, span: int, first: int) -> np.ndarray:
        step = span * flat.itemsize
        offset = start * step + first * flat.itemsize
        return np.ndarray(shape, flat.dtype, flat, offset, [step * one for one in strides])

    unwritten, span = np.zeros(shape, bool), len(region.cells(0))
    for cell in range(span * (written is not None)):
        unwritten |= ~laid_over(np.asarray(written), span, cell)
    return np.ma.masked_array(laid_over(region.data, 1, 0).copy(), unwritten)
