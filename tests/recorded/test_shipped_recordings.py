"""Every `measure` and `runs_here` of the course has a recording, shown for just the right code."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from firstkernel.course import CHAPTERS
from firstkernel.notebook import store
from tools import course
from tools.course import NOTEBOOKS, ROOT
from tools.recordings import calls, code_cells

CELLS = {chapter: code_cells(chapter.notebook) for chapter in CHAPTERS}
CALLS = [(chapter, call) for chapter in CHAPTERS for call in calls(CELLS[chapter], NOTEBOOKS)]
RELEASES = ["0.1.0", "0.1.0-part-two"]
every_call = pytest.mark.parametrize(("chapter", "call"), CALLS, ids=[c.name for _, c in CALLS])


def released(kind, release):
    """Return a release's code "cells", or those of its "files" that have changed since."""
    return json.loads(Path(__file__).with_name(f"{kind}_of_{release}.json").read_bytes())


def problem(call, history):
    _, problem = store.find(call.name, call.code(history))
    return problem


@every_call
def test_the_newest_recording_is_of_the_present_code(chapter, call):
    recordings, code = store.recordings(call.name), call.code(CELLS[chapter][: call.index + 1])
    fix = f"python run.py record {chapter.number}"
    assert recordings and recordings[0]["code"] == code.digest, f"On a GPU, run: {fix}"
    newest, basis = recordings[0], code.basis(CELLS[chapter])
    assert newest["format"] == store.FORMAT
    assert newest["card"].startswith(("NVIDIA", "Tesla"))
    assert newest["basis"]["names"] == basis["names"], f"Run: {fix}"
    assert set(newest["basis"]["cells"].split()) >= set(basis["cells"].split()), f"Run: {fix}"


def test_names_are_unique_and_none_is_left_over():
    names = [call.name for _, call in CALLS]
    assert len(set(names)) == len(names)
    for release in RELEASES:
        for cells in released("cells", release).values():
            names += [call.name for call in calls(cells, NOTEBOOKS)]
    assert sorted(set(names)) == store.names()


def test_each_file_is_named_after_its_code_and_has_a_revision_of_its_own():
    for name in store.names():
        recordings = store.recordings(name)
        expected = {f"{name}.{recording['code']}.json" for recording in recordings}
        assert {path.name for path in store.FOLDER.glob(f"{name}.*")} == expected
        assert len({recording["revision"] for recording in recordings}) == len(recordings)


@every_call
def test_it_is_shown_after_the_exercises_and_any_order_of_going_back(chapter, call):
    cells, own = CELLS[chapter], CELLS[chapter][call.index]
    answers = code_cells(chapter.solutions)[1:]  # the chapter has its own set-up cell
    assert not problem(call, [*cells, *answers, own])
    for seed in range(3):
        assert not problem(call, [*cells, *random.Random(seed).choices(cells, k=20), own])


@every_call
def test_it_is_withheld_after_an_edit_to_any_cell_behind_it_until_that_is_undone(chapter, call):
    cells = CELLS[chapter][: call.index + 1]
    for index, cell in enumerate(cells):
        edited = [*cells[:index], f"{cell}\npass", *cells[index + 1 :]]
        is_behind = call.code(edited) != call.code(cells)
        assert bool(problem(call, edited)) == is_behind
        if is_behind:
            broken = [*cells, f"{cell}\n)", cells[-1]]
            assert not problem(call, [*edited, *broken, *cells[index:]])


@pytest.mark.parametrize("release", RELEASES)
def test_a_working_copy_of_a_release_gets_the_recordings_of_its_own_code(release, tmp_path):
    for folder in ("cuda_c", "tiny_transformer"):
        shutil.copytree(NOTEBOOKS / folder, tmp_path / folder)
    for name, text in released("files", release).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    for cells in released("cells", release).values():
        for call in calls(cells, tmp_path):
            code = call.code(cells[: call.index + 1])
            recording, why = store.find(call.name, code)
            assert (recording["code"], why) == (code.digest, ""), call.name
            assert not problem(call, [*cells, cells[call.index]]), call.name


def test_plain_nbval_gets_a_recording_in_the_cell_that_imports_measure(tmp_path):
    """nbval keeps no history, and in this chapter `measure` is imported after the kernel's cell."""
    chapter = released("cells", "0.1.0")
    cells = chapter["01_hello_from_the_device.ipynb"]
    kernel, timing = (next(c for c in cells if text in c) for text in ("def slow", "time_launch"))
    sources = [cells[0], kernel, timing, "assert times['kernel finished after'] > 0"]
    sources += [kernel.replace("200_000", "2"), timing, "assert not times.card"]
    notebook = new_notebook(cells=[new_code_cell(source) for source in sources])
    (tmp_path / "plain.ipynb").write_text(json.dumps(notebook))
    environment = {key: text for key, text in os.environ.items() if not key.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--nbval-lax", "--nbval-current-env"],
        cwd=tmp_path,
        env=environment | course.kernel_environment() | {"FIRSTKERNEL_BACKEND": "emulator"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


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
