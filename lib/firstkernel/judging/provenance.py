"""Tracks the values that kernels read and write, to detect results computed on the host."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from firstkernel.emulator import MemoryEvent, Observer, Trace

#: The host may send this many distinct values beside the inputs, as padding or initial values.
_MAX_FILL_VALUES = 3


class _Usage:
    """Which elements of one buffer a launch read before writing them, and which it wrote."""

    def __init__(self, data: np.ndarray) -> None:
        self.data, self.before = data, data.copy()
        self.read, self.written = np.zeros((2, data.size), bool)


class Provenance(Observer):
    """Records the values that each launch reads from global memory, and those that it writes."""

    def __init__(self) -> None:
        #: For each launch, the values of each buffer.
        self._read: list[list[np.ndarray]] = []
        self._written: list[list[np.ndarray]] = []
        self._usages: dict[Any, _Usage] = {}

    def access(self, event: MemoryEvent) -> None:
        region, kind, address = event.view.region, event.operation.kind, event.address
        if event.outside is not None or region.space in ("shared", "local"):
            return
        key = region.buffer, region.dtype
        if key not in self._usages:
            self._usages[key] = _Usage(region.data)
        usage = self._usages[key]
        if kind != "write":
            usage.read[address] |= ~usage.written[address]
        if kind != "read":
            usage.written[address] = True

    def launch_ended(self, trace: Trace) -> None:
        usages = [usage for usage in self._usages.values() if usage.data.dtype.kind in "biuf"]
        self._read.append([usage.before[usage.read] for usage in usages])
        self._written.append([usage.data[usage.written] for usage in usages])
        self._usages.clear()

    def not_written(self, result: np.ndarray) -> np.ndarray:
        """Return a mask of the result's values that no kernel wrote."""
        written = [values.astype(result.dtype, copy=False) for values in chain(*self._written)]
        if any(np.array_equal(values, result.ravel()) for values in written):
            return np.zeros(result.shape, bool)
        return ~np.isin(result, _flattened(written))

    def read_host_results(self, inputs: Sequence[np.ndarray]) -> bool:
        """Return True if the kernels read values that the host computed, instead of the inputs."""
        read = list(chain(*self._read))
        unread = [a for a in inputs if not any(np.array_equal(a.ravel(), b) for b in read)]
        if not unread or np.isin(_flattened(unread), _flattened(read)).all():
            return False
        for number, values in enumerate(self._read):
            explained = _flattened(chain(inputs, *self._written[:number]))
            if np.setdiff1d(_flattened(values), explained).size > _MAX_FILL_VALUES:
                return True
        return False


def _flattened(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, bool), *(part.ravel() for part in parts)])
