"""What a compiler makes of loads and stores: their addresses, which it drops, and which overlap."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import AccessSite
from firstkernel.profiling.estimating import prices
from firstkernel.profiling.estimating.costs import Wait
from firstkernel.profiling.estimating.values import INT, SsaValue, ValueGraph, kind_of

_WIDEST_LOAD_BYTES = 16


@dataclass(frozen=True)
class ArrayRef:
    """An array, a row of one, or an element."""

    identity: Hashable
    space: str
    dtype: np.dtype
    #: Only a declared array's is known to the compiler.
    shape: tuple[int, ...] = ()
    #: The indices so far, and the members of its element that have been chosen.
    indices: tuple[SsaValue, ...] = ()
    fields: tuple[Hashable, ...] = ()

    @property
    def memory(self) -> Hashable:
        """What a store to it may change. Any two arguments may be one array."""
        return "global" if self.space == "global" else self.identity

    def indexed(self, indices: Sequence[SsaValue]) -> "ArrayRef":
        return replace(self, indices=(*self.indices, *indices))


class Address(NamedTuple):
    pointer: SsaValue
    #: The constant part, which costs nothing to add.
    offset: int
    fields: tuple[Hashable, ...]


class MemoryModel:
    def __init__(self, values: ValueGraph) -> None:
        self._values, self._costs = values, values.costs
        #: For each open loop, the memories that it may change, and whether iterations can overlap.
        self.loops: list[tuple[set[Hashable], bool]] = []
        #: For each memory, the elements that are in registers.
        self._held: dict[Hashable, dict[Address, SsaValue]] = {}
        self._local_words: dict[Address, int] = {}
        self._local_memories: set[Hashable] = set()
        self._waits: dict[tuple[str, int], Wait] = {}
        #: For "global" and "shared": the last wait begun, and the last that later ones come after.
        self._begun, self._ended = Counter[str](), Counter[str]()

    def load(self, element: ArrayRef, site: AccessSite, updated: bool = False) -> SsaValue:
        """`updated`: as in `a[i] += x`, whose element can stay in a register through a loop."""
        values, dtype, address = self._values, kind_of(element.dtype), self._address(element)
        self._costs.written[site] += 1
        held = self._held.setdefault(element.memory, {})
        if address in held:
            return held[address]
        if _is_register(element, address):
            return held.setdefault(address, values.fresh(dtype, carried=True))
        if element.space == "local":
            self._costs.spilled.add(site)
        changing = [n for n, (changed, _) in enumerate(self.loops, 1) if element.memory in changed]
        facts = {
            "depth": 0 if updated else max(changing, default=0),
            "nonnegative": element.dtype.kind in "ub",
            "narrow": element.dtype.itemsize <= 4,
        }
        neighbor = self._loaded_with(element, address)
        value = held[address] = values.make(object(), dtype, prices.FREE, address.pointer, **facts)
        if neighbor:
            self._costs.wide.add(site)
            value.waits = neighbor.waits
            return value
        value.price = prices.Price(other=2 if element.dtype.kind == "c" else 1)
        values.emit(value)
        if value.depth == values.depth:
            self._costs.issued[site] += 1
            self.wait(value, element.space, site)
        return value

    def store(self, element: ArrayRef, value: SsaValue, site: AccessSite) -> None:
        address, held = self._address(element), self._held.get(element.memory, {})
        if _is_register(element, address):
            self._local_words[address] = -(-element.dtype.itemsize // 4)
            self._local_memories.add(element.memory)
            self._costs.local_words = sum(self._local_words.values())
            if self.loops:
                self._values.emit(value)
        else:
            if element.space == "local":
                self._costs.spilled.add(site)
            self._values.emit(self._values.fresh(INT, prices.ACCESS, address.pointer, value))
            held = {other: old for other, old in held.items() if other.pointer is address.pointer}
            # A later load might be of the same element, so it can't be moved before this store.
            kind = _wait_queue(element.space)
            self._ended[kind] = max(self._ended[kind], (value.waits | address.pointer.waits)[kind])
        held[address] = value
        self._held[element.memory] = held

    def atomic(self, element: ArrayRef, value: SsaValue, site: AccessSite, used: bool) -> SsaValue:
        self.store(element, value, site)
        self.forget([element.memory])
        if value.constant == 1:
            self._costs.increments.add(site)
        old = self._values.fresh(kind_of(element.dtype), prices.FREE, value)
        if used:
            self.wait(old, element.space, site)
        return old

    def update_generator_state(self, site: AccessSite) -> None:
        """A generator's state stays in registers through a loop that stores nothing else."""
        self._costs.written[site] += 1
        self._costs.issued[site] += not self.loops or "global" in self.loops[-1][0]

    def barrier(self) -> None:
        self.wait_for()
        self.forget(self._held.keys() - self._local_memories)

    def wait(self, value: SsaValue, space: str, site: AccessSite) -> None:
        """The value comes from that memory, as early as what it depends on allows."""
        kind = _wait_queue(space)
        number = max(value.waits[kind], self._ended[kind]) + 1
        value.waits = value.waits | Counter({kind: number})
        if number > self._begun[kind]:
            self._begun[kind] = number
            overlaps = bool(self.loops) and self.loops[-1][1] and not value.carried
            self._waits[kind, number] = Wait(self._values.steps[-1], [], overlaps)
            self._costs.waits.append(self._waits[kind, number])
        self._waits[kind, number].sites.append(site)

    def wait_for(self, value: SsaValue | None = None) -> None:
        """Nothing later starts before this value has come, or before all have."""
        self._ended |= value.waits if value else self._begun

    def forget(self, memories: Iterable[Hashable]) -> None:
        for memory in memories:
            self._held.pop(memory, None)

    def _loaded_with(self, element: ArrayRef, address: Address) -> SsaValue | None:
        """A neighbor in shared memory, whose load can bring this element too."""
        together = _WIDEST_LOAD_BYTES // element.dtype.itemsize
        if element.space != "shared" or not together or address.pointer.multiple % together:
            return None
        first, held = address.offset - address.offset % together, self._held[element.memory]
        neighbors = (held.get(address._replace(offset=first + n)) for n in range(together))
        return next(filter(None, neighbors), None)

    def _address(self, element: ArrayRef) -> Address:
        values, name, last = self._values, element.identity, len(element.indices) - 1
        cost = prices.DECLARED_INDEX if element.shape else prices.INDEX
        total, offset, multiple = None, 0, 0
        for axis, index in enumerate(element.indices):
            stride = math.prod(element.shape[axis + 1 :])
            if element.shape or axis == last:  # the stride is a constant
                if isinstance(index.constant, int) and index.constant >= 0:
                    offset += index.constant * stride
                    continue
                # Both have one sign if the offset only fills the base's last bits.
                base = index.base
                if base and (
                    base.nonnegative and index.nonnegative or 0 < index.offset < base.multiple
                ):
                    offset, index = offset + index.offset * stride, base
            multiple = math.gcd(multiple, stride * index.multiple)
            if not index.nonnegative:
                sign = values.make(("sign", cost), INT, cost.sign, index)
                index = values.make((name, axis), INT, cost.wrap, index, sign)
            if axis < last:
                index = values.make((name, axis, "row"), INT, cost.row, index)
            total = index if total is None else values.make("axes", INT, prices.FREE, total, index)
        price, inputs = (cost.pointer, [total]) if total else (prices.FREE, [])
        pointer = values.make(name, INT, price, *inputs, multiple=multiple)
        return Address(pointer, offset, element.fields)


def _is_register(element: ArrayRef, address: Address) -> bool:
    return element.space == "local" and not address.pointer.inputs


def _wait_queue(space: str) -> str:
    return "global" if space == "global" else "shared"
