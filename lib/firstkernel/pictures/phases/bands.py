"""A block's stages as bands: in each, some threads take elements in and put elements out."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from firstkernel.emulator import (
    AccessWithValues,
    BarrierArrival,
    PhaseRecorder,
    ShuffleRecord,
    Stage,
    Trace,
    culprits_in,
)
from firstkernel.pictures import naming

#: The "space" of a variable that is shuffled, which is drawn as an array with a cell a thread.
VARIABLE = "variable"


@dataclass(frozen=True, eq=False)
class Use:
    """The reads of one array in a band, or its writes. There is a row for each thread's element."""

    name: str
    space: str
    shape: tuple[int, ...]
    kind: str
    threads: np.ndarray
    index: np.ndarray
    stray: np.ndarray
    values: np.ma.MaskedArray
    #: The whole array, where that is known: before the reads, or after the writes.
    contents: np.ma.MaskedArray | None = None

    def where(self, keep: np.ndarray) -> "Use":
        columns = ("threads", "index", "stray", "values")
        return replace(self, **{column: getattr(self, column)[keep] for column in columns})

    @property
    def positions(self) -> np.ndarray:
        """Along the last axis."""
        return self.index[:, -1]

    @cached_property
    def row(self) -> tuple[str, tuple[int, ...]]:
        """The array, and the other axes of its first index."""
        return self.name, tuple(self.index[0, :-1].tolist())

    @property
    def is_in_one_row(self) -> bool:
        return bool((self.index[:, :-1] == self.row[1]).all())


@dataclass(eq=False)
class Band:
    phase: int
    lines: list[int]
    inputs: list[Use]
    outputs: list[Use]
    barrier: BarrierArrival | None
    shuffle: bool = False
    #: A barrier between its reads and its writes, which makes it two phases.
    midway: BarrierArrival | None = None
    counters: dict[str, int] = field(default_factory=dict)
    after_gap: bool = False
    unguarded: bool = False

    @cached_property
    def threads(self) -> np.ndarray:
        uses = self.inputs + self.outputs
        return np.unique(np.concatenate([np.arange(0), *(use.threads for use in uses)]))

    @property
    def signature(self) -> tuple:
        """The same for each round of a loop."""
        return self.shuffle, *self.lines[:1]


class Story:
    """What one block did, from the start to its end or its fault."""

    def __init__(self, trace: Trace, block: int) -> None:
        self.trace, self.block = trace, block
        recorder = trace.rerun.run(trace, lambda _: PhaseRecorder(trace, block))
        if not recorder.reached:
            raise naming.never_ran(trace, block)
        stages: list[Stage] = recorder.stages()
        self.arrays = recorder.arrays
        #: The fault, if the block has it, and those of its threads that are in the block.
        self.fault = trace.fault if recorder.holds_fault else None
        self.culprits = culprits_in(trace, block) if self.fault else []
        self.truncated = any(stage.truncated for stage in stages)
        self.phase_count = stages[-1].phase if stages else 1
        bands = [self._band(stage) for stage in stages]
        self.local_arrays = [name for name, one in self.arrays.items() if one.space == "local"]
        self.is_flat = all(
            use.is_in_one_row
            for band in bands
            for use in band.inputs + band.outputs
            if use.space != "local"
        )
        _join_shuffles(bands)
        bands = [band for band in bands if self._matters(band) or band is bands[-1]]
        self.bands = list(_pair_reads_with_writes(bands)) if self.is_flat else bands
        _keep_changing_counters(self.bands)

    def absent_from(self, barrier: BarrierArrival) -> np.ndarray:
        return np.setdiff1d(np.arange(self.trace.block_size), barrier.arrived)

    def blamed(self, band: Band, use: Use) -> np.ndarray:
        """Which rows of a use are the accesses that the fault names."""
        fault, blamed = self.fault, np.zeros(len(use.threads), bool)
        if not fault or fault.name != use.name or len(fault.index) != use.index.shape[1]:
            return blamed
        if band.phase + bool(band.midway) < self.bands[-1].phase:
            return blamed
        for culprit in fault.culprits:
            owner, thread = divmod(culprit.thread, self.trace.block_size)
            same_way = (culprit.kind == "read") == (use.kind == "read")
            if owner == self.block and same_way and culprit.line in band.lines:
                blamed |= use.threads == thread
        return blamed & (use.index == fault.index).all(axis=1)

    def _matters(self, band: Band) -> bool:
        ragged = band.barrier and len(self.absent_from(band.barrier))
        return bool(band.inputs or band.outputs or ragged or band.after_gap)

    def _band(self, stage: Stage) -> Band:
        band = Band(stage.phase, [], [], [], stage.barrier, bool(stage.shuffle))
        band.counters, band.after_gap, band.unguarded = (
            stage.uniform_integers,
            stage.after_gap,
            stage.lacks_barrier,
        )
        if stage.shuffle:
            band.lines = [stage.shuffle.site.line]
            band.inputs, band.outputs = ([use] for use in _shuffled(stage.shuffle))
        by_array: dict[str, list[AccessWithValues]] = {}
        for access in stage.accesses:
            by_array.setdefault(access.array, []).append(access)
        for accesses in by_array.values():
            for use in self._uses(stage, accesses):
                (band.inputs if use.kind == "read" else band.outputs).append(use)
        faulty = getattr(self.fault, "name", "")
        drawn = [name for name in by_array if self.arrays[name].space != "local" or name == faulty]
        band.lines += sorted({one.line for name in drawn or by_array for one in by_array[name]})
        return band

    def _uses(self, stage: Stage, accesses: list[AccessWithValues]) -> Iterator[Use]:
        info = self.arrays[accesses[0].array]
        threads, index, stray, values, known = (
            np.concatenate([getattr(one, column) for one in accesses])
            for column in ("threads", "index", "stray", "values", "known")
        )
        index, shape = (index, info.shape) if info.shape else (threads[:, None] * 0, (1,))
        values = np.ma.masked_array(values, ~known)
        every = Use(info.name, info.space, shape, "", threads, index, stray, values)
        reading = np.repeat(
            [one.kind == "read" for one in accesses], [len(one.threads) for one in accesses]
        )
        pairs = np.column_stack([threads, index, stray])
        # A thread that reads back what it has just written takes nothing in.
        unwritten = np.ma.masked_all(shape, info.dtype) if info.space == "shared" else None
        before = stage.before.get(info.name, unwritten)
        if len(reads := np.intersect1d(_firsts(pairs), np.flatnonzero(reading))):
            yield replace(every.where(reads), kind="read", contents=before)
        if len(writes := np.flatnonzero(~reading)[::-1]):
            kind = "atomic" if any(one.kind == "atomic" for one in accesses) else "write"
            last = np.sort(writes[_firsts(pairs[writes])])
            after = stage.after.get(info.name)
            if kind == "atomic" and self.fault and after is not None and before is not None:
                after = np.ma.masked_array(after, np.ma.getmaskarray(before))  # still garbage
            yield replace(every.where(last), kind=kind, contents=after)


