"""One Jupyter kernel in a scratch folder, run by nbclient and kept within its limits."""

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
#: All that a student's code gets of the teacher's environment, which may hold passwords and
#: tokens: what Python needs to start and to find its packages, its caches and the locale.
_INHERITED = re.compile(
    r"PATH|HOME|LANG|LANGUAGE|LC_(ALL|CTYPE|COLLATE|MESSAGES|NUMERIC|TIME)|TZ"
    r"|PYTHON(HOME|PATH|USERBASE|NOUSERSITE|UTF8|DONTWRITEBYTECODE|PYCACHEPREFIX)"
    r"|VIRTUAL_ENV|CONDA_PREFIX|(DY)?LD_LIBRARY_PATH|CUDA_(HOME|PATH)|MPLCONFIGDIR|XDG_CACHE_HOME"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA|PROGRAMDATA"
)
_POLL_SECONDS = 0.1
_SECONDS_TO_OBEY_INTERRUPT = 3
_QUIET = logging.Logger(__name__, logging.CRITICAL)  # What goes wrong is told in the grade.


@dataclass(frozen=True)
class Failure:
    """How a cell went wrong, worded to follow "cell 7"."""

    what: str
    #: True if it must not be run again: it hung, or took the kernel with it.
    harmful: bool = False


class Kernel:
    def __init__(self, scratch: Path, memory_mib: int, clock: AwakeClock) -> None:
        self._scratch, self._clock = scratch, clock
        self._memory_mib = memory_mib
        self._manager = kernel_manager(scratch, _FLAGS, log=_QUIET)
        notebook = new_notebook(cells=[new_code_cell()])
        self._client = _Client(notebook, km=self._manager, log=_QUIET, store_widget_state=False)
        self._client.startup_timeout = sys.maxsize  # Its clock would run on through a pause.
        # Else a request that closely follows a failure may be dropped, and would pass for run.
        self._client.allow_errors, self._client.on_cell_error = True, _raise
        self._process: psutil.Process | None = None
        self._family: list[psutil.Process] = []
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

    async def run(self, source: str, seconds: float) -> Failure | None:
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
            return stopped or Failure("crashed Python", harmful=True)
        if stopped or error is None:
            return stopped
        if not isinstance(error, CellExecutionError):
            raise error
        if error.ename == "StdinNotImplementedError":
            return Failure("asked for input(), and nobody is there to type")
        said = re.sub(r"\(\d+\.py, line", "(line", error.evalue[:2000])  # A made-up file name.
        return Failure(f"raised {error.ename}: {said}".rstrip(": "))

    async def _supervise(self, running: asyncio.Future[Any], seconds: float) -> Failure | None:
        deadline = self._clock.seconds() + seconds
        overdue = None
        while not running.done():
            await asyncio.wait([running], timeout=_POLL_SECONDS)
            # Also when the cell has just ended, or the next would be blamed for what it holds.
            if self._memory_used() > self._memory_mib * 2**20:
                self._kill()
                return Failure(f"used over {self._memory_mib:,} MiB of memory", harmful=True)
            if self._clock.seconds() > deadline and not running.done():
                if overdue:
                    break
                overdue = Failure(f"timed out after {seconds:.3g} s (an endless loop?)", True)
                deadline += _SECONDS_TO_OBEY_INTERRUPT
                await self._manager.interrupt_kernel()
        return overdue

    def _processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._process is not None:
                return [self._process, *self._process.children(recursive=True)]
        return []

    def _memory_used(self) -> int:
        if self._clock.seconds() > self._listed_at + 1:  # Finding children reads every process.
            self._family, self._listed_at = self._processes(), self._clock.seconds()
        total = 0
        for process in self._family:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _kill(self) -> None:
        self.alive = False
        for process in self._processes() + self._family:  # A crash may have left orphans.
            with suppress(psutil.Error):
                process.kill()

    async def stop(self) -> None:
        self._kill()
        if self._client.kc is not None:
            self._client.kc.stop_channels()
        if self._manager.has_kernel:
            await self._manager.shutdown_kernel(now=True)


def _raise(cell: Any, cell_index: int, execute_reply: dict[str, Any]) -> None:
    raise CellExecutionError.from_cell_and_msg(cell, execute_reply["content"])


class _Client(NotebookClient):
    def output(self, *args: Any, **options: Any) -> None:
        """Keep no output."""
