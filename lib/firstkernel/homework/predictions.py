"""Builds a `PredictionSpec` from the options of `prediction`.

A handout must not show the answers, so each is stored as "sealed:TYPE:DIGEST".
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from firstkernel.emulator import join_with_and
from firstkernel.homework.task import Task, format_points, require
from firstkernel.judging import questions
from firstkernel.judging.definition import Judge
from firstkernel.judging.questions import (
    NUMBER,
    NUMBERS,
    TRUTH,
    AnswerType,
    PredictionSpec,
    Question,
)

_SEALED = "sealed:"


def _text(value: Any) -> str | None:
    return " ".join(value.casefold().split()).strip("().") if isinstance(value, str) else None


def _three_digits(value: Any) -> str | None:
    return None if (number := NUMBER.read(value)) is None else f"{number + 0.0:.3g}"


def _exactly(value: Any) -> str | None:
    return f"{value + 0.0:.15g}" if questions.is_number(value) else None


def _numbers(value: Any) -> str | None:
    found = NUMBERS.read(value)
    return None if found is None else " ".join(f"{x + 0.0:.9g}" for x in found)


#: Stored handouts hold these names, and digests of what these functions return. Don't change them.
_TYPES = {
    "truth": TRUTH,
    "whole": AnswerType("a number", _exactly),
    "real": AnswerType("a number", _three_digits),
    "text": AnswerType("text in quotes", _text),
    "numbers": AnswerType(NUMBERS.description, _numbers),
}


@dataclass(frozen=True)
class _SealedQuestion(Question):
    """A question whose `right` is sealed."""

    salt: str = ""

    @property
    def answer_type(self) -> AnswerType:
        return _TYPES[self.right.split(":")[1]]

    def accepts(self, normalized: Any) -> bool:
        return self.right.endswith(_digest(self.salt, normalized))


def _digest(salt: str, normalized: object) -> str:
    return hashlib.sha256(f"{salt} {normalized}".encode(errors="replace")).hexdigest()[:16]


@dataclass(eq=False)
class prediction(Task):
    """Declare questions that are answered by filling in a dict."""

    kind = "predict"

    name: str = field()  # here a parameter, since there is no `def` to give it
    answers: Mapping[str, Any] = field(kw_only=True)

    def validate(self) -> None:
        valid = isinstance(self.answers, Mapping) and {*map(type, self.answers)} == {str}
        require(valid, "answers", self.answers, 'a dict, as in {"blocks": 4}')
        super().validate()
        self.solution = dict(self.answers)
        self.answers = {key: self._sealed(key, value) for key, value in self.answers.items()}

    def parts(self) -> Sequence[str]:
        return list(self.answers)

    def _sealed(self, key: str, value: Any) -> str:
        if isinstance(value, str) and value.startswith(_SEALED):
            return value
        type_name = _type_name(value)
        read = _TYPES[type_name].read(value)
        wanted = "a number, True or False, text, or a list of numbers"
        require(read is not None, f"the answer {key!r}", value, wanted)
        return f"{_SEALED}{type_name}:{_digest(f'{self.name} {key}', read)}"

    def judge(self) -> Judge:
        by_key = {
            key: _SealedQuestion(sealed, salt=f"{self.name} {key}")
            for key, sealed in self.answers.items()
        }
        points = self.points if isinstance(self.points, Mapping) else {}
        return PredictionSpec(by_key, "Every answer is right.", points).check

    def default_starter(self) -> str:
        blanks = (f"    {json.dumps(key, ensure_ascii=False)}: None,\n" for key in self.answers)
        return f"my_{self.name} = {{\n{''.join(blanks)}}}"

    def rules(self) -> str:
        rounded = [f"`{key}`" for key, value in self.answers.items() if ":real:" in value]
        rules = [f"Give {' and '.join(rounded)} to three significant digits."] * bool(rounded)
        if isinstance(self.points, Mapping):
            each = [f"{format_points(points)} for `{key}`" for key, points in self.points.items()]
            rules.append(f"You get {join_with_and(each)}.")
        return " ".join(rules)


def _type_name(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    if TRUTH.read(value) is not None:
        return "truth"
    if questions.is_number(value):
        return "whole" if questions.is_whole(value) else "real"
    return "numbers"
