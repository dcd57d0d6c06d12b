import os
from pathlib import Path

import pytest

from tools import browser


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The site, for the tests in a browser. FIRSTKERNEL_PYODIDE names a distribution to bundle."""
    if lacking := browser.missing():
        pytest.skip(f"needs {lacking}")
    if "FIRSTKERNEL_PYODIDE" not in os.environ:
        pytest.skip("set FIRSTKERNEL_PYODIDE to the folder of a Pyodide distribution")
    from tools.site.__main__ import build

    out = tmp_path_factory.mktemp("served") / "course"
    build(out, solutions=True, pyodide=Path(os.environ["FIRSTKERNEL_PYODIDE"]).resolve())
    return out
