"""Detects work that a program's host does in place of its kernels, by comparing several calls.

One call can't show it: the sorted values of a copy are all values that a kernel wrote. So the
program is called on several samples of one size. Each element of an array then has a signature,
the hash of its values in all the calls. Copying, padding, slicing or converting an array keeps its
elements' signatures. Arithmetic makes new ones, and so does any move that depends on the values.
So all that the host sends or returns must be constant, or have the signature of an input's
element or of an output's. The exception is a few numbers that the host works out from what the
kernels found. Each sample is also run with launches that do nothing, and such numbers then change.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.emulator import counted, format_element
from firstkernel.judging.functions import RETURN_THE_COPY, RecordedCall
from firstkernel.judging.provenance import Place, Snapshot, components, is_same, is_within
from firstkernel.judging.result import Mistake
from firstkernel.judging.specs import as_tuple

_MEANT_FOR_THE_DEVICE = "The work is meant for the device."
#: The most numbers that the host may work out from the kernels' results, for one array.
_FEW = 4
#: A large odd number, for a polynomial hash.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

#: One array in each of the calls.
Samples = Sequence[np.ndarray]
#: The last of the calls again, with launches that do nothing. None for one that then fails.
Skipped = Sequence[RecordedCall | None]


class IdleDevice(Mistake):
    """The kernels add nothing to the result."""


class BusyHost(Mistake):
    """The host does a part of the work."""


def inputs_in(run: RecordedCall) -> list[np.ndarray]:
    return [np.asarray(value) for value in run.after.values() if not callable(value)]


def is_an_input(result: np.ndarray, run: RecordedCall) -> bool:
    return any(is_same(result, each) for each in inputs_in(run))


def require_real_kernels(run: RecordedCall) -> None:
    """Fail kernels that get too little of the inputs to do the task, or that only copy."""
    if not run.provenance.is_complete:
        return
    sent = [each.values for each in run.provenance.uploads.values() if each.used.any()]
    largest = max(inputs_in(run), key=np.size, default=np.empty(0))
    # Narrowing an array's type saves bytes, and viewing it as a wider one saves elements.
    measures = (np.size, lambda array: array.nbytes)
    if largest.size > _FEW and all(2 * sum(map(of, sent)) < of(largest) for of in measures):
        raise IdleDevice(
            run.label,
            f"The result is right, but the kernels are sent only "
            f"{counted(sum(map(np.size, sent)), 'number')}, where an input has {largest.size:,}: "
            "the host did the work.",
            f"{_MEANT_FOR_THE_DEVICE} Can the kernel start from the inputs themselves?",
        )
    if run.provenance.only_copies() and not all(is_an_input(r, run) for r in as_tuple(run.value)):
        raise IdleDevice(
            run.label,
            "The result is right, but the kernels only copy what they are sent: the host did the "
            "work.",
            RETURN_THE_COPY,
        )


def require_kernels_needed(runs: Sequence[RecordedCall], skipped: Skipped) -> None:
    results = [_as_bytes(run.value) for run in runs]
    is_trivial = all(is_an_input(each, runs[0]) for each in as_tuple(runs[0].value))
    without = [run and _as_bytes(run.value) for run in skipped]
    if len(set(results)) > 1 and not is_trivial and results == without:
        raise IdleDevice(
            runs[0].label,
            "The result is right, but it is the same when no kernel runs: the host computed it.",
            RETURN_THE_COPY,
        )


def _as_bytes(value: Any) -> tuple[bytes, ...]:
    numbers = (np.ndarray, np.generic, int, float, complex)
    return tuple(np.asarray(a).tobytes() for a in as_tuple(value) if isinstance(a, numbers))


def require_idle_host(runs: Sequence[RecordedCall], skipped: Skipped) -> None:
    """Fail if the host computed a part of the result, or of what the kernels are given."""
    if not all(run.provenance.is_complete for run in runs):
        return
    calls = _Calls(runs, skipped)
    if what := calls.computed_upload() or calls.computed_scalar():
        raise BusyHost(
            runs[0].label,
            f"The result is right, but the kernel is sent numbers that the host has computed: "
            f"{what}.",
            f"{_MEANT_FOR_THE_DEVICE} Could a kernel compute them, from the inputs themselves?",
        )
    for name, result in zip(runs[0].result_names, calls.results, strict=True):
        if calls.launch_alike and len(by_host := calls.not_from_kernels(result)):
            flat = by_host[0] // (2 if np.iscomplexobj(result[0]) else 1)
            index = tuple(map(int, np.unravel_index(flat, result[0].shape)))
            raise BusyHost(
                runs[0].label,
                f"{format_element(name, index)} is right, but no kernel put that number there: "
                "the host computed it, or chose it.",
                RETURN_THE_COPY,
            )


@dataclass
class _Buffer:
    """One upload or output in each of the calls."""

    launch: int
    name: str
    snapshots: list[Snapshot]

    @property
    def values(self) -> Samples:
        return [each.values for each in self.snapshots]

    @property
    def used(self) -> np.ndarray:
        """A mask of the components that are used in any call."""
        masks = [s.used.repeat(2 if np.iscomplexobj(s.values) else 1) for s in self.snapshots]
        return _stacked(masks).max(axis=0)


class _Calls:
    """Calls of a program on samples of one size, with their arrays matched up."""

    def __init__(self, runs: Sequence[RecordedCall], skipped: Skipped) -> None:
        records = [run.provenance for run in runs]
        self._first = records[0]
        self._skipped = [run.provenance if run else None for run in skipped]
        self.inputs: list[Samples] = list(zip(*map(inputs_in, runs), strict=True))
        self.results: list[Samples] = list(zip(*(as_tuple(run.value) for run in runs), strict=True))
        self._same_shapes = all(len({a.shape for a in each}) == 1 for each in self.inputs)
        # Where the data decides what is launched, arrays can be matched only up to that point.
        names = list(zip(*(each.kernels for each in records), strict=False))
        self._common = next((n for n, at in enumerate(names) if len(set(at)) > 1), len(names))
        self.launch_alike = all(len(each.kernels) == self._common for each in records)
        self._scalars = list(zip(*(each.scalars[: self._common] for each in records), strict=True))
        self._uploads = self._matched([each.uploads for each in records])
        outputs = self._matched([each.outputs for each in records])
        self._outputs = [each for each in outputs if not all(s.is_copy for s in each.snapshots)]

    def _matched(self, calls: list[Mapping[Place, Snapshot]]) -> list[_Buffer]:
        places = [at for at in calls[0] if at[0] < self._common and all(at in c for c in calls)]
        return [_Buffer(*place, [call[place] for call in calls]) for place in places]

    def _outputs_before(self, launch: int) -> list[Samples]:
        return [each.values for each in self._outputs if each.launch < launch]

    def computed_upload(self) -> str:
        """Name an array that the kernels read and the host computed, or return ""."""
        for upload in self._uploads:
            sent, launch = upload.values, upload.launch
            sources = [*self.inputs, *self._outputs_before(launch)]
            if not upload.used.any() or _is_piece(sent, sources):
                continue
            if not (computed := upload.used & _is_new(sent, sources)).any():
                continue
            blind = [each and each.uploads.get((launch, upload.name)) for each in self._skipped]
            unchanged = _unchanged(sent, [each and each.values for each in blind])
            if sent[0].size <= _FEW:
                is_allowed = self._has_work_left(launch) and not (unchanged & computed).any()
            else:
                is_allowed = not unchanged.all() and any(_is_patched(sent, s) for s in sources)
            if self._makes_a_result(sent, computed) or not (is_allowed or self._is_ragged(sent)):
                return f"the array {upload.name}, in {self._first.kernels[launch]}"
        return ""

    def computed_scalar(self) -> str:
        """Like `computed_upload`, for a kernel's scalar arguments and its constants."""
        for launch, sent in enumerate(self._scalars):
            if not (computed := _is_new(sent, self.inputs)).any():
                continue
            computed &= _is_new(sent, self._outputs_before(launch))
            blind = [each.scalars[launch:] if each else [] for each in self._skipped]
            unchanged = _unchanged(sent, [next(iter(each), None) for each in blind])
            is_allowed = self._has_work_left(launch) and not (unchanged & computed).any()
            # Where the inputs' lengths vary, so does every size that is passed.
            is_allowed = is_allowed or not self._same_shapes
            if computed.any() and (self._makes_a_result(sent, computed) or not is_allowed):
                return f"{sent[0][computed.argmax()]:g}, in {self._first.kernels[launch]}"
        return ""

    def _has_work_left(self, launch: int) -> bool:
        """Return True if this launch or a later one reads more than a few numbers."""
        return max(self._first.elements_read[launch:]) > _FEW

    def _is_ragged(self, sent: Samples) -> bool:
        """Where the inputs' lengths vary, allow indices made from them, and any padded input."""
        converted = ([a.astype(sent[0].dtype) for a in each] for each in self.inputs)
        with np.errstate(all="ignore"):
            return not self._same_shapes and (
                sent[0].dtype.kind in "iu" or any(_is_piece(each, [sent]) for each in converted)
            )

    def _makes_a_result(self, sent: Samples, computed: np.ndarray) -> bool:
        """Return True if the computed components are most of what varies in some result."""
        with np.errstate(all="ignore"):
            candidates = list(_stacked(sent)[:, computed].astype(np.float32))
            results = [list(_stacked(result).astype(np.float32)) for result in self.results]
        return any(2 * _is_new(r, [candidates]).sum() < _is_new(r, []).sum() for r in results)

    def not_from_kernels(self, result: Samples) -> np.ndarray:
        """Return the positions of a result's components that are not as the kernels left them."""
        written = [[s.values[s.used] for s in each.snapshots] for each in self._outputs]
        if _is_piece(result, written):
            return np.empty(0, int)
        sources: list[Samples] = [each for each in self.inputs if all(map(is_same, each, result))]
        for output in self._outputs:  # A kernel that works in place may leave inputs as they are.
            is_fair = output.used | ~_is_new(output.values, self.inputs)
            sources.append(list(_stacked(output.values)[:, is_fair]))
        return np.flatnonzero(_is_new(result, sources))


