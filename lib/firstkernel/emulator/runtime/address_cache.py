"""The fast path from indices to addresses, for an access that is wholly within bounds."""

from typing import NamedTuple

import numpy as np

from firstkernel.emulator.runtime.addresses import (
    Addresses,
    OffsetPattern,
    SameAddress,
    ShiftedIndex,
    extremes,
)
from firstkernel.emulator.runtime.memory import View

_RECENT_STEPS = 8
#: No buffer is larger, and an offset must fit an index on a 32-bit machine.
_FARTHEST = (1 << 31) - 1


class AxisStep(NamedTuple):
    """A pattern, and what it was worked out from: `before + position * stride`."""

    position: np.ndarray
    before: OffsetPattern | None
    stride: int
    #: Of the positions.
    least: int
    greatest: int
    after: OffsetPattern


class AddressCache:
    """Reuses recent offset computations across accesses, as when `out[i]` follows `a[i]`."""

    def __init__(self) -> None:
        self._recent: dict[tuple, AxisStep] = {}

    def locate(
        self, view: View, index: tuple, count: int, last_steps: dict[int, AxisStep]
    ) -> Addresses | None:
        """The addresses, or None to take the slow path. `last_steps` is this access's own cache."""
        _, shift, shape, strides, _ = view
        pattern = None
        if type(shift) is np.ndarray:
            step = last_steps.get(-1)
            if step is None or step.position is not shift:
                step = last_steps[-1] = self._step(shift, None, 1)
            shift, pattern = 0, step.after
        for axis, position in enumerate(index):
            size, stride, by = shape[axis], strides[axis], 0
            if type(size) is not int or type(stride) is not int:  # the view is a slice
                if type(size) is np.ndarray or type(stride) is np.ndarray:
                    return None
                size, stride = int(size), int(stride)
            if type(position) is ShiftedIndex:
                position, by = position[0], int(position[1])
            elif type(position) is not np.ndarray:
                by = int(position)
                if not 0 <= by < size:
                    return None
                shift += by * stride
                continue
            step = last_steps.get(axis)
            if not (
                step and step.position is position and step.before is pattern and step[2] == stride
            ):
                step = last_steps[axis] = self._step(position, pattern, stride)
            _, _, _, least, greatest, pattern = step
            if least + by < 0 or greatest + by >= size:
                return None
            shift += by * stride
        if pattern is None:
            return SameAddress(int(shift), count)
        if pattern.low < -_FARTHEST or pattern.high > _FARTHEST:
            return None
        return pattern.at(int(shift))

    def _step(self, position: np.ndarray, before: OffsetPattern | None, stride: int) -> AxisStep:
        key = id(position), before, stride
        if (step := self._recent.get(key)) is None:
            least, greatest = extremes(position)
            low, high = sorted((least * stride, greatest * stride))
            offsets = position if stride == 1 else position * stride
            if before is not None:
                offsets, low, high = before.offsets + offsets, before.low + low, before.high + high
            after = OffsetPattern(offsets, low, high)
            step = self._recent[key] = AxisStep(position, before, stride, least, greatest, after)
            if len(self._recent) > _RECENT_STEPS:
                del self._recent[next(iter(self._recent))]
        return step
