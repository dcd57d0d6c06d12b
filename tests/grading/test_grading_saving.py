"""Marks are never lost. Running the notebooks is mocked here."""

import asyncio
import errno
import os
import signal
import tempfile
from pathlib import Path

import pytest
from handed_in import WORK, put, row_texts

from firstkernel.cli import main
from firstkernel.grading import runner
from firstkernel.grading.records import Grade, Verdict

EARLIER = {"g.csv": b"earlier marks", "g-feedback/ana.html": b"earlier page"}
MARKED = "ana.ipynb,4,1,"


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """Grade ana and then bo, and call `meanwhile` during bo's run."""
    put(tmp_path, {"class/ana.ipynb": WORK, "class/bo.ipynb": WORK, "temp/": b""})
    monkeypatch.chdir(put(tmp_path / "marks", EARLIER))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))

    def run(meanwhile=lambda: None):
        async def stand_in(submission, assignment):
            if submission.name == "bo.ipynb":
                meanwhile()
                await asyncio.sleep(0.01)
            return Grade(submission, (4,), {"vector_add": Verdict(True, "passed", points=1)})

        monkeypatch.setattr(runner, "grade", stand_in)
        return main(["grade", "../class", "--out", "g.csv", "--jobs", "1"])

    return run


def files():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def fail(number):
    raise OSError(number, os.strerror(number))


def test_another_batchs_sheet_and_pages_are_kept_and_replaced(grade, capsys):
    assert grade() == 0
    kept = {f"g-earlier/1/{name}": content for name, content in EARLIER.items()}
    assert files().keys() == {*EARLIER, "g-feedback/bo.html", *kept}
    assert kept.items() <= files().items()
    assert MARKED in files()["g.csv"].decode() and b"vector_add" in files()["g-feedback/ana.html"]
    assert f"kept in {Path('g-earlier/1')}" in capsys.readouterr().err


def test_a_rerun_that_loses_nothing_keeps_no_copy(grade):
    grade()
    before = files()
    Path("g.csv").write_bytes(before["g.csv"].rpartition(b"bo.ipynb")[0])  # bo was late
    assert grade() == 0
    assert files() == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda sheet: sheet + b"cy (on paper),4,1\r\n",
        lambda sheet: sheet.replace(MARKED.encode(), b"ana.ipynb,4,0.5,"),
        lambda sheet: sheet.replace(b",feedback", b",feedback,oral"),
        lambda sheet: sheet.decode("utf-8-sig").replace(",", ";").encode("utf-16"),
    ],
    ids=["a row", "a mark", "a column", "saved otherwise"],
)
def test_what_the_teacher_typed_is_kept(grade, edit):
    grade()
    Path("g.csv").write_bytes(typed := edit(files()["g.csv"]))
    assert grade() == 0
    assert files()["g-earlier/2/g.csv"] == typed != files()["g.csv"]
    assert files()["g-earlier/1/g.csv"] == EARLIER["g.csv"]


def test_what_was_kept_among_the_submissions_gets_no_row(tmp_path):
    kept = {"g-earlier/1/g.csv": b"marks", "g-earlier/2/g-feedback/ana.html": b"page"}
    assert list(row_texts(put(tmp_path, EARLIER | kept | {"ana.ipynb": WORK}))) == ["ana.ipynb"]


def test_what_is_locked_at_the_end_is_saved_under_another_name(grade, monkeypatch, capsys):
    def replace(draft, target, real=Path.replace):
        return fail(errno.EACCES) if target.exists() else real(draft, target)

    monkeypatch.setattr(Path, "replace", replace)
    put(Path(), {"g.2.csv": b"kept too"})
    before = files()
    assert grade() == 1
    assert before.items() <= files().items()
    assert MARKED in files()["g.3.csv"].decode()
    assert "g-feedback/ana.2.html" in files()["g.3.csv"].decode()
    assert "Wrote g.3.csv" in capsys.readouterr().err


def test_a_full_disk_cuts_nothing_short_and_the_marks_go_elsewhere(grade, monkeypatch, capsys):
    monkeypatch.setattr(os, "fsync", lambda _: list(Path().rglob("*.part")) and fail(errno.ENOSPC))
    assert grade() == 1
    assert files() == EARLIER
    (saved,) = Path(tempfile.gettempdir()).rglob("g.csv")
    assert MARKED in saved.read_text("utf-8")
    assert "page could not be written" in saved.read_text("utf-8")
    assert str(saved) in capsys.readouterr().err


def test_with_every_disk_full_the_marks_are_printed(grade, monkeypatch, capsys):
    monkeypatch.setattr(os, "fsync", lambda _: fail(errno.ENOSPC))
    assert grade() == 1
    assert files() == EARLIER
    assert MARKED in capsys.readouterr().out


def test_the_graders_own_failure_replaces_no_earlier_mark(grade):
    put(Path(), {"g-feedback/bo.html": b"his page"})
    assert grade(lambda: fail(errno.ENOSPC)) == 1
    assert (files()["g.csv"], files()["g-feedback/bo.html"]) == (EARLIER["g.csv"], b"his page")
    assert "not graded" in files()["g.2.csv"].decode()


def test_stopping_keeps_the_marks_so_far(grade):
    assert grade(lambda: signal.raise_signal(signal.SIGINT)) == 130
    assert files()["g.csv"] == EARLIER["g.csv"]
    ana, bo = files()["g.unfinished.csv"].decode().splitlines()[1:]
    assert ana.startswith(MARKED)
    assert "not graded: grading was stopped" in bo
