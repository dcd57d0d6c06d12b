"""`PredictionSpec`: an exercise whose answer is a dict, with a key for each question."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from firstkernel.emulator import join_with_and
from firstkernel.judging import wording
from firstkernel.judging.result import Mistake, NotSolved


@dataclass(frozen=True)
class AnswerType:
    """A type of answer. `read` normalizes a value, or returns None if it is of another type."""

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


def as_list(value: Any) -> list[Any] | None:
    """Return the items of any collection that a student may reasonably write, else None."""
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else None
    if isinstance(value, range) and value[10_000:]:
        return None
    return list(value) if isinstance(value, list | tuple | set | frozenset | range) else None


def _numbers(value: Any) -> tuple[float, ...] | None:
    found = as_list(value)
    read = [_number(item) for item in found or ()]
    return None if found is None or None in read else tuple(x for x in read if x is not None)


def _pairs(value: Any) -> tuple[tuple[float, ...], ...] | None:
    found = as_list(value)
    pairs = [_numbers(item) or () for item in found or ()]
    return None if found is None or any(len(p) != 2 for p in pairs) else tuple(sorted(pairs))


def is_number(value: Any) -> bool:
    """Return True for a finite real number that fits in a float. A bool is not one."""
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    try:
        return math.isfinite(value)
    except OverflowError:
        return False


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


NUMBER = AnswerType("a number", _number)
TRUTH = AnswerType("True or False", _truth)
LETTER = AnswerType('one of the letters, in quotes, such as "a"', _letter)
NUMBERS = AnswerType("a list of numbers", _numbers)
PAIRS = AnswerType("a list of pairs of numbers", _pairs)


@dataclass(frozen=True)
class Question:
    """One key of the dict. The student's answer must be of the same type as the right one."""

    right: Any
    #: The advice for a wrong answer that is not in `known_mistakes`.
    hint: str = ""
    #: Maps a likely wrong answer to the advice for it.
    known_mistakes: Mapping[Any, str] = field(default_factory=dict)

    @property
    def answer_type(self) -> AnswerType:
        types = (NUMBER, TRUTH, LETTER, NUMBERS, PAIRS)
        return next(each for each in types if each.read(self.right) is not None)

    def accepts(self, normalized: Any) -> bool:
        return normalized == self.answer_type.read(self.right)


@dataclass(frozen=True)
class PredictionSpec:
    questions: Mapping[str, Question]
    takeaway: str
    #: The points for each key, if each earns its own.
    points: Mapping[str, float] = field(default_factory=dict)

    def check(self, answer: Any) -> str:
        try:
            return self._check_all(answer)
        except Mistake as mistake:
            if right := [key for key in self.points if self._is_right(key, answer)]:
                mistake.credit = sum(self.points[key] for key in right) / sum(self.points.values())
                keys = join_with_and([f'"{key}"' for key in right])
                mistake.args = (f"{mistake}\nYou get the points for {keys}.",)
            raise

    def _is_right(self, key: str, answer: Any) -> bool:
        question, given = self.questions[key], isinstance(answer, Mapping) and key in answer
        value = question.answer_type.read(answer[key]) if given else None
        return value is not None and question.accepts(value)

    def _check_all(self, answer: Any) -> str:
        """Raise a Mistake for the first wrong prediction, even if others are still blank."""
        read = read_answers(answer, {key: q.answer_type for key, q in self.questions.items()})
        for key, value in read.items():
            if not (question := self.questions[key]).accepts(value):
                known = question.known_mistakes.items()
                advice = {question.answer_type.read(wrong): text for wrong, text in known}
                given = wording.brief_repr(answer[key])
                raise Mistake(f'"{key}" is not {given}.', advice.get(value, question.hint))
        require_all(read, self.questions)
        return self.takeaway


def read_answers(answer: object, types: Mapping[str, AnswerType]) -> dict[str, Any]:
    """Return the dict's values normalized, leaving out those that are still None."""
    keys = ", ".join(f'"{key}"' for key in types)
    if not isinstance(answer, Mapping):
        raise Mistake(
            f"The answer must be a dict with the keys {keys}, and it is {wording.kind_of(answer)}."
        )
    if missing := [key for key in types if key not in answer]:
        raise Mistake(f'The dict has no key "{missing[0]}". It needs {keys}.')
    given = {key: answer[key] for key in types if answer[key] is not None}
    given = {key: value for key, value in given.items() if value is not Ellipsis}
    if not given:
        raise NotSolved("Replace each None with your answer.")
    read = {key: types[key].read(value) for key, value in given.items()}
    for key, value in read.items():
        if value is None:
            kind = wording.kind_of(given[key])
            raise Mistake(f'"{key}" must be {types[key].description}, and it is {kind}.')
    return read


def require_all(read: Mapping[str, Any], keys: Mapping[str, Any]) -> None:
    if blank := [f'"{key}"' for key in keys if key not in read]:
        raise NotSolved(f"Still to answer: {', '.join(blank)}.")


def near(value: float, target: float) -> bool:
    """Return True if the value equals the target, allowing for a student's rounding."""
    return math.isclose(value, target, rel_tol=0.005)
