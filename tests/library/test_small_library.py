"""The library that the chapters import loads none of the emulator."""

import os
import subprocess
import sys

import pytest

IMPORT = """
from firstkernel import GpuTimer, benchmark, ceil_div, check_close
from firstkernel import cuda_check, device_info, device_output
"""
USE_ON_A_GPU = """
import numpy as np
from firstkernel import cuda

@cuda.jit
def double(a):
    a[cuda.grid(1)] *= 2

d_a = cuda.to_device(np.ones(64))
with cuda_check(), device_output(), GpuTimer():
    double[ceil_div(64, 32), 32](d_a)
check_close(d_a, np.full(64, 2))
benchmark(double[2, 32], d_a, repeats=1)
assert device_info().backend == "gpu"
"""
REPORT = """
import sys
print([name for name in sys.modules if name.startswith("firstkernel.emulator")])
"""


@pytest.mark.parametrize(
    "use", ["", pytest.param(USE_ON_A_GPU, marks=pytest.mark.gpu)], ids=["import", "use on a GPU"]
)
def test_no_module_of_the_emulator_is_loaded(use, tmp_path):
    (script := tmp_path / "script.py").write_text(IMPORT + use + REPORT)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert output.splitlines()[-1] == "[]"
