"""Every fix, followed to the letter, mends its bug. The programs are in followed_fixes.toml."""

import textwrap
import tomllib
import warnings
from functools import cache
from pathlib import Path
from typing import get_args
from unittest import mock

import numpy as np
import pytest
import snippets

from firstkernel import errors
from firstkernel.emulator import cuda, fixes, unchecked, wording
from firstkernel.emulator.trace import FaultKind, OrderKind, WarningKind

CASES = tomllib.loads(Path(__file__).with_name("followed_fixes.toml").read_text(encoding="utf-8"))
HEAD = "@cuda.jit\ndef kernel(out, a):\n    t, i = cuda.threadIdx.x, cuda.grid(1)\n"
A = np.arange(1.0, 65)


def program(case, edits=()):
    host = case.get("host", f"kernel[{case.get('launch', '1, 64')}](out, a)")
    parts = [HEAD, case["kernel"], host]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert any(old in part for part in parts), old
        parts = [part.replace(old, new) for part in parts]
    return f"{parts[0]}{textwrap.indent(parts[1], '    ')}\n{parts[2]}\n"


def run(text):
    """Return `out` as the program leaves it, and the findings that were put into words."""
    names = {"cuda": cuda, "np": np, "unchecked": unchecked}
    names |= {"a": cuda.to_device(A), "out": cuda.to_device(np.zeros(64))}
    with (
        mock.patch.object(wording, "fix_for", wraps=fixes.fix_for) as worded,
        warnings.catch_warnings(action="ignore", category=errors.KernelWarning),
    ):
        try:
            snippets.load(text, cuda, names)
        except errors.CudaError:
            if not worded.called:
                raise
        cuda.synchronize()
    out = names["out"]
    out = out if isinstance(out, np.ndarray) else out.copy_to_host()
    return out, [call.args[0] for call in worded.call_args_list]


@cache
def finding_of(name):
    return run(program(CASES[name]))[1][0]


@pytest.mark.parametrize("name", CASES)
def test_the_bug_is_told_its_fix(name):
    finding = finding_of(name)
    assert [remedy.name for remedy in fixes.remedies_of(finding)] == CASES[name]["remedies"]
    assert fixes.fix_for(finding)[1:] in finding.message
    assert CASES[name].get("told", "") in finding.message


@pytest.mark.parametrize(
    ("name", "way"), [(name, way) for name in CASES for way in range(len(CASES[name]["after"]))]
)
def test_following_the_fix_makes_it_right_and_silent(name, way):
    out, findings = run(program(CASES[name], CASES[name]["after"][way]))
    assert [finding.message for finding in findings] == []
    assert out.tolist() == list(eval(CASES[name]["expected"], {"np": np, "a": A}))


def test_every_fix_and_every_kind_of_finding_has_a_case():
    assert {remedy for case in CASES.values() for remedy in case["remedies"]} == set(fixes.FIXES)
    kinds = {*get_args(FaultKind), *get_args(WarningKind), *get_args(OrderKind)}
    assert {finding_of(name).kind for name in CASES} == kinds
