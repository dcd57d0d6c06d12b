"""An exercise that is judged on inputs, against a NumPy reference."""

import copy
import inspect
import pickle
import textwrap
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstkernel.homework.task import HomeworkError, Task, require, require_positive
from firstkernel.judging import wording
from firstkernel.judging.questions import is_number, is_whole
from firstkernel.judging.result import Mistake

Size = tuple[int, ...]

#: By the number of sizes that `inputs` takes: one under and one over a block, and primes.
_AWKWARD: dict[int, list[Size]] = {
    1: [(n,) for n in (1, 3, 5, 8, 13, 31, 33, 255, 256, 257, 1031, 8209, 100_003)],
    2: [(1, 1), (1, 2), (2, 3), (3, 2), (4, 5), (15, 17), (33, 31), (32, 64), (61, 127)],
    3: [(1, 1, 1), (1, 2, 3), (3, 1, 2), (2, 3, 4), (15, 17, 19), (32, 32, 32), (33, 70, 31)],
}
#: By the bytes of a real number. Sums in any order come well within these.
_RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-9}


@dataclass
class Sample:
    inputs: dict[str, Any]
    expected: np.ndarray
    atol: float
    rtol: float


@dataclass(kw_only=True)
class SampledTask(Task):
    inputs: Callable[..., dict[str, Any]]
    reference: Callable[..., Any]
    sizes: Sequence[Any]
    #: Sizes, or whole dicts of inputs.
    hidden: Sequence[Any]
    smallest: int
    largest: int | None
    atol: float | None
    rtol: float | None
    rounds: int | None
    starter: Any
    #: No option: it is set only to mark a file whose own solution returns before a barrier.
    may_leave_early: bool = False

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(getattr(self.solution, "py_func", self.solution)).parameters)

    @property
    def dimensions(self) -> int:
        return len(inspect.signature(self.inputs).parameters) - 1

    def validate(self) -> None:
        super().validate()
        example = 'lambda n, rng: {"a": rng.random(n, np.float32)}'
        fits = inspect.isfunction(self.inputs) and self.dimensions in _AWKWARD
        require(fits, "inputs", self.inputs, f"a function of 1 to 3 sizes and rng, as in {example}")
        fits = inspect.isfunction(self.reference)
        require(
            fits, "reference", self.reference, "a function of the inputs, as in lambda a: 2 * a"
        )
        for option in ("sizes", "hidden"):
            given = getattr(self, option)
            require(isinstance(given, list | tuple | range), option, given, "a list")
        self.sizes = [self._size("a size", size) for size in self.sizes]
        self.hidden = [
            each if isinstance(each, Mapping) else self._size("a hidden case", each)
            for each in self.hidden
        ]
        for option in ("atol", "rtol", "smallest", "largest"):
            value = getattr(self, option)
            fits = value is None or (is_number(value) and value >= 0)
            require(fits, option, value, "a number, 0 or more")
        if self.rounds is not None:
            require_positive("rounds", self.rounds)
        if not self.sizes and not self.awkward():
            raise HomeworkError("students would have no case.", "give `sizes`, or raise `largest`.")

    def _size(self, what: str, size: Any) -> Size:
        sides = tuple(size) if isinstance(size, list | tuple) else (size,) * self.dimensions
        fits = len(sides) == self.dimensions and all(is_whole(n) and n > 0 for n in sides)
        require(fits, what, size, f"{wording.counted(self.dimensions, 'whole number')} above 0")
        return tuple(map(int, sides))

    def awkward(self, more: Sequence[Size] = ()) -> list[Size]:
        sizes = sorted({*_AWKWARD[self.dimensions], *more}, key=lambda s: (np.prod(s), s))
        return [size for size in sizes if self.allows(*size)]

    def allows(self, *size: int) -> bool:
        return min(size) >= self.smallest and (self.largest is None or max(size) <= self.largest)

    def sample(self, case: Any, *, is_hidden: bool = False) -> Sample:
        """The same every time. A hidden case has other values, even at a size that students see."""
        if isinstance(case, Mapping):
            inputs = case
        else:
            seed = [zlib.crc32(self.name.encode()), is_hidden, *case]
            inputs = self.inputs(*case, np.random.default_rng(seed))
        inputs = self._checked(inputs)
        with np.errstate(all="ignore"):
            expected = _as_result(by_name("reference", self.reference, inputs), inputs)
        if expected.dtype.kind not in "fc":
            return Sample(inputs, expected, self.atol or 0, self.rtol or 0)
        rtol = _RTOL[expected.real.itemsize]
        # An element near 0 may be the difference of terms as large as its neighbors.
        magnitudes = np.abs(expected[np.isfinite(expected) & (expected != 0)], dtype=np.float64)
        atol = rtol * float(np.median(magnitudes) if magnitudes.size else 1e-3)
        return Sample(inputs, expected, _given(self.atol, atol), _given(self.rtol, rtol))

    def check_hidden(self, check: Callable[[Sample], object]) -> None:
        """Last of all, so that a mistake which students can see for themselves is told in full."""
        for number, case in enumerate(self.hidden, start=1):
            sample = self.sample(case, is_hidden=True)
            try:
                check(sample)
            except Mistake as mistake:  # Its words, picture and prints all give the case away.
                raise Mistake(
                    f"It passes the cases in your notebook, but not hidden case {number}.",
                    "Does it do the task as stated, for any sizes and any values?",
                    secret=f"Hidden case {number}. {mistake}",
                ) from None

    def needed_inputs(self) -> list[str]:
        return self.parameters

    def _checked(self, inputs: Any) -> dict[str, Any]:
        require(isinstance(inputs, Mapping), "what `inputs` returns", inputs, "a dict")
        if not set(self.needed_inputs()) <= set(inputs) <= set(self.parameters):
            raise HomeworkError(
                f"the inputs are ({', '.join(map(str, inputs))}), and the solution takes "
                f"({', '.join(self.parameters)}).",
                "give each input the name of its parameter.",
            )
        for name, value in inputs.items():
            fits = isinstance(value, np.ndarray | np.generic | int | float | complex)
            fits = fits and np.asarray(value).dtype.kind in "biufc"
            require(fits, f"the input {name}", value, "a number, or a NumPy array of numbers")
        return {name: copy.copy(inputs[name]) for name in self.parameters if name in inputs}

    def evidence(self) -> Iterator[bytes]:
        for size in (*self.awkward(), *self.sizes):
            sample = self.sample(size)
            values = (*sample.inputs.values(), sample.expected)
            yield pickle.dumps([np.asarray(value).tobytes() for value in values])

    def blank(self) -> str:
        return f"def my_{self.name}({', '.join(self.parameters)}):\n    pass  # your code here"


