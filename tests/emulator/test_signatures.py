"""Signatures that are given as strings."""

import numpy as np
import pytest

from firstkernel import errors
from firstkernel.emulator.python.signatures import DeclaredArray, parse


@pytest.mark.parametrize(
    ("text", "parameters"),
    [
        ("void(f4[:, ::1], intp)", (DeclaredArray(np.float32, 2, "C"), np.int64)),
        ("(float64[::1, :],)", (DeclaredArray(np.float64, 2, "F"),)),
        ("Array(int32, 1, 'A')", (DeclaredArray(np.int32, 1, "A"),)),
        (" void(UniTuple(int32, 2)) ", ((np.int32, np.int32),)),
    ],
)
def test_its_parameters_are_read(text, parameters):
    assert parse(text).parameters == parameters


def test_an_unknown_type_is_named():
    with pytest.raises(errors.UnsupportedError, match="does not know the type float23 "):
        parse("void(float23[:])")


@pytest.mark.parametrize("text", ["", "void(float32[:]", "void(float32[3])"])
def test_other_text_is_refused(text):
    with pytest.raises(errors.CompileError, match="neither a function nor a signature"):
        parse(text)
