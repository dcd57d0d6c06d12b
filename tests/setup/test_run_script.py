import ast
import re
import subprocess
import sys
import threading
import tomllib

import pytest

import run
from firstkernel import cli
from firstkernel.backend.diagnosis import Driver
from tools.course import ROOT


class Machine:
    """Stands in for pip, venv and the driver, and notes what run.py asks of them."""

    def __init__(self):
        self.driver, self.created, self.installs = Driver(), 0, []
        self.outcome = lambda extras: True

    def create_venv(self):
        self.created += 1
        run.venv_python().parent.mkdir(parents=True, exist_ok=True)
        run.venv_python().touch()

    def pip_install(self, extras):
        self.installs.append(sorted(extras))
        return self.outcome(extras)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine()
    for name in (
        "pyproject.toml",
        "constraints.txt",
        "constraints-cu12.txt",
        "constraints-cu13.txt",
    ):
        (tmp_path / name).touch()
    monkeypatch.setattr(run, "ROOT", tmp_path)
    monkeypatch.setattr(run, "VENV", tmp_path / "venv")
    monkeypatch.setattr(run, "NEWEST_PYTHON", sys.version_info[:2])
    monkeypatch.setattr(run, "create_venv", machine.create_venv)
    monkeypatch.setattr(run, "pip_install", machine.pip_install)
    monkeypatch.setattr(run, "read_driver", lambda: machine.driver)
    monkeypatch.setattr(run.sysconfig, "get_platform", lambda: "linux-x86_64")
    return machine


def interrupt(extras):
    raise KeyboardInterrupt


def test_it_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse((run.ROOT / "run.py").read_text())))
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name.split(".")[0] for name in names} <= sys.stdlib_module_names


def test_it_reads_the_driver_with_no_package_installed():
    code = "import run; print(type(run.read_driver()).__name__)"
    said = subprocess.check_output([sys.executable, "-ES", "-c", code], cwd=run.ROOT, text=True)
    assert said.strip() == "Driver"


@pytest.mark.parametrize(
    ("driver", "installed", "extra"),
    [
        (Driver(), set(), "cu13"),
        (Driver(), {"cu12"}, "cu12"),
        (Driver((12, 4), "T4", (7, 5), 0), set(), "cu12"),
        (Driver((13, 0), "T4", (7, 5), 0), {"cu12"}, "cu13"),
        (Driver((13, 0), "GTX 1080", (6, 1), 0), set(), "cu12"),
        (Driver((14, 0), "a later card", (13, 0), 0), set(), "cu13"),
        (Driver((12, 8), status=100), set(), "cu12"),
    ],
)
def test_the_cuda_release_suits_driver_and_card(driver, installed, extra):
    assert run.cuda_extra(driver, installed) == extra


@pytest.mark.parametrize(
    ("system", "reason"), [("macosx-14.0-arm64", "macOS"), ("win-arm64", "win-arm64")]
)
def test_without_numba_cuda_it_installs_the_emulator_and_says_so(
    machine, monkeypatch, capsys, system, reason
):
    monkeypatch.setattr(run.sysconfig, "get_platform", lambda: system)
    run.set_up({"test", "triton"}, need_compiler=True)
    assert machine.installs == [["test"]]
    assert f"does not exist for {reason}: using the emulator alone" in capsys.readouterr().out


def test_a_python_too_new_gets_the_emulator_and_no_stale_pins(machine, monkeypatch, capsys):
    monkeypatch.setattr(run, "NEWEST_PYTHON", (3, 10))
    run.set_up({"lab"})
    assert machine.installs == [["lab"]]
    assert run.constraint_files({"lab"}) == []
    assert "too new for numba-cuda" in capsys.readouterr().out


def test_a_second_start_installs_nothing(machine):
    run.set_up({"lab"})
    run.set_up({"lab"})
    assert (machine.created, machine.installs) == (1, [["cu13", "lab"]])


def test_extras_are_added_and_stay(machine):
    for asked in ({"lab"}, {"lab", "slides"}, {"lab"}):
        run.set_up(asked)
    assert (machine.created, machine.installs) == (1, [["cu13", "lab"], ["cu13", "lab", "slides"]])


def test_new_pins_are_installed_into_the_same_environment(machine):
    run.set_up({"lab"})
    (run.ROOT / "constraints.txt").write_text("numpy==2.4.0")
    run.set_up({"lab"})
    assert (machine.created, len(machine.installs)) == (1, 2)


def test_another_cuda_release_gets_a_new_environment(machine):
    run.set_up({"lab"})
    machine.driver = Driver((12, 6), "T4", (7, 5), 0)
    run.set_up({"lab"})
    assert (machine.created, machine.installs[-1]) == (2, ["cu12", "lab"])


@pytest.mark.parametrize("damage", ["moved", "no python", "half a state file"])
def test_an_unusable_environment_is_made_anew(machine, monkeypatch, damage):
    run.set_up({"lab"})
    if damage == "moved":
        monkeypatch.setattr(run, "VENV", run.VENV.rename(run.ROOT / "elsewhere"))
    elif damage == "no python":
        run.venv_python().unlink()
    else:
        (run.VENV / "firstkernel.json").write_text('{"identity": [')
    run.set_up({"lab"})
    assert machine.created == 2


def test_an_interrupted_install_is_finished_by_the_next_run(machine, capsys):
    machine.outcome = interrupt
    assert run.main(["lab"]) == 130
    assert "Run the same command again" in capsys.readouterr().err
    whole, half = (run.venv_path("purelib") / f"{name}-1.dist-info" for name in ("whole", "half"))
    for folder in (whole, half):
        folder.mkdir(parents=True)
    (whole / "INSTALLER").touch()

    machine.outcome = lambda extras: True
    run.set_up({"lab"})
    assert machine.installs == [["cu13", "lab"]] * 2
    assert (whole.exists(), half.exists()) == (True, False)


