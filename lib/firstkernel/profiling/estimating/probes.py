"""Microbenchmarks for `calibration` to time. Each kernel stresses one unit of a card.

Their indices are unsigned and their inner loops unroll, to keep other instructions few.
"""

import math
from typing import Any

import numpy as np

from firstkernel.backend import cuda

THREADS = 256
#: The trip counts of the unrolled loops: those of memory accesses, and the longer ones.
ACCESSES = 8
CHAIN_LENGTH = 64
_TILE_SIZE = ACCESSES * THREADS
U32 = np.uint32


@cuda.jit
def empty(a: Any) -> None:
    pass


@cuda.jit
def vector_add(out: Any, a: Any, b: Any) -> None:
    """Stream through DRAM, with all of a thread's loads in flight before its first store."""
    sums = cuda.local.array(ACCESSES, U32)
    i = U32(cuda.blockIdx.x * ACCESSES * THREADS + cuda.threadIdx.x)
    for k in range(ACCESSES):
        sums[k] = a[i + k * THREADS] + b[i + k * THREADS]
    for k in range(ACCESSES):
        out[i + k * THREADS] = sums[k]


@cuda.jit(device=True)
def _index(k: int, stride: int, mask: int) -> Any:
    """Return the index of a thread's kth access: strided, or hashed if the stride is 0."""
    i = U32((cuda.blockIdx.x * ACCESSES + k) * THREADS + cuda.threadIdx.x)
    if stride:
        return U32(i * U32(stride) & mask)
    i = U32(i * U32(2654435761))
    i = U32((i ^ i >> U32(15)) * U32(2246822519))
    return U32(U32(i ^ i >> U32(13)) & mask)


@cuda.jit
def load(a: Any, stride: int, mask: int) -> None:
    total = 0
    for k in range(ACCESSES):
        total += a[_index(k, stride, mask)]
    if total == 1:  # never true, but it keeps the compiler from removing the loads
        a[0] = 0


@cuda.jit
def store(a: Any, stride: int, mask: int) -> None:
    for k in range(ACCESSES):
        a[_index(k, stride, mask)] = 0


@cuda.jit
def atomic_add(a: Any, mask: int) -> None:
    for k in range(ACCESSES):
        cuda.atomic.add(a, _index(k, 0, mask), 1)


@cuda.jit
def pointer_chase(seeds: Any, zeros: Any, iterations: int, mask: int) -> None:
    """Make dependent loads at random indices. The seed is saved, so no launch repeats another's."""
    seed = seeds[cuda.blockIdx.x]
    for _ in range(iterations):
        for _ in range(ACCESSES):
            seed = U32(seed * U32(1664525) + U32(1013904223) + zeros[U32(seed >> U32(4) & mask)])
    seeds[cuda.blockIdx.x] = seed


@cuda.jit
def shared_pointer_chase(out: Any, iterations: int) -> None:
    """Make dependent loads from shared memory, whose latency stands for the L1 cache's."""
    links = cuda.shared.array(32, U32)
    index = U32(cuda.threadIdx.x)
    links[index] = (index + 1) & 31
    cuda.syncthreads()
    for _ in range(iterations):
        for _ in range(CHAIN_LENGTH):
            index = links[index]
    out[cuda.grid(1)] = index


@cuda.jit
def bank_conflicts(out: Any, iterations: int) -> None:
    """Load from shared memory with 32-way bank conflicts, so each load takes 32 wavefronts."""
    tile = cuda.shared.array(_TILE_SIZE, np.float32)
    for k in range(ACCESSES):
        tile[U32(cuda.threadIdx.x) + k * THREADS] = k
    cuda.syncthreads()
    total = np.float32(0)
    for iteration in range(iterations):
        for k in range(ACCESSES):
            total += tile[U32(cuda.laneid * 32 + (iteration & 7)) + k * 33]
    out[cuda.grid(1)] = total


@cuda.jit
def fma_chain(a: Any, iterations: int) -> None:
    """Make 2 * CHAIN_LENGTH fused multiply-adds per iteration, to hide the loop's overhead."""
    x = y = a[cuda.grid(1)]
    for _ in range(iterations):
        for _ in range(CHAIN_LENGTH):
            x = x * y + y
            x = x * y + y
    a[cuda.grid(1)] = x


@cuda.jit
def floor_chain(a: Any, iterations: int) -> None:
    """Call floor CHAIN_LENGTH times per iteration. It has a special function's throughput."""
    x = y = a[cuda.grid(1)]
    for _ in range(iterations):
        for _ in range(CHAIN_LENGTH):
            x = np.float32(math.floor(x + y))
    a[cuda.grid(1)] = x
