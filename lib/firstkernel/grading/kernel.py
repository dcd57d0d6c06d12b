"""Runs a submission's Jupyter kernel in a scratch folder, within limits on time and memory."""

import logging
import math
import os
import queue
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.asynchronous import AsyncKernelClient

from firstkernel.judging.clock import AwakeClock
from firstkernel.notebook.jupyter import kernel_manager

_FLAGS = [
    "--IPKernelApp.capture_fd_output=False",
    "--InteractiveShell.xmode=Minimal",
    "--HistoryManager.hist_file=:memory:",
]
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
        self._client: AsyncKernelClient | None = None
        self._process: psutil.Process | None = None
        self._process_tree: list[psutil.Process] = []
        self._listed_at = -math.inf
        self.alive = False

    async def start(self, seconds: float) -> None:
        for folder in ("work", "temp"):
            (self._scratch / folder).mkdir(exist_ok=True)
        await self._manager.start_kernel(
            cwd=str(self._scratch / "work"),
            env=self._environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._process = psutil.Process(self._manager.provisioner.pid)  # type: ignore[union-attr]
        self._client = self._manager.client()
        # Only replies are read. Outputs go to the iopub channel, which nobody listens to.
        self._client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        self._client.kernel_info()
        deadline = self._clock.seconds() + seconds
        while await self._poll() is None:
            if not self.alive:
                raise RuntimeError("it ended before it gave an answer")
            if self._clock.seconds() > deadline:
                raise RuntimeError(f"it gave no answer in {seconds:g} s")

    def _environment(self) -> dict[str, str]:
        return {
            **{name: text for name, text in os.environ.items() if _INHERITED.fullmatch(name)},
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "IPYTHONDIR"), str(self._scratch / "temp")),
            **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
            "FIRSTKERNEL_BACKEND": "emulator",
            "MPLBACKEND": "agg",
        }

    async def run(self, source: str, seconds: float) -> CellFailure | None:
        """Run one cell. Interrupt it when its time is up, and kill it if memory runs over.

        Afterwards, `alive` says whether there is a kernel for the next.
        """
        assert self._client is not None
        # With `stop_on_error`, ipykernel may abort a request that follows a failure.
        self._client.execute(source, allow_stdin=False, stop_on_error=False)
        deadline = self._clock.seconds() + seconds
        timeout = None
        while True:
            reply = await self._poll()
            # Check even if the cell has just ended, or the next would be blamed for its memory.
            if self._memory_used() > self._memory_mib * 2**20:
                self._kill()
                return CellFailure(f"used over {self._memory_mib:,} MiB of memory", is_fatal=True)
            if reply is not None:
                return timeout or _failure_in(reply)
            if not self.alive:
                return timeout or CellFailure("crashed Python", is_fatal=True)
            if self._clock.seconds() > deadline:
                if timeout:  # It has ignored the interrupt.
                    self._kill()
                    return timeout
                timeout = CellFailure(f"timed out after {seconds:.3g} s (an endless loop?)", True)
                deadline += _INTERRUPT_GRACE_SECONDS
                await self._manager.interrupt_kernel()

    async def _poll(self) -> dict[str, Any] | None:
        """Wait briefly for the reply to the last request, and update `alive`."""
        assert self._client is not None
        try:
            return (await self._client.get_shell_msg(timeout=_POLL_SECONDS))["content"]
        except queue.Empty:
            return None
        finally:
            self.alive = await self._manager.is_alive()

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
        if self._client is not None:
            self._client.stop_channels()
        if self._manager.has_kernel:
            await self._manager.shutdown_kernel(now=True)


def _failure_in(reply: dict[str, Any]) -> CellFailure | None:
    """Describe the exception in an `execute_reply`, if there is one."""
    if reply["status"] != "error":
        return None
    if reply["ename"] == "StdinNotImplementedError":
        return CellFailure("asked for input(), and nobody is there to type")
    # A syntax error names the cell as IPython does, by a numbered file.
    message = re.sub(r"\(\d+\.py, line", "(line", reply["evalue"][:2000])
    return CellFailure(f"raised {reply['ename']}: {message}".rstrip(": "))
