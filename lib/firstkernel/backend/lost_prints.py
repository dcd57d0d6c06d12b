"""Stands in for a card's prints where they can't be collected, as may happen on Windows.

Each launch of a kernel that prints is first run in the emulator, on copies of its arguments.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock
from weakref import WeakKeyDictionary

import numpy as np

from firstkernel import backend, emulator
from firstkernel.emulator import (
    Log,
    configure,
    is_on_real_gpu,
    mirror,
    override_settings,
)
from firstkernel.errors import CudaError

_WHERE = (
    "[On this machine a GPU's print goes to the terminal that started Jupyter or Python, "
    "and can't be brought here.]"
)
#: Kept, so that a replay goes on seeing the globals of the first launch, as the card does.
_twins: WeakKeyDictionary[Any, emulator.Kernel] = WeakKeyDictionary()


@contextmanager
def replayed() -> Iterator[None]:
    """At the block's end, say where the card's text went, and show the emulator's."""
    launches = backend.numba_cuda("dispatcher")._LaunchConfiguration
    on_the_card, lines = launches.__call__, []

    def on_both(launch: Any, *args: Any) -> Any:
        replay = _replay(launch, args)
        result = on_the_card(launch, *args)
        lines.extend(replay)
        return result

    # In nested blocks, the outermost replays.
    outermost = on_the_card.__module__ != __name__
    try:
        with mock.patch.object(launches, "__call__", on_both if outermost else on_the_card):
            yield
    finally:
        if lines:
            print(_WHERE, *lines, sep="\n")


def _replay(launch: Any, args: tuple[Any, ...]) -> list[str]:
    function = launch.dispatcher.py_func
    try:
        twin = _twins.setdefault(launch.dispatcher, emulator.as_kernel(launch.dispatcher))
        if not twin.prepare(args)[0].prints:
            return []
        configuration = configure((launch.griddim, launch.blockdim, 0, launch.sharedmem))
        with override_settings(checked=False, log=Log()):
            printed = twin.run(configuration, _copies(args), {}).printed
    except CudaError as error:
        if "print" not in function.__code__.co_names:
            return []
        return [f"[The emulator can't replay {function.__name__}: {str(error).splitlines()[0]}]"]
    label = f"[The emulator's replay of {function.__name__}, not the GPU's own output:]"
    return [label, *printed] if printed else []


def _copies(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The replay must write to nothing that the card's launch will read."""
    mirrored = iter(mirror([each for each in args if is_on_real_gpu(each)]))

    def copy(thing: Any) -> Any:
        if isinstance(thing, tuple):
            return getattr(thing, "_make", tuple)(_copies(thing))
        if is_on_real_gpu(thing):
            return next(mirrored)
        return np.array(thing) if isinstance(thing, np.ndarray) else thing

    return tuple(map(copy, args))
