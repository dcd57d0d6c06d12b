"""Loads a homework by running its source: the teacher's file, or the copy in a handout."""

import hashlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from firstkernel.errors import CudaError
from firstkernel.exercises import register
from firstkernel.homework import starters
from firstkernel.homework.array_task import ArrayTask
from firstkernel.homework.declaring import declared
from firstkernel.homework.task import HomeworkError, Task
from firstkernel.judging.definition import Exercise, ExerciseSet
from firstkernel.judging.specs import judge_by

_NO_HINT = "This exercise has no hints. Work through the failing case by hand."


@dataclass
class Homework:
    """A homework's source, and the validated tasks that running it declared."""

    text: str
    filename: str
    #: From the file's docstring: its first line, and the rest.
    title: str
    introduction: str
    tasks: list[Task]

    def exercise(self, task: Task) -> Exercise:
        hints = tuple(task.hints) or (_NO_HINT,)
        judge = judge_by(task.spec(), task.passed_message())
        starter = partial(starters.text, self, task)
        return Exercise(
            task.name, self.title, task.kind, task.title, judge, hints, starter, task.points
        )

    def exercises(self, handout: Path | None = None) -> ExerciseSet:
        early_return = [
            task.name for task in self.tasks if getattr(task, "allow_early_return", False)
        ]
        return ExerciseSet(
            tuple(map(self.exercise, self.tasks)),
            ((self.title, handout),) if handout else (),
            origin=(f"{__name__}:exercises_of", self.filename, *early_return),
            title=self.title,
        )


def load_checks(text: str) -> None:
    """Make a homework's exercises available from `exercise`. A handout's second cell calls this."""
    register(from_text(text).exercises().items)


def exercises_of(filename: str, *allow_early_return: str) -> ExerciseSet:
    """Load the exercises again in a subprocess of the grader. See `ExerciseSet.origin`."""
    homework = from_file(Path(filename))
    for task in homework.tasks:
        if isinstance(task, ArrayTask):
            task.allow_early_return = task.name in allow_early_return
    return homework.exercises()


def from_file(path: Path) -> Homework:
    path = path.resolve()
    try:
        text = decode_source(path.read_bytes())
    except OSError as error:
        raise HomeworkError(f"can't read {path} ({error.strerror}).") from None
    except (SyntaxError, UnicodeError):
        raise HomeworkError(f"{path.name} is not UTF-8 text.", "save it as UTF-8.") from None
    sys.path.insert(
        0, str(path.parent)
    )  # As for a script: the solutions may import a sibling file.
    try:
        with chdir(path.parent):
            return from_text(text, str(path))
    finally:
        sys.path.remove(str(path.parent))


def from_text(text: str, filename: str = "") -> Homework:
    filename = filename or f"<homework {hashlib.sha256(text.encode()).hexdigest()[:8]}>"
    tasks: list[Task] = []
    token = declared.set(tasks)
    try:
        with locate_errors(filename):
            namespace = run(text, filename)
    finally:
        declared.reset(token)
    if not tasks:
        raise HomeworkError(
            f"{Path(filename).name} sets no exercise.",
            "use kernel_exercise, program_exercise or prediction, from firstkernel.homework.",
        )
    for number, task in enumerate(tasks):
        with locate_errors(filename, task):
            if task.solution is None and task.declared_by != "prediction":
                raise HomeworkError("it has no solution.", "put it above a `def`, with an @.")
            task.validate()
            if task.name in (earlier.name for earlier in tasks[:number]):
                raise HomeworkError("an earlier exercise has that name.", "rename one.")
    title, _, introduction = (namespace.get("__doc__") or "Homework").strip().partition("\n")
    return Homework(text, filename, title.lstrip("# "), introduction.strip(), tasks)


def run(text: str, filename: str) -> dict[str, Any]:
    """Execute the source, and return its globals."""
    # The emulator reads a kernel's source, and this text may be in no file.
    linecache.cache[filename] = (
        len(text),
        None,
        [f"{line}\n" for line in text.split("\n")],
        filename,
    )
    namespace: dict[str, Any] = {"__name__": "homework", "__file__": filename}
    exec(compile(text, filename, "exec"), namespace)
    return namespace


@contextmanager
def locate_errors(filename: str, task: Task | None = None) -> Iterator[None]:
    """Turn any exception into a HomeworkError that names the line of the teacher's file."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == filename]
        what = f"{type(error).__name__}: {error}"
        if isinstance(error, SyntaxError):
            lines, what = [error.lineno], f"SyntaxError: {error.msg}"
        elif isinstance(error, HomeworkError | CudaError):
            what = str(error)
        elif isinstance(error, MemoryError):
            what += "\nFix: set `largest`, to leave out the larger sizes."
        place = [Path(filename).name]
        if line := (lines[-1] if lines else task and task.line):
            place.append(f"line {line}")
        if task and task.name:
            place.append(f"exercise {task.name}")
        raise HomeworkError(f"{', '.join(place)}: {what}") from None
