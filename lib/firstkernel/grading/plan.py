"""Decides which exercises a notebook holds, which cells to run, and when to judge each answer."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache

from firstkernel.grading import modules
from firstkernel.grading.cells import Cell, analyze
from firstkernel.judging import ChapterId, Exercise, ExerciseSet


@dataclass(frozen=True)
class Question:
    """One exercise, as it stands in one notebook."""

    exercise: Exercise
    #: Where to look for the answer: its variable, then whatever the student's own check was given.
    expressions: tuple[str, ...]
    #: The last cell that sets the answer.
    answer_cell: Cell | None
    #: The number of the cell after which the answer is final.
    after: int
    #: A later cell of the student's that redefines something it uses, and may be the mend.
    again: int | None
    #: An earlier cell of the student's that set the variable too.
    replaced: int | None


def recognize_chapters(cells: list[Cell], exercises: ExerciseSet) -> tuple[ChapterId, ...]:
    """Tell the chapter from the code alone, since file names and metadata get lost."""
    bound = set().union(*(cell.binds for cell in cells))
    checked = set().union(*(cell.checks for cell in cells))
    signs: Counter[ChapterId] = Counter()
    for exercise in exercises.items:
        signs[exercise.chapter] += (exercise.variable in bound) + 2 * (exercise.name in checked)
    if not any(signs.values()):  # The exercises were deleted, but the lesson may be there.
        sources = {cell.source for cell in cells}
        handed_out = _chapter_cells(exercises)
        shared = {chapter: len(sources & handed_out[chapter].keys()) for chapter in signs}
        closest = max(shared, key=shared.__getitem__)
        return (closest,) if 2 * shared[closest] > len(handed_out[closest]) else ()
    # One variable of a second chapter may be named so by chance.
    enough = 2 if max(signs.values()) >= 2 else 1
    return tuple(chapter for chapter, count in signs.items() if count >= enough)


def is_attempted(cells: list[Cell], exercises: ExerciseSet) -> bool:
    """Whether there is code of the student's at or below the first exercise, or in place of it."""
    variables = {exercise.variable for exercise in exercises.items}
    begun = False
    for cell in cells:
        is_own = cell.source not in _course_cells(exercises)
        answers = cell.binds & variables
        begun = begun or bool(answers or cell.checks or cell.uses & variables)
        if is_own and (answers or (begun and not cell.is_idle) or _takes_all(cell)):
            return True
    return not any(cell.binds & variables for cell in cells) and any(c.checks for c in cells)


def without_spent_starters(cells: list[Cell], exercises: ExerciseSet) -> list[Cell]:
    """Keep an untouched starter cell from overwriting an answer that was written above it."""
    variables = {exercise.variable for exercise in exercises.items}
    written: set[str] = set()
    kept = []
    for cell in cells:
        if cell.source not in _course_cells(exercises):
            written |= cell.binds
        elif cell.binds & variables & written:
            rest = [text for text in cell.salvage if not analyze(0, text).binds & written]
            cell = analyze(cell.number, "\n".join(rest))
        kept.append(cell)
    return kept


def _takes_all(cell: Cell) -> bool:
    return any(takes_all for _, takes_all in modules.imports(cell.source))


def questions(
    cells: list[Cell], chapters: tuple[ChapterId, ...], exercises: ExerciseSet
) -> list[Question]:
    return [_question(cells, exercise, exercises) for exercise in exercises.of_chapters(chapters)]


def _question(cells: list[Cell], exercise: Exercise, exercises: ExerciseSet) -> Question:
    variable, name = exercise.variable, exercise.name
    related = [cell for cell in cells if variable in cell.binds | cell.uses or name in cell.checks]
    given = [cell.checks[name] for cell in related if name in cell.checks]
    setters = [cell for cell in related if variable in cell.binds]
    # Not at the notebook's end, where a later exercise may have reused a helper's name; but late
    # enough for a helper that the student wrote further down.
    after = related[-1].number if related else cells[-1].number
    needs = _closure(related, cells)
    for needed in needs:
        first = next((cell.number for cell in cells if needed in cell.binds), 0)
        after = max(after, first)
    others = [expression for expression in given if expression != variable][-1:]
    own = [cell for cell in cells if cell.source not in _course_cells(exercises)]
    again = max((c.number for c in own if c.number > after and c.binds & needs), default=None)
    replaced = max((cell.number for cell in setters[:-1] if cell in own), default=None)
    answer_cell = setters[-1] if setters else None
    if others and answer_cell not in own:  # The student's answer has another name.
        named = [cell for cell in own if others[0] in cell.binds and cell.number <= after]
        answer_cell = named[-1] if named else answer_cell
    return Question(exercise, (variable, *others), answer_cell, after, again, replaced)


def _closure(start: list[Cell], cells: list[Cell]) -> set[str]:
    """Return the names that these cells use, and those that the functions among them use."""
    names = set().union(*(cell.uses for cell in start))
    while more := set().union(*(cell.uses for cell in cells if cell.constants & names)) - names:
        names |= more
    return names


def cells_to_run(cells: list[Cell], exercises: ExerciseSet) -> list[Cell]:
    """Return all that the student wrote or changed, and what that needs of the course's own cells.

    The rest, a chapter's demonstrations and pictures, would take most of the time and can't
    change a verdict. Where only a cell's imports or functions are needed, each is a cell here.
    """
    variables = {exercise.variable for exercise in exercises.items}
    data = set().union(*(cell.binds - cell.constants for cell in cells)) - variables
    needed: set[str] = set()
    while True:
        chosen = [
            part for cell in cells for part in _needed_of(cell, needed, data, variables, exercises)
        ]
        uses = set().union(*(part.uses for part in chosen))
        if uses <= needed:
            return chosen
        needed |= uses


def _needed_of(
    cell: Cell, needed: set[str], data: set[str], variables: set[str], exercises: ExerciseSet
) -> list[Cell]:
    if cell.source not in _course_cells(exercises) or cell.binds & variables:
        return [cell]
    parts = [analyze(cell.number, source) for source in cell.definitions]
    otherwise_bound = cell.binds.difference(*(part.binds for part in parts))
    # Any cell that handles an array may fill it.
    if needed & (otherwise_bound | cell.handles & data):
        return [cell]
    return [part for part in parts if needed & part.binds]


def is_meant_to_fail(cell: Cell, exercises: ExerciseSet) -> bool:
    return _course_cells(exercises).get(cell.source, False)


@cache
def _course_cells(exercises: ExerciseSet) -> dict[str, bool]:
    """Return the source of each installed chapter's cells, and whether it shows an error."""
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
