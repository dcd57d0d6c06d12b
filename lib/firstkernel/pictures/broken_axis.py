"""A broken axis: it shows a few of many integer positions, with a break for each omitted run.

The axis is divided into equal slots. Each position shown takes one, and so does each break.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise, product


def slot_count(positions: Iterable[int]) -> int:
    """Return the number of slots that these positions need, including their breaks."""
    ordered = sorted(set(positions))
    return len(ordered) + sum(right - left > 1 for left, right in pairwise(ordered))


def fit_slots(wanted: Iterable[int], max_slots: int) -> set[int]:
    """Greedily select the positions that fit into `max_slots`. `wanted` is in order of priority."""
    taken: set[int] = set()
    for position in islice(dict.fromkeys(map(int, wanted)), 20 * max_slots):
        if slot_count(taken | {position}) <= max_slots:
            taken.add(position)
    # A break that hides one position saves no space.
    return taken | {position + 1 for position in taken if position + 2 in taken}


def neighbors(
    centers: Sequence[int], distances: Iterable[int], size: int, sides: tuple[int, int] = (1, -1)
) -> Iterator[int]:
    """Yield the positions in range(size) on both sides of every center, distance by distance."""
    for distance, center, side in product(distances, centers, sides):
        if 0 <= (position := center + side * distance) < size:
            yield position


class BrokenAxis:
    """Maps positions to pixels, in ascending order, `pitch` pixels apart from the pixel `start`."""

    def __init__(
        self, positions: Iterable[int], start: float, pitch: float, break_slots: bool = True
    ) -> None:
        """Without `break_slots`, the positions are adjacent even where others are omitted."""
        self.positions = sorted(set(positions))
        self.pitch = pitch
        self._centers: dict[int, float] = {}
        slot = 0
        for position in self.positions:
            if break_slots and self._centers and position - 1 not in self._centers:
                slot += 1
            self._centers[position] = start + (slot + 0.5) * pitch
            slot += 1
        self.start, self.end = start, start + slot * pitch

    def __contains__(self, position: int) -> bool:
        return position in self._centers

    def __getitem__(self, position: int) -> float:
        """Return the pixel at the center of a position's slot."""
        return self._centers[position]

    def breaks(self, subset: Iterable[int] | None = None) -> list[float]:
        """Return the pixel of each break between the positions, or between a subset of them."""
        pairs = pairwise(self.positions if subset is None else sorted(subset))
        return [(self[left] + self[right]) / 2 for left, right in pairs if right - left > 1]
