"""A fast path for local arrays: their elements are kept as values, like a GPU's registers.

That spares `totals[i, j] += x` a gather and a scatter, while all lanes use the same indices.
"""

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.addresses import Addresses
from firstkernel.emulator.trace import AccessKind


class RegisterFile:
    """An element is held once a store has checked its bounds, and marked it as written."""

    def __init__(self) -> None:
        #: The view whose elements are held. It identifies the lanes too, as each group has its own.
        self._view: Value = None
        self._values: dict[tuple, Value] = {}
        self._addresses: dict[tuple, Addresses] = {}

    def use(self, kind: AccessKind, view: Value, index: tuple, operands: tuple) -> Value:
        """Do the access if the element is held. If not, return None, with its memory up to date."""
        if view is self._view and kind != "atomic":
            try:
                value = self._values.get(index)
            except TypeError:  # an index differs from lane to lane
                pass
            else:
                if operands and value is not None:
                    self._values[index] = operands[0]
                return value
        self.spill()
        return None

    def hold(self, view: Value, index: tuple, address: Addresses, value: Value) -> None:
        if all(getattr(position, "ndim", 1) == 0 for position in index):
            self._view, self._values[index], self._addresses[index] = view, value, address

    def spill(self) -> None:
        """Write the held elements back to the buffer, and hold none."""
        if self._view is not None:
            for index, address in self._addresses.items():
                address.put(self._view.region.data, self._values[index])
            self._view, self._values, self._addresses = None, {}, {}
