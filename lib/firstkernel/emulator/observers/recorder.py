"""Records a launch's memory accesses in its trace, for pictures and exercise checks."""

from collections.abc import Iterable

import numpy as np

from firstkernel.emulator.runtime.blocks import Blocks
from firstkernel.emulator.runtime.lanes import Lanes
from firstkernel.emulator.runtime.observer import MemoryEvent, Observer
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Access, Trace

#: A launch of up to this many threads is recorded in full. Of a larger one, the first and last
#: few blocks are.
_MAX_FULLY_RECORDED_THREADS = 16_384
_BLOCKS_AT_EACH_END = 2
_MAX_ELEMENTS = 2_000_000
_MAX_ACCESSES = 20_000


class Recorder(Observer):
    """Fills in `trace.accesses` and the trace's other recorded fields, up to a size limit."""

    def __init__(self, trace: Trace, extra_blocks: Iterable[int] = ()) -> None:
        self._trace = trace
        blocks = range(trace.block_count)
        if trace.thread_count <= _MAX_FULLY_RECORDED_THREADS:
            trace.recorded_blocks = list(blocks)
        else:
            ends = *blocks[:_BLOCKS_AT_EACH_END], *blocks[-_BLOCKS_AT_EACH_END:]
            trace.recorded_blocks = sorted({*ends, *extra_blocks})
        self._element_count = 0

    def batch_started(self, batch: Blocks) -> None:
        blocks = np.arange(batch.block_count) + batch.first_block
        recorded = np.isin(blocks, self._trace.recorded_blocks)
        #: Both have an element for each lane of the batch.
        self._is_recorded = np.repeat(recorded, self._trace.block_size)
        self._touched_global = np.zeros(len(self._is_recorded), bool)

    def batch_ended(self, batch: Blocks) -> None:
        self._trace.busy_threads += int(np.count_nonzero(self._touched_global))

    def barrier(self, group: Lanes, site: Site) -> None:
        if self._trace.barrier_block is None:
            self._trace.barrier_block = int(group.threads[0]) // self._trace.block_size

    def access(self, event: MemoryEvent) -> None:
        trace, group, region = self._trace, event.group, event.view.region
        if region.space == "global":
            self._touched_global[group.lanes] = True
        kept = self._is_recorded[group.lanes].nonzero()[0]
        if not len(kept):
            return
        self._element_count += len(kept)
        if self._element_count > _MAX_ELEMENTS or len(trace.accesses) >= _MAX_ACCESSES:
            trace.truncated = True
            return
        stray = np.zeros(len(kept), bool) if event.outside is None else event.outside[kept]
        region.add_to(trace)
        kind, line, rows = event.operation.kind, event.operation.site.line, event.index_rows(kept)
        trace.accesses.append(Access(region.name, kind, line, group.threads[kept], rows, stray))
