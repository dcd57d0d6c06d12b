"""The course itself: its manifest, and a folder for each chapter.

A chapter's exercises.py gives the answers away: solve first, then read.
"""

from dataclasses import replace
from functools import cache
from importlib import import_module

from firstkernel.course.manifest import CHAPTERS, course_files, notebooks_folder
from firstkernel.exercises import Exercise, ExerciseSet, definition

__all__ = ["CHAPTERS", "course_files", "exercise", "exercises", "notebooks_folder"]


@cache
def exercises() -> ExerciseSet:
    """Return every exercise, in the order of the course."""
    items: list[Exercise] = []
    for chapter in CHAPTERS:
        if chapter.has_exercises:
            declared = import_module(f"{__name__}.ch{chapter.number:02}.exercises").chapter
            declared.handout = chapter.notebook
            items += declared.exercises
    return ExerciseSet(
        tuple(items),
        tuple((chapter.number, chapter.notebook) for chapter in CHAPTERS),
        origin=(f"{__name__}:exercises",),
    )


def exercise(name: str, *, among: ExerciseSet | None = None) -> Exercise:
    """Return the exercise of this name, with its `check(answer)` and its `hint()`."""
    if among is None and definition.homework:  # Where both have a name, it is the homework's.
        (homework,) = definition.homework
        among = replace(homework, items=exercises().items + homework.items)
    return (among or exercises()).named(name)
