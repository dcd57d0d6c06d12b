"""Replays one block of a launch, one source line per step.

`scene` chooses what a step shows. `listing` and `state` draw it, and `narration` describes it.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from firstkernel.emulator import StepRecorder, Trace, culprits_in
from firstkernel.pictures import selection
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.labels import block_name
from firstkernel.pictures.picture import Picture, in_notebook
from firstkernel.pictures.replay import listing, narration, state
from firstkernel.pictures.replay.scene import MAX_COLUMNS, Scene
from firstkernel.pictures.sliders import show_with_controls
from firstkernel.pictures.trace_canvas import TraceCanvas, trace_picture

SAVED_TEXT = "Run this cell to get a slider for the steps."


class ReplayStep:
    """The state after some threads have run one line. Threads are numbered within the block."""

    def __init__(self, scene: Scene) -> None:
        self._scene, snapshot = scene, scene.snapshot
        self.number, self.block, self.fault = scene.number, scene.block, scene.fault
        site = snapshot.site
        self.function, self.line, self.source = site.function, site.line, site.text
        self.active: list[int] = snapshot.threads.tolist()
        self.variables = {name: values.tolist() for name, values in snapshot.variables.items()}

    @cached_property
    def memory(self) -> dict[str, np.ma.MaskedArray]:
        return self._scene.window.memory_after(self.number)

    @cached_property
    def accesses(self) -> list[dict[str, Any]]:
        return [
            dict(thread=thread, kind=each.kind, array=each.array, index=tuple(index), value=value)
            for each in self._scene.snapshot.accesses
            for thread, index, value in zip(
                each.threads.tolist(), each.index.tolist(), each.python_values(), strict=True
            )
        ]

    @cached_property
    def picture(self) -> Picture:
        scene = self._scene

        def draw(canvas: TraceCanvas) -> None:
            listing.draw(canvas, scene)
            state.draw_threads(canvas, scene)
            state.draw_memory(canvas, scene)

        activity, heading = Activity(scene.trace), narration.heading(scene)
        lines, notes = narration.describe(scene), list(narration.notes(scene))
        return trace_picture(activity, lines, draw, notes, heading, banner=bool(scene.fault))

    def __repr__(self) -> str:
        return self.picture.description

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.picture._repr_mimebundle_(**options)


class Replay:
    """The steps of one block. Step 0 is the start, and each later one has run one more line."""

    def __init__(
        self, trace: Trace, block: Any = None, step: Any = None, thread: Any = None
    ) -> None:
        self.block = selection.choose_block(trace, block)
        if thread is not None:
            thread = selection.linear_index("thread", thread, trace.block, "a block")
        wanted_step = None if culprits_in(trace, self.block) else 0
        whole = StepRecorder(trace, self.block, wanted_step, run_to_end=True)
        whole.record()
        selection.require_reached(trace, self.block, whole.reached)
        steps, fault_step, race = whole.step_count, whole.fault_step, whole.race_timeline()
        #: Each step's scene is a copy of this one, which has the latest window.
        self._scene = Scene(
            trace, self.block, steps, fault_step, race, whole.window, whole.arrays, thread
        )
        #: The step that is shown first.
        self.start = (fault_step or 0) if step is None else self._step_number(step)

    def __len__(self) -> int:
        return self._scene.steps

    def at(self, step: int) -> ReplayStep:
        """Return the state after a step, as data and as a picture. -1 is the last step."""
        return self._at(self._step_number(step), self._scene.thread)

    @cached_property
    def picture(self) -> Picture:
        return self.at(self.start).picture

    def __repr__(self) -> str:
        return self.picture.description

    def _ipython_display_(self) -> None:
        if in_notebook():
            self._show_sliders()
        else:
            self.picture.show()

    def _step_number(self, step: Any) -> int:
        """Validate a step number, and resolve a negative one."""
        if not selection.is_integer(step):
            raise TypeError(f"a step is a whole number, not {step!r}.\nFix: write 0 for the start.")
        if not -len(self) <= step < len(self):
            raise IndexError(
                f"there is no step {step}: {block_name(self._scene.trace, self.block)} ends with "
                f"step {len(self) - 1}.\n"
                f"Fix: choose one from 0 to {len(self) - 1}, or -1 for the last."
            )
        return int(step) % len(self)

    def _at(self, step: int, thread: int | None) -> ReplayStep:
        if step not in self._scene.window:
            recorder = StepRecorder(self._scene.trace, self.block, step, run_to_end=False)
            recorder.record()
            self._scene = replace(self._scene, window=recorder.window, arrays=recorder.arrays)
        return ReplayStep(replace(self._scene, number=step, thread=thread))

    def _show_sliders(self) -> None:
        import ipywidgets

        chosen, size = self._scene.thread, self._scene.trace.block_size
        focus = (self._scene.culprits or [0])[-1] if chosen is None else chosen

        def slider(label: str, value: int, count: int, width: str) -> Any:
            options = dict(description=label, continuous_update=False, layout={"width": width})
            return ipywidgets.IntSlider(value=value, max=count - 1, **options)

        def button(label: str, move: int) -> Any:
            widget = ipywidgets.Button(description=label, layout={"width": "80px"})
            widget.on_click(lambda _: setattr(step, "value", step.value + move))
            return widget

        def redraw(change: Any) -> None:
            nonlocal chosen
            chosen = thread.value if change["owner"] is thread else chosen
            show(lambda: self._at(step.value, chosen).picture)

        step = slider("step", self.start, len(self), "400px")
        thread = slider("thread", focus, size, "280px")
        controls = [button("Back", -1), button("Next", 1), step]
        if size > MAX_COLUMNS:
            controls.append(thread)
        show = show_with_controls(self.at(self.start).picture, controls, "replay", SAVED_TEXT)
        step.observe(redraw, "value")
        thread.observe(redraw, "value")
