"""`numba.cuda` as the emulator: by `firstkernel run`, `%load_ext firstkernel` and pytest's flag."""

import importlib
import os
import subprocess
import sys
import textwrap

import pytest

import firstkernel
from firstkernel import backend, emulator, errors
from firstkernel.backend import swap

needs_compiler = pytest.mark.skipif(not backend.has_compiler(), reason="needs numba-cuda")

SPELLINGS = """
import numba
import numba.cuda
import numba.cuda as aliased
import numpy as np
from numba import config, cuda, float32, int64, njit, prange, types, void
from numba.core.errors import NumbaPerformanceWarning
from numba.cuda import grid, jit
from numba.cuda.cudadrv.devicearray import DeviceNDArray
from numba.cuda.types import int32

config.CUDA_LOW_OCCUPANCY_WARNINGS = 0

@njit
def triple(x):
    return 3 * x

@numba.jit(nopython=True)
def total(a):
    result = 0
    for i in prange(a.size):
        result += a[i]
    return result

@cuda.jit(float32(float32, types.UniTuple(int64, 2)), device=True)
def shifted(x, by):
    return x + by[1]

@jit(void(float32[:, ::1], cuda.int32))
def fill(out, first):
    scratch = aliased.local.array(1, numba.types.float32)
    scratch[0] = float32(triple(grid(1)))
    out[0, int32(numba.cuda.grid(1))] = shifted(scratch[0], (0, first))

d_out = cuda.device_array((1, 3), np.float32)
fill[1, 3](d_out, 10)
assert isinstance(d_out, DeviceNDArray) and issubclass(NumbaPerformanceWarning, Warning)
assert d_out.copy_to_host().tolist() == [[10, 13, 16]]
assert total(np.arange(4)) == 6 and type(float32(2)) is np.float32
print(cuda.__name__)
"""


@pytest.fixture
def swapped():
    swap.install()
    yield
    swap.uninstall()


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder of these files, where Numba does not import."""
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden/numba.py").write_text("raise ImportError('no Numba here')")
    path = os.pathsep.join([str(tmp_path / "hidden"), *sys.path])

    def python(*command, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").parent.mkdir(exist_ok=True)
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        environment = os.environ | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(
            [sys.executable, *command],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )

    return python


def run_file(folder, text):
    (path := folder / "program.py").write_text(text)
    names = {"__name__": "program"}
    exec(compile(text, path, "exec"), names)
    return names


def test_every_spelling_is_the_emulator(swapped, tmp_path, capsys):
    run_file(tmp_path, SPELLINGS)
    assert capsys.readouterr().out == "firstkernel.emulator.cuda\n"
    assert firstkernel.cuda is emulator.cuda
    assert firstkernel.device_info().backend == "emulator"


def test_every_spelling_works_without_numba(python):
    done = python("-m", "firstkernel", "run", "program.py", program=SPELLINGS)
    assert (done.stdout, done.stderr) == ("firstkernel.emulator.cuda\n", "")


@pytest.mark.parametrize(
    "line", ["import numba.cuda.testing", "from numba.cuda import declare_device"]
)
def test_an_import_of_what_is_lacking_is_refused_by_name(swapped, line):
    with pytest.raises(errors.UnsupportedError, match=line.split()[-1][-7:]) as caught:
        exec(line)
    assert isinstance(caught.value, ImportError)


def test_a_star_import_brings_the_kernels_names_too(swapped):
    names = {}
    exec("from numba.cuda import *", names)
    assert {"jit", "to_device", "grid", "threadIdx", "float32", "vectorize"} <= set(names)
    assert "np" not in names


@needs_compiler
def test_the_real_one_is_there_until_asked_and_afterwards():
    real, chosen = backend.numba_cuda(), firstkernel.cuda
    assert importlib.import_module("numba.cuda") is real
    swap.install()
    try:
        assert importlib.import_module("numba").cuda is emulator.cuda
        assert backend.numba_cuda() is real
    finally:
        swap.uninstall()
    assert importlib.import_module("numba.cuda") is sys.modules["numba"].cuda is real
    assert firstkernel.cuda is chosen


@needs_compiler
def test_ptx_loads_the_real_compiler_after_the_swap(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"{SPELLINGS}\nfrom firstkernel import ptx\nprint(ptx(fill))")
    command = [sys.executable, "-m", "firstkernel", "run", script]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert "st.global" in subprocess.check_output(command, env=environment, text=True)


@needs_compiler
def test_the_extension_swaps_what_earlier_cells_imported(tmp_path):
    from IPython.core.interactiveshell import InteractiveShell

    backend.numba_cuda()
    shell = InteractiveShell(ipython_dir=str(tmp_path))
    shell.run_cell("from numba import cuda\nfrom numba.cuda import grid, to_device")
    shell.run_cell("@cuda.jit\ndef stray(a):\n    a[grid(1)] = 1")
    try:
        shell.run_cell("%load_ext firstkernel").raise_error()
        result = shell.run_cell("stray[1, 2](to_device([0]))")
    finally:
        swap.uninstall()
    assert isinstance(result.error_in_exec, errors.OutOfBoundsError)
    assert shell.user_ns["cuda"] is emulator.cuda


AS_PLAIN_PYTHON = {
    "arguments": """
        import atexit, sys, beside
        print(sys.argv, __name__, __file__, __spec__, sys.path[0])
        atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
        sys.exit(7)
    """,
    "an error": "def fail():\n    raise ValueError('no')\nfail()",
    "bad syntax": "def fail(:",
    "an interrupt": "raise KeyboardInterrupt",
}


@pytest.mark.parametrize("text", AS_PLAIN_PYTHON.values(), ids=AS_PLAIN_PYTHON)
def test_a_script_runs_as_under_plain_python(python, text):
    command = "sub/script.py", "--help", "--", "--profile", "two words"
    plain = python(*command, **{"sub/script": text, "sub/beside": ""})
    ours = python("-m", "firstkernel", "run", *command)
    assert plain.returncode
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        plain.returncode,
        plain.stdout,
        plain.stderr,
    )


@pytest.mark.parametrize(
    ("name", "words"), [("absent.py", "can't read"), (".", "can't read"), ("a.ipynb", "%load_ext")]
)
def test_what_is_no_script_is_refused(name, words, capsys):
    from firstkernel.cli import main

    assert main(["run", name]) == 2
    assert words in capsys.readouterr().err
    assert not swap.is_installed()


TESTS = """
    import numpy as np
    from conftest import fill

    def test_right():
        fill[1, 2](np.zeros(2))

    def test_stray():
        fill[1, 3](np.zeros(2))
