"""What the grader reads and writes. No notebook is run here."""

import csv
import json
import re
import unicodedata
from html import escape
from html.parser import HTMLParser

import pytest

from firstkernel.cli import main
from firstkernel.course import CHAPTERS, exercises
from firstkernel.grading import feedback, reading, sheet, submissions
from firstkernel.grading.records import Assignment, Grade, Incident, Limits, Submission, Verdict

NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": "Zoë"},
        {"cell_type": "code", "source": ["café = 1\n", "x = 2"]},
        {"cell_type": "code", "source": []},
    ]
}
TEXT = json.dumps(NOTEBOOK, indent=1, ensure_ascii=False)
VERSION_3 = {
    "worksheets": [
        {"cells": [{"cell_type": "heading"}, {"cell_type": "code", "input": "café = 1\nx = 2"}]}
    ]
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(TEXT if ".ipynb" in name.lower() else "other", "utf-8")


def test_finding_notebooks_as_students_send_them(tmp_path):
    wanted = [
        "ana/week 1/Copy of x.IPYNB",
        "bo.ipynb.json",
        "cy.zip",
        "dee.pdf",
        "Zoë Ünal/hw.ipynb",
    ]
    touch(tmp_path, *(unicodedata.normalize("NFD", name) for name in wanted))
    touch(tmp_path, "ana/.ipynb_checkpoints/x-checkpoint.ipynb", ".ipynb_checkpoints/y.ipynb")
    touch(tmp_path, "__MACOSX/ana/x.ipynb", "ana/._x.ipynb", "ana/notes.pdf", "roster.csv")
    touch(tmp_path, "ana/venv/lib/site-packages/demo.ipynb", "marks/g-feedback/ana.html")
    touch(tmp_path, "eve/essay.docx", "old.csv", "old.2.csv", "old-feedback/ana.html")
    touch(tmp_path, "week 1/g.csv", "week 1/g-feedback/ana.html")
    assignment = Assignment(exercises(), (), Limits())
    excluded = {(tmp_path / "marks/g-feedback").resolve()}
    found, set_aside = submissions.find(tmp_path, assignment, excluded)
    assert [item.name for item in found] == [*wanted[:4], "eve", wanted[4]]
    assert "no notebook (it holds essay.docx)" in found[4].problem
    assert set_aside == ["roster.csv"]


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        *map(TEXT.encode, ["utf-16-le", "utf-16-be", "utf-32", "cp1252"]),
        TEXT.replace("\n", "\r\n").replace("\\n", "\\r\\n").encode(),
        json.dumps(VERSION_3).encode(),
    ],
    ids=[
        "plain",
        "byte-order mark",
        "UTF-16",
        "LE",
        "BE",
        "UTF-32",
        "Windows-1252",
        "CRLF",
        "version 3",
    ],
)
def test_every_spelling_gives_the_same_code(data):
    assert reading.read(data).code == {2: "café = 1\nx = 2"}


@pytest.mark.parametrize("indent", [None, 1, "\t"])
@pytest.mark.parametrize(
    "words", ["ZoÃ«", "“µs” ✓", "Привет", "你好", "\u200b\xa0", "coding: cp1252"]
)
def test_unicode_is_never_misread(words, indent):
    notebook = {"cells": [{"cell_type": "code", "source": f"x = '{words}'"}]}
    text = json.dumps(notebook, indent=indent, ensure_ascii=False)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32-be"):
        for padding in ("", " "):
            assert reading.read((text + padding).encode(encoding)).code == {1: f"x = '{words}'"}


@pytest.mark.parametrize(
    "letters",
    [b"\x81", "Ťažké".encode("cp1250"), "Ѓорѓи".encode("cp1251"), "、世界".encode("shift_jis")],
)
@pytest.mark.parametrize("padding", [b"", b" "])
def test_bytes_of_an_unknown_encoding_cost_only_their_letters(letters, padding):
    data = TEXT.replace("café", "cafe").encode().replace("ë".encode(), letters) + padding
    assert reading.read(data).code == {2: "cafe = 1\nx = 2"}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "empty"),
        (TEXT[:50], "damaged"),
        ("[" * 100_000, "damaged"),
        ("<!DOCTYPE html>", "web page"),
        ('{\n<<<<<<< HEAD\n"cells": []}', "git conflict"),
        ("[1, 2]", "no notebook's cells"),
        ("null", "no notebook's cells"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "no notebook's cells"),
        ("%PDF-1.7\n\x81\x8d", "a PDF"),
        ("\x89PNG\r\n\x81", r"no notebook \(it begins with '.x89PNG"),
        ("\0" * 100, r"no notebook \(it begins with '.x00"),
        (TEXT.encode("utf-16")[:51].decode("latin-1"), "damaged"),
    ],
    ids=range(12),
)
def test_a_broken_file_says_why(text, why):
    with pytest.raises(reading.UnreadableError, match=why):
        reading.read(text.encode("latin-1"))


