"""Unchanged programs against what they printed on a real GPU. host_programs.py records that."""

import json
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import host_programs
import pytest
from host_programs import PROGRAMS, TUTORIALS

from firstkernel.backend import swap
from firstkernel.errors import KernelWarning, UnsupportedError

RECORDED = host_programs.recorded()


def written_out(lines):
    """One NumPy prints a float32 as 3.998e+06, and an older one as 3998000.0."""
    return [re.sub(r"\d(\.\d+)?e\+\d+", lambda m: str(float(m[0])), line) for line in lines]


@pytest.fixture(scope="module", autouse=True)
def swapped():
    swap.install()
    yield
    swap.uninstall()


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_prints_what_it_did_on_a_gpu(name):
    """One that `differs` has a race, or meets a fault of numba-cuda's that is not copied."""
    flags = PROGRAMS[name].flags
    if "lacks" in flags:
        with pytest.raises(UnsupportedError, match="\nFix: "):
            host_programs.run(name)
        return
    with warnings.catch_warnings(record=True, action="always") as seen:
        printed, _ = host_programs.run(name)
    assert [each.category for each in seen].count(KernelWarning) == ("warns" in flags)
    assert name in RECORDED, "not recorded as it stands: run host_programs.py on a GPU"
    same = written_out(printed) == written_out(RECORDED[name]["printed"])
    assert same == ("differs" not in flags), printed


def test_the_tutorials_need_no_numba(tmp_path):
    names = [name for name, program in TUTORIALS.items() if not program.flags]
    (tmp_path / "numba.py").write_text("raise ImportError")
    (script := tmp_path / "all.py").write_text(
        "import json, sys\nfrom host_programs import run\n"
        "print(json.dumps([run(name) for name in sys.argv[1:]]))"
    )
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parent), *sys.path])
    command = [sys.executable, "-m", "firstkernel", "run", script, *names]
    results = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}))
    for name, (printed, complaints) in zip(names, results, strict=True):
        assert (written_out(printed), complaints) == (written_out(RECORDED[name]["printed"]), [])


def test_what_a_gpu_broadcasts_wrongly_is_refused_with_the_fix():
    name = "vectorize_with_fewer_axes"
    on_a_gpu, (printed, errors) = RECORDED[name]["printed"], host_programs.run(name)
    assert len(on_a_gpu) == len(printed) == len(errors) // 2 == 12
    assert all(line.endswith("gives (False, False)") for line in on_a_gpu)
    assert all(line.endswith("is refused") for line in printed)
    assert errors[1] == "Fix: give it the missing axes, with .reshape(1, 3)."
