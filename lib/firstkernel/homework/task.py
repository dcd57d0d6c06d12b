"""`Task`, the base class of a teacher's declarations, and helpers that validate their options."""

import copy
import inspect
import keyword
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from firstkernel.judging.definition import Judge, Kind
from firstkernel.judging.questions import is_number
from firstkernel.judging.specs import call_by_name

#: Collects the tasks of the file that is being loaded. Unset if the file is run as a script.
declared: ContextVar[list["Task"]] = ContextVar("declared")

#: The other columns of the grader's spreadsheet.
_RESERVED_NAMES = ("submission", "chapter", "score", "out_of", "notes", "feedback")


class HomeworkError(ValueError):
    """A mistake in the teacher's file."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\nFix: {fix}" if fix else cause)


@dataclass(eq=False)
class Task(ABC):
    """One exercise. Teachers call its subclasses as functions, so those have lowercase names."""

    kind: ClassVar[Kind] = "write"

    name: str = field(default="", init=False)
    title: str
    _: KW_ONLY
    task: str
    hints: Sequence[str] = ()
    #: A number, or one for each of `parts`.
    points: float | Mapping[str, float] = 1
    solution: Any = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.line = sys._getframe(2).f_lineno  # in the teacher's file, which called `__init__`
        declared.get([]).append(self)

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
        if isinstance(self.points, Mapping) and (parts := self.parts()):
            wanted = (
                f"a number, or a dict with the points for each of {', '.join(map(repr, parts))}"
            )
            valid = all(is_number(each) and each >= 0 for each in self.points.values())
            require(valid and set(self.points) == set(parts), "points", self.points, wanted)
            require_positive("the sum of points", self.total_points)
        else:
            require_positive("points", self.points)

    def parts(self) -> Sequence[str]:
        """Name the parts of an answer that can earn points of their own."""
        return ()

    @property
    def total_points(self) -> float:
        points = self.points
        return round(sum(points.values()), 9) if isinstance(points, Mapping) else points

    @abstractmethod
    def judge(self) -> Judge: ...

    @abstractmethod
    def default_starter(self) -> str:
        """Return the source of the answer cell, for when the teacher gives no starter."""

    @abstractmethod
    def rules(self) -> str:
        """Return what the handout adds to the task's text, such as how a kernel is launched."""


def require(valid: object, option: str, value: object, wanted: str) -> None:
    """Unless `valid`, raise a HomeworkError that shows the option's value and what is wanted."""
    if not valid:
        shown = f"{value!r:.80}"
        if inspect.isfunction(value):
            shown = f"a function of {inspect.signature(value)}"
        raise HomeworkError(f"{option} is {shown}.", f"make it {wanted}.")


def format_points(points: float) -> str:
    return f"{points:g} point{'s' * (points != 1)}"


def require_positive(option: str, value: Any) -> None:
    require(is_number(value) and value > 0, option, value, "a number above 0")


def call_with_inputs(option: str, function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Call one of the teacher's functions on copies of the values that its parameters name."""
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if name not in values and parameter.default is parameter.empty:
            raise HomeworkError(
                f"`{option}` takes {name}, and there is no such input.",
                f"name its parameters from ({', '.join(values)}).",
            )
    return call_by_name(function, {name: copy.copy(value) for name, value in values.items()})
