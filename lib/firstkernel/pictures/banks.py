"""Draws one warp's access to shared memory over the 32 banks, with a row for each wavefront."""

from collections import Counter

from firstkernel.emulator import ACCESS_VERBS, Traffic, WarpRequest, counted
from firstkernel.limits import BANK_BYTES, BANKS
from firstkernel.pictures import style
from firstkernel.pictures.canvas import CONTENT_WIDTH, MARGIN, Canvas, canvas_picture
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.sectors import LANE_HEIGHT, draw_lanes, request_location

_BANKS_TOP = 166
_MAX_ROWS_HEIGHT = 360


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
    conflicts = request.cost - request.ideal_cost
    heading = (
        f"One warp {ACCESS_VERBS[traffic.kind]} {traffic.array}: "
        f"{counted(request.cost, 'wavefront')}, "
        f"and {counted(conflicts, 'bank conflict') if conflicts else 'no bank conflicts'}"
    )
    location, color = request_location(traffic, request), style.ACCESS_COLORS[traffic.kind]

    def draw(canvas: Canvas) -> float:
        pitch = CONTENT_WIDTH / BANKS
        canvas.title(heading, location)
        cells = wavefronts(request, broadcast=traffic.kind != "atomic")
        span = max(1, itemsize // BANK_BYTES)
        rows = 1 + max(row for row, _ in cells)
        height, top = min(LANE_HEIGHT, _MAX_ROWS_HEIGHT / rows), _BANKS_TOP + LANE_HEIGHT
        for bank in range(BANKS):
            left = MARGIN + bank * pitch
            canvas.box(left + 1, _BANKS_TOP, pitch - 2, LANE_HEIGHT + rows * height, style.PANEL)
            canvas.text(left + pitch / 2, _BANKS_TOP + LANE_HEIGHT / 2, str(bank), 11, bold=True)
        for (row, bank), lanes in cells.items():
            left, y = MARGIN + bank * pitch, top + row * height
            colors = style.tint(color), color
            canvas.box(left + 1, y + 0.5, span * pitch - 2, height - 1, *colors, radius=3)
            label = str(lanes[0]) if len(lanes) == 1 else f"×{len(lanes)}"
            canvas.text(left + span * pitch / 2, y + height / 2, label, min(11, height - 2))
        tips = MARGIN + (request.addresses // BANK_BYTES % BANKS + 0.5) * pitch
        draw_lanes(canvas, request, color, tips, _BANKS_TOP)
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
            canvas.text(MARGIN, y, caption, 12, style.MUTED, align="left", room=CONTENT_WIDTH)
        return y + MARGIN

    return canvas_picture(f"{heading}.\n{location}", draw)
