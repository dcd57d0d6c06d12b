"""The host's part in a launch: its brackets, moving its arguments, and telling what it found."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from firstkernel.emulator import settings, wording
from firstkernel.emulator.host import mapped, order
from firstkernel.emulator.host.arguments import Arguments
from firstkernel.emulator.host.streams import is_stream, queue_of
from firstkernel.emulator.language.kinds import Type
from firstkernel.emulator.language.program import Program
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers import rerun
from firstkernel.emulator.observers.recorder import Recorder
from firstkernel.emulator.runtime.launch import MAX_THREADS, Launch, Plan
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.runtime.sample import CopyOnAccess
from firstkernel.emulator.settings import current_settings
from firstkernel.emulator.site import warn
from firstkernel.emulator.trace import Finding, Trace
from firstkernel.errors import (
    CudaError,
    KernelBugError,
    LaunchError,
    UnsupportedError,
)
from firstkernel.limits import Dim3, check_python_integers, check_shared_bytes, launch_shape


@dataclass(frozen=True)
class Configuration:
    grid: Dim3
    block: Dim3
    dynamic_bytes: int
    queue: order.Queue = order.DEFAULT


def configure(config: Any) -> Configuration:
    """Check what stands in a launch's square brackets."""
    if not isinstance(config, tuple) or not 2 <= len(config) <= 4:
        raise LaunchError(
            "a launch needs two numbers in its brackets: the blocks, and the threads in each.\n"
            "Fix: write kernel[blocks, threads](...)."
        )
    grid, block, stream, dynamic_bytes = (*config, 0, 0)[:4]
    if isinstance(grid, list) or isinstance(block, list):
        raise LaunchError(
            "a launch's sizes are integers or tuples, not lists.\nFix: write (x, y), not [x, y]."
        )
    shape = launch_shape(grid, block)
    check_python_integers(grid, block)
    if not is_stream(stream):
        raise LaunchError(
            f"the third item in a launch's brackets is a stream, not {stream!r}.\n"
            "Fix: write kernel[blocks, threads, 0, shared_bytes], or [(x, y), (x, y)] for 2D."
        )
    if not isinstance(dynamic_bytes, Integral) or int(dynamic_bytes) < 0:
        raise LaunchError(
            f"the size of dynamic shared memory must be an integer, not {dynamic_bytes!r}.\n"
            "Fix: give it in bytes: kernel[blocks, threads, 0, shared_bytes]."
        )
    return Configuration(*shape, int(dynamic_bytes), queue_of(stream))


def launch(
    program: Program,
    configuration: Configuration,
    given: dict[str, Any],
    types: Sequence[Type],
    warnings_shown: dict,
) -> Trace:
    plan, chosen = program.plan, current_settings()
    check_shared_bytes(plan.shared_bytes + configuration.dynamic_bytes)
    trace = Trace(program.entry.scope.source.name, configuration.grid, configuration.block)
    if trace.thread_count > MAX_THREADS:
        raise UnsupportedError(
            f"a launch of {trace.thread_count:,} threads is over the emulator's limit of "
            f"{MAX_THREADS:,}.\nFix: use fewer blocks. The order is kernel[blocks, threads]."
        )
    if chosen.sample:  # It leaves no mark, so it takes no place in a stream.
        _launch(program, configuration, Arguments(given), types, trace, {})
        return trace
    with mapped.submit_launch(configuration.queue, trace.kernel, tuple(given.values())) as work:
        work.trace = trace if chosen.log else None
        _launch(program, configuration, Arguments(given), types, trace, warnings_shown)
    return trace


def _launch(
    program: Program,
    configuration: Configuration,
    moved: Arguments,
    types: Sequence[Type],
    trace: Trace,
    warnings_shown: dict,
) -> None:
    plan, chosen = program.plan, current_settings()
    if moved.from_real_gpu:
        trace.notes.append("Arrays from the real GPU are taken as initialized.")
    values, regions = moved.values(types), list(moved.regions.values())
    if chosen.record and rerun.fits(regions):
        source = program.entry.scope.source
        definition = source.site(source.tree)
        trace.rerun = rerun.Rerun(plan, definition, configuration.dynamic_bytes, values, regions)
    if chosen.log:
        chosen.log.traces.append(trace)
    try:
        found = _run(plan, trace, configuration.dynamic_bytes, values, regions)
    except CudaError as error:
        error.trace = trace
        raise
    finally:
        if trace.printed and not chosen.log:
            sys.stdout.write("".join(f"{line}\n" for line in trace.printed))
    if chosen.sample:
        return
    moved.copy_back(program.written)
    trace.suspicions = [*_host_suspicions(program, moved), *found]
    for warning in trace.suspicions:
        warning.message = wording.warning_message(warning, trace)
        trace.warnings.append(warning.message)
        if chosen.checked and not chosen.log:
            warn(warning.message, warning.site, warnings_shown, warning.kind)


def _run(
    plan: Plan, trace: Trace, dynamic_bytes: int, values: list[Value], regions: list[Region]
) -> list[Finding]:
    """Run the launch, recorded if that is asked for, and return its warnings."""

    def run(*observers: Observer) -> list[Finding]:
        running = Launch(plan, trace, dynamic_bytes, current_settings(), observers)
        running.run(values, regions)
        return list(running.findings.warnings.values())

    if current_settings().sample:
        copier = CopyOnAccess(plan.written_buffers(regions))
        copies = rerun.regions_in(copier.private, regions)
        values, regions = list(rerun.moved(tuple(values), copies)), list(copies.values())
        return run(copier, *current_settings().observers)
    if not current_settings().record:
        return run(*settings.observers())
    recorder = Recorder(trace)
    if len(trace.recorded_blocks) == trace.block_count:
        return run(recorder, *settings.observers())
    # The fault's blocks are known only afterwards, so recording them takes a second run.
    restorers = [buffer.checkpoint() for buffer in plan.written_buffers(regions)]
    try:
        return run(recorder, *settings.observers())
    except KernelBugError:
        culprits = trace.fault.culprits if trace.fault else ()
        blocks = {culprit.thread // trace.block_size for culprit in culprits}
        if blocks <= set(trace.recorded_blocks):
            raise
    for restore in restorers:
        restore()
    trace.fault, trace.accesses, trace.truncated, trace.busy_threads = None, [], False, 0
    return run(Recorder(trace, blocks))


def _host_suspicions(program: Program, moved: Arguments) -> Iterator[Finding]:
    source = program.entry.scope.source
    site = source.site(source.tree)
    if stale := next((each for each in program.frozen.values() if each.has_changed()), None):
        yield Finding("stale global", site, stale.name, facts={"function": stale.source.name})
    if pair := moved.passed_twice(program.written):
        yield Finding("passed twice", site, pair[0], facts={"other": pair[1]})
