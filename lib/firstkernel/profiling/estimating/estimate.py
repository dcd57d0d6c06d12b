"""An estimate, which shows itself, and always says that it is one."""

import json
from functools import cache
from typing import TYPE_CHECKING, Any

from firstkernel.emulator import Configuration
from firstkernel.limits import DRAM_ATOM_BYTES, SECTOR_BYTES, WARP_SIZE
from firstkernel.profiling import page, words
from firstkernel.profiling.estimating.caches import footprint
from firstkernel.profiling.estimating.cards import MEASURED, Card
from firstkernel.profiling.estimating.model import Model, Tuning
from firstkernel.profiling.estimating.work import Workload

if TYPE_CHECKING:
    from firstkernel.pictures import Picture

#: `benchmarks/estimate_accuracy.py --fit` writes it.
FIT = MEASURED / "fit.json"

_CAUSES = {
    "memory": "most of the time goes into moving bytes to and from the card's memory.",
    "cache": (
        "the warps ask for more sectors than the caches can serve, because they use scattered "
        "places, or the same data again and again."
    ),
    "shared memory": "most of the time goes into reading and writing it, or into shuffles.",
    "instructions": "the threads compute for longer than they wait. Index arithmetic counts too.",
    "atomics": "they take their turns at the same few addresses, or are simply many.",
    "latency": (
        "the card is full of threads, but most are waiting for a load or a barrier. It helps if "
        "each thread loads several elements before it uses any."
    ),
}
_PARTS = "The parts of the card work at the same time. Each by itself would take:"
_BAR_CHARACTERS = 30
_LEAST_SHOWN = 1e-8


@cache
def fit() -> dict[str, Any]:
    return json.loads(FIT.read_bytes())


def roughly(seconds: float) -> str:
    """With two digits, as more would be false."""
    seconds = float(f"{seconds:.2g}")
    unit, size = next(
        (each for each in (("s", 1), ("ms", 1e-3)) if seconds >= each[1]), ("µs", 1e-6)
    )
    return f"{words.rounded(seconds / size)} {unit}"


