import re
from functools import cache

import pytest

from firstkernel import backend
from firstkernel.backend import diagnosis
from firstkernel.backend.diagnosis import Driver
from firstkernel.cli import main
from tools.course import ROOT

T4 = Driver((12, 4), "Tesla T4", (7, 5), 0)


@pytest.fixture
def doctor(monkeypatch, capsys):
    """Runs the command on a made-up machine, and returns its exit status and report."""

    def doctor(driver, *, card_on_bus=False, numpy=(2, 4), numba_cuda=(0, 30), wanted="auto"):
        versions = {"numpy": numpy, "numba-cuda": numba_cuda}
        monkeypatch.setenv("FIRSTKERNEL_BACKEND", wanted)
        monkeypatch.setattr(diagnosis, "read_driver", lambda: driver)
        monkeypatch.setattr(diagnosis, "_card_on_the_bus", lambda: card_on_bus)
        monkeypatch.setattr(diagnosis, "_installed", versions.get)
        monkeypatch.setattr(backend, "_compiler_problem", diagnosis.software_problem)
        for cached in ("_choose", "probe"):
            monkeypatch.setattr(backend, cached, cache(getattr(backend, cached).__wrapped__))
        return main(["doctor"]), capsys.readouterr().out

    return doctor


@pytest.mark.parametrize("numba_cuda", [(0, 30), None])
def test_a_laptop_with_no_card_is_ready(doctor, numba_cuda):
    status, report = doctor(Driver(), numba_cuda=numba_cuda)
    assert status == 0
    assert "emulator (no NVIDIA driver was found)" in report
    assert "OK vector_add over 1,000,000 elements" in report
    assert "Problem:" not in report


@pytest.mark.parametrize(
    ("driver", "machine", "fix"),
    [
        (Driver(), {"card_on_bus": True}, "install its driver"),
        (Driver(), {"numpy": (2, 5)}, 'pip install "numpy<2.5"'),
        (T4, {"numpy": (2, 5)}, 'pip install "numpy<2.5"'),
        (T4, {"numba_cuda": None}, "Problem: numba-cuda, which holds the GPU's compiler, is not"),
        (T4, {"numba_cuda": (0, 21)}, "--upgrade, then restart Python"),
        (Driver((12, 4), "Tesla K80", (3, 7), 0), {}, "a newer card"),
        (Driver(), {"wanted": "gpu"}, "asks for a GPU"),
        (Driver(), {"wanted": "cpu"}, "set it to auto, gpu or emulator"),
    ],
)
def test_it_names_the_fix_once(doctor, driver, machine, fix):
    status, report = doctor(driver, **machine)
    assert (status, report.count(fix)) == (1, 1)


def test_colabs_cpu_runtime_is_told_to_choose_a_gpu(doctor, monkeypatch):
    monkeypatch.setenv("COLAB_RELEASE_TAG", "release-colab")
    status, report = doctor(Driver(), numba_cuda=None)
    assert (status, report.count("choose a GPU runtime")) == (0, 1)
    assert "install its driver" not in report and "pip install" not in report


def test_its_floor_for_numba_cuda_is_the_packages():
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    floors = re.findall(r"numba-cuda\[cu\d+\]>=(\d+)\.(\d+)", project)
    assert {tuple(map(int, floor)) for floor in floors} == {diagnosis._OLDEST_NUMBA_CUDA}


def test_a_toolkit_newer_than_the_driver(doctor, monkeypatch):
    def refuse(cuda):
        raise RuntimeError("CUDA_ERROR_UNSUPPORTED_PTX_VERSION")

    monkeypatch.setattr(backend, "numba_cuda", lambda: None)
    monkeypatch.setattr(backend, "_trial_launch", refuse)
    monkeypatch.setattr(backend, "_toolkit_version", lambda: (12, 9))
    status, report = doctor(T4)
    assert status == 1
    assert "CUDA 12.9 toolkit is newer than the driver" in report
    assert '"cuda-toolkit==12.4.*"' in report


@pytest.mark.gpu
def test_on_a_real_card(capsys):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert "Launch on the GPU:  OK" in report and "OK vector_add" in report
