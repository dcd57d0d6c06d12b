"""Closures for blocks and branches. Lanes that diverge run one side after the other, and rejoin."""

from collections.abc import Callable

import numpy as np

from firstkernel.emulator import form
from firstkernel.emulator.numbers.arithmetic import Value, select
from firstkernel.emulator.runtime import undefined
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.closures.context import (
    Evaluator,
    Executor,
    NodeContext,
    compile_expression,
    compile_statement,
)
from firstkernel.emulator.runtime.closures.values import converter
from firstkernel.emulator.runtime.lanes import PartlyDefined, merge
from firstkernel.emulator.site import Site


def compile_block(block: form.Block, context: NodeContext) -> Executor:
    statements = [(compile_statement(each, context), each.site) for each in block.statements]
    retype, has_retypes = compile_retypes(block.retypes), bool(block.retypes)

    def run(group: Group) -> Group | None:
        batch = group.batch
        observers = batch.launch.observers
        for execute, site in statements:
            if batch.ended is not None and (running := group.running_if_any_ended()) is not None:
                if not len(running):
                    return None
                group = group.subset(running)
            if observers:
                for observer in observers:
                    observer.statement(group, site)
                remaining = execute(group)
                for observer in observers:
                    observer.statement_ended(group, site)
            else:
                remaining = execute(group)
            if remaining is None:
                return None
            group = remaining
        if batch.ended is not None and (running := group.running_if_any_ended()) is not None:
            return retype(group.subset(running)) if len(running) else None
        return retype(group) if has_retypes else group

    return run


def compile_retypes(retypes: list[form.Retype]) -> Callable[[Group], Group]:
    conversions = [
        (name, None if target is None else converter(source, target))
        for name, source, target in retypes
    ]

    def retype(group: Group) -> Group:
        variables = group.variables
        for name, convert in conversions:
            value = variables.get(name)
            if value is None or convert is None:
                variables[name] = None
            elif type(value) is PartlyDefined:
                variables[name] = value._replace(value=convert(value.value))
            else:
                variables[name] = convert(value)
        return group

    return retype


@compile_statement.register
def _evaluate(node: form.Evaluate, context: NodeContext) -> Executor:
    effects = list(map(context.discarded, node.effects))
    if len(effects) == 1 and isinstance(node.effects[0], form.Assign):
        return effects[0]

    def run(group: Group) -> Group:
        for effect in effects:
            effect(group)
        return group

    return run


@compile_statement.register
def _if(node: form.If, context: NodeContext) -> Executor:
    then, otherwise = compile_block(node.then, context), compile_block(node.otherwise, context)
    if isinstance(node.test, form.Constant):
        return then if node.test.value else otherwise
    site, test = node.site, context.used(node.test)
    assigned = frozenset(form.variables_assigned(node))
    for_then, for_otherwise = (
        None if has_jump(side) else assigned | form.variables_read(side)
        for side in (node.then, node.otherwise)
    )
    changes_nothing = not node.otherwise.statements and not assigned

    def run(group: Group) -> Group | None:
        taken = branch(group, site, test(group))
        if isinstance(taken, bool):
            return then(group) if taken else otherwise(group)
        chosen = taken.nonzero()[0]
        after_then = then(group.subset(chosen, for_then))
        if changes_nothing and after_then and after_then.size == len(chosen):
            return group
        after_otherwise = otherwise(group.subset((~taken).nonzero()[0], for_otherwise))
        return group.rejoin([part for part in (after_then, after_otherwise) if part], assigned)

    return run


@compile_expression.register
def _conditional(node: form.Conditional, context: NodeContext) -> Evaluator:
    site, test, needed = node.site, context.used(node.test), form.variables_read(node)
    then, otherwise = context.operand(node.then), context.operand(node.otherwise)

    def evaluate(group: Group) -> Value:
        taken = branch(group, site, test(group))
        if isinstance(taken, bool):
            return then(group) if taken else otherwise(group)
        sides = positions_of_sides(taken)
        values = [then(group.subset(sides[0], needed)), otherwise(group.subset(sides[1], needed))]
        return merge(values, sides, group.size)

    return evaluate


@compile_expression.register
def _select(node: form.Select, context: NodeContext) -> Evaluator:
    test, site = context.used(node.test), context.site(node.site)
    sides = [
        undefined.as_if_assigned(context.assigned(side), (node, number))
        for number, side in enumerate((node.then, node.otherwise))
    ]

    def run(group: Group) -> Value:
        first = test(group)
        values = [side(group) for side in sides]
        # An undefined value on the side that a lane does not choose goes no further.
        for number, chosen in enumerate((first, ~first)):
            if type(value := values[number]) is PartlyDefined:
                value = value._replace(assigned=value.assigned | ~chosen)
                values[number] = undefined.use(group, value, site)
        return select(first, *values)

    return context.reported(run, node.site, "select", node.type)


def has_jump(block: form.Block) -> bool:
    """Lanes that jump out of a block must carry all their variables, for the loop to rejoin."""
    return bool(form.find((form.Break, form.Continue), block))


def branch(group: Group, site: Site, condition: Value) -> bool | np.ndarray:
    """Tell the observers of a test. Returns its result if all lanes agree, else each lane's."""
    for observer in group.batch.launch.observers:
        observer.branch(group, site, condition)
    if type(condition) is not np.ndarray:
        return bool(condition)
    count = np.count_nonzero(condition)
    return bool(count) if count in (0, len(condition)) else condition


def positions_of_sides(condition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return condition.nonzero()[0], (~condition).nonzero()[0]