def _is_piece(samples: Samples, sources: Iterable[Samples]) -> bool:
    """Return True if in each call it is a piece of one source, perhaps viewed as another type."""
    return min(map(np.size, samples)) > 1 and any(all(map(is_within, samples, s)) for s in sources)


def _unchanged(sent: Samples, blind: Sequence[Any]) -> np.ndarray:
    """Return a mask of the components that are the same when no kernel runs.

    `blind` has the same array, or None, from the last of the calls made again in that way.
    """
    pairs = list(zip(blind, sent[len(sent) - len(blind) :], strict=True))
    width = _stacked(sent).shape[1]
    if not pairs or any(a is None or a.shape != real.shape for a, real in pairs):
        return np.zeros(width, bool)
    return _stacked([components(a) == components(real) for a, real in pairs]).min(axis=0)[:width]


def _is_patched(samples: Samples, source: Samples) -> bool:
    """Return True if in each call it is the source, with a few values written into it."""
    pairs = [(a.ravel(), b.ravel()) for a, b in zip(samples, source, strict=True)]
    return all(a.size == b.size and np.unique(a[a != b]).size <= _FEW for a, b in pairs)


def _is_new(samples: Samples, sources: Iterable[Samples]) -> np.ndarray:
    """Return a mask of the components that vary, and have the signature of none in the sources."""
    table = _stacked(samples)
    varies = (table.view(f"u{table.itemsize}") != table[0].view(f"u{table.itemsize}")).any(axis=0)
    if not varies.any():
        return varies
    with np.errstate(all="ignore"):
        known = [_signatures(_stacked(each).astype(table.dtype)) for each in sources]
    return varies & ~np.isin(_signatures(table), np.concatenate([np.empty(0, np.uint64), *known]))


def _stacked(samples: Samples) -> np.ndarray:
    """Return a row of components for each call, cut to the shortest."""
    rows = list(map(components, samples))
    return np.stack([row[: min(map(len, rows))] for row in rows])


def _signatures(table: np.ndarray) -> np.ndarray:
    hashes = np.zeros(table.shape[1], np.uint64)
    for row in table.view(f"u{table.itemsize}"):
        hashes = (hashes ^ (hashes >> np.uint64(32))) * _MULTIPLIER + row
    return hashes
