"""Runs one launch of a typed kernel, a batch of whole blocks at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.findings import Abandoned, Findings
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.locating import Locator
from firstkernel.emulator.runtime.locks import Locks
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.runtime.ordering import THREAD_BITS, Ordering
from firstkernel.emulator.runtime.printout import Printout
from firstkernel.emulator.runtime.progress import Progress
from firstkernel.emulator.runtime.races import Shadow
from firstkernel.emulator.runtime.sample import Sample
from firstkernel.emulator.runtime.stale import StaleReads
from firstkernel.emulator.runtime.waiting import Probe
from firstkernel.emulator.settings import Settings
from firstkernel.emulator.site import Site, located
from firstkernel.emulator.trace import Trace
from firstkernel.errors import StepBudgetError, UnsupportedError

MAX_THREADS = 1 << THREAD_BITS

_MAX_WATCHED_CELLS = 1 << 27
_LANES_PER_BATCH = 32_768
#: Batches grow by this factor if the first spends many rounds with few lanes in a loop.
_WIDENING, _MANY_ROUNDS, _FEW_LANES = 16, 128, 1024
_DECLARED_BYTES_PER_BATCH = 16 << 20
#: After a fault a loop may be working on garbage, and never end.
_ROUNDS_AFTER_FAULT = 4096
_ROUNDS_BETWEEN_CHECKS = 16

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it returns a
# batch's temporaries to the system after each operation, which can double a launch's time.
np.empty(30 << 20, np.uint8)


@dataclass(frozen=True)
class Plan:
    """All that a launch needs to know of a typed kernel."""

    #: Runs the kernel's body for some lanes, with these arguments.
    run: Callable[[Group, Sequence[Value]], object]
    #: The arguments that it may write.
    written: frozenset[str]
    shared_bytes: int
    local_bytes: int
    smallest_dynamic_item: int
    #: A `cuda.syncthreads` without its parentheses, which does nothing.
    uncalled_barrier: Site | None

    def written_buffers(self, regions: Sequence[Region]) -> set[Buffer]:
        return {region.buffer for region in regions if region.name in self.written}


class Launch:
    def __init__(
        self,
        plan: Plan,
        trace: Trace,
        dynamic_bytes: int,
        settings: Settings,
        observers: Sequence[Observer],
    ) -> None:
        self.plan, self.trace, self.dynamic_bytes = plan, trace, dynamic_bytes
        self.checks, self.observers = settings.checks, observers
        self.takes_short_cuts = all(observer.only_counts for observer in observers)
        self.ordering = Ordering(trace.block_size)
        self.findings = Findings(trace, self.ordering, self.checks, plan.uncalled_barrier)
        self.printout, self.locator = Printout(), Locator()
        self.global_shadows: list[Shadow] = []
        self.locks = Locks(trace, self.findings)
        #: Of the loops in progress, those that are being looked at for signs of waiting.
        self.probes: list[Probe] = []
        self.stale: StaleReads | None = None
        if settings.seed is not None and not self.checks and not settings.sample:
            self.stale = StaleReads(settings.seed, self.ordering)
        self._writable: set[Buffer] = set()
        self._step_budget, self._sample = settings.step_budget, settings.sample
        self._rounds = self._narrow_rounds = self._rounds_before_fault = 0
        self._blocks_done = self._blocks_running = 0
        self._progress = Progress(trace, wanted=settings.log is None and not settings.sample)

    def shadow_for(self, buffer: Buffer) -> Shadow | None:
        if "race" not in self.checks or self.trace.thread_count == 1:
            return None
        return Shadow(buffer.cell_count, self.ordering, self.findings.clash)

    def is_contested(self, region: Region) -> bool:
        """Whether another thread could change it."""
        shared = region.space == "shared" or region.buffer in self._writable
        return shared and self.trace.thread_count > 1

    def run(self, arguments: Sequence[Value], regions: Sequence[Region]) -> None:
        """Run every block, and raise the launch's fault if it has one."""
        self._watch(regions)
        for observer in self.observers:
            observer.launch_started(self.trace)
        complete = False
        for buffer in self._writable:
            buffer.begin_launch()
        try:
            with np.errstate(all="ignore"):
                self._run_batches(arguments)
            complete = True
        except Abandoned:
            pass
        finally:
            self.trace.printed = [] if self._sample else self.printout.lines()
            # What a buggy launch wrote must not hide a bug on the next try.
            for buffer in self._writable:
                buffer.end_launch(keep_marks=not self.trace.fault)
            for region in regions:
                region.shadow = None
                region.buffer.forget_if_all_written()
            # The shadows refer back to the launch, so the collector alone would free them late.
            self.global_shadows.clear()
            self.stale, self._writable = None, set()
            self._progress.remove()
        error = self.findings.error(complete)
        for observer in self.observers:
            observer.launch_ended(self.trace)
        if self.trace.fault and self.trace.fault.kind == "race" and self.locks.suspect:
            error = self.findings.unsure_race(self.locks.suspect)
        if error:
            raise error

    def _watch(self, regions: Sequence[Region]) -> None:
        """Only a buffer that the kernel can write needs a shadow."""
        for region in regions:
            region.add_to(self.trace)
        buffers = self._writable = self.plan.written_buffers(regions)
        if (
            "race" in self.checks
            and sum(buffer.cell_count for buffer in buffers) > _MAX_WATCHED_CELLS
        ):
            raise UnsupportedError(
                f"kernel {self.trace.kernel} writes arrays of over {_MAX_WATCHED_CELLS:,} elements,"
                " the emulator's limit for finding races.\nFix: try it on smaller arrays."
            )
        for buffer in buffers:
            if shadow := self.shadow_for(buffer):
                self.global_shadows.append(shadow)
                for region in regions:
                    if region.buffer is buffer:
                        region.shadow = shadow

    def _batches(self) -> Iterator[Batch]:
        if self._sample:
            yield Sample(self, self._sample)
            return
        plan, trace = self.plan, self.trace
        block_bytes = plan.shared_bytes + self.dynamic_bytes
        block_bytes += plan.local_bytes * trace.block_size
        roomy = _DECLARED_BYTES_PER_BATCH // max(1, block_bytes)
        first, lanes = 0, _LANES_PER_BATCH
        while first < trace.block_count:
            count = max(1, min(lanes // trace.block_size, roomy, trace.block_count - first))
            yield Batch(self, first, count)
            # A round of a loop costs much the same for a few lanes as for many more.
            if not first and self._narrow_rounds > _MANY_ROUNDS:
                lanes *= _WIDENING
            first += count

    def _run_batches(self, arguments: Sequence[Value]) -> None:
        for batch in self._batches():
            self._blocks_done, self._blocks_running = batch.first_block, batch.block_count
            self._show_progress()
            self.ordering.start_batch(batch.first_thread, batch.size)
            for observer in self.observers:
                observer.batch_started(batch)
            self.plan.run(Group(batch, batch.lanes, {}), arguments)
            batch.settle_shadows(all_lanes_meet=True)
            for observer in self.observers:
                observer.batch_ended(batch)

    def count_round(self, group: Group, site: Site) -> None:
        self._rounds += 1
        if self._rounds % _ROUNDS_BETWEEN_CHECKS:
            return
        self._narrow_rounds += _ROUNDS_BETWEEN_CHECKS * (group.size <= _FEW_LANES)
        over_budget = self._step_budget is not None and self._rounds > self._step_budget
        if self.trace.fault is None:
            self._rounds_before_fault = self._rounds
        elif over_budget or self._rounds - self._rounds_before_fault > _ROUNDS_AFTER_FAULT:
            raise Abandoned
        if over_budget:
            message = (
                f"kernel {self.trace.kernel} was still looping after {self._step_budget:,} rounds."
                f"\n  {site.quoted()}\nFix: check that every round brings the loop nearer its end."
            )
            raise located(StepBudgetError(message), site)
        self._show_progress()

    def _show_progress(self) -> None:
        self._progress.update(self._blocks_done, self._blocks_running, self._rounds)
