"""Running only some blocks of a launch, and leaving no mark of it."""

from __future__ import annotations

import mmap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.access import Operation
from firstkernel.emulator.runtime.batch import Batch
from firstkernel.emulator.runtime.lanes import Group
from firstkernel.emulator.runtime.memory import Buffer, View
from firstkernel.emulator.runtime.observer import Observer

if TYPE_CHECKING:
    from firstkernel.emulator.runtime.launch import Launch

_LINE_BYTES = 32


class Sample(Batch):
    """Blocks from all over the grid. Only their indices say so: their threads count from 0."""

    def __init__(self, launch: Launch, blocks: Sequence[int]) -> None:
        super().__init__(launch, 0, len(blocks))
        self.blocks = np.array(blocks, np.int64)
        axes = np.unravel_index(self.blocks, launch.trace.grid, "F")
        self._block_index = [np.repeat(axis.astype(np.int32), self.block_size) for axis in axes]

    def index(self, register: str, axis: int) -> Value:
        if register == "blockIdx":
            along = self._block_index[axis]
            return along if along.any() and self.block_count > 1 else along[0]
        if register == "grid":
            first = np.int64(self.index("blockIdx", axis)) * self.launch.trace.block[axis]
            return first + self.index("threadIdx", axis)
        return super().index(register, axis)


class CopyOnAccess(Observer):
    """Gives a sample private buffers to write, so that nothing can leave the caller's changed.

    They may be huge, so each line is copied only when the sample first comes to it.
    """

    def __init__(self, buffers: Iterable[Buffer]) -> None:
        self.private: dict[Buffer, Buffer] = {}
        #: For each private buffer: the original's lines, its own, and which have been copied.
        self._lines: dict[Buffer, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        for buffer in buffers:
            size = buffer.bytes.size
            private = self.private[buffer] = Buffer(0, buffer.cell_bytes, initialized=True)
            # NumPy would ask for huge pages, and the system would clear 2 MiB for each line.
            # The spare byte is for an empty buffer, since a map can't be empty.
            private.bytes = np.frombuffer(mmap.mmap(-1, size + 1), np.uint8, size)
            whole = size - size % _LINE_BYTES
            private.bytes[whole:] = buffer.bytes[whole:]
            theirs, ours = (one.bytes[:whole].reshape(-1, _LINE_BYTES) for one in (buffer, private))
            self._lines[private] = theirs, ours, np.zeros(len(ours), bool)

    def access(
        self,
        group: Group,
        operation: Operation,
        view: View,
        index: tuple,
        address: Value,
        outside: np.ndarray | None,
    ) -> None:
        if view.region.buffer not in self._lines:
            return
        theirs, ours, copied = self._lines[view.region.buffer]
        itemsize = view.region.dtype.itemsize
        # The elements that kernels load and store are numbers, which never straddle two lines.
        lines = np.atleast_1d(address).astype(np.int64) * itemsize // _LINE_BYTES
        lines = lines[(lines >= 0) & (lines < len(copied))]
        lines = lines[~copied[lines]]
        ours[lines], copied[lines] = theirs[lines], True
