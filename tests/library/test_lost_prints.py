"""`device_output` where the card's text can't be collected."""

from types import SimpleNamespace

import numpy as np
import pytest

from firstkernel import backend, cuda, device_output, emulator, printing
from firstkernel.emulator import cuda as emulated


class Launch:
    """Numba's configured launch, on a card whose prints go astray."""

    def __init__(self, dispatcher, threads):
        self.dispatcher, self.sharedmem = dispatcher, 0
        self.griddim, self.blockdim = (1, 1, 1), (threads, 1, 1)

    def __call__(self, *args):
        if self.blockdim[0] > 1024:
            raise RuntimeError("too many threads")
        args[0][:] += 10


@pytest.fixture
def mute_card(monkeypatch):
    silent = SimpleNamespace(
        jit=lambda function: {(1, 1): lambda: None}, synchronize=emulated.synchronize
    )
    monkeypatch.setattr(backend, "current", lambda: backend.Backend("gpu", silent, "made up"))
    monkeypatch.setattr(
        backend, "numba_cuda", lambda _: SimpleNamespace(_LaunchConfiguration=Launch)
    )
    monkeypatch.setattr(printing, "_can_collect", printing._can_collect.__wrapped__)


@emulated.jit(device=True)
def say(value):
    print("it holds", value)


@emulated.jit
def loud(a):
    say(a[emulated.threadIdx.x])
    a[emulated.threadIdx.x] += 10


@emulated.jit
def quiet(a):
    a[emulated.threadIdx.x] += 10


@emulated.jit
def fenced(a):
    emulated.threadfence()
    print(a[0])


def test_the_replay_is_labelled_and_sees_each_launchs_arguments(mute_card, capsys):
    a = np.arange(2)
    with device_output(), device_output():
        print("host")
        for kernel in (loud, quiet, loud):
            Launch(kernel, 2)(a)
    host, where, *replays = capsys.readouterr().out.splitlines()
    label = "[The emulator's replay of loud, not the GPU's own output:]"
    assert host == "host" and "goes to the terminal" in where
    assert replays == [label, "it holds 0", "it holds 1", label, "it holds 20", "it holds 21"]
    assert a.tolist() == [30, 31]


def test_nothing_is_said_of_a_quiet_kernel_or_a_refused_launch(mute_card, capsys):
    with pytest.raises(RuntimeError, match="too many"), device_output():
        Launch(quiet, 2)(np.arange(2))
        Launch(loud, 2048)(np.arange(2))
    assert capsys.readouterr().out == ""


def test_what_the_emulator_lacks_still_runs_on_the_card(mute_card, capsys):
    a = np.arange(2)
    with device_output():
        Launch(fenced, 2)(a)
    where, why = capsys.readouterr().out.splitlines()
    assert "goes to the terminal" in where and "can't replay fenced" in why
    assert a.tolist() == [10, 11]


class CardArray:
    """A real device array, as far as the emulator reads one."""

    def __init__(self, host):
        self.host = host

    def __getattr__(self, name):
        return getattr(self.host, name)

    @property
    def __cuda_array_interface__(self):
        return self.host.__array_interface__

    def copy_to_host(self):
        return self.host.copy()


def test_arrays_that_overlap_on_the_card_overlap_in_the_replay():
    @emulated.jit
    def overlapping(whole, parts):
        whole[1] = 7
        print(parts[0][0])

    memory = np.arange(3)
    args = CardArray(memory), (CardArray(memory[1:]),)
    assert emulator.printed_lines(overlapping, (1, 1), args) == ["7"]
    assert memory.tolist() == [0, 1, 2]


@pytest.mark.gpu
def test_a_real_launch_is_replayed_on_copies(monkeypatch, capsys):
    @cuda.jit
    def bump(a):
        print("it holds", a[0])
        a[0] += 1

    monkeypatch.setattr(printing, "_can_collect", lambda: False)
    d_a = cuda.to_device(np.arange(5, 8))
    with device_output():
        bump[1, 1](d_a[1:])
        bump.forall(1, tpb=1)(d_a[1:])
    replays = capsys.readouterr().out.split("own output:]\n")[1:]
    assert [text.splitlines()[0] for text in replays] == ["it holds 6", "it holds 7"]
    assert d_a.copy_to_host().tolist() == [5, 8, 7]
