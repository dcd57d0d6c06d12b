"""Draws the row view's array rows: as cells with their values, or as a raster if too long."""

from typing import Any

import numpy as np

from firstkernel.pictures import style
from firstkernel.pictures.activity import in_bounds
from firstkernel.pictures.broken_axis import BrokenAxis
from firstkernel.pictures.canvas import MARGIN, text_width
from firstkernel.pictures.labels import fit_value, value_text
from firstkernel.pictures.phases.bands import VARIABLE, ArrayUse, Band, BlockPhases
from firstkernel.pictures.phases.captions import LEFT
from firstkernel.pictures.phases.elision import Gap
from firstkernel.pictures.phases.row_layout import Strip
from firstkernel.pictures.trace_canvas import TraceCanvas

CELL_HEIGHT = 20
RASTER_HEIGHT = 11
INDEX_HEIGHT = 13
MAX_STACKED = 3


class RowPainter:
    """Draws rows of strips at the canvas's cursor, with their names and indices."""

    def __init__(self, canvas: TraceCanvas, phases: BlockPhases) -> None:
        self._canvas, self._phases = canvas, phases
        #: The index ranges and memory spaces that have been labeled, since each is labeled once.
        self._labeled: set[tuple] = set()

    def draw(self, band: Band, strips: list[Strip], following: Band | Gap | None = None) -> None:
        """Draw a band's input or output strips, and move the cursor below them.

        `following` comes after output strips. If it reads them, its faulty read is marked here.
        """
        if not strips:
            return
        canvas = self._canvas
        reading, side_by_side = strips[0].uses[0].kind == "read", len(strips) > 1
        last = following is None and not reading
        unlabeled = [
            strip
            for strip in strips
            if _index_range(strip) not in self._labeled or strip.uses[0].space == "global"
        ]
        height = CELL_HEIGHT if any(strip.is_labeled for strip in strips) else RASTER_HEIGHT
        if side_by_side and reading:
            self._write_names(strips)
        if unlabeled and reading:
            self._write_indexes(unlabeled)
        elif not (reading or last):
            self._write_corner_indexes(unlabeled)
        depth = min(MAX_STACKED, max(len(strip.uses) for strip in strips))
        for strip in strips:
            uses = strip.uses[:MAX_STACKED]
            for level, use in enumerate(uses, depth - len(uses) if reading else 0):
                y = canvas.y + level * (height + 2) + height / 2
                marks = self._cell_marks(band, following, strip, use)
                self._draw_cells(strip, use, marks, y, height)
                if not side_by_side:
                    self._write_name(use, y)
            if left_out := [use.name for use in strip.uses[MAX_STACKED:]]:
                canvas.add_note(f"Left out for room: {', '.join(left_out)}.")
        canvas.y += depth * (height + 2) - 2
        if last:
            self._write_indexes(unlabeled)
        if side_by_side and not reading:
            self._write_names(strips)

    def _cell_marks(
        self, band: Band, following: Band | Gap | None, strip: Strip, use: ArrayUse
    ) -> list[tuple[str, Any]]:
        """Return the mark and the value of each cell. The value is "" where it is not known."""
        phases, size = self._phases, use.shape[-1]
        inside = in_bounds(use.row[1], use.shape)
        row = use.contents[use.row[1]].tolist() if use.contents is not None and inside else None
        touched = dict(zip(use.positions.tolist(), use.values.tolist(), strict=True))
        strays = set(use.positions[use.stray].tolist())
        faulty = set(use.positions[phases.in_fault(band, use)].tolist())
        if isinstance(following, Band):
            for read in (read for read in following.inputs if read.row == use.row):
                faulty |= set(read.positions[phases.in_fault(following, read)].tolist())
        marks = []
        for position in strip.positions:
            mark = use.kind if position in touched else "untouched"
            value = touched.get(position, "") if use.kind != "atomic" else ""
            if position in strays or not 0 <= position < size:
                mark, value = "outside", ""
            elif row is not None and (mark != "read" or row[position] is not None):
                value = row[position]
            if value is None:
                mark, value = ("untouched", "") if use.space == VARIABLE else ("unwritten", None)
            if position in faulty:
                mark, value = "faulty", "✕" if value == "" else value
            marks.append((mark, value))
        return marks

    def _draw_cells(
        self, strip: Strip, use: ArrayUse, marks: list[tuple[str, Any]], y: float, height: float
    ) -> None:
        canvas, axis = self._canvas, strip.axis
        if not strip.is_labeled:
            kinds = np.array([[mark for mark, _ in marks]])
            canvas.draw_raster(kinds, axis.start, y - height / 2, axis.end - axis.start, height)
            cells = zip(strip.positions, marks, strict=True)
            written = {position: value for position, (mark, value) in cells if mark == "write"}
            self._write_raster_values(axis, written, y)
            return
        for position, (mark, value) in zip(strip.positions, marks, strict=True):
            label = fit_value(value, axis.pitch - 2)
            canvas.draw_mark(mark, axis[position], y, axis.pitch - 2, height, label, 12)
        beyond = [axis.start - 7] * (strip.positions[0] > 0)
        beyond += [axis.end + 7] * (strip.positions[-1] < use.shape[-1] - 1)
        canvas.draw_ellipses([*axis.breaks(strip.positions), *beyond], y, 12)

    def _write_raster_values(self, axis: BrokenAxis, values: dict[int, Any], y: float) -> None:
        """Write up to eight values beside their cells of a raster, such as the last of a sum."""
        if not 0 < len(values) <= 8:
            return
        xs, labels = [axis[position] for position in values], list(map(value_text, values.values()))
        if np.diff(xs).min(initial=99) < 60:
            xs, labels = xs[-1:], [", ".join(labels)]
        for x, label in zip(xs, labels, strict=True):
            if x + text_width(label, 9) + 6 < axis.end:
                self._canvas.text(x + 5, y, label, 9, align="left")
            elif len(values) == 1 or len(xs) > 1:
                self._canvas.text(x - 5, y, label, 9, align="right")

    def _write_name(self, use: ArrayUse, y: float) -> None:
        name, room = _row_name(use), LEFT - MARGIN - 14
        self._canvas.code_label(MARGIN, y, name, 13, room)
        width = text_width(name, 13, True, True) + 6
        space = "in each thread" if use.space == VARIABLE else use.space
        if (name, space) not in self._labeled and width + text_width(space, 10) < room:
            self._labeled.add((name, space))
            self._canvas.caption(MARGIN + width, y + 1, space, 10)

    def _write_names(self, strips: list[Strip]) -> None:
        for strip in strips:
            axis, names = strip.axis, ", ".join(map(_row_name, strip.uses[:MAX_STACKED]))
            room = axis.end - axis.start + 30
            x, y = (axis.start + axis.end) / 2, self._canvas.y + 8
            self._canvas.text(x, y, names, 12, bold=True, code=True, room=room)
        self._canvas.y += 16

    def _write_corner_indexes(self, strips: list[Strip]) -> None:
        """Write small indices above the cells' corners, the only free space between wires."""
        for strip in strips:
            self._labeled.add(_index_range(strip))
            for position in strip.positions if strip.axis.pitch > 26 else ():
                if text_width(str(position), 8) < strip.axis.pitch / 2 - 2:
                    x = strip.axis[position] - strip.axis.pitch / 2 + 1
                    self._canvas.caption(x, self._canvas.y - 5, str(position), 8)

    def _write_indexes(self, strips: list[Strip]) -> None:
        for strip in strips:
            self._labeled.add(_index_range(strip))
            write_indexes(self._canvas, strip.axis, self._canvas.y + INDEX_HEIGHT / 2)
        self._canvas.y += INDEX_HEIGHT * bool(strips)


def write_indexes(canvas: TraceCanvas, axis: BrokenAxis, y: float) -> None:
    """Write tick labels for as many positions as fit: the ends, then multiples of powers of two."""
    positions, taken = axis.positions, list[tuple[float, float]]()
    by_alignment = sorted(positions, key=lambda position: -(position & -position))[:80]
    for position in [positions[0], positions[-1], *by_alignment]:
        half = text_width(str(position), 9) / 2 + (2 if axis.pitch > 12 else 14)
        if all(abs(axis[position] - x) >= half + other for x, other in taken):
            taken.append((axis[position], half))
            canvas.text(axis[position], y, str(position), 9, style.MUTED)


def _index_range(strip: Strip) -> tuple[int, ...]:
    return len(strip.positions), *strip.positions[:1]


def _row_name(use: ArrayUse) -> str:
    name, leading = use.row
    return f"{name}[{', '.join(map(str, leading))}, :]" if leading else name
