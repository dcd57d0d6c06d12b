"""Arrays shown as images, side by side."""

from typing import TYPE_CHECKING, Any

import numpy as np

from firstkernel.pictures import style
from firstkernel.pictures.arrays import to_numpy
from firstkernel.pictures.canvas import MARGIN, Canvas
from firstkernel.pictures.picture import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IMAGES = 6
TALLEST = 280
GAP = 16


def draw_images(**images: Any) -> Picture:
    """Show gray (height, width) or color (height, width, 3) arrays, each under its keyword.

    Black to white is 0 to 1, or 0 to 255 for uint8. A gray image that goes far beyond that is
    stretched to fit. NaN and infinity show in magenta.
    """
    if not 1 <= len(images) <= MOST_IMAGES:
        raise ValueError(f"name 1 to {MOST_IMAGES} images: draw_images(before=image, after=out).")
    arrays = {name: _checked(to_numpy(image, name), name) for name, image in images.items()}

    def draw() -> "Figure":
        canvas = Canvas()
        ratios = [max(0.5, min(4, one.shape[1] / one.shape[0])) for one in arrays.values()]
        room = style.WIDTH - 2 * MARGIN - GAP * (len(arrays) - 1)
        height, x = min(TALLEST, room / sum(ratios)), float(MARGIN)
        for (name, array), ratio in zip(arrays.items(), ratios, strict=True):
            width = height * ratio
            canvas.text(x, 22, name.replace("_", " "), 15, align="left", bold=True, room=width)
            canvas.pixels(x, 38, width, height, _colors(array))
            canvas.box(x, 38, width, height, edge=style.FAINT)
            canvas.text(x, height + 52, _caption(array), 11, style.MUTED, align="left", room=width)
            x += width + GAP
        return canvas.finish(height + 70)

    lines = [f"{name}: {_caption(array)}, {_mean(array)}." for name, array in arrays.items()]
    return Picture("\n".join(lines), draw)


def _checked(array: np.ndarray, name: str) -> np.ndarray:
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 3)
    if not shaped or not array.size or array.dtype.kind == "c":
        raise ValueError(
            f"{name} is a {array.dtype} array of shape {array.shape}, which is no image.\n"
            "Fix: pass real numbers in the shape (height, width), or (height, width, 3) for color."
        )
    return array


def _range(array: np.ndarray) -> tuple[float, float]:
    finite = array[np.isfinite(array)]
    white = 255 if array.dtype == np.uint8 or (array.ndim == 3 and array.dtype.kind in "iu") else 1
    if array.ndim == 3 or not finite.size:
        return 0, white
    low, high = float(finite.min()), float(finite.max())
    return (
        (0, white) if low >= -0.25 * white and high <= 1.25 * white else (min(low, 0), max(high, 0))
    )


def _colors(array: np.ndarray) -> np.ndarray:
    low, high = _range(array)
    levels = np.atleast_3d((array.astype(float) - low) / (high - low)) * np.ones(3)
    broken = ~np.isfinite(levels).all(axis=2)
    levels[broken] = (1, 0, 1)
    return (levels.clip(0, 1) * 255).round().astype(np.uint8)


def _caption(array: np.ndarray) -> str:
    low, high = _range(array)
    return f"{array.shape[1]} wide, {array.shape[0]} high, black {low:.3g}, white {high:.3g}"


def _mean(array: np.ndarray) -> str:
    finite = np.isfinite(array)
    if not finite.all():
        return f"{np.count_nonzero(~finite):,} of its values not finite"
    return f"mean {array.mean(dtype=float):.3g}"
