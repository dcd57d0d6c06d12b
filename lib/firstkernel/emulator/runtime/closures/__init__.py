"""Compiles the typed form to closures, each of which runs one node for a group of lanes.

`context` has the two dispatchers. The other modules register a handler for each kind of node.
"""

from firstkernel.emulator import form
from firstkernel.emulator.runtime.closures import accesses, control, loops, threads, values
from firstkernel.emulator.runtime.closures.functions import CompiledFunction, compile_function

__all__ = [
    "CompiledFunction",
    "accesses",
    "compile_kernel",
    "control",
    "loops",
    "threads",
    "values",
]


def compile_kernel(kernel: form.Kernel, reports_arithmetic: bool) -> CompiledFunction:
    return compile_function(kernel.entry, reports_arithmetic, {})
