"""One block of a launch, drawn phase by phase. A phase is what it does between two barriers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from firstkernel.emulator import Trace
from firstkernel.pictures import naming, words
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.looks import Page
from firstkernel.pictures.phases import captions, cascade, sheets
from firstkernel.pictures.phases.bands import Story
from firstkernel.pictures.picture import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_phases(trace: Trace, block: Any = None, notes: Sequence[str] = ()) -> Picture:
    """Draw one block phase by phase: by default the one with the fault, or else the first."""
    activity = Activity(trace)
    story = Story(trace, naming.choose_block(trace, block))
    style = cascade if story.is_flat else sheets
    shown = style.choose(story)

    def draw() -> "Figure":
        page = Page(activity, captions.heading(story), whole=True)
        style.draw(page, story, shown)
        for note in (*captions.notes(story), *notes):
            page.note(note)
        page.close()
        return page.finish()

    lines = [
        words.describe(activity, examples=False),
        *captions.describe(story, shown),
        *captions.notes(story),
    ]
    return Picture("\n".join([*lines, *notes]), draw)
