"""Measures a card's constants, each by one of the `probes`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from firstkernel.backend import cuda
from firstkernel.device import device_info
from firstkernel.limits import CACHE_LINE_BYTES, SECTOR_BYTES, WARP_SIZE
from firstkernel.profiling.estimating import probes
from firstkernel.profiling.estimating.cards import L2_SHARE, Card, DeviceAttributes
from firstkernel.profiling.estimating.probes import EACH, ROUND, THREADS
from firstkernel.timing import benchmark

#: Gives the seconds of a kernel, from it, its blocks, its threads and its arguments.
Timer = Callable[..., float]

_ROUNDS = 32
_WORD_BYTES = 4


def query_device() -> DeviceAttributes:
    device = cuda.get_current_device()
    return DeviceAttributes(
        device_info().name,
        device.MULTIPROCESSOR_COUNT,
        device.L2_CACHE_SIZE,
        device.MAX_THREADS_PER_MULTIPROCESSOR,
        device.MAX_BLOCKS_PER_MULTIPROCESSOR,
        device.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
    )


def time_on_this_card(kernel: Any, blocks: int, threads: int, *arguments: Any) -> float:
    """The least of five, since whatever else uses the card can only add time."""
    return min(benchmark(kernel[blocks, threads], *arguments, repeats=5).samples)


def calibrate(sizes: DeviceAttributes, timer: Timer = time_on_this_card) -> Card:
    # Arrays of a power of two of words: one far larger than the L2 cache, and one well within it.
    far = 1 << (8 * sizes.l2_bytes // _WORD_BYTES - 1).bit_length()
    near = 1 << (sizes.l2_bytes // 4 // _WORD_BYTES).bit_length() - 1
    d_far = cuda.to_device(np.zeros(far, np.uint32))
    d_near = d_far[:near]
    # An idle card takes a moment to come up to speed.
    launch = min(timer(probes.nothing, 1, WARP_SIZE, d_far) for _ in range(4))

    def net(kernel: Any, blocks: int, threads: int, *arguments: Any) -> float:
        return timer(kernel, blocks, threads, *arguments) - launch

    many = 64 * sizes.multiprocessors

    def an_access(kernel: Any, *arguments: Any, blocks: int = many) -> float:
        return net(kernel, blocks, THREADS, *arguments) / (blocks * THREADS * EACH)

    def a_round(kernel: Any, dtype: type) -> float:
        """For each warp of one multiprocessor."""
        d_a = cuda.to_device(np.full(many * THREADS, 0.25, dtype))
        warps = many * THREADS / WARP_SIZE / sizes.multiprocessors
        return net(kernel, many, THREADS, d_a, _ROUNDS) / (warps * _ROUNDS)

    def a_link(words: int) -> float:
        starts = np.random.default_rng(0).integers(0, 1 << 32, sizes.multiprocessors, np.uint32)
        arguments = cuda.to_device(starts), d_far[:words], 4 * _ROUNDS, words - 1
        return net(probes.chase, len(starts), 1, *arguments) / (4 * _ROUNDS * EACH)

    def a_turn(dtype: type) -> float:
        return an_access(probes.update, cuda.to_device(np.zeros(1, dtype)), 0, blocks=many // 32)

    quarter, missed = far // 4, 1 - L2_SHARE * sizes.l2_bytes / (far * _WORD_BYTES)
    three = [d_far[number * quarter : (number + 1) * quarter] for number in range(3)]
    adding = net(probes.add, quarter // (EACH * THREADS), THREADS, *three)
    sector, line = SECTOR_BYTES // _WORD_BYTES, CACHE_LINE_BYTES // _WORD_BYTES
    d_lanes = cuda.device_array(WARP_SIZE, np.uint32)
    l1_latency = net(probes.chase_in_shared, 1, WARP_SIZE, d_lanes, _ROUNDS) / (_ROUNDS * ROUND)
    arithmetic = a_link(1) - l1_latency  # what a link takes besides its load
    return Card(
        **asdict(sizes),
        launch=launch,
        block_start=net(probes.nothing, 32 * many, 128, d_far) / (32 * many),
        memory_bandwidth=3 * quarter * _WORD_BYTES / adding,
        scattered_read=an_access(probes.read, d_far, 0, far - 1) / missed,
        scattered_write=an_access(probes.write, d_far, 0, far - 1) / missed,
        l2_sector_read=an_access(probes.read, d_near, sector, near - 1),
        l2_line_read=an_access(probes.read, d_near, 0, near - 1),
        l2_sector_write=an_access(probes.write, d_near, 1, near - 1) * sector,
        l2_line_write=an_access(probes.write, d_near, line, near - 1),
        cycle=a_round(probes.one_bank, np.float32) / (EACH * WARP_SIZE),
        float32=a_round(probes.multiply_and_add, np.float32) / (2 * ROUND),
        float64=a_round(probes.multiply_and_add, np.float64) / (2 * ROUND),
        special=a_round(probes.round_down, np.float32) / ROUND,
        l1_latency=l1_latency,
        l2_latency=a_link(near) - arithmetic,
        memory_latency=a_link(far) - arithmetic,
        integer_atomic=a_turn(np.uint32),
        float_atomic=a_turn(np.float32),
        scattered_atomic=an_access(probes.update, d_near, near - 1),  # last, as it spoils the zeros
    )
