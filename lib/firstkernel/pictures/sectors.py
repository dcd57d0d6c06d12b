"""One warp's access to global memory, laid over the 32-byte sectors that it moves."""

from typing import TYPE_CHECKING

import numpy as np

from firstkernel.emulator import VERBS, Traffic, WarpRequest, counted
from firstkernel.limits import SECTOR_BYTES, WARP_SIZE
from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN, Canvas, Look
from firstkernel.pictures.picture import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLORS = {"read": style.READ, "write": style.WRITE, "atomic": style.ATOMIC}
ROOM = style.WIDTH - 2 * MARGIN
LANE_HEIGHT = 22
_LANES_TOP = 84
_SECTORS_TOP, _SECTOR_HEIGHT = 176, 30
_WIDEST_SECTOR = 192.0
_UNUSED: Look = {"fill": style.PAPER, "edge": style.FAINT, "hatch": "////", "weight": 0}


def place_of(traffic: Traffic, request: WarpRequest) -> str:
    return f"Warp {request.warp} of block {request.block:,}, on {traffic.site.quoted()}"


def draw_lanes(canvas: Canvas, top: float, request: WarpRequest, color: str) -> np.ndarray:
    """A row of the warp's threads. Returns the middle of each active one."""
    pitch = ROOM / WARP_SIZE
    canvas.text(MARGIN, top - 12, "the warp's threads, by lane", 12, style.MUTED, align="left")
    for lane in range(WARP_SIZE):
        active = lane in request.lanes
        fill, edge = (style.tint(color), color) if active else (style.PAPER, style.IDLE)
        left = MARGIN + lane * pitch
        canvas.box(left + 1, top, pitch - 2, LANE_HEIGHT, fill, edge, radius=4, dashed=not active)
        ink = style.INK if active else style.MUTED
        canvas.text(left + pitch / 2, top + LANE_HEIGHT / 2, str(lane), 11, ink)
    return MARGIN + (request.lanes + 0.5) * pitch


def draw_sectors(traffic: Traffic) -> Picture:
    request, itemsize = traffic.worst_request, traffic.dtype.itemsize
    assert request is not None
    elements = np.unique(request.addresses)
    sectors = np.unique(elements // SECTOR_BYTES)
    used, moved = len(elements) * itemsize, len(sectors) * SECTOR_BYTES
    heading = (
        f"One warp {VERBS[traffic.kind]} {traffic.array}: {counted(len(sectors), 'sector')}, "
        f"and {used:,} of the {moved:,} bytes are used"
    )
    place, color = place_of(traffic, request), COLORS[traffic.kind]

    def draw() -> "Figure":
        canvas = Canvas()
        canvas.title(heading, place)
        middles = draw_lanes(canvas, _LANES_TOP, request, color)
        skips = np.diff(sectors) > 1
        gap = 12 if len(sectors) <= 16 else 6
        width = min(_WIDEST_SECTOR, (ROOM - gap * skips.sum()) / len(sectors))
        lefts = np.arange(len(sectors)) * width + np.append(0, np.cumsum(skips)) * gap
        lefts += MARGIN + (ROOM - lefts[-1] - width) / 2
        scale, bottom = width / SECTOR_BYTES, _SECTORS_TOP + _SECTOR_HEIGHT

        def left_of(addresses: np.ndarray) -> np.ndarray:
            sector, within = np.divmod(addresses, SECTOR_BYTES)
            return lefts[np.searchsorted(sectors, sector)] + within * scale

        for left in lefts:
            canvas.box(left, _SECTORS_TOP, width, _SECTOR_HEIGHT, **_UNUSED)
        edge = style.PAPER if itemsize * scale > 6 else "none"
        for left in left_of(elements):
            canvas.box(left, _SECTORS_TOP, itemsize * scale, _SECTOR_HEIGHT, color, edge)
        every = int(np.ceil((10 + 7 * len(f"{sectors[-1] * SECTOR_BYTES:,}")) / width))
        for number, (left, sector) in enumerate(zip(lefts, sectors, strict=True)):
            canvas.box(left, _SECTORS_TOP, width, _SECTOR_HEIGHT, edge=style.INK)
            if number % every == 0 and number + every <= len(sectors):
                canvas.line([(left, bottom), (left, bottom + 5)])
                label = f"{sector * SECTOR_BYTES:,}"
                canvas.text(left, bottom + 13, label, 11, style.MUTED, align="left")
        tips = left_of(request.addresses) + itemsize * scale / 2
        ends = [
            ((start, _LANES_TOP + LANE_HEIGHT), (tip, _SECTORS_TOP))
            for start, tip in zip(middles, tips, strict=True)
        ]
        canvas.wires(ends, color, 1)
        caption = f"Each box is a sector of {SECTOR_BYTES} bytes. The numbers count bytes."
        caption += " A gap stands for sectors that are left alone." * bool(skips.any())
        canvas.text(MARGIN, bottom + 38, caption, 12, style.MUTED, align="left")
        looks: list[tuple[str, Look]] = [
            ("used", {"fill": color}),
            ("moved too, and not used", _UNUSED | {"weight": 1}),
        ]
        return canvas.finish(canvas.legend(bottom + 60, looks) + MARGIN)

    return Picture(f"{heading}.\n{place}", draw)
