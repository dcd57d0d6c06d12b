"""Judges a student's answer to an exercise, whether the course's or a teacher's."""

from firstkernel.judging.definition import ChapterId, Exercise, ExerciseSet
from firstkernel.judging.result import Result

__all__ = ["ChapterId", "Exercise", "ExerciseSet", "Result"]
