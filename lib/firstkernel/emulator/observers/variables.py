"""A debugger's view of a function call: the value of each variable in each thread of a block.

The runtime has no such table. A group of lanes inside a branch carries only its own lanes, and only
the variables that the branch uses, so the table is updated from each group as it runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.observers.one_block import is_temporary, lane_values
from firstkernel.emulator.runtime.lanes import Lanes, PartlyDefined
from firstkernel.emulator.runtime.memory import Region, View
from firstkernel.emulator.site import Site


@dataclass
class StackFrame:
    """One call of a function, by the threads of one block."""

    block_size: int
    first_statement: Site
    #: The statement that made the call, or None for the kernel.
    caller: Site | None
    parameters: tuple[str, ...]
    #: A Python object for each thread, or None where it has no value. Snapshots share these arrays,
    #: so they are never changed in place.
    variables: dict[str, np.ndarray] = field(default_factory=dict)
    #: The value and the lanes that each variable was last updated from, to skip unchanged ones.
    _last_seen: dict[str, tuple[Value, np.ndarray]] = field(default_factory=dict)

    def update(self, group: Lanes, span: slice, threads: np.ndarray) -> list[Value]:
        """Copy in the variables of the group's lanes in `span`. Return the values that are new."""
        new_values = []
        for name, value in group.variables.items():
            last = self._last_seen.get(name)
            if is_temporary(name) or (last and last[0] is value and last[1] is group.lanes):
                continue
            self._last_seen[name] = value, group.lanes
            new_values.append(value)
            if (objects := _python_objects(name, value, span)) is not None:
                column = self.variables.get(name)
                column = np.full(self.block_size, None) if column is None else column.copy()
                column[threads] = objects
                self.variables[name] = column
        return new_values


def referenced_regions(value: Value) -> Iterator[Region]:
    """Yield the arrays that a value refers to, also within tuples."""
    if isinstance(value, Region):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from referenced_regions(item)


def _python_objects(name: str, value: Value, span: slice) -> np.ndarray | None:
    """Convert a variable to a Python object for each lane. Return None if it is not displayed.

    An array is displayed as its name, unless the variable has that name itself.
    """
    if type(value) is PartlyDefined:
        objects = _python_objects(name, value.value, span)
        if objects is not None:
            objects[~lane_values(value.assigned, span).astype(bool)] = None
        return objects
    if isinstance(value, View):
        if isinstance(value.region, Region) and value.region.name == name and np.all(value.whole):
            return None
        pairs = zip(lane_values(value.region, span), lane_values(value.whole, span), strict=True)
        return np.array(
            [region.name if whole else f"part of {region.name}" for region, whole in pairs], object
        )
    if type(value) is tuple:
        items = [_python_objects(f"{name}[{n}]", item, span) for n, item in enumerate(value)]
        if not items or any(item is None for item in items):
            return None
        return np.fromiter(zip(*items, strict=True), object)
    if isinstance(value, np.ndarray | np.generic):
        return lane_values(value, span).astype(object)
    return None
