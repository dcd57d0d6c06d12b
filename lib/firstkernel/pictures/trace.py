"""The picture of a trace: which thread read and wrote which element."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from firstkernel.emulator import Trace
from firstkernel.pictures import words
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.flow import draw_flow
from firstkernel.pictures.grid import draw_grid
from firstkernel.pictures.looks import Page
from firstkernel.pictures.phases import draw_phases
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.plane import draw_plane

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_trace(trace: Trace, notes: Sequence[str] = ()) -> Picture:
    """Draw a launch's threads and what each one touched, with any `notes` below."""
    activity = Activity(trace)
    has_phases = trace.barrier_block is not None and bool(trace.arrays or trace.fault)
    if has_phases and trace.rerun:
        return draw_phases(trace, notes=notes)
    if not trace.arrays and not trace.fault:
        return draw_grid(trace)
    footnotes = list(notes)
    if has_phases:
        footnotes.insert(0, "The launch was too large to keep, so it is not drawn phase by phase.")
    if trace.truncated:
        footnotes.insert(0, "The loops ran long, so only their first accesses were recorded.")

    def draw() -> "Figure":
        page = Page(activity)
        used = [one for one in activity.footprints if len(one) or activity.faulty_element(one)]
        flat = trace.dimensions == 1 and all(len(one.shape) == 1 for one in used)
        (draw_flow if flat else draw_plane)(page)
        for note in footnotes:
            page.note(note)
        page.close()
        return page.finish()

    return Picture("\n".join([words.describe(activity), *footnotes]), draw)
