"""A launch's arguments as a sample takes them: copied once at most, since they may be huge."""

from typing import Any

import numpy as np

from firstkernel.emulator import DeviceArray
from firstkernel.emulator.host import mirror
from firstkernel.emulator.runtime.memory import Buffer


def in_the_emulator(arguments: tuple) -> tuple:
    real = [each for each in arguments if mirror.is_on_real_gpu(each)]
    copies = dict(zip(map(id, real), mirror.mirror(real), strict=True))
    return tuple(copies[id(each)] if id(each) in copies else _in_place(each) for each in arguments)


def _in_place(thing: Any) -> Any:
    """A sample writes to private buffers, so a host array can stand for its own copy."""
    if type(thing) is not np.ndarray or not (thing.flags.forc and thing.size and thing.ndim):
        return thing
    buffer = Buffer(0, thing.itemsize, initialized=True)
    buffer.bytes = thing.ravel("K").view(np.uint8)
    return DeviceArray(buffer, thing)
