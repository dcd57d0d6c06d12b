"""`BlockProgramSpec`: an exercise whose answer is a Triton-style block program in NumPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from firstkernel.blocks import ceil_div
from firstkernel.judging import arrays, wording
from firstkernel.judging.functions import Call, call
from firstkernel.judging.result import NotSolved
from firstkernel.judging.sizes import LONG, Size
from firstkernel.judging.specs import ArraySpec, Case, PerCase

_SIZES = (
    Size(1, block=1),
    Size(3, block=4, padding=3),
    Size(5, block=4, padding=3),
    Size(5, block=4),
    Size(8, block=4),
    Size(31, block=32),
    Size(33, block=32),
    Size(1031, block=128, padding=121),
    Size(LONG, block=16_384),
    *Size(7, block=4).with_awkward_values(large=1e30),
)


@dataclass(frozen=True, kw_only=True)
class BlockProgramSpec(ArraySpec):
    """The answer is called once for each program id, and must write only that program's results.

    Its arguments are `pid`, `out`, the inputs, and `BLOCK_SIZE`.
    """

    sizes: Sequence[Size] = _SIZES
    results_per_program: PerCase[int] = lambda block: block
    #: The number of elements of `out` after the results.
    output_padding: PerCase[int] = lambda size: size.padding

    def check_sizes(self, answer: object, sizes: Sequence[Size]) -> None:
        for case, pid, before, run in self._calls(answer, sizes):
            run.require_unchanged(case.arguments)
            if finding := _finding(case, pid, before, run.after["out"]):
                if all(_did_nothing(c, out, r) for c, _, out, r in self._calls(answer, sizes)):
                    raise NotSolved("The program runs, but stores nothing so far.")
                raise run.mistake(finding)

    def _calls(
        self, answer: object, sizes: Sequence[Size]
    ) -> Iterator[tuple[Case, int, np.ndarray, Call]]:
        """Run each program of each case. Yield the case, the id, the old output, and the call."""
        # NaN exposes a use of the old values, and a number exposes an operation on all of `out`.
        for old, size in product((np.nan, -777), sizes):
            case, block = Case(self, size), size.settings["block"]
            out = np.full(case.expected.size + case.option("output_padding"), old, np.float32)
            for pid in range(ceil_div(size.n, block)):
                inputs = {**case.arguments, "BLOCK_SIZE": block}
                label = f"Called with {arrays.small_inputs({'pid': pid, **inputs})}:"
                yield case, pid, out, call(answer, {"pid": pid, "out": out, **inputs}, label)


def _did_nothing(case: Case, out: np.ndarray, run: Call) -> bool:
    return run.value is None and not any(
        arrays.changed(before, run.after[name]).any()
        for name, before in {"out": out, **case.arguments}.items()
        if isinstance(before, np.ndarray)
    )


def _finding(case: Case, pid: int, before: np.ndarray, after: np.ndarray) -> str:
    """Describe what is wrong with one program's writes to the output, or return ""."""
    length, each = case.expected.size, case.option("results_per_program")
    own = np.zeros(after.size, bool)
    own[pid * each : min((pid + 1) * each, length)] = True
    written = arrays.changed(before, after)
    if (stray := written & ~own).any():
        index = arrays.first_index(stray)
        why = "belongs to another program.\nWhich offsets are this program's own?"
        if index[0] >= length:
            why = "is past the end of the job.\nWhich lanes should the mask switch off?"
        return f"The program writes {wording.format_element('out', index)}, which {why}"
    if (missed := own & ~written).any():
        element = wording.format_element("out", arrays.first_index(missed))
        return (
            f"The program leaves no number in {element}.\n"
            "Is that lane stored? And does its value depend on what `out` held before?"
        )
    return case.wrong_values("out", after[:length], case.expected, where=own[:length])
