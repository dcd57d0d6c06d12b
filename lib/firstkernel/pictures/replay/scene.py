"""What the picture of a step and its description both show: which threads, and which elements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstkernel.emulator import (
    AccessWithValues,
    ArrayInfo,
    Finding,
    RaceAccess,
    StepSnapshot,
    StepWindow,
    Trace,
    culprits_in,
)
from firstkernel.pictures.ruler import pick

MOST_COLUMNS = 16
FOLDED_COLUMNS = 13
_STEPS_LOOKED_AROUND = 40


@dataclass(frozen=True)
class Run:
    """What holds for all the steps of a block."""

    trace: Trace
    block: int
    steps: int
    fault_step: int | None
    #: What the two threads of a race did to its element.
    race: list[RaceAccess]

    @cached_property
    def culprits(self) -> list[int]:
        return culprits_in(self.trace, self.block)

    @property
    def focus(self) -> int:
        return self.culprits[-1] if self.culprits else 0

    @property
    def is_folded(self) -> bool:
        return self.trace.block_size > MOST_COLUMNS


@dataclass(frozen=True)
class Scene:
    run: Run
    stretch: StepWindow
    arrays: dict[str, ArrayInfo]
    number: int
    #: The thread that was asked for.
    thread: int | None

    @property
    def moment(self) -> StepSnapshot:
        return self.stretch.snapshots[self.number - self.stretch.first_step]

    @property
    def fault(self) -> Finding | None:
        return self.run.trace.fault if self.number == self.run.fault_step else None

    @cached_property
    def memory(self) -> dict[str, np.ma.MaskedArray]:
        return self.stretch.memory_after(self.number)

    @cached_property
    def threads(self) -> list[int]:
        """Those that are shown, the most telling first."""
        size = self.run.trace.block_size
        centers = [*[self.thread or 0] * (self.thread is not None), *self.run.culprits]
        edges = next((found for one in self._nearby() if (found := _edges(one, size))), [])
        centers += [*edges[:2], 0, size - 1]
        near = (one + side * far for far in range(size) for one in centers for side in (1, -1))
        wanted = list(dict.fromkeys(one for one in near if 0 <= one < size))[: 8 * MOST_COLUMNS]
        kept = pick(wanted, FOLDED_COLUMNS) if self.run.is_folded else set(range(size))
        return sorted(kept, key=lambda one: wanted.index(one) if one in wanted else size)

    @cached_property
    def arguments(self) -> dict[str, object]:
        """The parameters that every thread has the same value for."""
        given = {name: self.moment.variables.get(name) for name in self.moment.parameters}
        found = {
            name: set(values.tolist()) - {None}
            for name, values in given.items()
            if values is not None
        }
        return {name: each.pop() for name, each in found.items() if len(each) == 1}

    @cached_property
    def variables(self) -> list[str]:
        """The others: those of this line first, and then the newest."""
        names = [name for name in self.moment.variables if name not in self.arguments]
        return sorted(names[::-1], key=lambda name: name not in self._words)

    @cached_property
    def shown_arrays(self) -> list[ArrayInfo]:
        """The most telling first."""
        used, faulty = {one.array for one in self.moment.accesses}, getattr(self.fault, "name", "")

        def rank(info: ArrayInfo) -> tuple[bool, ...]:
            return info.name != faulty, info.name not in used, info.space != "shared"

        return sorted((self.arrays[name] for name in self.memory), key=rank)

    def accesses_to(self, array: str) -> list[AccessWithValues]:
        return [one for one in self.moment.accesses if one.array == array]

    def telling_indices(self, array: str) -> list[tuple[int, ...]]:
        """The elements that the threads shown use at this step, or else at the nearest one."""
        found = [self.fault.index] if self.fault and self.fault.name == array else []
        for moment in self._nearby():
            if accesses := [one for one in moment.accesses if one.array == array]:
                rows = (
                    one.index[one.threads == thread] for thread in self.threads for one in accesses
                )
                found += [tuple(row[0].tolist()) for row in rows if len(row)]
                return found or [tuple(accesses[0].index[0].tolist())]
        return found

    def blamed(self, access: AccessWithValues) -> np.ndarray:
        """Which rows of an access the fault names."""
        fault, size = self.fault, self.run.trace.block_size
        if not fault or fault.name != access.array or len(fault.index) != access.index.shape[1]:
            return np.zeros(len(access.threads), bool)
        guilty = [
            one.thread - self.run.block * size for one in fault.culprits if one.kind == access.kind
        ]
        return np.isin(access.threads, guilty) & (access.index == fault.index).all(axis=1)

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"\w+", self.moment.site.text))

    def _nearby(self) -> Iterator[StepSnapshot]:
        moments, here = self.stretch.snapshots, self.number - self.stretch.first_step
        for far in range(_STEPS_LOOKED_AROUND):
            yield from (moments[n] for n in (here - far, here + far) if 0 <= n < len(moments))


def _edges(moment: StepSnapshot, size: int) -> list[int]:
    """The threads on both sides of each place where neighbors part ways."""
    state = np.zeros(size, int)
    state[moment.threads] = 1 if moment.condition is None else 1 + moment.condition
    return [int(edge) + side for edge in np.flatnonzero(np.diff(state))[:2] for side in (0, 1)]
