"""Decides which exercises a notebook holds, which cells to run, and when to check each answer."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache

from firstkernel.grading import modules
from firstkernel.grading.cells import Cell, analyze
from firstkernel.judging import ChapterId, Exercise, ExerciseSet
from firstkernel.notebook.dependencies import Piece, backward_slice


@dataclass(frozen=True)
class AnswerPlan:
    """Where one exercise's answer is in a notebook, and when to check it."""

    exercise: Exercise
    #: Where to look for the answer: its variable, then whatever the student's own check was given.
    expressions: tuple[str, ...]
    #: The last cell that sets the answer.
    cell: Cell | None
    #: The number of the cell after which the answer is final.
    check_after: int
    #: A later cell of the student's that redefines something that it uses, and may have fixed it.
    recheck_after: int | None
    #: An earlier cell of the student's that also set the variable.
    replaced_cell: int | None


def recognize_chapters(cells: list[Cell], exercises: ExerciseSet) -> tuple[ChapterId, ...]:
    """Identify the chapters from the code alone, since file names and metadata get lost."""
    bound = set().union(*(cell.binds for cell in cells))
    checked = set().union(*(cell.checks for cell in cells))
    evidence: Counter[ChapterId] = Counter()
    for exercise in exercises.items:
        evidence[exercise.chapter] += (exercise.variable in bound) + 2 * (exercise.name in checked)
    if not any(evidence.values()):  # The exercises were deleted, but the lesson may be there.
        sources = {cell.source for cell in cells}
        handed_out = _chapter_cells(exercises)
        shared = {chapter: len(sources & handed_out[chapter].keys()) for chapter in evidence}
        closest = max(shared, key=shared.__getitem__)
        return (closest,) if 2 * shared[closest] > len(handed_out[closest]) else ()
    # A single variable may have the name of another chapter's answer by chance.
    threshold = 2 if max(evidence.values()) >= 2 else 1
    return tuple(chapter for chapter, count in evidence.items() if count >= threshold)


def is_attempted(cells: list[Cell], exercises: ExerciseSet) -> bool:
    """Return whether the student wrote an answer, or code at or below the first exercise."""
    variables = {exercise.variable for exercise in exercises.items}
    in_exercises = False
    for cell in cells:
        is_own = cell.source not in _course_cells(exercises)
        answers = cell.binds & variables
        in_exercises = in_exercises or bool(answers or cell.checks or cell.uses & variables)
        is_work = answers or (in_exercises and not cell.is_boilerplate)
        if is_own and (is_work or any(is_star for _, is_star in modules.imports(cell.source))):
            return True
    return not any(cell.binds & variables for cell in cells) and any(c.checks for c in cells)


def without_superseded_starters(cells: list[Cell], exercises: ExerciseSet) -> list[Cell]:
    """Keep an untouched starter cell from overwriting an answer that was written above it."""
    variables = {exercise.variable for exercise in exercises.items}
    written: set[str] = set()
    kept = []
    for cell in cells:
        if cell.source not in _course_cells(exercises):
            written |= cell.binds
        elif cell.binds & variables & written:
            rest = [text for text in cell.repeatable if not analyze(0, text).binds & written]
            cell = analyze(cell.number, "\n".join(rest))
        kept.append(cell)
    return kept


def answer_plans(
    cells: list[Cell], chapters: tuple[ChapterId, ...], exercises: ExerciseSet
) -> list[AnswerPlan]:
    return [_plan_answer(cells, each, exercises) for each in exercises.of_chapters(chapters)]


def _plan_answer(cells: list[Cell], exercise: Exercise, exercises: ExerciseSet) -> AnswerPlan:
    variable, name = exercise.variable, exercise.name
    related = [cell for cell in cells if variable in cell.binds | cell.uses or name in cell.checks]
    checked = [cell.checks[name] for cell in related if name in cell.checks]
    setters = [cell for cell in related if variable in cell.binds]
    # Check as early as possible, since a later exercise may reuse a helper's name. But wait for
    # any helper that the student defined further down.
    check_after = related[-1].number if related else cells[-1].number
    used = set().union(*(cell.uses for cell in related))
    _, needs = backward_slice(used, [Piece(cell.uses, cell.constants) for cell in cells])
    for needed in needs:
        first = next((cell.number for cell in cells if needed in cell.binds), 0)
        check_after = max(check_after, first)
    alternatives = [expression for expression in checked if expression != variable][-1:]
    own = [cell for cell in cells if cell.source not in _course_cells(exercises)]
    redefining = [cell.number for cell in own if cell.number > check_after and cell.binds & needs]
    recheck_after = max(redefining, default=None)
    replaced_cell = max((cell.number for cell in setters[:-1] if cell in own), default=None)
    answer_cell = setters[-1] if setters else None
    if alternatives and answer_cell not in own:  # The student's answer has another name.
        named = [c for c in own if alternatives[0] in c.binds and c.number <= check_after]
        answer_cell = named[-1] if named else answer_cell
    return AnswerPlan(
        exercise, (variable, *alternatives), answer_cell, check_after, recheck_after, replaced_cell
    )


def cells_to_run(cells: list[Cell], exercises: ExerciseSet) -> list[Cell]:
    """Return the cells that the student wrote or changed, and the course's cells that they need.

    The rest, a chapter's demonstrations and pictures, would take most of the time and can't
    change a verdict. Where only a cell's imports or functions are needed, each becomes a Cell.
    """
    variables = {exercise.variable for exercise in exercises.items}
    data = set().union(*(cell.binds - cell.constants for cell in cells)) - variables
    required = [c for c in cells if c.source not in _course_cells(exercises) or c.binds & variables]
    parts = {c.number: [analyze(c.number, source) for source in c.definitions] for c in cells}

    def whole_cell_writes(cell: Cell) -> set[str]:
        """Return the names that only the whole cell sets. It may fill any array it mentions."""
        not_in_parts = cell.binds.difference(*(part.binds for part in parts[cell.number]))
        return not_in_parts | cell.mentions & data

    pieces = [Piece(cell.uses, whole_cell_writes(cell)) for cell in cells]
    pieces += [Piece(part.uses, part.binds) for each in parts.values() for part in each]
    _, needed = backward_slice(set().union(*(cell.uses for cell in required)), pieces)
    chosen = []
    for cell in cells:
        if cell in required or needed & whole_cell_writes(cell):
            chosen.append(cell)
        else:
            chosen += [part for part in parts[cell.number] if needed & part.binds]
    return chosen


def is_meant_to_fail(cell: Cell, exercises: ExerciseSet) -> bool:
    return _course_cells(exercises).get(cell.source, False)


@cache
def _course_cells(exercises: ExerciseSet) -> dict[str, bool]:
    """Map the source of every cell of the course to whether that cell is meant to raise."""
    return {
        key: fails for cells in _chapter_cells(exercises).values() for key, fails in cells.items()
    }


@cache
def _chapter_cells(exercises: ExerciseSet) -> dict[ChapterId, dict[str, bool]]:
    return {
        number: {
            "".join(cell["source"]).rstrip(): "raises-exception" in cell["metadata"].get("tags", ())
            for cell in json.loads(path.read_bytes())["cells"]
            if cell["cell_type"] == "code"
        }
        for number, path in exercises.handouts
    }
