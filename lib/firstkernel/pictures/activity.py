"""A trace, sorted by array and by thread, which is how pictures ask about it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from firstkernel.emulator import Access, ArrayInfo, Trace

ThreadState = Literal["working", "idle", "stray", "unknown"]


@dataclass(frozen=True)
class Footprint:
    """The recorded accesses to one array, a row each, in the order of execution."""

    info: ArrayInfo
    threads: np.ndarray
    index: np.ndarray
    kinds: np.ndarray
    stray: np.ndarray

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.info.shape or (1,)

    def __len__(self) -> int:
        return len(self.threads)

    def where(self, keep: np.ndarray) -> "Footprint":
        columns = (self.threads, self.index, self.kinds, self.stray)
        return Footprint(self.info, *(column[keep] for column in columns))

    def by(self, threads: set[int]) -> "Footprint":
        return self.where(np.isin(self.threads, list(threads)))


class Activity:
    """What the recorded threads of a launch did."""

    def __init__(self, trace: Trace) -> None:
        if not isinstance(trace, Trace):
            raise TypeError(
                f"this picture is drawn from a trace, not from a {type(trace).__name__}.\n"
                "Fix: pass what sanitize(kernel)[blocks, threads](...) returns."
            )
        self.trace = trace
        self.recorded = set(map(int, trace.recorded_blocks))
        #: True if every access of the launch is known.
        self.complete = len(self.recorded) == trace.block_count and not trace.truncated
        self.culprits = [int(one.thread) for one in trace.fault.culprits] if trace.fault else []

    @cached_property
    def _everything(self) -> list[Footprint]:
        return [_gather(self.trace, info) for info in self.trace.arrays.values()]

    @cached_property
    def busy(self) -> set[int]:
        return _union([one.threads for one in self._everything if one.info.space == "global"])

    @cached_property
    def strayed(self) -> set[int]:
        return _union([one.threads[one.stray] for one in self._everything])

    @cached_property
    def focus(self) -> int:
        """The thread whose block's shared arrays, and whose own local arrays, are shown."""
        return self.culprits[0] if self.culprits else min(self.busy, default=0)

    @cached_property
    def footprints(self) -> list[Footprint]:
        return [self._one_copy(one) for one in self._everything]

    @property
    def idle_count(self) -> int:
        return self.trace.thread_count - self.trace.busy_threads

    def state(self, thread: int) -> ThreadState:
        if thread in self.strayed:
            return "stray"
        if thread in self.busy:
            return "working"
        if thread // self.trace.block_size in self.recorded and not self.trace.truncated:
            return "idle"
        return "unknown"

    @cached_property
    def edge(self) -> int | None:
        """The first thread that idles or strays right after one that works."""
        after = (thread + 1 for thread in self.busy - self.strayed)
        return min((one for one in after if self.state(one) in ("idle", "stray")), default=None)

    @cached_property
    def looping(self) -> bool:
        """Does a thread go through many elements of an array?"""
        mine = (one.index[one.threads == self.focus] for one in self.footprints)
        return any(len(np.unique(indexes, axis=0)) > 3 for indexes in mine)

    def faulty_element(self, footprint: Footprint) -> tuple[int, ...] | None:
        """The index of the fault, if it lies in this array."""
        fault = self.trace.fault
        if fault is None or fault.name != footprint.name:
            return None
        index = tuple(map(int, fault.index)) or (0,)
        return index + (0,) * (len(footprint.shape) - len(index))

    def _one_copy(self, footprint: Footprint) -> Footprint:
        size = {"shared": self.trace.block_size, "local": 1}.get(footprint.info.space)
        if size is None:
            return footprint
        return footprint.where(footprint.threads // size == self.focus // size)


def position(trace: Trace, threads: np.ndarray) -> np.ndarray:
    """What cuda.grid(3) gives for each thread number, a row each."""
    blocks, within = np.divmod(np.asarray(threads, np.int64), trace.block_size)
    axes = [
        blocks // math.prod(trace.grid[:axis]) % trace.grid[axis] * trace.block[axis]
        + within // math.prod(trace.block[:axis]) % trace.block[axis]
        for axis in range(3)
    ]
    return np.stack(axes, axis=-1)


def thread_at(trace: Trace, place: tuple[int, int, int]) -> int:
    """The number of the thread for which cuda.grid(3) gives `place`."""
    block = within = 0
    for axis in (2, 1, 0):
        block = block * trace.grid[axis] + place[axis] // trace.block[axis]
        within = within * trace.block[axis] + place[axis] % trace.block[axis]
    return block * trace.block_size + within


def _gather(trace: Trace, info: ArrayInfo) -> Footprint:
    axes = max(1, len(info.shape))
    parts = [(np.empty(0, int), np.empty((0, axes), int), np.empty(0, "U6"), np.empty(0, bool))]
    for access in [*trace.accesses, *_unrecorded_fault(trace, info)]:
        if access.array == info.name:
            count = len(access.threads)
            index = access.index if info.shape else np.zeros((count, 1), int)
            kinds = np.full(count, access.kind)
            parts.append((access.threads.astype(int), index.astype(np.int64), kinds, access.stray))
    return Footprint(info, *(np.concatenate(column) for column in zip(*parts, strict=True)))


def _unrecorded_fault(trace: Trace, info: ArrayInfo) -> Iterator[Access]:
    """The accesses that make the fault, where the recording may have missed them."""
    fault = trace.fault
    if fault is None or fault.name != info.name or len(fault.index) != len(info.shape):
        return
    index, stray = np.array([fault.index]), np.array([fault.kind in ("bounds", "address")])
    for one in fault.culprits:
        if trace.truncated or one.thread // trace.block_size not in trace.recorded_blocks:
            yield Access(info.name, one.kind, one.line, np.array([one.thread]), index, stray)


def _union(groups: list[np.ndarray]) -> set[int]:
    return {thread for group in groups for thread in np.unique(group).tolist()}
