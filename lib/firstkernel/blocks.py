"""How many blocks a launch needs."""

from numbers import Integral


def ceil_div(n: int, d: int) -> int:
    """Return n / d rounded up: the number of blocks of d threads that covers n elements."""
    for value in (n, d):
        if not isinstance(value, Integral):
            raise TypeError(
                f"ceil_div takes integers, and {value!r} is a {type(value).__name__}.\n"
                "Fix: write 1_000_000 rather than 1e6, and divide with // rather than /."
            )
    if n < 0 or d < 1:
        raise ValueError(
            f"ceil_div({n}, {d}) has no answer.\n"
            "Fix: give the number of elements (0 or more), then the block size (1 or more)."
        )
    # Python's integers, because a NumPy int32 could overflow in the sum.
    return (int(n) + int(d) - 1) // int(d)
