"""Tracks undefined values, as Valgrind's Memcheck does: one is a bug only once it is used.

It comes from memory that nothing wrote, a variable that was never assigned, or a shuffle from an
absent lane. Where a value only flows into a variable, its undefined lanes wait in `batch.undefined`
until the assignment attaches them to that variable. Anywhere else they are reported at once.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.lanes import PartlyDefined
from firstkernel.emulator.runtime.memory import Region
from firstkernel.emulator.site import Site

#: For each undefined lane: the function that reports it, and who read which address.
_ORIGIN = np.dtype([("report", object), ("lane", np.int64), ("address", np.int64)])


@dataclass(frozen=True, eq=False)
class _DeferringSite(Site):
    """A site whose value only flows into a variable, so that reporting it can wait for a use."""


def deferring(site: Site) -> Site:
    return _DeferringSite(*(getattr(site, each.name) for each in fields(site)))


class _Origins:
    """Where one variable's undefined values came from, for every lane of a batch."""

    def __init__(self, size: int) -> None:
        self.of_lane = np.empty(size, _ORIGIN)

    def __call__(self, group: Group, where: np.ndarray, site: Site) -> None:
        lanes = group.lanes[where]
        origins = self.of_lane[lanes]
        never_assigned = np.equal(origins["report"], None)  # type: ignore[call-overload]
        report = partial(_no_value, "variable", site)
        origins[never_assigned] = _origins(report, lanes[never_assigned])
        report_or_defer(group, site, lanes, origins)


def report_or_defer(group: Group, site: Site, lanes: np.ndarray, origins: np.ndarray) -> None:
    """Handle these lanes of the batch, whose values at this site are undefined."""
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


def loaded_unwritten(
    group: Group, where: np.ndarray, site: Site, region: Region, address: np.ndarray
) -> None:
    """These lanes have loaded what nothing wrote."""

    def report(users: Group, _: Site, origins: np.ndarray) -> None:
        readers, everyone = Group(users.batch, origins["lane"], {}), np.ones(len(origins), bool)
        findings = users.batch.launch.findings
        findings.uninitialized(readers, everyone, site, "read", region, origins["address"])

    lanes = group.lanes[where]
    report_or_defer(group, site, lanes, _origins(report, lanes, address[where]))


def shuffled_from_nowhere(group: Group, where: np.ndarray, site: Site) -> None:
    lanes = group.lanes[where]
    report_or_defer(group, site, lanes, _origins(partial(_no_value, "shuffle", None), lanes))


def no_value(group: Group, where: np.ndarray, site: Site, source: str) -> None:
    """These lanes got nothing from a variable or a function."""
    if len(lanes := group.lanes[where]):
        report_or_defer(group, site, lanes, _origins(partial(_no_value, source, site), lanes))


def _no_value(source: str, read: Site | None, users: Group, used: Site, _: np.ndarray) -> None:
    users.batch.launch.findings.unassigned(users, np.True_, read or used, source)


def attach_pending(group: Group, value: Value, variable: Hashable) -> PartlyDefined:
    """The value for a variable, marked with the undefined lanes that are waiting."""
    batch, assigned = group.batch, np.ones(group.size, bool)
    if not (kept := batch.waiting_at[_Origins, variable]):
        kept.append(_Origins(batch.size))
    for lanes, origins in reversed(batch.undefined or ()):  # the first read is the one to name
        kept[0].of_lane[lanes] = origins
        assigned[group.positions_of(Group(batch, lanes, {}))] = False
    batch.undefined = None
    return PartlyDefined(value, assigned, kept[0])


def as_if_assigned(run: Callable[[Group], Value], variable: Hashable) -> Callable[[Group], Value]:
    """Wrap an operand so that it gives a `PartlyDefined` if some lanes are undefined."""

    def evaluate(group: Group) -> Value:
        batch = group.batch
        outer, batch.undefined = batch.undefined, None
        value = run(group)
        if batch.undefined:
            value = attach_pending(group, value, variable)
        batch.undefined = outer
        return value

    return evaluate


def pass_between_lanes(group: Group, value: PartlyDefined, sources: np.ndarray, site: Site) -> None:
    """Each lane takes the value of the one at that position in the group."""
    assert isinstance(value.report, _Origins)
    received = ~group.broadcast(value.assigned)[sources]
    if received.any():
        origins = value.report.of_lane[group.lanes[sources[received]]]
        report_or_defer(group, site, group.lanes[received], origins)


def use(group: Group, value: Value, site: Site) -> Value:
    """The plain value, after reporting or deferring the lanes that have none."""
    if type(value) is not PartlyDefined:
        return value
    missing = group.broadcast(~np.bool_(value.assigned))
    if not value.report:
        no_value(group, missing, site, "variable")
    elif missing.any():
        value.report(group, missing, site)
    return value.value
