"""A kernel's counts as a report that shows itself."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from firstkernel.emulator import (
    COUNT_NAMES,
    CostCounter,
    KernelCosts,
    LineCosts,
    Site,
    Traffic,
    current_settings,
    override_settings,
)
from firstkernel.profiling import page, words
from firstkernel.profiling.advice import Advice, advise

if TYPE_CHECKING:
    from firstkernel.pictures import Picture

SUBTITLE = "Counted in the emulator, for the source as written. A request is one warp's access."


class Report:
    def __init__(self, costs: KernelCosts) -> None:
        self._costs = costs
        self.kernel: str = costs.kernel.py_func.__name__
        #: The totals, by name.
        self.counts: dict[str, int] = costs.counts
        #: The lines that ran.
        self.lines: list[LineCosts] = sorted(costs.lines.values(), key=lambda line: line.site.line)

    @cached_property
    def advice(self) -> list[Advice]:
        return advise(self._costs)

    def costliest(self, *names: str) -> str:
        """The line with the most of these counts, and its costs, as text. "" if none has any."""
        if unknown := [name for name in names if name not in COUNT_NAMES]:
            raise ValueError(
                f"there is no count named {unknown[0]!r}.\nFix: choose from report.counts."
            )
        amounts = [sum(line.counts[name] for name in names) for line in self.lines]
        if not any(amounts):
            return ""
        line = self.lines[amounts.index(max(amounts))]
        notes = words.notes(line, self._blamed)
        return "\n".join([line.site.quoted(), *(f"  {note.text}" for note in notes)])

    def draw_sectors(self, array: str | None = None, line: int | None = None) -> "Picture":
        """One warp's access to global memory, by default the most wasteful."""
        from firstkernel.pictures.sectors import draw_sectors

        return draw_sectors(self._choose("global", array, line))

    def draw_banks(self, array: str | None = None, line: int | None = None) -> "Picture":
        """One warp's access to shared memory, by default the one with the most conflicts."""
        from firstkernel.pictures.banks import draw_banks

        return draw_banks(self._choose("shared", array, line))

    def __repr__(self) -> str:
        return page.as_text(self._page)

    def _repr_html_(self) -> str:
        return page.as_html(self._page)

    def _choose(self, space: str, array: str | None, line: int | None) -> Traffic:
        made = [each for each in self._costs.traffic if each.space == space]
        fitting = [t for t in made if array in (None, t.array) and line in (None, t.site.line)]
        if not made:
            raise ValueError(f"kernel {self.kernel} used no {space} memory, so none can be drawn.")
        if not fitting:
            places = dict.fromkeys(f"{each.array!r} on line {each.site.line}" for each in made)
            raise ValueError(
                f"kernel {self.kernel} made no such access to {space} memory.\n"
                f"Fix: choose from {', '.join(places)}."
            )
        return max(fitting, key=lambda each: (each.cost - each.ideal_cost, each.cost))

    @property
    def _blamed(self) -> list[object]:
        return [thing for item in self.advice for thing in item.blamed]

    @cached_property
    def _page(self) -> page.Page:
        source = self._costs.kernel.source
        sites = [source.site(source.tree), *(line.site for line in self._costs.lines.values())]
        listings, shown = [], set[tuple[str, int]]()
        for site in sites:
            if (site.filename, site.line) not in shown:
                shown |= {(site.filename, number) for number in site.listing}
                listings.append(self._listing(site))
        title = f"Profile of {self.kernel}: {words.launches(self._costs)}"
        advice = [(item.cause, item.fix) for item in self.advice]
        return page.Page(title, SUBTITLE, advice, listings, words.totals(self.counts))

    def _listing(self, site: Site) -> list[page.Row]:
        code = textwrap.dedent("\n".join(site.listing.values()).expandtabs(4)).split("\n")
        rows = []
        for number, text in zip(site.listing, code, strict=True):
            line = self._costs.lines.get((site.filename, number))
            if text:
                rows.append(page.Row(number, text, words.notes(line, self._blamed) if line else []))
        return rows


class Profiler(CostCounter):
    """An observer with a report for each kernel that it has seen, which sums its launches."""

    def reports(self) -> list[Report]:
        return [Report(costs) for costs in self.kernels.values()]


@contextmanager
def profiling() -> Iterator[Profiler]:
    """Count the emulator's launches within the block."""
    profiler = Profiler()
    with override_settings(observers=(*current_settings().observers, profiler)):
        yield profiler
