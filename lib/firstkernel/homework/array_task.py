"""`ArrayTask`: the options that `kernel_exercise` and `program_exercise` have in common."""

import copy
import inspect
import pickle
import textwrap
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from firstkernel.emulator import counted
from firstkernel.homework.task import HomeworkError, Task, require, require_positive
from firstkernel.judging import wording
from firstkernel.judging.definition import Judge
from firstkernel.judging.inputs import BOUNDARY_SHAPES, Size
from firstkernel.judging.questions import is_number, is_whole
from firstkernel.judging.specs import ArraySpec, call_by_name

#: The default limit on loop iterations in a launch: enough for a matrix product 512 a side.
MAX_ITERATIONS = 20_000
#: The default rtol, by the bytes of a real number. Sums in any order come well within these.
_RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-9}

Solution = TypeVar("Solution")


@dataclass(kw_only=True, eq=False)
class ArrayTask(Task):
    inputs: Callable[..., dict[str, Any]]
    reference: Callable[..., Any]
    starter: Any = None
    sizes: Sequence[Any] = ()
    #: Sizes, or whole dicts of inputs.
    hidden: Sequence[Any] = ()
    smallest: int = 1
    largest: int | None = None
    atol: float | None = None
    rtol: float | None = None
    rounds: int | None = None
    #: The grader sets this if the teacher's own solution returns before a barrier.
    allow_early_return: bool = field(default=False, init=False)

    def __call__(self, solution: Solution) -> Solution:
        """Take the decorated function as the solution, which also names the exercise."""
        self.function: Any = getattr(solution, "py_func", solution)
        if not inspect.isfunction(self.function):
            raise HomeworkError(f"{solution!r:.80} is no solution.", "decorate a `def`.")
        self.name, self.solution = self.function.__name__, solution
        self.parameters: list[str] = list(inspect.signature(self.function).parameters)
        return solution

    @property
    def dimensions(self) -> int:
        """The number of sizes that `inputs` takes."""
        return len(inspect.signature(self.inputs).parameters) - 1

    def validate(self) -> None:
        if self.solution is None:
            raise HomeworkError("it has no solution.", "put it above a `def`, with an @.")
        super().validate()
        example = 'lambda n, rng: {"a": rng.random(n, np.float32)}'
        wanted = f"a function of 1 to 3 sizes and rng, as in {example}"
        valid = inspect.isfunction(self.inputs) and self.dimensions in BOUNDARY_SHAPES
        require(valid, "inputs", self.inputs, wanted)
        wanted = "a function of the inputs, as in lambda a: 2 * a"
        require(inspect.isfunction(self.reference), "reference", self.reference, wanted)
        for option in ("sizes", "hidden"):
            given = getattr(self, option)
            require(isinstance(given, list | tuple | range), option, given, "a list")
        self.sizes = [self._shape("a size", size) for size in self.sizes]
        self.hidden = [
            each if isinstance(each, Mapping) else self._shape("a hidden case", each)
            for each in self.hidden
        ]
        for option in ("atol", "rtol", "smallest", "largest"):
            value = getattr(self, option)
            valid = value is None or (is_number(value) and value >= 0)
            require(valid, option, value, "a number, 0 or more")
        if self.rounds is not None:
            require_positive("rounds", self.rounds)
        if not self.sizes and not self.boundary_shapes():
            raise HomeworkError("students would have no case.", "give `sizes`, or raise `largest`.")

    def _shape(self, what: str, size: Any) -> tuple[int, ...]:
        sides = tuple(size) if isinstance(size, list | tuple) else (size,) * self.dimensions
        valid = len(sides) == self.dimensions and all(is_whole(n) and n > 0 for n in sides)
        require(valid, what, size, f"{counted(self.dimensions, 'whole number')} above 0")
        return tuple(map(int, sides))

    def boundary_shapes(self, more: Sequence[tuple[int, ...]] = ()) -> list[tuple[int, ...]]:
        """Return the standard shapes and `more`, in order, from `smallest` to `largest`."""
        shapes = sorted({*BOUNDARY_SHAPES[self.dimensions], *more}, key=lambda s: (np.prod(s), s))
        largest = np.inf if self.largest is None else self.largest
        return [shape for shape in shapes if self.smallest <= min(shape) and max(shape) <= largest]

    @abstractmethod
    def spec(self) -> ArraySpec: ...

    def judge(self) -> Judge:
        return self.spec().check

    def common_options(self) -> dict[str, Any]:
        """Return the options of `ArraySpec`, apart from `sizes`."""
        return {
            "hidden": [self._hidden_size(case) for case in self.hidden],
            "inputs": self.generate,
            "reference": self.expected,
            "atol": _default_atol if self.atol is None else self.atol,
            "rtol": _default_rtol if self.rtol is None else self.rtol,
            "exact": False,
            "allow_early_return": self.allow_early_return,
        }

    def _hidden_size(self, case: Any) -> Size:
        if isinstance(case, Mapping):
            return Size((), inputs=partial(self._validated, case))
        return Size(case, inputs=partial(self.generate, is_hidden=True))

    def generate(self, size: Size, is_hidden: bool = False) -> dict[str, Any]:
        """Return seeded inputs. A hidden case gets other values, even at a size students see."""
        seed = [zlib.crc32(self.name.encode()), is_hidden, *size.shape]
        return self._validated(self.inputs(*size.shape, np.random.default_rng(seed)))

    def expected(self, arguments: Mapping[str, Any]) -> np.ndarray:
        """Call the teacher's reference, and validate its result."""
        value = call_with_inputs("reference", self.reference, arguments)
        result = np.asarray(None if isinstance(value, tuple) else value)
        if result.dtype.kind not in "biufc" or not result.size:
            raise HomeworkError(
                f"the reference returns {textwrap.shorten(wording.brief_repr(value), 80)}.",
                "return one array that is not empty, or one number. `smallest` leaves out small "
                "sizes.",
            )
        if np.isnan(result).any():
            raise HomeworkError(
                "the reference's result holds NaN, which no answer can equal.",
                "choose inputs for which it is defined.",
            )
        return result

    def required_inputs(self) -> list[str]:
        return self.parameters

    def _validated(self, inputs: Any) -> dict[str, Any]:
        require(isinstance(inputs, Mapping), "what `inputs` returns", inputs, "a dict")
        if not set(self.required_inputs()) <= set(inputs) <= set(self.parameters):
            raise HomeworkError(
                f"the inputs are ({', '.join(map(str, inputs))}), and the solution takes "
                f"({', '.join(self.parameters)}).",
                "give each input the name of its parameter.",
            )
        for name, value in inputs.items():
            valid = isinstance(value, np.ndarray | np.generic | int | float | complex)
            valid = valid and np.asarray(value).dtype.kind in "biufc"
            require(valid, f"the input {name}", value, "a number, or a NumPy array of numbers")
        return {name: copy.copy(inputs[name]) for name in self.parameters if name in inputs}

    def serialized_cases(self) -> Iterator[bytes]:
        """Yield the visible cases as bytes, so that two runs of the file can be compared."""
        for shape in (*self.boundary_shapes(), *self.sizes):
            inputs = self.generate(Size(shape))
            with np.errstate(all="ignore"):
                values = (*inputs.values(), self.expected(inputs))
            yield pickle.dumps([np.asarray(value).tobytes() for value in values])

    def default_starter(self) -> str:
        return f"def my_{self.name}({', '.join(self.parameters)}):\n    pass  # your code here"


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


def _default_rtol(expected: np.ndarray) -> float:
    return _RTOL[expected.real.itemsize] if expected.dtype.kind in "fc" else 0


def _default_atol(expected: np.ndarray) -> float:
    """Scale rtol by a typical element, since a result near 0 may be a difference of large terms."""
    if expected.dtype.kind not in "fc":
        return 0
    magnitudes = np.abs(expected[np.isfinite(expected) & (expected != 0)], dtype=np.float64)
    return _default_rtol(expected) * float(np.median(magnitudes) if magnitudes.size else 1e-3)