"""
CONFTEST = "from numba import cuda\n@cuda.jit\ndef fill(a):\n    a[cuda.grid(1)] = 1"


def test_pytest_swaps_only_when_asked(python):
    command = "-m", "pytest", "-p", "firstkernel.backend.pytest_plugin", "test_it.py"
    assert "no Numba here" in python(*command, test_it=TESTS, conftest=CONFTEST).stderr
    shown = python(*command, "--firstkernel").stdout
    assert "1 failed, 1 passed" in shown
    assert "conftest.py:4: OutOfBoundsError" in shown


def test_profile_prints_each_kernels_report_at_the_end(python):
    script = f"{CONFTEST}\nfor _ in range(2):\n    fill[1, 32](cuda.device_array(32))\nexit('bye')"
    done = python("-m", "firstkernel", "run", "--profile", "script.py", script=script)
    assert (done.returncode, done.stderr) == (1, "bye\n")
    assert "Profile of fill: the sum of 2 launches" in done.stdout


def test_profile_gives_no_advice_on_the_emulators_own_kernels(python):
    script = "import numpy\nfrom numba import cuda\ncuda.reduce(lambda a, b: a + b)(numpy.ones(9))"
    done = python("-m", "firstkernel", "run", "--profile", "script.py", script=script)
    assert done.stdout.strip().startswith("cuda.reduce has no profile")


def test_python_keeps_its_own_import_function(python):
    script = f"{CONFTEST}\nprint(__import__)"
    done = python("-m", "firstkernel", "run", "script.py", script=script)
    assert done.stdout == "<built-in function __import__>\n"


def test_a_hidden_numba_is_stood_in_for_and_hidden_again(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with swap.installed():
        assert importlib.import_module("numba").cuda is emulator.cuda
        assert importlib.import_module("numba").__version__ == "0+firstkernel"
    assert sys.modules["numba"] is None
