"""The one place that every load, store and atomic goes through, to be checked and recorded."""

from collections.abc import Callable
from dataclasses import dataclass, field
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


class _AxisStep(NamedTuple):
    """One axis's share of an address, with what it was worked out from."""

    position: np.ndarray
    before: np.ndarray | None
    stride: int
    largest: Value
    after: np.ndarray


@dataclass(frozen=True)
class Operation:
    """One load, store or atomic of the source."""

    kind: AccessKind
    site: Site
    axes: tuple[Axis, ...]
    perform: Callable[[Group, Region, Value, Site, tuple], Value]
    #: Each axis's share of the last address. In a loop, most indices are the same as last time.
    last_steps: dict[int, _AxisStep] = field(default_factory=dict, init=False)


def access(group: Group, operation: Operation, view: View, index: tuple, operands: tuple) -> Value:
    """Do the operation on `view[index]` in every lane, and return what it reads."""
    region, batch = view.region, group.batch
    if type(region) is np.ndarray or batch.ended is not None:
        parts = _uniform_parts(group, view)
        if parts is not None:
            return _access_in_parts(group, operation, view, index, operands, parts)
    address, outside = _address(operation, view, index), None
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
    part, (address, operands) = group.subset(inside, ()), take((address, operands), inside)
    result = np.zeros(group.size, region.dtype)
    value = operation.perform(part, region, address, operation.site, operands)
    result[inside] = 0 if value is None else value
    return result if group.size > 1 else result[0]


def _address(operation: Operation, view: View, index: tuple) -> Value:
    """The element's address, or None unless every index lies plainly inside its axis."""
    _, offset, shape, strides, _ = view
    common, varying = (0, offset) if type(offset) is np.ndarray else (offset, None)
    for axis, position in enumerate(index):
        size, stride = shape[axis], strides[axis]
        if type(size) is np.ndarray or type(stride) is np.ndarray:
            return None
        if type(position) is not np.ndarray:
            position = int(position)
            if not 0 <= position < size:
                return None
            common += position * stride
            continue
        last = operation.last_steps.get(axis)
        if not (
            last and last.position is position and last.before is varying and last.stride == stride
        ):
            step = position if stride == 1 else position * stride
            largest = position.view(np.uint64).max()  # a negative index looks huge
            after = step if varying is None else varying + step
            last = operation.last_steps[axis] = _AxisStep(position, varying, stride, largest, after)
        if last.largest >= size:
            return None
        varying = last.after
    if varying is None:
        return common
    return varying + common if common else varying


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
                region.shadow.read_alone(region, cells, group.threads.item(), event)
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
            shadow.write_alone(region, cells, group.threads.item(), event, changed)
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
