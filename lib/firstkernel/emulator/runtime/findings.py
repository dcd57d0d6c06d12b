"""The bugs and suspicions that a launch can meet, in a beginner's words."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

import numpy as np

from firstkernel import errors
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Group, take
from firstkernel.emulator.runtime.ledger import Abandoned, Ledger
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.runtime.ordering import THREAD_MASK
from firstkernel.emulator.runtime.races import Clash
from firstkernel.emulator.runtime.recorder import describe
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import AccessKind, Culprit, Fault

if TYPE_CHECKING:
    from firstkernel.emulator.runtime.access import Operation

_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}
_FRESH_MEMORY_FIXES = {
    "global": "cuda.device_array holds garbage until something writes it. Write each element "
    "before reading it, or start from cuda.to_device(np.zeros(...)).",
    "shared": "shared memory starts as garbage. Write every element that will be read (0 where "
    "there is no data), then call cuda.syncthreads().",
    "local": "a local array starts as garbage. Set each element before reading it.",
}
_MISSING_VALUES = {
    "variable": (
        "was never assigned by this thread",
        "give the variable a value on every path, for example before the `if` or the loop.",
    ),
    "shuffle": (
        "comes from a lane that took no part in the shuffle",
        "let all 32 lanes of the warp reach the shuffle, with 0 where there is no data.",
    ),
    "function": (
        "returned nothing to this thread",
        "end every path through the device function with `return value`.",
    ),
}
LOCKS_REFUSED = (
    "The emulator runs threads in lock-step, so it can't run locks, or threads that wait for each "
    "other through memory.\nFix: use cuda.atomic.add and its relatives, cuda.syncthreads() within "
    "a block, or a second launch."
)


class Findings(Ledger):
    def out_of_bounds(
        self, group: Group, where: np.ndarray, operation: Operation, view: View, index: tuple
    ) -> None:
        site = operation.site
        if not self._is_new("bounds", site, group.threads[where]):
            return
        first = where.nonzero()[0][:1]
        view, index = take((view, index), first)
        region = view.region
        position, shape = tuple(map(int, index)), tuple(map(int, view.shape))
        axis = next(axis for axis, i in enumerate(position) if not 0 <= i < shape[axis])
        extent = f"has shape {shape}, so axis {axis} ends at {shape[axis] - 1}"
        if len(shape) == 1:
            extent = f"has {shape[0]:,} element{'s' * (shape[0] != 1)}"
        fix = _bounds_fix(site.name, region, len(shape), position[axis])
        element = _element(site.name, position)
        headline = (
            f"{element} is out of bounds in kernel {self._trace.kernel}: {site.name} {extent}."
        )
        if not view.whole:
            address = view.offset + sum(i * s for i, s in zip(index, view.strides, strict=False))
            position = _index_at(region, address)
        describe(self._trace, region)
        thread = int(group.threads[first[0]])
        deed = f"{_VERBS[operation.kind]} {element}"
        culprit = Culprit(thread, operation.kind, site.line)
        self._keep(Fault("bounds", region.name, position, (culprit,)), site, headline, deed, fix)

    def tuple_out_of_bounds(
        self, group: Group, where: np.ndarray, site: Site, index: Value
    ) -> None:
        position = int(group.spread(index)[where][0])
        element = _element(site.name, (position,))
        self._simple_fault(
            "bounds",
            group.threads[where],
            site,
            f"{element} is out of bounds in kernel {self._trace.kernel}: the tuple is shorter.",
            f"reads {element}",
            "keep the index below the tuple's length.",
        )

    def uninitialized(
        self,
        group: Group,
        where: np.ndarray,
        site: Site,
        kind: AccessKind,
        region: Region,
        address: np.ndarray,
    ) -> None:
        threads = group.threads[where]
        if not self._is_new("uninitialized", site, threads):
            return
        index = _index_at(region, address[where][0])
        element = _element(region.name, index)
        headline = (
            f"uninitialized read in kernel {self._trace.kernel}: "
            f"nothing has written {element} in {region.space} memory."
        )
        describe(self._trace, region)
        fault = Fault(
            "uninitialized", region.name, index, (Culprit(int(threads[0]), kind, site.line),)
        )
        self._keep(
            fault, site, headline, f"{_VERBS[kind]} {element}", _FRESH_MEMORY_FIXES[region.space]
        )
        self._unwritten_buffer = region.buffer

    def unassigned(self, group: Group, where: Value, site: Site, source: str) -> None:
        cause, fix = _MISSING_VALUES[source]
        if group.batch.ended is not None:
            where = where & ~group.batch.ended[group.lanes]
        if not np.any(where):
            return
        self._simple_fault(
            "unassigned",
            group.threads[group.spread(where)],
            site,
            f"uninitialized value in kernel {self._trace.kernel}: {site.name} {cause}.",
            f"reads {site.name}",
            fix,
        )

    def clash(self, clash: Clash) -> None:
        region, site_of = clash.region, self._ordering.site_of
        first_site, site = site_of(clash.earlier[0]), site_of(clash.later[0])
        first, second = int(clash.earlier[0] & THREAD_MASK), int(clash.later[0] & THREAD_MASK)
        index = _index_at(
            region, clash.cells[0] * region.buffer.cell_bytes // region.dtype.itemsize
        )
        element = _element(region.name, index)
        if clash.harmless:
            self._warn(
                "same value",
                site,
                f"{self._who(first)} and {self._who(second)} race to write the same value to "
                f"{element}. That is harmless only while they agree: let one thread write it.",
            )
            return
        if self._explains_uninitialized(clash, first_site, site):
            self._trace.fault = None
        if not self._is_new("race", site, np.append(clash.earlier, clash.later) & THREAD_MASK):
            return
        headline = (
            f"race on {element} in kernel {self._trace.kernel}: "
            f"two threads use this element of {region.space} memory in no promised order.\n"
            f"  {first_site.quoted()}\n    {self._who(first)} {_VERBS[clash.earlier_kind]} it"
        )
        culprits = (
            Culprit(first, clash.earlier_kind, first_site.line),
            Culprit(second, clash.later_kind, site.line),
        )
        describe(self._trace, region)
        fault = Fault("race", region.name, index, culprits)
        fix = _race_fix(clash, first_site, site, self._trace.block_size)
        if self._uncalled_barrier:
            fix = f"line {self._uncalled_barrier.line} lacks the () of cuda.syncthreads()."
        self._keep(fault, site, headline, f"{_VERBS[clash.later_kind]} it", fix)

    def _explains_uninitialized(self, clash: Clash, read_site: Site, write_site: Site) -> bool:
        """Whether the read that found garbage was only too early for another thread's write."""
        fault = self._trace.fault
        return (
            fault is not None
            and fault.kind == "uninitialized"
            and clash.region.buffer is self._unwritten_buffer
            and read_site is self._site
            and clash.later_kind == "write"
            and write_site.line != read_site.line
        )

    def barrier_mismatch(self, group: Group, where: np.ndarray, site: Site) -> None:
        missed = self.warnings.get("barrier", (site,))[0]
        self._simple_fault(
            "barrier",
            group.threads[where],
            site,
            f"mismatched barriers in kernel {self._trace.kernel}: the threads of a block do not "
            "all reach the same cuda.syncthreads().",
            f"waits here, but skipped the barrier that others reached on line {missed.line}",
            "move cuda.syncthreads() out of any `if` or loop that differs between threads.",
        )

    def not_in_mask(self, group: Group, where: np.ndarray, site: Site) -> None:
        self._simple_fault(
            "barrier",
            group.threads[where],
            site,
            f"wrong mask in kernel {self._trace.kernel}: a lane calls a warp operation whose mask "
            "leaves it out.",
            "is not in the mask",
            "set a bit for every lane that makes the call: 0xFFFFFFFF for the whole warp.",
        )

    def illegal_address(self, group: Group, where: np.ndarray, operation: Operation) -> NoReturn:
        site, threads = operation.site, group.threads[where]
        if self._is_new("address", site, threads):
            self._keep(
                Fault(
                    "address", site.name, (), (Culprit(int(threads[0]), operation.kind, site.line),)
                ),
                site,
                errors.ILLEGAL_ADDRESS,
                f"{_VERBS[operation.kind]} far outside {site.name}",
                "check the index and its guard. On a GPU this fault poisons the context: every "
                "later call fails until you restart the notebook's kernel."
                " The emulator carries on.",
            )
        raise Abandoned

    def split_warp_operation(self, site: Site) -> NoReturn:
        self._refuse(
            site,
            "lanes named in one mask reach different warp operations",
            "The emulator needs them all at the same call.\nFix: move the warp operation out of "
            "the `if`, or name only the lanes that make the call in its mask.",
        )

    def waiting_loop(self, site: Site) -> NoReturn:
        self._refuse(
            site,
            "this loop goes round without changing anything",
            "Did you forget to advance its counter? Or does it wait for another thread?\n"
            f"{LOCKS_REFUSED}",
        )

    def index_wrapped(self, group: Group, where: np.ndarray, site: Site, index: Value) -> None:
        self._warn_of(
            "wrap",
            group,
            where,
            site,
            f"uses the negative index {group.spread(index)[where][0]} in {site.name}, which wraps "
            "round to the end of the array. If that is not meant, guard it: `if i > 0:`.",
        )

    def divided_by_zero(self, group: Group, where: Value, site: Site) -> None:
        advice = "does an integer division by zero. A GPU gives 0 and no error: test the divisor."
        self._warn_of("division", group, group.spread(where), site, advice)

    def thread_ended(self, group: Group, where: np.ndarray, site: Site, cause: str) -> None:
        advice = f"was ended by {cause}. A GPU stops that thread and reports nothing."
        self._warn_of("ended", group, where, site, advice)

    def barrier_missed(self, everyone: Group, where: np.ndarray, site: Site) -> None:
        self._warn_of(
            "barrier",
            everyone,
            where,
            site,
            "leaves without reaching this barrier. Recent GPUs stop waiting for it, but CUDA does "
            "not promise that: guard the work, and let every thread reach cuda.syncthreads().",
        )


