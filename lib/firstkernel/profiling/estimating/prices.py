"""About how many machine instructions numba-cuda makes of each thing, read off its sm_90 code.

Numba computes every integer in 64 bits, which takes a card two instructions or more, and lets
every signed index count from the end. So integers are most of what a kernel's threads do.
"""

from typing import NamedTuple


class Price(NamedTuple):
    integer: float = 0
    float32: float = 0
    float64: float = 0
    #: Conversions, and the first steps of roots and the like, which a slow unit does.
    special: float = 0
    #: Loads, stores, jumps and moves.
    other: float = 0


FREE = Price()
THREAD = Price(other=5)
REGISTER = Price(integer=1, other=1)
GRID_INDEX = Price(integer=2, other=3)
BRANCH = Price(other=2)
SELECT, WIDE_SELECT = Price(integer=1), Price(integer=2)
ACCESS = Price(other=1)


class IndexPrices(NamedTuple):
    #: A negative index counts from the end: the test, and its use on one axis of one array.
    sign: Price
    wrap: Price
    #: Multiplying by a row's length, and adding to the array's start.
    row: Price
    pointer: Price


INDEX = IndexPrices(Price(2), Price(4, other=0.5), Price(4), Price(2, other=0.5))
#: A shared or local array has a constant shape, and addresses of 32 bits.
DECLARED_INDEX = IndexPrices(FREE, Price(2), Price(1), Price(1))

#: An iteration of a `for`, and its variable if that is used.
RANGE_ITERATION, ARRAY_ITERATION, POSITION = Price(5, other=0.5), Price(1, other=0.5), Price(2)
#: With constant bounds, a unit that serves the whole warp does the counting.
FIXED_ITERATION = Price(other=9)
#: Working out the number of iterations, which takes a division unless the step is a constant.
RANGE_START, STRIDING_START = Price(integer=22, other=6), Price(integer=60, special=3, other=16)

# The rest is by the name of a primitive, or "compare", or "fma".

#: These become a modifier of the next instruction, or only choose registers.
MODIFIERS = {"negate", "invert", "conjugate", "real", "imag", "complex"}
_EXTREMES = ("min", "max", "fmin", "fmax", "minimum", "maximum")
_LOGICAL = ("logical_and", "logical_or", "logical_xor", "logical_not")

INTEGER = {
    **dict.fromkeys(("+", "-", "<<", ">>", "|", "^", "&", "compare", "abs"), Price(integer=2)),
    **dict.fromkeys(("popc", "clz", "ffs", "brev", "rotl", *_LOGICAL), Price(integer=2)),
    **dict.fromkeys(_EXTREMES, Price(integer=4)),
    **dict.fromkeys(("//", "%", "in_range", "unravel"), Price(integer=26, special=3, other=5)),
    "xoroshiro_seed": Price(integer=20),
    "*": Price(integer=3.5),
    "**": Price(integer=12),
}
BY_A_CONSTANT = {
    **{"*": Price(integer=1.5), "&": Price(integer=1)},
    **dict.fromkeys(("//", "%"), Price(integer=16)),
}
BY_A_POWER_OF_TWO = {**BY_A_CONSTANT, "//": Price(integer=3), "%": Price(integer=1.5)}

#: What one instruction does to a float.
PLAIN = {
    *("+", "-", "*", "fma", "compare", "ordered_not_equal", "abs", "fabs", "copysign"),
    *("isnan", "isinf", "isfinite", "degrees", "radians", "unit_float32", "unit_float64"),
    *_EXTREMES,
    *_LOGICAL,
}
#: The functions of the math library, at the price of a typical one unless they have their own.
_LIBRARY = (
    "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh atan2 hypot rect erf erfc gamma "
    "lgamma exp10 expm1 log log2 log10 log1p cbrt rsqrt reciprocal fmod remainder % // nextafter "
    "ldexp modf frexp"
)
_TRIGONOMETRY, _ROUNDING = ("sin", "cos", "tan"), ("floor", "ceil", "trunc", "round", "rint")
FLOAT32 = {
    **dict.fromkeys(_LIBRARY.split(), Price(integer=6, float32=22, special=2, other=5)),
    "/": Price(integer=2, float32=6, special=1, other=4),
    "sqrt": Price(integer=2, float32=4, special=1, other=4),
    **dict.fromkeys(("exp", "exp2"), Price(integer=1, float32=6, special=1, other=1)),
    **dict.fromkeys(("log", "log2", "log10"), Price(integer=6, float32=16, other=3)),
    **dict.fromkeys(_TRIGONOMETRY, Price(integer=7, float32=14, special=1, other=8)),
    **dict.fromkeys(("tanh", "erf"), Price(integer=4, float32=14, special=1.5, other=3)),
    **dict.fromkeys(("**", "pow", "%", "//"), Price(integer=15, float32=45, special=3, other=10)),
    **dict.fromkeys(_ROUNDING, Price(special=1)),
}
FLOAT64 = {
    **dict.fromkeys(_LIBRARY.split(), Price(integer=10, float64=28, special=2, other=25)),
    **dict.fromkeys(("/", "sqrt"), Price(integer=3, float64=8, special=1, other=6)),
    **dict.fromkeys(("exp", "exp2"), Price(integer=4, float64=15, other=20)),
    **dict.fromkeys(("**", "pow"), Price(integer=40, float64=90, special=3, other=60)),
    **dict.fromkeys(_ROUNDING, Price(special=1)),
}
RANDOM = Price(integer=18, float64=2, special=2)
RANDOM_NORMAL = Price(integer=50, float32=40, float64=4, special=6, other=15)
#: The real operations in a complex one.
COMPLEX = {"+": 2, "-": 2, "complex_multiply": 4, "compare": 2, "abs": 30}
#: In a division, and in any function of complex numbers.
COMPLEX_FUNCTION = 40
