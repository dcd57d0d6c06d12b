"""Notices, before anything is run, that a class is about to be marked on the wrong exercises."""

from collections import Counter

from firstkernel import course
from firstkernel.grading.cells import analyze
from firstkernel.grading.records import Assignment, Submission


def check(submissions: list[Submission], assignment: Assignment) -> None:
    """Raise ValueError if no notebook fits the assignment, or if more fit some other one."""
    notebooks = [each for each in submissions if each.code and not each.is_solutions]
    kinds = [_other_assignment(each, assignment) for each in notebooks]
    others = list(filter(None, kinds))
    asked = set(assignment.chapters) or {item.chapter for item in assignment.exercises.items}
    fitting = sum(
        not (other or asked.isdisjoint(each.chapters))
        for each, other in zip(notebooks, kinds, strict=True)
    )
    if not notebooks or (fitting and fitting >= len(others)):
        return
    title = assignment.exercises.title
    chapters = Counter(chapter for each in notebooks for chapter in each.chapters)
    if others:
        why = f"{len(others)} of {len(notebooks)} notebooks {Counter(others).most_common(1)[0][0]}"
    elif title:
        why = f'no notebook holds an exercise of "{title}". Check the file of --exercises.'
    elif chapters:
        why = f"most notebooks are chapter {chapters.most_common(1)[0][0]}. Check --chapter."
    else:
        why = (
            "no notebook holds one of the course's exercises. For a homework, add --exercises FILE."
        )
    raise ValueError(f"nobody was marked: {why}")


def _other_assignment(submission: Submission, assignment: Assignment) -> str:
    """Return what else the notebook is, with the fix, or "". Two may share an exercise's name."""
    cells = [analyze(*numbered) for numbered in submission.code.items()]
    checked = {name for cell in cells for name in cell.checks}
    bound = {name for cell in cells for name in cell.binds}
    held = checked | {name.removeprefix("my_") for name in bound if name.startswith("my_")}
    exercises = assignment.exercises
    ours = {item.name for item in exercises.items}
    known, unknown = held & ours, held - ours
    # An exam has only its answers' names to go by.
    is_mostly_unknown = len(unknown) >= max(1, len(known) + 2 * bool(checked))
    if not exercises.title:
        advice = "are a homework's. Add --exercises FILE, with the file that it was made from."
        return advice if "load_checks" in bound or is_mostly_unknown else ""
    from_course = unknown & {item.name for item in course.exercises().items}
    if len(from_course) > len(known) and "load_checks" not in bound:
        return "are chapters of the course. Leave out --exercises."
    # Some exercises have no check cell, and a student's helper may also be called my_something.
    handout = "".join(cell.source for cell in cells if "load_checks" in cell.binds)
    assigned = {name for name in unknown if name in checked or f"name='{name}'" in handout}
    # A teacher may add an exercise after handing out, or drop one. Both at once is another file.
    if ours - held and (assigned or is_mostly_unknown):
        names = ", ".join(sorted(assigned or unknown))
        return f'have {names}, which "{exercises.title}" lacks. Check the file of --exercises.'
    return ""
