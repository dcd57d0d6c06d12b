import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import nbformat
import pytest
from packaging.requirements import Requirement

pytest.importorskip("jupyterlite_pyodide_kernel", reason="needs the `site` extra")

from firstkernel.course import CHAPTERS, working_copy
from tools.course import NOTEBOOKS, ROOT
from tools.site import __main__ as command
from tools.site import book, bundle, links, lite, publishing

SECRET = "ForTheTeachersEyes"
PRIVATE = ["docs/key.md", "notebooks/grades.csv", "notebooks/homework.py", "notebooks/help/key.md"]
PRIVATE += ["notebooks/tiny_transformer/diary.txt", "examples/homework.py"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The default site, built from a teacher's checkout. A broken link fails the build."""
    out = tmp_path_factory.mktemp("site")
    checkout = tmp_path_factory.mktemp("checkout")
    for name in ("lib", "tools", "docs", "notebooks", "examples"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "CHANGELOG.md"):
        shutil.copy(ROOT / name, checkout)
    for name in PRIVATE:
        (checkout / name).write_text(f"# {SECRET}")
    shutil.copy(CHAPTERS[0].notebook, checkout / "notebooks/handout.ipynb")
    (out / ".git").mkdir()
    (out / "CNAME").write_text("gpu.example.org")
    done = subprocess.run(
        [sys.executable, "-m", "tools.site", "--out", out, "--include", "notebooks/handout.ipynb"],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout / "lib")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "name them: grades.csv, help/key.md, homework.py, tiny_t" in done.stdout
    return out


def text_of(page):
    return page.read_text(encoding="utf-8")


def test_its_links_hold_wherever_it_is_put(site):
    assert links.problems(site) == []
    assert text_of(site / "CNAME") == "gpu.example.org"


def test_it_publishes_what_the_teacher_names_and_nothing_else_of_theirs(site):
    assert "handout.ipynb" in text_of(site / "lite/api/contents/all.json")
    handout = json.loads((site / "lite/files/handout.ipynb").read_bytes())
    assert handout == nbformat.read(CHAPTERS[0].notebook, as_version=4)
    contents = []
    for archive in [site / "lite/course/packages.zip", *site.glob("*.whl")]:
        with zipfile.ZipFile(archive) as packages:
            contents += map(packages.read, packages.namelist())
    contents += [path.read_bytes() for path in site.rglob("*") if path.is_file()]
    assert not any(SECRET.lower().encode() in content.lower() for content in contents)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["gone.ipynb"], "is not a file"),
        (["week1"], "is not a file"),
        (["week1/hw.ipynb", "week2/hw.ipynb"], "two files named hw.ipynb"),
        (["00_setup.ipynb"], "two files named 00_setup.ipynb"),
    ],
)
def test_what_cannot_be_included_is_refused_at_once(tmp_path, capsys, names, cause):
    for name in ("week1/hw.ipynb", "week2/hw.ipynb", "00_setup.ipynb"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    paths = [str(tmp_path / name) for name in names]
    assert command.main(["--out", str(tmp_path / "site"), "--include", *paths]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.name)
def test_a_chapter_has_its_button_and_its_pictures(site, chapter):
    name = f"notebooks/{chapter.notebook.stem}.html"
    page = text_of(site / name)
    assert f'href="{name}"' in text_of(site / "index.html")
    assert f'href="../lite/lab/index.html?path={chapter.notebook.name}"' in page
    cells = json.loads(chapter.notebook.read_bytes())["cells"]
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert page.count('src="../_images/') == sum("image/png" in data for data in outputs)
    linked = re.findall(rf'path={chapter.notebook.name}&amp;cell=(.+?)">Run exercise', page)
    assert linked == [cell["id"] for cell in cells if re.fullmatch("ex-.*-task", cell["id"])]
    assert bool(linked) == chapter.has_exercises


def test_chapter_0_says_where_shift_enter_works(site):
    before = text_of(site / "notebooks/00_setup.html").partition("Shift+Enter")[0]
    assert re.search(r"&amp;cell=.*Cells don’t run on this page", before[-400:])


def test_the_link_to_solutions_that_are_left_out_leads_to_a_word_on_the_website(site):
    page = text_of(site / f"notebooks/{CHAPTERS[4].notebook.stem}.html")
    assert 'href="help/troubleshooting.html#solutions"' in page
    section = text_of(site / "notebooks/help/troubleshooting.html").partition('id="solutions"')[2]
    assert section.index("website") < section.index("!firstkernel")


def test_the_line_for_colab_installs_the_course_from_the_site(site, tmp_path):
    (name,) = re.findall(r"https://SITE/(\S+)", text_of(ROOT / "docs/setup.md"))
    with zipfile.ZipFile(site / name) as wheel:
        (record,) = [each for each in wheel.namelist() if each.endswith("/RECORD")]
        listed = [line.split(",")[0] for line in wheel.read(record).decode().splitlines()]
        assert sorted(listed) == sorted(wheel.namelist())
        assert not [each for each in listed if "solutions" in each]
    options = ["--no-deps", "--no-index", "--no-compile", "--target", tmp_path / "lib"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, site / name], check=True)
    subprocess.run(
        [sys.executable, "-m", "firstkernel", "init", "."],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "lib")},
        check=True,
    )
    assert (tmp_path / "tiny_transformer/weights.npz").is_file()


