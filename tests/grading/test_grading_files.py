"""What the grader reads and writes. No notebook is run here."""

import argparse
import csv
import json
import unicodedata
from html.parser import HTMLParser

import pytest

from firstkernel.cli import grade
from firstkernel.grading import feedback, sheet, submissions
from firstkernel.grading.records import Grade, Incident, Verdict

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
        (folder / name).write_text(TEXT, "utf-8")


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
    touch(tmp_path, "eve/essay.docx", "old.csv", "old-feedback/ana.html")
    touch(tmp_path, "week 1/g.csv", "week 1/g-feedback/ana.html")
    found = submissions.find(tmp_path, {(tmp_path / "marks/g-feedback").resolve()})
    assert [item.name for item in found] == [*wanted[:4], "eve", wanted[4]]
    with pytest.raises(submissions.UnreadableError, match=r"no notebook \(it holds essay.docx\)"):
        submissions.read_code(tmp_path / "eve")


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n").replace("\\n", "\\r\\n").encode(),
        json.dumps(VERSION_3).encode(),
    ],
    ids=["plain", "byte-order mark", "UTF-16", "Windows-1252", "CRLF", "version 3"],
)
def test_every_spelling_gives_the_same_code(tmp_path, data):
    (tmp_path / "x.ipynb").write_bytes(data)
    assert submissions.read_code(tmp_path / "x.ipynb") == {2: "café = 1\nx = 2"}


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
    ],
    ids=range(8),
)
def test_a_broken_file_says_why(tmp_path, text, why):
    (tmp_path / "x.ipynb").write_text(text)
    with pytest.raises(submissions.UnreadableError, match=why):
        submissions.read_code(tmp_path / "x.ipynb")


def table(tmp_path, *grades):
    sheet.write([sheet.summarize(item, "page.html") for item in grades], tmp_path / "g.csv")
    with (tmp_path / "g.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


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
def test_names_stay_text_in_a_spreadsheet(tmp_path, name, written):
    assert table(tmp_path, Grade(name))[0]["submission"] == written


def test_zero_is_for_the_students_failures_only(tmp_path):
    three, four, broken, ungraded = table(
        tmp_path,
        Grade("a", (3,), {"fill_squares": Verdict(True, "passed")}),
        Grade("b", (4,), {"vector_add": Verdict(False, "wrong answer")}),
        Grade("c", incidents=[Incident("the file is empty")]),
        Grade("d", incidents=[Incident("not graded: no kernel")], graded=False),
    )
    assert (three["fill_squares"], three["vector_add"], three["notes"]) == ("1", "", "")
    assert (four["vector_add"], four["notes"]) == ("0", "vector_add: wrong answer")
    assert (broken["vector_add"], broken["notes"]) == ("0", "the file is empty")
    assert (ungraded["vector_add"], ungraded["score"]) == ("", "")


def test_a_students_text_stays_text_in_the_page():
    markup = '</title></pre><script>alert(1)</script><a href="x">{name}'
    verdicts = {"vector_add": Verdict(False, markup, markup, markup)}
    page = feedback.page(Grade(markup, (4,), verdicts, [Incident(markup, 3, markup)]))
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(page)
    assert not tags & {"script", "a"}
    assert "".join(texts).count(markup) == 7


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
        (["class.zip"], "Unpack it"),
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
    parser = argparse.ArgumentParser()
    grade.add_arguments(parser)
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(grade.run(parser.parse_args(words)))
    assert said in capsys.readouterr().err
    assert (tmp_path / "class/a.ipynb").read_text("utf-8") == TEXT
    assert not (tmp_path / "grades.csv").exists()
