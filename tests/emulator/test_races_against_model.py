"""The race finder against a model that compares every pair of accesses."""

import random
import warnings
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest

from firstkernel.emulator import cuda
from firstkernel.emulator.runtime import extents, launch, races, shadow_cells
from firstkernel.errors import RaceError

NOTHING, READ, WRITE, ATOMIC, UPDATE = range(5)
NO_SYNC, BARRIER, WARP_SYNC = range(3)
CELLS = 6
ROOM = 640
READ_THEN_WRITE = 5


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
    blocks, size, steps = rng.randint(1, 3), rng.choice((2, 5, 40, 64, 70)), rng.randint(1, 6)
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
    users = defaultdict(list)
    for at in zip(*(axis.tolist() for axis in kinds.nonzero()), strict=True):
        users[cells[at], shared and at[1] // size].append(at)
    for first, second in (pair for each in users.values() for pair in combinations(each, 2)):
        (step, thread), (later_step, other) = first, second
        same_block = thread // size == other // size
        between = syncs[step:later_step, thread // size]
        same_warp = same_block and thread % size // 32 == other % size // 32
        ordered = (same_block and BARRIER in between) or (same_warp and WARP_SYNC in between)
        pair = {kinds[first], kinds[second]}
        if thread == other or ordered or pair in ({READ}, {ATOMIC}):
            continue
        if pair != {WRITE} or values[first] != values[second]:
            return "race"
        verdict = "same value"
    return verdict


def emulate(kernel, blocks, size, *tables):
    with warnings.catch_warnings(record=True, action="always") as seen:
        try:
            kernel[blocks, size](np.zeros(ROOM, np.int64), *tables)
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


@cuda.jit(device=True)
def march(memory, homes, kinds, shifts, values, syncs):
    """The threads of a phase do one thing at a time, each at one distance from its own home."""
    i = cuda.grid(1)
    for phase in range(homes.shape[0]):
        home = homes[phase, i]
        if home >= 0:
            for step in range(kinds.shape[1]):
                kind, shift, value = kinds[phase, step], shifts[phase, step], values[phase, step, i]
                if kind == READ:
                    memory[home + shift]
                elif kind == WRITE:
                    memory[home + shift] = value
                elif kind == ATOMIC:
                    cuda.atomic.add(memory, home + shift, 0)
                elif kind == UPDATE:
                    memory[home + shift] = memory[home + shift] * 0 + value
                elif kind == READ_THEN_WRITE:
                    old = memory[home + shift]
                    memory[home + shift] = old * 0 + value
                if syncs[phase, step] == BARRIER:
                    cuda.syncthreads()
                elif syncs[phase, step] == WARP_SYNC:
                    cuda.syncwarp()


@cuda.jit
def march_in_global(memory, homes, kinds, shifts, values, syncs):
    march(memory, homes, kinds, shifts, values, syncs)


@cuda.jit
def march_in_shared(unused, homes, kinds, shifts, values, syncs):
    memory = cuda.shared.array(ROOM, np.int64)
    for cell in range(cuda.threadIdx.x, ROOM, cuda.blockDim.x):
        memory[cell] = 0
    cuda.syncthreads()
    march(memory, homes, kinds, shifts, values, syncs)


def drill(rng, shared):
    """Tidy accesses, as real kernels make and the finder's short cuts look for, and near misses."""
    blocks, size = rng.choice(((1, 4), (3, 4), (2, 32), (1, 64), (1, 40)))
    phases, steps, count = rng.randint(1, 3), rng.randint(1, 4), blocks * size
    who = np.arange(count) % (size if shared else count)
    homes = np.zeros((phases, count), np.int64)
    kinds, shifts, syncs = np.zeros((3, phases, steps), np.int64)
    values = np.zeros((phases, steps, count), np.int64)
    menu = rng.choice(([WRITE], [READ, WRITE, WRITE, UPDATE, READ_THEN_WRITE], range(1, 6)))
    spacing = rng.choice((1, 1, 3, 4))
    order = np.array(rng.sample(range(count), count))[who] if rng.random() < 0.5 else who
    for phase in range(phases):
        homes[phase] = rng.choice([order] * 6 + [order ^ 1, order // 2, order[::-1]]) * spacing
        if part := rng.random() < 0.3:
            homes[phase, rng.choice((who % 2 == 0, who >= 2, who != 1))] = -1
        for step in range(steps):
            kinds[phase, step] = rng.choice(menu)
            shifts[phase, step] = rng.choice((0, 0, 0, 0, 1, spacing - 1, spacing, count * spacing))
            values[phase, step] = rng.random() < 0.25
            syncs[phase, step] = NO_SYNC if part else rng.choice((NO_SYNC, *range(3)))
    return blocks, size, homes, kinds, shifts, values, syncs


def as_script(blocks, homes, kinds, shifts, values, syncs):
    kinds = np.where(kinds == READ_THEN_WRITE, UPDATE, kinds)[..., None] * (homes[:, None] >= 0)
    tables = kinds, homes[:, None] + shifts[..., None], values
    rows = [table.reshape(-1, homes.shape[1]) for table in tables]
    return *rows, np.repeat(syncs.reshape(-1, 1), blocks, axis=1)


CRAMPED = [
    (launch, "_LANES_PER_BATCH", 1),
    (extents, "_MAX_EXTENTS", 1),
    (races, "_MAX_BACKLOG_LANES", 400),
    (shadow_cells, "_MAX_PENDING_ACCESSES", 2),
    (shadow_cells, "_SMALL_BUFFER_CELLS", 0),
    (shadow_cells, "_MAX_SPARSE_CELLS", 80),
]


@pytest.mark.parametrize("limits", [[], CRAMPED], ids=["usual limits", "cramped"])
@pytest.mark.parametrize("kernel", [march_in_global, march_in_shared], ids=["global", "shared"])
def test_short_cuts_change_no_verdict(kernel, limits, monkeypatch, scripts=300):
    for limit in limits:
        monkeypatch.setattr(*limit)
    verdicts, shared = set(), kernel is march_in_shared
    for seed in range(scripts):
        blocks, size, *tables = drill(random.Random(seed), shared)
        expected = model(shared, size, *as_script(blocks, *tables))
        assert emulate(kernel, blocks, size, *tables) == expected, f"seed {seed}"
        verdicts.add(expected)
    assert verdicts == {"clean", "same value", "race"}
