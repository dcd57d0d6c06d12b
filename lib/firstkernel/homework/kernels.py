"""A teacher's kernel exercise: its launches, and its output's start."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.emulator import GARBAGE_BYTE
from firstkernel.homework.samples import Sample, SampledTask, Size, by_name
from firstkernel.homework.task import HomeworkError, require
from firstkernel.judging import costs
from firstkernel.judging.data import poison
from firstkernel.judging.kernels import Case, check_kernel
from firstkernel.judging.questions import is_number
from firstkernel.limits import launch_shape

#: Enough for a product 512 a side. A round of a large launch is slow, hence the second limit.
ROUNDS, THREAD_ROUNDS = 20_000, 300_000_000


@dataclass(kw_only=True)
class KernelTask(SampledTask):
    declared_by = "kernel_exercise"

    block: Any
    grid: Any
    shared_bytes: int
    budget: Mapping[str, int] | Callable[..., Mapping[str, int]] | None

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

    def needed_inputs(self) -> list[str]:
        return self.parameters[1:]

    def judge(self, answer: object) -> str:
        check = partial(check_kernel, answer, may_leave_early=self.may_leave_early)
        check(cases := list(self._cases()))
        self.check_hidden(lambda sample: check([self._case(sample)]))
        cheap = "" if self.budget is None else ", and within the budget"
        return f"It is right on all {len(cases) + len(self.hidden)} launches{cheap}."

    def _cases(self) -> Iterator[Case]:
        for number, size in enumerate(self.awkward(self._around_the_block())):
            yield self._case(self.sample(size), spare=number % 4 == 2)
        for size in self.sizes:
            yield self._case(self.sample(size), budgeted=True)

    def _around_the_block(self) -> list[Size]:
        if self.block is None:
            return []
        side = int(np.max(self.block))
        return [(n,) * self.dimensions for n in (side - 1, side, side + 1, 2 * side + 1) if n]

    def _case(self, sample: Sample, *, spare: bool = False, budgeted: bool = False) -> Case:
        expected, name = np.atleast_1d(sample.expected), self.parameters[0]
        out = sample.inputs[name] if name in sample.inputs else _poisoned(expected)
        if np.shape(out) != expected.shape:
            raise HomeworkError(
                f"{name} has the shape {np.shape(out)}, and the reference's {expected.shape}.",
                f"the first parameter is the output: return all that {name} should hold.",
            )
        arguments = {name: out, **sample.inputs}
        extents = _extents(arguments)
        block = self.block or _some_block(extents)
        if self.grid is None:
            grid = _covering(extents, block, spare and self.block is None)
        else:
            grid = _value("grid", self.grid, arguments)
        threads = math.prod(map(math.prod, launch_shape(grid, block)))
        one_each = self.grid is None and extents == out.shape[::-1]
        return Case(
            grid,
            block,
            arguments,
            expected.astype(out.dtype),
            share=None if one_each else out.size,
            atol=sample.atol,
            rtol=sample.rtol,
            rounds=self.rounds or min(ROUNDS, THREAD_ROUNDS // threads),
            shared_bytes=self.shared_bytes,
            budget=self._budget(arguments) if budgeted and self.budget is not None else {},
        )

    def _budget(self, arguments: Mapping[str, Any]) -> Mapping[str, int]:
        budget = _value("budget", self.budget, arguments)
        fits = isinstance(budget, Mapping) and all(map(is_number, budget.values()))
        require(fits, "budget", budget, 'a dict of counts, as in {"sectors": 1024}')
        for name in budget:
            costs.counts_named(name)
        return budget

    def blank(self) -> str:
        return f"@cuda.jit\n{super().blank()}"

    def rules(self) -> str:
        out, blocks = self.parameters[0], "any size"
        if self.block is not None:
            blocks = " x ".join(map(str, np.atleast_1d(self.block))) + " threads"
        text = f"The check launches blocks of {blocks}"
        sample = self.sample((self.sizes or self.awkward())[-1])
        case = self._case(sample, budgeted=True)
        if self.grid is None:
            covered = _covered(case.arguments)
            text += f", with at least a thread for each element of `{covered}`"
            if case.arguments[covered].ndim > 1:
                text += ": `x` runs along its last axis"
        text += "."
        if out not in sample.inputs:
            text += f" `{out}` starts as garbage."
        if case.budget:
            counts = [f"{most:,} {name.replace('_', ' ')}" for name, most in case.budget.items()]
            shape = " x ".join(f"{side:,}" for side in self.sizes[-1])
            text += f" At a size of {shape}, the budget is {' and '.join(counts)}."
        return text


def _value(option: str, given: Any, arguments: Mapping[str, Any]) -> Any:
    return by_name(option, given, arguments) if inspect.isfunction(given) else given


def _poisoned(expected: np.ndarray) -> np.ndarray:
    if expected.dtype.kind in "fc":
        return poison(expected.shape, expected.dtype)
    if expected.dtype == bool:
        return ~expected
    return (
        np.full(expected.nbytes, GARBAGE_BYTE, np.uint8)
        .view(expected.dtype)
        .reshape(expected.shape)
    )


def _covered(arguments: Mapping[str, Any]) -> str:
    """The array that gets a thread an element: the output, or a longer first input, as in a sum."""
    out, *inputs = (name for name, value in arguments.items() if np.ndim(value))
    vectors = inputs and arguments[out].ndim == arguments[inputs[0]].ndim == 1
    return inputs[0] if vectors and arguments[inputs[0]].size > arguments[out].size else out


def _extents(arguments: Mapping[str, Any]) -> Size:
    return arguments[_covered(arguments)].shape[::-1]


def _some_block(extents: Size) -> Any:
    choices: tuple[Any, ...] = {
        1: (4, 32, 256),
        2: ((2, 2), (16, 16), (32, 8)),
        3: ((2, 2, 2), (4, 4, 4), (8, 4, 2)),
    }.get(len(extents), (1, 1, 1))
    return choices[(max(extents) > 9) + (max(extents) > 40)]


def _covering(extents: Size, block: Any, spare: bool) -> Any:
    sides = np.atleast_1d(block).tolist()
    if len(sides) != len(extents):
        raise HomeworkError(
            f"a block of {block} can't cover an array of the shape {extents[::-1]}.",
            "give `block` a number for each axis, or give `grid` as well.",
        )
    counts = tuple(ceil_div(n, side) + spare for n, side in zip(extents, sides, strict=True))
    return counts if len(counts) > 1 else counts[0]
