"""Each test runs on either back end. On a GPU, the emulator's words are the reference."""

import os
import subprocess
import sys

import numpy as np
import pytest

from firstkernel import cuda, cuda_check, device_output, emulator, errors


@cuda.jit
def fill(out):
    i = cuda.grid(1)
    if i < len(out):
        out[i] = 1


@cuda.jit
def greet():
    print("hello from", cuda.blockIdx.x, cuda.threadIdx.x)


@cuda.jit
def returns_a_value(out):
    return out[0]


@cuda.jit
def formats(out):
    print(f"value {out[0]}")


@cuda.jit("void(float32[:], int64)")
def declared(out, n):
    out[0] = n


MISTAKES = {
    "big block": (lambda k, a: k[1, 2048](a), fill, "limit of 1,024 threads"),
    "deep block": (lambda k, a: k[1, (1, 1, 65)](a), fill, "along z is over the limit of 64"),
    "tall grid": (lambda k, a: k[(1, 65536), 1](a), fill, "along y is over the limit of 65,535"),
    "huge grid": (lambda k, a: k[2**40, 1](a), fill, "along x is over the limit"),
    "no blocks": (lambda k, a: k[0, 32](a), fill, "at least 1"),
    "negative": (lambda k, a: k[1, -32](a), fill, "at least 1"),
    "float": (lambda k, a: k[10 / 4, 32](a), fill, "must be an integer"),
    "four axes": (lambda k, a: k[(1, 1, 1, 1), 32](a), fill, "4 dimensions"),
    "no brackets": (lambda k, a: k(a), fill, r"\["),
    "one number": (lambda k, a: k[32](a), fill, r"\["),
    "dynamic shared": (lambda k, a: k[1, 1, 0, 50_000](a), fill, "50,000 bytes of shared"),
    "too few arguments": (lambda k, a: k[1, 1](), fill, "argument"),
    "too few for a signature": (lambda k, a: k[1, 1](), declared, "argument"),
    "float for an integer": (lambda k, a: k[1, 1](a, 1.5), declared, "wants an integer"),
    "no stream": (lambda k, a: k[1, 1, 3](a), fill, "stream"),
    "list": (lambda k, a: k[1, 1]([1.0, 2.0]), fill, "list"),
    "strided host array": (lambda k, a: k[1, 1](np.ones(8)[::2]), fill, "contiguous"),
    "return": (lambda k, a: k[1, 1](a), returns_a_value, "return"),
    "return in forall": (lambda k, a: k.forall(4)(a), returns_a_value, "return"),
    "f-string": (lambda k, a: k[1, 1](a), formats, "f-string"),
}


def assert_worded_alike(error, reference):
    assert type(error) is type(reference)
    assert str(error).splitlines()[0] == str(reference).splitlines()[0]
    assert "Fix" in str(error)


@pytest.mark.parametrize("name", MISTAKES)
@pytest.mark.filterwarnings("ignore:.*Host array used")
def test_a_refused_launch_is_explained_alike_on_both_back_ends(name):
    launch, kernel, words = MISTAKES[name]
    with pytest.raises(errors.CudaError, match=words) as caught, cuda_check():
        launch(kernel, cuda.to_device(np.ones(4, np.float32)))
    with pytest.raises(errors.CudaError) as reference:
        launch(emulator.as_kernel(kernel), emulator.cuda.to_device(np.ones(4, np.float32)))
    assert_worded_alike(caught.value, reference.value)


TRANSFERS = {
    "strided": lambda cuda: cuda.to_device(np.ones(8)[::2]),
    "too big": lambda cuda: cuda.device_array(10**13, np.float32),
}


@pytest.mark.parametrize("name", TRANSFERS)
def test_a_refused_transfer_is_explained_alike_on_both_back_ends(name):
    with pytest.raises(errors.CudaError) as caught, cuda_check():
        TRANSFERS[name](cuda)
    with pytest.raises(errors.CudaError) as reference:
        TRANSFERS[name](emulator.cuda)
    assert_worded_alike(caught.value, reference.value)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: cuda.to_device(np.ones(8)).copy_to_host(np.ones(9)), "incompatible shape"),
        (lambda: cuda.device_array(8, np.float32).copy_to_device(np.ones(8)), "incompatible dtype"),
        (lambda: cuda.device_array(1e3), "shape"),
        (lambda: cuda.device_array(-1), "(shape|negative)"),
    ],
)
def test_an_array_that_does_not_fit(mistake, words):
    with pytest.raises(errors.TransferError, match=f"{words}.*\nFix"), cuda_check():
        mistake()


