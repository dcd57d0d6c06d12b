"""`cuda.reduce`. It combines values in the order that Numba's does, since floats show it."""

from functools import cached_property
from typing import Any

from firstkernel.emulator.host import arrays, mapped
from firstkernel.emulator.host.kernel import Kernel
from firstkernel.emulator.host.streams import queue_of
from firstkernel.emulator.host.ufunc_base import NoVersionError, as_array, upload
from firstkernel.emulator.language.outer import DeviceOnly
from firstkernel.emulator.tracebacks import trim_launch_traceback
from firstkernel.limits import WARP_SIZE as WARP

BLOCK, MOST_BLOCKS = 128, 64
grid: Any = DeviceOnly("cuda.grid")
_jit: Any = Kernel


class Reduce:
    def __init__(self, functor: Any) -> None:
        self._functor = getattr(functor, "py_func", functor)

    @trim_launch_traceback
    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0
    ) -> Any:
        if getattr(arr, "ndim", 0) != 1:
            raise NoVersionError("cuda.reduce takes a 1D array.\nFix: flatten it with .ravel().")
        init, values = arr.dtype.type(init), as_array(arr)[:size]
        if not values.size:
            return init
        mapped.refuse_in_a_stream(queue_of(stream), values)
        values, (gather, combine) = upload(values, stream), self._kernels
        whole = values.size - values.size % BLOCK
        striding = min(whole, BLOCK * MOST_BLOCKS)
        cells = arrays.allocate(striding + values.size - whole, values.dtype)
        gather.forall(cells.size, stream=stream)(cells, values, striding, whole)
        combine[1, -(-cells.size // BLOCK), stream](cells, init, True)
        if cells.size > BLOCK:
            combine[1, 1, stream](cells[::BLOCK], init, False)
        if res is None:
            return cells[0]
        as_array(res)[:1].copy_to_device(cells[:1], stream)
        return None

    @cached_property
    def _kernels(self) -> tuple[Kernel, Kernel]:
        function = _jit(self._functor, device=True)

        def reduce_columns(cells: Any, values: Any, striding: int, whole: int) -> None:
            i = grid(1)
            if i < striding:
                value = values[i]
                for further in range(i + striding, whole, striding):
                    value = function(value, values[further])
                cells[i] = value
            elif i < cells.size:
                cells[i] = values[whole + i - striding]

        def into_first(cells: Any, by_halves: bool) -> None:
            if by_halves:
                half = cells.size // 2
                while half:
                    for i in range(half):
                        cells[i] = function(cells[i], cells[i + half])
                    half //= 2
            else:
                for i in range(1, cells.size):
                    cells[0] = function(cells[0], cells[i])

        fold = _jit(into_first, device=True)

        def reduce_blocks(cells: Any, init: Any, with_init: bool) -> None:
            number = grid(1)
            block = cells[number * BLOCK : (number + 1) * BLOCK]
            for start in range(0, block.size, WARP):
                fold(block[start : start + WARP], block.size == BLOCK or start + WARP < block.size)
            fold(block[::WARP], block.size == BLOCK)
            if with_init and number == 0:
                block[0] = function(block[0], init)

        return _jit(reduce_columns), _jit(reduce_blocks)
