"""Runs a block program written in NumPy, one program at a time, and judges what each wrote."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.judging import arrays, wording
from firstkernel.judging.data import LONG, Size, awkward_values
from firstkernel.judging.functions import Call, call
from firstkernel.judging.result import NotSolved


@dataclass
class Job:
    """The arguments between `pid` and `n`, the first being the output, and what it should hold."""

    arguments: dict[str, Any]
    expected: np.ndarray
    #: How many elements of the output each program owns.
    results_each: int
    lookalikes: Mapping[str, np.ndarray] = field(default_factory=dict)


def _sizes() -> Iterator[Size]:
    for n, block_size, spare in (
        (1, 1, 0),
        (3, 4, 3),
        (5, 4, 3),
        (5, 4, 0),
        (8, 4, 0),
        (31, 32, 0),
        (33, 32, 0),
        (1031, 128, 121),
    ):
        yield Size(n, ceil_div(n, block_size), block_size, spare)
    yield Size(LONG, ceil_div(LONG, 16_384), 16_384)
    yield from (Size(7, 2, 4, values=values) for values in awkward_values(large=1e30))


def check_block_program(answer: object, job_for: Callable[[Size], Job], think: str) -> None:
    """Each program must write its own part of the output, and nothing else."""

    def run_all() -> Iterator[tuple[Job, int, Call]]:
        # NaN shows a use of the old values, and a number shows a step done to all of `out`.
        for old, size in product((np.nan, -777), _sizes()):
            job = job_for(size)
            job.arguments["out"].fill(old)
            for pid in range(size.blocks):
                arguments = {"pid": pid, **job.arguments, "n": size.n, "BLOCK_SIZE": size.threads}
                shown = {name: value for name, value in arguments.items() if name != "out"}
                yield (
                    job,
                    pid,
                    call(answer, arguments, f"Called with {arrays.small_inputs(shown)}:"),
                )

    for job, pid, run in run_all():
        if finding := _finding(job, pid, run, think):
            if all(other.value is None and _untouched(j, other) for j, _, other in run_all()):
                raise NotSolved("The program runs, but stores nothing so far.")
            raise run.mistake(finding)


def _untouched(job: Job, run: Call) -> bool:
    return not any(
        arrays.changed(before, run.after[name]).any()
        for name, before in job.arguments.items()
        if isinstance(before, np.ndarray)
    )


def _finding(job: Job, pid: int, run: Call, think: str) -> str:
    run.require_unchanged({name: value for name, value in job.arguments.items() if name != "out"})
    out = run.after["out"]
    own = np.zeros(out.size, bool)
    own[pid * job.results_each : min((pid + 1) * job.results_each, job.expected.size)] = True
    written = arrays.changed(job.arguments["out"], out)
    if (stray := written & ~own).any():
        index = arrays.first(stray)
        why = "belongs to another program.\nWhich offsets are this program's own?"
        if index[0] >= job.expected.size:
            why = "is past the end of the job.\nWhich lanes should the mask switch off?"
        return f"The program writes {wording.element('out', index)}, which {why}"
    if (missed := own & ~written).any():
        return (
            f"The program leaves no number in {wording.element('out', arrays.first(missed))}.\n"
            "Is that lane stored? And does its value depend on what `out` held before?"
        )

    def own_part(values: np.ndarray) -> np.ndarray:
        return np.where(own[: job.expected.size], values[: job.expected.size], job.expected)

    lookalikes = {advice: own_part(values) for advice, values in job.lookalikes.items()}
    return arrays.wrong_values(
        "out", own_part(out), job.expected, lookalikes=lookalikes, think=think
    )
