"""Closures for functions, their calls and their returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime import dependence, undefined
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.closures.context import (
    Evaluator,
    Executor,
    NodeContext,
    compile_expression,
    compile_statement,
)
from firstkernel.emulator.runtime.closures.control import compile_block
from firstkernel.emulator.runtime.closures.values import placeholder
from firstkernel.emulator.runtime.lanes import merge
from firstkernel.emulator.site import Site


@dataclass
class CompiledFunction:
    function: form.Function
    body: Executor

    def call(self, group: Group, arguments: Sequence[Value], site: Site | None = None) -> Value:
        """Run it for these lanes. With a site, the caller there needs a value from each."""
        batch, function = group.batch, self.function
        callers_undefined, batch.undefined = batch.undefined, None
        self.body(Group(batch, group.lanes, dict(zip(function.parameters, arguments, strict=True))))
        batch.undefined = callers_undefined
        returned = batch.waiting_at.pop(function, [])
        returned_undefined = batch.waiting_at.pop((function, "undefined"), [])
        if site is None:
            return form.VOID
        for lanes, origins in returned_undefined:
            undefined.report_or_defer(group, site, lanes, origins)
        if len(returned) == 1 and returned[0][0].size == group.size:
            return returned[0][1]
        places = [group.positions_of(part) for part, _ in returned]
        missing = np.ones(group.size, bool)
        for positions in places:
            missing[positions] = False
        undefined.no_value(group, missing, site, "function")
        if returned:
            return merge([value for _, value in returned], places, group.size)
        return placeholder(form.representation(function.result))


def compile_function(
    function: form.Function,
    reports_arithmetic: bool,
    compiled: dict[form.Function, CompiledFunction],
) -> CompiledFunction:
    if function not in compiled:
        speculative_loads = dependence.speculative_loads(function)
        context = NodeContext(function, reports_arithmetic, compiled, speculative_loads)
        compiled[function] = CompiledFunction(function, compile_block(function.body, context))
    return compiled[function]


@compile_expression.register
def _call(node: form.Call, context: NodeContext) -> Evaluator:
    callee = compile_function(node.function, context.reports_arithmetic, context.compiled)
    arguments = [
        undefined.as_if_assigned(context.assigned(argument), (node.function, name))
        for name, argument in zip(node.function.parameters, node.arguments, strict=True)
    ]
    needs_value = context.fate != "discarded" and _has_value(node)
    site = context.site(node.site) if needs_value else None
    return lambda group: callee.call(group, [argument(group) for argument in arguments], site)


@compile_statement.register
def _return(node: form.Return, context: NodeContext) -> Executor:
    function, run = context.function, context.assigned(node.value)
    has_value = _has_value(node.value)

    def execute(group: Group) -> None:
        result, batch = run(group), group.batch
        if batch.undefined:
            batch.waiting_at[function, "undefined"] += batch.undefined
            batch.undefined = None
        if has_value:
            batch.waiting_at[function].append((group, result))

    return execute


def _has_value(expr: form.Expr) -> bool:
    return form.representation(expr.type) != form.VOID
