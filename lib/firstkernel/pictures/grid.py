"""A grid, its blocks, their threads and their warps."""

from itertools import product
from typing import TYPE_CHECKING

from firstkernel.emulator import Trace, counted, point
from firstkernel.limits import WARP_SIZE, launch_shape
from firstkernel.pictures import style, words
from firstkernel.pictures.canvas import MARGIN, Canvas
from firstkernel.pictures.looks import BLOCK, LOOKS
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.ruler import Ruler, pick, slots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INNER = style.WIDTH - 2 * MARGIN - 24
THREAD = LOOKS["working"][1]
NO_THREAD = dict(edge=style.FAINT, radius=99, dashed=True)


def draw_grid(blocks: Trace | int | tuple[int, ...], threads: int | tuple[int, ...] = 1) -> Picture:
    """Draw the threads of a launch, given its trace or the two sizes in its brackets."""
    trace = blocks if isinstance(blocks, Trace) else Trace("kernel", *launch_shape(blocks, threads))
    summary = (
        f"a grid of {counted(trace.block_count, 'block')} of "
        f"{counted(trace.block_size, 'thread')}, {trace.thread_count:,} in all"
    )
    warps = -(-trace.block_size // WARP_SIZE)
    detail = "The number on a thread is its threadIdx.x, which starts again from 0 in every block."
    if trace.dimensions > 1:
        detail = "A thread's number counts through its block: x runs fastest, then y, then z."
    if warps > 1:
        detail = (
            f"Each block runs as {warps} warps of up to {WARP_SIZE} threads, one warp to a row."
        )
    heading = f"{words.launch(trace)}: {summary}"

    def draw() -> "Figure":
        canvas = Canvas()
        canvas.title(heading, detail)
        small = trace.block_size <= 8 and trace.thread_count <= 18 and trace.block_count <= 8
        bottom = _side_by_side(canvas, trace) if small else _stacked(canvas, trace, warps)
        canvas.box(MARGIN, 64, INNER + 24, bottom - 52, edge=style.MUTED, radius=10, weight=1.4)
        canvas.text(MARGIN + 12, 80, "grid", 14, align="left", bold=True)
        sizes = (point(trace, trace.grid), point(trace, trace.block))
        axis = ".x" * (trace.dimensions == 1)
        label = f"gridDim{axis} = {sizes[0]}   blockDim{axis} = {sizes[1]}"
        canvas.text(MARGIN + 12 + INNER, 80, label, 13, style.MUTED, align="right", code=True)
        return canvas.finish(bottom + 30)

    return Picture(f"{heading}.\n{detail}", draw)


def _block_index(trace: Trace, block: int) -> str:
    return point(trace, trace.locate(block * trace.block_size)[0])


def _side_by_side(canvas: Canvas, trace: Trace) -> float:
    width = (INNER + 10) / trace.block_count - 10
    pitch = min(90, (width - 10) / trace.block_size)
    size = min(46, pitch - 4)
    for block in range(trace.block_count):
        left = MARGIN + 12 + block * (width + 10)
        middle = left + width / 2
        canvas.box(left, 98, width, 104, **BLOCK)
        index = _block_index(trace, block)
        canvas.text(middle, 114, f"block {index}", 14, bold=True, room=width - 6)
        if trace.dimensions == 1:
            canvas.text(
                middle, 132, f"blockIdx.x = {index}", 12, style.MUTED, code=True, room=width - 4
            )
        for thread in range(trace.block_size):
            x = middle + (thread - (trace.block_size - 1) / 2) * pitch
            canvas.box(x - size / 2, 170 - size / 2, size, size, **THREAD)
            canvas.text(x, 170, str(thread), 16)
    return 202


def _ends(count: int, budget: int) -> set[int]:
    if count <= budget:
        return set(range(count))
    return pick([0, count - 1, *range(budget)], budget)


def _stacked(canvas: Canvas, trace: Trace, warps: int) -> float:
    blocks = _ends(trace.block_count, 6 if warps == 1 else 4 if warps == 2 else 3)
    shown_warps = _ends(warps, 8 if trace.block_count == 1 else 4)
    height = slots(shown_warps) * 23 + 8
    left = MARGIN + 12
    start = left + (128 if warps > 1 else 110)
    pitch = min(30, (left + INNER - 6 - start) / min(trace.block_size, WARP_SIZE))
    top: float = 98
    for block in sorted(blocks):
        if block and block - 1 not in blocks:
            canvas.text(left + 36, top + 6, "⋮", 14, style.MUTED)
            top += 20
        canvas.box(left, top, INNER, height, **BLOCK)
        label = f"block {_block_index(trace, block)}"
        if warps > 1 and len(label) > 8:
            label = label.replace(" ", "\n", 1)
        room = 66 if warps > 1 else 98
        canvas.text(left + 8, top + height / 2, label, 13, align="left", bold=True, room=room)
        rows = Ruler(shown_warps, top + 4, 23)
        for warp, lane in product(rows.values, range(WARP_SIZE)):
            thread, x = warp * WARP_SIZE + lane, start + (lane + 0.5) * pitch
            if thread < trace.block_size or warps > 1:
                look = THREAD if thread < trace.block_size else NO_THREAD
                canvas.box(x - pitch / 2 + 0.8, rows[warp] - 10, pitch - 1.6, 20, **look)
            if thread < trace.block_size and (thread < 1000 or lane % 2):
                canvas.text(x, rows[warp], str(thread), 11 if thread < 100 else 8)
        for warp in rows.values if warps > 1 else []:
            canvas.text(start - 5, rows[warp], f"warp {warp}", 11, style.MUTED, align="right")
        for y in rows.folds(rows.values):
            canvas.text(start - 24, y, "⋮", 12, style.MUTED)
        top += height + 6
    return top - 6
