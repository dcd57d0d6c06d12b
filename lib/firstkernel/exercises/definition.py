"""What an exercise is, how a chapter declares one, and a set of them."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal

from firstkernel.exercises.result import Hint, Mistake, NotSolved, Result
from firstkernel.exercises.starters import Unwritten, has_code, is_starter

Kind = Literal["predict", "write", "find the bug", "measure", "make it cheaper"]
#: Raises a Mistake, or returns a sentence or two to take away from a right answer.
Judge = Callable[[Any], str]
#: The `chapter` of a teacher's own exercises. The course's chapter 0 has none.
HOMEWORK = 0


@dataclass(eq=False, repr=False)
class Exercise:
    """One exercise: `check` judges an answer, and `hint` gives the next hint."""

    name: str
    chapter: int
    kind: Kind
    title: str
    _judge: Judge
    _hints: tuple[str, ...]
    #: Returns each text that students have been given to start from.
    _starters: Callable[[], Sequence[str]] = tuple
    _hints_given: int = 0
    points: float = 1

    @property
    def variable(self) -> str:
        """The notebook's variable that holds the answer."""
        return f"my_{self.name}"

    def check(self, answer: object, *, strict: bool = False) -> Result:
        """Judge an answer by what it does. With `strict`, raise AssertionError unless it passes."""
        __tracebackhide__ = True
        result = self._verdict(answer)
        if strict and not result.passed:
            raise AssertionError(str(result))
        return result

    def hint(self) -> Hint:
        """Return the next hint. After the last one, they start again."""
        number = self._hints_given % len(self._hints)
        self._hints_given += 1
        return Hint(f"Hint {number + 1} of {len(self._hints)}: {self._hints[number]}")

    def _verdict(self, answer: object) -> Result:
        try:
            if answer is None or answer is Ellipsis:
                raise NotSolved(f"Put your answer in {self.variable}.")
            return Result(self.name, "passed", self._judge(answer))
        except Mistake as mistake:
            if self._is_untouched(answer, mistake):
                return Result(self.name, "unsolved", str(mistake))
            return Result(
                self.name, "failed", str(mistake), mistake.trace, mistake.draw, mistake.secret
            )

    def _is_untouched(self, answer: object, mistake: Mistake) -> bool:
        if isinstance(mistake, Unwritten):
            return True
        if isinstance(mistake, NotSolved) and not has_code(answer):
            return True
        return any(is_starter(answer, self.variable, starter) for starter in self._starters())

    def __repr__(self) -> str:
        chapter = "" if self.chapter == HOMEWORK else f", chapter {self.chapter}"
        return (
            f"Exercise {self.name}{chapter}: {self.title}\nCall .check({self.variable}) or .hint()."
        )


@dataclass
class Chapter:
    """Collects the exercises of one chapter, in the order in which they are declared."""

    number: int
    exercises: list[Exercise] = field(default_factory=list)
    #: The notebook that its students start from. The cell `ex-NAME-answer` is a starter.
    handout: Path | None = None

    def exercise(
        self,
        kind: Kind,
        title: str,
        *hints: str,
        starters: Sequence[str] = (),
        planted: str | None = None,
    ) -> Callable[[Judge], Judge]:
        """Declare the decorated function as the judge of an exercise that takes its name.

        `starters` are those that the handout lacks, such as an earlier release's, as source text.
        `planted` is accepted, and has no effect.
        """
        texts = [starters] if isinstance(starters, str) else list(starters)

        def declare(judge: Judge) -> Judge:
            name = judge.__name__

            def given() -> list[str]:
                return [*texts, _cells(self.handout).get(f"ex-{name}-answer", "")]

            self.exercises.append(Exercise(name, self.number, kind, title, judge, hints, given))
            return judge

        return declare


@cache
def _cells(notebook: Path | None) -> dict[str, str]:
    if notebook is None or not notebook.is_file():
        return {}
    cells = json.loads(notebook.read_bytes())["cells"]
    return {cell.get("id", ""): "".join(cell["source"]) for cell in cells}


@dataclass(frozen=True)
class ExerciseSet:
    """What `exercise` and the grader are given."""

    items: tuple[Exercise, ...]
    #: The notebook that each chapter's students start from.
    handouts: tuple[tuple[int, Path], ...]
    #: For the grader's other processes: a function that returns this set, as "module:name",
    #: and its arguments.
    origin: tuple[str, ...]
    #: Of a teacher's homework, which has no chapters.
    title: str = ""

    def points(self, names: Collection[str]) -> float:
        return round(sum(item.points for item in self.items if item.name in names), 9)

    def of_chapters(self, chapters: Collection[int]) -> list[Exercise]:
        return [item for item in self.items if item.chapter in chapters]

    def named(self, name: str) -> Exercise:
        if not isinstance(name, str):
            raise TypeError(
                "exercise() takes the name of an exercise, and was given a "
                f"{type(name).__name__}.\n"
                'Fix: put the name in quotes, as in exercise("vector_add").check(my_vector_add).'
            )
        known = {item.name: item for item in self.items}
        if name in known:
            return known[name]
        near = get_close_matches(name.lower(), known, cutoff=0.7)
        near += [other for other in known if name and name.lower() in other and other not in near]
        if near:
            advice = f"did you mean {' or '.join(map(repr, near[:4]))}?"
        else:
            advice = f"use one of {', '.join(known)}."
        raise ValueError(f"there is no exercise named {name!r}.\nFix: {advice}")


#: The homework whose handout has run in this process, if any.
homework: list[ExerciseSet] = []
