"""A launch as it stood at its start, and the workloads that are sampled from it."""

import math

from firstkernel.emulator import SampledLaunch, form
from firstkernel.errors import CudaError
from firstkernel.profiling.estimating.work import Workload

_INDEX_PARTS = {"threadIdx", "blockIdx", "blockDim"}


class KeptLaunch:
    def __init__(self, launch: SampledLaunch, copied_bytes: int | None) -> None:
        """With None, its arrays are no copies. It is then sampled now, and holds none of them."""
        self.kernel = launch.executable.kernel
        self.grid, self.block = launch.configuration.grid, launch.configuration.block
        self.thread_count = math.prod(self.grid + self.block)
        self.copied_bytes = copied_bytes or 0
        self._launch = launch
        self._workloads: dict[int, Workload | None] = {}
        if copied_bytes is None:
            for axis in (0, *self.swappable_axes):
                self.workload(axis)
            del self._launch

    def workload(self, swapped_axis: int = 0) -> Workload | None:
        """Sample it, with x and an axis exchanged. Return None if it faults or never ends."""
        if swapped_axis not in self._workloads:
            try:
                launch = self._launch.with_x_swapped(swapped_axis) if swapped_axis else self._launch
                self._workloads[swapped_axis] = Workload(launch)
            except Exception as error:
                # With debug=True, a kernel's own exception is raised on the host.
                if not isinstance(error, CudaError) and self.kernel.exceptions is None:
                    raise
                self._workloads[swapped_axis] = None
        return self._workloads[swapped_axis]

    @property
    def swappable_axes(self) -> list[int]:
        """The axes whose exchange with x leaves the kernel's work as it is."""
        registers = [node for node in self.kernel.nodes if isinstance(node, form.SpecialRegister)]
        # Which threads share a warp is part of what these compute.
        by_warp = any(isinstance(n, form.WarpShuffle | form.WarpVote) for n in self.kernel.nodes)
        if by_warp or any(each.name == "laneid" for each in registers):
            return []
        # A kernel that builds each index from all three parts suits blocks of any shape.
        suits_any_block = not self.kernel.allocated_bytes("shared") and all(
            {each.name for each in registers if each.axis == axis} & _INDEX_PARTS
            in (set(), _INDEX_PARTS)
            for axis in range(3)
        )
        in_use = [axis for axis in (1, 2) if self.grid[axis] * self.block[axis] > 1]
        return [axis for axis in in_use if suits_any_block or self.block[axis] == self.block[0]]
