"""Runs Numba CUDA kernels on the CPU, with a GPU's answers, and names their bugs.

`language` checks and types a kernel, `runtime` runs it, `numbers` holds the arithmetic that both
use, `observers` watch a run, and `host` with `cuda` stands in for the rest of `numba.cuda`.
"""

from firstkernel.emulator import cuda, form
from firstkernel.emulator.features import FEATURES
from firstkernel.emulator.host.arrays import MEMORY_BYTES, DeviceArray
from firstkernel.emulator.host.dry_runs import SampledLaunch, printed_lines
from firstkernel.emulator.host.instrumented import InstrumentedKernel, require_kernel
from firstkernel.emulator.host.kernel import Kernel, as_kernel, trace_launch
from firstkernel.emulator.host.launching import Configuration, configure
from firstkernel.emulator.host.order import submit_work
from firstkernel.emulator.host.streams import Event
from firstkernel.emulator.language.jitted import is_jitted as is_kernel
from firstkernel.emulator.language.jitted import unpack_jitted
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
from firstkernel.emulator.observers.replay import StepRecorder, StepSnapshot, StepWindow
from firstkernel.emulator.observers.rerun import MAX_KEPT_BYTES
from firstkernel.emulator.observers.sample_counter import ExecutionCounts, SampleCounter
from firstkernel.emulator.observers.sample_traffic import (
    REUSE_DISTANCES,
    AccessTraffic,
    ArrayTraffic,
    LaunchTraffic,
)
from firstkernel.emulator.runtime.launch import MAX_THREADS
from firstkernel.emulator.runtime.memory import GARBAGE_BYTE
from firstkernel.emulator.runtime.observer import MemoryEvent, Observer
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
    ACCESS_VERBS,
    FULL_ACCESS_VERBS,
    PAST_ACCESS_VERBS,
    counted,
    describe_as_hint,
    describe_fault,
    describe_thread,
    format_coordinates,
    format_element,
    ordering_message_parts,
)

__all__ = [
    "ACCESS_VERBS",
    "Access",
    "AccessKind",
    "AccessTraffic",
    "AccessWithValues",
    "ArrayInfo",
    "BarrierArrival",
    "COUNT_NAMES",
    "Clock",
    "Configuration",
    "CostCounter",
    "DeviceArray",
    "DeviceOnly",
    "Event",
    "ExecutionCounts",
    "FEATURES",
    "FULL_ACCESS_VERBS",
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
    "MemoryEvent",
    "Observer",
    "PAST_ACCESS_VERBS",
    "PhaseRecorder",
    "REUSE_DISTANCES",
    "RaceAccess",
    "SampleCounter",
    "SampledLaunch",
    "ShuffleRecord",
    "Site",
    "Source",
    "Stage",
    "StepRecorder",
    "StepSnapshot",
    "StepWindow",
    "Trace",
    "Traffic",
    "WarpRequest",
    "Work",
    "as_kernel",
    "configure",
    "counted",
    "cuda",
    "culprits_in",
    "current_settings",
    "describe_as_hint",
    "describe_fault",
    "describe_thread",
    "form",
    "format_coordinates",
    "format_element",
    "is_kernel",
    "numba_stand_in",
    "ordering_message_parts",
    "override_settings",
    "printed_lines",
    "require_kernel",
    "ArrayTraffic",
    "LaunchTraffic",
    "standing_observers",
    "submit_work",
    "trace_launch",
    "trim_launch_traceback",
    "unchecked",
    "unpack_jitted",
    "watch",
]
