"""A teacher's questions. The students' copy holds only digests of their answers."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from firstkernel.homework.task import Task, require
from firstkernel.judging import questions, wording
from firstkernel.judging.questions import NUMBER, NUMBERS, TRUTH, Form
from firstkernel.judging.result import Mistake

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


#: Handouts that students keep hold these names, and digests of what these functions return.
_FORMS = {
    "truth": TRUTH,
    "whole": Form("a number", _exactly),
    "real": Form("a number", _three_digits),
    "text": Form("text in quotes", _text),
    "numbers": Form(NUMBERS.description, _numbers),
}


@dataclass(kw_only=True)
class Prediction(Task):
    kind = "predict"
    declared_by = "prediction"

    answers: Mapping[str, Any]

    def validate(self) -> None:
        super().validate()
        fits = isinstance(self.answers, Mapping) and {*map(type, self.answers)} == {str}
        require(fits, "answers", self.answers, 'a dict, as in {"blocks": 4}')
        self.solution = dict(self.answers)
        self.answers = {key: self._sealed(key, value) for key, value in self.answers.items()}

    def _sealed(self, key: str, value: Any) -> str:
        if isinstance(value, str) and value.startswith(_SEALED):
            return value
        form = _form_of(value)
        read = _FORMS[form].read(value)
        wanted = "a number, True or False, text, or a list of numbers"
        require(read is not None, f"the answer {key!r}", value, wanted)
        return f"{_SEALED}{form}:{self._digest(key, read)}"

    def _digest(self, key: str, read: object) -> str:
        return hashlib.sha256(f"{self.name} {key} {read}".encode(errors="replace")).hexdigest()[:16]

    def judge(self, answer: Any) -> str:
        sealed = {key: value.split(":") for key, value in self.answers.items()}
        read = questions.read_answers(
            answer, {k: _FORMS[form] for k, (_, form, _) in sealed.items()}
        )
        for key, value in read.items():
            if self._digest(key, value) != sealed[key][2]:
                raise Mistake(f'"{key}" is not {wording.shown(answer[key])}.')
        questions.require_all(read, sealed)
        return "Every answer is right."

    def blank(self) -> str:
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


def _form_of(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    if TRUTH.read(value) is not None:
        return "truth"
    if questions.is_number(value):
        return "whole" if questions.is_whole(value) else "real"
    return "numbers"
