"""The guard of a kernel as a mask: which threads it lets through."""

from typing import TYPE_CHECKING

from firstkernel.emulator import Trace, element
from firstkernel.pictures import style, words
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.canvas import MARGIN
from firstkernel.pictures.looks import BLOCK, Page
from firstkernel.pictures.overview import choose_blocks, draw_bar
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.ruler import Ruler
from firstkernel.pictures.trace import draw_trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEFT, RIGHT = 112, 690
ZOOMED_THREADS = 8


def draw_mask(trace: Trace) -> Picture:
    """Draw each block as a row of threads, with a close look at where the work ends."""
    activity = Activity(trace)
    if trace.dimensions > 1 or not trace.arrays:
        return draw_trace(trace)
    blocks = choose_blocks(activity, 8, 7)
    center = trace.thread_count - 1 if activity.edge is None else activity.edge
    block, offset = divmod(center, trace.block_size)
    first = max(0, min(offset - ZOOMED_THREADS // 2, trace.block_size - ZOOMED_THREADS))
    within = range(first, min(first + ZOOMED_THREADS, trace.block_size))
    zoomed = [center - offset + one for one in within]

    def draw() -> "Figure":
        page = Page(activity)
        rows = Ruler(blocks, page.y - 2, 21)
        top, step = rows.end + 24, (RIGHT - LEFT) / trace.block_size
        left, right = LEFT + within[0] * step, LEFT + (within[-1] + 1) * step
        mouth = [(right, rows[block] + 8), (left, rows[block] + 8)]
        page.polygon([*mouth, (LEFT, top), (style.WIDTH - MARGIN, top)], style.FAINT, 0.4)
        _draw_rows(page, rows)
        page.box(left, rows[block] - 9, right - left, 18, edge=style.INK, weight=2)
        _draw_zoom(page, zoomed, top)
        page.close()
        return page.finish()

    lines = [f"{words.launch(trace)}: {words.headcount(activity)}.", words.fault(activity)]
    lines += [f"Block {block}: {_tally(activity, block)}." for block in sorted(blocks)]
    lines.append(", ".join(f"i = {one} {activity.state(one)}" for one in zoomed) + ".")
    return Picture("\n".join(filter(None, lines)), draw)


def _tally(activity: Activity, block: int) -> str:
    size = activity.trace.block_size
    states = [activity.state(one) for one in range(block * size, (block + 1) * size)]
    labels = {"working": "working", "idle": "idle", "stray": "straying", "unknown": "not recorded"}
    return ", ".join(f"{states.count(one):,} {labels[one]}" for one in labels if one in states)


def _draw_rows(page: Page, rows: Ruler) -> None:
    size = page.activity.trace.block_size
    for block in rows.values:
        y = rows[block]
        page.text(MARGIN, y, f"block {block}", 12, align="left", room=LEFT - MARGIN - 4)
        draw_bar(page, block, LEFT, y - 8, RIGHT - LEFT, 16)
        if size <= 128:
            xs = [LEFT + (RIGHT - LEFT) * thread / size for thread in range(1, size)]
            page.lines([[(x, y - 7), (x, y + 7)] for x in xs], style.tint(style.MUTED, 0.6), 0.5)
        tally = _tally(page.activity, block)
        plain = tally == f"{size:,} working"
        color = style.MUTED if plain else style.INK
        page.text(RIGHT + 8, y, tally, 12, color, align="left", bold=not plain, room=154)
    for y in rows.folds(rows.values):
        page.text((LEFT + RIGHT) / 2, y, "⋮", 14, style.MUTED)


def _draw_zoom(page: Page, threads: list[int], top: float) -> None:
    width = style.WIDTH - MARGIN - LEFT
    pitch = width / len(threads)
    page.box(LEFT, top, width, 92, **BLOCK)
    for y, label in ((20, "index i"), (48, "mask"), (73, "writes")):
        page.text(MARGIN, top + y, label, 13, align="left")
    for number, thread in enumerate(threads):
        x, state = LEFT + (number + 0.5) * pitch, page.activity.state(thread)
        page.thread(thread, x, top + 20, min(pitch - 10, 76), 26, str(thread))
        verdict = {"idle": "False", "unknown": "?"}.get(state, "True")
        color = {"working": style.INK, "stray": style.FAULT}.get(state, style.MUTED)
        page.text(x, top + 48, verdict, 14, color, code=True, bold=verdict == "True")
        written = (
            element(array.name, index)
            for array in page.activity.footprints
            for index in array.index[(array.threads == thread) & (array.kinds != "read")]
        )
        page.text(x, top + 73, next(written, "nothing"), 13, color, code=True, room=pitch - 8)
    page.y = top + 92
