"""Collects a written answer's text for the teacher, also where it is not a valid Python string."""

import re

from firstkernel.grading.plan import AnswerPlan
from firstkernel.grading.records import Verdict

#: The limit that a handout states.
_MAX_CHARACTERS = 10_000
_WORD = re.compile(r"\w+")


def verdict(answer: AnswerPlan, value: str = "") -> Verdict:
    """Return the verdict on a written answer whose variable holds the text `value`.

    A cell is quoted whole if it has words that the value lacks, so that none are lost.
    """
    name, variable = answer.exercise.name, answer.exercise.variable
    known = {*_WORD.findall(value), "r", "print", "exercise", "check", name, variable}
    sources = {cell.number: cell.source + cell.imported_source for cell in answer.own_cells}
    quoted = {n: text for n, text in sources.items() if not known.issuperset(_WORD.findall(text))}
    text = "\n\n".join([value, *(f"[Cell {n}, as typed]\n{each}" for n, each in quoted.items())])
    summary, text = "to be marked by hand", text.strip()
    if not text and answer.cell:
        return Verdict(False, "not solved yet", "Write your answer between the triple quotes.")
    if not answer.cell:
        summary += f" (no cell sets {variable}: the answer may be in a text cell)"
        text = text or f"[No cell sets {variable}. Look in the notebook's text cells.]"
    if (length := len(value or text)) > _MAX_CHARACTERS:
        summary += f" ({length:,} characters, over the limit of {_MAX_CHARACTERS:,})"
    return Verdict(False, summary, points=None, text=text)
