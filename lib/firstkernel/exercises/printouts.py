"""Judges a kernel by the numbers that it prints, in any order and among any words."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from firstkernel.exercises import arrays, kernels, wording
from firstkernel.exercises.result import Mistake, NotSolved

#: A printout can't tell which thread made it, so a thread that loops over the others is stopped.
_STEP_BUDGET = 150
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


@dataclass
class Printout:
    """One launch, and the numbers on each line that it should print."""

    blocks: int
    threads: int
    arguments: Mapping[str, Any]
    lines: Sequence[tuple[int, ...]]

    def __str__(self) -> str:
        given = f" with {arrays.small_inputs(self.arguments)}" if self.arguments else ""
        return f"Launched as {wording.launch(self.blocks, self.threads)}{given}:"


def check_printouts(answer: object, cases: Iterable[Printout], think: str) -> None:
    """Raise a Mistake for the first launch that prints other lines than it should."""
    cases = list(cases)
    kernel = kernels.as_kernel(answer, list(cases[0].arguments))

    def printed_by(case: Printout) -> list[str]:
        outcome = kernels.launch(kernel, case.blocks, case.threads, case.arguments, _STEP_BUDGET)
        if outcome.error is not None:
            raise Mistake(str(case), wording.explain(outcome.error)) from outcome.error
        return sorted("\n".join(outcome.trace.printed).splitlines())

    for case in cases:
        lines = [line for line in printed_by(case) if line.strip()]
        if not lines and not any(map(printed_by, cases)):
            raise NotSolved("The kernel runs, but prints nothing so far.")
        got = Counter(tuple(map(float, _NUMBER.findall(line))) for line in lines)
        if len(lines) != len(case.lines):
            finding = (
                f"The kernel prints {wording.counted(len(lines), 'line')}, and should print "
                f"{len(case.lines):,}.\nWhich threads reach the print, and which should?"
            )
        elif missing := Counter(case.lines) - got:  # type: ignore[operator]
            numbers = ", ".join(map(str, min(missing)))
            wanted = f"numbers {numbers}, in that order" if "," in numbers else f"number {numbers}"
            finding = f"One line should hold just the {wanted}, and none does.\n{think}"
        else:
            continue
        raise Mistake(str(case), finding, wording.printed(lines))
