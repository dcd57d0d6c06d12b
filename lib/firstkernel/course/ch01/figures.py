"""Sketches of how blocks are dealt out, and of the host running ahead of the device."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

from firstkernel.emulator import counted
from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN, Canvas
from firstkernel.pictures.looks import BLOCK
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.style import DEVICE, HOST, tint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BLOCKS = 24
MOST_MULTIPROCESSORS = 12


def draw_multiprocessors(blocks: int = 8, cards: Sequence[int] = (2, 4)) -> Picture:
    """Sketch the same blocks dealt to cards with these numbers of multiprocessors."""
    if not (1 <= blocks <= MOST_BLOCKS and cards and min(cards) >= 1) or (
        sum(cards) > MOST_MULTIPROCESSORS
    ):
        raise ValueError(
            f"this sketch has room for 1 to {MOST_BLOCKS} blocks, and for 1 to "
            f"{MOST_MULTIPROCESSORS} multiprocessors on all the cards together."
        )
    rounds = [-(-blocks // count) for count in cards]

    def draw() -> "Figure":
        canvas = Canvas()
        canvas.title(
            f"The same {counted(blocks, 'block')}, dealt to whatever the card has",
            "A sketch: no order is promised, and a real multiprocessor holds several at once.",
        )
        left, pitch, top = 270, min(140, 556 / max(rounds)), 64
        for count in cards:
            canvas.box(MARGIN, top, 820, count * 32 + 12, **BLOCK)
            canvas.text(
                34, top + 6 + count * 16, f"A card\nwith {count}", 14, align="left", bold=True
            )
            for row in range(count):
                canvas.text(
                    left - 10, top + 22 + row * 32, f"multiprocessor {row}", 13, align="right"
                )
            shuffle = random.Random(count)
            order = sorted(range(blocks), key=lambda block: block + 4 * shuffle.random())
            for turn, block in enumerate(order):
                x, y = left + turn // count * pitch, top + 8 + turn % count * 32
                canvas.box(x, y, pitch - 4, 28, tint(DEVICE, 0.25), DEVICE, radius=5)
                canvas.text(x + pitch / 2 - 2, y + 14, f"{'block ' * (pitch > 70)}{block}", 13)
            top += count * 32 + 22
        canvas.arrow((left, top + 6), (826, top + 6))
        canvas.text(left - 10, top + 6, "time", 13, style.MUTED, align="right")
        return canvas.finish(top + 26)

    lines = [
        f"A card with {counted(count, 'multiprocessor')} runs "
        f"{counted(blocks, 'block')} in {counted(turns, 'round')}."
        for count, turns in zip(cards, rounds, strict=True)
    ]
    return Picture("\n".join(lines), draw)


def draw_queue() -> Picture:
    """Sketch a timeline: Python goes on while the kernel runs, until it synchronizes."""

    def draw() -> "Figure":
        canvas = Canvas(250)
        canvas.title("A launch returns at once, and the kernel runs later")
        for y, name in ((82, "host"), (172, "device")):
            canvas.text(MARGIN, y, name, 14, align="left", bold=True)
            canvas.line([(90, y), (840, y)], style.FAINT)
        spans = (
            (90, 90, 82, HOST, "launch"),
            (184, 190, 82, HOST, "Python goes on"),
            (378, 308, 82, None, "cuda.synchronize() waits"),
            (690, 150, 82, HOST, "the next line"),
            (210, 460, 172, DEVICE, "the kernel runs"),
        )
        for x, width, y, color, label in spans:
            fill = tint(color, 0.25) if color else style.PAPER
            canvas.box(x, y - 22, width, 44, fill, color or HOST, radius=6, dashed=not color)
            canvas.text(x + width / 2, y, label, 14)
        canvas.arrow((170, 106), (212, 148), style.INK)
        canvas.text(178, 130, "queued", 13, style.MUTED, align="right")
        canvas.arrow((666, 148), (688, 107), style.INK)
        canvas.text(688, 130, "finished", 13, style.MUTED, align="left")
        canvas.arrow((90, 224), (840, 224))
        canvas.text(MARGIN, 224, "time", 13, style.MUTED, align="left")
        return canvas.finish()

    return Picture(
        "A timeline. The host launches a kernel and goes on while the device runs it. "
        "Then cuda.synchronize() makes the host wait until the kernel has finished.",
        draw,
    )
