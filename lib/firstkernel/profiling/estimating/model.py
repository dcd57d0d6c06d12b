"""A launch's time on a card, from a few terms.

Each term is how long one part of the card would take if it were the only one with work. The parts
work at the same time, so the whole takes a little longer than the slowest.
"""

import math
from typing import NamedTuple

from firstkernel.emulator import AccessTraffic
from firstkernel.limits import WARP_SIZE
from firstkernel.profiling.estimating.caches import Route, routes
from firstkernel.profiling.estimating.cards import Card
from firstkernel.profiling.estimating.work import BlockPath, Workload

_SCHEDULERS = 4
_REGISTERS, _MOST_REGISTERS = 65_536, 255
_SHARED_BYTES_RESERVED = 1024
#: A barrier's cycles, and those for each of its warps.
_BARRIER_CYCLES, _BARRIER_CYCLES_A_WARP = 12, 2
#: Shared memory has atomics for 32-bit integers. The others are loops, which may try again.
_CYCLES_A_TRY, _CYCLES_A_RETRY = 3, 13


class Tuning(NamedTuple):
    """What is fitted. It is the same for every card."""

    #: The terms are joined as the sides of a box give its diagonal, but with this power for 2.
    power: float
    #: Barriers keep a block's warps in step, so only other blocks can use the parts that it leaves
    #: idle. With this many blocks on a multiprocessor, the power is half way from 1 to the above.
    in_step: float
    #: The cycles of a scheduler that an integer instruction takes.
    integer_cycles: float
    #: The cycles from one instruction of a lone warp to its next.
    integer_gap: float
    float_gap: float
    special_gap: float
    #: How many rounds of a simple loop wait for memory together.
    overlap: float
    #: The cycles from a block's end to the first instruction of the next.
    turnover: float


