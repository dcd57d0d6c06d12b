"""Compares the PNGs of two runs of a cell, which nbval leaves out."""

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
    """All that must be as it was at the recording, for a picture to be the same to the pixel."""
    system = f"{platform.system()} {platform.machine()}, FreeType {ft2font.__freetype_version__}"
    return {"matplotlib": matplotlib.__version__, "system": system}


def take_pictures(outputs: list[NotebookNode]) -> list[Image.Image]:
    """Decode every PNG. Those inlined in HTML are cut out, so that the rest compares as text."""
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
    """How two pictures differ, or None if they show the same.

    Another renderer sets text a pixel or two apart, so its pictures are compared blurred.
    """
    size_slack, blur, share_allowed = (0.0, 1, 0.0) if same_renderer else (0.05, 6, 0.02)
    if any(abs(a - b) > size_slack * a for a, b in zip(recorded.size, live.size, strict=True)):
        return f"its size was {recorded.size} and is now {live.size}"
    before, after = (
        np.asarray(picture.resize(recorded.size).filter(ImageFilter.BoxBlur(blur)), dtype=int)
        for picture in (recorded, live)
    )
    changed = np.abs(before - after).max(axis=2) > 48
    if changed.mean() > share_allowed:
        return f"{changed.sum():,} of its {changed.size:,} pixels changed"
    return None
