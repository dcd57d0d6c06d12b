"""Draws one warp's request: over global memory's sectors, or over shared memory's banks."""

from collections import Counter

import numpy as np

from firstkernel.emulator import ACCESS_VERBS, Traffic, WarpRequest, counted
from firstkernel.limits import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE
from firstkernel.pictures import style
from firstkernel.pictures.canvas import CONTENT_WIDTH, MARGIN, Canvas
from firstkernel.pictures.picture import Picture

_LANE_HEIGHT = 22
_LANES_TOP = 84
_SECTORS_TOP, _SECTOR_HEIGHT = 176, 30
_MAX_SECTOR_WIDTH = 192.0
_BANKS_TOP, _MAX_ROWS_HEIGHT = 166, 360
_UNUSED: style.BoxStyle = {"fill": style.PAPER, "edge": style.FAINT, "hatch": "////", "weight": 0}


def _write_title(canvas: Canvas, traffic: Traffic, request: WarpRequest, cost: str) -> str:
    """Title the picture with the request, its cost and its place. Return that as a description."""
    heading = f"One warp {ACCESS_VERBS[traffic.kind]} {traffic.array}: {cost}"
    location = f"Warp {request.warp} of block {request.block:,}, on {traffic.site.quoted()}"
    canvas.title(heading, location)
    return f"{heading}.\n{location}"


def _draw_lanes(canvas: Canvas, request: WarpRequest, color: str, xs: np.ndarray, y: float) -> None:
    """Draw the warp's lanes in a row, with a wire from each active one to its x in `xs`, at y."""
    pitch, top = CONTENT_WIDTH / WARP_SIZE, _LANES_TOP
    canvas.caption(MARGIN, top - 12, "the warp's threads, by lane", 12)
    for lane in range(WARP_SIZE):
        active = lane in request.lanes
        fill, edge = (style.tint(color), color) if active else (style.PAPER, style.IDLE)
        left = MARGIN + lane * pitch
        canvas.box(left + 1, top, pitch - 2, _LANE_HEIGHT, fill, edge, radius=4, dashed=not active)
        ink = style.INK if active else style.MUTED
        canvas.text(left + pitch / 2, top + _LANE_HEIGHT / 2, str(lane), 11, ink)
    starts = MARGIN + (request.lanes + 0.5) * pitch
    ends = [((start, top + _LANE_HEIGHT), (x, y)) for start, x in zip(starts, xs, strict=True)]
    canvas.wires(ends, color, 1)


def draw_sectors(traffic: Traffic) -> Picture:
    """Draw the most costly request of a global access."""
    request, itemsize = traffic.worst_request, traffic.dtype.itemsize
    assert request is not None
    elements = np.unique(request.addresses)
    sectors = np.unique(elements // SECTOR_BYTES)
    used, moved = len(elements) * itemsize, len(sectors) * SECTOR_BYTES
    cost = f"{counted(len(sectors), 'sector')}, and {used:,} of the {moved:,} bytes are used"
    canvas, color = Canvas(), style.ACCESS_COLORS[traffic.kind]
    description = _write_title(canvas, traffic, request, cost)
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
            canvas.caption(left, bottom + 13, label, 11)
    tips = left_of(request.addresses) + itemsize * scale / 2
    _draw_lanes(canvas, request, color, tips, _SECTORS_TOP)
    caption = f"Each box is a sector of {SECTOR_BYTES} bytes. The numbers count bytes."
    caption += " A gap stands for sectors that are left alone." * bool(skips.any())
    canvas.caption(MARGIN, bottom + 38, caption, 12)
    in_use: style.BoxStyle = {"fill": color}
    entries = [("used", in_use), ("moved too, and not used", _UNUSED | {"weight": 1})]
    return canvas.as_picture(description, bottom + 80, (bottom + 60, entries))


def wavefronts(request: WarpRequest, broadcast: bool = True) -> dict[tuple[int, int], list[int]]:
    """Map each (wavefront, bank) to the lanes that it serves.

    A wide element counts under its first bank. With `broadcast`, lanes that access the same word
    are served together.
    """
    cells: dict[tuple[int, int], list[int]] = {}
    phases = request.lanes // request.phase_width
    for phase in sorted(set(phases.tolist())):
        first = max((row + 1 for row, _ in cells), default=0)
        rows: dict[int, int] = {}
        taken: Counter[int] = Counter()
        own = phases == phase
        for lane, address in zip(request.lanes[own], request.addresses[own], strict=True):
            word = int(address) // BANK_BYTES
            if word not in rows or not broadcast:
                rows[word] = first + taken[word % BANKS]
                taken[word % BANKS] += 1
            cells.setdefault((rows[word], word % BANKS), []).append(int(lane))
    return cells


def draw_banks(traffic: Traffic) -> Picture:
    """Draw the most costly request of a shared access."""
    request, itemsize = traffic.worst_request, traffic.dtype.itemsize
    assert request is not None
    extra = request.cost - request.ideal_cost
    conflicts = counted(extra, "bank conflict") if extra else "no bank conflicts"
    cost = f"{counted(request.cost, 'wavefront')}, and {conflicts}"
    canvas, color = Canvas(), style.ACCESS_COLORS[traffic.kind]
    description = _write_title(canvas, traffic, request, cost)
    pitch = CONTENT_WIDTH / BANKS
    cells = wavefronts(request, broadcast=traffic.kind != "atomic")
    span = max(1, itemsize // BANK_BYTES)
    rows = 1 + max(row for row, _ in cells)
    height, top = min(_LANE_HEIGHT, _MAX_ROWS_HEIGHT / rows), _BANKS_TOP + _LANE_HEIGHT
    for bank in range(BANKS):
        left = MARGIN + bank * pitch
        canvas.box(left + 1, _BANKS_TOP, pitch - 2, _LANE_HEIGHT + rows * height, style.PANEL)
        canvas.text(left + pitch / 2, _BANKS_TOP + _LANE_HEIGHT / 2, str(bank), 11, bold=True)
    for (row, bank), lanes in cells.items():
        left, y = MARGIN + bank * pitch, top + row * height
        colors = style.tint(color), color
        canvas.box(left + 1, y + 0.5, span * pitch - 2, height - 1, *colors, radius=3)
        label = str(lanes[0]) if len(lanes) == 1 else f"×{len(lanes)}"
        canvas.text(left + span * pitch / 2, y + height / 2, label, min(11, height - 2))
    tips = MARGIN + (request.addresses // BANK_BYTES % BANKS + 0.5) * pitch
    _draw_lanes(canvas, request, color, tips, _BANKS_TOP)
    captions = [
        f"Each column is one of the {BANKS} banks, which gives one {BANK_BYTES}-byte word at a "
        "time. Each row is one wavefront: one turn of all the banks.",
        "A box has the lane that it serves.",
    ]
    if any(len(lanes) > 1 for lanes in cells.values()):
        captions[1] += " One with a × serves that many lanes at once, as they want one word."
    y = top + rows * height
    for caption in captions:
        y += 19
        canvas.caption(MARGIN, y, caption, 12, CONTENT_WIDTH)
    return canvas.as_picture(description, y + MARGIN)
