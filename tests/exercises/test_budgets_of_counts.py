"""A "make it cheaper" answer must be right first, and then within its budget."""

import numpy as np
import pytest

from firstkernel.emulator import cuda
from firstkernel.judging.inputs import Size
from firstkernel.judging.kernels import KernelSpec
from firstkernel.judging.result import Mistake


def copying(side=32, **options):
    return Size((side, side), grid=side, block=side, **options)


def check_kernel(kernel, sizes):
    spec = KernelSpec(sizes=sizes, inputs=lambda size: {"a": size.array(0)}, reference=lambda a: a)
    return spec.check_sizes(kernel, sizes)


@cuda.jit
def along_rows(out, a):
    out[cuda.blockIdx.x, cuda.threadIdx.x] = a[cuda.blockIdx.x, cuda.threadIdx.x]


@cuda.jit
def down_columns(out, a):
    row, column = cuda.threadIdx.x, cuda.blockIdx.x
    if row < 32:
        out[row, column] = a[row, column]


@cuda.jit
def through_one_bank(out, a):
    tile = cuda.shared.array(0, np.float32)
    t = cuda.threadIdx.x
    tile[32 * t] = a[cuda.blockIdx.x, t]
    out[cuda.blockIdx.x, t] = tile[32 * t]


def test_the_budget_itself_is_allowed_and_one_less_is_not():
    assert check_kernel(along_rows, [copying(budget={"sectors": 256})])
    with pytest.raises(Mistake, match="sectors is 256, and the budget is 255"):
        check_kernel(along_rows, [copying(budget={"sectors": 255})])


def test_a_failure_shows_the_costly_line_and_draws_it():
    with pytest.raises(Mistake, match="sectors is 2,048") as caught:
        check_kernel(down_columns, [copying(budget={"sectors": 256})])
    assert "out[row, column] = a[row, column]" in str(caught.value)
    assert caught.value.draw().png.startswith(b"\x89PNG")


def test_bank_conflicts_in_dynamic_shared_memory():
    with pytest.raises(Mistake, match="bank conflicts is 1,984"):
        check_kernel(through_one_bank, [copying(shared_bytes=4096, budget={"bank_conflicts": 0})])


def test_a_wrong_value_in_a_later_case_comes_before_the_cost():
    with pytest.raises(Mistake, match=r"No thread writes out\[32, 0\]"):
        check_kernel(down_columns, [copying(budget={"sectors": 256}), copying(33)])


def test_a_launch_too_large_to_record_gets_the_true_reason():
    @cuda.jit
    def adds_in_the_middle(out, a):
        row, column = cuda.blockIdx.x, cuda.threadIdx.x
        out[row, column] = a[row, column] + (out[row, column] if row == 100 else 0)

    with pytest.raises(Mistake, match=r"uses the old value of out\[100, 0\]"):
        check_kernel(adds_in_the_middle, [copying(200)])


def test_an_unknown_count_is_the_judges_mistake():
    with pytest.raises(ValueError, match="no count named 'sector'.*\nFix: try sectors"):
        check_kernel(along_rows, [copying(budget={"sector": 1})])
