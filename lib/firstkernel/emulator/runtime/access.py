"""Every load, store and atomic passes through `access`, to be bounds-checked, observed and done."""

import numpy as np

from firstkernel.emulator.form import Axis
from firstkernel.emulator.numbers.arithmetic import Value, select
from firstkernel.emulator.runtime import undefined
from firstkernel.emulator.runtime.addresses import Addresses, added_up, addresses_of, all_true
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.lanes import merge, take
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.runtime.observer import MemoryEvent
from firstkernel.emulator.runtime.operation import MemoryOperation
from firstkernel.emulator.runtime.races import differs
from firstkernel.emulator.runtime.shadow_cells import GroupAccess
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import AccessKind

#: A GPU maps memory in pages of this size, so only an access this far out is sure to fault.
_PAGE_BYTES = 2 << 20


def access(
    group: Group,
    operation: MemoryOperation,
    view: View,
    index: tuple,
    operands: tuple,
    probed: bool = False,
) -> Value:
    """Do the operation on `view[index]` in every lane, and return what it reads."""
    region, batch = view.region, group.batch
    if type(region) is np.ndarray or batch.ended is not None:
        parts = _uniform_parts(group, view)
        if parts is not None:
            return _access_in_parts(group, operation, view, added_up(index), operands, parts)
    launch, registers = batch.launch, region.buffer.registers
    if launch.probes and not probed:
        value = access(group, operation, view, index, operands, probed=True)
        for probe in launch.probes:
            probe.note(operation, view, index, value)
        return value
    if (
        registers is not None
        and (value := registers.use(operation.kind, view, index, operands)) is not None
    ):
        return value
    address = launch.address_cache.locate(view, index, group.size, operation.last_steps)
    # With no check of bounds, the view itself may lie outside its buffer.
    if address is None or address.low < 0 or address.high >= len(region.data):
        if registers is not None:
            registers.spill()
        return _access_slow_path(group, operation, view, added_up(index), operands)
    for observer in launch.observers:
        observer.access(MemoryEvent(group, operation, view, index, address))
    if registers is not None and operation.kind == "write":
        registers.hold(view, index, address, operands[0])
    return operation.perform(group, region, address, operation.site, operands)


def _access_slow_path(
    group: Group, operation: MemoryOperation, view: View, index: tuple, operands: tuple
) -> Value:
    """For an index that is negative or out of bounds, or a view that differs between lanes."""
    region, launch, site = view.region, group.batch.launch, operation.site
    index, outside = resolve_index(group, site, operation.axes, view, index)
    address = view.offset + sum(i * step for i, step in zip(index, view.strides, strict=True))
    has_bad_index = outside is not None
    if outside is None and "bounds" not in launch.checks:
        beyond_buffer = group.broadcast((address < 0) | (address >= region.data.size))
        outside = beyond_buffer if beyond_buffer.any() else None
    addresses = addresses_of(address, group.size)
    for observer in launch.observers:
        observer.access(MemoryEvent(group, operation, view, index, addresses, outside))
    if outside is None:
        return operation.perform(group, region, addresses, site, operands)

    if has_bad_index:
        group.batch.out_of_bounds(group, outside, operation, view, index)
    if "bounds" not in launch.checks:
        outside = _outside_buffer(group, operation, region, group.broadcast(address))
    inside = np.flatnonzero(~outside)
    if not len(inside):
        return region.dtype.type(0)
    part, (address, operands) = group.subset(inside, ()), take((address, operands), inside)
    result = np.zeros(group.size, region.dtype)
    value = operation.perform(part, region, addresses_of(address, part.size), site, operands)
    result[inside] = 0 if value is None else value
    return result if group.size > 1 else result[0]


def resolve_index(
    group: Group, site: Site, axes: tuple[Axis, ...], view: View, index: tuple
) -> tuple[tuple, np.ndarray | None]:
    """Wrap negative indices. Also returns the lanes that are out of bounds, if there are any."""
    launch = group.batch.launch
    resolved, outside = [], np.zeros(group.size, bool)
    for position, size, axis in zip(index, view.shape, axes, strict=False):
        wrapped = (position < 0) & axis.wraps
        if "bounds" in launch.checks:
            wrapped = wrapped & (position >= -size)
        if wrapped.any():
            if not axis.deliberate:
                launch.findings.index_wrapped(group, group.broadcast(wrapped), site, position)
            position = select(wrapped, position + size, position)
        outside |= (position < 0) | (position >= size)
        resolved.append(position)
    return tuple(resolved), outside if outside.any() else None


