"""Judges a kernel by the numbers that it prints, ignoring other text and the order of lines."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from firstkernel.emulator import Observer, override_settings
from firstkernel.judging import arrays, launching, wording
from firstkernel.judging.result import Mistake, NotSolved

#: These tasks need no loop. A low limit stops one thread from printing for all the others.
_MAX_ITERATIONS = 150
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


@dataclass
class PrintCase:
    """One launch, and the numbers on each line that it should print."""

    blocks: int
    threads: int
    arguments: Mapping[str, Any]
    lines: Sequence[tuple[int, ...]]
    #: The threads that must print are those whose index in the block is a multiple of this.
    every: int = 1

    def __str__(self) -> str:
        given = f" with {arrays.small_inputs(self.arguments)}" if self.arguments else ""
        return f"Launched as {wording.launch(self.blocks, self.threads)}{given}:"


class _PrintingThreads(Observer):
    """Records which threads print."""

    def __init__(self) -> None:
        self.threads: set[int] = set()

    def printed(self, group: Any) -> None:
        self.threads.update(group.threads.tolist())


def check_printed_lines(answer: object, cases: Iterable[PrintCase], hint: str) -> None:
    """Raise a Mistake for the first launch that prints other lines than it should."""
    cases = list(cases)
    kernel = launching.as_kernel(answer, list(cases[0].arguments))

    def printed_by(case: PrintCase) -> list[str]:
        result = launching.launch(
            kernel, case.blocks, case.threads, case.arguments, _MAX_ITERATIONS
        )
        if result.error is not None:
            raise Mistake(str(case), wording.explain(result.error)) from result.error
        return sorted("\n".join(result.trace.printed).splitlines())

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
            finding = f"One line should hold just the {wanted}, and none does.\n{hint}"
        else:
            continue
        raise Mistake(str(case), finding, wording.printed(lines))
    for case in cases:
        printing = _PrintingThreads()
        with override_settings(observers=(printing,)):
            printed_by(case)
        for block, thread in product(range(case.blocks), range(0, case.threads, case.every)):
            if block * case.threads + thread not in printing.threads:
                raise Mistake(
                    str(case),
                    f"The lines are right, but thread {thread} of block {block} prints nothing.",
                    "Which threads does the task ask to print?",
                )
