"""The xoroshiro128+ generator of Blackman and Vigna, with the seeding and the draws of Numba's.

A state is two uint64 values, which may each be a scalar or an array.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

import numpy as np

from firstkernel.emulator.numbers.arithmetic import Value, fused_multiply_add, select
from firstkernel.emulator.numbers.rules import F32, F64, I32, U64, Scalar

State = tuple[Value, Value]

_JUMP_POLYNOMIAL = 0xD86B048B86AA9922_BEAC0467EBA5FACB


def seeded(seed: Value) -> State:
    """One step of SplitMix64 fills both halves."""
    word = seed + U64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word = (word ^ word >> shift) * U64(factor)
    return (word ^ word >> 31,) * 2


def rotated(word: Value, bits: Value) -> Value:
    return word << bits | word >> 64 - bits


def step(state: State) -> tuple[State, Value]:
    """The next state, and 64 random bits."""
    low, high = state
    mixed = low ^ high
    return (rotated(low, 55) ^ mixed ^ mixed << 14, rotated(mixed, 36)), low + high


def unit(scalar: Scalar, word: Value) -> Value:
    """Random bits as a float in [0, 1). As a float32, it may round up to 1."""
    return scalar(F64(word >> 11) * 2.0**-53)


def uniform(scalar: Scalar, state: State) -> tuple[State, Value]:
    state, word = step(state)
    return state, unit(scalar, word)


def normal(scalar: Scalar, state: State) -> tuple[State, Value]:
    """Box and Muller's transform. Numba feeds it float32 draws, whatever the result's type."""
    state, first = uniform(F32, state)
    state, second = uniform(F32, state)
    radius = np.sqrt(-2 * scalar(_log(first)))
    return state, radius * _cos(scalar(second) * scalar(2 * math.pi))


# A GPU's log and cos are not correctly rounded. To give its very digits, these two use the
# constants that its compiled code has, for just the arguments that a draw can give.
_LOG = (-0.13018857, 0.1408461, -0.12148628, 0.1398061, -0.16684236, 0.200123, -0.24999669)
_LOG_SERIES = (*_LOG, 0.33333182, -0.5)
_HALF_PI = {
    F32: (1.5707963, 7.5497894e-08, 5.390303e-15),
    F64: (1.5707963267948966, 6.123233995736757e-17, 8.478427660368898e-32),
}
_SINE_SERIES = {
    F32: (-0.00019574659, 0.008332703, -0.16666663),
    F64: (
        *(1.5903078570611027e-10, -2.5050911383645487e-08, 2.755731498463003e-06),
        *(-0.0001984126983447703, 0.008333333333329349, -0.16666666666666663),
    ),
}
_COSINE_SERIES = {
    F32: (2.427958e-05, -0.001388786, 0.041666728, -0.49999997, 1),
    F64: (
        *(-1.1367817304626284e-11, 2.08758833785978e-09, -2.7557315542999557e-07),
        *(2.4801587293618683e-05, -0.0013888888888880667, 0.04166666666666664, -0.5, 1),
    ),
}


def _polynomial(coefficients: Sequence[float], x: Value) -> Value:
    return reduce(lambda total, c: fused_multiply_add(total, x, c), map(x.dtype.type, coefficients))


def _log(x: Value) -> Value:
    exponent = x.view(I32) - F32(2 / 3).view(I32) >> 23
    near_zero = np.ldexp(x, -exponent) - 1
    curve = _polynomial(_LOG_SERIES, near_zero) * near_zero
    of_rest = fused_multiply_add(curve, near_zero, near_zero)
    whole = fused_multiply_add(F32(exponent), F32(math.log(2)), of_rest)
    return select(x == 0, F32(-np.inf), whole)


def _cos(x: Value) -> Value:
    scalar = x.dtype.type
    quarters = np.rint(x * scalar(2 / math.pi))
    for part in _HALF_PI[scalar]:
        x = fused_multiply_add(quarters, scalar(-part), x)
    square = x * x
    series = _polynomial(_SINE_SERIES[scalar], square)
    factors = (series, square * x) if scalar is F32 else (series * square, x)
    sine, cosine = fused_multiply_add(*factors, x), _polynomial(_COSINE_SERIES[scalar], square)
    turn = I32(quarters) + 1
    value = select(turn & 1, cosine, sine)
    return select(turn & 2, 0 - value, value)


def jump(state: State) -> tuple[State, None]:
    """The state 2**64 steps on."""
    words = _apply(_jump_table(0), np.stack(np.broadcast_arrays(*state), -1))
    return (words[..., 0][()], words[..., 1][()]), None


def spaced(seed: int, first: int, count: int) -> np.ndarray:
    """States that lie a jump apart, a row each, from `first` jumps after the seed's."""
    states = np.empty((max(count, 1), 2), U64)
    states[0] = seeded(U64(seed))
    for power in range(first.bit_length()):
        if first >> power & 1:
            states[0] = _apply(_jump_table(power), states[0])
    for power in range((len(states) - 1).bit_length()):
        later = states[1 << power : 2 << power]
        later[:] = _apply(_jump_table(power), states[: len(later)])
    return states[:count]


@cache
def _jump_table(power: int) -> np.ndarray:
    """For 2**power jumps, which are linear over bits: what each value of each byte turns into."""
    images = np.packbits(np.eye(128, dtype=bool), axis=1, bitorder="little").view(U64)
    if power:
        images = _apply(_jump_table(power - 1), _apply(_jump_table(power - 1), images))
    else:
        state, images = tuple(images.T), np.zeros_like(images)
        for bit in range(128):
            if _JUMP_POLYNOMIAL >> bit & 1:
                images ^= np.stack(state, -1)
            state, _ = step(state)
    table = np.zeros((16, 256, 2), U64)
    for bit in range(8):
        table[:, 1 << bit : 2 << bit] = table[:, : 1 << bit] ^ images[bit::8, None]
    return table


def _apply(table: np.ndarray, states: np.ndarray) -> np.ndarray:
    octets = states.view(np.uint8)
    return reduce(np.bitwise_xor, (table[n].take(octets[..., n], axis=0) for n in range(16)))


#: The two 64-bit words of a state's record.
STATE_FIELDS = ("s0", "s1")
#: What advances one state: the type of its result, and the function.
DRAWS: dict[str, tuple[Scalar, Callable[[State], tuple[State, Value]]]] = {
    "xoroshiro128p_next": (U64, step),
    "xoroshiro128p_jump": (None, jump),
    "xoroshiro128p_uniform_float32": (F32, partial(uniform, F32)),
    "xoroshiro128p_uniform_float64": (F64, partial(uniform, F64)),
    "xoroshiro128p_normal_float32": (F32, partial(normal, F32)),
    "xoroshiro128p_normal_float64": (F64, partial(normal, F64)),
}
