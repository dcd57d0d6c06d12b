"""Grades many submissions, several at once, and writes the spreadsheet and the feedback pages."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from firstkernel.grading import feedback, runner, sheet
from firstkernel.grading.records import Grade, Incident, Limits
from firstkernel.grading.sheet import Row
from firstkernel.grading.submissions import Submission


def feedback_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}-feedback")


def grade_all(
    submissions: list[Submission],
    out: Path,
    *,
    chapters: tuple[int, ...],
    limits: Limits,
    jobs: int,
    progress: Callable[[int, Row], None],
) -> list[Row]:
    """Return the rows written to `out`. `progress` hears of each, and how many are done."""
    pages = feedback_folder(out)
    pages.mkdir(parents=True, exist_ok=True)
    names = feedback.page_names([submission.name for submission in submissions])
    waiting = iter(zip(submissions, names, strict=True))
    rows: dict[str, Row] = {}

    async def work() -> None:
        for submission, name in waiting:
            grade = await _grade(submission, chapters, limits)
            (pages / name).write_text(feedback.page(grade), "utf-8", errors="replace")
            rows[name] = sheet.summarize(grade, f"{pages.name}/{name}")
            progress(len(rows), rows[name])

    async def work_together() -> None:
        if task := asyncio.current_task():
            with suppress(RuntimeError):  # Not on Windows, nor outside the main thread.
                task.get_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        # Unlike gather, a group lets every worker clean up before it gives way to a cancellation.
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(jobs, len(submissions))):
                workers.create_task(work())

    # ZeroMQ, which carries the kernels' messages, can't use Windows's default event loop.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as loop:
        try:
            loop.run(work_together())
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    in_order = [rows[name] for name in names]
    sheet.write(in_order, out)
    return in_order


async def _grade(submission: Submission, chapters: tuple[int, ...], limits: Limits) -> Grade:
    try:
        return await runner.grade(submission, chapters, limits)
    except Exception as error:  # One submission must not cost the class its marks.
        known = isinstance(error, runner.KernelStartError)
        why = str(error) if known else f"the grader failed with {error!r}"
        return Grade(submission.name, chapters, {}, [Incident(f"not graded: {why}")], graded=False)
