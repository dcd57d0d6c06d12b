"""Builds a `PredictionSpec` from the options of `prediction`.

A handout must not show the answers, so each is stored as "sealed:TYPE:DIGEST".
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from firstkernel.homework.task import Task, require
from firstkernel.judging import questions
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
    return (
        None
        if (found := NUMBERS.read(value)) is None
        else " ".join(f"{x + 0.0:.9g}" for x in found)
    )


#: Stored handouts hold these names, and digests of what these functions return. Don't change them.
_TYPES = {
    "truth": TRUTH,
    "whole": AnswerType("a number", _exactly),
    "real": AnswerType("a number", _three_digits),
    "text": AnswerType("text in quotes", _text),
    "numbers": AnswerType(NUMBERS.description, _numbers),
}


@dataclass(frozen=True)
class _HashedQuestion(Question):
    """A question whose `right` is the digest of the right answer."""

    salt: str = ""

    def accepts(self, normalized: Any) -> bool:
        return _digest(self.salt, normalized) == self.right


def _digest(salt: str, normalized: object) -> str:
    return hashlib.sha256(f"{salt} {normalized}".encode(errors="replace")).hexdigest()[:16]


@dataclass(kw_only=True)
class PredictionTask(Task):
    kind = "predict"
    declared_by = "prediction"

    answers: Mapping[str, Any]

    def validate(self) -> None:
        super().validate()
        valid = isinstance(self.answers, Mapping) and {*map(type, self.answers)} == {str}
        require(valid, "answers", self.answers, 'a dict, as in {"blocks": 4}')
        self.solution = dict(self.answers)
        self.answers = {key: self._sealed(key, value) for key, value in self.answers.items()}

    def _sealed(self, key: str, value: Any) -> str:
        if isinstance(value, str) and value.startswith(_SEALED):
            return value
        type_name = _type_name(value)
        read = _TYPES[type_name].read(value)
        wanted = "a number, True or False, text, or a list of numbers"
        require(read is not None, f"the answer {key!r}", value, wanted)
        digest = _digest(f"{self.name} {key}", read)
        return f"{_SEALED}{type_name}:{digest}"

    def spec(self) -> PredictionSpec:
        by_key = {}
        for key, sealed in self.answers.items():
            _, type_name, digest = sealed.split(":")
            by_key[key] = _HashedQuestion(_TYPES[type_name], digest, salt=f"{self.name} {key}")
        return PredictionSpec(**by_key)

    def passed_message(self) -> str:
        return "Every answer is right."

    def default_starter(self) -> str:
        return "\n".join(
            [
                f"my_{self.name} = {{",
                *(f"    {json.dumps(k, ensure_ascii=False)}: None," for k in self.answers),
                "}",
            ]
        )

    def rules(self) -> str:
        rounded = [f"`{key}`" for key, value in self.answers.items() if ":real:" in value]
        return f"Give {' and '.join(rounded)} to three significant digits." if rounded else ""


def _type_name(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    if TRUTH.read(value) is not None:
        return "truth"
    if questions.is_number(value):
        return "whole" if questions.is_whole(value) else "real"
    return "numbers"
