"""Chooses a sample's blocks, by stratified sampling.

A few blocks may have nearly all the work. So a slice of the kernel first gives a rough cost for a
million threads from all over the grid, and blocks of a like cost form a stratum. Every stratum is
sampled, and its blocks are weighted by its size. A poor cost thus makes for noise, but no bias.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.form import Node, find
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.numbers.rules import F64, I64
from firstkernel.emulator.runtime.closures.functions import compile_function
from firstkernel.emulator.sampling.influence import Influence
from firstkernel.emulator.sampling.slices import SLICE_LANES, SliceBatch, Slicer, slice_state
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import Trace
from firstkernel.limits import Dim3

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_MAX_CELLS, _MAX_THREADS_PROBED, _MAX_STRATA = 1 << 17, 1 << 20, 8
#: For a loop whose range is not known.
_GUESSED_ITERATIONS = 32
#: The variable in which a slice adds up a thread's cost. No source can name it.
_COST = form.Variable(F64, "cost so far")


class ChosenBlocks(NamedTuple):
    #: Their numbers in the grid, in rising order.
    numbers: np.ndarray
    #: How many blocks each stands for, and the stratum that it is from.
    weights: np.ndarray
    strata: np.ndarray


class BlockChooser:
    """Divides a launch's grid into strata, from which samples of any size can be drawn."""

    def __init__(self, influence: Influence, trace: Trace, values: Sequence[Value]) -> None:
        """`values` are the launch's arguments."""
        self._numbers, self._sizes = _cells(trace.grid)
        self._costs = np.ones(len(self._numbers))
        # With no loop, a block's work can't be far more than it takes to start an idle one.
        has_loop = any(isinstance(n, form.Loop | form.Fill) for n in influence.kernel.nodes)
        if trace.block_count > 1 and has_loop:
            self._costs += _block_costs(influence, trace, values, self._numbers)
        levels = np.log2(self._costs.max() / self._costs)
        self._strata = (levels / max(1, levels.max() / (_MAX_STRATA - 1))).astype(int) + 1
        self._strata[0] = 0  # the first block often has work of its own

    def choose(self, count: int) -> ChosenBlocks:
        """Choose about this many blocks. A stratum gets its share of the cost, and one at least."""
        shares = np.bincount(self._strata, self._sizes * self._costs)
        weights = np.zeros(len(self._numbers))
        for stratum in np.flatnonzero(shares):
            cells = np.flatnonzero(self._strata == stratum)
            wanted = max(1, round(count * shares[stratum] / shares.sum()))
            if wanted >= len(cells) or count >= len(weights):
                weights[cells] = self._sizes[cells]
                continue
            # One from each of equal parts, at offsets that never repeat.
            ends, parts = np.cumsum(self._sizes[cells]), np.arange(wanted)
            positions = (parts + (0.5 + parts * GOLDEN_RATIO) % 1) * ends[-1] / wanted
            np.add.at(weights, cells[np.searchsorted(ends, positions, "right")], ends[-1] / wanted)
        chosen = np.flatnonzero(weights)
        return ChosenBlocks(self._numbers[chosen], weights[chosen], self._strata[chosen])