def _firsts(rows: np.ndarray) -> np.ndarray:
    """Where each distinct row first appears."""
    order = np.lexsort(rows.T)
    return order[np.append(True, np.diff(rows[order], axis=0).any(axis=1))]


def _variable(
    name: str, kind: str, threads: np.ndarray, cells: np.ndarray, values: np.ma.MaskedArray
) -> Use:
    stray = np.zeros(len(threads), bool)
    return Use(
        name, VARIABLE, values.shape, kind, threads, cells[:, None], stray, values[cells], values
    )


def _shuffled(shuffle: ShuffleRecord) -> tuple[Use, Use]:
    """Each thread takes another's value, and perhaps its own, and ends with a new one."""
    name, threads, source = shuffle.variable or "value", shuffle.threads, shuffle.source
    received = np.ma.masked_all_like(shuffle.before)
    received[threads[source >= 0]] = shuffle.before[source[source >= 0]]
    if combined := shuffle.reassigned and shuffle.after.tolist() != received.tolist():
        received = shuffle.after
    own = (source < 0) | (combined & (source != threads))
    takers, givers = (np.append(each[source >= 0], threads[own]) for each in (threads, source))
    result = name if shuffle.reassigned else "received"
    return (
        _variable(name, "read", takers, givers, shuffle.before),
        _variable(result, "write", threads, threads, received),
    )


def _join_shuffles(bands: list[Band]) -> None:
    """Reads that lead only to a shuffle fill its variable, and writes that follow one empty it."""
    for earlier, later in zip(bands, bands[1:], strict=False):
        if earlier.barrier or later.after_gap or earlier.shuffle == later.shuffle:
            continue
        if later.shuffle and not earlier.outputs:
            band, use, side, kind = earlier, later.inputs[0], earlier.outputs, "write"
        elif earlier.shuffle and not later.inputs:
            band, use, side, kind = later, earlier.outputs[0], later.inputs, "read"
        else:
            continue
        if len(threads := np.intersect1d(band.threads, use.threads)) and use.contents is not None:
            side.append(_variable(use.name, kind, threads, threads, use.contents))


def _pair_reads_with_writes(bands: list[Band]) -> Iterator[Band]:
    """Read, wait, then write, as a scan in place does, is one move."""
    waiting = bands[::-1]
    while waiting:
        band = waiting.pop()
        if waiting and band.barrier and band.inputs and not band.outputs:
            then = waiting[-1]
            if then.phase == band.phase + 1 and then.outputs and _only_updates(then):
                waiting.pop()
                band = replace(band, outputs=then.outputs, lines=band.lines + then.lines)
                band.inputs = _joined(band.inputs + then.inputs)
                band.midway, band.barrier, band.unguarded = (
                    band.barrier,
                    then.barrier,
                    then.unguarded,
                )
        yield band


def _only_updates(band: Band) -> bool:
    """Whether each thread reads only elements that it also writes, as `tile[t] += v` does."""

    def touched(uses: list[Use]) -> set[tuple]:
        rows = ((use.name, np.column_stack([use.threads, use.index]).tolist()) for use in uses)
        return {(name, *row) for name, each in rows for row in each}

    return touched(band.inputs) <= touched(band.outputs)


def _joined(reads: list[Use]) -> list[Use]:
    """One use for each row of an array."""
    rows: dict[tuple, Use] = {}
    for use in reads:
        if (first := rows.setdefault(use.row, use)) is not use:
            both = replace(
                first,
                threads=np.concatenate([first.threads, use.threads]),
                index=np.concatenate([first.index, use.index]),
                stray=np.concatenate([first.stray, use.stray]),
                values=np.ma.concatenate([first.values, use.values]),
            )
            pairs = np.column_stack([both.threads, both.index])
            rows[use.row] = both.where(np.sort(_firsts(pairs)))
    return list(rows.values())


def _keep_changing_counters(bands: list[Band]) -> None:
    """Leave each band the counter that tells it from the other rounds of its loop."""
    rounds: dict[tuple, list[Band]] = {}
    for band in bands:
        rounds.setdefault(band.signature, []).append(band)
    for alike in rounds.values():
        common = [name for name in alike[0].counters if all(name in one.counters for one in alike)]
        variety = {name: len({one.counters[name] for one in alike}) for name in sorted(common)}
        best = max(variety, key=variety.__getitem__, default="")
        for band in alike:
            band.counters = {best: band.counters[best]} if variety.get(best, 0) > 1 else {}
