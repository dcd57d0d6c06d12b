"""Sliders that launch a kernel again and redraw what it did."""

from typing import Any

import numpy as np

from firstkernel import emulator
from firstkernel.blocks import ceil_div
from firstkernel.errors import KernelBugError
from firstkernel.limits import MAX_THREADS_PER_BLOCK, launch_shape
from firstkernel.pictures.controls import show_with_controls
from firstkernel.pictures.picture import Picture, in_notebook
from firstkernel.pictures.trace import draw_trace

SIZES = (*range(1, 33), 50, 100, 127, 128, 129, 250, 500, 1000, 1023, 1024, 1025, 2000, 4000)
LARGE_SIZES = (10_000, 100_000, 1_000_000)
BLOCK_SIZES = (1, 2, 4, 8, 16, 32, 64, 96, 128, 192, 256, 512, MAX_THREADS_PER_BLOCK)
SAVED_TEXT = "Run this cell to get sliders for n and for the threads in a block."


def explore_launch(kernel: Any, n: int = 1000, threads: int = 128) -> None:
    """Show sliders for the sizes of a launch of `kernel(out, a, b, n)`, above its picture.

    If the kernel is defined again under the same name, the sliders go on with the new one.
    """
    picture = _draw_launch(kernel, n, threads)
    if not in_notebook():
        picture.show()
        return
    import ipywidgets

    def slider(label: str, value: int, choices: tuple[int, ...]) -> Any:
        return ipywidgets.SelectionSlider(
            options=[(f"{choice:,}", choice) for choice in sorted({value, *choices})],
            value=value,
            description=label,
            continuous_update=False,
            layout={"width": "420px"},
        )

    size, block = slider("n", n, SIZES + LARGE_SIZES), slider("threads", threads, BLOCK_SIZES)
    show = show_with_controls(picture, [size, block], "sliders", SAVED_TEXT)

    # Look the kernel up by name at each redraw, unless that name is not bound to it now.
    function = getattr(kernel, "py_func", kernel)
    scope, name = function.__globals__, function.__name__
    if scope.get(name) is not kernel:
        scope = {}

    def redraw(_: Any) -> None:
        show(lambda: _draw_launch(scope.get(name, kernel), size.value, block.value))

    size.observe(redraw, "value")
    block.observe(redraw, "value")


def _draw_launch(kernel: Any, n: int, threads: int) -> Picture:
    """Launch the kernel on `n` elements and draw its trace, even if the kernel has a bug."""
    launch_shape(1, threads)
    if n < 1:
        raise ValueError(f"n is the number of elements, so it must be at least 1, not {n}.")
    a = np.arange(n, dtype=np.float32)
    try:
        trace = emulator.trace_launch(kernel, (ceil_div(n, threads), threads), (a * 0, a, a * 2, n))
    except KernelBugError as error:
        if error.trace is None or error.trace.fault is None:
            raise
        trace = error.trace
    return draw_trace(trace)
