"""What `cuda.jit` returns: it types the kernel once for each signature, and launches it."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from types import FunctionType
from typing import Any

from firstkernel.emulator import settings
from firstkernel.emulator.host import arguments
from firstkernel.emulator.host.arguments import Arguments
from firstkernel.emulator.host.device import MissingFeatureError
from firstkernel.emulator.host.streams import is_stream
from firstkernel.emulator.language.jitted import Jitted, is_jitted, parts_of
from firstkernel.emulator.language.kinds import NONE, ArrayType, Type, describe
from firstkernel.emulator.language.program import Program
from firstkernel.emulator.language.signatures import DeclaredArray
from firstkernel.emulator.runtime.launch import MAX_THREADS, Launch
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace
from firstkernel.errors import CompileError, CudaError, KernelWarning, LaunchError, UnsupportedError
from firstkernel.limits import (
    MAX_THREADS_PER_BLOCK,
    Dim3,
    check_python_integers,
    check_shared_bytes,
    launch_shape,
)


@dataclass(frozen=True)
class Configuration:
    grid: Dim3
    block: Dim3
    dynamic_bytes: int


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
    return Configuration(*shape, int(dynamic_bytes))


class Kernel(Jitted):
    def __init__(
        self,
        py_func: FunctionType,
        declared: tuple = (),
        device: bool = False,
        afresh: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(py_func, declared, device, **options)
        functools.update_wrapper(self, py_func, updated=())
        self._afresh = afresh
        self._programs: dict[tuple, Program] = {}
        self._warnings_shown: dict = {}

    def __repr__(self) -> str:
        return (
            f"<{'device function' if self.device else 'kernel'} {self.py_func.__name__}, emulated>"
        )

    def __call__(self, *given: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        name = self.py_func.__name__
        raise LaunchError(
            f"{name} was called like a Python function, with no launch configuration.\n"
            f"Fix: say how many threads run it, in square brackets: {name}[blocks, threads](...)."
        )

    def __getitem__(self, config: Any) -> Callable[..., None]:
        __tracebackhide__ = True
        configuration = briefly(configure, config)

        def launch(*given: Any, **keywords: Any) -> None:
            __tracebackhide__ = True
            briefly(self.run, configuration, given, keywords)

        return launch

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Callable:
        """Launch at least `ntasks` threads. A GPU picks blocks of 1,024 for a small kernel."""
        __tracebackhide__ = True
        if not isinstance(ntasks, Integral):
            raise LaunchError(
                f"forall takes the number of threads, as an integer, not a {type(ntasks).__name__}."
                "\nFix: write kernel.forall(a.size)(...)."
            )
        threads = tpb or MAX_THREADS_PER_BLOCK
        if ntasks == 0:
            return lambda *given: None
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    @property
    def signatures(self) -> list[tuple[str, ...]]:
        """The argument types of each version compiled so far."""
        return [tuple(map(describe, types)) for types in self._programs]

    def __getattr__(self, name: str) -> None:
        raise MissingFeatureError(
            f"the emulator does not support .{name} of a kernel.\n"
            "Fix: run this on a GPU. To read the compiled code, use firstkernel.ptx."
        )

    def compile_declared(self) -> None:
        """Type the explicit signatures now, as Numba does."""
        for signature in self.explicit:
            names = self.source.signature.parameters
            if len(signature.parameters) != len(names) or signature.result not in (None, NONE):
                raise CompileError(
                    f"the signature of kernel {self.source.name} must have {len(names)} argument "
                    "types, and return void.\nFix: match it to the def, or leave it out."
                )
            self._program(
                ArrayType(kind.scalar, kind.ndim, frozenset([name]))
                if isinstance(kind, DeclaredArray)
                else kind
                for name, kind in zip(names, signature.parameters, strict=True)
            )

    def prepare(self, given: tuple) -> tuple[Program, dict[str, Any], list[Type]]:
        """The first pass: everything that can be refused before a thread runs."""
        name, parameters = self.source.name, self.source.signature.parameters
        if self.device:
            raise LaunchError(
                f"{name} is a device function, which only a kernel can call.\n"
                "Fix: to launch it, remove device=True."
            )
        if self.source.tree.args.vararg:
            raise UnsupportedError(
                f"the emulator does not support *args, which {name} has.\nFix: name each parameter."
            )
        if len(given) != len(parameters):
            raise LaunchError(
                f"kernel {name} takes {len(parameters)} arguments, but was given {len(given)}."
                f"\nFix: pass every one of ({', '.join(parameters)}), in that order."
            )
        named = dict(zip(parameters, given, strict=True))
        types = [arguments.type_of(*pair) for pair in named.items()]
        if self.explicit:
            types = arguments.fit_signatures(name, self.explicit, named, types)
        program = self._program(types)
        arguments.require_writable(named, program.written)
        return program, named, types

    def run(self, configuration: Configuration, given: tuple, keywords: dict[str, Any]) -> Trace:
        if keywords:
            raise LaunchError(
                f"a kernel takes no keyword arguments, and got {next(iter(keywords))}=.\n"
                "Fix: pass the arguments by position."
            )
        program, named, types = self.prepare(given)
        check_shared_bytes(program.shared_bytes + configuration.dynamic_bytes)
        trace = self._new_trace(configuration)
        moved, chosen = Arguments(named), settings.current()
        if moved.from_real_gpu:
            trace.notes.append("Arrays from the real GPU are taken as initialized.")
        launch = Launch(program, trace, configuration.dynamic_bytes, chosen)
        regions, values = list(moved.regions.values()), moved.values(types)
        if chosen.log:
            chosen.log.traces.append(trace)
        try:
            launch.run(values, regions)
        except CudaError as error:
            error.trace = trace
            raise
        finally:
            if trace.printed and not chosen.log:
                sys.stdout.write("".join(f"{line}\n" for line in trace.printed))
        moved.copy_back(program.written)
        for site, message in (
            *self._suspicions(program, moved),
            *launch.findings.warnings.values(),
        ):
            trace.warnings.append(message)
            if chosen.checked and not chosen.log:
                warnings.warn_explicit(
                    message, KernelWarning, site.filename, site.line, registry=self._warnings_shown
                )
        return trace

    def _new_trace(self, configuration: Configuration) -> Trace:
        trace = Trace(self.source.name, configuration.grid, configuration.block)
        if trace.thread_count > MAX_THREADS:
            raise UnsupportedError(
                f"a launch of {trace.thread_count:,} threads is over the emulator's limit of "
                f"{MAX_THREADS:,}.\nFix: use fewer blocks. The order is kernel[blocks, threads]."
            )
        return trace

    def _program(self, types: Iterable[Type]) -> Program:
        key = tuple(types)
        if key not in self._programs:
            try:
                self._programs[key] = Program(self, key, self._afresh)
            except RecursionError:
                raise UnsupportedError(
                    f"kernel {self.source.name} is nested too deeply for the emulator.\n"
                    "Fix: split its longest expression or chain of `elif`, or use a loop."
                ) from None
        return self._programs[key]

    def _suspicions(self, program: Program, moved: Arguments) -> Iterable[tuple[Site, str]]:
        name, site = self.source.name, self.source.site(self.source.tree)
        if stale := next((each for each in program.frozen.values() if each.has_changed()), None):
            functions = " and ".join(dict.fromkeys([stale.source.name, name]))
            message = (
                f"the global {stale.name} has changed since {stale.source.name} was compiled, and "
                "the kernel still uses the old value. Pass it as an argument, or define "
                f"{functions} again."
            )
            yield site, message
        if pair := moved.passed_twice(program.written):
            message = (
                f"one host array was passed to {name} twice, as {pair[0]} and {pair[1]}. Each gets "
                "its own copy on the device, and the last one copied back wins. Call "
                "cuda.to_device once, and pass what it returns."
            )
            yield site, message


def briefly(function: Callable, *given: Any) -> Any:
    """Call it, but end an error's traceback in the student's line, and not in the emulator."""
    __tracebackhide__ = True
    try:
        return function(*given)
    except (CudaError, KeyboardInterrupt) as error:
        site = vars(error).pop("site", None)
        raise error.with_traceback(site and site.traceback()) from None


def is_kernel(thing: object) -> bool:
    """Whether it was marked with `cuda.jit`, the emulator's or Numba's."""
    return is_jitted(thing)


def as_kernel(thing: Any) -> Kernel:
    """A new kernel from ours, Numba's or a plain function, which sees today's globals."""
    if is_jitted(thing):
        return Kernel(*parts_of(thing), afresh=True)
    if isinstance(thing, FunctionType):
        return Kernel(thing, afresh=True)
    raise LaunchError(
        f"a {type(thing).__name__} is not a kernel.\n"
        "Fix: give the function that @cuda.jit marks, without brackets or arguments."
    )


def trace_launch(kernel: Any, config: Any, given: tuple) -> Trace:
    """Launch with checks and recording on. A bug's error carries the trace."""
    __tracebackhide__ = True
    with settings.changed(checked=True, record=True):
        return briefly(lambda: as_kernel(kernel).run(configure(config), tuple(given), {}))
