"""Grades one submission: runs its cells in order, and has each answer judged on the way."""

import json
import secrets
import tempfile
from dataclasses import replace
from pathlib import Path

import firstkernel
from firstkernel.grading import modules, plan
from firstkernel.grading.cells import Cell, analyze
from firstkernel.grading.kernel import Failure, Kernel
from firstkernel.grading.plan import Question
from firstkernel.grading.records import Assignment, Grade, Incident, Submission, Verdict
from firstkernel.judging.clock import AwakeClock

_SECONDS_TO_START = 60
_SUMMARIES = {"passed": "passed", "failed": "wrong answer", "unsolved": "not solved yet"}


class MachineError(Exception):
    """The grader's kernel does not start, or its disk is full: no fault of the student's."""


async def grade(submission: Submission, assignment: Assignment) -> Grade:
    exercises, chapters = assignment.exercises, assignment.chapters
    result = Grade(
        submission.name, chapters, is_solutions=submission.is_solutions, notes=submission.notes
    )
    if submission.problem:
        result.incidents.append(Incident(submission.problem))
        return result
    cells = [analyze(*numbered) for numbered in submission.code.items()]
    files = modules.written(cells) | submission.files
    cells = modules.resolve(cells, files)
    found = plan.recognize_chapters(cells, exercises)
    result.chapters = chapters or found
    if not found:
        whose = "homework's" if exercises.title else "course's"
        result.incidents.append(Incident(f"the notebook holds none of the {whose} exercises"))
        return result
    if not set(found) & set(result.chapters):
        result.incidents.append(Incident(f"this notebook is chapter {found[0]}"))
        return result
    with tempfile.TemporaryDirectory(prefix="grade-", ignore_cleanup_errors=True) as scratch:
        for name, data in files.items():
            place = Path(scratch, "work", name)
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(data)
        cells = plan.without_spent_starters(cells, exercises)
        await _Run(result, Path(scratch), assignment).through(cells, files)
    return result