def _cells(grid: Dim3) -> tuple[np.ndarray, np.ndarray]:
    """Divide the grid into boxes. Returns the number of one block in each, and each one's size.

    They are finest near the origin, where the work lies in a grid that is too large.
    """
    most = list(grid)
    while math.prod(most) > _MAX_CELLS:
        most[most.index(max(most))] //= 2
    numbers, sizes = [], []
    for axis, (length, count) in enumerate(zip(grid, most, strict=True)):
        edges = np.arange(count + 1)
        if count < length:
            spaced = np.geomspace(1, length, count // 2), np.linspace(0, length, count // 2)
            edges = np.unique(np.concatenate([*spaced, [length - 1]]).round().astype(np.int64))
        widths = np.diff(edges)
        within = np.floor(np.arange(len(widths)) * GOLDEN_RATIO % 1 * widths)
        numbers.append((edges[:-1] + within).astype(np.int64) * math.prod(grid[:axis]))
        sizes.append(widths.astype(float))
    return reduce(np.add.outer, numbers[::-1]).ravel(), reduce(np.outer, sizes[::-1]).ravel()


def _block_costs(
    influence: Influence, trace: Trace, values: Sequence[Value], blocks: np.ndarray
) -> np.ndarray:
    """For each of these blocks, the cost of the costliest thread that was probed."""
    kernel = influence.kernel
    sliced = compile_function(_cost_function(kernel.entry, influence, set()), False, {})
    size, parameters = trace.block_size, len(kernel.entry.parameters)
    state = slice_state(kernel, trace, values[parameters:])
    probed = np.linspace(0, size - 1, min(size, _MAX_THREADS_PROBED // len(blocks))).astype(int)
    costs = []
    for part in np.array_split(blocks, -(-len(blocks) * len(probed) // SLICE_LANES)):
        group = SliceBatch(state, np.add.outer(part * size, probed).ravel()).group({})
        with np.errstate(all="ignore"):
            of_threads = sliced.call(group, values[:parameters], kernel.entry.site)
        costs.append(group.broadcast(of_threads).reshape(len(part), -1).max(axis=1))
    return np.concatenate(costs)


def _cost_function(
    function: form.Function, influence: Influence, unknown: set[str]
) -> form.Function:
    """A slice of the function that returns its cost. It lacks the `unknown` parameters."""
    known = {name: type_ for name, type_ in function.parameters.items() if name not in unknown}
    site, slicer = function.site, _CostSlicer(function, influence)
    start = form.Evaluate(site, (form.Assign(F64, _COST.name, _number(0)),))
    body = [start, *slicer.block(function.body, unknown).statements, form.Return(site, _COST)]
    return form.Function(site, known, form.Block(body), F64)


class _CostSlicer(Slicer):
    """Puts in place of each statement that it leaves out one that adds that statement's cost."""

    def __init__(self, function: form.Function, influence: Influence) -> None:
        super().__init__(influence.needed_for_control(function), set())
        self._influence = influence

    def left_out(self, node: form.Statement, unknown: set[str]) -> list[form.Statement]:
        site = node.site
        if isinstance(node, form.For) and self.can_evaluate(node.range, unknown):
            count = form.Convert(F64, form.Item(I64, node.range, 2))
            return [_charge(site, form.Apply(F64, "*", (count, _number(_size(node.body)))))]
        if isinstance(node, form.While) and self.can_evaluate(node.test, unknown):
            entered = form.Block([_charge(site, _number(_size(node)))])
            return [form.If(site, node.test, entered, form.Block())]
        if isinstance(node, form.If | form.Loop):
            return [_charge(site, _number(_size(node)))]
        costs = [_number(sum(1 for _ in form.walk(node)))]
        costs += [self._cost_of_call(call, unknown) for call in find(form.Call, node)]
        for filled in (each.reference for each in find(form.Fill, node)):
            if self.can_evaluate(filled, unknown):
                costs.append(form.Convert(F64, form.Layout(I64, filled, "size")))
        charges = [_charge(site, cost) for cost in costs]
        return [*charges, form.Return(site, _COST)] if isinstance(node, form.Return) else charges

    def _cost_of_call(self, call: form.Call, unknown: set[str]) -> form.Expr:
        given = dict(zip(call.function.parameters, call.arguments, strict=True))
        known = {name: each for name, each in given.items() if self.can_evaluate(each, unknown)}
        callee = _cost_function(call.function, self._influence, given.keys() - known.keys())
        return form.Call(F64, callee, tuple(known.values()), call.site)


def _number(value: float) -> form.Expr:
    return form.Constant(F64, F64(value))


def _charge(site: Site, cost: form.Expr) -> form.Statement:
    return form.Evaluate(site, (form.Assign(F64, _COST.name, form.Apply(F64, "+", (_COST, cost))),))


def _size(root: Node) -> int:
    """A rough cost: the number of nodes that run."""
    if isinstance(root, form.Loop):
        return _GUESSED_ITERATIONS * (1 + _size(root.body))
    if isinstance(root, form.If):
        return _size(root.test) + _size(root.then) + _size(root.otherwise)
    if isinstance(root, form.Block):
        return sum(map(_size, root.statements))
    calls = find(form.Call, root)
    return sum(1 for _ in form.walk(root)) + sum(_size(call.function.body) for call in calls)
