"""Patches JupyterLite's kernel to behave like ipykernel. runtime.js runs it at start-up."""

import gc
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import course_interrupts
from js import JSON, BroadcastChannel
from pyodide_kernel.display import LiteDisplayPublisher, LiteStream

#: The page handles every output message, so a loop that prints without end would freeze it.
MAX_MESSAGES, MAX_CHARACTERS = 4000, 1_000_000
TRUNCATION_NOTICE = (
    "\n[The rest of this cell's output is not shown. If the cell doesn't end, press Stop.]\n"
)


class OutputLimit:
    """Patches the kernel's streams and display publisher to truncate a cell's output."""

    def __init__(self) -> None:
        self.reset()
        write, publish = LiteStream.write, LiteDisplayPublisher.publish

        def limited_write(stream: Any, text: str) -> int:
            if self._allows(len(text)):
                write(stream, text)
            return len(text)

        def limited_publish(*args: Any, **options: Any) -> None:
            if options.get("update") or self._allows(0):
                publish(*args, **options)

        self._write = write
        LiteStream.write, LiteDisplayPublisher.publish = limited_write, limited_publish

    def reset(self) -> None:
        self._messages, self._characters, self._truncated = 0, 0, False

    def _allows(self, characters: int) -> bool:
        self._messages += 1
        self._characters += characters
        if not self._truncated and (
            self._messages > MAX_MESSAGES or self._characters > MAX_CHARACTERS
        ):
            self._truncated = True
            self._write(sys.stderr, TRUNCATION_NOTICE)
        return not self._truncated


def adapt(shell: Any) -> None:
    """Add interrupts, the output limit and support for `raises-exception` to each cell's run.

    A widget's callback, such as a slider's, gets the first two.

    Keep this function's name: a browser may call it from an earlier release's cached runtime.js.
    """
    # Over plain http, Python can't see the files beside a notebook. The package has copies.
    sys.path.append(f"{site.getsitepackages()[0]}/firstkernel/notebooks")
    kernel, limit = shell.kernel, OutputLimit()
    run, comm_msg = kernel.run, kernel.comm_manager.comm_msg

    @contextmanager
    def stoppable() -> Iterator[None]:
        course_interrupts.watch(kernel.get_parent()["header"]["session"])
        try:
            yield
        finally:
            course_interrupts.unwatch()
            limit.reset()

    def run_callback(*message: Any) -> None:
        # An error that escaped would leave JupyterLite's kernel busy for good.
        with suppress(KeyboardInterrupt), stoppable():
            comm_msg(*message)

    async def run_cell(code: str) -> dict[str, Any]:
        request = kernel.get_parent()
        with stoppable():
            result = await run(code)
        if result["status"] == "error" and not request["content"].get("stop_on_error", True):
            # JupyterLite would end Run All here, although the cell is tagged `raises-exception`.
            print(*result["traceback"], sep="\n", file=sys.stderr)
            return {"status": "ok", "payload": result["payload"]}
        return result

    kernel.run, kernel.comm_manager.comm_msg = run_cell, run_callback
    _finish_start()


def _finish_start() -> None:
    """Import what every chapter needs, then restore the working folder and garbage collection."""
    BroadcastChannel.new("firstkernel").postMessage(JSON.parse('{"step": 3}'))
    sys.path[:] = filter(None, sys.path)  # IPython has put the working folder back
    try:
        for name in ("numpy", "matplotlib.figure", "matplotlib.backends.backend_agg"):
            import_module(name)
    finally:
        sys.path.insert(0, "")
        gc.enable()
