"""Chooses a sample's blocks, by the rough costs of very many threads from all over the grid."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.closures.functions import compile_function
from firstkernel.emulator.runtime.findings import LaunchAbandoned
from firstkernel.emulator.sampling.influence import Influence, has_loop
from firstkernel.emulator.sampling.rough_costs import CostSlicer
from firstkernel.emulator.sampling.slices import SLICE_LANES, SliceBatch, slice_state
from firstkernel.emulator.sampling.strata import Cells, Picks, Strata
from firstkernel.emulator.trace import Trace

#: The most threads to probe. With no loop, a thread can't have far more work than an idle one.
_PROBES_WITH_NO_LOOP, _PROBES, _THOROUGH_PROBES = 1 << 18, 1 << 20, 1 << 25
_FEWEST_PROBES_OF_A_BLOCK = 8
#: The most iterations of an outer loop to probe, for one thread and for all together.
_ROUNDS, _ALL_ROUNDS = 256, 1 << 22


class BlockChooser:
    def __init__(
        self, influence: Influence, trace: Trace, values: Sequence[Value], thorough: bool = False
    ) -> None:
        """`values` are the launch's arguments. Being `thorough` may take a second."""
        kernel, size = influence.kernel, trace.block_size
        loops = has_loop(kernel.entry.body)
        budget = _PROBES if loops else _PROBES_WITH_NO_LOOP
        budget = _THOROUGH_PROBES if thorough else budget
        cells = Cells.of(trace.grid, min(budget // _FEWEST_PROBES_OF_A_BLOCK, _PROBES))
        blocks = cells.numbers
        probed = np.linspace(0, size - 1, min(size, budget // len(blocks))).astype(int)
        self._probes, self._threads = len(blocks) * len(probed), trace.thread_count
        slicer = CostSlicer(kernel.entry, influence, min(_ALL_ROUNDS // self._probes, _ROUNDS))
        sliced = slicer.as_function(kernel.entry.body, kernel.entry.parameters, set())
        self._unseen = slicer.unseen

        run, count = compile_function(sliced, False, {}).call, len(sliced.parameters)
        state, costs = slice_state(kernel, trace, values[count:]), []
        for part in np.array_split(blocks, -(-self._probes // SLICE_LANES)):
            group = SliceBatch(state, np.add.outer(part * size, probed).ravel()).group({})
            of_threads: np.ndarray = np.zeros(group.size)
            with np.errstate(all="ignore"), suppress(LaunchAbandoned):  # by an unassigned array
                of_threads = group.broadcast(run(group, values[:count], sliced.site))
            of_threads = of_threads.reshape(len(part), -1)
            costs.append([of_threads.max(axis=1), of_threads.mean(axis=1)])
        largest, mean = np.concatenate(costs, axis=1)
        #: Whether few threads of a block have its work, so that probing only some may miss it.
        self.is_sparse = loops and cells.sizes @ largest > 2 * cells.sizes @ mean
        self._strata = Strata(cells, largest)
        self._strata.of_cell[0] = 0  # the first block often has work of its own

    def choose(self, count: int) -> Picks:
        return self._strata.pick(count)

    def can_evaluate(self, branch: form.If) -> bool:
        return branch not in self._unseen

    @property
    def is_exhaustive(self) -> bool:
        return self._probes == self._threads
