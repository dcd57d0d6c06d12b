"""The line that shows that a slow launch is alive. It is gone when the launch ends."""

import sys
import time
from typing import Any

from firstkernel.emulator.trace import Trace

_QUIET_SECONDS = 3.0
_SECONDS_BETWEEN_LINES = 0.5


class ProgressLine:
    def __init__(self, trace: Trace, wanted: bool) -> None:
        self._trace = trace
        self._due = time.monotonic() + _QUIET_SECONDS if wanted else float("inf")
        self._place: _Terminal | _Notebook | None = None

    def update(self, blocks_done: int, blocks_running: int, rounds: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due, total = time.monotonic() + _SECONDS_BETWEEN_LINES, self._trace.block_count
        blocks = f"{blocks_done:,} of {total:,} blocks done, {blocks_running:,} running"
        if blocks_running == total > 1:  # they advance together, and none is done before the end
            blocks = f"all {total:,} blocks running together"
        loops = f", {rounds:,} loop rounds so far" if rounds else ""
        if self._place is None:
            ipython = sys.modules.get("IPython")
            shell = ipython and ipython.get_ipython()
            self._place = _Notebook(shell) if hasattr(shell, "kernel") else _Terminal()
        self._place.show(f"Emulating {self._trace.kernel}: {blocks}{loops}. Interrupt to stop.")

    def remove(self) -> None:
        if self._place is not None:
            self._place.remove()


class _Terminal:
    def __init__(self) -> None:
        self._width = 0

    def show(self, line: str) -> None:
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)

    def remove(self) -> None:
        print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)


class _Notebook:
    """Printed text can't be taken back from a cell, and a display can be emptied."""

    def __init__(self, shell: Any) -> None:
        from IPython.display import DisplayHandle

        # nbval and nbclient say that nobody is there to type, so nobody is there to read either.
        request = shell.get_parent() if hasattr(shell, "get_parent") else {}
        self._attended = request.get("content", {}).get("allow_stdin", True)
        self._handle, self._shown = DisplayHandle(), False

    def show(self, line: str) -> None:
        if self._attended:
            publish = self._handle.update if self._shown else self._handle.display
            publish({"text/plain": line}, raw=True)
            self._shown = True

    def remove(self) -> None:
        if self._shown:
            self._handle.update({}, raw=True)
