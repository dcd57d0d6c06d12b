"""Runs one launch of a typed kernel, a batch of whole blocks at a time."""

from __future__ import annotations

import copy
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.findings import LOCKS_REFUSED, Findings
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.ledger import Abandoned
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.ordering import THREAD_BITS, Ordering
from firstkernel.emulator.runtime.printout import Printout
from firstkernel.emulator.runtime.races import Shadow
from firstkernel.emulator.runtime.recorder import Recorder, describe
from firstkernel.emulator.settings import Settings
from firstkernel.emulator.site import Site, located
from firstkernel.emulator.trace import Trace
from firstkernel.errors import KernelBugError, StepBudgetError, UnsupportedError

if TYPE_CHECKING:
    from firstkernel.emulator.language.program import Program

MAX_THREADS = 1 << THREAD_BITS

_MAX_WATCHED_CELLS = 1 << 27
_LANES_PER_BATCH = 32_768
_DECLARED_BYTES_PER_BATCH = 16 << 20
#: After a fault a loop may be working on garbage, and never end.
_ROUNDS_AFTER_FAULT = 4096
_ROUNDS_BETWEEN_CHECKS = 16
_QUIET_SECONDS = 3.0

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it returns a
# batch's temporaries to the system after each operation, which can double a launch's time.
np.empty(30 << 20, np.uint8)


class Launch:
    def __init__(
        self,
        program: Program,
        trace: Trace,
        dynamic_bytes: int,
        settings: Settings,
        extra_blocks: Iterable[int] = (),
    ) -> None:
        self.program, self.trace, self.dynamic_bytes = program, trace, dynamic_bytes
        self._settings, self.checked = settings, settings.checked
        self.ordering = Ordering(trace.block_size)
        self.findings = Findings(trace, self.ordering, self.checked, program.uncalled_barrier)
        self.recorder = Recorder(trace, extra_blocks) if settings.record else None
        self.printout = Printout()
        self.global_shadows: list[Shadow] = []
        #: Counts of the writes, and of the reads of what other threads may write.
        self.changes = self.contested_reads = 0
        self._step_budget = settings.step_budget
        self._rounds = self._rounds_before_fault = self._blocks_done = 0
        self._quiet = settings.log is not None
        self._next_progress = time.monotonic() + _QUIET_SECONDS
        self._progress_shown = False

    def shadow_for(self, buffer: Buffer) -> Shadow | None:
        if not self.checked or self.trace.thread_count == 1:
            return None
        return Shadow(buffer.cell_count, self.ordering, self.findings.clash)

    def run(self, arguments: Sequence[Value], regions: Sequence[Region]) -> None:
        """Run every block, and raise the launch's fault if it has one."""
        trace = self.trace
        if not self.recorder or len(trace.recorded_blocks) == trace.block_count:
            return self._run(arguments, regions)
        # The fault's blocks are known only afterwards, so recording them takes a second run.
        restorers = [buffer.checkpoint() for buffer in self._written_buffers(regions)]
        try:
            return self._run(arguments, regions)
        except KernelBugError:
            culprits = trace.fault.culprits if trace.fault else ()
            blocks = {culprit.thread // trace.block_size for culprit in culprits}
            if blocks <= set(trace.recorded_blocks):
                raise
        for restore in restorers:
            restore()
        trace.fault, trace.accesses, trace.truncated, trace.busy_threads = None, [], False, 0
        again = Launch(self.program, trace, self.dynamic_bytes, self._settings, blocks)
        return again._run(arguments, regions)

    def _written_buffers(self, regions: Sequence[Region]) -> set[Buffer]:
        return {region.buffer for region in regions if region.name in self.program.written}

    def _run(self, arguments: Sequence[Value], regions: Sequence[Region]) -> None:
        self._watch(regions)
        complete = False
        unwritten = {each: copy.copy(each.written) for each in self._written_buffers(regions)}
        try:
            with np.errstate(all="ignore"):
                self._run_batches(arguments)
            complete = True
        except Abandoned:
            pass
        finally:
            self.trace.printed = self.printout.lines()
            if self.trace.fault:  # what a buggy launch wrote must not hide the bug on a second try
                for buffer, written in unwritten.items():
                    buffer.written = written
            for region in regions:
                region.shadow = None
                region.buffer.forget_if_all_written()
            # The shadows refer back to the launch, so the collector alone would free them late.
            self.global_shadows.clear()
            if self._progress_shown:
                print(file=sys.stderr)
        error = self.findings.error(complete)
        if self.trace.fault and self.trace.fault.kind == "race" and self.program.lock:
            site = self.program.lock
            cause = f"the emulator can't run kernel {self.trace.kernel}: it seems to take a lock."
            error = located(UnsupportedError(f"{cause}\n  {site.quoted()}\n{LOCKS_REFUSED}"), site)
        if error:
            raise error

    def _watch(self, regions: Sequence[Region]) -> None:
        """Only a buffer that the kernel can write needs a shadow."""
        for region in regions:
            describe(self.trace, region)
        buffers = self._written_buffers(regions)
        if self.checked and sum(buffer.cell_count for buffer in buffers) > _MAX_WATCHED_CELLS:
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

    def _run_batches(self, arguments: Sequence[Value]) -> None:
        program, trace = self.program, self.trace
        block_bytes = program.shared_bytes + self.dynamic_bytes
        block_bytes += program.local_bytes * trace.block_size
        step = min(
            _LANES_PER_BATCH // trace.block_size, _DECLARED_BYTES_PER_BATCH // max(1, block_bytes)
        )
        for first in range(0, trace.block_count, step := max(1, step)):
            batch = Batch(self, first, min(step, trace.block_count - first))
            self.ordering.start_batch(batch.first_thread, batch.size)
            if self.recorder:
                self.recorder.start_batch(first, batch.block_count)
            program.entry.call(Group(batch, batch.lanes, {}), arguments)
            batch.settle_shadows(all_lanes_meet=True)
            if self.recorder:
                self.recorder.end_batch()
            self._blocks_done += batch.block_count
            self._show_progress()

    def count_round(self, site: Site) -> None:
        self._rounds += 1
        if self._rounds % _ROUNDS_BETWEEN_CHECKS:
            return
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
        if self._quiet or time.monotonic() < self._next_progress:
            return
        self._next_progress, self._progress_shown = time.monotonic() + 0.5, True
        print(
            f"\rEmulating {self.trace.kernel}: {self._blocks_done:,} of {self.trace.block_count:,} "
            f"blocks done, {self._rounds:,} loop rounds. Interrupt to stop.",
            end="",
            file=sys.stderr,
            flush=True,
        )
