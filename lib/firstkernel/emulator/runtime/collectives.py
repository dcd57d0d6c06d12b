"""What threads do together: barriers, and the shuffles and votes of a warp."""

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Group, Partial
from firstkernel.emulator.runtime.undefined import shuffled_from_nowhere
from firstkernel.emulator.site import Site
from firstkernel.limits import WARP_SIZE

_FULL_MASK = (1 << WARP_SIZE) - 1


def barrier(group: Group, site: Site) -> None:
    """A GPU's barrier waits for every thread of the block that has not finished."""
    batch = group.batch
    findings = batch.launch.findings
    if batch.missed_barrier is not None and (late := batch.missed_barrier[group.lanes]).any():
        findings.barrier_mismatch(group, late, site)
    if group.size < batch.size:
        absent = np.isin(batch.block_of_lane, batch.block_of_lane[group.lanes], kind="table")
        absent[group.lanes] = False
        if absent.any():
            if batch.missed_barrier is None:
                batch.missed_barrier = np.zeros(batch.size, bool)
            batch.missed_barrier |= absent
            findings.barrier_missed(Group(batch, batch.lanes, {}), absent, site)
    batch.settle_shadows(all_lanes_meet=group.size == batch.size)
    batch.launch.ordering.barrier(group.lanes)


def count_at_barrier(group: Group, site: Site, predicate: Value) -> tuple[np.ndarray, np.ndarray]:
    """For each lane, how many threads of its block say yes, and how many came."""
    barrier(group, site)
    blocks = group.batch.block_of_lane[group.lanes]
    ayes = np.bincount(blocks, group.spread(predicate != 0)).astype(np.int32)
    return ayes[blocks], np.bincount(blocks)[blocks]


class WarpMeeting:
    """The lanes that have come to one warp operation, each with the mask that it named."""

    def __init__(self, group: Group, site: Site, mask: Value) -> None:
        batch = group.batch
        self.group, self.site = group, site
        self.lane = batch.lane_in_warp[group.lanes]
        self.warp_start = group.lanes - self.lane
        self.mask = group.spread(mask).astype(np.int64) & _FULL_MASK
        findings = batch.launch.findings
        if (unnamed := self.mask >> self.lane & 1 == 0).any():
            findings.not_in_mask(group, unnamed, site)
        missed = batch.missed_warp_operation
        if missed is not None and missed[group.lanes].any():
            findings.split_warp_operation(site)
        self.present = self._ballot(np.True_)
        if group.size < batch.size:
            self._note_absent()

    def synchronize(self) -> None:
        self.group.batch.settle_shadows()
        meetings = self.warp_start << WARP_SIZE | self.mask
        self.group.batch.launch.ordering.sync_warps(self.group.lanes, meetings)

    def vote(self, kind: str, predicate: Value) -> np.ndarray:
        ayes = self._ballot(predicate != 0)
        if kind == "ballot":
            return ayes.astype(np.int32)
        everyone = ayes == self.present
        return {"all": everyone, "any": ayes != 0, "eq": everyone | (ayes == 0)}[kind]

    def shuffle(self, kind: str, value: Value, operand: Value) -> Value:
        """Each lane's value from another."""
        operand, lane = np.int64(operand) % WARP_SIZE, self.lane
        source = {"idx": lane * 0 + operand, "up": lane - operand, "down": lane + operand}.get(kind)
        if source is None:
            source = lane ^ operand
        source = np.where((source < 0) | (source >= WARP_SIZE), lane, source)
        positions = np.searchsorted(self.group.lanes, self.warp_start + source)
        positions = np.minimum(positions, self.group.size - 1)
        missing = self.present >> source & 1 == 0
        if type(value) is Partial:
            missing |= ~self.group.spread(value.assigned)[positions]
            value = value.value
        if missing.any():
            shuffled_from_nowhere(self.group, missing, self.site)
        return self.group.spread(value)[positions]

    def _ballot(self, predicate: Value) -> np.ndarray:
        bits = self.group.spread(predicate) * 2.0**self.lane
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
        lane = batch.lane_in_warp
        batch.missed_warp_operation |= awaited[batch.lanes - lane] >> lane & 1 != 0
