"""Runs a submission's Jupyter kernel in a scratch folder, within limits on time and memory."""

import asyncio
import logging
import math
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook

from firstkernel.judging.clock import AwakeClock
from firstkernel.notebook.jupyter import kernel_manager

_FLAGS = ["--IPKernelApp.capture_fd_output=False", "--InteractiveShell.xmode=Minimal"]
#: The allowlist for the teacher's environment, which may hold passwords and tokens. It has what
#: Python needs to start and to find its packages, its caches and the locale.
_INHERITED = re.compile(
    r"PATH|HOME|LANG|LANGUAGE|LC_(ALL|CTYPE|COLLATE|MESSAGES|NUMERIC|TIME)|TZ"
    r"|PYTHON(HOME|PATH|USERBASE|NOUSERSITE|UTF8|DONTWRITEBYTECODE|PYCACHEPREFIX)"
    r"|VIRTUAL_ENV|CONDA_PREFIX|(DY)?LD_LIBRARY_PATH|CUDA_(HOME|PATH)|MPLCONFIGDIR|XDG_CACHE_HOME"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA|PROGRAMDATA"
)
_POLL_SECONDS = 0.1
_INTERRUPT_GRACE_SECONDS = 3
_SILENT_LOG = logging.Logger(__name__, logging.CRITICAL)  # The grade reports the errors.


@dataclass(frozen=True)
class CellFailure:
    """How a cell went wrong, worded to follow "cell 7"."""

    description: str
    #: Whether the cell hung or killed the kernel, and so must not be run again.
    is_fatal: bool = False


class SupervisedKernel:
    def __init__(self, scratch: Path, memory_mib: int, clock: AwakeClock) -> None:
        self._scratch, self._clock = scratch, clock
        self._memory_mib = memory_mib
        self._manager = kernel_manager(scratch, _FLAGS, log=_SILENT_LOG)
        notebook = new_notebook(cells=[new_code_cell()])
        self._client = _ClientWithoutOutputs(
            notebook, km=self._manager, log=_SILENT_LOG, store_widget_state=False
        )
        self._client.startup_timeout = sys.maxsize  # Its timer would count time spent suspended.
        # Otherwise ipykernel may abort a request that follows a failure, with no error to see.
        self._client.allow_errors, self._client.on_cell_error = True, _raise_cell_error
        self._process: psutil.Process | None = None
        self._process_tree: list[psutil.Process] = []
        self._listed_at = -math.inf
        self.alive = False

    async def start(self, seconds: float) -> None:
        for folder in ("work", "temp"):
            (self._scratch / folder).mkdir(exist_ok=True)
        await self._client.async_start_new_kernel(
            cwd=str(self._scratch / "work"),
            env=self._environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._process = psutil.Process(self._manager.provisioner.pid)  # type: ignore[union-attr]
        starting = asyncio.ensure_future(self._client.async_start_new_kernel_client())
        deadline = self._clock.seconds() + seconds
        try:
            while not starting.done() and self._clock.seconds() < deadline:
                await asyncio.wait([starting], timeout=_POLL_SECONDS)
        finally:
            starting.cancel()
            await asyncio.wait([starting])
        if starting.cancelled():
            raise RuntimeError(f"it gave no answer in {seconds:g} s")
        starting.result()
        self.alive = True

    def _environment(self) -> dict[str, str]:
        return {
            **{name: text for name, text in os.environ.items() if _INHERITED.fullmatch(name)},
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "IPYTHONDIR"), str(self._scratch / "temp")),
            **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
            "FIRSTKERNEL_BACKEND": "emulator",
            "MPLBACKEND": "agg",
        }

    async def run(self, source: str, seconds: float) -> CellFailure | None:
        """Run one cell. Afterwards, `alive` says whether there is a kernel for the next."""
        cell = new_code_cell(source)
        running = asyncio.ensure_future(self._client.async_execute_cell(cell, 0))
        try:
            stopped = await self._supervise(running, seconds)
        finally:
            if not running.done():
                self._kill()
                await asyncio.wait([running])
            error = running.exception()
        if isinstance(error, DeadKernelError):
            self.alive = False
            return stopped or CellFailure("crashed Python", is_fatal=True)
        if stopped or error is None:
            return stopped
        if not isinstance(error, CellExecutionError):
            raise error
        if error.ename == "StdinNotImplementedError":
            return CellFailure("asked for input(), and nobody is there to type")
        # A syntax error names the cell as IPython does, by a numbered file.
        message = re.sub(r"\(\d+\.py, line", "(line", error.evalue[:2000])
        return CellFailure(f"raised {error.ename}: {message}".rstrip(": "))

    async def _supervise(self, running: asyncio.Future[Any], seconds: float) -> CellFailure | None:
        """Wait for the cell. Interrupt it when its time is up, and kill it if memory runs over."""
        deadline = self._clock.seconds() + seconds
        timeout = None
        while not running.done():
            await asyncio.wait([running], timeout=_POLL_SECONDS)
            # Check even if the cell has just ended, or the next would be blamed for its memory.
            if self._memory_used() > self._memory_mib * 2**20:
                self._kill()
                return CellFailure(f"used over {self._memory_mib:,} MiB of memory", is_fatal=True)
            if self._clock.seconds() > deadline and not running.done():
                if timeout:
                    break
                timeout = CellFailure(f"timed out after {seconds:.3g} s (an endless loop?)", True)
                deadline += _INTERRUPT_GRACE_SECONDS
                await self._manager.interrupt_kernel()
        return timeout

    def _list_processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._process is not None:
                return [self._process, *self._process.children(recursive=True)]
        return []

    def _memory_used(self) -> int:
        if self._clock.seconds() > self._listed_at + 1:  # Finding children reads every process.
            self._process_tree, self._listed_at = self._list_processes(), self._clock.seconds()
        total = 0
        for process in self._process_tree:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _kill(self) -> None:
        self.alive = False
        # After a crash, only the earlier list has the orphaned children.
        for process in self._list_processes() + self._process_tree:
            with suppress(psutil.Error):
                process.kill()

    async def stop(self) -> None:
        self._kill()
        if self._client.kc is not None:
            self._client.kc.stop_channels()
        if self._manager.has_kernel:
            await self._manager.shutdown_kernel(now=True)


def _raise_cell_error(cell: Any, cell_index: int, execute_reply: dict[str, Any]) -> None:
    raise CellExecutionError.from_cell_and_msg(cell, execute_reply["content"])


class _ClientWithoutOutputs(NotebookClient):
    def output(self, *args: Any, **options: Any) -> None:
        """Discard the output."""
