"""Counts what every launch costs, kernel by kernel and line by line."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.alignment import Alignment
from firstkernel.emulator.observers.costs import KernelCosts, LineCosts, Traffic
from firstkernel.emulator.observers.meter import Meter
from firstkernel.emulator.observers.queues import Queues
from firstkernel.emulator.observers.warps import Warps
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.addresses import Addresses, addresses_of
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace
from firstkernel.errors import CompileError

#: Groups and their addresses are remembered, since most come again, up to this many lanes.
_REMEMBERED_LANES = 1 << 19
_GROUPS_OF_ONE_SIZE = 4
#: What remembering a group costs at least, in lanes.
_LANES_OF_OVERHEAD = 128
#: Calls that compute nothing, or whose cost is counted as an access or a barrier.
_NOT_ARITHMETIC = {"cast", "int", "float", "complex", "bool", "len", "print", "+x"}
_CUDA_ARITHMETIC = {"fma", "selp", "cbrt", "popc", "clz", "ffs", "brev"}
_REAL_OPERATIONS = {"fma": 2, "cuda.fma": 2}
_COMPLEX_OPERATIONS = {"*": 6, "/": 11}


@dataclass(slots=True)
class _Price:
    """One operation of the source, and its uses in this launch."""

    line: LineCosts
    kind: str
    count: int
    uses: int = 0


class CostCounter(Observer):
    wants_arithmetic = only_counts = True

    def __init__(self) -> None:
        #: By the kernel's Python function, in the order of their first launches.
        self.kernels: dict[Any, KernelCosts] = {}
        self._meters: dict[tuple[Site, str, str], Meter] = {}
        self._groups: dict[int, list[Warps]] = {}
        self._causes: dict[Warps, LineCosts] = {}
        self._latest: Warps | None = None
        self._remembered = 0

    def typed(self, kernel: Any, arguments: tuple, refusal: CompileError | None) -> None:
        self._kernel = kernel
        self._alignment = Alignment(kernel.source.signature.parameters, arguments)

    def launch_started(self, trace: Trace) -> None:
        self._costs = self.kernels.setdefault(self._kernel.py_func, KernelCosts(self._kernel))
        self._costs.launches[trace.grid, trace.block] += 1
        self._lines: dict[Site, LineCosts] = {}
        self._prices: dict[tuple, _Price] = {}
        self._meters = {}
        self._last_addresses: dict[tuple[str, str], int] = {}
        self._queues: dict[Traffic, Queues] = {}
        self._last_split: LineCosts | None = None
        self._forget_groups()

    def batch_ended(self, batch: Batch) -> None:
        for meter in self._meters.values():
            meter.settle()
        self._close_queues("shared")

    def launch_ended(self, trace: Trace) -> None:
        self._close_queues("shared")
        self._close_queues("global")
        for price in self._prices.values():
            if price.kind == "warp":
                price.line.warp_operations += price.uses
            elif price.count:
                price.line.operations[price.kind] += price.count * price.uses
        self._forget_groups()

    def statement(self, group: Group, site: Site) -> None:
        line, warps = self._lines.get(site) or self._line(site), self.warps(group)
        line.warp_statements += warps.count
        line.thread_statements += warps.size
        if self._last_split and warps.stranded:
            self._causes.setdefault(warps, self._last_split).stranded += warps.stranded

    def branch(self, group: Group, site: Site, taken: Value) -> None:
        line, warps = self._lines.get(site) or self._line(site), self.warps(group)
        line.branches += warps.count
        if type(taken) is np.ndarray and (split := warps.split_by(taken)):
            line.split_branches += split
            self._last_split = line

    def barrier(self, group: Group, site: Site) -> None:
        self._line(site).barriers += self.warps(group).block_count

    def arithmetic(self, group: Group, site: Site, name: str, result: Any, given: tuple) -> None:
        if (price := self._prices.get(key := (site, name))) is None:
            price = self._prices[key] = _Price(
                self._line(site), *operation_count(name, result, given)
            )
        price.uses += self.warps(group).count if price.kind == "warp" else group.size

    def located(
        self, group: Group, operation: Operation, view: View, index: tuple, addresses: Addresses
    ) -> None:
        self._count(group, operation, view.region, addresses, None)

    def access(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        self._count(group, operation, view.region, addresses_of(address, group.size), outside)

    def _count(
        self,
        group: Group,
        operation: Operation,
        region: Region,
        addresses: Addresses,
        outside: np.ndarray | None,
    ) -> None:
        if region.space == "local":  # as a rule, the compiler keeps it in registers
            return
        warps = self.warps(group)
        key = operation.site, region.name, operation.kind
        if (meter := self._meters.get(key)) is None:
            meter = self._meters[key] = self._meter(operation, region)
        if warps not in meter.histories:
            self._remembered += warps.size + _LANES_OF_OVERHEAD
        first = meter.add(group.batch.first_block, warps, addresses)
        if region.space == "shared":
            if self._last_addresses.get(key[1:]) == first - 1:
                meter.traffic.follow_ups += warps.count
            self._last_addresses[key[1:]] = first
            if warps in self._causes:
                self._causes[warps].stranded += warps.stranded
        if operation.kind == "atomic":
            if meter.traffic not in self._queues:
                self._queues[meter.traffic] = Queues(region.data.size)
            targets = addresses.array()
            self._queues[meter.traffic].add(targets if outside is None else targets[~outside])

    def warps(self, group: Group) -> Warps:
        latest = self._latest
        if latest is not None and latest.lanes is group.lanes:
            return latest
        if self._remembered > _REMEMBERED_LANES:
            self._forget_groups()
        known = self._groups.setdefault(group.size, [])
        latest = next((each for each in known if each.same_as(group)), None)
        if latest is None:
            latest = Warps(group.lanes, group.batch.launch.trace.block)
            known[:] = latest, *known[: _GROUPS_OF_ONE_SIZE - 1]
            self._remembered += group.size + _LANES_OF_OVERHEAD
        self._latest = latest
        return latest

    def _forget_groups(self) -> None:
        self._groups, self._causes, self._latest, self._remembered = {}, {}, None, 0
        for meter in self._meters.values():
            meter.settle()
            meter.histories.clear()

    def _line(self, site: Site) -> LineCosts:
        line = self._lines[site] = self._costs.line(site)
        return line

    def _meter(self, operation: Operation, region: Region) -> Meter:
        site, kind, layout = operation.site, operation.kind, (region.shape, region.strides)
        new = Traffic(site, region.name, region.space, kind, region.dtype, *layout)
        traffic = self._line(site).traffic.setdefault((region.name, kind), new)
        return Meter(traffic, region, self._alignment.offset_of(region))

    def _close_queues(self, space: str) -> None:
        for traffic in [each for each in self._queues if each.space == space]:
            longest, number = self._queues.pop(traffic).longest_and_number()
            traffic.longest_queue = max(traffic.longest_queue, longest)
            traffic.queues += number


def operation_count(name: str, result: Any, given: tuple) -> tuple[str, int]:
    """The kind of an operation, and how many of that kind it counts for."""
    if name.startswith("cuda.") and name.endswith("_sync"):
        return "warp", 1
    is_intrinsic = name.startswith("cuda.") and name[5:] not in _CUDA_ARITHMETIC
    if is_intrinsic or name in _NOT_ARITHMETIC or not _is_number(result):
        return "", 0
    dtype = np.dtype(result)
    if dtype.kind == "b":  # a comparison is done in its operands' type
        dtype = np.result_type(dtype, *filter(_is_number, given))
    if dtype.kind == "c":
        return f"float{dtype.itemsize * 4}", _COMPLEX_OPERATIONS.get(name, 2)
    return (dtype.name if dtype.kind == "f" else "integer"), _REAL_OPERATIONS.get(name, 1)


def _is_number(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, np.number | np.bool_)
