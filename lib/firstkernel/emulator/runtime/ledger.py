"""Keeps the first bug of a launch, and one warning of each kind.

After its first bug the launch runs on, harmlessly, to count the threads that share it.
"""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from firstkernel import errors
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Buffer
from firstkernel.emulator.runtime.ordering import Ordering
from firstkernel.emulator.site import Site, located
from firstkernel.emulator.trace import Culprit, Fault, FaultKind, Trace

_ERRORS: dict[FaultKind, type[errors.CudaError]] = {
    "bounds": errors.OutOfBoundsError,
    "uninitialized": errors.UninitializedError,
    "unassigned": errors.UninitializedError,
    "race": errors.RaceError,
    "barrier": errors.BarrierError,
    "address": errors.IllegalAddressError,
}


class Abandoned(Exception):
    """The launch can't go on after its fault."""


class Ledger:
    def __init__(
        self, trace: Trace, ordering: Ordering, checked: bool, uncalled_barrier: Site | None
    ) -> None:
        self._uncalled_barrier = uncalled_barrier
        self._trace, self._ordering, self._checked = trace, ordering, checked
        #: At most one warning of each kind.
        self.warnings: dict[str, tuple[Site, str]] = {}
        self._guilty = np.zeros(0, bool)
        self._unwritten_buffer: Buffer | None = None

    def error(self, complete: bool) -> Exception | None:
        """The error for the launch's fault. `complete`: every thread ran, so the count is exact."""
        fault = self._trace.fault
        if fault is None:
            return None
        fault.thread_count = count = int(np.count_nonzero(self._guilty))
        threads = "1 thread" if count == 1 else f"{count:,} threads"
        did = "take part in this race" if fault.kind == "race" else "did this"
        # The shadows keep two of an element's earlier users, so a race may have more.
        tally = (
            f"{threads} {did}."
            if complete and fault.kind != "race"
            else f"At least {threads} {did}."
        )
        fault.message = f"{self._story}\n{tally}\nFix: {self._fix}"
        return located(_ERRORS[fault.kind](fault.message), self._site)

    def _warn_of(self, kind: str, group: Group, where: np.ndarray, site: Site, deed: str) -> None:
        if kind not in self.warnings:
            if group.batch.ended is not None:
                where = where & ~group.batch.ended[group.lanes]
            if where.any():
                self._warn(kind, site, f"{self._who(group.threads[where][0])} {deed}")

    def _warn(self, kind: str, site: Site, text: str) -> None:
        message = f"in kernel {self._trace.kernel}, line {site.line}: {text}"
        self.warnings.setdefault(kind, (site, message))

    def _refuse(self, site: Site, cause: str, advice: str) -> NoReturn:
        if self._trace.fault is not None:
            raise Abandoned
        message = f"the emulator can't run kernel {self._trace.kernel}: {cause}.\n  {site.quoted()}"
        raise located(errors.UnsupportedError(f"{message}\n{advice}"), site)

    def _simple_fault(
        self, kind: FaultKind, threads: np.ndarray, site: Site, headline: str, deed: str, fix: str
    ) -> None:
        if self._checked and self._is_new(kind, site, threads):
            culprit = Culprit(int(threads[0]), "read", site.line)
            self._keep(Fault(kind, site.name, (), (culprit,)), site, headline, deed, fix)

    def _is_new(self, kind: FaultKind, site: Site, threads: np.ndarray) -> bool:
        """Count these threads if theirs is the launch's fault, and say if it is the first."""
        fault = self._trace.fault
        if fault is None:
            self._guilty = np.zeros(self._trace.thread_count, bool)
        if fault is None or (fault.kind == kind and site.line == self._site.line):
            self._guilty[threads] = True
        return fault is None

    def _keep(self, fault: Fault, site: Site, headline: str, deed: str, fix: str) -> None:
        self._trace.fault, self._site, self._fix = fault, site, fix
        who = self._who(fault.culprits[-1].thread)
        self._story = f"{headline}\n  {site.quoted()}\n    {who} {deed}"

    def _who(self, thread: int) -> str:
        block, within = self._trace.locate(thread)
        return f"block {_trim(block, self._trace.grid)}, thread {_trim(within, self._trace.block)}"


def _trim(index: tuple[int, ...], sizes: tuple[int, ...]) -> object:
    """An index without the axes that the launch does not use."""
    return index if sizes[2] > 1 else index[:2] if sizes[1] > 1 else index[0]
