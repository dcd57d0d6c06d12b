"""The course's content: its manifest, and a folder for each chapter.

A chapter's exercises.py gives the answers away: solve first, then read.
"""

from functools import cache
from importlib import import_module

from firstkernel.course.manifest import CHAPTERS, course_files, notebooks_folder
from firstkernel.judging import Exercise, ExerciseSet

__all__ = ["CHAPTERS", "course_files", "exercises", "notebooks_folder"]


@cache
def exercises() -> ExerciseSet:
    """Import every chapter's exercises, and return them in the order of the course."""
    items: list[Exercise] = []
    for chapter in CHAPTERS:
        if chapter.has_exercises:
            items += import_module(f"{__name__}.ch{chapter.number:02}.exercises").chapter.exercises
    return ExerciseSet(
        tuple(items),
        tuple((chapter.number, chapter.notebook) for chapter in CHAPTERS),
        origin=(f"{__name__}:exercises",),
    )
