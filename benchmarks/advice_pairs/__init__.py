"""For each fix that `profile` advises, a kernel before and after following it to the letter.

tests/profiler/test_profile_pairs.py runs them at a small size, and gpu_advice.py times them.
"""

from . import atomics, memory, threads  # noqa: F401
from .pair import PAIRS, Pair, Run

__all__ = ["PAIRS", "Pair", "Run"]
