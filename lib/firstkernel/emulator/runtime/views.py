"""Rows and slices of arrays, and items of tuples, which may differ from lane to lane."""

import math
from itertools import repeat

import numpy as np

from firstkernel.emulator.form import Axis
from firstkernel.emulator.numbers.arithmetic import Value, select
from firstkernel.emulator.runtime.access import access, load, resolve_index
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.lanes import PartlyDefined, merge, take
from firstkernel.emulator.runtime.memory import View, contiguous_strides
from firstkernel.emulator.runtime.operation import MemoryOperation
from firstkernel.emulator.runtime.undefined import use
from firstkernel.emulator.site import Site, located
from firstkernel.errors import UnsupportedError

_NONE = np.int64(0)


def narrow(
    group: Group, site: Site, axes: tuple[Axis, ...], view: View, index: tuple, is_assigned: bool
) -> Value:
    """`view[index]`, where the index has a slice or leaves axes out.

    A view that `is_assigned` to a variable may be out of bounds in the lanes that never use it.
    """
    offset, shape, strides = view.offset, [], []
    # A slice is clamped to its axis, so it stands in the check as the only index of a size of 1.
    sliced = [isinstance(position, slice) for position in index]
    sizes = tuple(1 if cut else size for cut, size in zip(sliced, view.shape, strict=False))
    checked = tuple(np.int64(0) if cut else each for cut, each in zip(sliced, index, strict=True))
    checked, outside = resolve_index(group, site, axes, view._replace(shape=sizes), checked)
    if "bounds" not in group.batch.launch.checks:
        outside = None
    plain = checked if outside is None else tuple(select(outside, 0, each) for each in checked)
    for axis, (size, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
        if axis < len(index) and not sliced[axis]:
            offset = offset + plain[axis] * stride
            continue
        if axis < len(index):
            for end in () if axes[axis].deliberate else (index[axis].start, index[axis].stop):
                if end is not None and (wraps := group.broadcast(end < 0)).any():
                    group.batch.launch.findings.index_wrapped(group, wraps, site, end)
            start, size, step = _clamp(group, site, index[axis], size)
            offset, stride = offset + start * stride, stride * step
        shape.append(size)
        strides.append(stride)
    narrowed = View(view.region, offset, tuple(shape), tuple(strides), False)
    if outside is None:
        return narrowed

    def report(users: Group, where: np.ndarray, _: Site) -> None:
        faulting = outside & np.isin(group.lanes, users.lanes[where])
        if group.batch.ended is not None:
            faulting &= ~group.batch.ended[group.lanes]
        if faulting.any():
            shown = view._replace(shape=tuple(np.maximum(size, 1) for size in view.shape))
            reading = MemoryOperation("read", site, axes, load)
            group.batch.launch.findings.out_of_bounds(group, faulting, reading, shown, checked)

    deferred = PartlyDefined(narrowed, ~outside, report)
    return deferred if is_assigned else use(group, deferred, site)


def _clamp(group: Group, site: Site, cut: slice, size: Value) -> tuple[Value, Value, Value]:
    """The start, length and step of a slice, by Python's rules."""
    step = np.int64(1) if cut.step is None else nonzero_step(group, site, cut.step)
    backwards = np.int64(step < 0)
    lowest, highest = -backwards, size - backwards

    def bound(given: Value, forwards_default: Value, backwards_default: Value) -> Value:
        if given is None:
            return select(backwards, backwards_default, forwards_default)
        return np.minimum(np.maximum(select(given < 0, given + size, given), lowest), highest)

    start, stop = bound(cut.start, lowest, highest), bound(cut.stop, highest, lowest)
    return start, step_count(start, stop, step), step


def nonzero_step(group: Group, site: Site, step: Value) -> Value:
    if step.all() if type(step) is np.ndarray else step:
        return step
    group.trap(step == 0, site, "a step of zero")
    return step + (step == 0)


def step_count(start: Value, stop: Value, step: Value) -> Value:
    """`len(range(start, stop, step))`."""
    if type(start) is type(stop) is type(step) is np.int64:
        return max(-((start - stop) // step), _NONE)
    if type(step) is not np.ndarray and step == 1:
        return np.maximum(np.int64(stop) - np.int64(start), 0)
    return np.maximum(-((np.int64(start) - np.int64(stop)) // np.int64(step)), 0)


def fill(group: Group, site: Site, store: MemoryOperation, view: View, value: Value) -> None:
    """`view[:] = value`."""
    largest, sampler = [int(np.max(size)) for size in view.shape], group.batch.launch.sampling
    everyone = np.ones(group.size, bool)
    chosen = sampler.fill(group, site, math.prod(view.shape)) if sampler else repeat(everyone)
    for inside, index in zip(chosen, np.ndindex(*largest), strict=False):
        for position, size in zip(index, view.shape, strict=True):
            inside = inside & (position < size)
        if len(positions := inside.nonzero()[0]):
            part, operands = take((view, (value,)), positions)
            access(group.subset(positions, ()), store, part, tuple(map(np.int64, index)), operands)
        group.batch.launch.count_iteration(group, store.site)


def reshape(group: Group, site: Site, view: View, wanted: tuple) -> View:
    """The view under another shape, in which one negative size stands for all the rest."""
    dense = zip(view.shape, view.strides, contiguous_strides(view.shape), strict=True)
    if any(np.any((size > 1) & (stride != packed)) for size, stride, packed in dense):
        message = "the emulator does not support reshape of an array that is not C-contiguous."
        fix = "Fix: work out the index yourself. Numba too wants a contiguous array."
        raise located(UnsupportedError(f"{message}\n  {site.quoted()}\n{fix}"), site)
    count = math.prod(view.shape)
    rest = count // math.prod(select(size < 0, 1, size) for size in wanted)
    shape = tuple(select(size < 0, rest, size) for size in wanted)
    group.trap(math.prod(shape) != count, site, "a reshape to another size")
    return View(view.region, view.offset, shape, contiguous_strides(shape), False)


def pick_item(group: Group, site: Site, items: tuple, index: Value) -> Value:
    outside = (index < -len(items)) | (index >= len(items))
    if outside.any():
        findings = group.batch.launch.findings
        findings.tuple_out_of_bounds(group, group.broadcast(outside), site, index)
    index = index % len(items)
    if type(index) is not np.ndarray:
        return items[index]
    places = {number: np.flatnonzero(index == number) for number in np.unique(index)}
    values = [take(items[number], positions) for number, positions in places.items()]
    return merge(values, list(places.values()), group.size)
