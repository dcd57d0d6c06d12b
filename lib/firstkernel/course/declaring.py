"""`ChapterExercises`, with which each chapter's exercises.py declares its exercises."""

import json
from collections.abc import Callable
from functools import cache, partial, partialmethod
from pathlib import Path
from typing import Any

from firstkernel.course.manifest import CHAPTERS
from firstkernel.judging.definition import Exercise, Judge, Kind
from firstkernel.judging.kernels import KernelSpec
from firstkernel.judging.programs import ProgramSpec
from firstkernel.judging.questions import PredictionSpec, Question
from firstkernel.judging.specs import ArraySpec

#: Before this chapter a thread may return ahead of a barrier, which works on recent cards.
_BARRIERS_CHAPTER = 9


class ChapterExercises:
    """Collects the exercises of one chapter, in the order in which they are declared."""

    def __init__(self, number: int) -> None:
        (self._chapter,) = (chapter for chapter in CHAPTERS if chapter.number == number)
        self.exercises: list[Exercise] = []

    def declare(
        self,
        spec_type: type[ArraySpec],
        name: str,
        title: str,
        *hints: str,
        kind: Kind = "write",
        **options: Any,
    ) -> None:
        """Declare an exercise that is judged by a `spec_type` with these options.

        `hints` are shown one at a time, on request. The option `hint` comes with a wrong result.
        """
        spec = spec_type(allow_early_return=self._chapter.number < _BARRIERS_CHAPTER, **options)
        self._add(name, kind, title, hints, spec.check)

    kernel = partialmethod(declare, KernelSpec)
    program = partialmethod(declare, ProgramSpec)

    def prediction(
        self, name: str, title: str, *hints: str, takeaway: str, **questions: Question
    ) -> None:
        self._add(name, "predict", title, hints, PredictionSpec(questions, takeaway).check)

    def exercise(self, kind: Kind, title: str, *hints: str) -> Callable[[Judge], Judge]:
        """Declare an exercise that fits no spec. The decorated function names and judges it."""

        def decorate(judge: Judge) -> Judge:
            self._add(judge.__name__, kind, title, hints, judge)
            return judge

        return decorate

    def _add(self, name: str, kind: Kind, title: str, hints: tuple[str, ...], judge: Judge) -> None:
        starter = partial(_starter, self._chapter.notebook, name)
        self.exercises.append(
            Exercise(name, self._chapter.number, kind, title, judge, hints, starter)
        )


@cache
def _starter(notebook: Path, name: str) -> str:
    """Return the answer cell as the chapter hands it out, or "" if it can't be found."""
    cells = json.loads(notebook.read_bytes())["cells"] if notebook.is_file() else []
    sources = {cell.get("id"): "".join(cell["source"]) for cell in cells}
    return sources.get(f"ex-{name}-answer", "")
