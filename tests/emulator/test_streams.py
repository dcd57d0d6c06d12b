"""Order in time: what the host sees before it waits, and work that two streams leave unordered."""

import warnings
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstkernel import emulator
from firstkernel.emulator import cuda
from firstkernel.emulator.settings import override_settings
from firstkernel.errors import KernelWarning, LaunchError

pytestmark = pytest.mark.filterwarnings("error")


@cuda.jit
def fill(out, value):
    out[cuda.grid(1)] = value


@cuda.jit
def double(out, a):
    out[cuda.grid(1)] = 2 * a[cuda.grid(1)]


@cuda.jit
def fill_every_other(out, first):
    out[2 * cuda.grid(1) + first] = 1


@cuda.jit
def count(total):
    cuda.atomic.add(total, 0, 1)


def zeros(n=4):
    return cuda.to_device(np.zeros(n, np.int32))


def event_in(stream):
    event = cuda.event()
    event.record(stream)
    return event


WAITS = {
    "the stream": lambda stream: stream.synchronize(),
    "the device": lambda stream: cuda.synchronize(),
    "the default stream": lambda stream: cuda.default_stream().synchronize(),
    "an event": lambda stream: event_in(stream).synchronize(),
    "polling": lambda stream: event_in(stream).query(),
    "a plain copy": lambda stream: zeros().copy_to_host(),
    "a copy to pageable memory": lambda stream: cuda.device_array(1).copy_to_host(stream=stream),
}
NO_WAITS = {
    "another stream": lambda stream: cuda.stream().synchronize(),
    "an event that is only recorded": event_in,
    "a stream that waits": lambda stream: event_in(stream).wait(cuda.stream()),
    "a launch": lambda stream: fill[1, 1](cuda.device_array(1), 1),
}


@pytest.mark.parametrize("name", WAITS | NO_WAITS)
def test_a_copy_to_pinned_memory_arrives_with_a_wait(name):
    stream, d_a, a = cuda.stream(), zeros(), cuda.pinned_array(4, np.int32)
    with emulator.watch() as log:
        fill[1, 4, stream](d_a, 7)
        d_a.copy_to_host(a, stream=stream)
        fill[1, 4, stream](d_a, 8)
        assert not a.any()
        (WAITS | NO_WAITS)[name](stream)
    assert a.tolist() == [7 * (name in WAITS)] * 4
    assert [work.kind for work in log.not_waited_for] == ["to_host"] * (name in NO_WAITS)
    assert not log.suspicions


def test_an_event_brings_only_what_came_before_it():
    stream, d_a = cuda.stream(), cuda.to_device(np.arange(1, 5))
    a = cuda.pinned_array_like(d_a)
    d_a[:2].copy_to_host(a[:2], stream=stream)
    halfway = event_in(stream)
    d_a[2:].copy_to_host(a[2:], stream=stream)
    halfway.synchronize()
    assert a.tolist() == [1, 2, 0, 0]


def test_the_device_sees_what_is_on_its_way_to_the_host():
    stream, a, d_b = cuda.stream(), cuda.pinned_array(4, np.int64), cuda.device_array(3, np.int64)
    cuda.to_device(np.array([5, 6]), stream).copy_to_host(a[:2])
    d_b.copy_to_device(a[1:], stream)
    assert not a.any()
    assert d_b.copy_to_host().tolist() == [6, 0, 0]


def test_a_kernel_writes_mapped_memory_for_the_host_to_see_after_a_wait():
    a = cuda.mapped_array(6, np.int32)
    fill[1, 2](a, 3)
    double[1, 2](cuda.as_cuda_array(a)[2:], a)
    a[5] = 9
    assert a.tolist() == [0, 0, 0, 0, 0, 9]
    cuda.synchronize()
    assert a.tolist() == [3, 3, 6, 6, 0, 9]


@pytest.mark.parametrize("pair", [lambda *both: both, namedtuple("Pair", "out a")])
def test_mapped_arrays_in_a_tuple_are_used_in_place(pair):
    @cuda.jit
    def shift(arrays):
        arrays[0][0] = 7
        arrays[0][1] = arrays[1][0]

    a = cuda.mapped_array(2, np.int32)
    shift[1, 1, cuda.stream()](pair(a, a))
    cuda.synchronize()
    assert a.tolist() == [7, 7]


