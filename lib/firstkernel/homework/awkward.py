"""Awkward values for a teacher's `inputs`, made by biasing the generator that it is given.

Changing the finished arrays would break what they mean: sorted, normalized, valid as indices.
Here each draw stays within its distribution's range, and `inputs` goes on from there as usual.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

#: The kinds that a distribution could have drawn by chance, and so are tried by default.
POSSIBLE = ("low", "high", "ties", "zeros")
#: The kinds that leave its range, each with its factor.
SCALED = {"very low": 1e33, "very high": 1e33, "tiny": 1e-9}
KINDS = (*POSSIBLE, *SCALED)
#: The methods whose elements are drawn independently.
_DISTRIBUTIONS = {
    *("random", "uniform", "integers", "standard_normal", "normal", "lognormal"),
    *("exponential", "standard_exponential", "laplace", "gamma", "beta", "poisson", "binomial"),
}
#: The least of this many normal values is above the mean once in 4,096 times.
_DRAWS_PER_EXTREME = 12
#: A few hundred integers from a range this narrow have ties already.
_NARROW_RANGE = 10_000
#: Later draws are left alone, so that a loop that draws until its values are distinct ends.
_MAX_BIASED_DRAWS = 20


class AwkwardGenerator(np.random.Generator):
    """Each `jitter` above 0 moves ties and zeros slightly apart, to see if a result cares."""

    def __init__(self, seed: Sequence[int], kind: str, jitter: int = 0) -> None:
        super().__init__(np.random.PCG64(seed))
        self._kind, self._jitter, self._draws = kind, jitter, 0
        self._own = np.random.default_rng([*seed, 1])

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        return partial(self._biased, found) if name in _DISTRIBUTIONS else found

    def _biased(self, method: Callable[..., Any], *given: Any, **options: Any) -> Any:
        values = method(*given, **options)
        self._draws += 1
        # One number is usually a setting, such as a threshold or a count.
        if np.size(values) < 2 or "out" in options or self._draws > _MAX_BIASED_DRAWS:
            return values
        if self._kind.endswith(("low", "high")):
            extreme = np.minimum if self._kind.endswith("low") else np.maximum
            for _ in range(_DRAWS_PER_EXTREME - 1):
                values = extreme(values, method(*given, **options))
        if self._kind in SCALED and values.dtype.kind == "f":
            return values * SCALED[self._kind]
        # With an array as a parameter, each element has a range of its own.
        if any(isinstance(each, np.ndarray | list) for each in (*given, *options.values())):
            return values
        return self._repeated(values) if self._kind in ("ties", "zeros") else values

    def _repeated(self, values: np.ndarray) -> np.ndarray:
        lowest, highest = values.min(), values.max()
        if self._kind == "ties":
            if values.dtype.kind != "f" and int(highest) - int(lowest) < _NARROW_RANGE:
                return values
            values = self._own.choice(values.flat[: math.isqrt(values.size) + 1], values.shape)
        elif lowest < 0 < highest:
            values.flat[::3] = 0
        if not self._jitter:
            return values
        noise = np.random.default_rng([self._jitter, self._draws]).uniform(-1, 1, values.shape)
        if values.dtype.kind == "f":
            return (values + 1e-5 * float(np.abs(values).max()) * noise).astype(values.dtype)
        return (values - ((noise > 0) & (values > lowest)).astype(np.uint8)).astype(values.dtype)


def is_continuous(results: Sequence[np.ndarray], jittered: Sequence[np.ndarray]) -> bool:
    """Return True if breaking the ties hardly changes the results.

    If it does change them, as for an argmax, they depend on a rule that the task may not state.
    """
    for result, other in zip(results, jittered, strict=True):
        result, other = result.astype(complex), other.astype(complex)
        if result.shape != other.shape:
            return False
        scale = np.abs(result[np.isfinite(result)]).max(initial=0)
        if not np.allclose(result, other, 0, 1e-3 * scale):
            return False
    return True
