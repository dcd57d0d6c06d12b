"""`check_close` says so when a result is read before the host has waited for it."""

from types import SimpleNamespace

import numpy as np
import pytest

from firstkernel import backend, check_close, verify
from firstkernel.emulator import cuda

N = 64
EXPECTED = np.full(N, 7.0)


@cuda.jit
def fill(out):
    out[cuda.grid(1)] = 7


@pytest.fixture(autouse=True)
def nothing_pending():
    cuda.synchronize()
    yield
    cuda.synchronize()


def failure(actual, expected=EXPECTED):
    with pytest.raises(AssertionError) as caught:
        check_close(actual, expected)
    return str(caught.value)


def in_two_streams():
    out, streams = cuda.pinned_array(N), (cuda.stream(), cuda.stream())
    for half, stream in zip(np.split(out, 2), streams, strict=True):
        d_half = cuda.device_array_like(half)
        fill[1, N // 2, stream](d_half)
        d_half.copy_to_host(half, stream=stream)
    return out, streams


def no_wait():
    return in_two_streams()[0]


def wait_for_one_stream():
    out, streams = in_two_streams()
    streams[0].synchronize()
    return out


def event_recorded_before_the_copy():
    out, d_out, stream, event = (
        cuda.pinned_array(N),
        cuda.device_array(N),
        cuda.stream(),
        cuda.event(),
    )
    fill[1, N, stream](d_out)
    event.record(stream)
    d_out.copy_to_host(out, stream=stream)
    event.synchronize()
    return out


def only_a_stream_waits():
    (out, streams), event = in_two_streams(), cuda.event()
    event.record(streams[0])
    event.wait(streams[1])
    return out


def written_in_place(make):
    out = make(N)
    out[:] = 0
    fill[1, N](out)
    return out


@pytest.mark.parametrize("take", [np.asarray, np.copy, list, np.sum, lambda a: a[-1]])
@pytest.mark.parametrize(
    ("program", "work"),
    [
        (no_wait, "the copy to the host (line"),
        (wait_for_one_stream, "the copy to the host (line"),
        (event_recorded_before_the_copy, "the copy to the host (line"),
        (only_a_stream_waits, "the copy to the host (line"),
        (lambda: written_in_place(cuda.mapped_array), "kernel fill"),
        (lambda: written_in_place(cuda.managed_array), "kernel fill"),
    ],
)
def test_the_hint_names_the_work_and_following_it_mends_the_check(program, work, take):
    out = program()
    message = failure(take(out), take(EXPECTED))
    assert f"Hint: the host has not waited for {work}" in message
    assert "Call cuda.synchronize() straight after that work is queued, before anything" in message
    cuda.synchronize()
    check_close(take(out), take(EXPECTED))


def test_in_a_loop_of_chunks_the_wait_goes_straight_after_the_copy():
    def by_chunks(waits):
        stream, chunk, out = cuda.stream(), cuda.pinned_array(N // 2), np.zeros(N)
        d_chunk = cuda.device_array(N // 2)
        for half in np.split(out, 2):
            fill[1, N // 2, stream](d_chunk)
            d_chunk.copy_to_host(chunk, stream=stream)
            if waits:
                cuda.synchronize()
            half[:] = chunk
        return out, chunk

    out, _chunk = by_chunks(waits=False)
    assert "before anything reads or copies from the array that it fills" in failure(out)
    check_close(by_chunks(waits=True)[0], EXPECTED)


def test_a_wrong_result_that_has_arrived_is_not_blamed_on_a_wait():
    out = wait_for_one_stream()
    assert "waited" not in failure(out[: N // 2], np.ones(N // 2))
    cuda.synchronize()
    assert "did you copy the result back" in failure(np.zeros(N))


def test_on_a_card_the_hint_is_given_if_a_wait_changes_the_result(monkeypatch):
    """The emulator stands in for the card, and is not asked what is pending."""
    monkeypatch.setattr(verify, "missing_wait_finders", [backend._wait_and_compare])
    monkeypatch.setattr(backend, "current", lambda: SimpleNamespace(cuda=cuda))
    assert "has not waited for the device" in failure(wait_for_one_stream())
    assert "waited" not in failure(np.zeros(N))


@pytest.mark.gpu
def test_a_real_card_that_is_still_busy():
    real = backend.current().cuda

    @real.jit
    def slow(out):
        for _ in range(500):
            real.nanosleep(1_000_000)
        out[real.grid(1)] = 7

    out = real.mapped_array(N)
    out[:] = 0
    slow[1, N](out)
    assert "has not waited for the device" in failure(out)
    check_close(out, EXPECTED)
