"""A teacher's own exercises, declared in one Python file. docs/homework.md is the guide.

Each declaration is a `Task`, which validates the teacher's options and builds one of the specs of
`firstkernel.judging`, so its answers are judged as the course's are. loading.py runs the file,
verifying.py checks it, and handout.py writes the students' notebook.
"""

from firstkernel.homework.kernels import kernel_exercise
from firstkernel.homework.loading import load_checks
from firstkernel.homework.predictions import prediction
from firstkernel.homework.programs import program_exercise
from firstkernel.homework.written import written_answer

__all__ = ["kernel_exercise", "load_checks", "prediction", "program_exercise", "written_answer"]
