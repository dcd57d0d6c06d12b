"""Grades many submissions, several at once, and writes their feedback pages."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from firstkernel.grading import feedback, runner, saving, sheet
from firstkernel.grading.records import Assignment, Grade, Incident, Submission
from firstkernel.grading.sheet import SheetRow
from firstkernel.notebook.writing import Backup

#: Sent by `kill`, and when the terminal is closed.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass(frozen=True)
class BatchResult:
    #: One for each submission, even if grading was stopped before it.
    rows: list[SheetRow]
    stopped: bool


def feedback_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}-feedback")


def backup_for(out: Path) -> Backup:
    return Backup(out.parent, out.with_name(f"{out.stem}-earlier"))


def grade_all(
    submissions: list[Submission],
    pages: Path,
    assignment: Assignment,
    *,
    backup: Backup,
    jobs: int,
    progress: Callable[[int, SheetRow], None],
) -> BatchResult:
    """Grade `jobs` submissions at a time. Call `progress` with the count so far and each row."""
    names = feedback.page_names([submission.name for submission in submissions])
    pending = enumerate(submissions)
    rows: dict[int, SheetRow] = {}

    async def worker() -> None:
        for index, submission in pending:
            grade = await _grade(submission, assignment)
            rows[index] = _save_page(grade, pages / names[index], assignment, backup)
            progress(len(rows), rows[index])

    async def run_workers() -> None:
        if task := asyncio.current_task():
            for stop in (
                each for each in _STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN
            ):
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
    in_order = [
        rows.get(index) or sheet.summarize(_not_graded(each, assignment, "grading was stopped"), "")
        for index, each in enumerate(submissions)
    ]
    return BatchResult(in_order, stopped=len(rows) < len(submissions))


async def _grade(submission: Submission, assignment: Assignment) -> Grade:
    try:
        return await runner.grade(submission, assignment)
    except Exception as error:  # One submission must not stop the rest from being graded.
        is_expected = isinstance(error, runner.MachineError | OSError)
        why = str(error) if is_expected else f"the grader failed with {error!r}"
        return _not_graded(submission, assignment, why)


def _not_graded(submission: Submission, assignment: Assignment, why: str) -> Grade:
    incidents = [Incident(f"not graded: {why}")]
    return Grade(
        submission.name, assignment.chapters, {}, incidents, graded=False, notes=submission.notes
    )


def _save_page(grade: Grade, path: Path, assignment: Assignment, backup: Backup) -> SheetRow:
    """Write the feedback page, and return the grade's row of the spreadsheet."""
    try:
        page = feedback.page(grade, assignment.exercises).encode(errors="replace")
        path = saving.save(path, page, replace=grade.graded, backup=backup)
    except Exception as error:  # The row is kept even if its page fails.
        why = getattr(error, "strerror", None) or repr(error)
        note = Incident(f"its feedback page could not be written ({why})")
        return sheet.summarize(replace(grade, notes=(*grade.notes, note)), "")
    return sheet.summarize(grade, f"{path.parent.name}/{path.name}")