class Model:
    def __init__(self, work: Workload, card: Card, tuning: Tuning) -> None:
        self.work, self.card, self.tuning = work, card, tuning
        #: The blocks that the busiest multiprocessor gets, and that it holds at one time.
        self.turns = math.ceil(work.blocks / card.multiprocessors)
        self.resident = min(self.room, self.turns)
        self.routes = routes(work, card, self.resident)
        self.terms = {
            "memory": self.memory(),
            "cache": self.cache(),
            "shared memory": self.shared_memory(),
            "instructions": self.instructions(),
            "atomics": self.atomics(),
            "latency": self.latency(),
        }
        mixing = self.resident / (self.resident + tuning.in_step) if work.barriers else 1
        power = 1 + (tuning.power - 1) * mixing
        joined = sum(term**power for term in self.terms.values()) ** (1 / power)
        self.seconds = float(card.launch + joined)

    def memory(self) -> float:
        """The bytes that no cache holds, over the bandwidth. Scattered ones cost more."""
        card, seconds = self.card, 0.0
        for route in self.routes:
            scattered = card.scattered_read if route.flow.kind == "read" else card.scattered_write
            seconds += route.streamed_bytes / card.memory_bandwidth + route.scattered * scattered
        return seconds

    def cache(self) -> float:
        """The busiest of the L1 cache, and the ways to and from the L2 cache."""
        card, cycles, reading, writing = self.card, 0.0, 0.0, 0.0
        for route in self.routes:
            flow = route.flow
            cycles += flow.cycles * self._kept(flow)
            if flow.kind == "read":
                alone = max(flow.sectors * card.l2_sector_read, flow.lines * card.l2_line_read)
                reading += route.l1_miss_rate * alone
            elif flow.kind == "write":
                alone = max(flow.sectors * card.l2_sector_write, flow.lines * card.l2_line_write)
                writing += self._kept(flow) * alone
        return max(self._on_the_busiest(cycles * card.cycle), reading, writing)

    def shared_memory(self) -> float:
        """A cycle for each wavefront and each shuffle."""
        work, cycles = self.work, self.work.warp_operations
        for flow in work.flows:
            if flow.is_cached:
                continue
            if flow.site in work.wide:  # a load of 16 bytes takes two wavefronts at least
                cycles += max(flow.cycles, 2 * flow.requests) * self._kept(flow)
            elif flow.kind == "atomic" and not _is_word(flow):
                retries = flow.sector_turns - flow.requests
                cycles += _CYCLES_A_TRY * flow.cycles + _CYCLES_A_RETRY * retries
            elif flow.kind == "atomic" and (flow.uniform or flow.site in work.increments):
                cycles += flow.cycles * flow.requests / flow.sector_turns  # these need no turns
            else:
                cycles += flow.cycles * self._kept(flow)
        return self._on_the_busiest(cycles * self.card.cycle)

    def instructions(self) -> float:
        """Each kind has its own unit, and all must pass the schedulers."""
        card, count = self.card, self.work.instructions
        units = (
            sum(count) * card.cycle / _SCHEDULERS,
            count.integer * self.tuning.integer_cycles * card.cycle / _SCHEDULERS,
            count.float32 * card.float32,
            count.float64 * card.float64,
            count.special * card.special,
            self.work.barriers * _BARRIER_CYCLES_A_WARP * card.cycle,
        )
        return self._on_the_busiest(max(units))

    def atomics(self) -> float:
        """The longest queue, or the L2 cache's time for all of them."""
        card, longest, everywhere = self.card, 0.0, 0.0
        for flow in (route.flow for route in self.routes if route.flow.kind == "atomic"):
            if (
                flow.site in self.work.compare_first
            ):  # a warp's lanes share one load, which takes a cycle
                loads = flow.reuse.sum()
                longest = max(longest, flow.sector_turns * loads / flow.sectors * card.cycle)
                everywhere += loads * card.l2_line_read
                continue
            # For 32-bit integers at one address, the compiler makes one atomic for a whole warp.
            share = flow.requests / flow.sectors if flow.uniform and _is_word(flow) else 1
            turn = card.float_atomic if flow.dtype.kind == "f" else card.integer_atomic
            # Queues that different parts of the grid use are worked off one after another.
            running = self.resident * card.multiprocessors / self.work.blocks
            in_a_row = max(1, 1 / (flow.queue_span + running))
            queue = max(flow.sector_turns * turn, flow.queue_turns * card.integer_atomic * in_a_row)
            later_turns = flow.sectors - flow.reuse.sum()
            turns = flow.reuse.sum() + later_turns * turn / card.integer_atomic
            longest = max(longest, share * queue)
            everywhere += share * turns * card.scattered_atomic
        return max(longest, everywhere)

    def latency(self) -> float:
        """No launch ends before its slowest block."""
        return max(self.in_turns(), self.block_seconds(self.work.longest))

    def in_turns(self) -> float:
        """The blocks start one by one and take their turns, each as long as it would take alone."""
        waves = self.block_seconds(self.work.typical) * self.turns / self.resident
        return max(waves, self.work.blocks * self.card.block_start)

    def block_seconds(self, path: BlockPath) -> float:
        card, tuning, count = self.card, self.tuning, path.instructions
        warps = self.work.threads / WARP_SIZE
        # Sums that are kept apart in a local array do not wait for each other.
        float_gap = max(1, tuning.float_gap / max(1, self.work.local_words))
        cycles = (
            tuning.turnover
            + (count.integer + count.other) * tuning.integer_gap
            + (count.float32 + 2 * count.float64) * float_gap
            + count.special * tuning.special_gap
            + path.barriers * (_BARRIER_CYCLES + _BARRIER_CYCLES_A_WARP * warps)
        )
        seconds, delays = cycles * card.cycle, {r.flow.site: self._delay(r) for r in self.routes}
        for wait, times in path.waits:
            delay = max(delays.get(site, card.l1_latency) for site in wait.sites)
            seconds += delay * times / (tuning.overlap if wait.overlaps else 1)
        return seconds

    @property
    def room(self) -> int:
        """The blocks that fit on a multiprocessor. The registers are a guess."""
        work, card = self.work, self.card
        lanes = math.ceil(work.threads / WARP_SIZE) * WARP_SIZE
        registers = min(32 + work.local_words, _MOST_REGISTERS)
        by_each = (
            card.resident_blocks,
            card.resident_threads // lanes,
            _REGISTERS // (registers * lanes),
            card.shared_bytes // (work.shared_bytes + _SHARED_BYTES_RESERVED),
        )
        return max(1, min(by_each))

    def _delay(self, route: Route) -> float:
        card, at_l2 = self.card, max(route.flow.sectors * route.l1_miss_rate, 1)
        past_l2 = min(1, (route.streamed + route.scattered) / at_l2)
        beyond = card.l2_latency + past_l2 * (card.memory_latency - card.l2_latency)
        return card.l1_latency + route.l1_stall_rate * (beyond - card.l1_latency)

    def _kept(self, flow: AccessTraffic) -> float:
        return self.work.kept.get(flow.site, 1)

    def _on_the_busiest(self, seconds: float) -> float:
        """Its share of what the whole launch would take on one multiprocessor."""
        return seconds * self.turns / self.work.blocks


def _is_word(flow: AccessTraffic) -> bool:
    return flow.dtype.kind in "iu" and flow.dtype.itemsize == 4
