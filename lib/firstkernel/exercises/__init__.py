"""The course's exercises: a checker and hints for each. Their texts stand in the chapters."""

from difflib import get_close_matches
from functools import cache
from importlib import import_module

from firstkernel.exercises.definition import Exercise
from firstkernel.exercises.result import Result

__all__ = ["Exercise", "Result", "catalog", "exercise"]

_CHAPTERS = range(1, 9)


@cache
def catalog() -> tuple[Exercise, ...]:
    """Return every exercise, in the order of the course."""
    modules = [import_module(f"{__name__}.chapters.chapter{number}") for number in _CHAPTERS]
    return tuple(item for module in modules for item in module.chapter.exercises)


def exercise(name: str) -> Exercise:
    """Return the exercise of this name, with its `check(answer)` and its `hint()`."""
    if not isinstance(name, str):
        raise TypeError(
            f"exercise() takes the name of an exercise, and was given a {type(name).__name__}.\n"
            'Fix: put the name in quotes, as in exercise("vector_add").check(my_vector_add).'
        )
    known = {item.name: item for item in catalog()}
    if name in known:
        return known[name]
    near = get_close_matches(name.lower(), known, cutoff=0.7)
    near += [other for other in known if name and name.lower() in other and other not in near]
    if near:
        advice = f"did you mean {' or '.join(map(repr, near[:4]))}?"
    else:
        advice = f"use one of {', '.join(known)}."
    raise ValueError(f"there is no exercise named {name!r}.\nFix: {advice}")
