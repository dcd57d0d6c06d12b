"""Files that users made with a release still work. Add to these files, and never change them.

This folder has the first release's files, and `part_two/` those of the release that added part two.
That release's own code wrote the handout, the card's file, the model, and the browser's storage
that tests/site/ opens. Notebooks are named `.json` and the homework `.txt`, so that nbval and the
formatter leave them alone.
"""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest

from firstkernel import cuda, estimate, recorded
from firstkernel.cli import main
from firstkernel.notebook import jupyter, store
from firstkernel.notebook.fingerprint import Fingerprint
from notebooks.tiny_transformer.files import load
from tools import course

HERE = Path(__file__).parent
PART_TWO = HERE / "part_two"
CHAPTER_4 = HERE / "worked_chapter_4.json"
CHAPTER_10 = PART_TWO / "worked_chapter_10.json"
#: The id of an exercise's check, in a chapter or in a handout.
CHECK_CELL = re.compile(r"ex-\w+-check|check-\d+")


def run_cells(path, folder, **environment):
    """Run a notebook, and return the text that each code cell shows, by the cell's id."""
    notebook = nbformat.read(path, as_version=4)
    jupyter.execute(notebook, folder, os.environ | course.kernel_environment() | environment)
    return {
        cell.id: "".join(
            output.get("text") or output.get("data", {}).get("text/plain", "")
            for output in cell.outputs
        )
        for cell in notebook.cells
        if cell.cell_type == "code"
    }


def assert_every_check_says(verdict, shown, count):
    checks = [text for cell_id, text in shown.items() if CHECK_CELL.fullmatch(cell_id)]
    assert [verdict in text for text in checks] == [True] * count, checks


def grade(path, folder, *flags):
    """The score, the most that it could be, and the notes."""
    submission = shutil.copy(path, folder / "worked.ipynb")
    assert main(["grade", str(submission), "--out", str(folder / "g.csv"), *flags]) == 0
    (row,) = csv.DictReader((folder / "g.csv").read_text(encoding="utf-8-sig").splitlines())
    return row["score"], row["out_of"], row["notes"]


def test_a_worked_chapter_runs_and_its_answers_pass(tmp_path):
    shown = run_cells(CHAPTER_4, tmp_path)
    assert "OK vector_add" in "".join(shown.values())
    assert_every_check_says(": passed.", shown, 5)


def test_a_worked_chapter_of_part_two_runs_with_its_recordings(tmp_path):
    shown = run_cells(CHAPTER_10, tmp_path, FIRSTKERNEL_BACKEND="emulator")
    assert_every_check_says(": passed.", shown, 5)
    for cell_id, kernel in {
        "time-atomic": "sum_atomic",
        "time-trees": "sum_halves",
        "time-shuffles": "sum_shuffles",
        "time-all": "sum_tuned",
    }.items():
        assert re.search(rf"(?s)Recorded on NVIDIA.*{kernel} +[\d,.]+ GB/s", shown[cell_id])
    assert re.search(r"(?s)Recorded on NVIDIA.*ten runs: from 8,388,", shown["runs"])


@pytest.mark.parametrize("chapter", [CHAPTER_4, CHAPTER_10], ids=lambda path: path.stem)
def test_a_worked_chapter_gets_full_marks(chapter, tmp_path):
    assert grade(chapter, tmp_path) == ("5", "5", "")


def test_a_handout_knows_its_starters(tmp_path):
    assert_every_check_says("not solved yet", run_cells(PART_TWO / "handout.json", tmp_path), 5)


def test_a_worked_handout_passes_its_checks(tmp_path):
    assert_every_check_says(": passed.", run_cells(PART_TWO / "worked_handout.json", tmp_path), 5)


@pytest.fixture
def homework(tmp_path):
    return str(shutil.copy(PART_TWO / "homework.txt", tmp_path / "homework.py"))


def test_a_worked_handout_gets_full_marks(homework, tmp_path):
    marks = grade(PART_TWO / "worked_handout.json", tmp_path, "--exercises", homework)
    assert marks == ("10", "10", "")


def test_an_untouched_handout_is_replaced_by_a_new_one(homework, tmp_path):
    handout = shutil.copy(PART_TWO / "handout.json", tmp_path / "homework.ipynb")
    Path(homework).write_bytes(Path(homework).read_bytes().replace(b'"Clamp"', b'"Floor"'))
    assert main(["handout", homework]) == 0
    assert "Floor" in handout.read_text(encoding="utf-8")


@cuda.jit
def copy(out, a):
    i = cuda.grid(1)
    out[i] = a[i]


@pytest.mark.parametrize("slowdown", [1, 10])
def test_an_estimate_uses_a_calibrated_cards_file(slowdown, tmp_path):
    card = json.loads((PART_TWO / "calibrated_card.json").read_bytes())
    card["constants"]["memory_bandwidth"] /= slowdown
    (tmp_path / "my_gpu.json").write_text(json.dumps(card))
    a, bandwidth = np.zeros(2**26, np.float64), card["constants"]["memory_bandwidth"]
    guess = estimate(copy, card=str(tmp_path / "my_gpu.json"))[a.size // 256, 256](
        np.zeros(a.size), a
    )
    assert guess.peak_bandwidth == bandwidth
    assert guess.seconds == pytest.approx(2 * a.nbytes / bandwidth, rel=0.25)


def test_a_saved_model_computes_what_it_did():
    before = json.loads((PART_TWO / "saved_model_output.json").read_bytes())
    model = load(PART_TWO / "saved_model.npz")
    assert model.alphabet == "ab é"
    output = model.forward(np.array(before["tokens"])).copy_to_host()
    np.testing.assert_allclose(output, before["output"], rtol=1e-4)


def test_a_recording_still_opens(monkeypatch):
    monkeypatch.setattr(store, "FOLDER", HERE)
    shown = recorded._recorded_text("recording_format_1", Fingerprint("0c2da132b2026611"))
    assert shown.endswith("NVIDIA H200:]\nTriton 3.6.0 runs on the GPU.\n")