def test_a_host_argument_comes_back_at_once_and_has_no_place_in_a_stream():
    a = cuda.pinned_array(1)
    fill[1, 1](a, 1)
    assert a[0] == 1
    with pytest.raises(LaunchError, match="in a stream takes no NumPy array"):
        fill[1, 1, cuda.stream()](a, 1)


def test_a_slice_of_a_mapped_array_is_refused():
    with pytest.raises(LaunchError, match="whole mapped array"):
        fill[1, 1](cuda.mapped_array(2)[1:], 1)


def test_memory_is_pinned_only_within_the_block():
    stream, a, d_a = cuda.stream(), np.zeros(2), cuda.to_device(np.ones(2))
    with cuda.pinned(a):
        d_a.copy_to_host(a, stream=stream)
        assert not a.any()
    assert a.all()
    a[:] = 0
    assert d_a.copy_to_host(a, stream=stream).all()


def test_a_callback_sees_its_streams_copies():
    stream, a, seen = cuda.stream(), cuda.pinned_array(1), []
    cuda.to_device(np.ones(1), stream).copy_to_host(a)
    stream.add_callback(lambda *given: seen.append((*given, a[0])), "mine")
    assert seen == [(stream, 0, "mine", 1)]


def test_two_streams_draw_a_warning_that_names_both():
    d_a, d_b = zeros(), zeros()
    fill[1, 2, cuda.stream()](d_a[2:], 1)
    both = r"kernel double \(line \d+\) reads a\[2\] that kernel fill \(line \d+\) writes"
    with pytest.warns(KernelWarning, match=both) as seen:
        double[1, 4, cuda.stream()](d_b, d_a)
    assert [each.filename for each in seen] == [__file__]


def test_a_checker_sees_it_and_unchecked_does_not():
    d_a = zeros()
    with emulator.watch() as log:
        fill[1, 4, cuda.stream()](d_a, 1)
        d_a.copy_to_host(stream=cuda.stream())
    (finding,) = log.suspicions
    assert (finding.kind, finding.severity) == ("two streams", "warning")
    assert [work.kind for work in finding.facts["work"]] == ["launch", "to_host"]
    assert log.traces[0].suspicions == [finding]
    with emulator.unchecked("race"):
        fill[1, 4, cuda.stream()](d_a, 1)


def test_an_array_copies_in_the_stream_that_made_it():
    d_a = cuda.device_array(4, stream=cuda.stream())
    fill[1, 4, cuda.stream()](d_a, 1)
    with pytest.warns(KernelWarning, match="the copy to the host"):
        d_a.copy_to_host()


def test_separate_elements_shared_inputs_and_atomics_draw_none():
    d_a, d_in, d_total, d_table = zeros(8), zeros(), zeros(1), zeros(8).reshape(4, 2)
    for number in range(2):
        stream = cuda.stream()
        fill_every_other[1, 4, stream](d_a, number)
        double[1, 4, stream](d_table[:, number], d_in)
        d_table[:, number].copy_to_host(stream=stream)
        count[1, 4, stream](d_total)
    assert d_total[0] == 8


def test_refilling_a_pinned_source_too_early_is_named():
    stream, a = cuda.stream(), cuda.pinned_array(4)
    cuda.to_device(a, stream)
    a[0] = 1
    with pytest.warns(KernelWarning, match="changed a pinned array before"):
        stream.synchronize()


def test_reading_an_events_time_too_early_is_named():
    start, end = event_in(0), event_in(0)
    with pytest.warns(KernelWarning, match="before the host has waited"):
        start.elapsed_time(end)
    end.synchronize()
    assert start.elapsed_time(end) >= 0


def test_every_wait_goes_through_one_hook():
    waits, stream, event = [], cuda.stream(), event_in(0)
    with override_settings(on_wait=waits.append):
        fill[1, 4](cuda.device_array(4), 1)
        stream.synchronize()
        event.synchronize()
        cuda.current_context().synchronize()
    assert waits == [None, event, None]


STREAM = st.integers(0, 3)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["write", "read", "copy in"]), STREAM, st.integers(0, 2)),
    st.tuples(st.just("join"), STREAM, STREAM),
    st.tuples(st.just("wait"), STREAM, st.none()),
)


