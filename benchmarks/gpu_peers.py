"""Vector add in other languages and libraries, working on arrays that Numba allocated."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
import torch
import triton
import triton.language as tl

from firstkernel import ceil_div

CUDA_C = r"""
extern "C" __global__ void plain(float* out, const float* a, const float* b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}

extern "C" __global__ void wide(float* __restrict__ out, const float* __restrict__ a,
                                const float* __restrict__ b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (4 * i + 3 < n) {
        float4 x = reinterpret_cast<const float4*>(a)[i];
        float4 y = reinterpret_cast<const float4*>(b)[i];
        reinterpret_cast<float4*>(out)[i] = make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
    } else {
        for (int j = 4 * i; j < n; j++) out[j] = a[j] + b[j];
    }
}
"""
#: A peer's speed is its best over these, so that no peer loses by a poor choice of ours.
BLOCK_SIZES = (128, 256, 512, 1024)

Launch = Callable[[], object]


@triton.jit
def triton_add(out, a, b, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    tl.store(out + offsets, tl.load(a + offsets, mask) + tl.load(b + offsets, mask), mask)


def launches(d_out: Any, d_a: Any, d_b: Any, n: int) -> dict[str, list[Launch]]:
    """For each peer, the launches to choose from."""
    c_out, c_a, c_b = (cupy.asarray(x) for x in (d_out, d_a, d_b))
    t_out, t_a, t_b = (torch.as_tensor(x, device="cuda") for x in (c_out, c_a, c_b))
    module = cupy.RawModule(code=CUDA_C)

    def cuda_c(name: str, per_thread: int, threads: int) -> Launch:
        kernel, blocks = module.get_function(name), ceil_div(n, threads * per_thread)
        return lambda: kernel((blocks,), (threads,), (c_out, c_a, c_b, np.int32(n)))

    def in_triton(block: int, warps: int) -> Launch:
        grid = (ceil_div(n, block),)
        return lambda: triton_add[grid](t_out, t_a, t_b, n, BLOCK=block, num_warps=warps)

    return {
        "CUDA C++, plain": [cuda_c("plain", 1, threads) for threads in BLOCK_SIZES],
        "CUDA C++, float4": [cuda_c("wide", 4, threads) for threads in BLOCK_SIZES],
        "Triton": [in_triton(1024, 4), in_triton(1024, 8), in_triton(2048, 8), in_triton(4096, 8)],
        "PyTorch": [lambda: torch.add(t_a, t_b, out=t_out)],
        "CuPy": [lambda: cupy.add(c_a, c_b, out=c_out)],
    }
