"""What `measure` returns when the recording is of other code: the same shape, and no figures."""

from typing import Any

from firstkernel.measurements.figures import Measurement, has_series

TEXT = "(not measured)"


class _Unknown(float):
    """A NaN that prints as TEXT in any format, also after arithmetic or `round`."""

    def _keep(self, *_: object) -> Any:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _keep
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _keep
    __neg__ = __abs__ = __round__ = __floor__ = __ceil__ = _keep

    def __repr__(self) -> str:
        return TEXT

    def __format__(self, _: str) -> str:
        return TEXT


UNKNOWN = _Unknown("nan")


class _UnknownSeries(dict):
    """Gives UNKNOWN for any size. Its only key is UNKNOWN, so `max` over it finds no real size."""

    def __missing__(self, size: object) -> float:
        return UNKNOWN


class Withheld(Measurement):
    """Gives unknown figures for any label, since the edited function may have new labels."""

    def __init__(self, recorded: Measurement, reason: str) -> None:
        self.name, self.unit, self.card, self.live = recorded.name, recorded.unit, "", False
        self.reason = reason
        self._placeholder = _UnknownSeries({UNKNOWN: UNKNOWN}) if has_series(recorded) else UNKNOWN
        self._values = dict.fromkeys(recorded, self._placeholder)

    def __getitem__(self, label: str) -> Any:
        return self._placeholder

    def __repr__(self) -> str:
        return f"{self.name}() has no figures: it needs a GPU. {self.reason}"
