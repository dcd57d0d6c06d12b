"""Follows the numbers through a program's kernels, to tell their work from the host's."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from firstkernel.emulator import Observer, Trace

#: Numbers that the host may send beside the inputs: what it pads, clears or masks them with.
_MOST_FILLERS = 3


class _Usage:
    """What one launch did with one buffer."""

    def __init__(self, data: np.ndarray) -> None:
        self.data, self.before = data, data.copy()
        self.read, self.written = np.zeros((2, data.size), bool)


class Provenance(Observer):
    """Keeps the numbers that kernels found in device memory, and those that they left there."""

    def __init__(self) -> None:
        #: For each launch, the values of each buffer.
        self._found: list[list[np.ndarray]] = []
        self._left: list[list[np.ndarray]] = []
        self._usages: dict[Any, _Usage] = {}

    def access(
        self, group: Any, operation: Any, view: Any, index: tuple, address: Any, outside: Any
    ) -> None:
        region = view.region
        if outside is not None or region.space in ("shared", "local"):
            return
        key = region.buffer, region.dtype
        if key not in self._usages:
            self._usages[key] = _Usage(region.data)
        usage = self._usages[key]
        if operation.kind != "write":
            usage.read[address] |= ~usage.written[address]
        if operation.kind != "read":
            usage.written[address] = True

    def launch_ended(self, trace: Trace) -> None:
        usages = [usage for usage in self._usages.values() if usage.data.dtype.kind in "biuf"]
        self._found.append([usage.before[usage.read] for usage in usages])
        self._left.append([usage.data[usage.written] for usage in usages])
        self._usages.clear()

    def not_written(self, result: np.ndarray) -> np.ndarray:
        """Return True where the result holds a number that no kernel wrote."""
        left = [values.astype(result.dtype, copy=False) for values in chain(*self._left)]
        if any(np.array_equal(values, result.ravel()) for values in left):
            return np.zeros(result.shape, bool)
        return ~np.isin(result, _joined(left))

    def had_a_head_start(self, inputs: Sequence[np.ndarray]) -> bool:
        """Did the kernels read numbers that the host had computed, in place of the inputs?"""
        found = list(chain(*self._found))
        unseen = [a for a in inputs if not any(np.array_equal(a.ravel(), b) for b in found)]
        if not unseen or np.isin(_joined(unseen), _joined(found)).all():
            return False
        return any(
            np.setdiff1d(_joined(values), _joined(chain(inputs, *self._left[:number]))).size
            > _MOST_FILLERS
            for number, values in enumerate(self._found)
        )


def _joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, bool), *(part.ravel() for part in parts)])
