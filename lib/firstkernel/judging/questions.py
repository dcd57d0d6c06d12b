"""Judges an answer that is a dict of predictions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from firstkernel.judging import wording
from firstkernel.judging.result import Mistake, NotSolved


@dataclass(frozen=True)
class Form:
    """A kind of value. `read` returns it in a form to compare, or None if it is not one."""

    description: str
    read: Callable[[Any], Any]


def _number(value: Any) -> float | None:
    # Rounded, so that a calculation's last bit makes no difference.
    return float(f"{float(value):.9g}") if is_number(value) else None


def _truth(value: Any) -> bool | None:
    if isinstance(value, str):
        return {"yes": True, "true": True, "no": False, "false": False}.get(value.strip().lower())
    return bool(value) if isinstance(value, bool | np.bool_) else None


def _letter(value: Any) -> str | None:
    letter = value.strip(" ().").lower() if isinstance(value, str) else ""
    return letter if letter in ("a", "b", "c", "d") else None


def items(value: Any) -> list[Any] | None:
    """Return the items of any collection that a student may reasonably write, else None."""
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else None
    if isinstance(value, range) and value[10_000:]:
        return None
    return list(value) if isinstance(value, list | tuple | set | frozenset | range) else None


def _numbers(value: Any) -> tuple[float, ...] | None:
    found = items(value)
    read = [_number(item) for item in found or ()]
    return None if found is None or None in read else tuple(x for x in read if x is not None)


def _pairs(value: Any) -> tuple[tuple[float, ...], ...] | None:
    found = items(value)
    pairs = [_numbers(item) or () for item in found or ()]
    return None if found is None or any(len(p) != 2 for p in pairs) else tuple(sorted(pairs))


def is_number(value: Any) -> bool:
    """Is it a number that a float can hold, and neither NaN nor infinite?"""
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    try:
        return math.isfinite(value)
    except OverflowError:
        return False


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


NUMBER = Form("a number", _number)
TRUTH = Form("True or False", _truth)
LETTER = Form('one of the letters, in quotes, such as "a"', _letter)
NUMBERS = Form("a list of numbers", _numbers)
PAIRS = Form("a list of pairs of numbers", _pairs)


@dataclass(frozen=True)
class Question:
    """One key of the dict. `slips` maps a likely wrong answer to the advice that suits it."""

    form: Form
    right: Any
    think: str
    slips: Mapping[Any, str] = field(default_factory=dict)


def read_answers(answer: object, forms: Mapping[str, Form]) -> dict[str, Any]:
    """Return the dict's values ready to compare, leaving out those that are still None."""
    keys = ", ".join(f'"{key}"' for key in forms)
    if not isinstance(answer, Mapping):
        raise Mistake(
            f"The answer must be a dict with the keys {keys}, and it is {wording.kind_of(answer)}."
        )
    if missing := [key for key in forms if key not in answer]:
        raise Mistake(f'The dict has no key "{missing[0]}". It needs {keys}.')
    given = {key: answer[key] for key in forms if answer[key] is not None}
    given = {key: value for key, value in given.items() if value is not Ellipsis}
    if not given:
        raise NotSolved("Replace each None with your answer.")
    read = {key: forms[key].read(value) for key, value in given.items()}
    for key, value in read.items():
        if value is None:
            kind = wording.kind_of(given[key])
            raise Mistake(f'"{key}" must be {forms[key].description}, and it is {kind}.')
    return read


def require_all(read: Mapping[str, Any], keys: Mapping[str, Any]) -> None:
    if blank := [f'"{key}"' for key in keys if key not in read]:
        raise NotSolved(f"Still to answer: {', '.join(blank)}.")


def check_answers(answer: Any, **questions: Question) -> None:
    """Raise a Mistake for the first wrong prediction."""
    read = read_answers(answer, {key: question.form for key, question in questions.items()})
    for key, value in read.items():
        question = questions[key]
        if value != question.form.read(question.right):
            slips = {question.form.read(slip): text for slip, text in question.slips.items()}
            raise Mistake(
                f'"{key}" is not {wording.shown(answer[key])}.', slips.get(value, question.think)
            )
    require_all(read, questions)


def near(value: float, target: float) -> bool:
    """Is a computed figure right, allowing for a student's rounding?"""
    return math.isclose(value, target, rel_tol=0.005)
