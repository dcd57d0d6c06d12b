"""Atomic updates. Lanes that share an element take their turns in the order of their numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value, select
from firstkernel.emulator.numbers.rules import F32, F64, I32, I64, U32, U64, Scalar
from firstkernel.emulator.runtime.access import check_written, differs
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.runtime.races import Touch
from firstkernel.emulator.site import Site


@dataclass(frozen=True)
class Atomic:
    scalars: tuple[Scalar, ...]
    #: The new value, from the old one and the operands.
    update: Any
    #: Whether the new value depends on the old one.
    reads: bool = True
    #: Whether a NaN in the array stays there. A NaN operand never wins a comparison.
    keeps_nan: bool = False

    def performer(self, old_value_used: bool) -> Callable[..., Value]:
        def perform(
            group: Group, region: Region, address: Value, site: Site, given: tuple
        ) -> Value:
            launch, data = group.batch.launch, region.data
            address = group.spread(address)
            operands = [group.spread(operand) for operand in given]
            if self.reads or old_value_used:
                check_written(group, region, address, site, "atomic")
            for cells in region.cells(address):
                if region.buffer.written is not None:
                    region.buffer.written[cells] = True
                if region.shadow is not None:
                    event = launch.ordering.event(site)
                    region.shadow.atomic(Touch(region, cells, group.threads, event))
            before = data[address]
            if isinstance(self.update, np.ufunc) and not old_value_used:
                self.update.at(data, address, *operands)
                old = before
            else:
                old = self._take_turns(data, address, operands)
            if self.keeps_nan and (nan := before != before).any():
                data[address[nan]] = old[nan] = before[nan]
            launch.contested_reads += 1
            launch.changes += bool(differs(before, data[address]).any())
            return old if group.size > 1 else old[0]

        return perform

    def _take_turns(self, data: np.ndarray, address: np.ndarray, operands: list) -> np.ndarray:
        old = np.empty(len(address), data.dtype)
        order = np.argsort(address, kind="stable")
        elements, starts, counts = np.unique(address[order], return_index=True, return_counts=True)
        if isinstance(self.update, np.ufunc) and len(elements) < counts.max():
            for element, queue in zip(elements, np.split(order, starts[1:]), strict=True):
                steps = np.concatenate([data[element : element + 1], operands[0][queue]])
                history = self.update.accumulate(steps, dtype=data.dtype)
                old[queue], data[element] = history[:-1], history[-1]
            return old
        for turn in range(counts.max()):
            starts, counts = starts[counts > turn], counts[counts > turn]
            lanes = order[starts + turn]
            old[lanes] = data[address[lanes]]
            data[address[lanes]] = self.update(old[lanes], *(each[lanes] for each in operands))
        return old


_WORDS = (I32, U32, I64, U64)
_NUMBERS = (*_WORDS, F32, F64)

ATOMICS = {
    "add": Atomic(_NUMBERS, np.add),
    "sub": Atomic(_NUMBERS, np.subtract),
    "max": Atomic(_NUMBERS, np.fmax, keeps_nan=True),
    "min": Atomic(_NUMBERS, np.fmin, keeps_nan=True),
    "nanmax": Atomic(_NUMBERS, np.fmax),
    "nanmin": Atomic(_NUMBERS, np.fmin),
    "and_": Atomic(_WORDS, np.bitwise_and),
    "or_": Atomic(_WORDS, np.bitwise_or),
    "xor": Atomic(_WORDS, np.bitwise_xor),
    "inc": Atomic((U32, U64), lambda old, top: select(old >= top, 0, old + 1)),
    "dec": Atomic((U32, U64), lambda old, top: select((old == 0) | (old > top), top, old - 1)),
    "exch": Atomic(_WORDS, lambda old, new: new, reads=False),
    "cas": Atomic(_WORDS, lambda old, expected, new: select(old == expected, new, old)),
}
