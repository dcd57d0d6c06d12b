"""Types a name of a library, such as `cuda.laneid`, or says why a kernel can't have it."""

import ast
import difflib
from typing import Any

from firstkernel.emulator import features, form
from firstkernel.emulator.form import Expr
from firstkernel.emulator.numbers.rules import I32
from firstkernel.emulator.python.builders import scalar_constant, static
from firstkernel.emulator.python.numba_types import SCALAR_NAMES, TOP_LEVEL_NAMES
from firstkernel.emulator.python.overloads import FUNCTIONS
from firstkernel.emulator.python.scope import Scope
from firstkernel.emulator.python.types import Static
from firstkernel.limits import WARP_SIZE

#: The `cuda.` names that have the axes x, y and z, each with its special register.
DIMENSIONS: dict[str, Any] = {
    f"cuda.{name}": name for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")
}
#: The `cuda.` names that are numbers.
VALUES = {
    "cuda.laneid": form.SpecialRegister(I32, "laneid"),
    "cuda.warpsize": scalar_constant(I32, WARP_SIZE),
}
WHAT_A_KERNEL_HAS = "a kernel has numbers, tuples, arrays, and most of `math`."


def cuda_member(scope: Scope, node: ast.AST, name: str) -> Expr:
    """The value of a name such as "cuda.shared" or "cuda.laneid"."""
    member = name.removeprefix("cuda.")
    if name in VALUES:
        return VALUES[name]
    scalar = SCALAR_NAMES.get(member.removeprefix("types."))
    if scalar and (member in TOP_LEVEL_NAMES or member.startswith("types.")):
        return static(Static("scalar type", scalar))
    if member == "types":
        return static(Static("name", name))
    if (feature := features.lookup(name)) is None:
        known = [each for each in features.RUNNING if each.startswith("cuda.")]
        near = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
        fix = f"did you mean {near[0]}?" if near else "check its spelling."
        raise scope.refusal(node, f"a kernel has no {name}", fix)
    if feature.status != "runs":
        raise unavailable(scope, node, name)
    return static(Static("name", name))


def unavailable(scope: Scope, node: ast.AST, name: str) -> Exception:
    """The error for a name that does not run."""
    feature, last = features.lookup(name), name.rpartition(".")[2]
    twin = f"math.{last.replace('arc', 'a').replace('absolute', 'fabs').replace('power', 'pow')}"
    fix = (feature and feature.fix) or (
        f"use {twin} on single numbers." if twin in FUNCTIONS else ""
    )
    spelled = ast.unparse(node.func if isinstance(node, ast.Call) else node)
    if feature and feature.status == "refused":
        return scope.refusal(node, f"{spelled} {feature.why}", fix or WHAT_A_KERNEL_HAS)
    what = f"{name}. {feature.why}" if feature and feature.why else f"{name} in a kernel"
    return scope.unsupported(node, what, fix)