def table(*grades):
    return list(csv.DictReader(sheet.as_csv(grades, exercises()).decode("utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("=1+1.ipynb", "'=1+1.ipynb"),
        ("+a", "'+a"),
        ("-a", "'-a"),
        ("@a", "'@a"),
        ("\t=a", "' =a"),
        ("a;=1+1", "a;'=1+1"),
        ('Zoë, "Z" a=b-c', 'Zoë, "Z" a=b-c'),
    ],
)
def test_names_stay_text_in_a_spreadsheet(name, written):
    assert table(Grade(Submission(name)))[0]["submission"] == written


def test_zero_is_for_the_students_failures_only():
    three, four, broken, ungraded = table(
        Grade(Submission("a"), (3,), {"fill_squares": Verdict(True, "passed", points=1)}),
        Grade(Submission("b"), (4,), {"vector_add": Verdict(False, "wrong answer")}),
        Grade(Submission("c"), incidents=[Incident("the file is empty")]),
        Grade(Submission("d"), incidents=[Incident("not graded: no kernel")], graded=False),
    )
    assert (three["fill_squares"], three["vector_add"], three["notes"]) == ("1", "", "")
    assert (four["vector_add"], four["notes"]) == ("0", "vector_add: wrong answer")
    assert (broken["vector_add"], broken["notes"]) == ("0", "the file is empty")
    assert (ungraded["vector_add"], ungraded["score"]) == ("", "")


def test_a_students_text_stays_text_in_the_page():
    markup = '</title></pre><script>alert(1)</script><a href="x">{name}'
    verdicts = {"vector_add": Verdict(False, markup, markup, markup)}
    page = feedback.page(
        Grade(Submission(markup), (4,), verdicts, [Incident(markup, 3, markup)]), exercises()
    )
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(page)
    assert not tags & {"script", "a"}
    assert "".join(texts).count(markup) == 7


@pytest.mark.parametrize(
    "chapter", [each for each in CHAPTERS if each.has_exercises], ids=lambda c: c.name
)
def test_a_page_numbers_the_exercises_as_the_chapter_does(chapter):
    items = exercises().of_chapters([chapter.number])
    verdicts = {item.name: Verdict(True, "passed") for item in items}
    page = feedback.page(Grade(Submission("a"), (chapter.number,), verdicts), exercises())
    texts = dict(reading.read(chapter.notebook.read_bytes()).texts)
    title = re.search(rf"(?m)^# {chapter.number}\. (.+)", "\n".join(texts.values()))[1]
    assert f"<h2>Chapter {chapter.number}: {escape(title)}</h2>" in page
    for item in items:
        number = re.search(r"### (\S+)", texts[f"ex-{item.name}-task"])[1]
        assert f"{number} {escape(item.title)} ({item.name})" in page


def test_long_wrapper_folders_leave_the_students_name_in_a_pages():
    names = [f"{'Course and term ' * 9}/{student}/hw.ipynb" for student in ("ana", "abe")]
    assert feedback.page_names(names) == ["ana--hw.html", "abe--hw.html"]


def test_page_names_are_distinct_and_legal():
    names = ["a b/x.ipynb", "A?B/x.ipynb", "=Zoë.ipynb", "con.ipynb", "...", "é" * 300]
    assert feedback.page_names(names) == [
        "a_b--x.html",
        "A_B--x-2.html",
        "Zoë.html",
        "con_.html",
        "submission.html",
        "é" * 60 + ".html",
    ]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nowhere"], "does not exist"),
        (["empty"], "holds no notebooks"),
        (["class.zip"], "the zip file is damaged"),
        (["class", "--out", "class/a.ipynb"], "must name a .csv"),
        (["class", "--out", "class/a.ipynb/g.csv"], "can't write"),
        (["class", "--chapter", "0"], "chapter 0 has no exercises"),
        (["class", "--jobs", "0"], "must be more than 0"),
        (["class", "--timeout", "nan"], "must be more than 0"),
    ],
)
def test_bad_arguments(tmp_path, monkeypatch, capsys, words, said):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "class/a.ipynb", "class.zip")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(main(["grade", *words]))
    assert said in capsys.readouterr().err
    assert (tmp_path / "class/a.ipynb").read_text("utf-8") == TEXT
    assert not (tmp_path / "grades.csv").exists()
