"""Brings a kernel's `print` into the notebook's cell.

A GPU's driver writes to the process's file descriptor 1, bypassing Python's `sys.stdout`. So we
point that descriptor at a temporary file, and print the file afterwards.
"""

import ctypes
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import cache

from firstkernel import backend

_TRIAL = "firstkernel: this is where your GPU prints."


@contextmanager
def device_output() -> Iterator[None]:
    """Wait for the kernels launched inside the block, and show what they printed."""
    if not backend.on_gpu():
        yield  # The emulator prints to sys.stdout as each launch ends.
        return
    cuda = backend.current().cuda
    with ExitStack() as stack:
        if not _can_collect():
            from firstkernel.backend import lost_prints  # It loads the emulator, and few need it.

            stack.enter_context(lost_prints.replayed())
        stack.enter_context(_collect_stdout())
        try:
            yield
        except BaseException:
            with suppress(Exception):  # Let earlier kernels print, without hiding this error.
                cuda.synchronize()
            raise
        cuda.synchronize()


@cache
def _can_collect() -> bool:
    """Test with a trial kernel whether the driver prints to descriptor 1. Some do not."""
    cuda = backend.current().cuda

    @cuda.jit
    def trial() -> None:
        print(_TRIAL)

    with redirect_stdout(io.StringIO()) as text, _collect_stdout():
        trial[1, 1]()
        cuda.synchronize()
    print(text.getvalue().replace(_TRIAL + "\n", ""), end="")  # what earlier kernels printed
    return _TRIAL in text.getvalue()


@contextmanager
def _collect_stdout() -> Iterator[None]:
    """Gather what Python and C write to standard output, and print it at the end, in order."""
    sys.stdout.flush()
    _flush_c_streams()
    with tempfile.TemporaryFile(buffering=0) as file:
        original = os.dup(1)
        os.dup2(file.fileno(), 1)
        python_side = _FlushingWriter(file, encoding="utf-8", errors="replace", write_through=True)
        try:
            with redirect_stdout(python_side):
                yield
        finally:
            _flush_c_streams()
            os.dup2(original, 1)
            os.close(original)
            file.seek(0)
            text = file.read().decode("utf-8", errors="replace")
            print(text.replace("\r\n", "\n"), end="", flush=True)


class _FlushingWriter(io.TextIOWrapper):
    """Flushes C's buffers before each write, so that the driver's earlier output comes first."""

    def write(self, text: str) -> int:
        _flush_c_streams()
        return super().write(text)


def _flush_c_streams() -> None:
    c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    c_library.fflush(None)