@given(st.lists(STEPS, max_size=9))
def test_warnings_are_those_of_a_model_that_keeps_every_predecessor(steps):
    streams = [cuda.default_stream(), *(cuda.stream() for _ in range(3))]
    d_a, before, waited, uses = zeros(4), [set(), set(), set(), set()], set(), []

    def enqueue(number, also=()):
        earlier = before if number == 0 else [before[0], before[number]]
        before[number] = waited.union(also, *earlier)

    for kind, number, other in steps:
        stream, expected = streams[number], False
        with warnings.catch_warnings(record=True, action="always") as seen:
            if kind == "join":
                event_in(stream).wait(streams[other])
                enqueue(number)
                enqueue(other, before[number])
            elif kind == "wait":
                stream.synchronize()
                waited |= before[number] if number else set(range(len(uses)))
            else:
                part = d_a[other : other + 2]
                if kind == "copy in":
                    part.copy_to_device(np.ones(2, np.int32), stream)
                elif kind == "write":
                    fill[1, 2, stream](part, 1)
                else:
                    double[1, 2, stream](cuda.device_array(2), part)
                enqueue(number)
                expected = any(
                    index not in before[number] and abs(at - other) < 2 and {kind, did} != {"read"}
                    for index, (did, at) in enumerate(uses)
                )
                before[number].add(len(uses))
                uses.append((kind, other))
        assert len(seen) == expected


@cuda.jit
def double_in_place(a):
    a[cuda.grid(1)] *= 2


MAPPED_USES = {
    "reads": lambda a, stream: double[1, 4, stream](zeros(), a),
    "writes": lambda a, stream: fill[1, 4, stream](a, 3),
    "reads, and then writes": lambda a, stream: double_in_place[1, 4, stream](a),
    "reads, in a slice": lambda a, stream: double[1, 2, stream](zeros(), cuda.as_cuda_array(a)[2:]),
    "writes, with gaps": lambda a, stream: fill_every_other[1, 2, stream](a, 1),
}


@pytest.mark.parametrize("new_stream", [int, cuda.stream], ids=["default stream", "own stream"])
@pytest.mark.parametrize("use", MAPPED_USES)
@pytest.mark.parametrize("change", [lambda a: a.__setitem__(3, 5), lambda a: np.copyto(a, 5)])
def test_refilling_a_mapped_array_before_the_wait_draws_one_warning(change, use, new_stream):
    a, stream = cuda.mapped_array(6, np.int32), new_stream()
    a[:] = 1
    MAPPED_USES[use](a, stream)
    words = "changed the mapped array .* which (reads|writes) the same elements"
    with pytest.warns(KernelWarning, match=words) as seen:
        change(a)
        cuda.synchronize()
    assert len(seen) == 1


@pytest.mark.parametrize("use", MAPPED_USES)
def test_the_host_may_change_other_elements_at_once_and_any_after_the_wait(use):
    a, stream = cuda.mapped_array(6, np.int32), cuda.stream()
    with emulator.watch() as log:
        for value in (1, 2):
            a[:] = value
            MAPPED_USES[use](a, stream)
            double_in_place[1, 4, stream](a)
            MAPPED_USES[use](a, stream)
            a[4:] = 9
            stream.synchronize()
    assert not log.suspicions and a[4:].tolist() == [9, 9]


def test_the_host_may_fill_the_gaps_that_a_kernel_leaves():
    with cuda.mapped(a := np.zeros(4, np.int32)) as d_a:
        fill_every_other[1, 2](d_a, 0)
        a[1::2] = 7
    assert a.tolist() == [1, 7, 1, 7]


def test_another_streams_write_is_not_blamed_on_the_host():
    a, first, second = cuda.mapped_array(4, np.int32), cuda.stream(), cuda.stream()
    with emulator.watch() as log:
        double[1, 4, first](zeros(), a)
        fill[1, 4, second](a, 1)
        second.synchronize()
        first.synchronize()
    assert [finding.kind for finding in log.suspicions] == ["two streams"]


@pytest.mark.parametrize("clear", [lambda a: a.fill(0), lambda a: a[:1].__setitem__(0, 0)])
def test_clearing_a_counter_too_soon_draws_a_warning_though_it_still_reads_zero(clear):
    total = cuda.mapped_array(2, np.int32)
    count[1, 4](total)
    with pytest.warns(KernelWarning, match="mapped array total .* kernel count"):
        clear(total)
    cuda.synchronize()


@pytest.mark.parametrize("new_stream", [int, cuda.stream])
def test_a_copy_on_the_device_reads_a_mapped_array_late_too(new_stream):
    a = cuda.mapped_array(4, np.int32)
    zeros().copy_to_device(cuda.as_cuda_array(a), stream=new_stream())
    a[:] = 3
    with pytest.warns(KernelWarning, match="before it had waited for the copy"):
        cuda.synchronize()
