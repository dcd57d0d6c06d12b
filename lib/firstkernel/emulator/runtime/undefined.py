"""Garbage: a value that is wrong in some lanes, which is a bug only if they go on to use it.

It comes from memory that nothing wrote, a variable that was never assigned, or a shuffle from an
absent lane. The first pass marks the places whose value only goes on into a variable. Garbage met
there waits in `batch.undefined` until the variable takes it up. Anywhere else it is reported.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.lanes import Partial
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.site import Site

#: For each lane with garbage: the function that reports it, and who read which address.
_ORIGIN = np.dtype([("report", object), ("lane", np.int64), ("address", np.int64)])


@dataclass(frozen=True, eq=False)
class _DeferringSite(Site):
    """A place whose value reaches no store, atomic, condition, index or print but by a variable."""


def deferring(site: Site) -> Site:
    return _DeferringSite(*(getattr(site, each.name) for each in fields(site)))


class _Origins:
    """Where one variable's garbage came from, for every lane of a batch."""

    def __init__(self, size: int) -> None:
        self.of_lane = np.empty(size, _ORIGIN)

    def __call__(self, group: Group, where: np.ndarray, site: Site) -> None:
        lanes = group.lanes[where]
        origins = self.of_lane[lanes]
        skipped = np.equal(origins["report"], None)  # type: ignore[call-overload]
        origins[skipped] = _origins(partial(_no_value, "variable", site), lanes[skipped])
        meet(group, site, lanes, origins)


def meet(group: Group, site: Site, lanes: np.ndarray, origins: np.ndarray) -> None:
    """These lanes of the batch have garbage at this site."""
    batch = group.batch
    if type(site) is _DeferringSite:
        batch.undefined = [*(batch.undefined or ()), (lanes, origins)]
        return
    running = np.ones(len(lanes), bool) if batch.ended is None else ~batch.ended[lanes]
    for report in dict.fromkeys(origins["report"][running]):
        chosen = running & np.equal(origins["report"], report)
        report(Group(batch, lanes[chosen], {}), site, origins[chosen])


def _origins(report: Callable[..., None], lanes: np.ndarray, address: Value = 0) -> np.ndarray:
    origins = np.empty(len(lanes), _ORIGIN)
    origins["report"], origins["lane"], origins["address"] = report, lanes, address
    return origins


def unwritten(
    group: Group, where: np.ndarray, site: Site, region: Region, address: np.ndarray
) -> None:
    """These lanes have loaded what nothing wrote."""

    def report(users: Group, _: Site, origins: np.ndarray) -> None:
        readers, everyone = Group(users.batch, origins["lane"], {}), np.ones(len(origins), bool)
        findings = users.batch.launch.findings
        findings.uninitialized(readers, everyone, site, "read", region, origins["address"])

    lanes = group.lanes[where]
    meet(group, site, lanes, _origins(report, lanes, address[where]))


def shuffled_from_nowhere(group: Group, where: np.ndarray, site: Site) -> None:
    lanes = group.lanes[where]
    meet(group, site, lanes, _origins(partial(_no_value, "shuffle", None), lanes))


def no_value(group: Group, where: np.ndarray, site: Site, source: str) -> None:
    """These lanes got nothing from a variable or a function."""
    if len(lanes := group.lanes[where]):
        meet(group, site, lanes, _origins(partial(_no_value, source, site), lanes))


def _no_value(source: str, read: Site | None, users: Group, used: Site, _: np.ndarray) -> None:
    users.batch.launch.findings.unassigned(users, np.True_, read or used, source)


def attach_pending(group: Group, value: Value, variable: Hashable) -> Partial:
    """The value for a variable, with the garbage that is waiting."""
    batch, assigned = group.batch, np.ones(group.size, bool)
    if not (kept := batch.parked[_Origins, variable]):
        kept.append(_Origins(batch.size))
    for lanes, origins in reversed(batch.undefined or ()):  # the first read is the one to name
        kept[0].of_lane[lanes] = origins
        assigned[group.positions_of(Group(batch, lanes, {}))] = False
    batch.undefined = None
    return Partial(value, assigned, kept[0])


def as_if_assigned(run: Callable[[Group], Value], variable: Hashable) -> Callable[[Group], Value]:
    """Evaluate to a Partial if there is garbage, in the middle of a larger expression."""

    def evaluate(group: Group) -> Value:
        batch = group.batch
        outer, batch.undefined = batch.undefined, None
        value = run(group)
        if batch.undefined:
            value = attach_pending(group, value, variable)
        batch.undefined = outer
        return value

    return evaluate


def pass_between_lanes(group: Group, value: Partial, sources: np.ndarray, site: Site) -> None:
    """Each lane takes the value of the one at that position in the group."""
    assert isinstance(value.report, _Origins)
    got = ~group.spread(value.assigned)[sources]
    if got.any():
        meet(group, site, group.lanes[got], value.report.of_lane[group.lanes[sources[got]]])


def use(group: Group, value: Value, site: Site) -> Value:
    """The plain value, after dealing with the lanes that have none."""
    if type(value) is not Partial:
        return value
    missing = group.spread(~np.bool_(value.assigned))
    if not value.report:
        no_value(group, missing, site, "variable")
    elif missing.any():
        value.report(group, missing, site)
    return value.value
