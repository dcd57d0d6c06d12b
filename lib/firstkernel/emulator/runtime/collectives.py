"""Collective operations: a block's barriers, and a warp's shuffles, votes and `syncwarp`."""

from functools import lru_cache

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.lanes import PartlyDefined
from firstkernel.emulator.runtime.undefined import pass_between_lanes, shuffled_from_nowhere
from firstkernel.emulator.site import Site
from firstkernel.limits import WARP_SIZE

_FULL_MASK = (1 << WARP_SIZE) - 1


def barrier(group: Group, site: Site) -> None:
    """A GPU's barrier waits for every thread of the block that has not finished."""
    batch = group.batch
    findings = batch.launch.findings
    for observer in batch.launch.observers:
        observer.barrier(group, site)
    if batch.missed_barrier is not None and (late := batch.missed_barrier[group.lanes]).any():
        findings.barrier_mismatch(group, late, site)
    if group.size < batch.size:
        blocks = batch.layout.block_of_lane
        absent = np.isin(blocks, blocks[group.lanes], kind="table")
        absent[group.lanes] = False
        if absent.any():
            if batch.missed_barrier is None:
                batch.missed_barrier = np.zeros(batch.size, bool)
            batch.missed_barrier |= absent
            findings.barrier_skipped(Group(batch, batch.lanes, {}), absent, site)
    batch.flush_race_detectors(all_synchronized=group.size == batch.size)
    batch.launch.ordering.barrier(group.lanes)
    batch.launch.locks.acquisitions = None


def count_at_barrier(group: Group, site: Site, predicate: Value) -> tuple[np.ndarray, np.ndarray]:
    """For each lane, the threads of its block whose predicate holds, and those that arrived."""
    barrier(group, site)
    blocks = group.batch.layout.block_of_lane[group.lanes]
    votes = np.bincount(blocks, group.broadcast(predicate != 0)).astype(np.int32)
    return votes[blocks], np.bincount(blocks)[blocks]


class WarpOperation:
    """The lanes that have arrived at one warp operation, each with the mask that it named."""

    def __init__(self, group: Group, site: Site, mask: Value) -> None:
        batch = group.batch
        self.group, self.site = group, site
        findings = batch.launch.findings
        #: The fast path, in which the lanes can be taken as rows of 32.
        self._whole_warps = _is_full_mask(mask) and _is_whole_warps(group)
        if not self._whole_warps:
            self.lane = batch.layout.lane_in_warp[group.lanes]
            self.warp_start = group.lanes - self.lane
            self.mask = group.broadcast(mask).astype(np.int64) & _FULL_MASK
            if (unnamed := self.mask >> self.lane & 1 == 0).any():
                findings.not_in_mask(group, unnamed, site)
        missed = batch.missed_warp_operation
        if missed is not None and missed[group.lanes].any():
            findings.refuse_split_warp_operation(site)
        self.present: Value = _FULL_MASK
        if not self._whole_warps:
            self.present = self._ballot(np.True_)
            if group.size < batch.size:
                self._note_absent()

    def synchronize(self) -> None:
        self.group.batch.flush_race_detectors()
        ordering, lanes = self.group.batch.launch.ordering, self.group.lanes
        if self._whole_warps:
            ordering.sync_whole_warps(lanes)
        else:
            ordering.sync_warps(lanes, self.warp_start.astype(np.int64) << WARP_SIZE | self.mask)

    def vote(self, kind: str, predicate: Value) -> np.ndarray:
        votes = self._ballot(predicate != 0)
        if kind == "ballot":
            return votes.astype(np.int32)
        unanimous = votes == self.present
        return {"all": unanimous, "any": votes != 0, "eq": unanimous | (votes == 0)}[kind]

    def shuffle(self, kind: str, value: Value, operand: Value) -> Value:
        """Each lane's value from another."""
        operand, size = np.int64(operand) & WARP_SIZE - 1, self.group.size
        if not self._whole_warps:
            source = _source_lane(kind, self.lane, operand)
            positions = np.searchsorted(self.group.lanes, self.warp_start + source)
            positions, missing = np.minimum(positions, size - 1), self.present >> source & 1 == 0
        else:
            find = _source_positions if type(operand) is np.ndarray else _cached_source_positions
            positions, missing = find(kind, size, operand), np.False_
        if type(value) is PartlyDefined:
            if missing.any():  # Reading from an absent lane is the fault to name first.
                shuffled_from_nowhere(self.group, missing, self.site)
            pass_between_lanes(self.group, value, positions, self.site)
            missing = missing | ~self.group.broadcast(value.assigned)[positions]
            value = value.value
        for observer in self.group.batch.launch.observers:
            observer.shuffle(self.group, value, np.where(missing, -1, positions))
        if missing.any():
            shuffled_from_nowhere(self.group, missing, self.site)
        return self.group.broadcast(value).take(positions)

    def _ballot(self, predicate: Value) -> np.ndarray:
        if self._whole_warps:
            words = np.packbits(self.group.broadcast(predicate), bitorder="little").view("<u4")
            return words.astype(np.int64).repeat(WARP_SIZE)
        bits = self.group.broadcast(predicate) * 2.0**self.lane
        return np.bincount(self.warp_start, bits)[self.warp_start].astype(np.int64) & self.mask

    def _note_absent(self) -> None:
        """A GPU waits for a named lane to finish or to arrive. Only the first can be emulated."""
        batch, absent = self.group.batch, self.mask & ~self.present
        if not absent.any():
            return
        if batch.missed_warp_operation is None:
            batch.missed_warp_operation = np.zeros(batch.size, bool)
        awaited = np.zeros(batch.size, np.int64)
        np.bitwise_or.at(awaited, self.warp_start, absent)
        lane = batch.layout.lane_in_warp
        batch.missed_warp_operation |= awaited[batch.lanes - lane] >> lane & 1 != 0


def _is_full_mask(mask: Value) -> bool:
    return type(mask) is not np.ndarray and int(mask) & _FULL_MASK == _FULL_MASK


def _is_whole_warps(group: Group) -> bool:
    if group.batch.block_size % WARP_SIZE or group.size % WARP_SIZE:
        return False
    if group.size == group.batch.size:
        return True
    firsts, lasts = group.lanes[::WARP_SIZE], group.lanes[WARP_SIZE - 1 :: WARP_SIZE]
    return not ((firsts % WARP_SIZE).any() or (lasts - firsts != WARP_SIZE - 1).any())


def _source_lane(kind: str, lane: np.ndarray, operand: Value) -> np.ndarray:
    """A lane whose source would lie outside the warp keeps its own value."""
    if kind == "idx":
        return np.broadcast_to(operand, lane.shape)
    source = lane ^ operand if kind == "xor" else lane + (operand if kind == "down" else -operand)
    return np.where((source < 0) | (source >= WARP_SIZE), lane, source)


def _source_positions(kind: str, size: int, operand: Value) -> np.ndarray:
    """For a group of whole warps."""
    positions = np.arange(size, dtype=np.intp)
    lane = positions & WARP_SIZE - 1
    return (positions - lane + _source_lane(kind, lane, operand)).astype(np.intp)


_cached_source_positions = lru_cache(maxsize=32)(_source_positions)
