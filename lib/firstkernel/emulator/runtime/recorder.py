"""Keeps the accesses of a few blocks, for pictures and checkers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.trace import Access, ArrayInfo, Trace

if TYPE_CHECKING:
    from firstkernel.emulator.runtime.access import Operation

#: A launch of up to this many threads is recorded whole.
WHOLE_LAUNCH_THREADS = 16_384
_BLOCKS_AT_EACH_END = 2
_MAX_ELEMENTS = 2_000_000
_MAX_ACCESSES = 20_000


class Recorder:
    def __init__(self, trace: Trace, extra_blocks: Iterable[int]) -> None:
        self._trace = trace
        blocks = range(trace.block_count)
        if trace.thread_count <= WHOLE_LAUNCH_THREADS:
            trace.recorded_blocks = list(blocks)
        else:
            ends = *blocks[:_BLOCKS_AT_EACH_END], *blocks[-_BLOCKS_AT_EACH_END:]
            trace.recorded_blocks = sorted({*ends, *extra_blocks})
        self._elements = 0

    def start_batch(self, first_block: int, block_count: int) -> None:
        blocks = np.arange(first_block, first_block + block_count)
        wanted = np.isin(blocks, self._trace.recorded_blocks)
        self._wanted = np.repeat(wanted, self._trace.block_size)
        self._busy = np.zeros(len(self._wanted), bool)

    def end_batch(self) -> None:
        self._trace.busy_threads += int(np.count_nonzero(self._busy))

    def add(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        trace, region = self._trace, view.region
        if region.space == "global":
            self._busy[group.lanes] = True
        kept = self._wanted[group.lanes].nonzero()[0]
        if not len(kept):
            return
        self._elements += len(kept)
        if self._elements > _MAX_ELEMENTS or len(trace.accesses) >= _MAX_ACCESSES:
            trace.truncated = True
            return
        if np.all(view.whole) and index:
            rows = np.stack([group.spread(position)[kept] for position in index], axis=1)
        else:
            rows = region.index_of(group.spread(address)[kept])
        stray = np.zeros(len(kept), bool) if outside is None else outside[kept]
        describe(trace, region)
        threads, line = group.threads[kept], operation.site.line
        trace.accesses.append(Access(region.name, operation.kind, line, threads, rows, stray))


def describe(trace: Trace, region: Region) -> None:
    if region.name not in trace.arrays:
        trace.arrays[region.name] = ArrayInfo(region.name, region.space, region.shape, region.dtype)
