"""A PNG with a description, which shows itself in a notebook."""

import base64
import html
import io
import struct
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from firstkernel.pictures import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image

#: Image pixels to a screen pixel, to stay sharp on a dense screen and on a projector.
SHARPNESS = 2
#: A picture of more screen pixels than this is marked, so that a slide can give it more room.
TALL = 500


class Picture:
    """A picture, drawn when first needed. Its description is its text form and its alt text."""

    _css = ""

    def __init__(self, description: str, draw: Callable[[], "Figure"]) -> None:
        self.description = description
        self._draw = draw

    @cached_property
    def png(self) -> bytes:
        import matplotlib.style
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from PIL import Image

        # The reader's own matplotlib settings, such as a dark style, must not leak in.
        with matplotlib.style.context("default"):
            figure = self._draw()
            figure.set_dpi(style.PIXELS_PER_INCH * SHARPNESS)
            pixels, size = FigureCanvasAgg(figure).print_to_buffer()
        image = Image.frombytes("RGBA", size, pixels).convert("RGB")
        file = io.BytesIO()
        _with_palette(image).save(file, "PNG")
        return file.getvalue()

    def save(self, path: str | Path) -> None:
        """Write the picture to a PNG file."""
        if Path(path).suffix.lower() != ".png":
            raise ValueError(f"a picture is saved as a PNG, so {str(path)!r} must end in .png.")
        Path(path).write_bytes(self.png)

    def show(self) -> None:
        """Show the picture from the middle of a cell. Outside a notebook, print its description."""
        if in_notebook():
            sys.modules["IPython.display"].display(self)
        else:
            print(self.description)

    def __repr__(self) -> str:
        return self.description

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        # JupyterLab ignores a PNG's alt text, so the picture also comes as an <img>.
        data = {
            "image/png": base64.b64encode(self.png).decode(),
            "text/html": self._css + self._img(),
            "text/plain": self.description,
        }
        return data, {"image/png": {"width": self._size_on_screen()[0], "alt": self.description}}

    def _img(self) -> str:
        width, height = self._size_on_screen()
        alt = html.escape(" ".join(self.description.split()))
        tall = ' class="tall"' if height > TALL else ""
        encoded = base64.b64encode(self.png).decode()
        return f'<img{tall} alt="{alt}" width="{width}" src="data:image/png;base64,{encoded}">'

    def _size_on_screen(self) -> list[int]:
        return [pixels // SHARPNESS for pixels in struct.unpack(">II", self.png[16:24])]


def in_notebook() -> bool:
    """Is this code run by a Jupyter kernel, which can show a picture?"""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _with_palette(image: "Image") -> "Image":
    """Keep 256 colors, which cuts the file to a third. A photograph keeps all of its own.

    Pillow's quantizers average their colors, which turns the paper and the pale fills one gray.
    """
    from PIL import Image

    census = image.getcolors(20_000)
    if census is None:
        return image
    weight = np.sqrt([count for count, _ in census])
    colors = np.array([color for _, color in census], np.int32).T
    error, nearest = np.full(len(census), 1 << 20), np.zeros(len(census), np.uint8)
    palette: list[int] = []
    for slot in range(min(256, len(census))):
        worst = colors[:, np.argmax(weight * error)]
        distance = ((colors - worst[:, None]) ** 2).sum(axis=0)
        nearest[distance < error] = slot
        error = np.minimum(error, distance)
        palette += worst.tolist()
    slots = np.zeros(1 << 24, np.uint8)
    slots[colors[0] | colors[1] << 8 | colors[2] << 16] = nearest
    packed = np.frombuffer(image.tobytes("raw", "RGBX"), "<u4") & 0xFFFFFF
    reduced = Image.frombytes("P", image.size, slots[packed].tobytes())
    reduced.putpalette(palette)
    return reduced
