"""The table of which `cuda.` and library names a kernel can use.

Error messages and the table in docs/emulator.md are made from it. The names that run are
implemented in `python/`, and a test checks that the two agree.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

#: "refused": the real compiler refuses it too. "beyond": only the emulator lacks it.
Status = Literal["runs", "refused", "beyond"]


@dataclass(frozen=True)
class Feature:
    """One row of the table: names that share a status and an error message."""

    status: Status
    #: The prefix, such as "cuda.atomic", and its members, as glob patterns with spaces between.
    library: str
    members: str
    #: The error's cause, which follows the name, and its fix. Empty selects the default text.
    why: str = ""
    fix: str = ""

    @property
    def names(self) -> list[str]:
        return [f"{self.library}.{member}".lstrip(".") for member in self.members.split()]

    @property
    def advice(self) -> str:
        return f"{self.why}.\nFix: {self.fix}"


LOCKS = Feature(
    "beyond",
    "cuda",
    "threadfence* cg cg.* grid_group nanosleep",
    "The emulator runs threads in lock-step, so it can't run locks, or threads that wait for each "
    "other through memory",
    "use cuda.atomic.add and its relatives, cuda.syncthreads() within a block, or a second launch.",
)
_TRIGONOMETRY = "sin cos tan sinh cosh tanh"
_REDUCTIONS = "sum prod mean var std any all argmax argmin"
_NOT_COMPILED = "can't be used in a kernel"
_ALLOCATES = "would allocate memory, which a kernel can't do"
_SCRATCH_SPACE = "use cuda.local.array(size, dtype) for scratch space, or pass a device array."

#: The first row that matches a name applies.
FEATURES = (
    Feature(
        "runs",
        "cuda",
        "threadIdx blockIdx blockDim gridDim grid gridsize laneid warpsize lanemask_lt "
        "shared.array local.array const.array_like syncthreads syncthreads_count syncthreads_and "
        "syncthreads_or syncwarp shfl_sync shfl_up_sync shfl_down_sync shfl_xor_sync all_sync "
        "any_sync eq_sync ballot_sync selp fma cbrt popc clz ffs brev",
    ),
    Feature(
        "runs",
        "cuda.atomic",
        "add sub max min nanmax nanmin and_ or_ xor inc dec exch cas compare_and_swap",
    ),
    Feature(
        "runs",
        "cuda.fp16",
        "hadd hsub hmul hdiv hfma hneg habs hmax hmin heq hne hlt hle hgt hge hsin hcos htanh hexp "
        "hexp2 hexp10 hlog hlog2 hlog10 hsqrt hrsqrt hrcp hfloor hceil htrunc hrint",
    ),
    Feature(
        "runs",
        "cuda.random",
        "xoroshiro128p_uniform_float32 xoroshiro128p_uniform_float64 xoroshiro128p_normal_float32 "
        "xoroshiro128p_normal_float64 xoroshiro128p_next xoroshiro128p_jump "
        "init_xoroshiro128p_state uint64_to_unit_float32 uint64_to_unit_float64 rotl",
    ),
    Feature(
        "runs",
        "",
        "int float complex bool len min max sum abs pow round divmod ord print range zip enumerate",
    ),
    Feature(
        "runs",
        "math",
        f"{_TRIGONOMETRY} asin acos atan asinh acosh atanh atan2 exp exp2 expm1 log log2 log10 "
        "log1p sqrt pow hypot fabs floor ceil trunc fmod remainder modf frexp ldexp copysign "
        "nextafter erf erfc gamma lgamma isnan isinf isfinite degrees radians",
    ),
    Feature(
        "runs",
        "cmath",
        f"{_TRIGONOMETRY} asin acos atan asinh acosh atanh exp log log10 sqrt phase polar rect "
        "isnan isinf isfinite",
    ),
    Feature(
        "runs",
        "operator",
        "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor neg pos invert not_ lt le "
        "gt ge eq ne iadd isub imul ifloordiv imod ipow ilshift irshift iand ior ixor "
        "truth contains getitem setitem",
    ),
    Feature(
        "runs",
        "numpy",
        f"{_TRIGONOMETRY} arcsin arccos arctan arcsinh arccosh arctanh arctan2 log log2 log10 "
        "hypot degrees radians deg2rad rad2deg maximum minimum fmax fmin divide conjugate isnan "
        "greater greater_equal less less_equal equal not_equal logical_and logical_or logical_xor "
        "logical_not bitwise_and bitwise_or bitwise_xor invert left_shift right_shift "
        f"{_REDUCTIONS} ndindex finfo iinfo",
    ),
    Feature(
        "runs",
        "array",
        f"size shape ndim strides itemsize nbytes dtype T flat real imag {_REDUCTIONS} item fill "
        "reshape transpose view",
    ),
    Feature("runs", "number", "real imag conjugate item view bit_count"),
    LOCKS,
    Feature(
        "beyond",
        "cuda",
        "activemask match_* libdevice libdevice.* fp16.exp2 fp16.htanh_approx bfloat16 bf16 bf16.* "
        "fp8 fp8.* ldc* ldlu stc* stw* literal_unroll *x[1-4] *char[1-4] *short[1-4] *int[1-4] "
        "*long[1-4] float[1-4] double[1-4] random.TWO_PI_* random.xoroshiro128p_dtype",
    ),
    Feature("beyond", "", "isinstance hasattr type tuple slice iter next"),
    Feature("beyond", "operator", "is_ is_not itruediv"),
    Feature(
        "beyond",
        "numpy",
        "angle array_equal asarray atleast_* average broadcast_shapes count_nonzero dsplit vsplit "
        "dtype imag real iscomplexobj isrealobj isscalar nan_to_num nanmean nanprod nanstd nansum "
        "nanvar ndenumerate nditer searchsorted shape sinc size trace",
    ),
    Feature("beyond", "array", "ctypes"),
    Feature(
        "refused",
        "cuda",
        "to_device device_array device_array_like pinned_array synchronize stream event jit "
        "random.*",
        "works only on the host",
        "call it outside the kernel. Inside one, the barrier is cuda.syncthreads().",
    ),
    Feature(
        "refused",
        "numpy",
        "zeros ones empty full array arange linspace eye copy zeros_like ones_like empty_like "
        "full_like concatenate stack",
        _ALLOCATES,
        _SCRATCH_SPACE,
    ),
    Feature("refused", "array", "copy astype flatten cumsum cumprod", _ALLOCATES, _SCRATCH_SPACE),
    Feature(
        "refused", "array", "min max", _NOT_COMPILED, "write min(a) or max(a), for a 1D array."
    ),
    Feature("refused", "array", "ravel", _NOT_COMPILED, "write a.reshape(-1)."),
    Feature("refused", "array", "*", _NOT_COMPILED, "work on the elements, in a loop."),
    Feature(
        "refused",
        "",
        "random.* numpy.random.*",
        "draws from a generator that only the host has",
        "use cuda.random, or make the numbers on the host and pass them in an array.",
    ),
    Feature(
        "refused",
        "numba",
        "*prange",
        _NOT_COMPILED,
        "use range. The threads are the parallel part.",
    ),
    Feature("refused", "numba", "*literal_unroll *typeof", _NOT_COMPILED),
    Feature("beyond", "numba", "*"),
    Feature("refused", "", "*", _NOT_COMPILED),
)
RUNNING = tuple(name for row in FEATURES if row.status == "runs" for name in row.names)


@cache
def lookup(name: str) -> Feature | None:
    """Return the row that matches a name, or a member of a namespace such as "cuda.atomic".

    The catch-all last row does not apply to `cuda.` names: an unknown one, which may be a typo,
    gives None.
    """
    for row in FEATURES[: -1 if name.startswith("cuda.") else None]:
        for pattern in row.names:
            if fnmatchcase(name, pattern) or pattern.startswith(f"{name}."):
                return row
    return None
