"""Compiles a kernel to PTX with the real compiler, with or without a GPU."""

from types import FunctionType, SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from firstkernel import backend, emulator
from firstkernel.device import device_info
from firstkernel.errors import UnsupportedError
from firstkernel.gpu_errors import refusal, with_original
from firstkernel.rebinding import Rebinder, declaration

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
    cc = _target(cc)
    declared, options = declaration(kernel)
    _check_count(function, args, declared)
    # Numba asks the card for its compute capability whenever it meets a device function.
    card = SimpleNamespace(compute_capability=cc)
    with mock.patch.object(backend.numba_cuda("dispatcher"), "get_current_device", lambda: card):
        try:
            code, _ = numba_cuda.compile_ptx(
                Rebinder(numba_cuda).function(function),
                _signature(args, declared),
                cc=cc,
                device=bool(options.get("device")),
                **{name: options[name] for name in _CODE_OPTIONS if name in options},
            )
        except (OSError, ImportError) as error:
            raise _missing_libraries(error) from None
        except Exception as error:
            raise with_original(refusal(kernel, args), error) from None
    return code


def _missing_libraries(error: Exception) -> UnsupportedError:
    return UnsupportedError(
        f"numba-cuda can't load the CUDA compiler's libraries ({error}).\n"
        'Fix: pip install "numba-cuda[cu12]" or "numba-cuda[cu13]", which brings them.'
    )


def _target(cc: tuple[int, int] | None) -> tuple[int, int]:
    try:
        known = backend.numba_cuda("cudadrv.nvrtc").get_supported_ccs()
    except Exception as error:
        raise _missing_libraries(error) from None
    if cc is None:
        card = device_info().compute_capability or DEFAULT_CC
        return max(target for target in known if target <= card)
    if cc not in known:
        raise ValueError(
            f"this compiler has no target cc={cc!r}.\n"
            f"Fix: choose one of {', '.join(map(str, known))}."
        )
    return cc


def _check_count(function: FunctionType, args: tuple[Any, ...], declared: list[Any]) -> None:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    if len(args) != len(names) and (args or len(declared) != 1):
        raise TypeError(
            f"{function.__name__} takes {len(names)} arguments, and ptx was given {len(args)}.\n"
            f"Fix: the code depends on their types, so write ptx({function.__name__}"
            f"{''.join(', ' + name for name in names)})."
        )


def _signature(args: tuple[Any, ...], declared: list[Any]) -> Any:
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
        return backend.numba_cuda("types").BaseTuple.from_types(list(map(_numba_type, value)))
    if hasattr(value, "copy_to_host"):
        # Only the layout counts: this view is never read.
        value = np.lib.stride_tricks.as_strided(
            np.empty(1, value.dtype), value.shape, value.strides
        )
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        value, ndim = value.dtype.type(), value.ndim
        return backend.numba_cuda("types").Array(_numba_type(value), ndim, layout)
    return backend.numba_cuda("typing.typeof").typeof(value)
