"""The one place that every load, store and atomic goes through, to be checked and recorded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value, select
from firstkernel.emulator.runtime.lanes import Group, merge, take
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.runtime.races import Touch
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import AccessKind

#: A GPU maps memory in pages of this size, so only an access this far out is sure to fault.
_PAGE_BYTES = 2 << 20


class Axis(NamedTuple):
    """What the source says of one index."""

    #: Its type is signed, so a negative one counts from the end.
    wraps: bool = True
    #: It is a constant such as -1, so counting from the end is what the author meant.
    deliberate: bool = False


@dataclass(frozen=True)
class Operation:
    """One load, store or atomic of the source."""

    kind: AccessKind
    site: Site
    axes: tuple[Axis, ...]
    perform: Callable[[Group, Region, Value, Site, tuple], Value]


def access(group: Group, operation: Operation, view: View, index: tuple, operands: tuple) -> Value:
    """Do the operation on `view[index]` in every lane, and return what it reads."""
    region, batch = view.region, group.batch
    if type(region) is np.ndarray or batch.ended is not None:
        parts = _uniform_parts(group, view)
        if parts is not None:
            return _access_in_parts(group, operation, view, index, operands, parts)
    address, outside = _address(view, index), None
    if address is None:
        index, outside = resolve_index(group, operation.site, operation.axes, view, index)
        address = view.offset + sum(i * step for i, step in zip(index, view.strides, strict=True))
    if batch.launch.recorder:
        batch.launch.recorder.add(group, operation, view, index, address, outside)
    if outside is None:
        return operation.perform(group, region, address, operation.site, operands)

    if batch.launch.checked:
        batch.launch.findings.out_of_bounds(group, outside, operation, view, index)
    else:
        outside = _outside_buffer(group, operation, region, group.spread(address))
    inside = np.flatnonzero(~outside)
    if not len(inside):
        return region.dtype.type(0)
    part, address, operands = group.subset(inside, ()), *take((address, operands), inside)
    result = np.zeros(group.size, region.dtype)
    value = operation.perform(part, region, address, operation.site, operands)
    result[inside] = 0 if value is None else value
    return result if group.size > 1 else result[0]


def _address(view: View, index: tuple) -> Value:
    """The element's address, or None unless every index lies plainly inside its axis."""
    common, varying = view.offset, None
    for position, size, stride in zip(index, view.shape, view.strides, strict=True):
        if type(position) is np.ndarray or type(size) is np.ndarray:
            if type(size) is np.ndarray:
                if ((position < 0) | (position >= size)).any():
                    return None
            elif position.view(np.uint64).max() >= size:  # a negative index looks huge
                return None
            step = position if type(stride) is int and stride == 1 else position * stride
            varying = step if varying is None else varying + step
        else:
            position = int(position)
            if not 0 <= position < size:
                return None
            common = common + position * stride
    if varying is None:
        return common
    return varying if type(common) is int and common == 0 else varying + common


def resolve_index(
    group: Group, site: Site, axes: tuple[Axis, ...], view: View, index: tuple
) -> tuple[tuple, np.ndarray | None]:
    """Wrap negative indices. Also returns the lanes that are out of bounds, if there are any."""
    launch = group.batch.launch
    resolved, outside = [], np.zeros(group.size, bool)
    for position, size, axis in zip(index, view.shape, axes, strict=False):
        wrapped = (position < 0) & axis.wraps
        if launch.checked:
            wrapped = wrapped & (position >= -size)
        if wrapped.any():
            if not axis.deliberate:
                launch.findings.index_wrapped(group, group.spread(wrapped), site, position)
            position = select(wrapped, position + size, position)
        outside |= (position < 0) | (position >= size)
        resolved.append(position)
    return tuple(resolved), outside if outside.any() else None


def _outside_buffer(
    group: Group, operation: Operation, region: Region, address: np.ndarray
) -> np.ndarray:
    """With the checks off, a stray access lands wherever it points inside its own buffer."""
    page = _PAGE_BYTES // region.dtype.itemsize
    far = (address < -page) | (address >= region.data.size + page)
    if far.any():
        group.batch.launch.findings.illegal_address(group, far, operation)
    return (address < 0) | (address >= region.data.size)


def _uniform_parts(group: Group, view: View) -> list[tuple[Region, np.ndarray]] | None:
    """Split the lanes that are still running by the array that they use. None: no need."""
    running = group.batch.survivors(group)
    if type(view.region) is not np.ndarray:
        return None if running is None else [(view.region, running)]
    if running is None:
        running = np.arange(group.size)
    regions = view.region[running]
    return [(region, running[regions == region]) for region in dict.fromkeys(view.region)]


def _access_in_parts(
    group: Group,
    operation: Operation,
    view: View,
    index: tuple,
    operands: tuple,
    parts: list[tuple[Region, np.ndarray]],
) -> Value:
    values, places = [], []
    for region, positions in parts:
        if len(positions):
            arguments = take((view._replace(region=region), index, operands), positions)
            values.append(access(group.subset(positions, ()), operation, *arguments))
            places.append(positions)
    if not values or operation.kind == "write" or any(value is None for value in values):
        return parts[0][0].dtype.type(0)
    return merge(values, places, group.size)


def load(group: Group, region: Region, address: Value, site: Site, operands: tuple) -> Value:
    if region.buffer.written is not None:
        check_written(group, region, address, site, "read")
    if region.shadow is not None:
        group.batch.launch.contested_reads += 1
        event = group.batch.launch.ordering.event(site)
        for cells in region.cells(address):
            if group.size == 1 and type(cells) is not np.ndarray:
                region.shadow.read_alone(region, cells, _lone_thread(group), event)
            else:
                region.shadow.read(Touch(region, group.spread(cells), group.threads, event))
    return region.data.take(address) if type(address) is np.ndarray else region.data[address]


def store(group: Group, region: Region, address: Value, site: Site, operands: tuple) -> None:
    (value,), data, shadow = operands, region.data, region.shadow
    launch = group.batch.launch
    launch.changes += 1
    alone = group.size == 1 and type(address) is not np.ndarray and type(value) is not np.ndarray
    if not alone:
        address = group.spread(address)
    before = data[address] if shadow is not None else None
    data[address] = value
    for cells in region.cells(address):
        if region.buffer.written is not None:
            region.buffer.written[cells] = True
        if shadow is None:
            continue
        event = launch.ordering.event(site)
        if alone:
            changed = bool(before != value and (before == before or value == value))
            shadow.write_alone(region, cells, _lone_thread(group), event, changed)
        else:
            shadow.write(
                Touch(region, cells, group.threads, event),
                changes=lambda: differs(before, value),
                lost=lambda: differs(data[address], value),
            )


def check_written(
    group: Group, region: Region, address: Value, site: Site, kind: AccessKind
) -> None:
    written, launch = region.buffer.written, group.batch.launch
    if written is None or not launch.checked:
        return
    for cells in region.cells(address):
        known = written[cells]
        if not (known.all() if type(known) is np.ndarray else known):
            unknown, addresses = group.spread(~known), group.spread(address)
            launch.findings.uninitialized(group, unknown, site, kind, region, addresses)


def differs(first: Value, second: Value) -> Value:
    """`!=`, except that one NaN is as good as another."""
    return (first != second) & ((first == first) | (second == second))


def _lone_thread(group: Group) -> int:
    return group.lanes.item() + group.batch.first_thread
