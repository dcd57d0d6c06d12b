"""Turns the errors of Numba and the driver into the course's, worded as the emulator words them.

The driver says only CUDA_ERROR_INVALID_VALUE or CUDA_ERROR_OUT_OF_MEMORY. What was asked of it is
still in the local variables of the traceback's frames, so we read it from there.
"""

import math
import re
import traceback
from contextlib import suppress
from typing import Any

import numpy as np

from firstkernel import backend, emulator, errors, limits
from firstkernel.errors import CudaError

#: The local variables of each Numba function in a traceback, by the function's name.
Frames = dict[str, dict[str, Any]]

_RESTART = (
    "That poisons the GPU's context: every later CUDA call in this process fails too. The kernel "
    "at fault was launched at or before the line below.\n"
    "Fix: restart the notebook's kernel (Kernel > Restart), then find the bug with "
    "sanitize(kernel)[blocks, threads](...)."
)
_POISONING = {
    "ILLEGAL_ADDRESS": errors.ILLEGAL_ADDRESS,
    "MISALIGNED_ADDRESS": "a kernel touched an address that is not aligned for its type.",
    "INVALID_ADDRESS_SPACE": "a kernel used an address of the wrong kind of memory.",
    "ILLEGAL_INSTRUCTION": "a kernel ran an illegal instruction.",
    "HARDWARE_STACK_ERROR": "a kernel overran its stack.",
    "INVALID_PC": "a kernel jumped outside its code.",
    "ASSERT": "an assertion failed in a kernel.",
    "LAUNCH_FAILED": "a kernel crashed.",
    "LAUNCH_TIMEOUT": "a kernel ran so long that the display's watchdog stopped it.",
}


def translate(error: BaseException) -> CudaError | None:
    """Return the course's version of an error, or None if it has nothing to do with CUDA."""
    frames = {
        frame.f_code.co_qualname: frame.f_locals
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("numba.cuda")
    }
    found = re.search(r"CUDA_ERROR_(\w+)", str(error))
    from_driver = type(error).__module__.startswith(("numba.cuda", "cuda."))
    code = found[1] if found and from_driver else None
    if not isinstance(error, Exception) or not (frames or code):
        return None
    explained = (
        _poisoned(code)
        or _out_of_memory(code, frames)
        or _bad_launch(code, frames)
        or _refused_kernel(code, frames)
        or _bad_transfer(error, frames)
        or _other(code)
    )
    if explained is not None:
        # A note is shown after the message, which stays the same as the emulator's.
        explained.add_note(f"\nNumba's own error was {type(error).__name__}: {error}".rstrip())
    return explained


def refusal(kernel: Any, args: tuple[Any, ...]) -> CudaError:
    """Return the error for a kernel that the compiler refused, in a beginner's words if we can."""
    with suppress(Exception):  # Failing to explain must not hide the error itself.
        try:
            program, _, _ = emulator.as_kernel(kernel).prepare(args)
            limits.check_shared_bytes(program.shared_bytes)
        except (errors.CompileError, errors.LaunchError, errors.SignatureError) as error:
            return error.with_traceback(None)
    return errors.CompileError(
        "the GPU's compiler refused this kernel.\n"
        "Fix: Numba's own error, below, gives the line. A kernel may use only numbers, arrays, "
        "math, cuda and other @cuda.jit functions."
    )


def _poisoned(code: str | None) -> CudaError | None:
    if code not in _POISONING:
        return None
    kind = errors.IllegalAddressError if "ADDRESS" in code else CudaError
    return kind(f"{_POISONING[code]}\n{_RESTART}")


def _out_of_memory(code: str | None, frames: Frames) -> CudaError | None:
    if code != "OUT_OF_MEMORY":
        return None
    if pinned := frames.get("Context.memhostalloc"):
        return errors.OutOfMemoryError(
            f"the host has no room for {pinned['bytesize']:,} bytes of pinned memory.\n"
            "Fix: pin less. Pinned memory must fit in RAM, since it is never swapped out."
        )
    if allocation := frames.get("Context.memalloc"):
        free = backend.current().cuda.current_context().get_memory_info().free
        return errors.out_of_memory(allocation["bytesize"], free)
    return errors.OutOfMemoryError(
        "the device ran out of memory.\nFix: `del` the device arrays that you no longer need, "
        "use smaller local arrays, and shut down other notebooks."
    )


def _bad_launch(code: str | None, frames: Frames) -> CudaError | None:
    try:
        if bare := frames.get("CUDADispatcher.__call__"):
            emulator.as_kernel(bare["self"])(*bare["args"])
        if brackets := frames.get("CUDADispatcher.__getitem__"):
            emulator.as_kernel(brackets["self"])[brackets["args"]]
        if shape := frames.get("_Kernel.launch") or frames.get("CUDADispatcher.configure"):
            limits.launch_shape(shape["griddim"], shape["blockdim"])
        if (launch := frames.get("_Kernel.launch")) and code == "INVALID_VALUE":
            limits.check_shared_bytes(launch["sharedmem"] + launch["self"].shared_mem_per_block)
    except errors.LaunchError as error:
        return error.with_traceback(None)
    if launch and code in ("LAUNCH_OUT_OF_RESOURCES", "INVALID_VALUE"):
        most = launch["self"].max_threads_per_block
        if (threads := math.prod(launch["blockdim"])) > most:
            return errors.LaunchError(
                f"a block of {threads:,} threads is over this kernel's own limit of {most:,}, set "
                "by its registers or its launch bounds.\nFix: use smaller blocks and more of them."
            )
    return None


def _refused_kernel(code: str | None, frames: Frames) -> CudaError | None:
    call = frames.get("CUDADispatcher.call") or frames.get("CUDADispatcher.specialize")
    if call is None or "_Kernel.launch" in frames:
        return None
    if code in (None, "INVALID_PTX", "INVALID_VALUE"):
        return refusal(call["self"], call["args"])
    return None


def _bad_transfer(error: BaseException, frames: Frames) -> CudaError | None:
    if strided := frames.get("sentry_contiguous"):
        fix = "copy the whole array, or on the host use np.ascontiguousarray."
        if isinstance(strided["ary"], np.ndarray):
            try:
                emulator.cuda.to_device(strided["ary"])
            except errors.TransferError as refused:
                return refused.with_traceback(None)
    elif "check_array_compatibility" in frames:
        fix = "a copy does not convert, so give both arrays the same dtype, shape and order."
    elif "device_array" in frames and isinstance(error, TypeError | ValueError):
        fix = "give a shape of whole numbers, and a dtype such as np.float32."
    else:
        return None
    return errors.TransferError(f"{error}\nFix: {fix}")


def _other(code: str | None) -> CudaError | None:
    if code is None:
        return None
    return CudaError(
        f"the driver refused a call with CUDA_ERROR_{code}.\n"
        "Fix: check the call's arguments. If every call fails, run `firstkernel doctor`."
    )
