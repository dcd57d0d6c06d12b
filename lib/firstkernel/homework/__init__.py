"""A teacher's own exercises, declared in one Python file. docs/homework.md is the guide.

Each call in declaring.py records a `Task`: the teacher's options. A task validates them and builds
one of the specs of `firstkernel.judging`, so its answers are judged as the course's are.
loading.py runs the file, verifying.py checks it, and handout.py writes the students' notebook.
"""

from firstkernel.homework.declaring import kernel_exercise, prediction, program_exercise
from firstkernel.homework.loading import load_checks

__all__ = ["kernel_exercise", "load_checks", "prediction", "program_exercise"]
