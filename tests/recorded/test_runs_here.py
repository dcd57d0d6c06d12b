import json

import pytest

from firstkernel import recorded
from firstkernel.errors import CudaError
from firstkernel.measurements import measure
from firstkernel.notebook import store

CELL = "if runs_here('demo', needs='gpu'):\n    print(6 * n)"


def test_what_a_card_printed_is_shown_labelled_where_there_is_none(run):
    assert run("n = 7", CELL, gpu=True, record=True) == "[Ran on Test Card.]\n42\n"
    assert run(CELL) == "[Not run: it needs a GPU. Recorded on Test Card:]\n42\n"


@pytest.mark.parametrize("cells", [["n = 8", CELL], [CELL.replace("6", "5")]])
def test_a_recording_is_not_shown_for_edited_code(run, cells):
    run("n = 7", CELL, gpu=True, record=True)
    assert run(*cells).endswith("The recording is of different code, so it is not shown.]\n")


def test_recording_edited_code_adds_a_file_and_the_same_code_replaces_its_own(run, tmp_path):
    run("n = 7", CELL, gpu=True, record=True)
    run("n = 8", CELL, gpu=True, record=True)
    run.names["n"] = 9  # The same code can print something else on another day.
    run(CELL, gpu=True, record=True)
    assert len(list(tmp_path.iterdir())) == 2
    assert run("n = 7", CELL).endswith("42\n")
    assert run("n = 8", CELL).endswith("54\n")
    assert store.WITHHELD in run("n = 9", CELL)


def test_only_a_successful_run_that_was_asked_to_record_writes_anything(run, tmp_path):
    run("n = 7", CELL, gpu=True)
    run("n = None", CELL, gpu=True, record=True)
    assert not list(tmp_path.iterdir())
    assert "There is no recording" in run(CELL)


def test_recording_without_a_card_is_refused(run):
    run(record=True)
    with pytest.raises(CudaError, match="can't be recorded without a GPU"):
        measure(dict)
    with pytest.raises(CudaError, match="can't be recorded without a GPU"):
        recorded.runs_here("demo", needs=[])


def test_a_later_format_is_not_guessed_at(run, tmp_path):
    (tmp_path / "demo.0123456789abcdef.json").write_text(json.dumps({"format": store.FORMAT + 1}))
    assert "needs a newer firstkernel" in run(CELL)


def test_every_missing_need_is_named(run):
    output = run("runs_here('demo', ['gpu', 'no-such-tool', 'nor-this'])")
    assert "it needs a GPU, no-such-tool and nor-this." in output


@pytest.mark.parametrize(("module", "name"), [("cupy", "CuPy"), ("torch", "PyTorch")])
def test_an_array_library_is_looked_for_as_a_module(module, name, monkeypatch, capsys):
    monkeypatch.setattr(recorded, "find_spec", {module: object()}.get)
    assert recorded.runs_here("demo", needs=module)
    monkeypatch.setattr(recorded, "find_spec", {}.get)
    assert not recorded.runs_here("demo", needs=module)
    assert f"it needs {name}." in capsys.readouterr().out


def test_a_name_is_not_a_path():
    with pytest.raises(ValueError, match="letters, digits"):
        recorded.runs_here("../demo", needs="gpu")


def test_a_notebook_on_its_own_finds_the_courses_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "__global__" in recorded.course_file("cuda_c/hello.cu").read_text()
    with pytest.raises(FileNotFoundError, match="firstkernel init"):
        recorded.course_file("cuda_c/nothing.cu")
