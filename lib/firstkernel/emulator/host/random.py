"""The emulator's `numba.cuda.random`. As in Numba, its device functions also run on the host."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from firstkernel.emulator.host import arrays
from firstkernel.emulator.host.arrays import DeviceArray, DtypeError
from firstkernel.emulator.numbers import xoroshiro
from firstkernel.errors import LaunchError

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
TWO_PI_FLOAT32, TWO_PI_FLOAT64 = np.float32(2 * math.pi), np.float64(2 * math.pi)


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> DeviceArray:
    """Return a device array of `n` generators, whose sequences lie 2**64 draws apart."""
    states = arrays.allocate(n, xoroshiro128p_dtype)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states


def init_xoroshiro128p_states(
    states: DeviceArray, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> None:
    on_host = np.empty(states.shape, xoroshiro128p_dtype)
    init_xoroshiro128p_states_cpu(on_host, seed, subsequence_start)
    states.copy_to_device(on_host, stream=stream)


@np.errstate(all="ignore")
def init_xoroshiro128p_states_cpu(states: np.ndarray, seed: int, subsequence_start: int) -> None:
    if states.ndim != 1:
        raise DtypeError(
            f"random states lie in a 1D array, and this has the shape {states.shape}.\n"
            "Fix: make one for each thread of the launch, and work out a single index."
        )
    words = xoroshiro.spaced(int(_as_uint64(seed)), int(_as_uint64(subsequence_start)), len(states))
    states["s0"], states["s1"] = words.T


@np.errstate(all="ignore")
def init_xoroshiro128p_state(states: np.ndarray, index: int, seed: int) -> None:
    _require_host_states(states)[int(index)] = xoroshiro.seeded(_as_uint64(seed))


def rotl(x: int, k: int) -> int:
    return int(xoroshiro.rotated(_as_uint64(x), _as_uint64(k)))


def uint64_to_unit_float32(x: int) -> float:
    return float(xoroshiro.unit(np.float32, _as_uint64(x)))


def uint64_to_unit_float64(x: int) -> float:
    return float(xoroshiro.unit(np.float64, _as_uint64(x)))


def _host_function(name: str) -> Callable[[np.ndarray, int], Any]:
    """Return the host's version of the device function that advances `states[index]`."""

    def draw(states: np.ndarray, index: int) -> Any:
        with np.errstate(all="ignore"):
            state = tuple(_require_host_states(states)[int(index)])
            states[int(index)], value = xoroshiro.DRAWS[name][1](state)
        return value if value is None else value.item()

    draw.__name__ = draw.__qualname__ = name
    return draw


xoroshiro128p_next = _host_function("xoroshiro128p_next")
xoroshiro128p_jump = _host_function("xoroshiro128p_jump")
xoroshiro128p_uniform_float32 = _host_function("xoroshiro128p_uniform_float32")
xoroshiro128p_uniform_float64 = _host_function("xoroshiro128p_uniform_float64")
xoroshiro128p_normal_float32 = _host_function("xoroshiro128p_normal_float32")
xoroshiro128p_normal_float64 = _host_function("xoroshiro128p_normal_float64")


def _as_uint64(number: Any) -> np.uint64:
    if not isinstance(number, int | float | np.integer | np.floating):
        raise DtypeError(
            f"cuda.random takes an integer here, not {number!r}.\nFix: give one, as in seed=1."
        )
    return np.uint64(int(number) % 2**64)


def _require_host_states(states: Any) -> np.ndarray:
    if not isinstance(states, np.ndarray):
        raise LaunchError(
            "outside a kernel, cuda.random draws only from states in a NumPy array.\n"
            "Fix: call it in a kernel, or on states.copy_to_host()."
        )
    return states


def __getattr__(name: str) -> Any:
    if name != "xoroshiro128p_type":
        raise AttributeError(f"cuda.random has no {name}")
    try:
        return import_module("numba").from_dtype(xoroshiro128p_dtype)
    except ImportError:
        return xoroshiro128p_dtype
