import os
import subprocess
import sys
import zipfile

import pytest

from firstkernel.course import course_files
from tools.course import ROOT


def files(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {name.as_posix() for name in names if "__pycache__" not in name.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, unpacked outside the checkout."""
    builders = pytest.importorskip("hatchling.builders.wheel")
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = builders.WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_it_carries_the_package_its_data_and_the_notebooks(installed):
    notebooks = {f"notebooks/{name}" for name in course_files(solutions=True)}
    assert files(installed / "firstkernel") == files(ROOT / "lib/firstkernel") | notebooks


def test_it_installs_the_extension_that_keeps_slides_from_saving_over_a_notebook(installed):
    (extension,) = installed.glob("*.data/data/share/jupyter/labextensions/firstkernel-slides")
    assert files(extension) == {"package.json", "static/remoteEntry.js"}


def test_init_works_from_it(installed, tmp_path):
    (installed / "firstkernel/notebooks/rise.css").write_text("only in the wheel")
    subprocess.run(
        [sys.executable, "-m", "firstkernel", "init", "course"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(installed)},
        check=True,
    )
    assert files(tmp_path / "course") == {".firstkernel.json", *course_files(solutions=False)}
    assert (tmp_path / "course/rise.css").read_text() == "only in the wheel"
