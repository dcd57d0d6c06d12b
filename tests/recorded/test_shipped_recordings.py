"""Every `runs_here` of the course has a recording, and it is of the code as it now stands."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from firstkernel import recorded
from firstkernel.fingerprint import fingerprint

ROOT = Path(__file__).parents[2]


def calls():
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        cells = [c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code"]
        for index, cell in enumerate(cells):
            for node in ast.walk(ast.parse(cell)) if "runs_here(" in cell else []:
                if isinstance(node, ast.Call) and ast.unparse(node.func) == "runs_here":
                    options = {k.arg: ast.literal_eval(k.value) for k in node.keywords}
                    files = [path.parent / f for f in recorded._as_list(options.get("files", ()))]
                    yield node.args[0].value, cells[: index + 1], files


CALLS = list(calls())


@pytest.mark.parametrize("name, cells, files", CALLS, ids=[name for name, _, _ in CALLS])
def test_the_recording_is_of_the_present_code(name, cells, files):
    recording = json.loads((recorded.FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    assert recording["format"] == recorded.FORMAT
    assert recording["card"].startswith(("NVIDIA", "Tesla"))
    fix = f"On a GPU, run: python run.py record {name[:2]}"
    assert recording["code"] == fingerprint(cells, files), fix


def test_names_are_unique_and_no_recording_is_left_over():
    assert sorted(name for name, _, _ in CALLS) == sorted(
        path.stem for path in recorded.FOLDER.glob("*.json")
    )


@pytest.mark.parametrize("chapter", ["07_block_programs_and_masks", "08_under_the_hood"])
def test_a_chapter_passes_with_no_compiler_triton_or_toolkit(chapter, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(triton=None, numba=None, numba_cuda=None, cuda=None)\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    bare = {"PYTHONPATH": path, "PATH": str(tmp_path), "FIRSTKERNEL_BACKEND": "emulator"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"notebooks/{chapter}.ipynb"],
        cwd=ROOT,
        env=os.environ | bare,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
