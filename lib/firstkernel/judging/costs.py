"""Judges what a right answer costs: its counts against a budget, and one thread's share."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from firstkernel import emulator
from firstkernel.emulator import Blocks, MemoryEvent, Trace, counted, describe_thread
from firstkernel.judging.result import OverBudget
from firstkernel.judging.specs import Case
from firstkernel.limits import WARP_SIZE
from firstkernel.profiling import Profiler

#: The budget's name for the most accesses to global and shared memory by one thread of a launch.
PER_THREAD = "accesses_per_thread"
_KINDS = ("load", "store", "atomic")
#: The names of a budget that stand for a sum of the report's counts.
_SUMS = {
    "sectors": tuple(f"global_{kind}_sectors" for kind in _KINDS),
    "wavefronts": tuple(f"shared_{kind}_wavefronts" for kind in _KINDS),
    "atomics": ("global_atomics", "shared_atomics"),
}
#: A thread works alone if it makes over this many accesses, and over this fraction of its warp's.
#: The busiest thread of a tree over 1,024 elements makes about 35.
_FEW_ACCESSES, _MAX_SHARE_OF_WARP = 48, 1 / 9
#: Such threads may make this fraction of all accesses, or this many for each element of the data.
#: That allows for clearing a block's bins, or for a serial pass over the blocks' sums.
_MAX_SERIAL_FRACTION, _MAX_SERIAL_PER_ELEMENT = 1 / 6, 0.8


class SerialWork(OverBudget):
    """Threads that work alone do much of the work."""


class CaseCosts:
    """What the launches of one case cost. `label` is the first line of a verdict."""

    def __init__(self, case: Case, label: str) -> None:
        self.label, self.element_count = label, case.element_count
        self.budget = case.option("budget")
        self.profiler, self.threads = Profiler(), _AccessesByThread()
        self.observers: list[emulator.Observer] = [self.profiler] if self.budget else []
        if PER_THREAD in self.budget or case.option("require_shared_work"):
            self.observers.append(self.threads)


def counts_named(name: str) -> tuple[str, ...]:
    """Return the profiler's counts that add up to the budget entry `name`."""
    if name not in (known := [*_SUMS, PER_THREAD, *emulator.COUNT_NAMES]):
        near = get_close_matches(str(name), known, cutoff=0.5) or [*_SUMS, "bank_conflicts"]
        raise ValueError(f"a budget has no count named {name!r}.\nFix: try {' or '.join(near)}.")
    return _SUMS.get(name, (name,))


def require_affordable(cases: Sequence[CaseCosts], require_shared_work: bool) -> None:
    """Raise OverBudget for the first count over its budget, or for work that is not shared.

    A budget for one thread takes the place of `require_shared_work`.
    """
    for costs in cases:
        for name, limit in costs.budget.items():
            if name != PER_THREAD:
                _require_within(costs, name, limit)
            elif costs.threads.most > limit:
                raise OverBudget(
                    costs.label,
                    f"The values are right, but {costs.threads.busiest}, and the budget for one "
                    f"thread is {limit:,}.",
                    "Which of its reads and writes could other threads make?",
                )
    if require_shared_work and not any(PER_THREAD in costs.budget for costs in cases):
        # In a small or narrow case, a sound launch too leaves threads alone in their warps.
        largest = max(cases, key=lambda costs: costs.element_count)
        threads = largest.threads
        allowed = _MAX_SERIAL_PER_ELEMENT * largest.element_count
        if threads.serial > max(allowed, _MAX_SERIAL_FRACTION * threads.total):
            raise SerialWork(
                largest.label,
                f"The values are right, but {threads.busiest_alone} while the rest of its warp is "
                f"mostly idle. Threads like it make {threads.serial / threads.total:.0%} of all "
                "the accesses.",
                "One GPU thread is slow, so they must share the work. Which steps of that thread's "
                "loop could be done at the same time?",
            )


def _require_within(costs: CaseCosts, name: str, limit: int) -> None:
    counts = counts_named(name)
    spent = {each: sum(each.counts[c] for c in counts) for each in costs.profiler.reports()}
    total = max(spent.values(), default=0) if "longest" in name else sum(spent.values())
    if total <= limit:
        return
    report, draw = max(spent, key=spent.__getitem__), None
    if name.endswith("sectors"):
        draw = report.draw_sectors
    elif name.endswith(("wavefronts", "conflicts")):
        draw = report.draw_banks
    raise OverBudget(
        costs.label,
        f"The values are right, but the count of {name.replace('_', ' ')} is {total:,}, "
        f"and the budget is {limit:,}. The costliest line is",
        report.costliest(*counts),
        draw=draw,
    )


class _AccessesByThread(emulator.Observer):
    """Counts each thread's reads, writes and atomics in global and shared memory."""

    def __init__(self) -> None:
        #: The accesses of all threads, and of those that work alone.
        self.total = self.serial = 0
        #: The most that one thread makes, and a clause that says so. Then the same of those alone.
        self.most, self.busiest = 0, ""
        self._most_alone, self.busiest_alone = 0, ""

    def launch_started(self, trace: Trace) -> None:
        self._trace = trace

    def batch_started(self, batch: Blocks) -> None:
        self._counts = np.zeros(batch.size, np.int32)

    def access(self, event: MemoryEvent) -> None:
        if event.view.region.space in ("global", "shared"):
            is_whole_batch = event.group.size == self._counts.size
            self._counts[slice(None) if is_whole_batch else event.group.lanes] += 1

    def batch_ended(self, batch: Blocks) -> None:
        counts, most = self._counts.reshape(-1, batch.block_size), int(self._counts.max())
        self.total += int(counts.sum(dtype=np.int64))
        if most > self.most:
            self.most, self.busiest = most, self._describe_busiest(batch, counts)
        if most > _FEW_ACCESSES:
            by_warp = np.add.reduceat(counts, range(0, batch.block_size, WARP_SIZE), axis=1)
            share = _MAX_SHARE_OF_WARP * by_warp.repeat(WARP_SIZE, axis=1)[:, : batch.block_size]
            alone = counts * (counts > np.maximum(_FEW_ACCESSES, share))
            self.serial += int(alone.sum(dtype=np.int64))
            if alone.max() > self._most_alone:
                self._most_alone = int(alone.max())
                self.busiest_alone = self._describe_busiest(batch, alone)

    def _describe_busiest(self, batch: Blocks, counts: np.ndarray) -> str:
        thread = describe_thread(self._trace, batch.first_thread + int(counts.argmax()))
        times = counted(int(counts.max()), "time")
        return f"in {self._trace.kernel}, {thread} reads or writes memory {times}"
