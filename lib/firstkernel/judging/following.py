"""Follows one element through a launch, which may be too large for its trace to keep."""

from typing import Any

from firstkernel.emulator import AccessKind, Observer, index_rows


class FirstAccess(Observer):
    def __init__(self, array: str, index: tuple[int, ...]) -> None:
        self._array, self._index = array, index
        self.kind: AccessKind | None = None

    def access(
        self, group: Any, operation: Any, view: Any, index: tuple, address: Any, outside: Any
    ) -> None:
        if self.kind is None and view.region.name == self._array:
            rows = index_rows(group, view, index, address, slice(None))
            if (rows == self._index).all(axis=1).any():
                self.kind = operation.kind
