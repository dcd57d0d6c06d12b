"""One step of a replay: its documented attributes, and its picture."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from firstkernel.pictures.activity import Activity
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.replay import listing, memory, narration, threads
from firstkernel.pictures.replay.scene import Scene
from firstkernel.pictures.trace_canvas import TraceCanvas

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ReplayStep:
    """The state after some threads have run one line. Threads are numbered within the block."""

    def __init__(self, scene: Scene) -> None:
        self._scene, snapshot = scene, scene.snapshot
        self.number, self.block, self.fault = scene.number, scene.run.block, scene.fault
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
            dict(
                thread=thread, kind=access.kind, array=access.array, index=tuple(index), value=value
            )
            for access in self._scene.snapshot.accesses
            for thread, index, value in zip(
                access.threads.tolist(), access.index.tolist(), access.python_values(), strict=True
            )
        ]

    @cached_property
    def picture(self) -> Picture:
        scene = self._scene

        def draw() -> "Figure":
            heading, at_fault = narration.heading(scene), scene.fault is not None
            canvas = TraceCanvas(Activity(scene.run.trace), heading, complete=True, banner=at_fault)
            for part in (listing, threads, memory):
                part.draw(canvas, scene)
            for note in narration.notes(scene):
                canvas.add_note(note)
            return canvas.finish()

        return Picture("\n".join(narration.describe(scene)), draw)

    def __repr__(self) -> str:
        return self.picture.description

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.picture._repr_mimebundle_(**options)