def test_the_wheel_has_the_solutions_when_asked_for(tmp_path):
    with zipfile.ZipFile(bundle.wheel(tmp_path, solutions=True)) as wheel:
        assert f"firstkernel/notebooks/solutions/{CHAPTERS[1].notebook.name}" in wheel.namelist()


def test_the_pages_actions_are_past_the_retired_node_20():
    workflow = text_of(ROOT / ".github/workflows/site.yml")
    upload, deploy = map(int, re.findall(r"actions/\S*pages\S*@v(\d+)", workflow))
    assert min(upload, deploy) >= 5


def test_search_covers_every_chapter_and_page(site):
    index = json.loads(text_of(site / "searchindex.js").partition("(")[2].removesuffix(")"))
    pages = [*ROOT.glob("docs/*.md"), *NOTEBOOKS.glob("help/*.md")]
    pages += [chapter.notebook for chapter in CHAPTERS]
    assert {page.relative_to(ROOT).as_posix() for page in pages} <= set(index["filenames"])


def test_jupyterlite_has_the_notebooks_that_init_hands_out(site, tmp_path):
    for name in working_copy.update(NOTEBOOKS, tmp_path, solutions=False).added:
        published = (site / "lite/files" / name).read_bytes()
        if name.endswith(".ipynb"):  # with each text in one piece, as Jupyter's server sends it
            assert json.loads(published) == nbformat.read(tmp_path / name, as_version=4)
        else:
            assert published == (tmp_path / name).read_bytes()


def test_solutions_are_nowhere_unless_asked_for(site):
    packed = zipfile.ZipFile(site / "lite/course/packages.zip").namelist()
    assert f"firstkernel/notebooks/{CHAPTERS[1].notebook.name}" in packed
    assert "firstkernel/notebooks/cuda_c/hello.cu" in packed
    assert not [name for name in packed if "solutions" in name]
    assert not list(site.rglob("solutions"))


def test_solutions_are_in_the_book_when_asked_for(tmp_path):
    book.gather(tmp_path, solutions=True)
    for chapter in CHAPTERS:
        name = f"notebooks/solutions/{chapter.notebook.name}"
        listed = name in text_of(tmp_path / "index.md")
        assert listed == (tmp_path / name).exists() == chapter.has_exercises


def test_the_contents_follow_the_readme_and_list_each_page_once(tmp_path):
    book.gather(tmp_path, solutions=False)
    home = text_of(tmp_path / "index.md")
    by_reader = text_of(ROOT / "README.md").partition("\n### ")[2]
    listed = re.findall(r"(?m)^docs/.*", home)
    assert listed == re.findall(r"\((docs/[\w-]+\.md)\)", by_reader)
    assert sorted(ROOT / name for name in listed) == sorted(ROOT.glob("docs/*.md"))
    assert ":caption: For teachers\n\ndocs/teaching.md\n" in home
    assert ":caption: About\n\nREADME.md\nCHANGELOG.md\n" in home


def test_the_students_files_stay_in_the_database_that_earlier_releases_used(site):
    """JupyterLite names its IndexedDB after its own address, unless the settings name another."""
    stored = json.loads((ROOT / "tests/released/part_two/browser_storage.json").read_bytes())
    prefix, folder = stored["name"].split("/course/")
    settings = json.loads((site / folder / "jupyter-lite.json").read_bytes())["jupyter-config-data"]
    assert (settings["baseUrl"], settings["contentsStorageDrivers"]) == ("./", ["asyncStorage"])
    assert "contentsStorageName" not in settings
    scripts = map(text_of, (site / folder / "build").glob("*.js"))
    assert any(f"`{prefix}${{" in text and "contentsStorageName" in text for text in scripts)


def test_pyodide_comes_from_its_official_distribution(site):
    settings = json.loads((site / "lite/jupyter-lite.json").read_bytes())["jupyter-config-data"]
    (kernel,) = settings["litePluginSettings"].values()
    address = kernel["loadPyodideOptions"]["indexURL"]
    assert re.fullmatch(r"https://cdn.jsdelivr.net/pyodide/v[\d.]+/full/", address)
    assert not list(site.rglob("pyodide.asm.wasm"))


