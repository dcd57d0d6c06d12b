"""The instructions that a compiler makes of a kernel, statement by statement."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from firstkernel.emulator import AccessSite, Site
from firstkernel.profiling.estimating.prices import Price


class Step(NamedTuple):
    """A statement, or one iteration of it if it is a loop."""

    site: Site
    is_iteration: bool


@dataclass
class Wait:
    """Loads that a thread issues together, and stalls for together."""

    step: Step
    sites: list[AccessSite]
    #: Whether those of several iterations of a loop can be in flight at once.
    overlaps: bool


@dataclass
class InstructionCosts:
    """Sums over the copies of each step that unrolling and inlining have made."""

    copies: Counter[Step] = field(default_factory=Counter)
    instructions: defaultdict[Step, list[Price]] = field(default_factory=lambda: defaultdict(list))
    waits: list[Wait] = field(default_factory=list)
    #: How many copies of a load there are, and how many of them the compiler does not remove.
    written: Counter[AccessSite] = field(default_factory=Counter)
    issued: Counter[AccessSite] = field(default_factory=Counter)
    #: The vectorized loads, which take several neighbors at once.
    wide: set[AccessSite] = field(default_factory=set)
    #: The atomics that add the constant 1.
    increments: set[AccessSite] = field(default_factory=set)
    #: The atomics for a float's max or min, which load first, and seldom have anything to store.
    compare_first: set[AccessSite] = field(default_factory=set)
    #: The elements of local arrays that are kept in registers, in 4-byte words.
    local_words: int = 0
    #: The accesses to local arrays whose index is not a constant, which go through the caches.
    spilled: set[AccessSite] = field(default_factory=set)
