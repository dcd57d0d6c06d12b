"""The course's pictures. Each function returns a `Picture`: a PNG with a description in words.

`picture`, `canvas`, `style` and `broken_axis` are the drawing kit. `trace` chooses how to draw a
launch: with `trace_1d`, `trace_2d` or `phases`. `replay` draws it one step at a time, and
`diagrams` holds the figures that explain a concept.
"""

from firstkernel.pictures.arrays import draw_arrays, draw_images
from firstkernel.pictures.diagrams.block_program import draw_layout, draw_program
from firstkernel.pictures.diagrams.compilers import draw_compilers, draw_nvcc
from firstkernel.pictures.diagrams.hardware import (
    draw_cpu_and_gpu,
    draw_memories,
    draw_multiprocessors,
)
from firstkernel.pictures.diagrams.host_program import draw_queue, draw_steps
from firstkernel.pictures.diagrams.lost_update import draw_lost_update
from firstkernel.pictures.grid import draw_grid
from firstkernel.pictures.mask import draw_mask
from firstkernel.pictures.phases import draw_phases
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.sliders import explore_launch
from firstkernel.pictures.timing_plots import plot_bars, plot_curves
from firstkernel.pictures.trace import draw_trace

__all__ = [
    "Picture",
    "draw_arrays",
    "draw_compilers",
    "draw_cpu_and_gpu",
    "draw_grid",
    "draw_images",
    "draw_layout",
    "draw_lost_update",
    "draw_mask",
    "draw_memories",
    "draw_multiprocessors",
    "draw_nvcc",
    "draw_phases",
    "draw_program",
    "draw_queue",
    "draw_steps",
    "draw_trace",
    "explore_launch",
    "plot_bars",
    "plot_curves",
]
