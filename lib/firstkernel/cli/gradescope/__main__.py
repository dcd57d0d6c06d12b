"""Marks the submission in Gradescope's folders. Its arguments are their root, and a user.

A notebook can put whatever it can read into an error message, and students see their results. So
a homework's notebook is run twice: first on the handout's checks, for all the text of the results,
and then on the teacher's file, for the points alone.

If the grader itself fails it writes no results.json, which Gradescope reports as its own error.
"""

import asyncio
import json
import multiprocessing
import os
import pwd
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from firstkernel.backend import swap
from firstkernel.cli import assignments
from firstkernel.grading import plan, results_json, runner, submissions
from firstkernel.grading.cells import analyze
from firstkernel.grading.records import (
    SOLUTIONS_NOTE,
    Assignment,
    Grade,
    Incident,
    Limits,
    Submission,
)
from firstkernel.homework import handout, loading
from firstkernel.notebook.writing import write_atomically


def main(root: Path, user: str, scratch: Path) -> None:
    results = root / "results" / "results.json"
    results.unlink(missing_ok=True)
    settings = json.loads((root / "source" / "settings.json").read_bytes())
    private = scratch / "private"
    private.mkdir(mode=0o700)
    scratch.chmod(0o755)
    if settings["homework"]:
        file = shutil.copytree(root / "source" / "homework", private / "homework")
        file /= settings["homework"]
        homework, marking = assignments.of_homework(file, Limits(), scratch, print)
        (scratch / "checks.py").write_text(handout.students_copy(homework), "utf-8")
        with swap.installed():
            copy = loading.from_file(scratch / "checks.py")
        exercises = copy.exercises(marking.exercises.handouts[0][1])
        public = replace(marking, exercises=exercises, chapters=(copy.title,))
    else:
        public = marking = assignments.of_chapters(settings["chapters"], Limits())
    feedback = marks = _run_as(user, scratch, public, lambda: _choose(root / "submission", public))
    if marking is not public and feedback.verdicts:
        private.chmod(0o755)
        marks = _run_as(user, scratch, marking, lambda: feedback.submission)
    data = results_json.results(feedback, marks, marking, is_exam=settings["exam"])
    write_atomically(results, json.dumps(data, indent=1, allow_nan=False).encode())


def _choose(folder: Path, assignment: Assignment) -> Submission:
    """Return the notebook with the most answers, and name the others in its notes."""

    def rank(each: Submission) -> tuple[bool, int]:
        cells = [analyze(*numbered) for numbered in each.code.items()]
        if each.is_solutions or not cells:
            return False, 0
        answers = plan.answer_plans(cells, assignment.chapters, assignment.exercises)
        return True, sum(bool(answer.own_cells or answer.expressions[1:]) for answer in answers)

    found, _ = submissions.find(folder, assignment)
    if not found:
        return Submission("", problem="no notebook was sent: hand in the .ipynb file")
    chosen = max(found, key=rank)
    if chosen.is_solutions:
        chosen.problem = SOLUTIONS_NOTE
    if others := [each.name for each in found if each is not chosen]:
        chosen.notes.append(Incident(f"one notebook counts, so not marked: {', '.join(others)}"))
    return chosen


def _run_as(
    user: str, scratch: Path, assignment: Assignment, read: Callable[[], Submission]
) -> Grade:
    """Read and grade a submission in a child process, which has only this user's permissions."""
    account, home = pwd.getpwnam(user), tempfile.mkdtemp(dir=scratch)
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child() -> None:
        os.environ["HOME"] = home
        if account.pw_uid != os.getuid():
            os.chown(home, account.pw_uid, account.pw_gid)
            os.setgroups([])
            os.setgid(account.pw_gid)
            os.setuid(account.pw_uid)  # It also closes this process to ptrace, and in /proc.
        sender.send(asyncio.run(runner.grade(read(), assignment)))

    multiprocessing.get_context("fork").Process(target=child).start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        sys.exit("Not graded: the grader failed, or was killed for lack of memory.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        main(Path(sys.argv[1]), sys.argv[2], Path(temporary))
