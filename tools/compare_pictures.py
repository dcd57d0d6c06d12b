"""Compares a cell's saved PNGs with those of a new run. nbval ignores images."""

import base64
import io
import platform
import re

import matplotlib
import numpy as np
from matplotlib import ft2font
from nbformat import NotebookNode
from PIL import Image, ImageFilter

_INLINE_PNG = re.compile(r"data:image/png;base64,([A-Za-z0-9+/=]+)")


def renderer() -> dict[str, str]:
    """Return the versions that must match the recording's for an exact comparison of pixels."""
    system = f"{platform.system()} {platform.machine()}, FreeType {ft2font.__freetype_version__}"
    return {"matplotlib": matplotlib.__version__, "system": system}


def extract_pictures(outputs: list[NotebookNode]) -> list[Image.Image]:
    """Decode every PNG, and remove those inlined in HTML so that the HTML compares as text."""
    encoded = []
    for output in outputs:
        data = output.get("data", {})
        if "image/png" in data:
            encoded.append(data["image/png"])
        if "text/html" in data:
            inlined = _INLINE_PNG.findall(data["text/html"])
            encoded += [text for text in inlined if text != data.get("image/png")]
            data["text/html"] = _INLINE_PNG.sub("PICTURE", data["text/html"])
    return [Image.open(io.BytesIO(base64.b64decode(text))).convert("RGB") for text in encoded]


def is_blank(picture: Image.Image) -> bool:
    return picture.getcolors(maxcolors=1) is not None


def difference(recorded: Image.Image, live: Image.Image, *, same_renderer: bool) -> str | None:
    """Describe how two pictures differ, or return None if they match.

    Another renderer shifts text by a pixel or two, so its pictures are blurred first.
    """
    size_tolerance, blur, max_changed = (0.0, 1, 0.0) if same_renderer else (0.05, 6, 0.02)
    if any(abs(a - b) > size_tolerance * a for a, b in zip(recorded.size, live.size, strict=True)):
        return f"its size was {recorded.size} and is now {live.size}"
    before, after = (
        np.asarray(picture.resize(recorded.size).filter(ImageFilter.BoxBlur(blur)), dtype=int)
        for picture in (recorded, live)
    )
    changed = np.abs(before - after).max(axis=2) > 48
    if changed.mean() > max_changed:
        return f"{changed.sum():,} of its {changed.size:,} pixels changed"
    return None
