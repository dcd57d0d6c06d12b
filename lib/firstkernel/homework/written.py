"""`written_answer`: a question that students answer in words, and the teacher marks by hand."""

from dataclasses import dataclass, field

from firstkernel.homework.task import Task
from firstkernel.judging import wording
from firstkernel.judging.definition import MAX_WRITTEN_CHARACTERS, Judge
from firstkernel.judging.result import Mistake, NotSolved


@dataclass(eq=False)
class written_answer(Task):
    """Declare a question whose answer is text."""

    kind = "explain"

    name: str = field()  # here a parameter, since there is no `def` to give it

    def judge(self) -> Judge:
        return _text_of

    def default_starter(self) -> str:
        # A raw string, so that a backslash in a formula stays as it was typed.
        return f'my_{self.name} = r"""\n\n"""'

    def rules(self) -> str:
        return (
            "Write your answer between the triple quotes, in up to "
            f"{MAX_WRITTEN_CHARACTERS:,} characters. It is marked by hand."
        )


def _text_of(answer: object) -> str:
    if not isinstance(answer, str):
        raise Mistake(f"The answer must be text in quotes, and it is {wording.kind_of(answer)}.")
    if not answer.strip():
        raise NotSolved("Write your answer between the triple quotes.")
    return answer.strip()
