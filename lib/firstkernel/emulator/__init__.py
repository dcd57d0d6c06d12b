"""Runs Numba CUDA kernels on the CPU, with a GPU's answers, and names their bugs.

`language` checks and types a kernel, `runtime` runs it, `numbers` holds the arithmetic that both
use, `observers` watch a run, and `host` with `cuda` stands in for the rest of `numba.cuda`.
"""

from firstkernel.emulator import cuda, form
from firstkernel.emulator.features import FEATURES
from firstkernel.emulator.host.arrays import MEMORY_BYTES, DeviceArray
from firstkernel.emulator.host.instrumented import InstrumentedKernel, require_kernel
from firstkernel.emulator.host.kernel import Kernel, as_kernel, is_kernel, trace_launch
from firstkernel.emulator.host.launching import Configuration, configure
from firstkernel.emulator.host.order import DEFAULT, submit
from firstkernel.emulator.host.printing import printed_lines
from firstkernel.emulator.host.sampled import SampledLaunch
from firstkernel.emulator.host.streams import Event
from firstkernel.emulator.language.jitted import parts_of
from firstkernel.emulator.language.outer import DeviceOnly
from firstkernel.emulator.language.source import Source
from firstkernel.emulator.observers.costs import (
    COUNT_NAMES,
    KernelCosts,
    LineCosts,
    Traffic,
    WarpRequest,
)
from firstkernel.emulator.observers.counter import CostCounter
from firstkernel.emulator.observers.one_block import AccessWithValues
from firstkernel.emulator.observers.phases import (
    BarrierArrival,
    PhaseRecorder,
    ShuffleRecord,
    Stage,
)
from firstkernel.emulator.observers.race_recorder import RaceAccess
from firstkernel.emulator.observers.recorder import index_rows
from firstkernel.emulator.observers.replay import StepRecorder, StepSnapshot, StepWindow
from firstkernel.emulator.observers.rerun import MAX_KEPT_BYTES
from firstkernel.emulator.observers.sample_counter import AccessSite, ExecutionCounts, SampleCounter
from firstkernel.emulator.observers.sample_traffic import (
    REUSE_DISTANCES,
    AccessTraffic,
    scaled_traffic,
)
from firstkernel.emulator.runtime.launch import MAX_THREADS
from firstkernel.emulator.runtime.memory import GARBAGE_BYTE
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.settings import (
    Log,
    current_settings,
    override_settings,
    standing_observers,
    unchecked,
    watch,
)
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import (
    Access,
    AccessKind,
    ArrayInfo,
    Clock,
    Finding,
    Trace,
    Work,
    culprits_in,
)
from firstkernel.emulator.tracebacks import trim_launch_traceback
from firstkernel.emulator.without_numba import numba_stand_in
from firstkernel.emulator.wording import (
    DID,
    DOES,
    VERBS,
    as_puzzle,
    counted,
    element,
    order_words,
    point,
    summary,
    who,
)

__all__ = [
    "Access",
    "AccessSite",
    "AccessTraffic",
    "Configuration",
    "ExecutionCounts",
    "REUSE_DISTANCES",
    "SampleCounter",
    "SampledLaunch",
    "form",
    "scaled_traffic",
    "AccessKind",
    "AccessWithValues",
    "ArrayInfo",
    "BarrierArrival",
    "COUNT_NAMES",
    "Clock",
    "CostCounter",
    "DEFAULT",
    "DID",
    "DOES",
    "DeviceArray",
    "DeviceOnly",
    "Event",
    "FEATURES",
    "Finding",
    "GARBAGE_BYTE",
    "InstrumentedKernel",
    "Kernel",
    "KernelCosts",
    "LineCosts",
    "Log",
    "MAX_KEPT_BYTES",
    "MAX_THREADS",
    "MEMORY_BYTES",
    "Observer",
    "PhaseRecorder",
    "RaceAccess",
    "ShuffleRecord",
    "Site",
    "Source",
    "Stage",
    "StepRecorder",
    "StepSnapshot",
    "StepWindow",
    "Trace",
    "Traffic",
    "VERBS",
    "WarpRequest",
    "Work",
    "as_kernel",
    "as_puzzle",
    "configure",
    "counted",
    "cuda",
    "culprits_in",
    "current_settings",
    "element",
    "index_rows",
    "is_kernel",
    "numba_stand_in",
    "order_words",
    "override_settings",
    "parts_of",
    "point",
    "printed_lines",
    "require_kernel",
    "standing_observers",
    "submit",
    "summary",
    "trace_launch",
    "trim_launch_traceback",
    "unchecked",
    "watch",
    "who",
]