def _outside_buffer(
    group: Group, operation: MemoryOperation, region: Region, address: np.ndarray
) -> np.ndarray:
    """Unchecked, an access out of bounds lands wherever it points inside its own buffer."""
    page = _PAGE_BYTES // region.dtype.itemsize
    far = (address < -page) | (address >= region.data.size + page)
    if far.any():
        group.batch.launch.findings.illegal_address(group, far, operation)
    return (address < 0) | (address >= region.data.size)


def _uniform_parts(group: Group, view: View) -> list[tuple[Region, np.ndarray]] | None:
    """Split the lanes that are still running by the array that they use. None: no need."""
    running = group.running_if_any_ended()
    if type(view.region) is not np.ndarray:
        return None if running is None else [(view.region, running)]
    if running is None:
        running = np.arange(group.size)
    regions = view.region[running]
    return [(region, running[regions == region]) for region in dict.fromkeys(view.region)]


def _access_in_parts(
    group: Group,
    operation: MemoryOperation,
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


def load(group: Group, region: Region, address: Addresses, site: Site, operands: tuple) -> Value:
    if region.buffer.written is not None:
        check_written(group, region, address, site, "read")
    launch = group.batch.launch
    if (detector := region.race_detector) is not None:
        for cells in region.cell_addresses(address):
            if group.size == 1:
                event = launch.ordering.event(site)
                detector.buffer_read(region, cells.low, group.threads.item(), event)
            else:
                detector.read(stamped(group, region, cells, site))
    elif launch.stale is not None:
        return launch.stale.visible_value(group, region, address, site, address.take(region.data))
    return address.take(region.data)


def speculative_load(
    group: Group, region: Region, address: Addresses, site: Site, _: tuple
) -> Value:
    """A load whose value a compare-and-swap will check. See `dependence.speculative_loads`."""
    check_written(group, region, address, site, "read")
    if region.race_detector is not None:
        for cells in region.cell_addresses(address):
            region.race_detector.speculative_read(stamped(group, region, cells, site))
    return address.take(region.data)


def store(group: Group, region: Region, address: Addresses, site: Site, operands: tuple) -> None:
    (value,), data, race_detector = operands, region.data, region.race_detector
    launch = group.batch.launch
    if launch.locks.acquisitions is not None and launch.locks.may_be_held(region):
        launch.locks.check_release(group, region, address.array(), address.take(data), value)
    if launch.stale is not None:
        launch.stale.note_write(group, region, address, site)
    for cells in region.cell_addresses(address):
        if region.buffer.written is not None:
            region.buffer.mark_written(cells)
        if race_detector and group.size == 1:
            before, event = data[address.low], launch.ordering.event(site)
            changed = bool(before != value and (before == before or value == value))
            race_detector.buffer_write(region, cells.low, group.threads.item(), event, changed)
        elif race_detector:
            write = stamped(group, region, cells, site)
            race_detector.write(write, value, lambda: differs(address.take(data), value))
    address.put(data, value)
    for observer in launch.observers:
        observer.stored(group, value)


def copy(group: Group, region: Region, address: Addresses, site: Site, operands: tuple) -> None:
    """A store of what was loaded from the same array, which may put an element back as it was."""
    findings, (value,) = group.batch.launch.findings, operands

    def changed() -> np.ndarray:
        return address.array()[group.broadcast(differs(address.take(region.data), value))]

    findings.copy_in_progress = site, changed
    store(group, region, address, site, operands)
    findings.copy_in_progress = None


def stamped(group: Group, region: Region, cells: Addresses, site: Site) -> GroupAccess:
    """An access that is made now, for the race detector."""
    ordering = group.batch.launch.ordering
    return GroupAccess(region, cells, group.thread_set, ordering.event(site), ordering.clock)


def check_written(
    group: Group, region: Region, address: Addresses, site: Site, kind: AccessKind
) -> None:
    written, launch = region.buffer.written, group.batch.launch
    if written is None or "uninitialized" not in launch.checks:
        return
    for cells in region.cell_addresses(address):
        known = cells.take(written)
        if not all_true(known):
            unknown, addresses = group.broadcast(~known), address.array()
            if kind == "read":
                undefined.loaded_unwritten(group, unknown, site, region, addresses)
            else:
                launch.findings.uninitialized(group, unknown, site, kind, region, addresses)
