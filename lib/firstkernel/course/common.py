"""Parts of specs that several chapters share."""

from collections.abc import Callable

import numpy as np

from firstkernel.judging.inputs import LONG, Size
from firstkernel.judging.kernels import Launches
from firstkernel.judging.launching import MAX_ITERATIONS

#: A row that a warp can scan one column at a time without slowing the check much.
WIDE = 2053


def chunks(a: np.ndarray, length: int) -> list[np.ndarray]:
    """Split an array into parts of this length. The last may be shorter."""
    return np.split(a, range(length, len(a), length))


def row_iterations(size: Size) -> int:
    """Return the limit on loop iterations for a warp that reduces a row of a matrix."""
    return MAX_ITERATIONS + min(2 * size.shape[1], LONG // 2)


def unless_serial(longest_row: Size) -> Callable[[Launches], list[Size]]:
    """Return `slow_sizes` that try the longest row, unless the lanes take turns.

    A warp that handles one column at a time is right too, but too slow to emulate on that row.
    It is recognized by its many separate accesses on a row of `WIDE` columns.
    """

    def slow_sizes(launches: Launches) -> list[Size]:
        is_serial = any(len(trace.accesses) >= WIDE for _, trace in launches)
        return [] if is_serial else [longest_row]

    return slow_sizes
