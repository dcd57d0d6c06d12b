"""Vector clocks that stay cheap with thousands of streams.

All work is numbered in submission order. A clock gives, for each stream, the number of its last
work that happens before some point. The entries are a persistent binary trie, so a clock shares all
but a few nodes with those that it was joined from. A stream's path is the bits of its number after
the leading 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache


@dataclass(eq=False, slots=True)
class _Node:
    number: int
    left: _Node | None = None
    right: _Node | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Clock:
    #: The entry of the default stream, 0. It covers the work of all streams up to its number.
    floor: int = 0
    #: The other streams' work, from after `floor` and before the default stream's next work.
    _root: _Node | None = None

    def __getitem__(self, stream: int) -> int:
        node = self._root if stream else None
        for bit in bin(stream)[3:]:
            node = node and (node.right if bit == "1" else node.left)
        return max(self.floor, node.number if node else 0)

    def __or__(self, other: Clock) -> Clock:
        """Return the entrywise maximum."""
        if self.floor != other.floor:
            return self if self.floor > other.floor else other
        root = _join(self._root, other._root)
        return self if root is self._root else Clock(self.floor, root)

    def covers(self, other: Clock) -> bool:
        if self.floor != other.floor:
            return self.floor > other.floor
        return _covers(self._root, other._root)

    def ticked(self, stream: int, number: int) -> Clock:
        """Return the clock with a new entry for a stream other than the default one."""
        return Clock(self.floor, _with_entry(self._root, bin(stream)[3:], number))

    def streams_ahead_of(self, other: Clock) -> Iterator[int]:
        """Yield the streams, other than the default one, that are further in this clock."""
        if self.floor < other.floor:
            return
        stack = [(1, self._root, other._root if self.floor == other.floor else None)]
        while stack:
            stream, own, others = stack.pop()
            if own and not _covers(others, own):
                others = others or _Node(0)
                if own.number > others.number:
                    yield stream
                stack.append((2 * stream, own.left, others.left))
                stack.append((2 * stream + 1, own.right, others.right))


def entries_of(clocks: Sequence[Clock]) -> Iterator[tuple[int, int, int]]:
    """Yield each entry's number and stream, and a bit set of the clocks that share it."""
    level: dict[tuple[int, _Node | None], int] = defaultdict(int)
    for position, clock in enumerate(clocks):
        yield clock.floor, 0, 1 << position
        level[1, clock._root] |= 1 << position
    while level:
        parents, level = level, defaultdict(int)
        for (stream, node), sharers in parents.items():
            if node:
                if node.number:
                    yield node.number, stream, sharers
                level[2 * stream, node.left] |= sharers
                level[2 * stream + 1, node.right] |= sharers


def _with_entry(node: _Node | None, path: str, number: int) -> _Node:
    own, left, right = (node.number, node.left, node.right) if node else (0, None, None)
    if not path:
        return _Node(number, left, right)
    if path[0] == "1":
        return _Node(own, left, _with_entry(right, path[1:], number))
    return _Node(own, _with_entry(left, path[1:], number), right)


def _join(a: _Node | None, b: _Node | None) -> _Node | None:
    return _join_distinct(a, b) if a and b and a is not b else a or b


# A loop joins much the same clocks in each iteration, so only the changed paths miss the cache.
@lru_cache(maxsize=2048)
def _join_distinct(a: _Node, b: _Node) -> _Node:
    fields = max(a.number, b.number), _join(a.left, b.left), _join(a.right, b.right)
    for node in (a, b):
        if fields == (node.number, node.left, node.right):
            return node
    return _Node(*fields)


@lru_cache(maxsize=2048)
def _covers(a: _Node | None, b: _Node | None) -> bool:
    if not a or not b or a is b:
        return not b or a is b
    return a.number >= b.number and _covers(a.left, b.left) and _covers(a.right, b.right)
