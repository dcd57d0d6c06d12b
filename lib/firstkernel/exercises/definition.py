"""What an exercise is, and how a chapter declares one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from firstkernel.exercises.result import Hint, Mistake, NotSolved, Result

Kind = Literal["predict", "write", "find the bug", "measure"]
#: Raises a Mistake, or returns a sentence or two to take away from a right answer.
Judge = Callable[[Any], str]


@dataclass(eq=False, repr=False)
class Exercise:
    """One exercise: `check` judges an answer, and `hint` gives the next hint."""

    name: str
    chapter: int
    kind: Kind
    title: str
    _judge: Judge
    _hints: tuple[str, ...]
    #: Words from the failure of the code that a "find the bug" exercise starts with.
    _planted: str | None = None
    _hints_given: int = 0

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
        except NotSolved as blank:
            return Result(self.name, "unsolved", str(blank))
        except Mistake as mistake:
            if self._planted and self._planted in str(mistake):
                return Result(self.name, "unsolved", str(mistake))
            return Result(self.name, "failed", str(mistake), mistake.trace)

    def __repr__(self) -> str:
        return (
            f"Exercise {self.name}, chapter {self.chapter}: {self.title}\n"
            f"Call .check({self.variable}) or .hint()."
        )


@dataclass
class Chapter:
    """Collects the exercises of one chapter, in the order in which they are declared."""

    number: int
    exercises: list[Exercise] = field(default_factory=list)

    def exercise(
        self, kind: Kind, title: str, *hints: str, planted: str | None = None
    ) -> Callable[[Judge], Judge]:
        """Declare the decorated function as the judge of an exercise that takes its name."""

        def declare(judge: Judge) -> Judge:
            name = judge.__name__
            self.exercises.append(Exercise(name, self.number, kind, title, judge, hints, planted))
            return judge

        return declare
