"""Values that are wrong in some lanes, which is a bug only if those lanes go on to use them.

A shuffle from an absent lane is one. It may flow through arithmetic into variables, and is
reported when it reaches a store, a condition or a `print`.
"""

from collections.abc import Callable

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.lanes import Group, Partial
from firstkernel.emulator.site import Site


def shuffled_from_nowhere(group: Group, where: np.ndarray, site: Site) -> None:
    if group.batch.undefined is None:
        group.batch.launch.findings.unassigned(group, where, site, "shuffle")
    else:
        group.batch.undefined.append(group.lanes[where])


def tolerant(run: Callable[[Group], Value]) -> Callable[[Group], Value]:
    """Evaluate to a Partial, rather than report a bug, if a shuffle leaves lanes undefined."""

    def evaluate(group: Group) -> Value:
        batch, lanes = group.batch, list[np.ndarray]()
        outer, batch.undefined = batch.undefined, lanes
        value = run(group)
        batch.undefined = outer
        if not lanes:
            return value
        return Partial(value, ~np.isin(group.lanes, np.concatenate(lanes)), shuffled_from_nowhere)

    return evaluate


def use(group: Group, value: Value, site: Site) -> Value:
    """The plain value, after reporting the lanes that have none."""
    if type(value) is not Partial:
        return value
    missing = group.spread(~np.bool_(value.assigned))
    if missing.any():
        if value.report:
            value.report(group, missing, site)
        else:
            group.batch.launch.findings.unassigned(group, missing, site, "variable")
    return value.value
