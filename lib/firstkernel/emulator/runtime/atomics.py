"""Atomic read-modify-writes. Lanes that share an element are serialized in the order of lanes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value, select
from firstkernel.emulator.runtime.access import check_written, stamped
from firstkernel.emulator.runtime.addresses import Addresses
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.site import Site


@dataclass(frozen=True)
class AtomicRule:
    #: The new value, from the old one and the operands.
    update: Any
    #: Whether the new value depends on the old one.
    reads: bool = True
    #: Whether a NaN in the array stays there. A NaN operand never wins a comparison.
    keeps_nan: bool = False
    #: Whether it is a counter, such as a fetch-and-add, and so is seldom a lock.
    is_counter: bool = False

    def handler(self, old_value_used: bool) -> Callable[..., Value]:
        def perform(group: Group, region: Region, at: Addresses, site: Site, given: tuple) -> Value:
            launch, data = group.batch.launch, region.data
            address = at.array()
            operands = [group.broadcast(operand) for operand in given]
            if self.reads or old_value_used:
                check_written(group, region, at, site, "atomic")
            for cells in region.cell_addresses(at):
                if region.buffer.written is not None:
                    region.buffer.mark_written(cells)
                if region.race_detector is not None:
                    region.race_detector.atomic(stamped(group, region, cells, site))
            locks, stale = launch.locks, launch.stale
            before = data[address] if self.keeps_nan and data.dtype.kind == "f" else None
            needs_old_values = old_value_used or stale is not None or locks.may_be_held(region)
            old: Value
            if needs_old_values or not isinstance(self.update, np.ufunc):
                old = self._serialize(data, address, operands)
            else:
                old = before
                self.update.at(data, address, *operands)
            if before is not None and (nan := before != before).any():
                data[address[nan]] = old[nan] = before[nan]
            if stale is not None:
                stale.note_write(group, region, at, site, old)
            if not old_value_used:
                if locks.may_be_held(region):
                    locks.check_release(group, region, address, old, self.update(old, *operands))
                return None
            if not self.is_counter or locks.in_spin_wait:
                locks.note_acquire(group, region, address, site, old, self.update(old, *operands))
            return old if group.size > 1 else old[0]

        return perform

    def _serialize(self, data: np.ndarray, address: np.ndarray, operands: list) -> np.ndarray:
        """Update, and return what each lane found."""
        if self.update is _swap_if:
            return _compare_and_swap(data, address, *operands)
        old: Value = np.empty(len(address), data.dtype)
        order = np.argsort(address, kind="stable")
        queued = address[order]
        starts = np.flatnonzero(np.concatenate([[True], queued[1:] != queued[:-1]]))
        elements, counts = queued[starts], np.diff(starts, append=len(address))
        if not self.reads:  # each finds what the one before it left
            old[order] = np.roll(operands[0][order], 1)
            old[order[starts]], data[address] = data[elements], operands[0]
        elif isinstance(self.update, np.ufunc) and len(elements) < counts.max():
            for element, queue in zip(elements, np.split(order, starts[1:]), strict=True):
                steps = np.concatenate([data[element : element + 1], operands[0][queue]])
                history = self.update.accumulate(steps, dtype=data.dtype)
                old[queue], data[element] = history[:-1], history[-1]
        else:
            for turn in range(counts.max()):
                starts, counts = starts[counts > turn], counts[counts > turn]
                lanes = order[starts + turn]
                old[lanes] = data[address[lanes]]
                data[address[lanes]] = self.update(old[lanes], *(each[lanes] for each in operands))
        return old


def _swap_if(old: Value, expected: Value, new: Value) -> Value:
    return select(old == expected, new, old)


def _compare_and_swap(
    data: np.ndarray, address: np.ndarray, expected: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """Most lanes fail, so one pass takes each element's queue as far as its next success."""
    count, old = len(address), np.empty(len(address), data.dtype)
    elements, element_of = np.unique(address, return_inverse=True)
    lanes = np.arange(count)
    while len(lanes):
        found = old[lanes] = data[address[lanes]]
        succeeding = lanes[(found == expected[lanes]) & (found != new[lanes])][::-1]
        first = np.full(len(elements), count)
        first[element_of[succeeding]] = succeeding
        winners = first[first < count]
        data[address[winners]] = new[winners]
        lanes = lanes[lanes > first[element_of[lanes]]]
    return old


ATOMICS = {
    "add": AtomicRule(np.add, is_counter=True),
    "sub": AtomicRule(np.subtract, is_counter=True),
    "max": AtomicRule(np.fmax, keeps_nan=True),
    "min": AtomicRule(np.fmin, keeps_nan=True),
    "nanmax": AtomicRule(np.fmax),
    "nanmin": AtomicRule(np.fmin),
    "and_": AtomicRule(np.bitwise_and),
    "or_": AtomicRule(np.bitwise_or),
    "xor": AtomicRule(np.bitwise_xor),
    "inc": AtomicRule(lambda old, top: select(old >= top, 0, old + 1), is_counter=True),
    "dec": AtomicRule(
        lambda old, top: select((old == 0) | (old > top), top, old - 1), is_counter=True
    ),
    "exch": AtomicRule(lambda old, new: new, reads=False),
    "cas": AtomicRule(_swap_if),
}
