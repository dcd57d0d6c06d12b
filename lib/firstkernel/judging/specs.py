"""Specs: exercises declared as data. The course and a teacher's homework use the same ones.

An `ArraySpec` lists `sizes`. For each, `inputs` gives the arguments and `reference` the expected
result, and together they make a `Case`. Its subclasses run the answer on each case.

An option that is typed `PerCase` is a constant or a function. As with pytest's fixtures, the
function's parameters name what it needs:

- `size`, the `Size`, and any setting of that size;
- any argument by its own name, or all of them as `arguments` (not for `inputs`);
- `expected` (not for `inputs` or `reference`);
- for a kernel, `block` and then `grid`, which are worked out after `expected`.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from firstkernel.judging import arrays
from firstkernel.judging.definition import Judge
from firstkernel.judging.result import Mistake
from firstkernel.judging.sizes import Size
from firstkernel.verify import mismatches

T = TypeVar("T")
PerCase: TypeAlias = T | Callable[..., T]


class Spec(Protocol):
    def check(self, answer: Any) -> None:
        """Raise a Mistake unless the answer is right."""


def judge_by(spec: Spec, passed_message: str) -> Judge:
    """Return the judge of an exercise that is declared as a spec."""

    def judge(answer: Any) -> str:
        spec.check(answer)
        return passed_message

    return judge


@dataclass(frozen=True, kw_only=True)
class ArraySpec(ABC):
    """An exercise whose answer computes an array, which is compared with a NumPy reference."""

    #: Smallest first, since the verdict shows the first case that fails.
    sizes: Sequence[Size]
    #: Tried last. The verdict gives the student only the number of the one that fails.
    hidden: Sequence[Size] = ()
    #: The answer's arguments by name, in order.
    inputs: PerCase[Mapping[str, Any]] = field(default_factory=dict)
    #: Returns the expected result. A float64 result is narrowed to the inputs' precision.
    reference: Callable[..., Any]
    #: The defaults allow for a few float32 operations on `numbers`, in any order, fused or not.
    atol: PerCase[float] = 2e-5
    rtol: PerCase[float] = 1e-6
    #: True sets both tolerances to 0.
    exact: PerCase[bool] = False
    #: Maps advice to a function that returns the wrong result that the advice is for.
    known_mistakes: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    #: The advice for any other wrong result.
    hint: PerCase[str] = ""
    #: True if a thread may return before a barrier that others in its block reach.
    allow_early_return: bool = False

    def check(self, answer: object) -> None:
        """Raise a Mistake for the first case that the answer fails."""
        self.check_visible(answer)
        for number, size in enumerate(self.hidden, start=1):
            try:
                self.check_sizes(answer, [size])
            except Mistake as mistake:  # Its message and picture would reveal the case.
                raise Mistake(
                    f"It passes the cases in your notebook, but not hidden case {number}.",
                    "Does it do the task as stated, for any sizes and any values?",
                    secret=f"Hidden case {number}. {mistake}",
                ) from None

    def check_visible(self, answer: object) -> None:
        """Check every case that is not hidden."""
        self.check_sizes(answer, self.sizes)

    @abstractmethod
    def check_sizes(self, answer: object, sizes: Sequence[Size]) -> object:
        """Run the answer on these sizes, and raise a Mistake for the first that fails."""


class Case:
    """A spec at one size: the arguments, the expected result, and the options that apply."""

    def __init__(self, spec: ArraySpec, size: Size) -> None:
        self._spec, self.size = spec, size
        self.arguments: dict[str, Any] = {}
        self.arguments = dict(self.option("inputs"))
        self.expected = self._result_of(spec.reference)

    def option(self, name: str) -> Any:
        """Return the value, for this case, of the spec's option `name`."""
        value = self.size.settings.get(name, getattr(self._spec, name))
        return self._call(value) if callable(value) else value

    def wrong_values(
        self, name: str, actual: np.ndarray, expected: np.ndarray, where: Any = True
    ) -> str:
        """Describe the first wrong element, with advice, or return "". `where` masks elements."""
        atol, rtol = (0, 0) if self.option("exact") else (self.option("atol"), self.option("rtol"))

        def differences(other: np.ndarray) -> np.ndarray:
            return mismatches(actual, other, atol, rtol) & where

        if not (wrong := differences(expected)).any():
            return ""
        description = arrays.describe_mismatch(name, actual, expected, wrong)
        for advice, mistaken in self._spec.known_mistakes.items():
            if not differences(self._result_of(mistaken)).any():
                return f"{description}\n{advice}"
        return f"{description}\n{self.option('hint')}".strip()

    def _call(self, function: Callable[..., Any]) -> Any:
        # The attributes come last, so that an input which is called `size` can't hide ours.
        return call_by_name(function, self.size.settings | self.arguments | vars(self))

    def _result_of(self, function: Callable[..., Any]) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = np.asarray(self._call(function))
            dtypes = [a.dtype for a in self.arguments.values() if isinstance(a, np.ndarray)]
            floats = [dtype for dtype in dtypes if dtype.kind == "f"]
            if result.dtype == np.float64 and floats:
                return result.astype(np.result_type(np.float32, *floats))
            return result


def call_by_name(function: Callable[..., T], available: Mapping[str, Any]) -> T:
    """Call the function with those of the available values that its parameters name."""
    parameters = inspect.signature(function).parameters
    return function(**{name: available[name] for name in parameters if name in available})
