"""The top of a step's picture: the source, and beside it what happened."""

import textwrap

from firstkernel.emulator import Site, element, who
from firstkernel.pictures import style
from firstkernel.pictures.canvas import MARGIN
from firstkernel.pictures.looks import LOOKS, Page
from firstkernel.pictures.replay import narration
from firstkernel.pictures.replay.scene import Scene

MOST_LINES = 7
LINE_HEIGHT = 17
WIDTH = 490
#: The characters that fit into a line, in the smallest type.
COLUMNS = 70
BESIDE = MARGIN + WIDTH + 16
ROOM_BESIDE = style.WIDTH - MARGIN - BESIDE


def draw(page: Page, scene: Scene) -> None:
    racing = scene.fault and scene.run.race
    beside = (_draw_race if racing else _write_happenings)(page, scene)
    page.y = max(_draw_source(page, scene), beside) + 10


def _excerpt(site: Site) -> list[tuple[int, str]]:
    """The lines around this one. It alone is wrapped if it is long, where the others are cut."""
    lines = [(number, text.expandtabs(4)) for number, text in site.listing.items() if text]
    here = sum(number < site.line for number, _ in lines)
    first = max(0, min(here - MOST_LINES // 2, len(lines) - MOST_LINES))
    numbers, texts = zip(*lines[first : first + MOST_LINES], strict=True)
    excerpt = []
    for number, text in zip(numbers, textwrap.dedent("\n".join(texts)).split("\n"), strict=True):
        hanging = " " * min(COLUMNS // 2, len(text) - len(text.lstrip()) + 4)
        parts = textwrap.wrap(text, COLUMNS, subsequent_indent=hanging, max_lines=3)
        excerpt += [(number, part) for part in (parts if number == site.line else [text])]
    return excerpt


def _draw_source(page: Page, scene: Scene) -> float:
    site = scene.moment.site
    lines, room = _excerpt(site), WIDTH - 58
    size = max(10, min(12, 10 * COLUMNS // max(len(text) for _, text in lines)))
    page.box(MARGIN, page.y, WIDTH, LINE_HEIGHT * len(lines) + 8, style.PANEL, radius=4)
    for row, (number, text) in enumerate(lines):
        y, running = page.y + 4 + LINE_HEIGHT * (row + 0.5), number == site.line
        if running:
            fill = style.tint(style.FAULT, 0.2) if scene.fault else style.tint(style.YELLOW, 0.55)
            page.box(MARGIN, y - LINE_HEIGHT / 2, WIDTH, LINE_HEIGHT, fill)
        if not row or lines[row - 1][0] != number:
            page.text(MARGIN + 42, y, str(number), 10, style.MUTED, align="right", code=True)
            page.text(MARGIN + 9, y, "▶" * running, 11)
        color = style.INK if running else style.MUTED
        page.text(MARGIN + 52, y, text, size, color, align="left", code=True, room=room)
    return page.y + LINE_HEIGHT * len(lines) + 8


def _write_happenings(page: Page, scene: Scene) -> float:
    y = page.y
    for sentence in narration.happenings(scene):
        y = _write(page, y, sentence, style.INK) + 3
    if scene.arguments:
        given = ", ".join(
            one.replace(" ", "\xa0") for one in narration.assignments(scene.arguments)
        )
        y = _write(page, y + 2, f"In every thread: {given}", style.MUTED)
    return y


def _draw_race(page: Page, scene: Scene) -> float:
    """The two threads side by side, with time running down."""
    fault, deeds, trace = scene.fault, scene.run.race, scene.run.trace
    assert fault is not None
    racers, width = list(dict.fromkeys(one.thread for one in deeds)), (ROOM_BESIDE - 24) / 2
    middles = {thread: BESIDE + 24 + width * (n + 0.5) for n, thread in enumerate(racers)}
    top = page.y + 34
    bottom = top + 22 * len(deeds)
    title = f"{element(fault.name, fault.index)}, in this run"
    page.text(BESIDE, page.y + 7, title, 12, align="left", bold=True, room=ROOM_BESIDE)
    page.arrow((BESIDE + 12, top), (BESIDE + 12, bottom), style.MUTED, 1.2)
    page.text(BESIDE + 12, top - 9, "time", 10, style.MUTED)
    for thread, x in middles.items():
        page.text(x, top - 9, who(trace, thread), 11, "#8f2c00", room=width - 4)
        page.line([(x, top), (x, bottom)], style.FAINT)
    for row, deed in enumerate(deeds):
        x, y = middles[deed.thread], top + 22 * row + 11
        page.box(x - width / 2 + 4, y - 9, width - 8, 18, **LOOKS[deed.kind][1])
        page.text(x, y, f"line {deed.line}: {narration.deed(deed)}", 12, room=width - 12)
    return _write(page, bottom + 4, narration.verdict(deeds), style.INK)


def _write(page: Page, y: float, sentence: str, color: str) -> float:
    for line in textwrap.wrap(sentence, 48, max_lines=4):
        page.text(BESIDE, y + 9, line, 12, color, align="left", room=ROOM_BESIDE)
        y += 16
    return y
