"""A recorded case must not depend on how this processor's vector instructions round."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


def test_the_recorded_cases_pass_with_numpys_baseline_instructions_alone():
    wider = np.show_config("dicts")["SIMD Extensions"].get("found")
    if not wider:
        pytest.skip("NumPy uses its baseline alone here")
    names = ("test_against_gpu.py", "test_host_programs.py")
    options = ["-q", "-k", "not need_no_numba", "-p", "no:cacheprovider"]
    variables = {name: text for name, text in os.environ.items() if not name.startswith("PYTEST_")}
    off = [*wider, os.environ.get("NPY_DISABLE_CPU_FEATURES", "")]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *map(Path(__file__).with_name, names)],
        env=variables | {"NPY_DISABLE_CPU_FEATURES": " ".join(off)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-10_000:] + done.stderr
