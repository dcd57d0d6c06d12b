"""Captures the marks and wires that a picture draws, without rendering it."""

import pytest

from firstkernel.pictures import style
from firstkernel.pictures.trace_canvas import TraceCanvas


def drawn(picture):
    """Return the (kind, label, x, y) of each thread and element, and the ends of each wire."""
    marks, wires = [], []

    def mark(canvas, kind, x, y, width, height, label="", size=0):
        assert x - width / 2 >= 0 and x + width / 2 <= style.WIDTH
        marks.append((kind, label, x, y))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TraceCanvas, "draw_mark", mark)
        for method in ("wires", "lines"):
            patch.setattr(TraceCanvas, method, lambda canvas, ends, *stroke: wires.extend(ends))
        picture._draw()
    return marks, wires


def labels(picture, kind):
    return [label for drawn_kind, label, _, _ in drawn(picture)[0] if drawn_kind == kind]
