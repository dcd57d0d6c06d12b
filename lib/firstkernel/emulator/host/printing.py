"""Finds out what a real GPU's launch will print, by running it on copies of its arguments."""

from typing import Any

import numpy as np

from firstkernel.emulator import settings
from firstkernel.emulator.form import Print
from firstkernel.emulator.host import mirror
from firstkernel.emulator.host.kernel import Kernel
from firstkernel.emulator.host.launching import configure


def printed_lines(kernel: Kernel, config: tuple[Any, ...], args: tuple[Any, ...]) -> list[str]:
    """Return what `kernel[config](*args)` prints, with checks off. The arguments stay unchanged."""
    if not any(isinstance(node, Print) for node in kernel.prepare(args)[0].executable.kernel.nodes):
        return []
    with settings.override_settings(checked=False, log=settings.Log()):
        return kernel.run(configure(config), _copies(args), {}).printed


def _copies(args: tuple[Any, ...]) -> tuple[Any, ...]:
    mirrored = iter(mirror.mirror([arg for arg in args if mirror.is_on_real_gpu(arg)]))

    def copy(arg: Any) -> Any:
        if isinstance(arg, tuple):
            return getattr(arg, "_make", tuple)(_copies(arg))
        if mirror.is_on_real_gpu(arg):
            return next(mirrored)
        return np.array(arg) if isinstance(arg, np.ndarray) else arg

    return tuple(map(copy, args))
