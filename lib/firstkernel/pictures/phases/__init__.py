"""Draws one block of a launch phase by phase. A phase is what it does between two barriers.

`bands` turns the recording into horizontal bands of reads and writes, and `elision` omits bands
until the rest fit. `row_view` draws them if each uses one row of each array, and `tile_view`
otherwise.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from firstkernel.emulator import Trace
from firstkernel.pictures import labels, selection
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.phases import captions, row_view, tile_view
from firstkernel.pictures.phases.bands import BlockPhases
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.trace_canvas import trace_picture


def draw_phases(trace: Trace, block: Any = None, notes: Sequence[str] = ()) -> Picture:
    """Draw one block phase by phase: by default the one with the fault, or else the first."""
    activity = Activity(trace)
    phases = BlockPhases(trace, selection.choose_block(trace, block))
    view = row_view if phases.uses_single_rows else tile_view
    shown = view.choose_bands(phases)
    lines = [*labels.describe(activity, examples=False), *captions.describe(phases, shown)]
    draw = partial(view.draw, phases=phases, shown=shown)
    notes = [*captions.notes(phases), *notes]
    return trace_picture(activity, lines, draw, notes, captions.heading(phases))
