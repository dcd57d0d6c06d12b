"""A teacher's host program exercise."""

from dataclasses import dataclass

from firstkernel.homework.kernels import ROUNDS
from firstkernel.homework.samples import Sample, SampledTask
from firstkernel.homework.task import require, require_positive
from firstkernel.judging.functions import Allowance, Call
from firstkernel.judging.programs import check_lengths, check_program
from firstkernel.judging.questions import is_whole


@dataclass(kw_only=True)
class ProgramTask(SampledTask):
    declared_by = "program_exercise"

    copies_in: int | None
    host_may_compute: bool
    launches: int
    seconds: float

    def validate(self) -> None:
        super().validate()
        require_positive("launches", self.launches)
        require_positive("seconds", self.seconds)
        fits = self.copies_in is None or (is_whole(self.copies_in) and self.copies_in >= 0)
        require(fits, "copies_in", self.copies_in, "a whole number")

    def judge(self, answer: object) -> str:
        if self.dimensions == 1 and self.smallest <= 1 and self.largest is None:
            check_lengths(lambda n: self._check(answer, self.sample((n,))))
        else:
            for size in self.awkward():
                self._check(answer, self.sample(size))
        for size in self.sizes:
            self._check(answer, self.sample(size))
        self.check_hidden(lambda sample: self._check(answer, sample))
        return "It is right at every size."

    def _check(self, answer: object, sample: Sample) -> Call:
        return check_program(
            answer,
            sample.inputs,
            sample.expected,
            copies_in=self.copies_in,
            host_may_compute=self.host_may_compute,
            may_leave_early=self.may_leave_early,
            atol=sample.atol,
            rtol=sample.rtol,
            allowance=Allowance(
                self.rounds or ROUNDS, self.launches, self.launches * 2**20, self.seconds
            ),
        )

    def rules(self) -> str:
        text = "This is a plain function, which is given NumPy arrays and launches your kernels."
        if self.copies_in is not None:
            text += f" It may make {self.copies_in} copies to the device, and one back."
        return text.replace(" 1 copies", " one copy")