class Estimate:
    def __init__(
        self, kernel: str, configuration: Configuration, work: Workload, card: Card
    ) -> None:
        model = Model(work, card, Tuning(**fit()["tuning"]))
        self.kernel, self.card = kernel, card.name
        self.seconds = model.seconds
        #: The seconds that each part of the card would take alone.
        self.terms = {name: float(seconds) for name, seconds in model.terms.items()}
        self.limit, self._cause = _limit(model)
        self._launch = words.describe_launch(configuration.grid, configuration.block)

        operations = {kind: work.operations.get(kind, 0) for kind in words.FLOAT_TYPES}
        wide, total = 2 * operations["float64"] > sum(operations.values()), sum(operations.values())
        moved = sum(
            route.streamed_bytes + route.scattered * DRAM_ATOM_BYTES for route in model.routes
        )
        requested = sum(route.flow.sectors for route in model.routes) * SECTOR_BYTES
        #: Its place on the roofline, in floating-point operations, and the roof's two parts.
        self.operations_a_byte = float(total / max(moved, footprint(work), 1))
        self.operations_a_second = total / self.seconds
        self.peak_bandwidth = card.memory_bandwidth
        fused = card.float64 if wide else card.float32
        self.peak_operations = 2 * WARP_SIZE * card.multiprocessors / fused
        self._type, self._a_requested_byte = f"float{64 if wide else 32}", total / max(requested, 1)
        self._bandwidth = moved / self.seconds

    @property
    def error(self) -> str:
        """What every form of an estimate says of itself."""
        held_out = fit()["held_out"]
        return (
            f"This is an estimate, not a measurement. On {held_out['launches']} launches that the "
            f"model was not fitted to, timed on an {' and an '.join(held_out['cards'])}, half of "
            f"its estimates were within {held_out['half_within'] - 1:.0%}, and nine in ten within "
            f"a factor of {held_out['nine_in_ten_within']:.1f}."
        )

    def draw_roofline(self, *others: "Estimate") -> "Picture":
        """Its place under the card's roof, with those of any other estimates for that card."""
        from firstkernel.pictures.roofline import KernelPoint, draw_roofline

        places = []
        for each in (self, *others):
            if not isinstance(each, Estimate) or each.card != self.card:
                raise ValueError(
                    "a roofline is of one card.\nFix: give other estimates for the same card."
                )
            if not each.operations_a_second:
                raise ValueError(
                    f"kernel {each.kernel} does no floating-point arithmetic, so it has no place "
                    "on a roofline.\nFix: compare its .terms instead."
                )
            place = each.operations_a_byte, each._a_requested_byte, each.operations_a_second
            places.append(KernelPoint(each.kernel, *place))
        peaks = {each._type: each.peak_operations for each in (self, *others)}
        return draw_roofline(self.card, self.peak_bandwidth, peaks, places, self.error)

    def __repr__(self) -> str:
        rows = [
            f"  {name:<14}{roughly(seconds):>8}  {'#' * round(share * _BAR_CHARACTERS)}".rstrip()
            for name, seconds, share in self._bars()
        ]
        head = page.wrap(self._title), page.wrap(f"Limited by {self.limit}: {self._cause}")
        tail = map(page.wrap, (self._roofline, self.error))
        return "\n".join([*head, _PARTS, *rows, *tail])

    def _repr_html_(self) -> str:
        limit = page.tag("b", "", f"Limited by {self.limit}:")
        bars = [page.bar(name, roughly(seconds), share) for name, seconds, share in self._bars()]
        return page.panel(
            self._title,
            self.error,
            page.callout(limit, " ", page.escape(self._cause)),
            page.tag("div", "", _PARTS),
            *bars,
            page.tag("div", "margin-top:6px", page.escape(self._roofline)),
        )

    @property
    def _title(self) -> str:
        return (
            f"Estimate for {self.kernel} ({self._launch}) on the {self.card}: "
            f"about {roughly(self.seconds)}"
        )

    @property
    def _roofline(self) -> str:
        used = self._bandwidth / self.peak_bandwidth
        memory = f"{f'{used:.0%}' if used >= 0.01 else 'under 1%'} of the memory's bandwidth"
        if not self._bandwidth:
            memory = "none of the memory's bandwidth, as its data stays in the L2 cache"
        if not self.operations_a_second:
            return f"Roofline: it does no floating-point arithmetic, and uses {memory}."
        share = self.operations_a_second / self.peak_operations
        intensity = words.rounded(self.operations_a_byte)
        return (
            f"Roofline: at {intensity} operation{'s' * (intensity != '1')} a byte of memory, it "
            f"uses {words.rounded(100 * share)}% of the {self._type} peak, and {memory}."
        )

    def _bars(self) -> list[tuple[str, float, float]]:
        shown = {name: term for name, term in self.terms.items() if term >= _LEAST_SHOWN}
        return [(name, term, term / self.seconds) for name, term in shown.items()]


def _limit(model: Model) -> tuple[str, str]:
    work, card = model.work, model.card
    limit = max(model.terms, key=model.terms.__getitem__)
    room = model.room * card.multiprocessors
    if card.launch > model.terms[limit]:
        cause = f"even an empty launch takes {roughly(card.launch)}, which is most of this one."
        return "too few blocks", cause
    if limit not in ("memory", "atomics") and 4 * work.blocks < 3 * card.multiprocessors:
        idle = card.multiprocessors - work.blocks
        return "too few blocks", f"{idle} of the {card.multiprocessors} multiprocessors get none."
    if limit == "latency" and model.terms[limit] > 2 * model.in_turns():
        return limit, "one block has far more to do than the others, and the card waits for it."
    if limit == "latency" and 4 * work.blocks < 3 * room:
        cause = f"the card has room for {room:,} at once, which would work while these wait."
        return "too few blocks", cause
    if limit == "latency" and model.terms[limit] == work.blocks * card.block_start:
        rate = words.rounded(float(f"{1e-6 / card.block_start:.2g}"))
        return limit, f"the card starts only {rate} blocks a microsecond. Give each more to do."
    return limit, _CAUSES[limit]
