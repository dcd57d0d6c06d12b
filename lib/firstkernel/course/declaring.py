"""`ChapterExercises`, with which each chapter's exercises.py declares its exercises."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from firstkernel.course.manifest import CHAPTERS
from firstkernel.judging.definition import Exercise, Judge, Kind
from firstkernel.judging.specs import Spec, judge_by


class ChapterExercises:
    """Collects the exercises of one chapter, in the order in which they are declared."""

    def __init__(self, number: int) -> None:
        (self._chapter,) = (chapter for chapter in CHAPTERS if chapter.number == number)
        self.exercises: list[Exercise] = []

    def declare(
        self, name: str, kind: Kind, title: str, *hints: str, spec: Spec, takeaway: str
    ) -> None:
        """Declare an exercise as data. A right answer is shown the `takeaway`."""
        self._add(name, kind, title, hints, judge_by(spec, takeaway))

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
