"""Builds the `Assignment` that a command marks, from a homework's file or the course's chapters."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from firstkernel import course
from firstkernel.backend import swap
from firstkernel.cli import CommandError
from firstkernel.grading.records import Assignment, Limits
from firstkernel.homework import handout, loading, verifying
from firstkernel.homework.loading import Homework

#: A student's right answer may take this many times as long to check as the teacher's.
_SLOWDOWN_ALLOWED = 10


def of_chapters(asked: Collection[int], limits: Limits) -> Assignment:
    exercises = course.exercises()
    known = sorted({exercise.chapter for exercise in exercises.items})
    if unknown := set(asked) - set(known):
        raise CommandError(
            f"chapter {min(unknown)} has no exercises. Choose from {known[0]} to {known[-1]}."
        )
    return Assignment(exercises, tuple(sorted(set(asked))), limits)


def of_homework(
    file: Path, limits: Limits, scratch: Path, log: Callable[[str], None]
) -> tuple[Homework, Assignment]:
    """Verify the teacher's solutions, and extend the time limits by what checking them took."""
    notebook = scratch / f"{file.stem}.ipynb"
    with swap.installed():
        homework = loading.from_file(file)
        seconds = verifying.verify(homework, log, handed_out=True).values()
        notebook.write_bytes(handout.notebook(homework))
    limits = replace(
        limits,
        notebook_seconds=limits.notebook_seconds + round(_SLOWDOWN_ALLOWED * sum(seconds)),
        min_check_seconds=max(limits.min_check_seconds, _SLOWDOWN_ALLOWED * max([0, *seconds])),
    )
    return homework, Assignment(homework.exercises(notebook), (homework.title,), limits)
