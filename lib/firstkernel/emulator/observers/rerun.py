"""Keeps a launch as it stood at its start, so that an observer can watch it later."""

import copy
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.launch import Executable, Launch
from firstkernel.emulator.runtime.memory import Buffer, Region
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.trace import Trace
from firstkernel.errors import CudaError

T = TypeVar("T", bound=Observer)

#: The arrays of a larger launch are not copied, so it can't be run again.
MAX_KEPT_BYTES = 256 << 20


class StopRerun(Exception):
    """Raised by an observer that has seen what it came for."""


class Rerun:
    """The typed kernel holds its globals, and this a copy of its arrays."""

    def __init__(
        self,
        executable: Executable,
        dynamic_bytes: int,
        values: Sequence[Value],
        regions: Sequence[Region],
    ) -> None:
        self._executable, self._dynamic_bytes = executable, dynamic_bytes
        self.definition = executable.kernel.entry.site
        self._settings = current_settings()
        copies = _copied(regions, {region.buffer for region in regions})
        self._values, self._regions = moved(tuple(values), copies), list(copies.values())

    def run(self, trace: Trace, watcher: Callable[[list[Region]], T]) -> T:
        """Run it on fresh arrays. `watcher` makes an observer from them, which is returned."""
        copies = _copied(self._regions, self.written_buffers(self._regions))
        regions, again = list(copies.values()), Trace(trace.kernel, trace.grid, trace.block)
        observer = watcher(regions)
        launch = Launch(self._executable, again, self._dynamic_bytes, self._settings, [observer])
        # Any error is the one that the first run has reported.
        with suppress(StopRerun, CudaError):
            launch.run(moved(self._values, copies), regions)
        return observer

    def written_buffers(self, regions: Sequence[Region]) -> set[Buffer]:
        return self._executable.written_buffers(regions)

    def __deepcopy__(self, _: dict) -> "Rerun":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A typed kernel can't be pickled, so a pickled trace goes without."""
        return type(None), ()


def fits(regions: Iterable[Region]) -> bool:
    buffers = {region.buffer for region in regions}
    return sum(buffer.bytes.size for buffer in buffers) <= MAX_KEPT_BYTES


def twin(buffer: Buffer) -> Buffer:
    made = copy.copy(buffer)
    made.bytes, made.written = buffer.bytes.copy(), copy.copy(buffer.written)
    return made


def _copied(regions: Iterable[Region], buffers: Collection[Buffer]) -> dict[Region, Region]:
    """A twin for each region. Those in `buffers` get memory of their own, and still overlap."""
    return regions_in({buffer: twin(buffer) for buffer in buffers}, regions)


def regions_in(twins: dict[Buffer, Buffer], regions: Iterable[Region]) -> dict[Region, Region]:
    """A copy of each region, which lies in its buffer's twin if that has one."""
    return {one: replace(one, buffer=twins.get(one.buffer, one.buffer)) for one in regions}


def moved(value: Value, copies: dict[Region, Region]) -> Value:
    """The value, with each region in it replaced by its copy."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [moved(item, copies) for item in value])
    return copies[value] if isinstance(value, Region) else value
