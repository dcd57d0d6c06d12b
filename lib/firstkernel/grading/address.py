"""Where a Jupyter kernel listens."""

import os
import sys
import uuid
from pathlib import Path

#: The system's limit on a socket's name, less the suffix that Jupyter adds.
_LONGEST_SOCKET_PATH = 95


def kernel_address(scratch: Path) -> dict[str, str]:
    """Options for a KernelManager: socket files in `scratch`, where the system has them.

    Kernels that start at the same time can pick the same port on localhost.
    """
    path = scratch / uuid.uuid4().hex[:8]
    usable = sys.platform != "win32" and len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH
    return {"transport": "ipc", "ip": str(path)} if usable else {}
