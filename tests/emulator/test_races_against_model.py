"""The race finder against a model that compares every pair of accesses."""

import itertools
import random
import warnings

import numpy as np
import pytest

from firstkernel.emulator import cuda
from firstkernel.emulator.runtime import launch
from firstkernel.errors import RaceError

NOTHING, READ, WRITE, ATOMIC, UPDATE = range(5)
NO_SYNC, BARRIER, WARP_SYNC = range(3)
CELLS = 6


@cuda.jit(device=True)
def follow(memory, kinds, cells, values, syncs):
    i = cuda.grid(1)
    for step in range(kinds.shape[0]):
        kind, cell = kinds[step, i], cells[step, i]
        if kind == READ:
            memory[cell]
        elif kind == WRITE:
            memory[cell] = values[step, i]
        elif kind == ATOMIC:
            cuda.atomic.add(memory, cell, 0)
        elif kind == UPDATE:
            memory[cell] = memory[cell] * 0 + values[step, i]
        sync = syncs[step, cuda.blockIdx.x]
        if sync == BARRIER:
            cuda.syncthreads()
        elif sync == WARP_SYNC:
            cuda.syncwarp()


@cuda.jit
def in_global(memory, kinds, cells, values, syncs):
    follow(memory, kinds, cells, values, syncs)


@cuda.jit
def in_shared(unused, kinds, cells, values, syncs):
    memory = cuda.shared.array(CELLS, np.int64)
    if cuda.threadIdx.x == 0:
        memory[:] = 0
    cuda.syncthreads()
    follow(memory, kinds, cells, values, syncs)


def script(rng):
    """A few accesses by a few threads, so that about half of the scripts are free of races."""
    blocks, size, steps = rng.randint(1, 3), rng.choice((2, 5, 40, 70)), rng.randint(1, 6)
    kinds, cells, values = np.zeros((3, steps, blocks * size), np.int64)
    cast = rng.sample(range(blocks * size), min(blocks * size, rng.randint(2, 5)))
    menu = rng.choice(
        ([READ] * 5 + [WRITE], [WRITE], [READ, WRITE, ATOMIC, UPDATE], [ATOMIC] * 4 + [READ])
    )
    spread = rng.choice((1, 2, CELLS))
    for _ in range(rng.randint(2, 9)):
        at = rng.randrange(steps), rng.choice(cast)
        kinds[at], cells[at], values[at] = (
            rng.choice(menu),
            rng.randrange(spread),
            rng.random() < 0.2,
        )
    columns = [[rng.randrange(3) for _ in range(steps)] for _ in range(blocks)]
    syncs = np.array(columns[:1] * blocks if rng.random() < 0.5 else columns).T.copy()
    return blocks, size, kinds, cells, values, syncs


def model(shared, size, kinds, cells, values, syncs):
    verdict = "clean"
    for first, second in itertools.combinations(zip(*kinds.nonzero(), strict=True), 2):
        (step, thread), (later_step, other) = first, second
        same_block = thread // size == other // size
        between = syncs[step:later_step, thread // size]
        same_warp = same_block and thread % size // 32 == other % size // 32
        ordered = (same_block and BARRIER in between) or (same_warp and WARP_SYNC in between)
        apart = cells[first] != cells[second] or (shared and not same_block)
        pair = {kinds[first], kinds[second]}
        if thread == other or ordered or apart or pair in ({READ}, {ATOMIC}):
            continue
        if pair != {WRITE} or values[first] != values[second]:
            return "race"
        verdict = "same value"
    return verdict


def emulate(kernel, blocks, size, *tables):
    with warnings.catch_warnings(record=True, action="always") as seen:
        try:
            kernel[blocks, size](np.zeros(CELLS, np.int64), *tables)
        except RaceError:
            return "race"
    return "same value" if seen else "clean"


@pytest.mark.parametrize("lanes_per_batch", [1, 32_768], ids=["a block a batch", "one batch"])
@pytest.mark.parametrize("kernel", [in_global, in_shared], ids=["global", "shared"])
def test_verdicts_agree(kernel, lanes_per_batch, monkeypatch, scripts=400):
    monkeypatch.setattr(launch, "_LANES_PER_BATCH", lanes_per_batch)
    verdicts = set()
    for seed in range(scripts):
        blocks, size, *tables = script(random.Random(seed))
        expected = model(kernel is in_shared, size, *tables)
        assert emulate(kernel, blocks, size, *tables) == expected, f"seed {seed}"
        verdicts.add(expected)
    assert verdicts == {"clean", "same value", "race"}
