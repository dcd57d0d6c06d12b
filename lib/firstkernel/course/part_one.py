"""The specs for part one, which let a thread return before a barrier.

Barriers are taught in part two. Returning early is common in real code, and works on recent cards.
"""

from functools import partial

from firstkernel.judging.kernels import KernelSpec
from firstkernel.judging.programs import ProgramSpec

kernel_spec = partial(KernelSpec, allow_early_return=True)
program_spec = partial(ProgramSpec, allow_early_return=True)