def test_a_failed_addition_leaves_the_environment_in_place(machine):
    run.set_up({"lab"})
    machine.outcome = lambda extras: "triton" not in extras
    with pytest.raises(run.SetupError, match="Fix: mend what it names"):
        run.set_up({"lab", "triton"})
    run.set_up({"lab"})
    assert (machine.created, machine.installs[-1]) == (1, ["cu13", "lab"])


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("OSError: [Errno 28] No space left on device", "disk space"),
        ("Retrying (Retry(total=0, connect=None\nNo matching distribution found", "network"),
        ("Retrying (Retry(total=4, connect=None\nNo matching distribution found", "another Python"),
        ("OSError: [WinError 32] The process cannot access the file", "close JupyterLab"),
    ],
)
def test_the_fix_for_a_failed_install_comes_from_pips_log(machine, said, fix):
    machine.outcome = lambda extras: not (run.VENV / "pip.log").write_text(said)
    with pytest.raises(run.SetupError, match=f"Fix: .*{fix}"):
        run.set_up({"lab"})


def test_lab_goes_on_without_numba_cuda_and_tries_again_later(machine, capsys):
    machine.outcome = lambda extras: "cu13" not in extras
    run.set_up({"lab"})
    assert "using the emulator alone" in capsys.readouterr().out
    machine.outcome = lambda extras: True
    run.set_up({"lab"})
    assert machine.installs == [["cu13", "lab"], ["lab"], ["cu13", "lab"]]


def test_the_tests_never_drop_the_compiler_quietly(machine):
    machine.outcome = lambda extras: "cu13" not in extras
    assert run.main(["test"]) == 1
    assert machine.installs == [["cu13", "site", "test", "triton"]]


def test_a_second_set_up_waits_for_the_first(machine):
    second = threading.Thread(target=run.set_up, args=[{"lab"}])
    with run.setup_lock():
        second.start()
        second.join(0.2)
        assert machine.installs == []
    second.join()
    assert machine.installs == [["cu13", "lab"]]


@pytest.mark.parametrize(
    ("flags", "extras"), [([], ["cu13", "lab"]), (["--triton"], ["cu13", "lab", "triton"])]
)
def test_lab_installs_triton_only_when_asked(machine, flags, extras):
    machine.outcome = interrupt
    run.main(["lab", *flags])
    assert machine.installs == [extras]


def test_one_failing_check_fails_the_run_after_all_have_run(machine, monkeypatch):
    ran = []
    monkeypatch.setattr(
        run, "run_module", lambda *words: ran.append(words[0]) or words[0] == "mypy"
    )
    assert run.main(["test"]) == 1
    assert ran == ["ruff", "ruff", "mypy", "tools.lint_imports", "pytest"]


@pytest.mark.parametrize("name", cli._COMMANDS)
def test_every_command_of_the_package_is_reached_with_its_arguments_as_given(
    machine, monkeypatch, name
):
    monkeypatch.setattr(run, "ROOT", ROOT)
    monkeypatch.setattr(run, "exec_in_venv", lambda command: command)
    arguments = ["my class", "--out", "-x.csv", "--help", "--triton", "--", "-h"]
    assert run.main([name, *arguments])[1:] == ["-P", "-m", "firstkernel", name, *arguments]
    assert len(machine.installs) == 1


def test_a_commands_paths_are_relative_to_where_the_user_stands(tmp_path):
    (tmp_path / "argparse.py").write_text("raise SystemExit('a file of the user was imported')")
    script = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import run; run.set_up = lambda _: None; "
        "run.venv_python = lambda: sys.executable; sys.exit(run.main(sys.argv[1:]))"
    )
    command = [sys.executable, "-P", "-c", script, "init"]
    assert subprocess.call([*command, "my course"], cwd=tmp_path) == 0
    assert (tmp_path / "my course" / run.FIRST_CHAPTER).exists()
    assert subprocess.call([*command, "argparse.py"], cwd=tmp_path) == 2


def test_a_misspelt_command_installs_nothing_and_lists_the_right_ones(machine, monkeypatch, capsys):
    monkeypatch.setattr(run, "ROOT", ROOT)
    with pytest.raises(SystemExit):
        run.main(["grad"])
    assert machine.installs == []
    assert "grade" in capsys.readouterr().err


def test_jupyter_opens_chapter_0_on_localhost_with_its_token():
    command = run.lab_command(["--port=9000"])
    assert "--ServerApp.ip=127.0.0.1" in command
    assert "--LabApp.default_url=/lab/tree/00_setup.ipynb" in command
    assert command[-1] == "--port=9000"
    assert not [word for word in command if re.match(r"--.*\.(token|password)", word)]
    assert (run.ROOT / "notebooks" / run.FIRST_CHAPTER).exists()


def test_git_ignores_what_run_py_makes():
    ignored = (run.ROOT / ".gitignore").read_text().splitlines()
    assert {f"/{run.WORKING_COPY.name}/", f"/{run.VENV.name}/", "/_site/"} <= set(ignored)


@pytest.mark.parametrize("cuda", sorted(run.CUDA_EXTRAS))
def test_every_requirement_is_pinned_within_its_range(cuda):
    from packaging.requirements import Requirement

    text = "".join((run.ROOT / f"constraints{end}.txt").read_text() for end in ("", f"-{cuda}"))
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", text))
    project = tomllib.loads((run.ROOT / "pyproject.toml").read_text())["project"]
    for lines in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, lines):
            assert pins[requirement.name] in requirement.specifier
    assert "://" not in text
    assert pins["cuda-toolkit"].startswith(cuda.removeprefix("cu"))
