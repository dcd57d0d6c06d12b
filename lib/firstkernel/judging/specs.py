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
from typing import Any, TypeAlias, TypeVar

import numpy as np

from firstkernel.emulator import GARBAGE_BYTE, format_element
from firstkernel.judging import wording
from firstkernel.judging.inputs import Size
from firstkernel.judging.result import Mistake
from firstkernel.verify import mismatches

T = TypeVar("T")
PerCase: TypeAlias = T | Callable[..., T]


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
    #: True sets both tolerances to 0. That is the default for integers.
    exact: PerCase[bool] = lambda expected: expected.dtype.kind in "biu"
    #: Maps advice to a function that returns the wrong result that the advice is for.
    known_mistakes: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    #: The advice for any other wrong result.
    hint: PerCase[str] = ""
    #: The message for a right answer.
    takeaway: str = ""
    #: True if a thread may return before a barrier that others in its block reach.
    allow_early_return: bool = False

    def check(self, answer: object) -> str:
        """Raise a Mistake for the first case that the answer fails, or return the takeaway."""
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
        return self.takeaway

    def check_visible(self, answer: object) -> None:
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
        index = wording.first_index(wrong)
        element = format_element(name, index)
        text = f"{element} is {actual[index]!s}, and should be {expected[index]!s}."
        if set(actual[index].tobytes()) == {GARBAGE_BYTE}:
            text = f"{element} still holds garbage: no thread wrote it."
        if wrong.size > 1:
            count = int(wrong.sum())
            text += f" {count:,} of {wrong.size:,} elements {'is' if count == 1 else 'are'} wrong."
        for advice, mistaken in self._spec.known_mistakes.items():
            if not differences(self._result_of(mistaken)).any():
                return f"{text}\n{advice}"
        return f"{text}\n{self.option('hint')}".strip()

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
