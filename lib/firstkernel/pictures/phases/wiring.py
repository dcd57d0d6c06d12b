"""The threads of a cascade's band, with the wires into them and out of them."""

import numpy as np

from firstkernel.emulator import element
from firstkernel.limits import WARP_SIZE
from firstkernel.pictures import style
from firstkernel.pictures.looks import Page
from firstkernel.pictures.naming import thread_label
from firstkernel.pictures.phases import captions
from firstkernel.pictures.phases.bands import VARIABLE, Band, Story, Use
from firstkernel.pictures.phases.captions import LEFT
from firstkernel.pictures.phases.strips import ROOM, Ends, Layout, middles

LOWEST_BAND, TALLEST_BAND = 30, 66
#: In a lower band a thread is a dot, and not a numbered disc.
LOWEST_WITH_DISCS = 44
DISC = 17
_MOST_WIRES = 3000


class Wiring:
    def __init__(self, page: Page, story: Story, layout: Layout, height: float) -> None:
        self._page, self._story, self._layout, self._height = page, story, layout, height
        self._result, self._leading = ("", {}) if story.fault else _trace_back(story.bands)

    def draw(self, band: Band, sources: Ends, sinks: Ends) -> None:
        page, story = self._page, self._story
        places = self._place_threads(sources, sinks)
        apart, both = _least_distance(places), bool(sources and sinks)
        discs = (self._height >= LOWEST_WITH_DISCS or not both) and apart >= DISC
        top, bottom = page.y, page.y + (self._height if both else 36)
        y = bottom - (DISC / 2 + 10 * bool(sinks) if discs else 9)
        slants = (
            abs(places.get(one, x) - x) for strip, use in sinks for _, one, x in strip.ends(use)
        )
        if both and max(slants, default=0) > 2:
            y = (top + bottom) / 2
        if band.midway:
            captions.draw_boundary(page, story, band.midway, y)
        if band.shuffle:  # each cell is a thread already
            self._draw_wires(band, sources, places, top, bottom)
        else:
            self._draw_wires(band, sources, places, top, y)
            self._draw_wires(band, sinks, places, y, bottom)
            self._draw_threads(band, sources + sinks, places, y, discs)
        captions.write_caption(page, story, band, (top + bottom) / 2 + 1)
        page.y = bottom

    def _draw_threads(
        self, band: Band, ends: Ends, places: dict[int, float], y: float, discs: bool
    ) -> None:
        page, story, apart = self._page, self._story, _least_distance(places)
        uses = [use for strip, own in ends for use in (own, *strip.twins(own))]
        blamed = {one for use in uses for one in use.threads[story.blamed(band, use)].tolist()}
        for thread, x in places.items():
            if discs:
                label = thread_label(story.trace, thread)
                width = max(DISC, min(apart - 1, 6 + 7 * len(label)))
                page.mark(
                    "culprit" if thread in blamed else "working", x, y, width, DISC, label, 11
                )
            elif thread in blamed:
                page.dot(x, y, 4, style.FAULT)
            elif apart >= 7:
                page.dot(x, y, 2.5, style.GREEN)
                page.note("A dot is a thread.")

    def _place_threads(self, sources: Ends, sinks: Ends) -> dict[int, float]:
        """Over what each writes, or under what it reads, or else in a row."""
        by_input, by_output, kept = middles(sources), middles(sinks), self._layout.threads
        fine = any(not strip.is_labeled for strip, _ in sources + sinks)
        for places in (by_input | by_output, by_output | by_input)[: 1 if fine else 2]:
            places = {one: places[one] for one in sorted(places) if kept is None or one in kept}
            if _least_distance(places) >= (0.1 if fine else 14):
                return places
        pitch = min(40, ROOM / len(places))
        start = LEFT + (ROOM - pitch * (len(places) - 1)) / 2
        return {thread: start + pitch * n for n, thread in enumerate(places)}

    def _draw_wires(
        self, band: Band, ends: Ends, places: dict[int, float], top: float, bottom: float
    ) -> None:
        page, story, leading = self._page, self._story, self._leading.get(band)
        weight = min(1.4, max(0.3, _least_distance(places) / 8))
        alike = leading is None or leading.issuperset(places)
        crowded = len(places) > WARP_SIZE and alike and not band.shuffle
        followed = sorted(places)[len(places) // 4] if places else None
        for strip, use in ends:
            blamed = np.any([story.blamed(band, one) for one in (use, *strip.twins(use))], axis=0)
            color = {"read": style.READ, "write": style.WRITE}.get(use.kind, style.ATOMIC)
            bundles: dict[tuple[float, str], set] = {}
            wires = [wire for wire in strip.ends(use) if wire[1] in places]
            for row, thread, x in wires[:: 1 + len(wires) // _MOST_WIRES]:
                look = weight, color
                if blamed[row] or use.stray[row]:
                    look = 3 if blamed[row] else weight, style.FAULT
                elif story.fault or (leading is not None and thread not in leading):
                    look = 0.7 * weight, style.tint(color, 0.45)
                    if leading is not None:
                        page.note(f"The heavier lines lead to {self._result}.")
                elif crowded and thread == followed:
                    look = 1.4, color
                    page.note("Where lines crowd, one thread's are heavier.")
                elif crowded and abs(places[thread] - x) < 20:
                    look = weight, color
                elif crowded:
                    look = weight, style.tint(color, 0.45)
                elif leading is not None:
                    look = max(weight, 0.6 if len(leading) > 16 else 1.4), color
                start, end = (x, places[thread]) if use.kind == "read" else (places[thread], x)
                bundles.setdefault(look, set()).add(((start, top), (end, bottom)))
            for (heaviness, shade), lines in sorted(bundles.items()):
                if use.kind != "read" and strip.is_labeled and weight > 1:
                    page.wires(sorted(lines), shade, heaviness)
                else:
                    page.lines(sorted(lines), shade, heaviness)


def _least_distance(places: dict[int, float]) -> float:
    return float(np.diff(sorted(places.values())).min(initial=ROOM))


def _trace_back(bands: list[Band]) -> tuple[str, dict[Band, set[int]]]:
    """One of the block's results, and in each band the threads whose work goes into it."""
    if len(bands) < 2 or not bands[-1].outputs or any(band.after_gap for band in bands):
        return "", {}
    final = bands[-1].outputs[-1]
    ends = np.argsort(final.positions, kind="stable")[[min(2, len(final.threads) - 1), -1]]
    ways = [(row, _leading_to(bands, final, row)) for row in ends]
    row, leading = max(ways, key=lambda way: sum(map(len, way[1].values())))
    if (
        len(leading[bands[0]]) < 2
        or not all(leading.values())
        or final.space in (VARIABLE, "local")
    ):
        return "", {}
    return element(final.name, final.index[row]), leading


def _leading_to(bands: list[Band], final: Use, row: int) -> dict[Band, set[int]]:
    needed, leading = {final.row: final.positions[row : row + 1]}, {}
    for band in reversed(bands):
        threads = np.arange(0)
        for use in band.outputs:
            wanted = needed.get(use.row, np.arange(0))
            threads = np.union1d(threads, use.threads[np.isin(use.positions, wanted)])
            if use.space == VARIABLE:
                needed.pop(use.row, None)
            elif use.kind != "atomic":
                needed[use.row] = np.setdiff1d(wanted, use.positions)
        for use in band.inputs:
            read = use.positions[np.isin(use.threads, threads)]
            needed[use.row] = np.union1d(needed.get(use.row, read), read)
        leading[band] = set(threads.tolist())
    return leading
