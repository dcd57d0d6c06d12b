"""Finds work in two streams that uses the same memory, one of them writing, in no set order."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from firstkernel.emulator import wording
from firstkernel.emulator.host import order
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Buffer, Region, View
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.site import warn
from firstkernel.emulator.trace import AccessKind, Clock, Finding, Work

#: How much is remembered of one stream's use of one buffer, if the host never waits.
_MOST_USES, _MOST_STRETCHES = 1024, 1 << 22


@dataclass(frozen=True, eq=False)
class Use:
    """The bytes of one buffer that a piece of work reads, or writes."""

    work: Work
    kind: AccessKind
    #: A row for each stretch: its first byte, and the one after its last. They are in order.
    stretches: np.ndarray
    #: The array, as the kernel names it.
    name: str = ""

    def first_clash(self, earlier: "Use") -> int | None:
        harmless = self.kind == earlier.kind != "write"
        mine, theirs = self.stretches, earlier.stretches
        if harmless or mine[0, 0] >= theirs[-1, 1] or theirs[0, 0] >= mine[-1, 1]:
            return None
        nearest = np.searchsorted(theirs[:, 1], mine[:, 0], "right").clip(max=len(theirs) - 1)
        starts = np.maximum(mine[:, 0], theirs[nearest, 0])
        shared = starts[starts < np.minimum(mine[:, 1], theirs[nearest, 1])]
        return int(shared[0]) if len(shared) else None

    def bytes_of(self, memory: np.ndarray) -> np.ndarray:
        """Those that it touches, of all the buffer's bytes."""
        edges = self.stretches.ravel()
        span = memory[edges[0] : edges[-1]]
        if len(self.stretches) == 1:
            return span
        return span[np.repeat(np.arange(edges.size - 1) % 2 == 0, np.diff(edges).astype(np.intp))]


#: For each buffer and stream, the uses that later work may yet clash with.
_uses: weakref.WeakKeyDictionary[Buffer, dict[int | None, dict[tuple, Use]]]
_uses = weakref.WeakKeyDictionary()


def matter(work: Work) -> bool:
    return bool(work.stream) and "race" in current_settings().checks


def note_copy(work: Work, kind: AccessKind, buffer: Buffer, elements: np.ndarray) -> None:
    if not matter(work) or not elements.size:
        return
    starts, size = np.array([elements.ctypes.data - buffer.bytes.ctypes.data], np.int64), 0
    if elements.flags.forc:
        size = elements.nbytes
    else:
        for length, stride in zip(elements.shape, elements.strides, strict=True):
            starts = np.add.outer(starts, np.arange(length, dtype=np.int64) * stride)
        starts, size = np.unique(starts), elements.itemsize
    use = Use(work, kind, np.stack([starts, starts + size], axis=1))
    for earlier, _ in _add(buffer, use):
        report(_finding(use, earlier, earlier.name), earlier.work)


class Footprints(Observer):
    """Notes the cells of global memory that a launch touches."""

    only_counts = True

    def __init__(self, work: Work) -> None:
        self._work = work
        self._touched: dict[tuple[Region, AccessKind], tuple[np.ndarray, int, int]] = {}

    def access(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        region, key = view.region, (view.region, operation.kind)
        if region.space != "global":
            return
        address = np.atleast_1d(address) if outside is None else group.spread(address)[~outside]
        if not address.size:
            return
        count = region.buffer.cell_count
        touched, low, high = self._touched.get(key) or (np.zeros(count, bool), count, 0)
        for cells in region.cells(address):
            touched[cells] = True
            low, high = min(low, int(cells.min())), max(high, int(cells.max()) + 1)
        self._touched[key] = touched, low, high

    def uses(self) -> Iterator[tuple[Region, Use]]:
        for (region, kind), (touched, low, high) in self._touched.items():
            edges = np.flatnonzero(np.diff(touched[low:high], prepend=False, append=False))
            stretches = (edges.astype(np.int64).reshape(-1, 2) + low) * region.buffer.cell_bytes
            yield region, Use(self._work, kind, stretches, region.name)


def clashes(uses: Iterable[tuple[Region, Use]]) -> Iterator[Finding]:
    """Keep a launch's uses, and yield its clash with earlier work in another stream, if any."""
    for region, use in uses:
        for earlier, byte in _add(region.buffer, use):
            (index,) = region.index_of(np.array([byte // region.dtype.itemsize]))
            yield _finding(use, earlier, region.name, tuple(map(int, index)))


def _add(buffer: Buffer, use: Use) -> list[tuple[Use, int]]:
    """Keep the use. The result has its first clash, with the byte, unless the work has had one."""
    work, streams, settled = use.work, _uses.setdefault(buffer, {}), order.settled()
    found: list[tuple[Use, int]] = []
    for stream, uses in list(streams.items()):
        for key, earlier in list(uses.items()) if stream != work.stream else ():
            if earlier.work.is_within(settled):
                del uses[key]
            elif work.clashed or earlier.work.is_within(work.clock):
                continue
            elif (byte := use.first_clash(earlier)) is not None:
                work.clashed = earlier.work.clashed = True
                found.append((earlier, byte))
        if not uses:
            del streams[stream]
    _keep(streams.setdefault(work.stream, {}), use, settled)
    return found


def _keep(uses: dict[tuple, Use], use: Use, settled: Clock) -> None:
    # Whatever is unordered with an earlier use in this stream is so with a later one too.
    key = use.kind, hash(use.stretches.tobytes())
    uses.pop(key, None)
    stretches = sum(len(each.stretches) for each in uses.values())
    for oldest, earlier in list(uses.items()):
        has_room = len(uses) < _MOST_USES and stretches <= _MOST_STRETCHES
        if has_room and not earlier.work.is_within(settled):
            break
        stretches -= len(uses.pop(oldest).stretches)
    uses[key] = use


def _finding(use: Use, earlier: Use, name: str, index: tuple[int, ...] = ()) -> Finding:
    assert use.work.site is not None
    facts = {"work": (earlier.work, use.work), "kinds": (earlier.kind, use.kind)}
    return Finding("two streams", use.work.site, name, index, facts=facts)


def report(finding: Finding, work: Work) -> None:
    """Warn. Under `watch`, keep it in the log, and in the trace of this work if it is a launch."""
    finding.message = wording.order_message(finding)
    if work.trace:
        work.trace.suspicions.append(finding)
        work.trace.warnings.append(finding.message)
    if log := current_settings().log:
        log.suspicions.append(finding)
    elif "race" in current_settings().checks:
        warn(finding.message, finding.site)