def test_under_pyodide_the_package_asks_only_for_what_the_site_provides():
    project = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]
    pyodide = {"sys_platform": "emscripten", "python_version": lite.PYODIDE_PYTHON_VERSION}
    for wanted in map(Requirement, project["dependencies"]):
        if not wanted.marker or wanted.marker.evaluate(pyodide):
            assert wanted.name in bundle.PYODIDE_PACKAGES + bundle.BUNDLED_PACKAGES
            assert {bound.operator for bound in wanted.specifier} == {">="}


def test_the_files_beside_the_notebooks_import_only_what_the_site_provides():
    provided = {
        name.replace("-", "_") for name in bundle.PYODIDE_PACKAGES + bundle.BUNDLED_PACKAGES
    }
    for path in NOTEBOOKS.glob("*/*.py"):
        imported = set(re.findall(r"(?m)^(?:from|import) (\w+)", text_of(path)))
        assert imported <= {*provided, *sys.stdlib_module_names, "firstkernel"}, path


@pytest.mark.parametrize(
    ("html", "problem"),
    [
        ('<a href="other.html#there"></a><a href="https://example.org/"></a>', None),
        ('<a href="gone.html"></a>', "gone.html leads to no file"),
        (
            '<a href="other.html?path=gone.ipynb"></a>',
            "other.html?path=gone.ipynb leads to no file",
        ),
        ('<a href="other.html?path=a.ipynb&amp;cell=there"></a>', None),
        ('<a href="?path=a.ipynb&amp;cell=gone"></a>', "?path=a.ipynb&cell=gone leads to no cell"),
        ('<a href="other.html#gone"></a>', "other.html#gone leads to no heading"),
        ('<a href="#gone"></a>', "#gone leads to no heading"),
        ('<a href="/other.html"></a>', "/other.html would break under a sub-path"),
        ('<script src="//example.org/a.js">', "//example.org/a.js is loaded from another site"),
        ('<img src="other.html" alt="other.html">', "other.html has no alt text"),
    ],
)
def test_the_link_check_bites(tmp_path, html, problem):
    (tmp_path / "other.html").write_text('<h1 id="there">')
    (tmp_path / "lite/files").mkdir(parents=True)
    (tmp_path / "lite/files/a.ipynb").write_text('{"cells": [{"id": "there"}]}')
    (tmp_path / "page.html").write_text(html)
    assert links.problems(tmp_path) == ([f"page.html: {problem}"] if problem else [])


def test_a_broken_page_is_named_and_the_earlier_site_stays(tmp_path, monkeypatch, capsys):
    def gather(source, solutions):
        source.mkdir(parents=True)
        (source / "index.md").write_text("# Home\n\n[A page](gone.md)\n")

    monkeypatch.setattr(book, "gather", gather)
    (tmp_path / publishing.MANIFEST).touch()
    (tmp_path / "index.html").write_text("earlier")
    assert command.main(["--out", str(tmp_path)]) == 1
    assert re.search(r"index.md:3: .*gone.md", capsys.readouterr().err)
    assert text_of(tmp_path / "index.html") == "earlier"


def test_a_folder_of_somebodys_files_is_not_replaced(tmp_path, capsys):
    (tmp_path / "thesis.txt").touch()
    assert command.main(["--out", str(tmp_path)]) == 1
    assert "Fix: give --out a new or empty folder" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.fixture
def distribution(tmp_path):
    folder = tmp_path / "pyodide"
    folder.mkdir()
    packages = {
        name: {"file_name": f"{name}.whl", "depends": []} for name in bundle.PYODIDE_PACKAGES
    }
    packages["matplotlib"]["depends"] = ["numpy", "Python_Dateutil"]
    packages["python-dateutil"] = {"file_name": "dateutil.whl", "depends": []}
    lock = {"info": {"python": f"{lite.PYODIDE_PYTHON_VERSION}.2"}, "packages": packages}
    (folder / "pyodide-lock.json").write_text(json.dumps(lock))
    for name in [*lite._RUNTIME, *(package["file_name"] for package in packages.values())]:
        (folder / name).touch()
    lite.check_distribution(folder)
    return folder


def make_older(folder):
    lock = folder / "pyodide-lock.json"
    lock.write_text(text_of(lock).replace(lite.PYODIDE_PYTHON_VERSION, "3.12"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "has no usable pyodide-lock.json"),
        (lambda folder: (folder / "pyodide-lock.json").write_text("[]"), "has no usable"),
        (lambda folder: (folder / "dateutil.whl").unlink(), "lacks dateutil.whl."),
        (make_older, "holds Python 3.12.2"),
    ],
)
def test_a_wrong_pyodide_is_refused_at_once(distribution, tmp_path, capsys, damage, cause):
    damage(distribution)
    assert command.main(["--out", str(tmp_path / "site"), "--pyodide", str(distribution)]) == 1
    said = capsys.readouterr().err
    assert cause in said and "\nFix: unpack pyodide-" in said
