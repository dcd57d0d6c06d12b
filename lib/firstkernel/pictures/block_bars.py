"""Draws blocks as horizontal bars, colored by the state of their threads from left to right."""

from itertools import groupby

from firstkernel.pictures import style
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.broken_axis import BrokenAxis, fit_slots, slot_count
from firstkernel.pictures.canvas import MARGIN, RIGHT, text_width
from firstkernel.pictures.trace_canvas import TraceCanvas

MAX_BARS = 40
_FILLS: dict[str, style.BoxStyle] = {
    "working": dict(fill=style.tint(style.GREEN, 0.35), edge=style.GREEN),
    "idle": dict(fill=style.PAPER, edge=style.MUTED, dashed=True),
    "stray": dict(fill=style.tint(style.FAULT, 0.15), edge=style.FAULT, hatch="////"),
    "unknown": dict(fill=style.MARKS["unknown"].box["fill"]),
}


def choose_blocks(activity: Activity, max_blocks: int, max_slots: int) -> set[int]:
    """Return all blocks if there are at most `max_blocks`, or else a selection.

    The selection takes `max_slots`, and favors the fault, the end of the work and the ends of the
    grid.
    """
    trace = activity.trace
    if trace.block_count <= max_blocks and len(activity.recorded_blocks) == trace.block_count:
        return set(range(trace.block_count))
    last = trace.block_count - 1
    notable_threads = activity.culprits + ([] if activity.boundary is None else [activity.boundary])
    wanted = [*(thread // trace.block_size for thread in notable_threads), 0, last]
    near = sorted(
        activity.recorded_blocks, key=lambda block: min(abs(block - other) for other in wanted)
    )
    return fit_slots(wanted + near, max_slots)


def draw_bar(
    canvas: TraceCanvas, block: int, x: float, y: float, width: float, height: float
) -> None:
    """Draw one block, with its threads from left to right."""
    size = canvas.trace.block_size
    states = map(canvas.activity.state, range(block * size, (block + 1) * size))
    runs = [(state, len(list(run))) for state, run in groupby(states)]
    for state, length in runs:
        box_style = _FILLS[state] if len(runs) < 16 else dict(fill=_FILLS[state]["fill"])
        canvas.box(x, y, width * length / size, height, **box_style)
        canvas.legend_marks.add(state)
        x += width * length / size


def draw_overview(canvas: TraceCanvas, left: float) -> None:
    """Draw the whole grid as one row of bars, with a pointer at each thread of the fault."""
    activity, size = canvas.activity, canvas.trace.block_size
    blocks = choose_blocks(activity, MAX_BARS, 9)
    axis = BrokenAxis(blocks, left, (RIGHT - left) / slot_count(blocks))
    y = canvas.y + 8
    canvas.text(MARGIN, y, "the grid", 13, align="left")
    widest = text_width(f"block {max(blocks)}", 11)
    for block in axis.positions:
        x, width = axis[block] - axis.pitch / 2 + 1.5, axis.pitch - 3
        draw_bar(canvas, block, x, y - 8, width, 16)
        label = f"block {block}" if widest < width else str(block)
        canvas.text(axis[block], y + 18, label, 11 if width > 20 else 9, style.MUTED)
        for thread in activity.culprits:
            if thread // size == block:
                tip = x + width * (thread % size + 0.5) / size
                canvas.polygon([(tip, y - 4), (tip - 6, y - 15), (tip + 6, y - 15)], style.FAULT)
    canvas.draw_ellipses(axis.breaks(), y, 16)
    canvas.y += 42
    canvas.line([(MARGIN, canvas.y - 3), (RIGHT, canvas.y - 3)], style.FAINT)
    canvas.y += 10
