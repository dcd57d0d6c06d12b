"""Chooses the threads, variables and elements that a step's picture and description show."""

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
from firstkernel.pictures.broken_axis import fit_slots, neighbors

MAX_COLUMNS = 16
ELIDED_COLUMNS = 13
_SEARCH_RADIUS = 40


@dataclass(frozen=True)
class BlockRun:
    """The facts that are the same for all steps of a block's replay."""

    trace: Trace
    block: int
    steps: int
    fault_step: int | None
    #: If the fault is a race, the two threads' accesses to its element, in order.
    race: list[RaceAccess]

    @cached_property
    def culprits(self) -> list[int]:
        return culprits_in(self.trace, self.block)

    @property
    def focus(self) -> int:
        """The thread that the slider starts at."""
        return self.culprits[-1] if self.culprits else 0

    @property
    def elides_threads(self) -> bool:
        return self.trace.block_size > MAX_COLUMNS


@dataclass(frozen=True)
class Scene:
    """One step of a replay, with its contents ranked by how relevant they are to that step."""

    run: BlockRun
    window: StepWindow
    arrays: dict[str, ArrayInfo]
    number: int
    #: The thread that the user asked to keep in view, if any.
    thread: int | None

    @property
    def snapshot(self) -> StepSnapshot:
        return self.window.snapshots[self.number - self.window.first_step]

    @property
    def fault(self) -> Finding | None:
        return self.run.trace.fault if self.number == self.run.fault_step else None

    @cached_property
    def memory(self) -> dict[str, np.ma.MaskedArray]:
        return self.window.memory_after(self.number)

    @cached_property
    def threads(self) -> list[int]:
        """The threads to show, the most relevant first."""
        size = self.run.trace.block_size
        centers = [*[self.thread or 0] * (self.thread is not None), *self.run.culprits]
        edges = next(
            (found for step in self._nearby() if (found := _divergence_points(step, size))), []
        )
        centers += [*edges[:2], 0, size - 1]
        near = neighbors(centers, range(size))
        in_block = (thread for thread in near if 0 <= thread < size)
        wanted = list(dict.fromkeys(in_block))[: 8 * MAX_COLUMNS]
        kept = fit_slots(wanted, ELIDED_COLUMNS) if self.run.elides_threads else set(range(size))
        return sorted(kept, key=lambda thread: wanted.index(thread) if thread in wanted else size)

    @cached_property
    def arguments(self) -> dict[str, object]:
        """The parameters that every thread has the same value for."""
        given = {name: self.snapshot.variables.get(name) for name in self.snapshot.parameters}
        found = {
            name: set(values.tolist()) - {None}
            for name, values in given.items()
            if values is not None
        }
        return {name: distinct.pop() for name, distinct in found.items() if len(distinct) == 1}

    @cached_property
    def variables(self) -> list[str]:
        """The names that are not in `arguments`: first those on this line, then the newest."""
        names = [name for name in self.snapshot.variables if name not in self.arguments]
        return sorted(names[::-1], key=lambda name: name not in self._line_identifiers)

    @cached_property
    def shown_arrays(self) -> list[ArrayInfo]:
        """The arrays, the most relevant first: the fault's, those on this line, shared ones."""
        used = {access.array for access in self.snapshot.accesses}
        faulty = getattr(self.fault, "name", "")

        def rank(info: ArrayInfo) -> tuple[bool, ...]:
            return info.name != faulty, info.name not in used, info.space != "shared"

        return sorted((self.arrays[name] for name in self.memory), key=rank)

    def accesses_to(self, array: str) -> list[AccessWithValues]:
        return [access for access in self.snapshot.accesses if access.array == array]

    def relevant_indices(self, array: str) -> list[tuple[int, ...]]:
        """Return the indices that the shown threads access at this step, or at the nearest."""
        found = [self.fault.index] if self.fault and self.fault.name == array else []
        for snapshot in self._nearby():
            if accesses := [access for access in snapshot.accesses if access.array == array]:
                rows = (
                    access.index[access.threads == thread]
                    for thread in self.threads
                    for access in accesses
                )
                found += [tuple(row[0].tolist()) for row in rows if len(row)]
                return found or [tuple(accesses[0].index[0].tolist())]
        return found

    def in_fault(self, access: AccessWithValues) -> np.ndarray:
        """Return a mask of the entries of `access` that are the fault's own accesses."""
        fault, size = self.fault, self.run.trace.block_size
        if not fault or fault.name != access.array or len(fault.index) != access.index.shape[1]:
            return np.zeros(len(access.threads), bool)
        first = self.run.block * size
        culprits = [each.thread - first for each in fault.culprits if each.kind == access.kind]
        return np.isin(access.threads, culprits) & (access.index == fault.index).all(axis=1)

    @cached_property
    def _line_identifiers(self) -> set[str]:
        return set(re.findall(r"\w+", self.snapshot.site.text))

    def _nearby(self) -> Iterator[StepSnapshot]:
        """Yield the snapshots around this step, the nearest first."""
        snapshots, here = self.window.snapshots, self.number - self.window.first_step
        for distance in range(_SEARCH_RADIUS):
            yield from (
                snapshots[n] for n in (here - distance, here + distance) if 0 <= n < len(snapshots)
            )


def _divergence_points(snapshot: StepSnapshot, size: int) -> list[int]:
    """Return the threads on both sides of the first two places where neighbors diverge."""
    state = np.zeros(size, int)
    state[snapshot.threads] = 1 if snapshot.condition is None else 1 + snapshot.condition
    return [int(edge) + side for edge in np.flatnonzero(np.diff(state))[:2] for side in (0, 1)]
