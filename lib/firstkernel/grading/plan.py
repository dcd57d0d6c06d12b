"""Decides which exercises a notebook holds, which cells to run, and when to judge each answer."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache

from firstkernel.grading import modules
from firstkernel.grading.cells import Cell, analyze
from firstkernel.judging import ChapterId, Exercise, ExerciseSet
from firstkernel.notebook.dependencies import Piece, backward_slice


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
    used = set().union(*(cell.uses for cell in related))
    _, needs = backward_slice(used, [Piece(cell.uses, cell.constants) for cell in cells])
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


def cells_to_run(cells: list[Cell], exercises: ExerciseSet) -> list[Cell]:
    """Return all that the student wrote or changed, and what that needs of the course's own cells.

    The rest, a chapter's demonstrations and pictures, would take most of the time and can't
    change a verdict. Where only a cell's imports or functions are needed, each is a cell here.
    """
    variables = {exercise.variable for exercise in exercises.items}
    data = set().union(*(cell.binds - cell.constants for cell in cells)) - variables
    required = [c for c in cells if c.source not in _course_cells(exercises) or c.binds & variables]
    parts = {c.number: [analyze(c.number, source) for source in c.definitions] for c in cells}

    def only_as_a_whole(cell: Cell) -> set[str]:
        """Return the names that need the whole cell. It may fill any array that it mentions."""
        others = cell.binds.difference(*(part.binds for part in parts[cell.number]))
        return others | cell.handles & data

    pieces = [Piece(cell.uses, only_as_a_whole(cell)) for cell in cells]
    pieces += [Piece(part.uses, part.binds) for each in parts.values() for part in each]
    _, needed = backward_slice(set().union(*(cell.uses for cell in required)), pieces)
    chosen = []
    for cell in cells:
        if cell in required or needed & only_as_a_whole(cell):
            chosen.append(cell)
        else:
            chosen += [part for part in parts[cell.number] if needed & part.binds]
    return chosen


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
