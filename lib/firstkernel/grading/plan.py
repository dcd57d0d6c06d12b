"""Decides which exercises a notebook holds, which cells to run, and when to check each answer."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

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
    #: The names that the answer depends on.
    needs: frozenset[str]
    #: The number of the cell after which the variable is final.
    final_after: int
    #: The cells after which it is checked, until it passes. Each may give it other helpers.
    check_after: frozenset[int]
    #: The one of them after which it has its own helpers. That check explains a failure.
    main_check: int
    #: An earlier cell of the student's that also set the variable.
    replaced_cell: int | None
    #: The student's cells that set the variable, and those of prose in the exercise's place.
    own_cells: tuple[Cell, ...]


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
    """A later exercise may reuse a helper's name, and a later cell may fix the helper.

    The two look alike, so an answer that fails is tried with each definition.
    """
    variable, name = exercise.variable, exercise.name
    own = [cell for cell in cells if cell.source not in _course_cells(exercises)]
    setters = [cell for cell in cells if variable in cell.binds]
    answer_cell = setters[-1] if setters else None
    setting = (c.number for c in cells if c.compiles and variable in c.binds | c.mutates)
    final_after = max(setting, default=0)
    other_checks = [cell for cell in cells if cell.checks.get(name, variable) != variable][-1:]
    expressions = (variable, *(cell.checks[name] for cell in other_checks))
    if other_checks and answer_cell not in own:  # The student's answer has another name.
        named = [c for c in own if expressions[1] in c.binds and c.number <= other_checks[0].number]
        answer_cell = named[-1] if named else other_checks[0]
    names = set().union(*(analyze(0, expression).uses for expression in expressions))
    needs = _needs(names, cells)
    changing = {cell.number for cell in own if needs & (cell.binds | cell.mutates)}
    changing |= {cell.number for cell in cells if name in cell.checks or variable in cell.uses}
    first = main = cells[-1].number
    if answer_cell:
        # The answer's cell may only begin a value that later cells fill in.
        start = max(answer_cell.number, final_after * (answer_cell in setters))
        first, main = _first_and_main_check(cells, start, exercise, exercises, names, changing)
    if answer_cell and not answer_cell.compiles and final_after:  # The earlier value stands.
        first = final_after
    check_after = {first, main, *(cell.number for cell in other_checks)}
    check_after |= {number for number in (*changing, final_after) if number > first}
    prose = _prose_cells(cells, exercise, exercises) if exercise.kind == "explain" else []
    return AnswerPlan(
        exercise,
        expressions,
        answer_cell,
        frozenset(needs),
        final_after,
        frozenset(check_after),
        main,
        replaced_cell=max((cell.number for cell in setters[:-1] if cell in own), default=None),
        own_cells=tuple(cell for cell in own if cell in setters or cell in prose),
    )


def _needs(names: set[str], cells: list[Cell]) -> set[str]:
    """Return `names` and all that any of their definitions in these cells depends on."""
    pieces = []
    for cell in cells:
        parts = [analyze(0, source) for source in cell.repeatable]
        pieces += [Piece(part.uses, part.binds) for part in parts]
        pieces.append(Piece(cell.uses, cell.binds.difference(*(part.binds for part in parts))))
    return backward_slice(names, pieces)[1]


def _first_and_main_check(
    cells: list[Cell],
    start: int,
    exercise: Exercise,
    exercises: ExerciseSet,
    names: set[str],
    changing: set[int],
) -> tuple[int, int]:
    """Return the first cell after which an answer counts, and the one that has its own helpers."""
    others = {each.variable for each in exercises.items} - {exercise.variable}
    by_number = {cell.number: cell for cell in cells}
    # Its section ends at the next answer, or at a text cell, which is a gap in the numbers.
    end = start
    while end + 1 in by_number and not by_number[end + 1].binds & others:
        end += 1
    checks = [start] if exercise.name in by_number[start].checks else []
    checks += [c.number for c in cells if c.number > start and set(c.checks) == {exercise.name}]
    if in_section := [number for number in checks if number <= end]:
        return in_section[0], in_section[-1]
    main = start
    if end + 1 not in by_number:
        main = max([start, *(number for number in changing if number <= end)])
    for cell in cells:  # Wait for any helper that is first defined further down.
        if cell.number > main:
            so_far = [each for each in cells if each.number <= main]
            missing = _needs(names, so_far).difference(*(each.binds for each in so_far))
            main = cell.number if cell.binds & missing else main
    return start, main


def _prose_cells(cells: list[Cell], exercise: Exercise, exercises: ExerciseSet) -> list[Cell]:
    """Return the prose from the answer's cell, or else the previous answer, to the next answer."""
    variables = [each.variable for each in exercises.items]
    so_far = set(variables[: variables.index(exercise.variable) + 1])
    anchors = [cell for cell in cells if exercise.variable in cell.binds]
    anchors = anchors or [cell for cell in cells if cell.binds & so_far][-1:]
    below = cells[cells.index(anchors[0]) + 1 :] if anchors else cells
    others = set(variables) - {exercise.variable}
    return [cell for cell in takewhile(lambda c: not c.binds & others, below) if cell.is_prose]


def cells_to_run(cells: list[Cell], exercises: ExerciseSet) -> list[Cell]:
    """Return the cells that the student wrote or changed, and the course's cells that they need.

    The rest, a chapter's demonstrations and pictures, would take most of the time and can't
    change a verdict. Where only a cell's imports or functions are needed, each becomes a Cell.
    """
    variables = {exercise.variable for exercise in exercises.items}
    data = set().union(*(cell.binds - cell.constants for cell in cells)) - variables
    required = [c for c in cells if c.source not in _course_cells(exercises) or c.binds & variables]
    if any("exercise" in cell.uses for cell in required):  # A handout's checks must be loaded.
        required += [cell for cell in cells if "load_checks" in cell.uses]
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