def _bounds_fix(name: str, region: Region, ndim: int, index: int) -> str:
    if region.dynamic:
        return (
            "dynamic shared memory is sized in bytes, so multiply the elements by their size: "
            "kernel[blocks, threads, 0, nbytes]. Index it with cuda.threadIdx."
        )
    if region.space == "shared":
        return f"each block has its own {name}: index it with cuda.threadIdx, and size it to fit."
    if region.space != "global" or index < 0:
        return "keep each index from 0 to its axis's size - 1."
    if ndim > 1:
        return (
            "guard every axis against its own size, join the tests with `and`, and check that "
            "the axes are not swapped."
        )
    return (
        f"a launch usually has more threads than elements, so guard the access: `if i < {name}"
        ".size:`. If there is a guard, check that it covers the index that is used here."
    )


def _race_fix(clash: Clash, first_site: Site, site: Site, block_size: int) -> str:
    kinds = clash.earlier_kind, clash.later_kind
    crowded = len(np.unique(clash.cells)) < len(clash.cells)
    if first_site is site or (crowded and "atomic" not in kinds and first_site.line == site.line):
        return (
            "if each thread should have an element of its own, check the index (cuda.threadIdx "
            "repeats in every block; cuda.grid does not). If they are meant to combine their "
            f"values, use cuda.atomic.add({site.name}, index, value), or .max or .min."
        )
    blocks = [(stamps & THREAD_MASK) // block_size for stamps in (clash.earlier, clash.later)]
    if (blocks[0] != blocks[1]).any():
        return (
            "cuda.syncthreads() can't order threads of different blocks. Write the results to "
            "a second array, use atomics, or split the work into two launches."
        )
    if first_site.line == site.line:
        return "read into a variable first, then call cuda.syncthreads(), and only then write."
    return (
        "put cuda.syncthreads() between the two accesses, where every thread of the block "
        "reaches it. To combine values in one element, use cuda.atomic.add, .max or .min."
    )


def _element(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]"


def _index_at(region: Region, address: Value) -> tuple[int, ...]:
    return tuple(map(int, region.index_of(np.array([address]))[0]))
