"""The words of a picture of phases: its captions, its barriers, and its description."""

from collections.abc import Iterator, Sequence

import numpy as np

from firstkernel.emulator import DID, BarrierArrival, counted, element
from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN, text_width
from firstkernel.pictures.looks import Page
from firstkernel.pictures.naming import block_name, listed, spelled, thread_label, thread_list
from firstkernel.pictures.phases.bands import VARIABLE, Band, Story, Use
from firstkernel.pictures.phases.folding import Gap
from firstkernel.pictures.ruler import Ruler, pick

LEFT = 166
RIGHT = style.WIDTH - MARGIN
GAP_HEIGHT = 28


def heading(story: Story) -> str:
    trace = story.trace
    which = block_name(trace, story.block) if trace.block_count > 1 else "one block"
    span = "up to the bug" if story.fault else f"in {counted(story.phase_count, 'phase')}"
    return f"{which}, of {counted(trace.block_size, 'thread')}, {span}"


def notes(story: Story) -> list[str]:
    long = "A loop ran long, so only the first and last accesses of its phase are shown."
    idle = not any(band.lines for band in story.bands)
    return [long] * story.truncated + ["The block touches no array."] * idle


def write_caption(page: Page, story: Story, band: Band, y: float) -> None:
    """Two lines in the margin, around y."""
    room, count = LEFT - MARGIN - 6, len(band.threads)
    name = "shuffle" if band.shuffle else f"phase {band.phase}"
    name = f"phases {band.phase}, {band.phase + 1}" if band.midway else name
    page.text(MARGIN, y - 6.5, name, 11, align="left", bold=True)
    if band.lines and not band.midway:
        left = text_width(name, 11, True) + 6
        where = _lines(band).replace(" to ", "–")
        page.text(MARGIN + left, y - 6.5, where, 11, style.MUTED, align="left", room=room - left)
    detail = ", ".join([counted(count, "thread"), *_counters(band)])
    page.text(MARGIN, y + 6.5, detail, 11, style.MUTED, align="left", room=room)


def draw_boundary(page: Page, story: Story, barrier: BarrierArrival | None, y: float) -> None:
    """Draw a barrier across the page, or with None the place where one is missing."""
    sound = barrier is not None and not len(story.absent_from(barrier))
    label = "no barrier" if barrier is None else "barrier" if sound else "not all wait"
    line = [(LEFT - 8, y), (RIGHT - text_width(label, 10, True) - 4, y)]
    page.line(line, *((style.FAINT, 3) if sound else (style.FAULT, 1.6)), dashed=not sound)
    page.text(
        RIGHT,
        y + 2 * (not sound),
        label,
        10,
        style.MUTED if sound else style.FAULT,
        align="right",
        bold=True,
    )


def draw_end(page: Page, story: Story, band: Band, drop: float) -> bool:
    """Draw any barrier after a band. True if that took room, as mismatched barriers do."""
    barrier = band.barrier
    if not (barrier and len(story.absent_from(barrier))):
        if barrier or is_unguarded(story, band):
            draw_boundary(page, story, barrier, page.y + drop)
        return False
    ragged = [one for one in story.bands if one.barrier and len(story.absent_from(one.barrier))]
    if getattr(story.fault, "kind", "") != "barrier" or band not in (ragged[0], ragged[-1]):
        draw_boundary(page, story, barrier, page.y + drop)
        if band is ragged[0]:
            page.note(f"{_capital(_meeting(story, barrier))}.")
        return False
    size, arrived, y = story.trace.block_size, set(barrier.arrived.tolist()), page.y + 24
    edges = [
        n + side for n in range(1, size) if (n in arrived) != (n - 1 in arrived) for side in (-1, 0)
    ]
    threads = pick([*story.culprits, 0, size - 1, *edges[:8], *range(size)], 16)
    ruler = Ruler(threads, LEFT, 38)
    draw_boundary(page, story, barrier, y)
    page.text(MARGIN, y - 6.5, f"barrier, line {barrier.line}", 11, align="left", bold=True)
    page.text(MARGIN, y + 6.5, f"{len(arrived):,} of {size:,} come", 11, style.MUTED, align="left")
    for thread in threads:
        look = (
            "idle"
            if thread not in arrived
            else "culprit"
            if thread in story.culprits
            else "working"
        )
        page.mark(look, ruler[thread], y, 30, 20, thread_label(story.trace, thread), 11)
    for x in ruler.folds(threads):
        page.text(x, y - 6, "⋯", 12, style.MUTED)
    page.rename("idle", "thread that is elsewhere")
    page.y += 40
    return True


