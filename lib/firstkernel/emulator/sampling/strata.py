"""Stratified sampling of a grid's blocks, or of a loop's iterations.

A few of them may have nearly all the work. So those of a like rough cost form a stratum, every
stratum is sampled, and each pick is weighted by the inverse of its chance. A poor cost thus makes
for noise, but no bias.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_MAX_STRATA = 8


class Cells(NamedTuple):
    """A division into parts, each of which one member stands for."""

    #: Of those members, in rising order.
    numbers: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, ...], limit: int) -> "Cells":
        """They are finest near the origin, where the work lies in a grid that is too large."""
        counts = list(shape)
        while math.prod(counts) > limit:
            counts[counts.index(max(counts))] //= 2
        numbers, sizes = [], []
        for axis, (length, count) in enumerate(zip(shape, counts, strict=True)):
            edges = np.arange(count + 1)
            if count < length:
                spaced = np.geomspace(1, length, count // 2), np.linspace(0, length, count // 2)
                edges = np.unique(np.concatenate([*spaced, [length - 1]]).round().astype(np.int64))
            widths = np.diff(edges)
            within = (np.arange(len(widths)) * _GOLDEN_RATIO % 1 * widths).astype(np.int64)
            numbers.append((edges[:-1] + within) * math.prod(shape[:axis]))
            sizes.append(widths.astype(float))
        return cls(
            reduce(np.add.outer, numbers[::-1]).ravel(), reduce(np.outer, sizes[::-1]).ravel()
        )


class Picks(NamedTuple):
    #: In rising order.
    numbers: np.ndarray
    #: How many each stands for, and the stratum that it is from.
    weights: np.ndarray
    strata: np.ndarray


class Strata:
    def __init__(self, cells: Cells, costs: np.ndarray) -> None:
        self._cells, self._costs = cells, 1 + costs
        levels = np.log2(self._costs.max() / self._costs) / 2
        # Rounding keeps a logarithm's last bit, which differs between processors, from mattering.
        levels = (levels / max(1, levels.max() / (_MAX_STRATA - 1))).round(6)
        #: For each cell. A lower number is a higher cost, and 0 is free for a caller's own use.
        self.of_cell = levels.astype(int) + 1

    def pick(self, count: int) -> Picks:
        """Pick about this many. A stratum gets its share of the cost, and one pick at least."""
        numbers, sizes = self._cells
        totals, weights = sizes * self._costs, np.zeros(len(numbers))
        shares = np.bincount(self.of_cell, totals)
        for stratum in np.flatnonzero(shares):
            cells = np.flatnonzero(self.of_cell == stratum)
            wanted = max(1, round(count * shares[stratum] / shares.sum()))
            if wanted >= len(cells) or count >= len(numbers):
                weights[cells] = sizes[cells]
                continue
            # One from each of parts of an equal cost, at offsets that never repeat.
            ends, parts = np.cumsum(totals[cells]), np.arange(wanted)
            positions = (parts + (0.5 + parts * _GOLDEN_RATIO) % 1) * ends[-1] / wanted
            picked = cells[np.searchsorted(ends, positions, "right")]
            np.add.at(weights, picked, ends[-1] / wanted / self._costs[picked])
        picked = np.flatnonzero(weights)
        return Picks(numbers[picked], weights[picked], self.of_cell[picked])

    def around(self, number: int, count: int) -> np.ndarray:
        """About the strata of so many members from this one on, and of the one before it."""
        cells = np.searchsorted(self._cells.numbers, np.arange(number - 1, number + count), "right")
        return self.of_cell[np.maximum(cells - 1, 0)]
