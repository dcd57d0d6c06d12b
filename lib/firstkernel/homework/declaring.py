"""The three functions with which a teacher declares exercises."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from firstkernel.homework.kernels import KernelTask
from firstkernel.homework.predictions import PredictionTask
from firstkernel.homework.programs import ProgramTask
from firstkernel.homework.task import HomeworkError, Task

Solution = TypeVar("Solution")

#: Collects the tasks of the file that is being loaded. Unset if the file is run as a script.
declared: ContextVar[list[Task]] = ContextVar("declared")


def kernel_exercise(
    title: str,
    *,
    task: str,
    inputs: Callable[..., dict[str, Any]],
    reference: Callable[..., Any],
    hints: Sequence[str] = (),
    points: float = 1,
    starter: Any = None,
    sizes: Sequence[Any] = (),
    hidden: Sequence[Any] = (),
    smallest: int = 1,
    largest: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    rounds: int | None = None,
    block: Any = None,
    grid: Any = None,
    shared_bytes: int = 0,
    budget: Any = None,
) -> Callable[[Solution], Solution]:
    """Declare an exercise whose solution is the decorated kernel. Its first parameter is output."""
    return _declare(KernelTask(**locals()))


def program_exercise(
    title: str,
    *,
    task: str,
    inputs: Callable[..., dict[str, Any]],
    reference: Callable[..., Any],
    hints: Sequence[str] = (),
    points: float = 1,
    starter: Any = None,
    sizes: Sequence[Any] = (),
    hidden: Sequence[Any] = (),
    smallest: int = 1,
    largest: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    rounds: int | None = None,
    copies_in: int | None = None,
    host_may_compute: bool = False,
    launches: int = 500,
    seconds: float = 20,
) -> Callable[[Solution], Solution]:
    """Declare an exercise whose solution is the decorated function, which launches kernels."""
    return _declare(ProgramTask(**locals()))


def prediction(
    name: str,
    title: str,
    *,
    task: str,
    answers: Mapping[str, Any],
    hints: Sequence[str] = (),
    points: float = 1,
) -> None:
    """Declare questions that are answered by filling in a dict."""
    _declare(PredictionTask(**locals()))


def _declare(task: Task) -> Callable[[Solution], Solution]:
    task.line = sys._getframe(2).f_lineno
    declared.get([]).append(task)

    def attach_solution(solution: Solution) -> Solution:
        function = getattr(solution, "py_func", solution)
        if not inspect.isfunction(function):
            raise HomeworkError(f"{solution!r:.80} is no solution.", "decorate a `def`.")
        task.name, task.solution = function.__name__, solution
        return solution

    return attach_solution
