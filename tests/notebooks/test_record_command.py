import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from firstkernel import device_info
from firstkernel.notebook import store
from tools import course, record
from tools.outputs import clean_outputs, clean_text


def write(path, *sources):
    tags = {"tags": ["raises-exception"]}
    cells = [new_code_cell(text, metadata=tags if "loads" in text else {}) for text in sources]
    nbformat.write(new_notebook(cells=cells), path)
    return path.read_bytes()


def test_a_recording_holds_outputs_and_nothing_of_the_machine(tmp_path):
    path, out = tmp_path / "good.ipynb", tmp_path / "out"
    sources = [
        "import json, warnings, ipywidgets\nwarnings.warn('careful')",
        "json.loads('')",
        "ipywidgets.IntSlider()",
    ]
    before = write(path, *sources)
    broken = write(tmp_path / "bad.ipynb", "1 / 0")
    assert record.main([str(path), str(tmp_path / "bad.ipynb"), "--out", str(out)]) == 1

    assert (path.read_bytes(), (tmp_path / "bad.ipynb").read_bytes()) == (before, broken)
    assert sorted(file.name for file in out.glob("*.ipynb")) == ["bad.failed.ipynb", "good.ipynb"]
    text = (out / "good.ipynb").read_text("utf-8")
    for trace in ("\\u001b", "ipykernel_", "decoder.py", "iopub", "jupyter.widget"):
        assert trace not in text
    assert "<cell>:2: UserWarning: careful" in text and "json.loads('')" in text
    assert (
        json.loads(text)["metadata"]["firstkernel"]["recorded"]["backend"] == device_info().backend
    )


@pytest.mark.parametrize("in_place", [True, False])
def test_the_emulator_never_replaces_a_cards_outputs(tmp_path, in_place):
    path, emulator = tmp_path / "chapter.ipynb", {"backend": "emulator", "card": None}
    on_a_card = {"firstkernel": {"recorded": {"backend": "gpu", "card": "NVIDIA H200"}}}
    nbformat.write(new_notebook(cells=[new_code_cell("1")], metadata=on_a_card), path)
    before = path.read_bytes()
    worked, report = record.record(path, None if in_place else tmp_path, emulator)
    assert not worked and "outputs of NVIDIA H200" in report and "\nFix: " in report
    assert record.record(path, tmp_path / "elsewhere", emulator)[0]
    assert path.read_bytes() == before


def test_a_card_also_records_text_and_figures_under_their_code(tmp_path, monkeypatch):
    mock_card = """import os
os.environ["FIRSTKERNEL_BACKEND"] = "emulator"
from firstkernel import backend
from firstkernel.measurements import measure
from firstkernel.recorded import runs_here
backend.on_gpu = lambda: True"""
    text = "if runs_here('demo', needs='gpu'):\n    print(n)"
    figures = "def time_demo():\n    return {'a': n}\ntimes = measure(time_demo)"
    path, out = tmp_path / "chapter.ipynb", tmp_path / "out"
    write(path, mock_card, "n = 7", text, figures)
    worked, report = record.record(path, out, {"backend": "gpu", "card": "Test Card"})
    assert worked, report

    monkeypatch.setattr(store, "FOLDER", out / "recordings")
    (printed,), (measured,) = store.recordings("demo"), store.recordings("time_demo")
    assert (printed["output"], measured["values"]) == (["7\n"], {"a": 7})
    assert (printed["basis"]["names"], measured["basis"]["names"]) == ("n", "n time_demo")
    assert (store.FOLDER / f"demo.{printed['code']}.json").is_file()


def test_some_cells_are_renewed_and_the_others_left(tmp_path):
    path, emulator = tmp_path / "chapter.ipynb", {"backend": "emulator", "card": None}
    write(path, *["import os; print(os.getpid())"] * 2)
    assert record.record(path, None, emulator)[0]
    before = nbformat.read(path, 4)
    kept, renewed = before.cells
    assert "no code cell has the id absent" in record.record(path, None, emulator, ["absent"])[1]
    assert record.record(path, None, emulator, [renewed.id])[0]
    after = nbformat.read(path, 4)
    assert after.cells[0] == kept and after.cells[1].outputs[0].text != renewed.outputs[0].text
    assert after.metadata.firstkernel.renewed == {renewed.id: "the emulator"}
    assert record.record(path, None, emulator)[0]
    assert nbformat.read(path, 4).metadata == before.metadata


def test_an_unknown_notebook_is_refused_with_the_choices(capsys):
    with pytest.raises(SystemExit):
        record.main(["99"])
    assert "Choose from: 00_setup.ipynb" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["4", "04", "04_vector_add", "notebooks/04_vector_add.ipynb"])
def test_ways_to_name_a_chapter(name):
    assert course.find_notebooks(name) == [course.NOTEBOOKS / "04_vector_add.ipynb"]


def test_timing_chapters_run_alone():
    a, b, c, d, solved = (course.find_notebooks(name)[0] for name in [*"0456", "solutions/6"])
    assert record.batches([a, b, c, d, solved]) == [[a, c, solved], [b], [d]]


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("/var/folders/x/T/ipykernel_71/4242.py:3: careful", "<cell>:3: careful"),
        (r"C:\Users\ann\Temp\ipykernel_71\4242.py:3: careful", "<cell>:3: careful"),
        ('File "../../scratch/ipykernel_71/4242.py", line 3', 'File "<cell>", line 3'),
        ('File "/home/ann/env/site-packages/numba/a.py"', 'File "numba/a.py"'),
        (f"in {course.NOTEBOOKS / 'cuda_c'}", "in cuda_c"),
        ("\x1b[31m3,425 GB/s\x1b[0m and/or 1/2", "3,425 GB/s and/or 1/2"),
    ],
)
def test_clean_text(text, cleaned):
    assert clean_text(text) == cleaned


def test_a_printed_text_is_one_output_however_it_was_cut():
    outputs = clean_outputs([new_output("stream", text=text) for text in ("a\n", "b\n")])
    assert outputs == [new_output("stream", name="stdout", text="a\nb\n")]