def test_out_of_memory_says_how_much_and_leaves_the_device_usable():
    with pytest.raises(errors.OutOfMemoryError) as caught, cuda_check():
        cuda.device_array((10**6, 10**6), np.float32)
    assert str(caught.value).startswith("the device has no room for 4,000,000,000,000 bytes (3.6")
    d_out = cuda.device_array(2)
    with cuda_check():
        fill[1, 2](d_out)
    assert d_out.copy_to_host().tolist() == [1, 1]


def test_the_callers_line_is_given_once():
    with pytest.raises(errors.LaunchError) as caught, cuda_check(), cuda_check():
        line = sys._getframe().f_lineno + 1
        greet[1, 2048]()
    assert str(caught.value).endswith(f"\nAt line {line} of test_cuda_check.py: greet[1, 2048]()")
    assert str(caught.value).count("At line") == 1


@pytest.mark.parametrize("error", [KeyError("CUDA_ERROR_ILLEGAL_ADDRESS"), KeyboardInterrupt()])
def test_pythons_own_errors_pass_through(error):
    with pytest.raises(type(error)) as caught, cuda_check(), device_output():
        raise error
    assert caught.value is error


@pytest.mark.gpu
def test_numbas_typing_error_follows_the_explanation():
    with pytest.raises(errors.CompileError) as caught, cuda_check():
        returns_a_value[1, 1](cuda.device_array(1))
    assert "Numba's own error was TypingError" in caught.value.__notes__[0]


@pytest.mark.gpu
def test_a_kernels_own_block_limit_and_a_list_in_the_brackets():
    bounded = cuda.jit(launch_bounds=64)(fill.py_func)
    with pytest.raises(errors.LaunchError, match="own limit of 64"), cuda_check():
        bounded[1, 128](cuda.device_array(1))
    with pytest.raises(errors.LaunchError, match="not lists"), cuda_check():
        fill[[1, 1], 1](cuda.device_array(1))


POISON = """
import numpy as np
from firstkernel import CudaError, cuda, cuda_check, unchecked

@cuda.jit
def stray(out):
    out[2**40] = 1

d_out = cuda.to_device(np.ones(4))
for step in (lambda: stray[1, 1](d_out), lambda: cuda.to_device(np.ones(4))):
    try:
        with unchecked(), cuda_check():
            step()
    except CudaError as error:
        print(type(error).__name__, repr(str(error)))
"""


def test_an_illegal_address_says_to_restart(tmp_path):
    program = tmp_path / "poison.py"
    program.write_text(POISON)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(
        [sys.executable, program], env=environment, capture_output=True, text=True
    )
    reports = result.stdout.splitlines()
    assert len(reports) == (1 if cuda is emulator.cuda else 2), result.stderr
    for report in reports:
        assert report.startswith("IllegalAddressError")
        assert errors.ILLEGAL_ADDRESS in report
        assert "restart" in report.lower()


GREETINGS = sorted(f"hello from {block} {thread}" for block in range(2) for thread in range(4))


@pytest.mark.filterwarnings("error")
def test_device_output_brings_prints_to_sys_stdout(capsys):
    with cuda_check(), device_output():
        print("before")
        greet[2, 4]()
        cuda.synchronize()
        print("après")
    first, *greetings, last = capsys.readouterr().out.splitlines()
    assert (first, sorted(greetings), last) == ("before", GREETINGS, "après")


def test_device_output_nests_and_survives_an_error(capsys):
    with pytest.raises(ZeroDivisionError), device_output(), device_output():
        greet[2, 4]()
        print(1 / 0)
    assert sorted(capsys.readouterr().out.splitlines()) == GREETINGS