def draw_gap(page: Page, shown: Sequence[Band | Gap], number: int) -> None:
    y = page.y + GAP_HEIGHT - 9
    page.box(LEFT - 8, y - 9, RIGHT - LEFT + 8, 18, style.PANEL, radius=4)
    page.text((LEFT + RIGHT) / 2, y, f"⋮   {_left_out(shown, number)}   ⋮", 11, style.MUTED)
    page.y += GAP_HEIGHT - 4


def is_unguarded(story: Story, band: Band) -> bool:
    """Whether the race is between this band and the next, which no barrier parts."""
    racing = story.fault is not None and story.fault.kind == "race" and len(story.culprits) == 2
    return racing and band.unguarded and story.bands[-2:-1] == [band]


def describe(story: Story, shown: Sequence[Band | Gap]) -> Iterator[str]:
    yield f"The picture follows {heading(story)}."
    for number, band in enumerate(shown):
        if isinstance(band, Gap):
            yield f"{_capital(_left_out(shown, number))}."
            continue
        phase = (
            f"Phases {band.phase} and {band.phase + 1}" if band.midway else f"Phase {band.phase}"
        )
        sentences = [f"{phase}: no array was touched."]
        if band.lines:
            head = ", ".join([phase, _lines(band), *_counters(band)])
            sentences = [f"{head}: {thread_list(story.trace, band.threads)} {_deeds(band)}."]
        for barrier in filter(None, (band.midway, band.barrier)):
            if len(story.absent_from(barrier)):
                sentences.append(f"{_capital(_meeting(story, barrier))}.")
            elif barrier is band.barrier:
                sentences.append(f"Then the barrier on line {barrier.line}.")
        yield " ".join(sentences + ["No barrier follows."] * is_unguarded(story, band))


def _capital(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]


def _lines(band: Band) -> str:
    first, last = min(band.lines), max(band.lines)
    return f"line {first}" if first == last else f"lines {first} to {last}"


def _counters(band: Band) -> list[str]:
    return [f"{name} = {value}" for name, value in band.counters.items()]


def _meeting(story: Story, barrier: BarrierArrival) -> str:
    came, absent = (
        thread_list(story.trace, one) for one in (barrier.arrived, story.absent_from(barrier))
    )
    return f"{came} came to the barrier on line {barrier.line}, without {absent}"


def _left_out(shown: Sequence[Band | Gap], number: int) -> str:
    gap, earlier, later = (
        shown[n] if n < len(shown) else None for n in (number, number - 1, number + 1)
    )
    assert isinstance(gap, Gap)
    hidden = gap.hidden
    whole = bool(hidden) and not any(
        band.after_gap for band in [*hidden, later] if isinstance(band, Band)
    )
    if whole and all(band.shuffle for band in hidden):
        return f"{len(hidden)} more shuffles are left out"
    first = hidden[0].phase if hidden else getattr(earlier, "phase", 0) + 1
    last = later.phase - 1 if isinstance(later, Band) else hidden[-1].phase
    span = f"phases {first:,} to {last:,} are" if first < last else f"more of phase {first:,} is"
    drawn = {band.signature for band in shown if isinstance(band, Band)}
    repeats = hidden and all(band.signature in drawn for band in hidden)
    return f"{span} left out" + ": more rounds of the same" * bool(repeats)


def _deeds(band: Band) -> str:
    if band.shuffle:
        (given,), (result,) = band.inputs, band.outputs
        moved = np.flatnonzero(given.threads != given.positions)[:1].tolist()
        examples = [f", {given.threads[n]} taking it from {given.positions[n]}" for n in moved]
        ends = spelled(result.values[0])
        return (
            f"shuffled {given.name}{''.join(examples)}; thread {result.threads[0]} then had {ends}"
        )
    deeds: list[str] = []
    for kind, did in DID.items():
        uses = [use for use in band.inputs + band.outputs if use.kind == kind]
        if items := [_elements(use) for use in uses if use.space != VARIABLE]:
            waited = f"waited on line {band.midway.line}, then " if band.midway and deeds else ""
            deeds.append(f"{waited}{did} {listed(items)}")
    return "; ".join(deeds)


def _elements(use: Use) -> str:
    if use.space == "local":
        return f"their own {use.name}"
    places, rows = np.unique(use.index, axis=0, return_index=True)
    first, last = (element(use.name, places[end]) for end in (0, -1))
    if len(places) <= 2:
        span = listed(dict.fromkeys([first, last]))
    else:
        span = f"{len(places):,} elements from {first} to {last}"
    if use.kind == "read" or (use.contents is None and use.kind == "atomic") or use.stray.any():
        return span
    values = use.values[rows] if use.contents is None else use.contents[tuple(places.T)]
    return f"{span} (now {', '.join(map(spelled, values[:8]))}{', ...' * (len(values) > 8)})"
