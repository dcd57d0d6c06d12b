from pathlib import Path
from types import SimpleNamespace

import pytest

from firstkernel import backend, timing
from firstkernel.measurements import files, live, load, machine
from firstkernel.notebook import store


class ModelGpu:
    """A queue with two clocks, so that the stopwatches can be tested against known times."""

    def __init__(self):
        self.host = 0.0
        self.idle_from = 0.0

    def launch(self, seconds, python_seconds=35e-6):
        self.host += python_seconds
        self.idle_from = max(self.idle_from, self.host) + seconds

    def synchronize(self):
        self.host = max(self.host, self.idle_from)

    def event(self):
        return ModelEvent(self)


class ModelEvent:
    def __init__(self, gpu):
        self.gpu = gpu

    def record(self, stream):
        self.gpu.launch(0, python_seconds=1e-6)
        self.at = self.gpu.idle_from

    def query(self):
        return self.gpu.host >= self.at

    def synchronize(self):
        self.gpu.host = max(self.gpu.host, self.at)

    def elapsed_time(self, later):
        return (later.at - self.at) * 1000


@pytest.fixture
def model_gpu(monkeypatch):
    gpu = ModelGpu()
    monkeypatch.setattr(backend, "current", lambda: backend.Backend("gpu", gpu, "a model"))
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: gpu.host))
    monkeypatch.setattr(timing, "_busy_kernel", lambda: lambda rounds: gpu.launch(rounds * 2e-9))
    monkeypatch.setattr(machine, "card", lambda: "Model 1")
    monkeypatch.setattr(machine, "describe", lambda: {"card": machine.card(), "driver": "1.0"})
    return gpu


@pytest.fixture
def no_gpu(monkeypatch):
    from firstkernel.emulator import cuda

    monkeypatch.setattr(backend, "current", lambda: backend.Backend("emulator", cuda, "a test"))
    return cuda


@pytest.fixture
def small_recording(monkeypatch, tmp_path_factory):
    """Replace the course's recordings with the figures of measurements_v1.json."""
    monkeypatch.setattr(store, "FOLDER", tmp_path_factory.mktemp("recordings"))
    example = load(Path(__file__).with_name("measurements_v1.json"))
    for name, figures in example.items():
        about = {"format": 1, "card": figures.card, "machine": dict(example.machine)}
        store.write(store.FOLDER / f"{name}.json", about | files.to_json(figures))


@pytest.fixture(autouse=True)
def nothing_measured_yet(monkeypatch):
    monkeypatch.setattr(live, "_measured", {})
    monkeypatch.delenv(live.SAVE_VARIABLE, raising=False)
