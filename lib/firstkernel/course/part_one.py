"""The judges as part one uses them.

Barriers are taught in part two. Until then a guard may return before one, which is common in real
code and works on recent cards.
"""

from functools import partial

from firstkernel.judging import kernels, programs

check_kernel = partial(kernels.check_kernel, may_leave_early=True)
check_program = partial(programs.check_program, may_leave_early=True)
