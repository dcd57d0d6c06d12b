"""Types a call, or says why the thing called is not available in a kernel."""

import ast
import difflib

from firstkernel.emulator.language import kinds
from firstkernel.emulator.language.builtins import BUILTINS, DIMENSIONS, cast
from firstkernel.emulator.language.intrinsics import INTRINSICS, VALUES
from firstkernel.emulator.language.kinds import Expr, Static, describe
from firstkernel.emulator.language.operators import apply
from firstkernel.emulator.language.scope import Scope
from firstkernel.emulator.language.signatures import SCALAR_NAMES
from firstkernel.emulator.numbers.operations import FUNCTIONS
from firstkernel.emulator.numbers.rules import FLOATS, INTEGERS
from firstkernel.emulator.runtime.findings import LOCKS_REFUSED

_BUILDERS = BUILTINS | INTRINSICS
_KEYWORDS = {
    "cuda.grid": ("ndim",),
    "cuda.gridsize": ("ndim",),
    "cuda.shared.array": ("shape", "dtype", "alignment"),
    "cuda.local.array": ("shape", "dtype", "alignment"),
}
CUDA_NAMES = sorted(
    name for name in (*INTRINSICS, *FUNCTIONS, *VALUES, *DIMENSIONS) if name.startswith("cuda.")
)
#: The beginnings of the `cuda.` names that only a real GPU has.
GPU_ONLY = (
    *("threadfence", "cg", "grid_group", "nanosleep", "activemask", "match_", "libdevice"),
    *("random", "fp16", "bf", "ld", "stc", "stw", "literal_unroll", "float", "int", "uint"),
)
_HOST_ONLY = (
    *("to_device", "device_array", "device_array_like", "synchronize", "pinned_array", "stream"),
    *("event", "jit"),
)
_ALLOCATORS = (
    *("zeros", "ones", "empty", "full", "array", "arange", "linspace", "eye", "copy"),
    *("zeros_like", "ones_like", "empty_like", "full_like", "concatenate", "stack"),
)
_NOT_COMPILED = (
    *("list", "dict", "set", "sorted", "reversed", "input", "open", "format", "repr", "str"),
    *("numpy.sqrt", "numpy.exp", "numpy.absolute", "numpy.floor", "numpy.ceil", "numpy.power"),
)


def call(
    scope: Scope, node: ast.Call, callee: Expr, given: list[Expr], keywords: dict[str, Expr]
) -> Expr:
    kind = callee.type
    if not isinstance(kind, Static) or kind.kind not in ("function", "name", "scalar type"):
        cause = f"{ast.unparse(node.func)} is {describe(kind)}, which can't be called"
        fix = "leave the parentheses off, or use [...] to index an array."
        raise scope.refusal(node, cause, fix)
    if kind.kind == "function":
        return scope.program.call(scope, node, kind.value, given, keywords)
    for name in _KEYWORDS.get(kind.value, ())[len(given) :]:
        if name not in keywords:
            break
        given.append(keywords.pop(name))
    if keywords:
        if str(kind.value).endswith("_sync"):
            raise scope.unsupported(node, f"keywords for {kind.value}", "give them by position.")
        cause = f"{ast.unparse(node.func)} takes no keyword {next(iter(keywords))} in a kernel"
        raise scope.refusal(node, cause, "give the arguments by position, or leave it out.")
    if kind.kind == "scalar type":
        if isinstance(node.func, ast.Attribute) and node.func.attr == "dtype":
            raise scope.refusal(node, "a dtype can't be called", "write .dtype.type(value).")
        return cast(kind.value, scope, node, given)
    if kind.value.startswith("numpy."):
        given = _as_floats(scope, node, kind.value, given)
    if kind.value in FUNCTIONS:
        return apply(scope, node, kind.value, FUNCTIONS[kind.value], given)
    return _BUILDERS[kind.value](scope, node, given)


def _as_floats(scope: Scope, node: ast.Call, name: str, given: list[Expr]) -> list[Expr]:
    """Beside a float, NumPy's functions take an integer as that kind of float."""
    floats = [each.type for each in given if each.type in FLOATS]
    if not floats or any(each.type not in FLOATS + INTEGERS for each in given):
        what = f"{name} of anything but single floats"
        raise scope.unsupported(node, what, "use `math`, min or max on one element at a time.")
    return [kinds.convert(each, floats[0]) if each.type in INTEGERS else each for each in given]


def check_available(scope: Scope, node: ast.Call, callee: Expr) -> None:
    """Refuse a function by name, before its arguments can be refused for lesser reasons."""
    if not isinstance(callee.type, Static) or callee.type.kind != "name":
        return
    name = callee.type.value
    if name in FUNCTIONS or name in _BUILDERS:
        return
    library, _, last = name.rpartition(".")
    if library == "numpy" and last in _ALLOCATORS:
        raise scope.refusal(
            node,
            f"{ast.unparse(node.func)} would allocate memory, which a kernel can't do",
            "use cuda.local.array(size, dtype) for scratch space, or pass a device array.",
        )
    twin = f"math.{last.replace('arc', 'a').replace('absolute', 'fabs').replace('power', 'pow')}"
    fix = f"use {twin} on single numbers." if twin in FUNCTIONS else ""
    if name in _NOT_COMPILED or library in ("time", "math") or name.startswith("cuda"):
        fix = fix or "a kernel has numbers, tuples, arrays, and most of `math`."
        raise scope.refusal(node, f"{name} can't be called in a kernel", fix)
    if "random" in library:
        fix = "make the random numbers on the host, and pass them in an array."
    if last in ("finfo", "iinfo"):
        fix = "name the value outside the kernel, as in LARGEST = np.finfo(np.float32).max."
    raise scope.unsupported(node, f"{name} in a kernel", fix)


def cuda_member(scope: Scope, node: ast.AST, name: str) -> Expr:
    """The value of a name such as "cuda.shared" or "cuda.laneid"."""
    member = name.removeprefix("cuda.")
    if name in VALUES:
        return VALUES[name]
    if member in SCALAR_NAMES:
        return kinds.static(Static("scalar type", SCALAR_NAMES[member]))
    if any(known == name or known.startswith(f"{name}.") for known in CUDA_NAMES):
        return kinds.static(Static("name", name))
    if member.startswith(("threadfence", "cg", "grid_group", "nanosleep")):
        cause, _, fix = LOCKS_REFUSED.partition("\nFix: ")
        raise scope.unsupported(node, f"{name}. {cause[:-1]}", fix)
    if member.startswith(GPU_ONLY):
        raise scope.unsupported(node, name)
    if member in _HOST_ONLY:
        fix = "call it outside the kernel. Inside one, the barrier is cuda.syncthreads()."
        raise scope.refusal(node, f"{name} works only on the host", fix)
    near = difflib.get_close_matches(name, CUDA_NAMES, n=1, cutoff=0.7)
    fix = f"did you mean {near[0]}?" if near else "check its spelling."
    raise scope.refusal(node, f"a kernel has no {name}", fix)
