"""Draws arrays as images, side by side."""

from typing import Any

import numpy as np

from firstkernel.pictures import style
from firstkernel.pictures.arrays import to_numpy
from firstkernel.pictures.canvas import CONTENT_WIDTH, MARGIN, Canvas, canvas_picture
from firstkernel.pictures.picture import Picture

MAX_IMAGES = 6
MAX_HEIGHT = 280
GAP = 16


def draw_images(**images: Any) -> Picture:
    """Show gray (height, width) or color (height, width, 3) arrays, each under its keyword.

    Black to white is 0 to 1, or 0 to 255 for uint8. A gray image that goes far beyond that is
    stretched to fit. NaN and infinity show in magenta.
    """
    if not 1 <= len(images) <= MAX_IMAGES:
        raise ValueError(f"name 1 to {MAX_IMAGES} images: draw_images(before=image, after=out).")
    arrays = {name: _require_image(to_numpy(image, name), name) for name, image in images.items()}

    def draw(canvas: Canvas) -> float:
        ratios = [max(0.5, min(4, image.shape[1] / image.shape[0])) for image in arrays.values()]
        room = CONTENT_WIDTH - GAP * (len(arrays) - 1)
        height, x = min(MAX_HEIGHT, room / sum(ratios)), float(MARGIN)
        for (name, array), ratio in zip(arrays.items(), ratios, strict=True):
            width = height * ratio
            canvas.text(x, 22, name.replace("_", " "), 15, align="left", bold=True, room=width)
            canvas.pixels(x, 38, width, height, _to_rgb(array))
            canvas.box(x, 38, width, height, edge=style.FAINT)
            canvas.text(x, height + 52, _caption(array), 11, style.MUTED, align="left", room=width)
            x += width + GAP
        return height + 70

    lines = [f"{name}: {_caption(array)}, {_mean_text(array)}." for name, array in arrays.items()]
    return canvas_picture("\n".join(lines), draw)


def _require_image(array: np.ndarray, name: str) -> np.ndarray:
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 3)
    if not shaped or not array.size or array.dtype.kind == "c":
        raise ValueError(
            f"{name} is a {array.dtype} array of shape {array.shape}, which is no image.\n"
            "Fix: pass real numbers in the shape (height, width), or (height, width, 3) for color."
        )
    return array


def _value_range(array: np.ndarray) -> tuple[float, float]:
    """Return the values that are drawn as black and as white."""
    finite = array[np.isfinite(array)]
    white = 255 if array.dtype == np.uint8 or (array.ndim == 3 and array.dtype.kind in "iu") else 1
    if array.ndim == 3 or not finite.size:
        return 0, white
    lowest, highest = float(finite.min()), float(finite.max())
    if lowest >= -0.25 * white and highest <= 1.25 * white:
        return 0, white
    return min(lowest, 0), max(highest, 0)


def _to_rgb(array: np.ndarray) -> np.ndarray:
    """Convert an image to 8-bit RGB, with magenta where it is not finite."""
    black, white = _value_range(array)
    levels = np.atleast_3d((array.astype(float) - black) / (white - black)) * np.ones(3)
    broken = ~np.isfinite(levels).all(axis=2)
    levels[broken] = (1, 0, 1)
    return (levels.clip(0, 1) * 255).round().astype(np.uint8)


def _caption(array: np.ndarray) -> str:
    black, white = _value_range(array)
    return f"{array.shape[1]} wide, {array.shape[0]} high, black {black:.3g}, white {white:.3g}"


def _mean_text(array: np.ndarray) -> str:
    finite = np.isfinite(array)
    if not finite.all():
        return f"{np.count_nonzero(~finite):,} of its values not finite"
    return f"mean {array.mean(dtype=float):.3g}"
