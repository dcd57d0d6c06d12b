import os
import re
import shutil
import subprocess
import sys

import pytest

from firstkernel.low_level.c_programs import build_and_run
from firstkernel.low_level.listings import show_source, side_by_side
from firstkernel.recorded import course_file

FOLDER = course_file("cuda_c").resolve()
GREETINGS = [f"Hello from block {b} thread {t}" for b in range(2) for t in range(4)]
needs_toolkit = pytest.mark.skipif(
    not (shutil.which("nvcc") and shutil.which("make")), reason="needs nvcc and make"
)

# Host code only, so that the header is tested where there is no card.
HEADER_TEST = """
#include "firstkernel.cuh"
int main(int, char **argv) {
    float expected[] = {0, strtof(argv[2], nullptr)}, actual[] = {0, strtof(argv[1], nullptr)};
    void *nothing = nullptr;
    if (argv[1][0] == 'm') MALLOC_CHECK(nothing);
    if (argv[1][0] == 'c') CUDA_CHECK(cudaErrorMemoryAllocation);
    return check_close(actual, expected, 2, "pair") ? 0 : 1;
}
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c") / "with a space"
    shutil.copytree(FOLDER, folder, ignore=shutil.ignore_patterns("build"))
    (folder / "header_test.cu").write_text(HEADER_TEST)
    done = run("make", "-j4", cwd=folder)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert "fast_math" not in done.stdout
    return folder / "build"


@needs_toolkit
def test_make_builds_every_program(built):
    assert {p.name for p in built.iterdir()} > {p.stem for p in FOLDER.glob("*.cu")}


@needs_toolkit
@pytest.mark.parametrize(
    "actual, expected, status, words",
    [
        ("2.000005", "2", 0, "OK pair"),
        ("0", "1e-6", 1, "off by more than 1e-09"),
        ("1.0001e-6", "1e-6", 0, "OK pair"),
        ("5e-6", "0", 0, "OK pair"),
        ("inf", "inf", 0, "OK pair"),
        ("2.5", "2", 1, "first at index 1: got 2.5, expected 2"),
        ("nan", "nan", 1, "1 of 2 elements"),
        ("-inf", "inf", 1, "1 of 2 elements"),
        ("malloc", "0", 1, "header_test.cu:6: no host memory for nothing"),
        ("cuda", "0", 1, "header_test.cu:7: CUDA error: out of memory"),
    ],
)
def test_the_headers_checks(built, actual, expected, status, words):
    done = run(built / "header_test", actual, expected)
    assert done.returncode == status
    assert words in done.stdout + done.stderr


@needs_toolkit
@pytest.mark.parametrize("program", ["hello", "vector_add"])
def test_with_no_card_a_program_says_so_and_fails(built, program):
    done = run(built / program, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 1
    assert re.match(rf"{program}\.cu:\d+: CUDA error", done.stderr)


@needs_toolkit
@pytest.mark.gpu
def test_the_programs_run_on_a_card(built):
    done = run("make", "check", cwd=built.parent)
    assert done.returncode == 0, done.stderr
    assert sorted(re.findall("Hello.*", done.stdout)) == GREETINGS
    assert "OK vector_add" in done.stdout


@needs_toolkit
@pytest.mark.gpu
def test_a_mismatch_is_a_failing_exit_status(capsys):
    before = (FOLDER / "vector_add.cu").read_text()
    build_and_run("vector_add", replace={"out[i] = a[i] + b[i]": "out[i] = a[i] - b[i]"})
    output = capsys.readouterr().out
    assert "FAILED vector_add: 999999 of 1000000" in output
    assert output.endswith("(exit status 1)\n")
    assert (FOLDER / "vector_add.cu").read_text() == before


def test_a_missing_tool_is_reported_as_a_shell_would(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    build_and_run("hello")
    assert capsys.readouterr().out.endswith("make: command not found\n(exit status 127)\n")


def test_a_replacement_that_finds_nothing_is_an_error():
    with pytest.raises(ValueError, match="hello.cu has no 'goodbye'"):
        build_and_run("hello", replace={"goodbye": "hello"})


def test_the_python_twins_do_the_same():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    hello = run(sys.executable, FOLDER / "hello.py", env=environment)
    assert sorted(hello.stdout.splitlines()) == GREETINGS, hello.stderr
    add = run(sys.executable, FOLDER / "vector_add.py", env=environment)
    assert add.returncode == 0 and add.stdout.startswith("OK vector_add"), add.stderr


def test_a_listing_pairs_the_parts_that_share_a_comment():
    [[python, cpp]] = side_by_side("vector_add", "Report").rows
    assert python.startswith("# Report")
    assert cpp == "// Report\nreturn ok ? EXIT_SUCCESS : EXIT_FAILURE;"
    with pytest.raises(ValueError, match="no comment that begins with 'Dance'"):
        side_by_side("vector_add", "Dance")


def test_a_listing_shows_the_readers_own_file_as_text(tmp_path, monkeypatch):
    (tmp_path / "cuda_c").mkdir()
    (tmp_path / "cuda_c/hello.cu").write_text("// <script>mine</script>")
    monkeypatch.chdir(tmp_path)
    assert "&lt;script&gt;mine" in show_source("hello.cu")._repr_html_()
