"""Builds a `KernelSpec` from the options of `kernel_exercise`, and chooses the launches."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from firstkernel.homework.array_task import MAX_ITERATIONS, ArrayTask, call_with_inputs
from firstkernel.homework.task import HomeworkError, require
from firstkernel.judging.inputs import Shape, Size, covering_grid
from firstkernel.judging.kernel_findings import counts_named
from firstkernel.judging.kernels import KernelSpec
from firstkernel.judging.launching import KernelCase
from firstkernel.judging.questions import is_number
from firstkernel.limits import launch_shape

#: An iteration of a large launch is slow to emulate, so iterations times threads is limited too.
_MAX_THREAD_ITERATIONS = 300_000_000
#: By the number of axes: the block for a small, a medium and a large array.
_BLOCKS: dict[int, tuple[Shape, ...]] = {
    1: (4, 32, 256),
    2: ((2, 2), (16, 16), (32, 8)),
    3: ((2, 2, 2), (4, 4, 4), (8, 4, 2)),
}


@dataclass(kw_only=True, eq=False)
class kernel_exercise(ArrayTask):
    """Declare an exercise whose solution is the decorated kernel. Its first parameter is output."""

    block: Any = None
    grid: Any = None
    shared_bytes: int = 0
    budget: Mapping[str, int] | Callable[..., Mapping[str, int]] | None = None

    @property
    def output(self) -> str:
        return self.parameters[0]

    def validate(self) -> None:
        super().validate()
        if not self.parameters:
            raise HomeworkError("the kernel takes nothing.", "make its first parameter the output.")
        if self.block is not None:
            launch_shape(1, self.block)
        elif self.grid is not None or self.budget is not None:
            raise HomeworkError("`grid` and `budget` depend on the block.", "give `block` too.")
        if self.budget is not None and not self.sizes:
            raise HomeworkError("a budget is for the cases in `sizes`.", "give a size there.")

    def required_inputs(self) -> list[str]:
        return self.parameters[1:]

    def spec(self) -> KernelSpec:
        sizes = [Size(shape) for shape in self.boundary_shapes(self._around_the_block())]
        if self.block is None:  # Every fourth launch has idle blocks, to test the kernel's guard.
            sizes[2::4] = [size.replace(grid=partial(self._grid, 1)) for size in sizes[2::4]]
        sizes += [Size(shape, budget=self._budget) for shape in self.sizes]
        within = "" if self.budget is None else ", and within the budget"
        return KernelSpec(
            sizes=sizes,
            output=self.output,
            block=self.block or _default_block,
            grid=partial(self._grid, 0),
            shared_bytes=self.shared_bytes,
            max_iterations=self.rounds or _max_iterations,
            max_per_thread=self._max_per_thread,
            takeaway=f"It is right on all {len(sizes) + len(self.hidden)} launches{within}.",
            **self.common_options(),
        )

    def _around_the_block(self) -> list[tuple[int, ...]]:
        if self.block is None:
            return []
        side = int(np.max(self.block))
        return [(n,) * self.dimensions for n in (side - 1, side, side + 1, 2 * side + 1) if n]

    def expected(self, arguments: Mapping[str, Any]) -> np.ndarray:
        result = np.atleast_1d(super().expected(arguments))
        if (shape := np.shape(arguments.get(self.output, result))) != result.shape:
            raise HomeworkError(
                f"{self.output} has the shape {shape}, and the reference's {result.shape}.",
                f"the first parameter is the output: return all that {self.output} should hold.",
            )
        return result

    def _grid(self, extra_blocks: int, arguments: Mapping[str, Any], block: Shape) -> Shape:
        if self.grid is not None:
            return _evaluate("grid", self.grid, arguments)
        shape = arguments[_covered_array(arguments)].shape
        if np.size(block) != len(shape):
            raise HomeworkError(
                f"a block of {block} can't cover an array of the shape {shape}.",
                "give `block` a number for each axis, or give `grid` as well.",
            )
        return covering_grid(shape, block, extra_blocks)

    def _max_per_thread(self, arguments: Mapping[str, Any]) -> int | None:
        """Require evenly spread work only if each element of the output gets its own thread."""
        thread_per_element = self.grid is None and _covered_array(arguments) == self.output
        return None if thread_per_element else arguments[self.output].size

    def _budget(self, arguments: Mapping[str, Any]) -> Mapping[str, int]:
        budget = {} if self.budget is None else _evaluate("budget", self.budget, arguments)
        valid = isinstance(budget, Mapping) and all(map(is_number, budget.values()))
        require(valid, "budget", budget, 'a dict of counts, as in {"sectors": 1024}')
        for name in budget:
            counts_named(name)  # raises for an unknown name
        return budget

    def default_starter(self) -> str:
        return f"@cuda.jit\n{super().default_starter()}"

    def rules(self) -> str:
        blocks = "any size"
        if self.block is not None:
            blocks = " x ".join(map(str, np.atleast_1d(self.block))) + " threads"
        text = f"The check launches blocks of {blocks}"
        size = Size((self.sizes or self.boundary_shapes())[-1])
        arguments = KernelCase(self.spec(), size).arguments
        if self.grid is None:
            covered = _covered_array(arguments)
            text += f", with at least a thread for each element of `{covered}`"
            if arguments[covered].ndim > 1:
                text += ": `x` runs along its last axis"
        text += "."
        if self.output not in self.generate(size):
            text += f" `{self.output}` starts as garbage."
        if budget := self._budget(arguments):
            counts = [f"{most:,} {name.replace('_', ' ')}" for name, most in budget.items()]
            shape = " x ".join(f"{side:,}" for side in size.shape)
            text += f" At a size of {shape}, the budget is {' and '.join(counts)}."
        return text


def _evaluate(option: str, value: Any, arguments: Mapping[str, Any]) -> Any:
    """Return the value of an option that is a constant, or a function of the arguments."""
    return call_with_inputs(option, value, arguments) if inspect.isfunction(value) else value


def _covered_array(arguments: Mapping[str, Any]) -> str:
    """Name the array that gets a thread per element: the output, or a longer first input."""
    out, *inputs = (name for name, value in arguments.items() if np.ndim(value))
    vectors = inputs and arguments[out].ndim == arguments[inputs[0]].ndim == 1
    return inputs[0] if vectors and arguments[inputs[0]].size > arguments[out].size else out


def _default_block(arguments: Mapping[str, Any]) -> Shape:
    shape = arguments[_covered_array(arguments)].shape
    return _BLOCKS.get(len(shape), (1, 1, 1))[(max(shape) > 9) + (max(shape) > 40)]


def _max_iterations(grid: Shape, block: Shape) -> int:
    threads = math.prod(map(math.prod, launch_shape(grid, block)))
    return min(MAX_ITERATIONS, _MAX_THREAD_ITERATIONS // threads)
