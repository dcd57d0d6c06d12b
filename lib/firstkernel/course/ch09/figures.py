"""Chapter 9's plot of a signal beside its blur, and its test image."""

import numpy as np

from firstkernel.pictures import style
from firstkernel.pictures.picture import Picture


def draw_signals(before: np.ndarray, after: np.ndarray) -> Picture:
    """Plot a signal as dots, under a line for its blur."""
    before, after = np.array(before), np.array(after)

    def draw() -> "style.Figure":
        figure, (axes,) = style.plot("A noisy signal, and its blur", "index", height=260)
        axes.plot(before, ".", color=style.SKY, markersize=4, label="before")
        axes.plot(after, color=style.INK, linewidth=2, label="after")
        figure.legend(loc="outside right center", frameon=False, fontsize=13)
        return figure

    return Picture(f"A signal of {before.size:,} elements as dots, and its blur as a line.", draw)


def speckled_rings(height: int, width: int) -> np.ndarray:
    """Return a float32 image of noisy rings, from 0 to 1. The noise has a fixed seed."""
    y, x = np.indices((height, width))
    rings = 0.5 + 0.3 * np.cos(np.hypot(y - height / 2, x - width / 2) / 4)
    noise = np.random.default_rng(0).normal(0, 0.2, rings.shape)
    return np.clip(rings + noise, 0, 1).astype(np.float32)
