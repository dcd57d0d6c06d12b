"""Describes this machine's card, driver and versions, for a file of measurements."""

import datetime
import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from firstkernel import __version__
from firstkernel.backend import diagnosis
from firstkernel.device import device_info


def card() -> str:
    return device_info().name


def describe() -> dict[str, Any]:
    info = device_info()
    return {
        "card": info.name,
        "compute_capability": _dotted(info.compute_capability),
        "multiprocessors": info.multiprocessors,
        "memory_bytes": info.memory_bytes,
        "l2_cache_bytes": info.l2_cache_bytes,
        "driver": _driver_version(),
        "driver_cuda": _dotted(diagnosis.read_driver().cuda_version),
        "cpu": _cpu(),
        "system": platform.system(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "numba": _package_version("numba"),
        "numba_cuda": _package_version("numba-cuda"),
        "firstkernel": __version__,
        "date": datetime.date.today().isoformat(),
    }


def _dotted(numbers: tuple[int, ...] | None) -> str:
    return ".".join(map(str, numbers)) if numbers else "unknown"


def _package_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "unknown"


def _driver_version() -> str:
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        return subprocess.check_output(command, text=True, timeout=10).split()[0]
    except (OSError, subprocess.SubprocessError, IndexError):
        return "unknown"


def _cpu() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
