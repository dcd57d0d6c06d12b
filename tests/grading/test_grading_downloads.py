"""Who gets a row, in downloads as platforms and students make them. No notebook is run here."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from handed_in import PDF, WORK, below, find, notebook, put, row_texts, zipped
from hypothesis import given, settings
from hypothesis import strategies as st

from firstkernel.course import CHAPTERS, notebooks_folder, working_copy
from firstkernel.grading import contents

CLASS = {
    "ana/hw.ipynb": WORK,
    "ana/report.pdf": PDF,
    "ana/data/x.csv.gz": b"1",
    "ana/data/y.json": b'{"cells": 3}',
    "bo/hw.zip": zipped({"hw/hw.ipynb": WORK, "__MACOSX/hw/._hw.ipynb": b"\0"}),
    "cy/hw.py": b"x = 1",
    "dee/hw.pdf": PDF,
    "eve/": b"",
    "fay.pdf": PDF,
    "gus/.DS_Store": b"\0",
}
ROWS = {
    "ana/hw.ipynb": "also sent, and not marked: data/x.csv.gz, data/y.json, report.pdf",
    "bo/hw.zip/hw/hw.ipynb": "",
    "cy": "the folder has no notebook (it holds hw.py)",
    "dee": "the folder has no notebook (it holds hw.pdf)",
    "eve": "the folder has no notebook (it holds nothing)",
    "fay.pdf": "this is a .pdf file, and no notebook: ask for the .ipynb",
    "gus": "the folder has no notebook (it holds nothing)",
}
CHAPTER = next(chapter for chapter in CHAPTERS if chapter.number == 4)
NAME = CHAPTER.notebook.name
OLD_SOLUTIONS = (Path(__file__).parent / "solutions_of_release_0_1.json").read_bytes()


@pytest.mark.parametrize("wrappers", [["a"], ["a/b/c"], ["term/A", "term/B"]], ids=str)
def test_wrapper_folders_change_only_the_names(tmp_path, wrappers):
    files = {name: data for each in wrappers for name, data in below(each, CLASS).items()}
    rows = {name: said for each in wrappers for name, said in below(each, ROWS).items()}
    assert row_texts(put(tmp_path / "folder", files)) == rows
    assert row_texts(put(tmp_path, {"all.zip": zipped(files)}) / "all.zip") == rows


def test_a_wrapper_is_seen_through_when_only_one_student_sent_a_notebook(tmp_path):
    put(tmp_path, below("a/b", {"ana.ipynb": WORK, "bo.pdf": PDF, "cy/x.py": b""}))
    assert list(row_texts(tmp_path)) == ["a/b/ana.ipynb", "a/b/bo.pdf", "a/b/cy"]


def test_a_notebook_is_told_by_its_content(tmp_path):
    names = ["a.ipynb (1)", "b.txt", "c.json", "d", "e.pdf", "f.zip", ".g.ipynb"]
    put(tmp_path, dict.fromkeys(names, WORK) | {"h": WORK.decode().encode("utf-16")})
    put(tmp_path, {"i.txt": WORK[:30], "j.json": b"{}", "k": b"hello", ".l.ipynb.icloud": b"x"})
    found = {each.name: each for each in find(tmp_path).submissions}
    assert {name for name in found if found[name].code} == {*names, "h"}
    assert "damaged" in found["i.txt"].problem
    assert "no notebook" in found["j.json"].problem
    assert "no notebook" in found["k"].problem
    assert "iCloud" in found[".l.ipynb.icloud"].problem


@pytest.mark.parametrize(
    ("ana", "anas_other", "bo"),
    [
        (". Ana_11_assignsubmission_file_/", ". Ana_11_assignsubmission_onlinetext_/", "Bo_12_"),
        ("Ana_11_assignsubmission_file_", "Ana_11_assignsubmission_file_", "Bo_12_"),
        ("ruizana_LATE_4711_815023_", "ruizana_LATE_4711_815024_", "libo_4712_815025_"),
        ("W 2_ana_attempt_2026-03-01-09-30-00_",) * 2 + ("W 2_bo_attempt_2026-03-01-09-30-00_",),
    ],
    ids=["Moodle", "Moodle, flat", "Canvas", "Blackboard"],
)
def test_a_platforms_names_say_whose_a_file_is(tmp_path, ana, anas_other, bo):
    bo += "assignsubmission_file_" * bo.startswith("Bo")
    files = {f"{ana}hw.ipynb": notebook("from k import my_vector_add"), f"{ana}k.py": b"hers = 1"}
    files |= {f"{anas_other}note.txt": b"", f"{bo}k.py": b"his = 1", f"{bo}marks.csv": b""}
    hers, his = sorted(find(put(tmp_path, files)).submissions, key=lambda each: not each.code)
    assert (hers.name, hers.files) == (f"{ana}hw.ipynb", {"k.py": b"hers = 1"})
    assert "note.txt" in str(hers.notes[-1])
    assert bo.startswith(his.name)
    assert "k.py" in his.problem
    assert "marks.csv" in his.problem


def test_in_a_mail_folder_only_a_students_own_name_joins_two_files(tmp_path):
    export = NAME.replace(".ipynb", ".pdf")
    put(tmp_path, {"ana.ipynb": WORK, "ana.pdf": PDF, NAME: WORK, export: PDF, "README.md": b""})
    assert list(row_texts(tmp_path)) == [NAME, export, "ana.ipynb"]
    assert row_texts(tmp_path)["ana.ipynb"] == "also sent, and not marked: ana.pdf"
    assert find(tmp_path).set_aside == ["README.md"]


def test_a_repository_is_one_students(tmp_path):
    repository = {".git/HEAD": b"", "README.md": b"", "week1/hw.ipynb": WORK, "images/a.png": b""}
    put(tmp_path, below("hw-ana", repository) | below("hw-bo", repository))
    assert list(row_texts(tmp_path)) == ["hw-ana/week1/hw.ipynb", "hw-bo/week1/hw.ipynb"]


def test_only_the_files_that_a_notebook_imports_go_with_it(tmp_path):
    files = {"a.py": b"import pack.b as b", "pack/b.py": b"", "exercise.py": b""}
    work = notebook("from firstkernel import exercise\nimport numpy, a\nmy_vector_add = a.f")
    put(tmp_path, files | {"hw.ipynb": work})
    assert list(row_texts(tmp_path)) == ["exercise.py", "hw.ipynb"]
    assert find(tmp_path).submissions[1].files.keys() == {"a.py", "pack/b.py"}
    assert find(tmp_path / "hw.ipynb").submissions[0].files.keys() == {"a.py", "pack/b.py"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names and links")
def test_odd_things_on_the_disk_get_rows(tmp_path):
    put(tmp_path, {os.fsdecode(b"Zo\xeb.ipynb"): WORK, os.fsdecode(b"Zo\xe9.ipynb"): WORK})
    put(tmp_path, {"ana/hw.ipynb": WORK})
    (tmp_path / "ana/loop").symlink_to(tmp_path)
    (tmp_path / "broken.ipynb").symlink_to("broken.ipynb")
    os.mkfifo(tmp_path / "pipe.ipynb")
    rows = row_texts(tmp_path)
    assert list(rows)[1:] == ["broken.ipynb", "pipe.ipynb", r"Zo\xe9.ipynb", r"Zo\xeb.ipynb"]
    assert "loop (this is a link" in rows["ana/hw.ipynb"]


def resaved(data, change=lambda cell: cell):
    """As after opening it, and clearing its outputs."""
    cells = [change(cell | {"outputs": []}) for cell in json.loads(data)["cells"]]
    return json.dumps({"cells": cells}).encode()


def worked(chapter):
    def answer(cell):
        is_answer = cell["id"].endswith("-answer")
        return solutions[cell["id"]] if is_answer else cell

    solutions = {cell["id"]: cell for cell in json.loads(chapter.solutions.read_bytes())["cells"]}
    return resaved(chapter.notebook.read_bytes(), answer)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my-notebooks")
    working_copy.update(notebooks_folder(), folder, solutions=True)
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("where", ["ana", "w/ana/firstkernel/my-notebooks"])
@pytest.mark.parametrize("opened", [False, True])
def test_a_whole_working_copy_gets_a_row_for_the_worked_chapter(tmp_path, copy, where, opened):
    if opened:
        copy = {n: resaved(d) if n.endswith("ipynb") else d for n, d in copy.items() if n[0] != "."}
    mine = {NAME: worked(CHAPTER), "Untitled.ipynb": notebook("1"), "key/4.ipynb": OLD_SOLUTIONS}
    put(tmp_path, below(where, copy | mine))
    for place, name in ((tmp_path, f"{where}/{NAME}"), (tmp_path / where, NAME)):
        ((row, said),) = row_texts(place).items()
        assert row == name
        assert "also sent, and not marked: Untitled.ipynb (no exercises) |" in said
        assert "solutions/" in said
    listed = find(tmp_path).submissions[0].notes[-1].source.splitlines()
    assert copy.keys() - {*listed, ".firstkernel.json"} == {NAME}


def test_the_chapter_that_is_asked_for_is_the_one_that_gets_the_row(tmp_path, copy):
    three = CHAPTERS[3].notebook.name
    put(tmp_path, below("ana", copy | {three: worked(CHAPTERS[3])}) | below("bo", copy))
    assert list(row_texts(tmp_path)) == [f"ana/{three}", "bo"]
    assert row_texts(tmp_path)["bo"].startswith("no exercise was attempted")
    rows = row_texts(tmp_path, 4)
    assert list(rows) == [f"ana/{NAME}", f"bo/{NAME}"]
    assert f"{three} (chapter 3)" in rows[f"ana/{NAME}"]


def test_another_releases_untouched_chapter_is_known_by_the_copys_hashes(tmp_path):
    old = put(tmp_path / "old", {CHAPTERS[3].notebook.name: notebook("my_fill_squares = ...")})
    working_copy.update(old, tmp_path / "class/ana", solutions=True)
    assert list(row_texts(put(tmp_path / "class", {"ana/hw.ipynb": WORK}))) == ["ana/hw.ipynb"]


def test_a_whole_checkout_gets_one_row(tmp_path, copy):
    checkout = {"run.py": b"", "lib/firstkernel/a.py": b"", "tests/worked.json": WORK}
    checkout |= {"tests/cut.json": WORK[:30], "tests/data.tar.gz": b""}
    checkout |= below("notebooks", copy) | below("my-notebooks", copy | {NAME: worked(CHAPTER)})
    put(tmp_path, {"ana.zip": zipped(below("firstkernel", checkout)), "bo.ipynb": WORK})
    assert list(row_texts(tmp_path)) == [f"ana.zip/firstkernel/my-notebooks/{NAME}", "bo.ipynb"]


def test_the_solutions_alone_are_told_by_their_content(tmp_path):
    files = {f"{each.number}.txt": each.solutions.read_bytes() for each in CHAPTERS[1:]}
    files |= {
        f"ana/{NAME}": OLD_SOLUTIONS,
        "cleared": resaved(CHAPTER.solutions.read_bytes()),
        "through Colab": resaved(CHAPTER.solutions.read_bytes(), lambda cell: cell | {"id": "x"}),
        "reworded": resaved(OLD_SOLUTIONS, lambda cell: cell | {"source": cell["source"] + "\n#"}),
    }
    honest = {f"worked {each.number}": worked(each) for each in CHAPTERS[1:]}
    found = find(put(tmp_path, files | honest)).submissions
    assert {each.name for each in found if each.is_solutions} == files.keys()
    assert {each.name for each in found if not each.is_solutions} == honest.keys()


def test_the_teachers_solutions_beside_the_class_are_set_aside(tmp_path):
    put(tmp_path, {f"solutions/{NAME}": OLD_SOLUTIONS, "ana.ipynb": WORK, "bo.pdf": PDF})
    assert list(row_texts(tmp_path)) == ["ana.ipynb", "bo.pdf"]
    assert find(tmp_path).set_aside == ["solutions"]


KINDS = [
    (".ipynb", WORK),
    ("", WORK),
    (".ipynb", notebook("my_fill_squares = 1")),
    (".ipynb", notebook("1")),
    (".ipynb", b"{"),
    (".ipynb", OLD_SOLUTIONS),
    (".pdf", PDF),
    (".csv", b""),
    (".zip", b"PK\3\4"),
]
FOLDERS = st.lists(
    st.sampled_from(["a", "b", "solutions", "c_1_assignsubmission_file"]), max_size=3
)


@settings(max_examples=100)
@given(st.lists(st.tuples(FOLDERS, st.sampled_from(KINDS)), max_size=8), st.booleans())
def test_every_file_of_any_tree_is_accounted_for(things, chapter_4):
    files = {"/".join([*at, f"file{n}{end}"]): data for n, (at, (end, data)) in enumerate(things)}
    with tempfile.TemporaryDirectory() as folder:
        found = find(put(Path(folder), files), *[4] * chapter_4)
    said = str([(each.name, each.problem, each.notes) for each in found.submissions])
    for path, data in files.items():
        aside = any(f"{path}/".startswith(f"{name}/") for name in found.set_aside)
        assert aside or path.rpartition("/")[2] in said
        assert data != WORK or path in [each.name for each in found.submissions]


def test_code_that_trips_the_grader_costs_only_its_own_row(tmp_path, monkeypatch):
    def analyze(number, source, sound=contents.analyze):
        if source == "odd":
            raise KeyError("unforeseen")
        return sound(number, source)

    monkeypatch.setattr(contents, "analyze", analyze)
    put(tmp_path, {"ana.ipynb": notebook("odd"), "bo.ipynb": WORK})
    assert row_texts(tmp_path) == {
        "ana.ipynb": "the grader failed to read it, with KeyError('unforeseen')",
        "bo.ipynb": "",
    }
