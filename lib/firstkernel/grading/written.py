"""Collects a written answer's text for the teacher, also where it is not a valid Python string."""

import itertools
import re
from collections.abc import Mapping

from firstkernel.grading.plan import AnswerPlan
from firstkernel.grading.records import Verdict
from firstkernel.judging.definition import MAX_WRITTEN_CHARACTERS

_WORD = re.compile(r"\w+")


def verdict(answer: AnswerPlan, prose: Mapping[int, str], value: str = "") -> Verdict:
    """Return the verdict on a written answer whose variable holds the text `value`.

    A cell is quoted whole if it has words that the value lacks, so that none are lost. That
    includes the student's text cells, `prose`, beside the answer's cell.
    """
    name, variable = answer.exercise.name, answer.exercise.variable
    known = {*_WORD.findall(value), "r", "print", "exercise", "check", name, variable}
    sources = {cell.number: cell.source + cell.imported_source for cell in answer.own_cells}
    sources |= {n: text for n, text in prose.items() if variable in text}
    if answer.cell:
        for step in (-1, 1):
            beside = itertools.count(answer.cell.number + step, step)
            sources |= {n: prose[n] for n in itertools.takewhile(prose.__contains__, beside)}
    quoted = {n: text for n, text in sources.items() if not known.issuperset(_WORD.findall(text))}
    text = "\n\n".join(
        [value, *(f"[Cell {n}, as typed]\n{each}" for n, each in sorted(quoted.items()))]
    )
    summary, text = "to be marked by hand", text.strip()
    if not text and answer.cell:
        return Verdict(False, "not solved yet", "Write your answer between the triple quotes.")
    if not answer.cell:
        summary += f" (no cell sets {variable}: the answer may be in a text cell)"
        text = text or f"[No cell sets {variable}. Look in the notebook's text cells.]"
    if (length := len(value or text)) > MAX_WRITTEN_CHARACTERS:
        summary += f" ({length:,} characters, over the limit of {MAX_WRITTEN_CHARACTERS:,})"
    return Verdict(False, summary, points=None, text=text)
