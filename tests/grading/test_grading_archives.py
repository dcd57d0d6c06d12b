"""Zip files, valid and damaged. No notebook is run here."""

import errno
import shutil
import stat
import tempfile
import zipfile

import pytest
from handed_in import PDF, WORK, find, put, row_texts, zipped

from firstkernel.grading import archives, reading


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return tmp_path / "temp"


def rows(tmp_path, files):
    return row_texts(put(tmp_path / "class", files))


def with_header(data, offset, value):
    """Change a byte of the first member's entry in the archive's directory."""
    at = data.index(b"PK\1\2") + offset
    return data[:at] + bytes([value]) + data[at + 1 :]


def test_no_name_leads_out_of_the_scratch_folder(tmp_path, scratch, monkeypatch):
    link = zipfile.ZipInfo("link.ipynb")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    names = ["../../a.ipynb", str(tmp_path / "b.ipynb"), "..\\c\\c.ipynb", "d/" * 3000 + "d.ipynb"]
    members = [(name, WORK) for name in [*names, "e.ipynb", "e.ipynb", "con?.ipynb"]]
    put(tmp_path, {"x.zip": zipped([*members, (link, "e.ipynb"), ("..", b"")])})
    monkeypatch.chdir(scratch)
    found = {each.name: each for each in find(tmp_path / "x.zip").submissions}
    assert sum(bool(each.code) for each in found.values()) == len(members)
    assert {"a.ipynb", "c/c.ipynb", "e.ipynb", "e.ipynb (duplicate 2)"} < found.keys()
    assert "a link" in found["link.ipynb"].problem
    assert sorted(tmp_path.rglob("*")) == [scratch, tmp_path / "x.zip"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Zoë Ünal", "cp850"),
        ("Søren", "cp850"),
        ("Zoë Ünal", "utf-8"),
        ("Иванов", "utf-8"),
        ("王伟", "utf-8"),
    ],
)
def test_names_as_windows_and_macos_write_them(tmp_path, name, encoding):
    written = name.encode(encoding)
    blank = "#" * len(written)
    data = zipped({f"{blank}.ipynb": WORK}).replace(blank.encode(), written)
    assert rows(tmp_path, {"x.zip": data}) == {f"x.zip/{name}.ipynb": ""}


def test_a_zip_is_told_by_its_content_and_a_document_is_none(tmp_path):
    one = zipped({"hw.ipynb": WORK})
    files = {"a": one, "b.ipynb": one, "c.zip (1)": one, "d.docx": zipped({"d.xml": b""})}
    found = rows(tmp_path, files | {"e.zip": zipped({})})
    assert list(found) == [
        "a/hw.ipynb",
        "b.ipynb/hw.ipynb",
        "c.zip (1)/hw.ipynb",
        "d.docx",
        "e.zip",
    ]
    assert "a .docx file" in found["d.docx"]


def test_an_unsound_archive_costs_one_row_and_says_why(tmp_path):
    one = zipped({"hw.ipynb": WORK}, zipfile.ZIP_STORED)
    files = {
        "cut.zip": one[:-30],
        "flipped.zip": one.replace(b"my_", b"MY_"),
        "locked.zip": with_header(one, 8, 1),
        "method.zip": with_header(one, 10, 9),
        "other.7z": b"7z",
        "sound.zip": one,
    }
    assert {name: said.split(":")[0] for name, said in rows(tmp_path, files).items()} == {
        "cut.zip": "the zip file is damaged or cut short",
        "flipped.zip/hw.ipynb": "the zip file is damaged or cut short",
        "locked.zip": "it is locked with a password",
        "method.zip/hw.ipynb": "it is packed in a way that Python can't read",
        "other.7z": "this archive is no zip",
        "sound.zip/hw.ipynb": "",
    }


def test_a_download_that_is_cut_short_does_not_pass_for_its_last_students_zip(tmp_path):
    files = {"ana.pdf": PDF, "bo.zip": zipped({"hw.ipynb": WORK}), "cy.ipynb": WORK}
    put(tmp_path, {"all.zip": zipped(files, zipfile.ZIP_STORED).partition(b"cy.ipynb")[0]})
    with pytest.raises(archives.ArchiveError, match="cut short"):
        find(tmp_path / "all.zip")


def test_no_damage_to_any_byte_loses_the_student(tmp_path):
    one = zipped({"hw.ipynb": WORK})
    files = {f"{at}.zip": one[:at] + b"\xff" + one[at + 1 :] for at in range(len(one))}
    assert {name.split("/")[0] for name in rows(tmp_path, files)} == files.keys()


def test_the_limit_on_nesting(tmp_path):
    data = zipped({"hw.ipynb": WORK})
    for _ in range(archives.MAX_NESTING - 1):
        data = zipped({"z.zip": data})
    deepest, too_deep = rows(tmp_path, {"a.zip": data, "b.zip": zipped({"z.zip": data})}).values()
    assert (deepest, "nested over 4 deep" in too_deep) == ("", True)


def test_what_is_over_a_limit_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 2**20)
    monkeypatch.setattr(archives, "QUOTA_PER_ZIP", archives.ZipQuota(2 * 2**20, 3))
    unpacked, extract = [], archives._extract
    monkeypatch.setattr(archives, "_extract", lambda *a: unpacked.append(a[1]) or extract(*a))
    large = bytes(2**20 + 1)
    files = {
        "big.zip": zipped(dict.fromkeys("abc", large[1:])),
        "many.zip": zipped(dict.fromkeys("abcd", b"")),
        "film.zip": zipped({"hw.ipynb": WORK, "a.mp4": large, ".venv/a": large, ".git/a": b""}),
        "outputs.zip": zipped({"hw.ipynb": large}),
        "plain.ipynb": large,
    }
    assert {name: said.split(": unpack")[0] for name, said in rows(tmp_path, files).items()} == {
        "big.zip": "the zip file holds over 2 MiB",
        "many.zip": "the zip file holds over 3 files",
        "film.zip/hw.ipynb": "also sent, and not marked: a.mp4 (the file is over 1 MiB)",
        "outputs.zip/hw.ipynb": "the file is over 1 MiB: clear its outputs",
        "plain.ipynb": "the file is over 1 MiB: clear its outputs",
    }
    assert [member.filename for member in unpacked] == ["hw.ipynb"]


def test_the_limit_on_all_archives_together(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "TOTAL_QUOTA", archives.ZipQuota(2**20, 1))
    first, second = rows(tmp_path, dict.fromkeys("ab", zipped({"hw.ipynb": WORK}))).values()
    assert (first, second.startswith("with this one, the zip files hold over 1")) == ("", True)


def test_a_full_scratch_disk_is_no_students_fault(tmp_path, scratch, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", full)
    with pytest.raises(OSError, match="can't unpack in .*No space"):
        rows(tmp_path, {"a.zip": zipped({"hw.ipynb": WORK})})
    assert not list(scratch.iterdir())