def by_name(option: str, function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Call a function of the teacher's on copies of those values that it names."""
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if name not in values and parameter.default is parameter.empty:
            raise HomeworkError(
                f"`{option}` takes {name}, and there is no such input.",
                f"name its parameters from ({', '.join(values)}).",
            )
    return function(**{name: copy.copy(values[name]) for name in parameters if name in values})


def _as_result(value: Any, inputs: Mapping[str, Any]) -> np.ndarray:
    result = np.asarray(None if isinstance(value, tuple) else value)
    if result.dtype.kind not in "biufc" or not result.size:
        shown = textwrap.shorten(wording.shown(value), 80)
        raise HomeworkError(
            f"the reference returns {shown}.",
            "return one array that is not empty, or one number. `smallest` leaves out small sizes.",
        )
    if np.isnan(result).any():
        raise HomeworkError(
            "the reference's result holds NaN, which no answer can equal.",
            "choose inputs for which it is defined.",
        )
    arrays = [each.dtype for each in inputs.values() if isinstance(each, np.ndarray)]
    floats = [dtype for dtype in arrays if dtype.kind == "f"]
    if result.dtype == np.float64 and floats:  # NumPy widens readily, and so may a careful teacher.
        return result.astype(np.result_type(np.float32, *floats))
    return result


def _given(value: float | None, default: float) -> float:
    return default if value is None else value
