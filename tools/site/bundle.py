"""Writes packages.zip: firstkernel and the dependencies that Pyodide lacks, for runtime.js."""

import json
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from hatchling.builders.wheel import WheelBuilder

from tools.course import ROOT

#: Loaded from Pyodide's own distribution before the first cell runs.
PYODIDE_PACKAGES = ("micropip", "ipython", "jedi", "numpy", "matplotlib", "pillow")
#: Copied from this environment. Each is pure Python, or has a pure Python fallback.
BUNDLED_PACKAGES = ("charset-normalizer", "comm", "ipywidgets", "lazy-loader")


def write(archive: Path, scratch: Path, *, solutions: bool) -> None:
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(scratch), versions=["standard"])
    with ZipFile(wheel) as package, ZipFile(archive, "w", ZIP_DEFLATED) as bundle:
        for name in package.namelist():
            if solutions or not name.startswith("firstkernel/notebooks/solutions/"):
                content = package.read(name)
                bundle.writestr(
                    name, _without_outputs(content) if name.endswith(".ipynb") else content
                )
        for name in BUNDLED_PACKAGES:
            for file in distribution(name).files or []:
                compiled = file.suffix in (".pyc", ".pyd", ".so")
                if not compiled and not {"..", "tests"} & set(file.parts):
                    bundle.writestr(file.as_posix(), file.read_binary())


def _without_outputs(content: bytes) -> bytes:
    """Strip a notebook's outputs, which take megabytes. The package reads only the cells' code."""
    notebook = json.loads(content)
    for cell in notebook["cells"]:
        cell.get("outputs", []).clear()
    return json.dumps(notebook).encode()
