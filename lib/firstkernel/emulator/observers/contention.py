"""Measures atomic contention: how many atomics hit each element of an array."""

import numpy as np

#: A dense histogram is cheaper than sorting once there are this many atomics per element.
_DENSE_THRESHOLD = 1 / 16


class AtomicHistogram:
    """The number of atomics on each address. It keeps a plain list while they are sparse."""

    def __init__(self, element_count: int) -> None:
        self._element_count = element_count
        self._histogram: np.ndarray | None = None
        self._pending: list[np.ndarray] = []
        self._atomic_count = 0

    def add(self, addresses: np.ndarray) -> None:
        self._pending.append(addresses)
        self._atomic_count += len(addresses)
        if self._atomic_count >= _DENSE_THRESHOLD * self._element_count:
            if self._histogram is None:
                self._histogram = np.zeros(self._element_count, np.uint32)
            while self._pending:
                np.add.at(self._histogram, self._pending.pop(), np.uint32(1))

    def summary(self) -> tuple[int, int]:
        """Return the most atomics on one element, and the number of elements that had any."""
        if (counts := self._histogram) is None:
            counts = np.unique(np.concatenate(self._pending), return_counts=True)[1]
        return int(counts.max(initial=0)), int(np.count_nonzero(counts))
