"""The figures that one timing function gave, and the card that they came from."""

import math
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any

from firstkernel.timing import format_seconds

UNITS = ("s", "GB/s")


class Measurement(Mapping[str, Any]):
    """Maps each label to a number, or each label to a series {x: number}."""

    #: For live figures: the course's recording of the same code, which plots show beside them.
    _recorded: "Measurement | None" = None
    #: Whether the code has been edited since it was measured.
    _outdated: bool = False
    #: Set by `measure` in a notebook, to implement `_as_of_now`.
    _refresh: "Callable[[], Measurement] | None" = None

    def __init__(self, name: str, values: object, unit: str, card: str, live: bool) -> None:
        check_unit(unit)
        self.name, self.unit, self.card, self.live = name, unit, card, live
        self._values = _validate_values(values)

    def _as_of_now(self) -> "Measurement":
        """Return these figures, or a withheld or outdated copy if their code was edited since."""
        return self._refresh() if self._refresh else self

    def __getitem__(self, label: str) -> Any:
        if (now := self._as_of_now()) is not self:
            return now[label]
        if label not in self._values:
            raise KeyError(f"{self.name} has no {label!r}. It has {list(self._values)}.")
        return self._values[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        if (now := self._as_of_now()) is not self:
            return repr(now)
        return f"{origin(self)}:\n{table(self)}"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_refresh": None}  # A copy keeps its figures, and can be pickled.


def check_unit(unit: object) -> None:
    if unit not in UNITS:
        raise ValueError(f"the unit is {unit!r}, and must be 's' or 'GB/s'.")


def has_series(measurement: Measurement) -> bool:
    return any(isinstance(value, Mapping) for value in measurement.values())


def origin(measurement: Measurement) -> str:
    """Return a heading such as "Recorded on NVIDIA H200"."""
    when = ", before an edit" if measurement._outdated else ""
    return f"{'Measured' if measurement.live else 'Recorded'} on {measurement.card}{when}"


def format_value(value: float, unit: str) -> str:
    if unit == "s":
        return format_seconds(value)
    return f"{value:,.{(value < 1) + (value < 100)}f} {unit}"


def table(measurement: Measurement) -> str:
    """Format a row for each label or, for series, a row for each x and a column for each label."""
    unit = measurement.unit
    if has_series(measurement):
        rows = [["", *measurement]]
        for x in sorted({x for series in measurement.values() for x in series}):
            cells = (format_value(s[x], unit) if x in s else "-" for s in measurement.values())
            rows.append([f"{x:,}", *cells])
        first_column = str.rjust
    else:
        rows = [[label, format_value(value, unit)] for label, value in measurement.items()]
        first_column = str.ljust
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  " + "   ".join([first_column(row[0], widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in rows
    )


def _validate_values(values: object) -> dict[str, Any]:
    if not isinstance(values, Mapping) or not values:
        raise ValueError(f"the figures must be a dict such as {{'kernel': 0.002}}, not {values!r}.")
    if len({isinstance(value, Mapping) for value in values.values()}) > 1:
        raise ValueError("the figures must be all numbers or all series, not some of each.")
    checked: dict[str, Any] = {}
    for label, value in values.items():
        if not isinstance(label, str):
            raise ValueError(f"a label must be text, and {label!r} is not.")
        if not isinstance(value, Mapping):
            checked[label] = _validate_number(label, value)
        elif value and all(isinstance(x, Integral) and int(x) > 0 for x in value):
            series = {int(x): _validate_number(label, value[x]) for x in sorted(value)}
            checked[label] = MappingProxyType(series)
        else:
            raise ValueError(f"the series {label!r} must map sizes of 1 or more to numbers.")
    return checked


def _validate_number(label: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
        return float(value)
    raise ValueError(
        f"{label!r} must be a finite number of 0 or more, such as timer.seconds or "
        f"benchmark(...).median, not {type(value).__name__} {value!r}."
    )
