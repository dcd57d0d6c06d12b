"""Describes a grade in the format of Gradescope's results.json."""

from typing import Any

from firstkernel.grading.records import Assignment, Grade, Verdict
from firstkernel.judging import Exercise

_UNSEEN_CASES = (
    "It fails, or takes too long, on cases that your notebook's check does not try.\n"
    "Does it do the task as stated, for any sizes and any values?"
)
_MAX_INCIDENTS = 50


def results(
    feedback: Grade, marks: Grade, assignment: Assignment, *, is_exam: bool
) -> dict[str, Any]:
    """Take all text from `feedback`, and only numbers from `marks`, whose text may hold secrets."""
    tests = [
        _test(item, feedback.verdicts.get(item.name), marks.verdicts.get(item.name))
        for item in assignment.exercises.of_chapters(assignment.chapters)
    ]
    name, notes = feedback.submission.name, feedback.submission.notes
    # Even in an exam, a student must learn at once that the wrong file was sent.
    if not feedback.verdicts:
        heading, notes = f"Nothing could be marked. {name}", feedback.incidents + notes
    else:
        heading = f"Received {name}."
        if feedback.incidents:
            output = "\n".join(map(str, feedback.incidents[:_MAX_INCIDENTS]))
            tests.append({"name": "Notes on your notebook", "status": "failed", "output": output})
    visibility = "after_published" if is_exam else "visible"
    data: dict[str, Any] = {
        "score": round(sum(test.get("score", 0) for test in tests), 4),
        "output": "\n".join([heading.strip(), *map(str, notes)]),
        # The default for `output` is HTML.
        **dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text"),
        "stdout_visibility": "hidden",
        "tests": [test | {"visibility": visibility} for test in tests],
    }
    for part in (data, *data["tests"]):
        part["output"] = _valid_text(part["output"])
    return data


def _test(exercise: Exercise, feedback: Verdict | None, mark: Verdict | None) -> dict[str, Any]:
    name = f"{exercise.title} ({exercise.name})"
    feedback = feedback or Verdict(False, "not marked: see the message above")
    output = "\n".join(filter(None, [feedback.summary, feedback.message, feedback.text]))
    if exercise.kind == "explain":  # With no score, it is left to Gradescope's manual grading.
        return {"name": name, "output": output}
    points = (mark and mark.points) or 0
    if points < (feedback.points or 0):
        output = _UNSEEN_CASES if feedback.passed else f"{output}\n{_UNSEEN_CASES}"
    elif points >= exercise.points and not feedback.passed:
        output = "passed"
    score, most = round(max(0, min(points, exercise.points)), 4), round(exercise.points, 4)
    return {"name": name, "score": score, "max_score": most, "output": output}


def _valid_text(text: str) -> str:
    """Replace lone surrogates and NUL, which JSON can escape but not every reader takes."""
    return text.encode(errors="replace").decode().replace("\0", "?")
