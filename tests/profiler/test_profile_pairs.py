"""Following each fix to the letter gives a right kernel, which is not given that fix again."""

import numpy as np
import pytest

from benchmarks.advice_pairs import PAIRS
from firstkernel import profile
from firstkernel.profiling.advice.fixes import FIXES


def remedies_for(run, expected):
    out = np.zeros(expected.shape, expected.dtype)
    reports = [profile(kernel)[config](out, *run.inputs) for kernel, config in run.launches]
    advice = [item for report in reports for item in report.advice]
    np.testing.assert_allclose(out, expected, rtol=1e-6)
    return [item.remedy for item in advice]


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_a_fix_is_advised_before_it_is_made_and_not_after(pair):
    expected, before, after = pair.make(pair.small)
    assert remedies_for(before, expected)[0] == pair.remedy
    assert pair.remedy not in remedies_for(after, expected)


@pytest.mark.parametrize(
    "pair", [pair for pair in PAIRS if "1,024" in pair.name], ids=lambda pair: pair.name
)
def test_one_fix_settles_a_block_of_idle_threads(pair):
    expected, _, after = pair.make(pair.small)
    assert remedies_for(after, expected) == []


def test_every_fix_has_a_pair():
    assert {pair.remedy for pair in PAIRS} == set(FIXES)
