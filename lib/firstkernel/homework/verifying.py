"""Checks a teacher's homework before it is handed out, or used to mark a class."""

import ast
import operator
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir

from firstkernel import emulator
from firstkernel.emulator import Source
from firstkernel.homework import handout, loading
from firstkernel.homework.array_task import ArrayTask
from firstkernel.homework.kernels import kernel_exercise
from firstkernel.homework.loading import Homework, locate_errors
from firstkernel.homework.task import HomeworkError, Task
from firstkernel.judging import Result


def verify(
    homework: Homework, progress: Callable[[str], None], *, handed_out: bool = False
) -> dict[str, float]:
    """Raise a HomeworkError, or return the seconds that each solution's check took.

    If the homework is already `handed_out`, a solution that returns before a barrier is accepted,
    and so are answers that do the same.
    """
    seconds = {}
    # Run in an empty folder, since students won't have the files in the teacher's.
    with tempfile.TemporaryDirectory() as empty, chdir(empty):
        for task in (task for task in homework.tasks if task.kind != "explain"):
            with locate_errors(homework.filename, task):
                started = time.monotonic()
                result = _check_solution(homework, task)
                if not result and handed_out and isinstance(task, ArrayTask):
                    task.allow_early_return = True
                    if result := _check_solution(homework, task):
                        progress(
                            f"{task.name}: your solution returns before a barrier, so answers may."
                        )
                _require_passed(result)
                seconds[task.name] = time.monotonic() - started
        copy = _load_copy(homework)
        copies = {task.name: task for task in copy.tasks}
        visible = {task.name: _visible_texts(homework, task) for task in homework.tasks}
        for task in homework.tasks:
            with locate_errors(homework.filename, task):
                _require_same_cases(task, copies[task.name])
                _require_failing_starter(copy, copies[task.name])
                _require_no_leaked_solution(task, visible)
            progress(f"{task.name}: the solution passes, and the starter does not.")
    return seconds


def _check_solution(homework: Homework, task: Task) -> Result:
    solution = task.solution
    if isinstance(task, kernel_exercise) and not emulator.is_kernel(solution):
        solution = emulator.cuda.jit(solution)  # @cuda.jit may stand above the declaration.
    return homework.exercise(task).check(solution)


def _require_passed(result: Result) -> None:
    if not result:
        raise HomeworkError(
            f"your own solution does not pass.\n{result._secret or result.message}",
            "mend the solution or the reference. If both are right, see the options for launches, "
            "tolerances and limits in docs/homework.md.",
        )


def _load_copy(homework: Homework) -> Homework:
    text = handout.students_copy(homework)
    try:
        return loading.from_text(text)
    except HomeworkError as error:
        cause = str(error).partition(": ")[2]
        raise HomeworkError(
            f"the handout's checks do not run outside your folder: {cause}",
            "let `inputs` and `reference` make their data from `rng`, and read no file.",
        ) from None


def _require_same_cases(task: Task, copied: Task) -> None:
    if not (isinstance(task, ArrayTask) and isinstance(copied, ArrayTask)):
        return
    if any(map(operator.ne, task.serialized_cases(), copied.serialized_cases())):
        raise HomeworkError(
            "the cases differ from one run to the next, so verdicts would too.",
            "take every random number from the `rng` that `inputs` is given.",
        )


def _require_failing_starter(copy: Homework, task: Task) -> None:
    text = f"{loading.IMPORTS}\n{copy.starter(task)}"
    try:
        namespace = loading.run(text, f"<starter of {task.name}>")
    except Exception as error:
        raise HomeworkError(f"the starter's cell raises {type(error).__name__}: {error}") from None
    exercise = copy.exercise(task)
    if exercise.variable not in namespace:
        raise HomeworkError(f"the starter has no {exercise.variable}.", "define it there.")
    if exercise.check(namespace[exercise.variable]):
        raise HomeworkError(
            "the starter already passes the cases that students have.",
            "leave more to do, or add a size that shows its fault.",
        )


def _visible_texts(homework: Homework, task: Task) -> list[str]:
    """Return the texts that students get with an exercise, with all white space removed."""
    with locate_errors(homework.filename, task):
        texts = [homework.introduction, task.task, *task.hints, homework.starter(task)]
    return ["".join(text.split()) for text in texts]


def _require_no_leaked_solution(task: Task, visible: dict[str, list[str]]) -> None:
    if not isinstance(task, ArrayTask):
        return
    tree = Source(task.function).tree
    body = tree.body[1:] if ast.get_docstring(tree) else tree.body
    solution = "".join("".join(map(ast.unparse, body)).split())
    for name, texts in visible.items():
        if any(solution in text for text in texts):
            raise HomeworkError(
                f"its whole solution stands in the task, hints or starter of {name}.",
                "take it out, since students get those.",
            )
