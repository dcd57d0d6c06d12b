"""One step of a replay, as plain data that also draws itself."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from firstkernel.pictures.activity import Activity
from firstkernel.pictures.looks import Page
from firstkernel.pictures.picture import Picture
from firstkernel.pictures.replay import listing, memory, narration, threads
from firstkernel.pictures.replay.scene import Scene

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Step:
    """A line that some threads have run, and how it leaves things. Threads count in the block."""

    def __init__(self, scene: Scene) -> None:
        self._scene, moment = scene, scene.moment
        self.number, self.block, self.fault = scene.number, scene.run.block, scene.fault
        self.function, self.line, self.source = (
            moment.site.function,
            moment.site.line,
            moment.site.text,
        )
        self.active: list[int] = moment.threads.tolist()
        self.variables = {name: values.tolist() for name, values in moment.variables.items()}

    @cached_property
    def memory(self) -> dict[str, np.ma.MaskedArray]:
        return self._scene.stretch.memory_after(self.number)

    @cached_property
    def accesses(self) -> list[dict[str, Any]]:
        return [
            dict(thread=thread, kind=one.kind, array=one.array, index=tuple(index), value=value)
            for one in self._scene.moment.accesses
            for thread, index, value in zip(
                one.threads.tolist(), one.index.tolist(), one.python_values(), strict=True
            )
        ]

    @cached_property
    def picture(self) -> Picture:
        scene = self._scene

        def draw() -> "Figure":
            heading, at_fault = narration.heading(scene), scene.fault is not None
            page = Page(Activity(scene.run.trace), heading, whole=True, banner=at_fault)
            for part in (listing, threads, memory):
                part.draw(page, scene)
            for note in narration.notes(scene):
                page.note(note)
            page.close()
            return page.finish()

        return Picture("\n".join(narration.describe(scene)), draw)

    def __repr__(self) -> str:
        return self.picture.description

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.picture._repr_mimebundle_(**options)
