"""Starts Jupyter kernels: for grading, for measuring and for recording."""

import os
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

#: Ends a cell that hangs. It is generous, since CI runners are slow and shared.
CELL_TIMEOUT_SECONDS = 300
CELL_FAILURES = (CellExecutionError, CellTimeoutError, DeadKernelError)
#: The system's limit on a socket's name, less the suffix that Jupyter adds.
_LONGEST_SOCKET_PATH = 95
#: As in JupyterLab, a cell may import the files beside its notebook, which -P alone would forbid.
_ADD_CWD_TO_PATH = "--IPKernelApp.exec_lines=__import__('sys').path.append('')"


def execute(notebook: NotebookNode, folder: Path, environment: Mapping[str, str]) -> None:
    """Run every cell, in `folder`, and leave the outputs in the notebook."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        client = NotebookClient(
            notebook,
            kernel_manager(Path(scratch), ["--IPKernelApp.log_level=ERROR", _ADD_CWD_TO_PATH]),
            timeout=CELL_TIMEOUT_SECONDS,
            record_timing=False,
            store_widget_state=False,
        )
        client.comm_open_handlers.clear()  # an Output widget would take outputs that nbval sees
        no_settings = {"IPYTHONDIR": str(Path(scratch, "ipython"))}
        client.execute(cwd=str(folder), env={**environment, **no_settings}, cleanup_kc=True)


def kernel_manager(scratch: Path, flags: Sequence[str], **options: Any) -> AsyncKernelManager:
    """Return a manager whose kernel runs this Python, which has the package, for any notebook."""
    # With -P, no file that a cell wrote can shadow a module when the kernel restarts.
    command = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}", *flags]

    class ThisPythonSpecManager(KernelSpecManager):
        def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
            return KernelSpec(argv=command, language="python")

    return AsyncKernelManager(
        kernel_spec_manager=ThisPythonSpecManager(),
        connection_file=str(scratch / "connection.json"),
        **kernel_address(scratch),
        **options,
    )


def kernel_address(scratch: Path) -> dict[str, str]:
    """Return a KernelManager's options for Unix sockets in `scratch`, where the system has them.

    With TCP, kernels that start at the same time can pick the same port.
    """
    path = scratch / uuid.uuid4().hex[:8]
    usable = sys.platform != "win32" and len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH
    return {"transport": "ipc", "ip": str(path)} if usable else {}
