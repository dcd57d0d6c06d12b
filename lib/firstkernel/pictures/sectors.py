"""Draws one warp's access to global memory over the 32-byte sectors that it transfers."""

import numpy as np

from firstkernel.emulator import ACCESS_VERBS, Traffic, WarpRequest, counted
from firstkernel.limits import SECTOR_BYTES, WARP_SIZE
from firstkernel.pictures import style
from firstkernel.pictures.canvas import CONTENT_WIDTH, MARGIN, BoxStyle, Canvas, canvas_picture
from firstkernel.pictures.picture import Picture

LANE_HEIGHT = 22
_LANES_TOP = 84
_SECTORS_TOP, _SECTOR_HEIGHT = 176, 30
_MAX_SECTOR_WIDTH = 192.0
_UNUSED: BoxStyle = {"fill": style.PAPER, "edge": style.FAINT, "hatch": "////", "weight": 0}


def request_location(traffic: Traffic, request: WarpRequest) -> str:
    return f"Warp {request.warp} of block {request.block:,}, on {traffic.site.quoted()}"


def draw_lanes(canvas: Canvas, request: WarpRequest, color: str, xs: np.ndarray, y: float) -> None:
    """Draw the warp's lanes in a row, with a wire from each active one to its x in `xs`, at y."""
    pitch, top = CONTENT_WIDTH / WARP_SIZE, _LANES_TOP
    canvas.text(MARGIN, top - 12, "the warp's threads, by lane", 12, style.MUTED, align="left")
    for lane in range(WARP_SIZE):
        active = lane in request.lanes
        fill, edge = (style.tint(color), color) if active else (style.PAPER, style.IDLE)
        left = MARGIN + lane * pitch
        canvas.box(left + 1, top, pitch - 2, LANE_HEIGHT, fill, edge, radius=4, dashed=not active)
        ink = style.INK if active else style.MUTED
        canvas.text(left + pitch / 2, top + LANE_HEIGHT / 2, str(lane), 11, ink)
    starts = MARGIN + (request.lanes + 0.5) * pitch
    ends = [((start, top + LANE_HEIGHT), (x, y)) for start, x in zip(starts, xs, strict=True)]
    canvas.wires(ends, color, 1)


def draw_sectors(traffic: Traffic) -> Picture:
    """Draw the most costly request of a global access."""
    request, itemsize = traffic.worst_request, traffic.dtype.itemsize
    assert request is not None
    elements = np.unique(request.addresses)
    sectors = np.unique(elements // SECTOR_BYTES)
    used, moved = len(elements) * itemsize, len(sectors) * SECTOR_BYTES
    heading = (
        f"One warp {ACCESS_VERBS[traffic.kind]} {traffic.array}: "
        f"{counted(len(sectors), 'sector')}, and {used:,} of the {moved:,} bytes are used"
    )
    location, color = request_location(traffic, request), style.ACCESS_COLORS[traffic.kind]

    def draw(canvas: Canvas) -> float:
        canvas.title(heading, location)
        skips = np.diff(sectors) > 1
        gap = 12 if len(sectors) <= 16 else 6
        width = min(_MAX_SECTOR_WIDTH, (CONTENT_WIDTH - gap * skips.sum()) / len(sectors))
        lefts = np.arange(len(sectors)) * width + np.append(0, np.cumsum(skips)) * gap
        lefts += MARGIN + (CONTENT_WIDTH - lefts[-1] - width) / 2
        scale, bottom = width / SECTOR_BYTES, _SECTORS_TOP + _SECTOR_HEIGHT

        def left_of(addresses: np.ndarray) -> np.ndarray:
            sector, within = np.divmod(addresses, SECTOR_BYTES)
            return lefts[np.searchsorted(sectors, sector)] + within * scale

        for left in lefts:
            canvas.box(left, _SECTORS_TOP, width, _SECTOR_HEIGHT, **_UNUSED)
        edge = style.PAPER if itemsize * scale > 6 else "none"
        for left in left_of(elements):
            canvas.box(left, _SECTORS_TOP, itemsize * scale, _SECTOR_HEIGHT, color, edge)
        label_step = int(np.ceil((10 + 7 * len(f"{sectors[-1] * SECTOR_BYTES:,}")) / width))
        for number, (left, sector) in enumerate(zip(lefts, sectors, strict=True)):
            canvas.box(left, _SECTORS_TOP, width, _SECTOR_HEIGHT, edge=style.INK)
            if number % label_step == 0 and number + label_step <= len(sectors):
                canvas.line([(left, bottom), (left, bottom + 5)])
                label = f"{sector * SECTOR_BYTES:,}"
                canvas.text(left, bottom + 13, label, 11, style.MUTED, align="left")
        tips = left_of(request.addresses) + itemsize * scale / 2
        draw_lanes(canvas, request, color, tips, _SECTORS_TOP)
        caption = f"Each box is a sector of {SECTOR_BYTES} bytes. The numbers count bytes."
        caption += " A gap stands for sectors that are left alone." * bool(skips.any())
        canvas.text(MARGIN, bottom + 38, caption, 12, style.MUTED, align="left")
        entries: list[tuple[str, BoxStyle]] = [
            ("used", {"fill": color}),
            ("moved too, and not used", _UNUSED | {"weight": 1}),
        ]
        return canvas.legend(bottom + 60, entries) + MARGIN

    return canvas_picture(f"{heading}.\n{location}", draw)
