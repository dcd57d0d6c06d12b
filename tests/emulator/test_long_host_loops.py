"""Long host loops keep bounded state, do bounded work, and give every value and warning."""

import gc
import random
import tracemalloc
import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

from firstkernel.emulator import cuda, vector_clock
from firstkernel.emulator.host import arrays, hazards, pinned
from firstkernel.emulator.vector_clock import Clock
from firstkernel.errors import KernelWarning

pytestmark = pytest.mark.filterwarnings("error")

SIZE = 1 << 18


@cuda.jit
def fill(out, value):
    out[cuda.grid(1)] = value


@cuda.jit
def count(total):
    cuda.atomic.add(total, 0, 1)


@pytest.fixture(autouse=True)
def nothing_pending():
    gc.collect()
    cuda.synchronize()


def zeros(n):
    return cuda.to_device(np.zeros(n, np.int32))


def event_in(stream):
    event = cuda.event()
    event.record(stream)
    return event


def counting(owner, name):
    return mock.patch.object(owner, name, side_effect=getattr(owner, name), autospec=True)


@contextmanager
def holding_at_most(nbytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[0] < nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", range(5))
def test_clocks_agree_with_plain_dictionaries(seed):
    chosen, pairs = random.Random(seed), [(Clock(), {})]
    for number in range(1, 150):
        (a, plain_a), (b, plain_b) = chosen.choices(pairs, k=2)
        ahead = {stream for stream in plain_b if plain_b[stream] > plain_a.get(stream, 0)}
        assert set(b.streams_ahead_of(a)) == ahead and a.covers(b) == (not ahead)
        stream = chosen.randint(1, 40)
        plain = plain_a | {each: plain_b[each] for each in ahead} | {stream: number}
        pairs.append(((a | b).ticked(stream, number), plain))
        assert all(pairs[-1][0][each] == plain.get(each, 0) for each in range(42))


def test_waiting_for_one_new_stream_after_another_joins_few_nodes():
    before = vector_clock._join_distinct.cache_info().misses
    for _ in range(1000):
        event_in(cuda.stream()).synchronize()
    assert vector_clock._join_distinct.cache_info().misses - before < 60 * 1000


@pytest.mark.parametrize("part", ["row", "column", "all, in order"])
def test_a_new_stream_is_compared_with_few_others_and_the_first_is_remembered(part):
    rounds, event = 400, cuda.event()
    d_a, ones = zeros(2 * rounds), np.ones(2, np.int32)
    with counting(hazards, "_first_shared_byte") as comparisons:
        for k in range(rounds):
            stream = cuda.stream()
            if part == "all, in order":
                event.wait(stream)
            key = {"row": np.s_[2 * k : 2 * k + 2], "column": np.s_[k::rounds]}.get(part, np.s_[:2])
            d_a.setitem(key, ones, stream)
            event.record(stream)
    assert comparisons.call_count < 10 * rounds
    with pytest.warns(KernelWarning, match="another stream"):
        fill[1, 1, cuda.stream()](d_a, 2)


def test_two_streams_that_each_overlap_their_own_work_make_few_comparisons():
    rounds, streams = 400, [cuda.stream(), cuda.stream()]
    d_halves = zeros(2 * rounds).reshape(2, rounds)
    with counting(hazards, "_first_shared_byte") as comparisons:
        for k in range(rounds):
            d_halves[k % 2].setitem(np.s_[: k + 1], 1, streams[k % 2])
    assert comparisons.call_count < 20 * rounds


def test_a_streams_history_is_bounded():
    stream, d_a, one = cuda.stream(), zeros(200), np.ones(1, np.int32)
    with mock.patch.object(hazards, "_MAX_ACCESSES", 16):
        for k in range(200):
            d_a.setitem(k, one[0], stream)
    assert 16 <= len(hazards._histories[d_a._buffer]["write"]._accesses) <= 40


@pytest.mark.parametrize("shift", [0, 1], ids=["the same", "overlapping"])
@pytest.mark.parametrize("is_new", [False, True], ids=["one stream", "new streams"])
def test_copies_that_no_wait_can_show_are_not_kept(is_new, shift):
    a, d_a, expected = cuda.pinned_array(SIZE, np.int32), zeros(SIZE), np.zeros(SIZE, np.int32)
    stream, event = cuda.stream(), cuda.event()
    with holding_at_most(12 * a.nbytes):
        for k in range(1, 50):
            stream = cuda.stream() if is_new else stream
            event.wait(stream)
            d_a.setitem(np.s_[:], k, stream)
            d_a[k * shift :].copy_to_host(a[k * shift :], stream)
            expected[k * shift :] = k
            event.record(stream)
    assert not a.any()
    stream.synchronize()
    assert np.array_equal(a, expected)


def test_each_kept_event_shows_its_own_copy_and_only_differences_are_kept():
    a, d_a, stream, events = cuda.pinned_array(SIZE, np.int32), zeros(SIZE), cuda.stream(), []
    fill[1, 1](d_a, 0)
    with holding_at_most(4 * a.nbytes):
        for k in range(30):
            fill[1, 1, stream](d_a[k:], 1)
            d_a.copy_to_host(a, stream)
            events.append(event_in(stream))
    for k, event in enumerate(events):
        event.synchronize()
        assert a.sum() == k + 1


def test_launches_into_a_mapped_array_keep_little_and_the_host_is_still_checked():
    a = cuda.mapped_array(SIZE, np.int32)
    count[1, 1](a)
    with holding_at_most(10 * a.nbytes):
        for _ in range(50):
            count[1, 1](a)
    a[1] = 7
    cuda.synchronize()
    assert a[:2].tolist() == [51, 7]
    for _ in range(3):
        count[1, 1](a)
    np.copyto(a, 1)
    with pytest.warns(KernelWarning, match="changed the mapped array"):
        cuda.synchronize()


def test_atomics_in_two_streams_may_be_waited_for_in_any_order():
    total, streams = cuda.mapped_array(1, np.int32), [cuda.stream(), cuda.stream()]
    for stream in streams:
        count[1, 4, stream](total)
    for stream in reversed(streams):
        stream.synchronize()
    assert total[0] == 8


def seen_by_the_host(seed):
    """Run a random program that drops some streams and events, and list what each step shows."""
    chosen, a, d_a, seen = random.Random(seed), cuda.mapped_array(64, np.int32), zeros(64), []
    streams, events, last = [0, cuda.stream(), cuda.stream()], [cuda.event()] * 2, cuda.event()
    for step in range(60):
        stream, part = chosen.choice(streams), slice(chosen.randrange(8), chosen.randint(56, 64))
        action = chosen.choices(["copy", "launch", "record", "renew", "wait"], [5, 3, 1, 1, 1])[0]
        last.wait(stream)
        if action == "copy":
            fill[1, chosen.choice([1, 64]), stream](d_a, step)
            d_a[part].copy_to_host(a[part], stream or cuda.default_stream())
        elif action == "launch":
            fill[1, 8, stream](cuda.as_cuda_array(a)[part], step)
        elif action == "record":
            events[chosen.randrange(2)] = event_in(stream)
        elif action == "renew":
            streams[chosen.randint(1, 2)] = cuda.stream()
        else:
            chosen.choice(events + streams[1:]).synchronize()
        last.record(stream)
        seen.append(a.tolist())
    cuda.synchronize()
    return [*seen, a.tolist()]


@pytest.mark.parametrize("seed", range(12))
def test_compaction_changes_nothing_that_the_host_sees(seed):
    with mock.patch.object(pinned, "_BYTES_PER_WORK", 1 << 40):
        never = seen_by_the_host(seed)
    with mock.patch.object(pinned, "_BYTES_PER_WORK", -(1 << 40)):
        assert seen_by_the_host(seed) == never


def test_a_wait_that_raises_a_warning_leaves_the_rest_for_the_next():
    stream, source, a = cuda.stream(), cuda.pinned_array(1), cuda.pinned_array(1)
    source[0] = 5
    cuda.to_device(source, stream).copy_to_host(a)
    source[0] = 6
    with warnings.catch_warnings(action="error"), pytest.raises(KernelWarning):
        stream.synchronize()
    stream.synchronize()
    assert a[0] == 5


def test_each_of_many_pinned_arrays_is_found_and_freed_memory_is_counted():
    held = [cuda.pinned_array(size, np.uint8) for size in (1, 255, 256, 257, 5000, 70_000) * 20]
    assert all(pinned.buffer_of(a[-1:]).address == a.ctypes.data for a in held)
    assert pinned.buffer_of(np.zeros(256, np.uint8)) is None
    free, d_a = arrays.free_bytes(), zeros(100)
    assert arrays.free_bytes() == free - 400
    del d_a
    assert arrays.free_bytes() == free
