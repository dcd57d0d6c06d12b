"""How a chapter's exercises.py declares its exercises."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from firstkernel.course.manifest import CHAPTERS
from firstkernel.judging.definition import Exercise, Judge, Kind


class ChapterExercises:
    """Collects the exercises of one chapter, in the order in which they are declared."""

    def __init__(self, number: int) -> None:
        (self._chapter,) = (chapter for chapter in CHAPTERS if chapter.number == number)
        self.exercises: list[Exercise] = []

    def exercise(self, kind: Kind, title: str, *hints: str) -> Callable[[Judge], Judge]:
        """Declare an exercise that the decorated function judges, and that takes its name."""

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
