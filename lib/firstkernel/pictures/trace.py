"""The picture of a trace: which thread read and wrote which element. This chooses its layout."""

from collections.abc import Sequence

from firstkernel.emulator import Trace
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.grid import draw_grid
from firstkernel.pictures.labels import describe
from firstkernel.pictures.phases import draw_phases
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.trace_1d import draw_trace_1d
from firstkernel.pictures.trace_2d import draw_trace_2d
from firstkernel.pictures.trace_canvas import TraceCanvas, trace_picture


def draw_trace(trace: Trace, notes: Sequence[str] = ()) -> Picture:
    """Draw a launch's threads and what each one touched, with `notes` on its arrays below."""
    activity = Activity(trace)
    has_phases = trace.barrier_block is not None and bool(trace.arrays or trace.fault)
    if has_phases and trace.rerun is not None:  # Phases are recorded by running it again.
        return draw_phases(trace, notes=notes)
    if not trace.arrays and not trace.fault:
        return draw_grid(trace)
    footnotes = list(notes)
    if has_phases:
        footnotes.insert(0, "The launch was too large to keep, so it is not drawn phase by phase.")
    if trace.truncated:
        footnotes.insert(0, "The loops ran long, so only their first accesses were recorded.")

    def draw(canvas: TraceCanvas) -> None:
        used = [array for array in activity.arrays if len(array) or activity.fault_index(array)]
        is_1d = trace.dimensions == 1 and all(len(array.shape) == 1 for array in used)
        (draw_trace_1d if is_1d else draw_trace_2d)(canvas)

    return trace_picture(activity, describe(activity), draw, footnotes)
