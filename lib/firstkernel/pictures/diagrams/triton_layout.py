"""A diagram of how Triton distributes a vector's lanes over threads and warps."""

from firstkernel.limits import WARP_SIZE
from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN, RIGHT, Canvas, canvas_picture
from firstkernel.pictures.diagrams.block_program import LIVE
from firstkernel.pictures.picture import Picture

WARP_COLORS = (style.BLUE, style.ORANGE, style.GREEN, style.PURPLE)


def draw_layout(block_size: int, size_per_thread: int, num_warps: int = 4) -> Picture:
    """Draw which thread holds which lane of a vector, in one of Triton's blocked layouts."""
    for number in (block_size, size_per_thread, num_warps):
        if not isinstance(number, int) or number < 1 or number & (number - 1):
            raise ValueError(f"Triton's sizes are powers of two, and {number!r} is not one.")
    per_warp = size_per_thread * WARP_SIZE
    threads = num_warps * WARP_SIZE
    if block_size < per_warp * num_warps:
        raise ValueError(
            f"{threads} threads with {size_per_thread} each cover more than {block_size} lanes, "
            "and the picture can't show lanes that several threads hold."
        )
    heading = f"{block_size:,} lanes on {threads} threads: {block_size // threads} for each thread"

    def draw(canvas: Canvas) -> float:
        canvas.title(heading, f"Each thread takes {size_per_thread} in a row, in turn.")
        scale = (RIGHT - MARGIN) / block_size
        for run in range(min(block_size // per_warp, 512)):
            x, width, warp = MARGIN + run * per_warp * scale, per_warp * scale, run % num_warps
            color = WARP_COLORS[warp % len(WARP_COLORS)]
            canvas.box(x, 82, width, 36, style.tint(color, 0.3), color)
            if width > 20:
                canvas.text(x + width / 2, 100, f"warp {warp}" if width > 55 else str(warp))
            if width > 45:
                canvas.text(x, 71, f"{run * per_warp}", 12, style.MUTED, align="left")
        count = max(16 // size_per_thread, 1)
        lanes = count * size_per_thread
        zoom = [(MARGIN, 118), (MARGIN + lanes * scale, 118), (RIGHT, 168), (MARGIN, 168)]
        canvas.polygon(zoom, style.PANEL)
        width = (RIGHT - MARGIN) / lanes
        for lane in range(lanes):
            canvas.box(MARGIN + lane * width + 1, 170, width - 2, 30, radius=3, **LIVE)
            canvas.text(MARGIN + (lane + 0.5) * width, 185, str(lane), code=True)
        for thread in range(count):
            left = MARGIN + thread * size_per_thread * width + 4
            right = left + size_per_thread * width - 8
            canvas.line([(left, 205), (left, 212), (right, 212), (right, 205)], style.INK)
            canvas.text((left + right) / 2, 227, f"thread {thread}", room=right - left + 8)
        return 250

    return canvas_picture(f"{heading}.", draw)
