import numpy as np
import pytest

from firstkernel import errors
from firstkernel.emulator import (
    Influence,
    Observer,
    Picks,
    SampledLaunch,
    Sampling,
    configure,
    cuda,
)
from firstkernel.emulator.settings import override_settings


@cuda.jit
def mark(out, total):
    x, y = cuda.grid(2)
    out[y, x] = 1
    out[y, x] += 1
    cuda.atomic.add(total, 0, 1)
    print(x)


def run_sample(kernel, config, arguments, blocks, observer):
    launch, ones = SampledLaunch.of(kernel, configure(config), arguments), np.ones(len(blocks))
    chosen = Picks(np.array(blocks), ones, ones)
    launch.run(Sampling(Influence(launch.executable.kernel), chosen), observer)


class Stores(Observer):
    def __init__(self):
        self.addresses = set()

    def access(self, event):
        if event.operation.kind == "write":
            self.addresses |= set(event.address.tolist())


def test_a_sample_runs_only_its_blocks_and_leaves_no_mark(capsys):
    stores, d_out, total = Stores(), cuda.to_device(np.full((3, 8), 7)), np.zeros(1)
    run_sample(mark, ((4, 3), 2), (d_out, total), (1, 6, 11), stores)
    assert stores.addresses == {2, 3, 12, 13, 22, 23}
    assert (d_out.copy_to_host() == 7).all() and total[0] == 0
    assert capsys.readouterr().out == ""


def test_what_a_sample_wrote_is_still_uninitialized():
    d_out, d_total = cuda.device_array((1, 2)), cuda.device_array(1)
    run_sample(mark, (1, 2), (d_out, d_total), (0,), Observer())
    with pytest.raises(errors.UninitializedError):
        mark[1, 2](d_out, d_total)


@cuda.jit
def follow(links, counts):
    here = cuda.grid(1)
    for _ in range(3):
        counts.view(np.int32)[here] += 1
        here, links[here] = links[here], 0


def test_no_moment_of_a_sample_finds_the_callers_arrays_changed():
    """So an interrupt, wherever it comes, has nothing to put back."""
    start = (np.arange(75) * 7 + 40) % 75
    d_links, d_counts = cuda.to_device(start), cuda.to_device(np.ones(75, np.float32))

    class Watcher(Observer):
        def __init__(self, must_be_unchanged):
            self.must_be_unchanged, self.addresses = must_be_unchanged, []

        def access(self, event):
            self.addresses.append(
                (event.address.tolist(), event.view.region.data[event.address].tolist())
            )
            if self.must_be_unchanged:
                assert (d_links._elements == start).all() and (d_counts._elements == 1).all()

    sampled, whole = Watcher(True), Watcher(False)
    run_sample(follow, (1, 32), (d_links, d_counts), (0,), sampled)
    with override_settings(checked=False, seed=None, observers=(whole,)):
        follow[1, 32](d_links, d_counts)
    assert len(whole.addresses) == 12 and sampled.addresses == whole.addresses
