"""Measures a card's constants, each by timing one of the microbenchmarks in `probes`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from firstkernel.backend import cuda
from firstkernel.device import device_info
from firstkernel.limits import CACHE_LINE_BYTES, SECTOR_BYTES, WARP_SIZE
from firstkernel.profiling.estimating import probes
from firstkernel.profiling.estimating.cards import L2_USABLE_FRACTION, Card, DeviceAttributes
from firstkernel.profiling.estimating.probes import ACCESSES, CHAIN_LENGTH, THREADS
from firstkernel.timing import benchmark

#: Called as `timer(kernel, blocks, threads, *arguments)`, and returns the launch's seconds.
Timer = Callable[..., float]

_ITERATIONS = 32
_WORD_BYTES = 4
_MAPPED_WORDS = 1 << 25


def query_device() -> DeviceAttributes:
    """Ask the driver for the attributes of the current GPU."""
    device = cuda.get_current_device()
    return DeviceAttributes(
        device_info().name,
        device.MULTIPROCESSOR_COUNT,
        device.L2_CACHE_SIZE,
        device.MAX_THREADS_PER_MULTIPROCESSOR,
        device.MAX_BLOCKS_PER_MULTIPROCESSOR,
        device.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
    )


def _time_on_gpu(kernel: Any, blocks: int, threads: int, *arguments: Any) -> float:
    """Return the fastest of five launches, since other users of the card can only add time."""
    return min(benchmark(kernel[blocks, threads], *arguments, repeats=5).samples)


def calibrate(device: DeviceAttributes, timer: Timer = _time_on_gpu) -> Card:
    """Time every probe, and return the card with its measured constants."""
    # Two sizes of array, both powers of two: one far larger than the L2 cache, one well within it.
    dram_words = 1 << (8 * device.l2_bytes // _WORD_BYTES - 1).bit_length()
    l2_words = 1 << (device.l2_bytes // 4 // _WORD_BYTES).bit_length() - 1
    d_dram = cuda.to_device(np.zeros(dram_words, np.uint32))
    d_l2 = d_dram[:l2_words]
    dram_mask, l2_mask = dram_words - 1, l2_words - 1
    full_grid = 64 * device.multiprocessors
    # The repeats also warm up an idle card.
    overhead = min(timer(probes.empty, 1, WARP_SIZE, d_dram) for _ in range(4))

    def net_time(kernel: Any, blocks: int, threads: int, *arguments: Any) -> float:
        return timer(kernel, blocks, threads, *arguments) - overhead

    def per_access(kernel: Any, *arguments: Any, blocks: int = full_grid) -> float:
        return net_time(kernel, blocks, THREADS, *arguments) / (blocks * THREADS * ACCESSES)

    def per_iteration(kernel: Any, dtype: type) -> float:
        """Return the time that one warp's iteration takes of its multiprocessor."""
        d_a = cuda.to_device(np.full(full_grid * THREADS, 0.25, dtype))
        warps = full_grid * THREADS / WARP_SIZE / device.multiprocessors
        return net_time(kernel, full_grid, THREADS, d_a, _ITERATIONS) / (warps * _ITERATIONS)

    def per_dependent_load(zeros: Any, blocks: int = device.multiprocessors) -> float:
        seeds = np.random.default_rng(0).integers(0, 1 << 32, blocks, np.uint32)
        iterations = 4 * _ITERATIONS
        arguments = cuda.to_device(seeds), zeros, iterations, zeros.size - 1
        return net_time(probes.pointer_chase, len(seeds), 1, *arguments) / (iterations * ACCESSES)

    def per_contended_atomic(dtype: type) -> float:
        d_total = cuda.to_device(np.zeros(1, dtype))
        return per_access(probes.atomic_add, d_total, 0, blocks=full_grid // 32)

    length = dram_words // 4
    vectors = [d_dram[number * length : (number + 1) * length] for number in range(3)]
    add_time = net_time(probes.vector_add, length // (ACCESSES * THREADS), THREADS, *vectors)
    l2_miss_rate = 1 - L2_USABLE_FRACTION * device.l2_bytes / (dram_words * _WORD_BYTES)
    sector_words, line_words = SECTOR_BYTES // _WORD_BYTES, CACHE_LINE_BYTES // _WORD_BYTES
    d_lanes = cuda.device_array(WARP_SIZE, np.uint32)
    chase_time = net_time(probes.shared_pointer_chase, 1, WARP_SIZE, d_lanes, _ITERATIONS)
    l1_latency = chase_time / (_ITERATIONS * CHAIN_LENGTH)
    # A chase through one word always hits the L1 cache, so the rest is its index arithmetic.
    index_latency = per_dependent_load(d_dram[:1]) - l1_latency
    mapped = cuda.mapped_array(_MAPPED_WORDS, np.uint32)
    mapped[:] = 0

    def per_host_access(kernel: Any, stride: int) -> float:
        return per_access(kernel, mapped, stride, _MAPPED_WORDS - 1, blocks=full_grid // 8)

    return Card(
        **asdict(device),
        launch=overhead,
        block_start=net_time(probes.empty, 32 * full_grid, 128, d_dram) / (32 * full_grid),
        memory_bandwidth=3 * length * _WORD_BYTES / add_time,
        scattered_read=per_access(probes.load, d_dram, 0, dram_mask) / l2_miss_rate,
        scattered_write=per_access(probes.store, d_dram, 0, dram_mask) / l2_miss_rate,
        l2_sector_read=per_access(probes.load, d_l2, sector_words, l2_mask),
        l2_line_read=per_access(probes.load, d_l2, 0, l2_mask),
        l2_sector_write=per_access(probes.store, d_l2, 1, l2_mask) * sector_words,
        l2_line_write=per_access(probes.store, d_l2, line_words, l2_mask),
        cycle=per_iteration(probes.bank_conflicts, np.float32) / (ACCESSES * WARP_SIZE),
        float32=per_iteration(probes.fma_chain, np.float32) / (2 * CHAIN_LENGTH),
        float64=per_iteration(probes.fma_chain, np.float64) / (2 * CHAIN_LENGTH),
        special=per_iteration(probes.floor_chain, np.float32) / CHAIN_LENGTH,
        l1_latency=l1_latency,
        l2_latency=per_dependent_load(d_l2) - index_latency,
        memory_latency=per_dependent_load(d_dram) - index_latency,
        host_sector_read=per_host_access(probes.load, 1) * sector_words,
        host_line_read=per_host_access(probes.load, 0),
        host_sector_write=per_host_access(probes.store, 1) * sector_words,
        host_line_write=per_host_access(probes.store, 0),
        host_latency=per_dependent_load(mapped, blocks=4) - index_latency,
        integer_atomic=per_contended_atomic(np.uint32),
        float_atomic=per_contended_atomic(np.float32),
        # This comes last, because the other probes need the array to hold zeros.
        scattered_atomic=per_access(probes.atomic_add, d_l2, l2_mask),
    )
