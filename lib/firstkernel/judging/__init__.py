"""Judges a student's answer to an exercise, whether the course's or a teacher's.

An exercise is declared as a spec, which is data: `KernelSpec` (kernels.py), `ProgramSpec`
(programs.py) or `PredictionSpec` (questions.py). specs.py explains the first two. An exercise that
fits none has a hand-written judge, built from `functions.call`, `launching.launch` or `Timeline`.
Either way a wrong answer raises `Mistake`, which `Exercise.check` turns into a `Result`.
"""

from firstkernel.judging.definition import ChapterId, Exercise, ExerciseSet
from firstkernel.judging.result import Result

__all__ = ["ChapterId", "Exercise", "ExerciseSet", "Result"]
