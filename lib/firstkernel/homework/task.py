"""What every exercise of a teacher's has, whatever its kind."""

import inspect
import keyword
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from firstkernel.judging.definition import Kind

#: The other columns of the grader's spreadsheet.
_TAKEN = ("submission", "chapter", "score", "out_of", "notes", "feedback")


class HomeworkError(ValueError):
    """A mistake in the teacher's file, and no student's."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\nFix: {fix}" if fix else cause)


@dataclass(kw_only=True)
class Task:
    kind: ClassVar[Kind] = "write"
    #: The function that declares one.
    declared_by: ClassVar[str]

    title: str
    task: str
    hints: Sequence[str]
    points: float
    name: str = ""
    #: Of its declaration, in the teacher's file.
    line: int = 0
    solution: Any = None

    def validate(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise HomeworkError(f"{self.name!r} can't be a name.", "use letters, digits and _.")
        if self.name in _TAKEN or keyword.iskeyword(self.name):
            raise HomeworkError(f"the name {self.name} is taken.", "choose another.")
        for option in ("title", "task"):
            text = getattr(self, option)
            require(isinstance(text, str) and text.strip(), option, text, "some text")
        self.hints = [self.hints] if isinstance(self.hints, str) else self.hints
        texts = isinstance(self.hints, list | tuple) and all(type(h) is str for h in self.hints)
        require(texts, "hints", self.hints, "a list of texts")
        require_positive("points", self.points)

    def judge(self, answer: object) -> str:
        """Raise a Mistake unless the answer is right."""
        raise NotImplementedError

    def blank(self) -> str:
        """The starter, if the teacher gives none."""
        raise NotImplementedError

    def rules(self) -> str:
        """What the handout adds to the task's text."""
        return ""

    def evidence(self) -> Iterator[bytes]:
        """The students' cases, in a form that two copies of the task can be compared by."""
        yield from ()


def require(fits: object, option: str, value: object, wanted: str) -> None:
    if not fits:
        shown = f"{value!r:.80}"
        if inspect.isfunction(value):
            shown = f"a function of {inspect.signature(value)}"
        raise HomeworkError(f"{option} is {shown}.", f"make it {wanted}.")


def require_positive(option: str, value: Any) -> None:
    fits = isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf
    require(fits, option, value, "a number above 0")
