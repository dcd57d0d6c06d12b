"""`Task`, the base class of a teacher's declarations, and helpers that validate their options."""

import inspect
import keyword
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from firstkernel.judging.definition import Kind
from firstkernel.judging.specs import Spec

#: The other columns of the grader's spreadsheet.
_RESERVED_NAMES = ("submission", "chapter", "score", "out_of", "notes", "feedback")


class HomeworkError(ValueError):
    """A mistake in the teacher's file."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\nFix: {fix}" if fix else cause)


@dataclass(kw_only=True)
class Task(ABC):
    """The options of one exercise, as the teacher gave them."""

    kind: ClassVar[Kind] = "write"
    #: The name of the function in declaring.py that makes this kind of task.
    declared_by: ClassVar[str]

    title: str
    task: str
    hints: Sequence[str]
    points: float
    name: str = ""
    #: The line of its declaration in the teacher's file.
    line: int = 0
    solution: Any = None

    def validate(self) -> None:
        """Raise a HomeworkError for a bad option, and normalize the others."""
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise HomeworkError(f"{self.name!r} can't be a name.", "use letters, digits and _.")
        if self.name in _RESERVED_NAMES or keyword.iskeyword(self.name):
            raise HomeworkError(f"the name {self.name} is taken.", "choose another.")
        for option in ("title", "task"):
            text = getattr(self, option)
            require(isinstance(text, str) and text.strip(), option, text, "some text")
        self.hints = [self.hints] if isinstance(self.hints, str) else self.hints
        texts = isinstance(self.hints, list | tuple) and all(type(h) is str for h in self.hints)
        require(texts, "hints", self.hints, "a list of texts")
        require_positive("points", self.points)

    @abstractmethod
    def spec(self) -> Spec:
        """Return the spec that judges an answer."""

    @abstractmethod
    def passed_message(self) -> str: ...

    @abstractmethod
    def default_starter(self) -> str:
        """Return the source of the answer cell, for when the teacher gives no starter."""

    def rules(self) -> str:
        """Return what the handout adds to the task's text, such as how a kernel is launched."""
        return ""

    def serialized_cases(self) -> Iterator[bytes]:
        """Yield the visible cases as bytes, so that two runs of the file can be compared."""
        yield from ()


def require(valid: object, option: str, value: object, wanted: str) -> None:
    """Unless `valid`, raise a HomeworkError that shows the option's value and what is wanted."""
    if not valid:
        shown = f"{value!r:.80}"
        if inspect.isfunction(value):
            shown = f"a function of {inspect.signature(value)}"
        raise HomeworkError(f"{option} is {shown}.", f"make it {wanted}.")


def require_positive(option: str, value: Any) -> None:
    valid = isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf
    require(valid, option, value, "a number above 0")
