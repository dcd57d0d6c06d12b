"""One block of a launch, a step at a time."""

from functools import cached_property
from typing import Any

from firstkernel.emulator import StepRecorder, Trace, culprits_in
from firstkernel.pictures import naming
from firstkernel.pictures.controls import show_with_controls
from firstkernel.pictures.picture import Picture, in_notebook
from firstkernel.pictures.replay.scene import Run, Scene
from firstkernel.pictures.replay.step import Step

SAVED_TEXT = "Run this cell to get a slider for the steps."


class Replay:
    """The steps of one block. Step 0 is the start, and each later one has run one more line."""

    def __init__(
        self, trace: Trace, block: Any = None, step: Any = None, thread: Any = None
    ) -> None:
        self._trace = trace
        self.block = naming.choose_block(trace, block)
        self._thread = None
        if thread is not None:
            self._thread = naming.number_of("thread", thread, trace.block, "a block")
        survey = self._record(None if culprits_in(trace, self.block) else 0, survey=True)
        if not survey.reached:
            raise naming.never_ran(trace, self.block)
        story = survey.race_timeline()
        self._run = Run(trace, self.block, survey.step_count, survey.fault_step, story)
        #: The step that it opens at.
        self.start = (survey.fault_step or 0) if step is None else self._checked(step)

    def __len__(self) -> int:
        return self._run.steps

    def at(self, step: int) -> Step:
        """How things stand after that step, as data and as a picture. -1 is the last."""
        return self._at(self._checked(step), self._thread)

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

    def _checked(self, step: Any) -> int:
        if not naming.is_integer(step):
            raise TypeError(f"a step is a whole number, not {step!r}.\nFix: write 0 for the start.")
        if not -len(self) <= step < len(self):
            raise IndexError(
                f"there is no step {step}: {naming.block_name(self._trace, self.block)} ends with "
                f"step {len(self) - 1}.\n"
                f"Fix: choose one from 0 to {len(self) - 1}, or -1 for the last."
            )
        return int(step) % len(self)

    def _record(self, wanted: int | None, survey: bool) -> StepRecorder:
        trace = self._trace
        recorder = trace.rerun.run(
            trace, lambda regions: StepRecorder(trace, self.block, regions, wanted, survey)
        )
        recorder.finish()
        self._stretch, self._arrays = recorder.window, recorder.arrays
        return recorder

    def _at(self, step: int, thread: int | None) -> Step:
        if step not in self._stretch:
            self._record(step, survey=False)
        return Step(Scene(self._run, self._stretch, self._arrays, step, thread))

    def _show_sliders(self) -> None:
        import ipywidgets

        chosen, size = self._thread, self._trace.block_size

        def slider(label: str, value: int, count: int, width: str) -> Any:
            options = dict(description=label, continuous_update=False, layout={"width": width})
            return ipywidgets.IntSlider(value=value, max=count - 1, **options)

        def button(label: str, move: int) -> Any:
            made = ipywidgets.Button(description=label, layout={"width": "80px"})
            made.on_click(lambda _: setattr(step, "value", step.value + move))
            return made

        def redraw(change: Any) -> None:
            nonlocal chosen
            chosen = thread.value if change["owner"] is thread else chosen
            show(lambda: self._at(step.value, chosen).picture)

        step = slider("step", self.start, len(self), "400px")
        thread = slider("thread", self._run.focus if chosen is None else chosen, size, "280px")
        controls = [button("Back", -1), button("Next", 1), step, *[thread] * self._run.is_folded]
        show = show_with_controls(self.at(self.start).picture, controls, "replay", SAVED_TEXT)
        step.observe(redraw, "value")
        thread.observe(redraw, "value")
