"""Compiles a kernel to PTX with the real compiler, with or without a GPU."""

from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any
from unittest import mock

from firstkernel import backend, emulator
from firstkernel.backend.diagnosis import install_command
from firstkernel.backend.to_numba import NumbaRebinding, array_type, declaration
from firstkernel.backend.translation import refusal, with_original
from firstkernel.device import device_info
from firstkernel.errors import UnsupportedError
from firstkernel.verify import is_device_array

#: The target without a GPU: that of the card on which the course's outputs were recorded.
DEFAULT_CC = (9, 0)
_CODE_OPTIONS = ("debug", "lineinfo", "fastmath", "opt", "launch_bounds")


def ptx(kernel: Any, *args: Any, cc: tuple[int, int] | None = None) -> str:
    """Return the PTX of `kernel` for the types of `args`, which are those of a launch.

    Nothing runs. `cc` is the compute capability to compile for: by default the card's, or 9.0.
    """
    __tracebackhide__ = True
    function = getattr(kernel, "py_func", kernel)
    if not isinstance(function, FunctionType) or function.__module__ == emulator.Kernel.__module__:
        raise TypeError(
            "the first argument of ptx is not a kernel.\n"
            "Fix: write ptx(kernel, *args), with no [blocks, threads]."
        )
    numba_cuda = backend.numba_cuda()
    cc = target(cc)
    declared, options = declaration(kernel)
    _check_argument_count(function, args, declared)
    compile_ = numba_cuda.compile_ptx
    if options.get("debug"):  # Then each device function is a file of its own.
        compile_ = partial(numba_cuda.compile_all, abi="numba", output="ptx")
    # Numba asks the card for its compute capability whenever it meets a device function.
    card = SimpleNamespace(compute_capability=cc)
    with mock.patch.object(backend.numba_cuda("dispatcher"), "get_current_device", lambda: card):
        try:
            with NumbaRebinding() as rebinding:
                rebinding.rebind_function(function)
                code, _ = compile_(
                    function,
                    _signature(args, declared),
                    cc=cc,
                    device=bool(options.get("device")),
                    **{name: options[name] for name in _CODE_OPTIONS if name in options},
                )
        except (OSError, ImportError) as error:
            raise _missing_libraries(error) from None
        except Exception as error:
            raise with_original(refusal(kernel, args), error) from None
    return code if isinstance(code, str) else "\n".join(code)


def _missing_libraries(error: Exception) -> UnsupportedError:
    return UnsupportedError(
        f"numba-cuda can't load the CUDA compiler's libraries ({error}).\n"
        f"Fix: {install_command()}, which brings them."
    )


def target(cc: tuple[int, int] | None = None) -> tuple[int, int]:
    """Validate `cc`, or choose the card's compute capability, or the nearest that NVRTC knows."""
    try:
        known = backend.numba_cuda("cudadrv.nvrtc").get_supported_ccs()
    except Exception as error:
        raise _missing_libraries(error) from None
    if cc is None:
        card = device_info().compute_capability or DEFAULT_CC
        return max((each for each in known if each <= card), default=min(known))
    if cc not in known:
        raise ValueError(
            f"this compiler has no target cc={cc!r}.\n"
            f"Fix: choose one of {', '.join(map(str, known))}."
        )
    return cc


def _check_argument_count(
    function: FunctionType, args: tuple[Any, ...], declared: list[Any]
) -> None:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    if len(args) != len(names) and (args or len(declared) != 1):
        raise TypeError(
            f"{function.__name__} takes {len(names)} arguments, and ptx was given {len(args)}.\n"
            f"Fix: the code depends on their types, so write ptx({function.__name__}"
            f"{''.join(', ' + name for name in names)})."
        )


def _signature(args: tuple[Any, ...], declared: list[Any]) -> Any:
    """Return what to compile for: the arguments' types, or the explicit signature that fits."""
    if len(declared) == 1:
        return declared[0]
    types = tuple(_numba_type(arg) for arg in args)
    if not declared:
        return types
    normalize = backend.numba_cuda("core.sigutils").normalize_signature
    signature = backend.numba_cuda("typing").signature
    cases = [signature(result, *given) for given, result in map(normalize, declared)]
    typing = backend.numba_cuda("descriptor").cuda_target.typing_context
    if (match := typing.resolve_overload(None, cases, types, {})) is None:
        raise TypeError(f"no explicit signature fits the argument types {types}")
    return match


def _numba_type(value: Any) -> Any:
    if isinstance(value, tuple):
        items = list(map(_numba_type, value))
        return backend.numba_cuda("types").BaseTuple.from_types(items, type(value))
    if is_device_array(value):
        return array_type(value)
    return backend.numba_cuda("typing.typeof").typeof(value)
