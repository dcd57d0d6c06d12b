"""The instructions that a compiler makes of a kernel, statement by statement."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from firstkernel.emulator import AccessKind, Site
from firstkernel.profiling.estimating.prices import Price

#: A statement's site, and whether the step is one iteration of that statement's loop.
Step = tuple[Site, bool]


@dataclass(eq=False)
class CompiledAccess:
    """What the compiler makes of one line's loads, stores or atomics on one array."""

    #: How many copies of a load there are, and how many of them the compiler does not remove.
    copies: int = 0
    issued: int = 0
    #: A load that takes several neighboring elements at once.
    is_vectorized: bool = False
    #: An access to a local array whose index is not a constant, which goes through the caches.
    is_spilled: bool = False
    #: An atomic that adds the constant 1.
    is_increment: bool = False
    #: An atomic for a float's max or min, which loads first, and seldom has anything to store.
    loads_first: bool = False

    @property
    def issued_fraction(self) -> float:
        return self.issued / self.copies if self.copies else 1


class Stall(NamedTuple):
    """Loads that a thread issues together, and waits for together."""

    step: Step
    accesses: list[CompiledAccess]
    #: Whether those of several iterations of a loop can be in flight at once.
    is_pipelined: bool


class InstructionCosts:
    """Sums over the copies of each step that unrolling and inlining have made."""

    def __init__(self, entry: Site) -> None:
        #: The step of what every thread does once, as it starts.
        self.entry: Step = entry, False
        self.copies = Counter[Step]()
        self.instructions = defaultdict[Step, list[Price]](list)
        self.stalls: list[Stall] = []
        #: The 32-bit registers of each element of a local array that is kept in them.
        self.local_registers: dict[Hashable, int] = {}
        self._accesses = defaultdict[tuple, CompiledAccess](CompiledAccess)

    def access(self, site: Site, kind: AccessKind) -> CompiledAccess:
        return self._accesses[site.filename, site.line, site.name, kind]

    def is_spilled(self, site: Site, kind: AccessKind) -> bool:
        return self.access(site, kind).is_spilled
