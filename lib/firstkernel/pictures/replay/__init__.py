"""Replays one block of a launch, one source line per step.

`scene` chooses what a step shows. `listing`, `threads` and `memory` draw the three parts of its
picture, and `narration` describes it.
"""

from functools import cached_property
from typing import Any

from firstkernel.emulator import StepRecorder, Trace, culprits_in
from firstkernel.pictures import selection
from firstkernel.pictures.controls import show_with_controls
from firstkernel.pictures.labels import block_name
from firstkernel.pictures.picture import Picture, in_notebook
from firstkernel.pictures.replay.scene import BlockRun, Scene
from firstkernel.pictures.replay.step import ReplayStep

SAVED_TEXT = "Run this cell to get a slider for the steps."


class Replay:
    """The steps of one block. Step 0 is the start, and each later one has run one more line."""

    def __init__(
        self, trace: Trace, block: Any = None, step: Any = None, thread: Any = None
    ) -> None:
        self._trace = trace
        self.block = selection.choose_block(trace, block)
        self._thread = None
        if thread is not None:
            self._thread = selection.linear_index("thread", thread, trace.block, "a block")
        survey = self._record(None if culprits_in(trace, self.block) else 0, survey=True)
        if not survey.reached:
            raise selection.never_ran_error(trace, self.block)
        race = survey.race_timeline()
        self._run = BlockRun(trace, self.block, survey.step_count, survey.fault_step, race)
        #: The step that is shown first.
        self.start = (survey.fault_step or 0) if step is None else self._step_number(step)

    def __len__(self) -> int:
        return self._run.steps

    def at(self, step: int) -> ReplayStep:
        """Return the state after a step, as data and as a picture. -1 is the last step."""
        return self._at(self._step_number(step), self._thread)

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
                f"there is no step {step}: {block_name(self._trace, self.block)} ends with "
                f"step {len(self) - 1}.\n"
                f"Fix: choose one from 0 to {len(self) - 1}, or -1 for the last."
            )
        return int(step) % len(self)

    def _record(self, wanted: int | None, survey: bool) -> StepRecorder:
        """Run the launch again, and keep the window of steps around `wanted` (None: the fault).

        A `survey` runs on to the block's end, to count its steps.
        """
        trace = self._trace
        recorder = trace.rerun.run(
            trace, lambda regions: StepRecorder(trace, self.block, regions, wanted, survey)
        )
        recorder.finish()
        self._window, self._arrays = recorder.window, recorder.arrays
        return recorder

    def _at(self, step: int, thread: int | None) -> ReplayStep:
        if step not in self._window:
            self._record(step, survey=False)
        return ReplayStep(Scene(self._run, self._window, self._arrays, step, thread))

    def _show_sliders(self) -> None:
        import ipywidgets

        chosen, size = self._thread, self._trace.block_size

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
        thread = slider("thread", self._run.focus if chosen is None else chosen, size, "280px")
        controls = [button("Back", -1), button("Next", 1), step]
        if self._run.elides_threads:
            controls.append(thread)
        show = show_with_controls(self.at(self.start).picture, controls, "replay", SAVED_TEXT)
        step.observe(redraw, "value")
        thread.observe(redraw, "value")
