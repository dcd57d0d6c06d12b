"""Chapter 15's figures: a row before and after its softmax, and attention's sweep over tiles."""

import numpy as np
from numpy.typing import ArrayLike

from firstkernel.pictures import style
from firstkernel.pictures.canvas import Canvas
from firstkernel.pictures.picture import Picture

_MAX_BARS = 12
_TILES, _TILE, _BAR = 5, 40, 22


def draw_softmax(scores: ArrayLike, probabilities: ArrayLike) -> Picture:
    """Plot two short rows as bars, side by side. A value that is not finite has only a label."""
    before, after = np.array(scores, float), np.array(probabilities, float)
    if before.ndim != 1 or before.shape != after.shape or not 1 <= before.size <= _MAX_BARS:
        raise ValueError(
            f"can't draw arrays of shapes {before.shape} and {after.shape}.\n"
            f"Fix: give two rows of the same length, from 1 to {_MAX_BARS}."
        )
    labels = [f"{value:g}" for value in before], [f"{value:.2f}" for value in after]

    def draw() -> "style.Figure":
        figure, panels = style.plot("A row of scores, and its softmax", height=260, columns=2)
        sides = zip(panels, (before, after), labels, (style.READ, style.WRITE), strict=True)
        for (axes, row, texts, color), name in zip(sides, ("scores", "probabilities"), strict=True):
            bars = axes.bar(range(row.size), np.where(np.isfinite(row), row, 0), color=color)
            axes.bar_label(bars, texts, padding=3, fontsize=13, color=style.INK)
            axes.set_title(name, loc="left", fontsize=13, color=style.MUTED)
            axes.set(xticks=range(row.size), yticks=[])
            axes.margins(y=0.25)
        return figure

    return Picture(f"The scores {', '.join(labels[0])} become {', '.join(labels[1])}.", draw)


def draw_attention() -> Picture:
    """Draw one block's sweep through a matrix of scores that is never stored."""
    canvas = Canvas()
    canvas.title("One block's sweep", "Only the solid arrays are in global memory.")
    left, top, span = 330, 122, _TILES * _TILE
    row, tile_x = top + _TILE, left + 2 * _TILE
    canvas.box(left, top, span, span, edge=style.MUTED, dashed=True)
    canvas.box(left, row, tile_x - left, _TILE, style.PANEL, style.FAINT)
    canvas.text((left + tile_x) / 2, row + _TILE / 2, "forgotten", 12, style.MUTED)
    canvas.box(tile_x, row, _TILE, _TILE, style.tint(style.GREEN, 0.4), style.GREEN, weight=2)
    canvas.text(tile_x + _TILE / 2, row + _TILE / 2, "now", 12)
    canvas.arrow((tile_x + _TILE + 6, row + _TILE / 2), (left + span - 6, row + _TILE / 2))
    canvas.text(left + span / 2, top + 0.7 * span, "n by n scores,\nnever stored", 14)
    for name, y in (("k", top - 2 * _BAR - 14), ("v", top - _BAR - 10)):
        canvas.box(left, y, span, _BAR, style.tint(style.READ), style.READ)
        canvas.box(tile_x, y, _TILE, _BAR, style.READ)
        canvas.text(left + 14, y + _BAR / 2, name, code=True)
    canvas.text(left + span + 12, top - 34, "one tile is in shared memory", align="left")
    columns = (
        ("q", left - _BAR - 14, style.READ),
        ("out", left + span + 10, style.WRITE),
    )
    for name, x, color in columns:
        canvas.box(x, top, _BAR + 4, span, style.tint(color), color)
        canvas.box(x, row, _BAR + 4, _TILE, color)
        canvas.text(x + _BAR / 2 + 2, top + span - 14, name, 12, code=True)
    middle = row + _TILE / 2
    canvas.text(left - 48, middle, "the block's queries,\none for each thread", align="right")
    canvas.text(left + span + 48, middle, "mix / total,\nwritten at the end", align="left")
    return canvas.as_picture(
        "A block sweeps along its rows of the n by n scores, with one tile of keys and values at a "
        "time. It forgets each score, and writes its results at the end.",
        340,
    )
