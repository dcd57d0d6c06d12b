"""What a kernel's launches cost, line by line, as plain data."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import AccessKind, Space
from firstkernel.limits import SECTOR_BYTES, WARP_SIZE, Dim3


@dataclass(frozen=True)
class WarpRequest:
    """One warp's access."""

    block: int
    warp: int
    #: The active lanes, from 0 to 31, and the byte that each one's element starts at.
    lanes: np.ndarray
    addresses: np.ndarray
    #: How many neighboring lanes shared memory serves together.
    phase_width: int
    cost: int
    ideal_cost: int


@dataclass(eq=False)
class Traffic:
    """One line's loads from one array, or its stores, or its atomics."""

    site: Site
    array: str
    space: Space
    kind: AccessKind
    dtype: np.dtype
    #: Of the array in the launch that made the `example`. The strides count elements.
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    #: The array's size, summed over the launches.
    elements: int = 0
    requests: int = 0
    #: One for each active thread of each request.
    accesses: int = 0
    #: Sectors in global memory, and wavefronts in shared memory.
    cost: int = 0
    #: What the same bytes would have cost if they lay side by side.
    ideal_cost: int = 0
    #: The bytes that were asked for. Threads of a request that want one element count once.
    used_bytes: int = 0
    #: The requests that took the elements next to those of the array's last request.
    follow_ups: int = 0
    #: The most atomics that met on one element, and the number of elements that got any.
    longest_queue: int = 0
    queues: int = 0
    #: The costliest request.
    worst_request: WarpRequest | None = None

    @property
    def used_share(self) -> float:
        """Of the bytes that global memory moved."""
        return self.used_bytes / (self.cost * SECTOR_BYTES)

    @property
    def counts(self) -> dict[str, int]:
        name = f"{self.space}_{_KINDS[self.kind]}"
        counts = {f"{name}_requests": self.requests}
        if self.space == "global":
            counts |= {f"{name}_sectors": self.cost, f"{name}_bytes": self.used_bytes}
        elif self.space == "shared":
            counts |= {
                f"{name}_wavefronts": self.cost,
                "bank_conflicts": self.cost - self.ideal_cost,
            }
        if self.kind == "atomic":
            counts |= {f"{self.space}_atomics": self.accesses, LONGEST_QUEUE: self.longest_queue}
        return counts


@dataclass(eq=False)
class LineCosts:
    site: Site
    #: A warp running a statement counts one, and so does each of its active threads.
    warp_statements: int = 0
    thread_statements: int = 0
    #: A warp making a test counts one.
    branches: int = 0
    split_branches: int = 0
    #: After a split here: the statements and shared accesses that stranded lanes sat out.
    stranded: int = 0
    #: A block meeting at one counts one.
    barriers: int = 0
    #: A warp's shuffles and votes.
    warp_operations: int = 0
    #: Of single threads, by type: "integer", "float32" and so on.
    operations: Counter[str] = field(default_factory=Counter)
    traffic: dict[tuple[str, AccessKind], Traffic] = field(default_factory=dict)

    @property
    def active_lanes(self) -> float:
        return self.thread_statements / self.warp_statements if self.warp_statements else WARP_SIZE

    @property
    def counts(self) -> dict[str, int]:
        own = {name: getattr(self, name) for name in _OF_A_LINE}
        own |= {f"{kind}_operations": count for kind, count in self.operations.items()}
        return _total([own, *(each.counts for each in self.traffic.values())])


@dataclass(eq=False)
class KernelCosts:
    kernel: Any
    #: How often it was launched with each grid and block.
    launches: Counter[tuple[Dim3, Dim3]] = field(default_factory=Counter)
    lines: dict[tuple[str, int], LineCosts] = field(default_factory=dict)

    def line(self, site: Site) -> LineCosts:
        if (key := (site.filename, site.line)) not in self.lines:
            self.lines[key] = LineCosts(site)
        return self.lines[key]

    @property
    def traffic(self) -> list[Traffic]:
        return [each for line in self.lines.values() for each in line.traffic.values()]

    @property
    def counts(self) -> dict[str, int]:
        return _total([line.counts for line in self.lines.values()])


LONGEST_QUEUE = "longest_atomic_queue"
_KINDS = {"read": "load", "write": "store", "atomic": "atomic"}
_OF_A_LINE = (
    *("warp_statements", "thread_statements", "branches", "split_branches"),
    *("barriers", "warp_operations"),
)
COUNT_NAMES = (
    *(f"global_{k}_{unit}" for k in _KINDS.values() for unit in ("requests", "sectors", "bytes")),
    *(f"shared_{k}_{unit}" for k in _KINDS.values() for unit in ("requests", "wavefronts")),
    *("bank_conflicts", "global_atomics", "shared_atomics", LONGEST_QUEUE),
    "constant_load_requests",
    *_OF_A_LINE,
    *(f"{kind}_operations" for kind in ("integer", "float16", "float32", "float64")),
)


def _total(parts: list[dict[str, int]]) -> dict[str, int]:
    total = dict.fromkeys(COUNT_NAMES, 0)
    for part in parts:
        for name, count in part.items():
            if count and name in total:
                combined = max(total[name], count) if name == LONGEST_QUEUE else total[name] + count
                total[name] = int(combined)
    return total
