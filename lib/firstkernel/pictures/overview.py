"""The blocks of a launch as bars, each filled as far as its threads work."""

from itertools import groupby

from firstkernel.pictures import style
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.canvas import MARGIN, Look, text_width
from firstkernel.pictures.looks import LOOKS, Page
from firstkernel.pictures.ruler import Ruler, pick, slots

MOST_BARS = 40
_FILLS: dict[str, Look] = {
    "working": dict(fill=style.tint(style.GREEN, 0.35), edge=style.GREEN),
    "idle": dict(fill=style.PAPER, edge=style.MUTED, dashed=True),
    "stray": dict(fill=style.tint(style.FAULT, 0.15), edge=style.FAULT, hatch="////"),
    "unknown": dict(fill=LOOKS["unknown"][1]["fill"]),
}


def choose_blocks(activity: Activity, budget: int, folded_budget: int) -> set[int]:
    """Every block if they fit, else the ends of the grid and the places where something happens."""
    trace = activity.trace
    if trace.block_count <= budget and len(activity.recorded) == trace.block_count:
        return set(range(trace.block_count))
    last = trace.block_count - 1
    events = [*activity.culprits, *([] if activity.edge is None else [activity.edge])]
    wanted = [*(thread // trace.block_size for thread in events), 0, last]
    near = sorted(activity.recorded, key=lambda block: min(abs(block - one) for one in wanted))
    return pick(wanted + near, folded_budget)


def draw_bar(page: Page, block: int, x: float, y: float, width: float, height: float) -> None:
    """Draw one block, with its threads from left to right."""
    size = page.activity.trace.block_size
    states = map(page.activity.state, range(block * size, (block + 1) * size))
    runs = [(state, len(list(run))) for state, run in groupby(states)]
    for state, length in runs:
        look = _FILLS[state] if len(runs) < 16 else dict(fill=_FILLS[state]["fill"])
        page.box(x, y, width * length / size, height, **look)
        page.explain(state)
        x += width * length / size


def draw_overview(page: Page, left: float) -> None:
    """Draw the whole grid in one row."""
    activity, size = page.activity, page.activity.trace.block_size
    blocks = choose_blocks(activity, MOST_BARS, 9)
    ruler = Ruler(blocks, left, (style.WIDTH - MARGIN - left) / slots(blocks))
    y = page.y + 8
    page.text(MARGIN, y, "the grid", 13, align="left")
    widest = text_width(f"block {max(blocks)}", 11)
    for block in ruler.values:
        x, width = ruler[block] - ruler.pitch / 2 + 1.5, ruler.pitch - 3
        draw_bar(page, block, x, y - 8, width, 16)
        label = f"block {block}" if widest < width else str(block)
        page.text(ruler[block], y + 18, label, 11 if width > 20 else 9, style.MUTED)
        for thread in activity.culprits:
            if thread // size == block:
                tip = x + width * (thread % size + 0.5) / size
                page.polygon([(tip, y - 4), (tip - 6, y - 15), (tip + 6, y - 15)], style.FAULT)
    for x in ruler.folds(blocks):
        page.text(x, y, "⋯", 16, style.MUTED)
    page.y += 42
    page.line([(MARGIN, page.y - 3), (style.WIDTH - MARGIN, page.y - 3)], style.FAINT)
    page.y += 10
