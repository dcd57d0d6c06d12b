"""Grades many submissions, several at once, and writes their feedback pages."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from firstkernel.grading import feedback, runner
from firstkernel.grading.records import Assignment, Grade, Incident, Submission, Verdict
from firstkernel.judging import ExerciseSet
from firstkernel.notebook.writing import Backup, save

#: Sent by `kill`, and when the terminal is closed.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def grade_all(
    submissions: list[Submission],
    assignment: Assignment,
    pages: Path,
    backup: Backup,
    jobs: int,
    progress: Callable[[int, Grade], None],
    amend: Callable[[Grade], None] = lambda grade: None,
) -> tuple[list[Grade], bool]:
    """Return a grade for each submission, and whether grading was stopped before the last.

    `jobs` run at a time. As each ends, `progress` is given the count so far and the grade.
    `amend` may change a grade before its page is written.
    """
    names = feedback.page_names([submission.label for submission in submissions])
    pending = enumerate(submissions)
    done: dict[int, Grade] = {}

    async def worker() -> None:
        for index, submission in pending:
            notebooks = [submission, *submission.alternatives]
            grades = [await _grade(each, assignment) for each in notebooks]
            grade = _best(grades, assignment.exercises) if len(grades) > 1 else grades[0]
            amend(grade)
            if grade.verdicts or not submission.is_missing:
                _save_page(grade, pages / names[index], assignment, backup)
            done[index] = grade
            progress(len(done), grade)

    async def run_workers() -> None:
        task = asyncio.current_task()
        for stop in _STOP_SIGNALS:
            if task and signal.getsignal(stop) != signal.SIG_IGN:
                with suppress(RuntimeError):  # Not on Windows, nor outside the main thread.
                    task.get_loop().add_signal_handler(stop, task.cancel)
        # Unlike gather, a group lets every worker clean up before it passes on a cancellation.
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(jobs, len(submissions))):
                workers.create_task(worker())

    # ZeroMQ, which carries the kernels' messages, can't use Windows's default event loop.
    with (
        suppress(KeyboardInterrupt, asyncio.CancelledError),
        asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as loop,
    ):
        loop.run(run_workers())
    grades = [
        done.get(index) or _not_graded(submission, assignment, "grading was stopped")
        for index, submission in enumerate(submissions)
    ]
    return grades, len(done) < len(submissions)


async def _grade(submission: Submission, assignment: Assignment) -> Grade:
    try:
        return await runner.grade(submission, assignment)
    except Exception as error:  # One submission must not stop the rest from being graded.
        is_expected = isinstance(error, runner.MachineError | OSError)
        why = str(error) if is_expected else f"the grader failed with {error!r}"
        return _not_graded(submission, assignment, why)


def _best(grades: list[Grade], exercises: ExerciseSet) -> Grade:
    """Combine the grades of one student's notebooks, taking the best for each chapter."""
    if failed := [grade for grade in grades if not grade.graded]:
        return failed[0]
    verdicts: dict[str, Verdict] = {}
    counted = set()
    chapters = tuple(dict.fromkeys(chapter for grade in grades for chapter in grade.chapters))
    for chapter in chapters:
        names = [item.name for item in exercises.of_chapters([chapter])]
        ranks = {
            n: (
                chapter in grade.submission.chapters,
                sum(grade.verdicts[name].points or 0 for name in names),
                len(grade.waiting),
            )
            for n, grade in enumerate(grades)
            if names[0] in grade.verdicts
        }
        if ranks:
            best = max(ranks, key=ranks.__getitem__)
            verdicts |= {name: grades[best].verdicts[name] for name in names}
            counted.add(best)
    used = [grades[n] for n in sorted(counted)] or grades[:1]
    name = " + ".join(grade.submission.name for grade in used)
    others = [grade.submission.name for n, grade in enumerate(grades) if n not in counted]
    note = [Incident(f"also run, and scored no more: {', '.join(others)}")] if others else []
    submission = replace(used[0].submission, name=name, notes=used[0].submission.notes + note)
    return Grade(submission, chapters, verdicts, [i for grade in used for i in grade.incidents])


def _not_graded(submission: Submission, assignment: Assignment, why: str) -> Grade:
    incidents = [Incident(f"not graded: {why}")]
    return Grade(submission, assignment.chapters, incidents=incidents, graded=False)


def _save_page(grade: Grade, path: Path, assignment: Assignment, backup: Backup) -> None:
    try:
        page = feedback.page(grade, assignment.exercises).encode(errors="replace")
        path = save(path, page, replace=grade.graded, backup=backup)
        grade.page = f"{path.parent.name}/{path.name}"
    except Exception as error:  # The marks are kept even if the page fails.
        why = getattr(error, "strerror", None) or repr(error)
        grade.submission.notes.append(Incident(f"its feedback page could not be written ({why})"))
    for verdict in grade.verdicts.values():  # A large class's pictures would fill the memory.
        verdict.png = None