class _Run:
    def __init__(self, result: Grade, scratch: Path, assignment: Assignment) -> None:
        self._result, self._scratch = result, scratch
        self._exercises, self._limits = assignment.exercises, assignment.limits
        self._judge_name = f"_judge_{secrets.token_hex(8)}"
        self._kernel: Kernel | None = None
        #: What brings a new kernel to the state of one that died.
        self._history: list[str] = []
        self._failures: dict[int, Failure] = {}
        self._clock = AwakeClock()
        self._preload: list[str] = []

    async def through(self, cells: list[Cell], files: dict[str, bytes]) -> None:
        questions = plan.questions(cells, self._result.chapters, self._exercises)
        to_run = plan.cells_to_run(cells, self._exercises)
        code = [cell.source.encode() for cell in to_run] + list(files.values())
        # Importing Numba takes a second or more, which is no part of a student's time.
        self._preload = ["numba"] if any(b"numba" in text for text in code) else []
        verdicts = self._result.verdicts
        for question in questions:
            verdicts[question.exercise.name] = Verdict(False, "not reached in time")
        try:
            for cell in cells:
                for part in to_run:
                    if part.number == cell.number:
                        await self._run_cell(part)
                for question in questions:
                    name = question.exercise.name
                    if question.after == cell.number:
                        verdicts[name] = await self._judge(question)
                    elif question.again == cell.number and not verdicts[name].passed:
                        second = await self._judge(question)
                        if second.passed:
                            verdicts[name] = replace(second, source=cell.source + cell.imported)
        except TimeoutError:
            limit = self._limits.notebook_seconds
            self._result.incidents.append(Incident(f"the notebook timed out after {limit:g} s"))
        finally:
            if self._kernel is not None:
                await self._kernel.stop()

    async def _run_cell(self, cell: Cell) -> None:
        if cell.installs:
            self._note(cell, "installs packages, and that line was left out")
        failure = await self._run(cell.runnable, self._limits.cell_seconds)
        if failure is None or not failure.harmful:
            self._history.append(cell.runnable)
        if failure is None or (
            plan.is_meant_to_fail(cell, self._exercises) and not failure.harmful
        ):
            return
        self._failures[cell.number] = failure
        self._note(cell, failure.what)
        # One missing package, or an input(), should not take the cell's other lines with it.
        if cell.salvage != [cell.runnable]:
            for definition in cell.salvage:
                if await self._run(definition, self._limits.cell_seconds) is None:
                    self._history.append(definition)

    def _note(self, cell: Cell, what: str) -> None:
        self._result.incidents.append(Incident(what, cell.number, cell.source))

    async def _judge(self, question: Question) -> Verdict:
        exercise, cell = question.exercise, question.answer_cell
        source = cell.source + cell.imported if cell else ""
        report = self._scratch / secrets.token_hex(8)
        seconds = max(self._limits.cell_seconds, self._limits.least_to_check)
        arguments = (exercise.name, question.expressions, str(report))
        if failure := await self._run(f"{self._judge_name}.check{arguments!r}", seconds):
            if self._exercises.title:  # What a homework's check raises may quote a hidden case.
                kind, _, secret = failure.what.partition(": ")
                return Verdict(False, f"checking it {kind}", source=source, secret=secret)
            return Verdict(False, f"checking it {failure.what}", source=source)
        if not report.exists():
            return Verdict(False, "the notebook kept the checker from running", source=source)
        said = json.loads(report.read_bytes())
        status = said["status"]
        if cell and cell.number in self._failures and status in ("missing", "unsolved"):
            summary = f"its cell ({cell.number}) {self._failures[cell.number].what}"
            return Verdict(False, summary, source=source)
        if status == "missing" and cell:
            why = f"cell {cell.number} should set it, but it is gone after cell {question.after}"
            if cell.number == question.after:
                why = f"cell {cell.number} ends without it"
            return Verdict(False, f"{exercise.variable} is not defined: {why}", source=source)
        if status == "missing":
            names = " or ".join(question.expressions)
            return Verdict(False, f"no cell defines {names}", source=source)
        verdict = Verdict(status == "passed", _SUMMARIES[status], said["message"], source)
        verdict.wrong, verdict.secret = status == "failed", said["secret"]
        if cell and question.replaced and not verdict.passed:
            verdict.summary += f" in cell {cell.number}, which replaces cell {question.replaced}"
        if status == "failed" and self._kernel and self._kernel.alive:
            picture = report.with_suffix(".png")
            await self._kernel.run(f"{self._judge_name}.draw({str(picture)!r})", seconds)
            verdict.png = picture.read_bytes() if picture.exists() else None
        return verdict

    async def _run(self, source: str, seconds: float) -> Failure | None:
        while self._kernel is None or not self._kernel.alive:
            await self._start_and_replay()
        failure = await self._kernel.run(source, self._at_most(seconds))
        if failure:
            self._make_sure_of_disk()
        return failure

    def _make_sure_of_disk(self) -> None:
        try:
            with tempfile.TemporaryFile(dir=self._scratch.parent) as file:
                file.write(bytes(4096))
        except OSError as error:
            raise MachineError(
                f"can't write in {self._scratch.parent} ({error.strerror})"
            ) from None

    def _at_most(self, seconds: float) -> float:
        left = self._limits.notebook_seconds - self._clock.seconds()
        if left <= 0:
            raise TimeoutError
        return min(seconds, left)

    async def _start_and_replay(self) -> None:
        kernel = await self._start()
        for source in list(self._history):
            await kernel.run(source, self._at_most(self._limits.cell_seconds))
            if not kernel.alive:
                self._history.remove(source)
                return

    async def _start(self) -> Kernel:
        arguments = (self._judge_name, self._exercises.origin, self._preload)
        # The grader's own copy of the package, even where that one is not installed.
        install = (
            f"import sys; sys.path.insert(0, {str(Path(firstkernel.__file__).parents[1])!r})\n"
            "import firstkernel; del sys.path[0]\n"
            "from firstkernel.grading.judge import install\n"
            f"install(get_ipython(), *{arguments!r})\n"
            "del sys, firstkernel, install"
        )
        for _ in range(3):  # Another program may take a port between its choice and its use.
            if self._kernel is not None:
                await self._kernel.stop()
            self._kernel = Kernel(self._scratch, self._limits.memory_mib, self._clock)
            try:
                await self._kernel.start(_SECONDS_TO_START)
            except (RuntimeError, OSError) as error:
                why = str(error)
                continue
            if failure := await self._kernel.run(install, _SECONDS_TO_START):
                raise MachineError(f"loading the checkers {failure.what}")
            return self._kernel
        raise MachineError(f"Python's kernel does not start ({why})")
