"""Looks up exercises by name: the course's, and those of any homework loaded in this process."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

from firstkernel import course
from firstkernel.judging import Exercise


def catalog() -> tuple[Exercise, ...]:
    """Return every exercise, in the order of the course."""
    return course.exercises().items


def exercise(name: str) -> Exercise:
    """Return the exercise of this name, with its `check(answer)` and its `hint()`."""
    if not isinstance(name, str):
        raise TypeError(
            "exercise() takes the name of an exercise, and was given a "
            f"{type(name).__name__}.\n"
            'Fix: put the name in quotes, as in exercise("vector_add").check(my_vector_add).'
        )
    known = _registry()
    if name in known:
        return known[name]
    near = get_close_matches(name.lower(), known, cutoff=0.7)
    near += [other for other in known if name and name.lower() in other and other not in near]
    if near:
        advice = f"did you mean {' or '.join(map(repr, near[:4]))}?"
    else:
        advice = f"use one of {', '.join(known)}."
    raise ValueError(f"there is no exercise named {name!r}.\nFix: {advice}")


def register(items: Iterable[Exercise]) -> None:
    """Make `exercise` find these too. Each replaces any earlier exercise of its name."""
    _registry().update({item.name: item for item in items})


@cache
def _registry() -> dict[str, Exercise]:
    return {item.name: item for item in catalog()}
