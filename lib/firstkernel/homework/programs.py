"""Builds a `ProgramSpec` from the options of `program_exercise`."""

from dataclasses import dataclass

from firstkernel.homework.array_task import MAX_ITERATIONS, ArrayTask
from firstkernel.homework.task import require, require_positive
from firstkernel.judging.functions import CallLimits
from firstkernel.judging.inputs import Size
from firstkernel.judging.programs import ProgramSpec
from firstkernel.judging.questions import is_whole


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

    def spec(self) -> ProgramSpec:
        any_length = self.dimensions == 1 and self.smallest <= 1 and self.largest is None
        shapes = self.sizes if any_length else [*self.boundary_shapes(), *self.sizes]
        return ProgramSpec(
            probe_lengths=any_length,
            sizes=[Size(shape) for shape in shapes],
            copies_in=self.copies_in,
            host_may_compute=self.host_may_compute,
            limits=CallLimits(
                self.rounds or MAX_ITERATIONS, self.launches, self.launches * 2**20, self.seconds
            ),
            takeaway="It is right at every size.",
            **self.common_options(),
        )

    def rules(self) -> str:
        text = "This is a plain function, which is given NumPy arrays and launches your kernels."
        if self.copies_in is not None:
            text += f" It may make {self.copies_in} copies to the device, and one back."
        return text.replace(" 1 copies", " one copy")
