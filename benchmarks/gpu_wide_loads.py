"""Vector add in Numba with 16-byte loads and stores: one step past chapter 6's last kernel.

Numba promises the compiler only an element's own alignment, which keeps a float32 load at 4 bytes.
Two intrinsics promise 16. The chapter leaves them out, since they are written in LLVM's terms.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cuda.extending import intrinsic

from firstkernel import ceil_div, cuda

THREADS = 256
ALIGNMENT = 16
FOUR_FLOATS = types.UniTuple(types.float32, 4)
VECTOR = ir.VectorType(ir.FloatType(), 4)
LANES = [ir.IntType(32)(lane) for lane in range(4)]


def _vector_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(start, [args[1]]), VECTOR.as_pointer())


@intrinsic
def load_four(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_vector_address(context, builder, signature, args), align=ALIGNMENT)
        values = [builder.extract_element(vector, lane) for lane in LANES]
        return context.make_tuple(builder, FOUR_FLOATS, values)

    return FOUR_FLOATS(array, types.int64), generate


@intrinsic
def store_four(typing: Any, array: Any, index: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = VECTOR(ir.Undefined)
        for place, lane in enumerate(LANES):
            vector = builder.insert_element(vector, builder.extract_value(args[2], place), lane)
        builder.store(vector, _vector_address(context, builder, signature, args), align=ALIGNMENT)

    return types.void(array, types.int64, FOUR_FLOATS), generate


@cuda.jit
def add_wide(out, a, b, n):
    i = np.uint32(4 * (cuda.blockIdx.x * THREADS + cuda.threadIdx.x))
    if i + 3 < n:
        x, y = load_four(a, i), load_four(b, i)
        store_four(out, i, (x[0] + y[0], x[1] + y[1], x[2] + y[2], x[3] + y[3]))
    else:
        for step in range(3):
            if i + step < n:
                out[i + step] = a[i + step] + b[i + step]


def launch(d_out: Any, d_a: Any, d_b: Any, n: int) -> Callable[[], object]:
    """The arrays must be contiguous float32 and 16-byte aligned, as new allocations are."""
    return partial(add_wide[ceil_div(n, 4 * THREADS), THREADS], d_out, d_a, d_b, n)
