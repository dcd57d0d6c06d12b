"""Builds a `ProgramSpec` from the options of `program_exercise`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from firstkernel.homework.array_task import MAX_ITERATIONS, ArrayTask
from firstkernel.homework.cases import as_result, wrong_names
from firstkernel.homework.task import call_with_inputs, require, require_positive
from firstkernel.judging.functions import CallLimits
from firstkernel.judging.inputs import PROGRAM_LENGTHS, Size
from firstkernel.judging.programs import ProgramSpec
from firstkernel.judging.questions import is_whole
from firstkernel.judging.specs import Case


@dataclass(kw_only=True, eq=False)
class program_exercise(ArrayTask):
    """Declare an exercise whose solution is the decorated function, which launches kernels."""

    copies_in: int | None = None
    host_may_compute: bool = False
    launches: int = 500
    seconds: float = 20

    def validate(self) -> None:
        super().validate()
        require_positive("launches", self.launches)
        require_positive("seconds", self.seconds)
        valid = self.copies_in is None or (is_whole(self.copies_in) and self.copies_in >= 0)
        require(valid, "copies_in", self.copies_in, "a whole number")

    @property
    def _takes_any_length(self) -> bool:
        return self.dimensions == 1 and self.smallest <= 1 and self.largest is None

    def boundary_shapes(self, more: Sequence[tuple[int, ...]] = ()) -> list[tuple[int, ...]]:
        shapes = super().boundary_shapes(more)
        # How much longer an array may be depends on the answer's launch: see `probe_lengths`.
        return [s for s in shapes if not self._takes_any_length or s[0] <= PROGRAM_LENGTHS[-1]]

    def spec(self) -> ProgramSpec:
        shapes = [] if self._takes_any_length else self.boundary_shapes()
        within = "" if self.budget is None else ", and within the budget"
        return ProgramSpec(
            probe_lengths=self._takes_any_length,
            copies_in=self.copies_in,
            host_may_compute=self.host_may_compute,
            require_device_work="device work" in self._checks,
            require_idle_host="idle host" in self._checks,
            limits=CallLimits(
                self.rounds or MAX_ITERATIONS, self.launches, self.launches * 2**20, self.seconds
            ),
            takeaway=f"It is right at every size{within}.",
            **self.common_options([Size(shape) for shape in shapes]),
        )

    def expected(self, arguments: Mapping[str, Any]) -> np.ndarray | tuple[np.ndarray, ...]:
        if set(arguments) != set(self.parameters):
            raise wrong_names(arguments, self.parameters)
        if self.reference is None:
            return np.empty(0)
        value = call_with_inputs("reference", self.reference, arguments)
        is_several = isinstance(value, tuple) and value
        return tuple(map(as_result, value)) if is_several else as_result(value)

    def rules(self) -> str:
        text = "This is a plain function, which is given NumPy arrays and launches your kernels."
        if "idle host" in self._checks:
            text += " The host may copy, pad and slice arrays, but the kernels must do the work."
        text += f" One call may make up to {self.launches:,} launches."
        case = partial(Case, self.spec())
        if self.copies_in is not None:
            results = len(case(Size((self.boundary_shapes() or self.sizes)[0])).results)
            sent = "one copy" if self.copies_in == 1 else f"{self.copies_in} copies"
            back = "one" if results == 1 else results
            text += f" It may make {sent} to the device, and {back} back."
        return text + self.common_rules(case)
