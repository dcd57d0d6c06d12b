"""Checks a launch's profiler counts against a budget. Counts are the same on every machine."""

from collections.abc import Mapping
from difflib import get_close_matches

from firstkernel.emulator import COUNT_NAMES
from firstkernel.judging.result import Mistake
from firstkernel.profiling import Report

_KINDS = ("load", "store", "atomic")
#: The names of a budget that stand for a sum of the report's counts.
_SUMS = {
    "sectors": tuple(f"global_{kind}_sectors" for kind in _KINDS),
    "wavefronts": tuple(f"shared_{kind}_wavefronts" for kind in _KINDS),
    "atomics": ("global_atomics", "shared_atomics"),
}


def counts_named(name: str) -> tuple[str, ...]:
    """Return the profiler's counts that add up to the budget entry `name`."""
    if name not in (known := [*_SUMS, *COUNT_NAMES]):
        near = get_close_matches(str(name), known, cutoff=0.5) or [*_SUMS, "bank_conflicts"]
        raise ValueError(f"a budget has no count named {name!r}.\nFix: try {' or '.join(near)}.")
    return _SUMS.get(name, (name,))


def require_within(budget: Mapping[str, int], report: Report, label: str) -> None:
    """Raise a Mistake that shows the costliest line, for the first count over budget."""
    for name, limit in budget.items():
        counts = counts_named(name)
        if (spent := sum(report.counts[count] for count in counts)) <= limit:
            continue
        draw = None
        if name.endswith("sectors"):
            draw = report.draw_sectors
        elif name.endswith(("wavefronts", "conflicts")):
            draw = report.draw_banks
        raise Mistake(
            label,
            f"The values are right, but the count of {name.replace('_', ' ')} is {spent:,}, "
            f"and the budget is {limit:,}. The costliest line is",
            report.costliest(*counts),
            draw=draw,
        )
