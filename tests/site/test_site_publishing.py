"""A new site takes an earlier one's place, and the teacher's own files stay."""

import itertools

import pytest

from firstkernel.notebook.writing import Backup
from tools.site.publishing import MANIFEST, publish

FIRST = {
    "index.html": "1",
    "lite/files/solutions/1.ipynb": "key",
    "notebooks/solutions/1.html": "k",
}
SECOND = {"index.html": "2", "lite/files/0.ipynb": "chapter", "notebooks/0.html": "page"}
TEACHERS = {".git/HEAD": "main", "CNAME": "example.org", "notebooks/plan.pdf": "", "w/1.html": "w"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


@pytest.fixture
def rebuild(tmp_path):
    """Publish these files, and return those that went to the backup."""
    numbers = itertools.count()

    def run(site):
        backup = Backup(tmp_path / "out", tmp_path / "earlier")
        publish(put(tmp_path / f"built{next(numbers)}", site), tmp_path / "out", backup)
        return files(backup.folder) if backup.folder else {}

    return run


def test_only_what_the_last_build_wrote_is_withdrawn(rebuild, tmp_path):
    rebuild(FIRST)
    out = put(tmp_path / "out", mine := TEACHERS | {"lite/mine.txt": "note"})
    assert rebuild(SECOND) == {}
    assert files(out) == SECOND | mine
    assert not list(out.rglob("solutions"))


def test_a_file_that_the_teacher_changed_or_that_is_in_the_way_is_kept(rebuild, tmp_path):
    rebuild(FIRST)
    mine = {"index.html": "edited", "notebooks/solutions/1.html": "too", "notebooks/0.html": "mine"}
    out = put(tmp_path / "out", mine)
    assert rebuild(SECOND) == mine
    assert files(out) == SECOND


def test_a_site_with_no_list_of_its_files_loses_nothing_and_leaks_no_more(rebuild, tmp_path):
    earlier = FIRST | {"lite/files/grades.csv": "marks"}
    out = put(tmp_path / "out", earlier | TEACHERS | {MANIFEST: ""})
    assert rebuild(SECOND) == earlier
    assert files(out) == SECOND | TEACHERS
