"""A sample must count a launch's work as if all of it ran, or say that it can't."""

import math
import tracemalloc

import numpy as np
import pytest

from firstkernel import cuda, errors, estimate
from firstkernel.emulator.sampling import sampler

F = np.float32
ONE = F(1)


def additions(kernel, grid, block, *arguments):
    """The kernels here mark their work with float32 additions, and do no other arithmetic."""
    found = estimate(kernel)[grid, block](*arguments)
    return found.operations_a_second * found.seconds


def out(size=32):
    return np.zeros(size, F)


@pytest.fixture
def small_budgets(monkeypatch):
    monkeypatch.setattr(sampler, "FULL_RUN_WORK", 12_000)
    monkeypatch.setattr(sampler, "MOST_WORK", 40_000)
    monkeypatch.setattr(sampler, "FORECAST_BUDGET", 40_000_000)


@cuda.jit
def bounded_loops(out, ends, kind, n):
    i, total = 0, F(0)
    if kind == 0:
        while i * i < n * n:
            total += ONE
            i += 1
    elif kind == 1:
        while True:
            i = 2 + i
            if i // 2 > n or i % 2 == 1:
                break
            total += ONE
    elif kind == 2:
        i = n
        while i > ends[cuda.threadIdx.x] and n > 0:
            total += ONE
            i -= 1
    elif kind == 3:  # a loop for the remainder follows
        while i + 4 <= n:
            total += ONE + total + total + total
            i += 4
        while i < n:
            total += ONE
            i += 1
    elif kind == 4:
        for j in range(1 << 50):
            i = j + 1
            if i > n:
                return
            total += ONE
    else:
        small = np.int32(0)
        while small != n:
            small = np.int32(small + 1)
            total += ONE
    out[cuda.threadIdx.x] = total


@pytest.mark.parametrize("kind", range(6))
def test_a_loop_that_counts_its_way_to_an_end_is_counted_in_full(kind):
    n = 500_003 if kind in (1, 5) else 1_000_000_003
    found = additions(bounded_loops, 1, 32, out(), np.zeros(32, int), kind, n)
    assert found == pytest.approx(32 * n, rel=0.01)


@cuda.jit
def some_rounds(out, kind, n):
    total, twice = F(0), 0
    for t in range(n):
        twice += 2
        if kind == 0:
            works = t >= n // 4
        elif kind == 1:
            works = 10 * twice > 18 * n
        elif kind == 2:
            works = t < n // 100
        elif kind == 3:
            works = n // 2 <= t < 3 * n // 4
        else:
            works = t % 2 == 1
        if works:
            out[cuda.threadIdx.x] = total = total + ONE


@pytest.mark.parametrize(("kind", "share"), [(0, 0.75), (1, 0.1), (2, 0.01), (3, 0.25), (4, 0.5)])
def test_work_in_only_some_rounds_is_found_wherever_they_lie(kind, share):
    assert additions(some_rounds, 1, 32, out(), kind, 10**6) == pytest.approx(32e6 * share, rel=0.3)


@cuda.jit(device=True)
def place_of(table, key, out):
    for j, item in enumerate(table):
        if item == key:
            return j
        out[cuda.grid(1)] += ONE
    return -1


@cuda.jit
def search(out, table, keys):
    out[cuda.grid(1)] = place_of(table, keys[cuda.grid(1)], out)


@pytest.mark.parametrize(("low", "high"), [(0, 7000), (0, 400_000), (-9, -1), (90_000, 90_001)])
def test_a_search_is_charged_as_far_as_it_goes(low, high):
    table, keys = np.arange(400_000), np.random.default_rng(0).integers(low, high, 256)
    expected = np.where(keys < 0, table.size, keys).sum()
    assert additions(search, 2, 128, out(256), table, keys) == pytest.approx(expected, rel=0.2)


def test_a_search_too_long_to_follow_gets_a_range_or_is_refused(small_budgets):
    launch, keys = estimate(search)[1, 32], np.arange(-32, 0)
    found = launch(out(), np.arange(400_000), keys)
    low, high = found.range
    whole = found.seconds * 400_000 * 32 / (found.operations_a_second * found.seconds)
    assert low < found.seconds < whole <= high * 1.01
    assert "between" in str(found).split("\n")[0] and "within a factor" not in str(found)
    refusal = r"how many rounds.*at most 20,000,000.*\n.*for j, item in enumerate"
    with pytest.raises(errors.UnsupportedError, match=refusal):
        launch(out(), np.zeros(20_000_000, np.int8), keys)


@cuda.jit
def until_back_at_the_start(out, most):
    state, total = 1, F(0)
    for _ in range(most):
        state = (state * 5 + 1) % 16_384
        if state == 1:
            break
        total += ONE
    out[0] = total


def test_a_loop_that_its_own_results_end_is_run_to_that_end():
    assert additions(until_back_at_the_start, 1, 1, out(), 10**9) == pytest.approx(16_383)


@cuda.jit
def count_then_repeat(out, a):
    count, total = 0, F(0)
    for j in range(a.size):
        count += a[j]
    for _ in range(count):
        total += ONE
    out[0] = total


def test_a_length_that_a_long_loop_works_out_is_right_or_refused(small_budgets):
    assert additions(count_then_repeat, 1, 1, out(), np.ones(4000, np.int8)) == pytest.approx(4000)
    with pytest.raises(errors.UnsupportedError, match=r"the loop on line.*\n.*range\(count\)"):
        estimate(count_then_repeat)[1, 1](out(), np.ones(100_000, np.int8))


@cuda.jit
def one_name_twice(out, n):
    k, total = 1, F(0)
    for _ in range(n):
        k = k * 3 % 7
        total += ONE
    out[k] = total
    k = 64
    while k > 0:
        k //= 2


def test_a_name_that_is_used_again_ties_no_loops_together():
    assert additions(one_name_twice, 1, 1, out(), 10**9) == pytest.approx(10**9)


@cuda.jit
def in_place_if_positive(a, n):
    x = a[cuda.grid(1)]
    if x > 0:
        for _ in range(n):
            x *= x
    a[cuda.grid(1)] = x


def test_a_result_that_is_stored_after_a_test_has_no_part_in_it():
    found = estimate(in_place_if_positive)[4, 32](np.linspace(0, 1, 128), 10**7)
    assert "within a factor" in found.error


@cuda.jit
def late_by_state(out, n):
    state, total = 1, F(0)
    for _ in range(n):
        state = max(state + 1, 0)
        if state > 1500:
            out[0] = total = total + ONE


def test_a_branch_on_a_loops_results_is_followed_or_doubted(small_budgets):
    followed = estimate(late_by_state)[1, 1](out(), 1600)
    assert followed.operations_a_second * followed.seconds == pytest.approx(101)
    assert "within a factor" in followed.error
    doubted = estimate(late_by_state)[1, 1](out(), 10**6)
    assert "cut short" in doubted.error and "within a factor" not in doubted.error


@cuda.jit
def never_ends(a):
    while a[0] < 1:
        a[1] += 1


def test_a_loop_with_no_end_in_sight_is_refused(small_budgets):
    a = out(2)
    with pytest.raises(errors.UnsupportedError, match=r"how many rounds.*\n.*while a\[0\] < 1"):
        estimate(never_ends)[1, 1](a)
    assert not a.any()


@cuda.jit
def rare_inner_loop(out, n):
    total = F(0)
    for t in range(n):
        if t == n - 777:
            for _ in range(10**6):
                total += ONE
    out[0] = total


def test_a_long_loop_in_one_round_of_another_is_not_missed():
    assert additions(rare_inner_loop, 1, 1, out(), 10_000) == pytest.approx(10**6)
    assert additions(rare_inner_loop, 1, 1, out(), 10**6) == pytest.approx(10**6)
    assert "may go another way" in estimate(rare_inner_loop)[1, 1](out(), 10**9).error


@cuda.jit
def periodic(out, n, period):
    total = F(0)
    for t in range(n):
        if (t + 1) % period == 0:
            for _ in range(period):
                total += ONE
        if t >= n // 2:
            total += ONE
    out[0] = total


@pytest.mark.parametrize("period", [2, 1000, 100_000])
def test_work_that_comes_now_and_then_is_counted(period):
    assert additions(periodic, 64, 256, out(), 10**6, period) == pytest.approx(2**14 * 1.5e6, 0.05)


@cuda.jit
def search_with_a_flag(out, table, key):
    j, found, total = np.uint32(table.size), False, F(0)
    while j > 0 and not found:
        j -= np.uint32(1)
        if table[j] == key:
            found = True
        total += ONE
    out[0] = total


@pytest.mark.parametrize(("key", "rounds"), [(700_000, 300_000), (-1, 10**6)])
def test_a_loop_that_a_flag_ends_is_forecast_too(key, rounds):
    # Numba compares an unsigned with a signed number in float64, which is a second operation.
    found = additions(search_with_a_flag, 1, 1, out(), np.arange(10**6), key)
    assert found == pytest.approx(2 * rounds, rel=0.01)


@cuda.jit
def over_a_tuple(out, n):
    total = F(0)
    for share in (1, 2, 3, 4, 5, 6, 7, 8):
        if share == n:
            break
        for _ in range(100_000):
            total += ONE
    out[0] = total


@cuda.jit
def until_a_marked_row(out, rows):
    j, total = 0, F(0)
    while True:
        row = rows[j]
        if row[1]:
            break
        total += ONE
        j += 1
    out[0] = total


def test_looking_past_the_end_of_a_tuple_or_a_matrix_is_no_fault():
    rows = np.arange(20_000).reshape(-1, 2) == 19_999
    assert additions(until_a_marked_row, 1, 2, out(), rows) == pytest.approx(2 * 9999)
    assert additions(over_a_tuple, 1, 2, out(), 7) == pytest.approx(2 * 6e5)


@cuda.jit
def rows_striding(out, lengths):
    for row in range(cuda.grid(1), lengths.size, cuda.gridsize(1)):
        total = F(0)
        for _ in range(lengths[row]):
            total += ONE
        out[0] = total


@pytest.mark.parametrize("blocks", [32, 528, 2000])
def test_one_long_row_is_found_within_a_grid_stride_loop(blocks):
    lengths = np.full(500_000, 2)
    lengths[333_333] = 10**7
    assert additions(rows_striding, blocks, 256, out(), lengths) == pytest.approx(1.1e7, rel=0.05)


@cuda.jit(device=True)
def work_if(wanted, out, rounds):
    if not wanted:
        return
    total = F(0)
    for _ in range(rounds):
        total += ONE
    out[0] = total


@cuda.jit
def some_threads(out, marks, kind, n):
    x, y = cuda.grid(2)
    if kind == 0:
        wanted = x < n and y < n
    elif kind == 1:
        wanted = x == cuda.gridsize(1) - 1
    elif kind == 2:
        wanted = x == y
    elif kind == 3:
        wanted = x % 100_000 == 77
    else:
        wanted = marks[x]
    work_if(wanted, out, 1000)


MARKS = np.isin(np.arange(2**20), [12_345, 700_001, 700_002])


@pytest.mark.parametrize(
    ("grid", "block", "kind", "n", "threads"),
    [
        (2**20, 256, 0, 2**20, 2**20),
        (2**24, 256, 0, 2**24, 2**24),
        (2**20, 256, 0, 1000, 1000),
        ((4096, 4096), (16, 16), 0, 4096, 4096**2),
        (4096, 256, 1, 0, 1),
        ((256, 256), (16, 16), 2, 0, 4096),
        (4096, 256, 3, 0, 11),
        (4096, 256, 4, 0, 3),
    ],
)
def test_the_few_blocks_that_work_are_found(grid, block, kind, n, threads):
    found = additions(some_threads, grid, block, out(), MARKS, kind, n)
    assert found == pytest.approx(1000 * threads, rel=0.35)


@pytest.mark.parametrize("count", [1, 3000])
def test_rare_work_is_found_among_millions_of_threads(count):
    marks = np.zeros(2**23, bool)
    marks[np.random.default_rng(0).choice(marks.size, count, replace=False)] = True
    found = additions(some_threads, 2**15, 256, out(), marks, 4, 0)
    assert found == pytest.approx(1000 * count, rel=0.35)


@cuda.jit
def last_to_arrive_works(out, arrived):
    work_if(cuda.atomic.add(arrived, 0, 1) == cuda.gridsize(1) - 1, out, 10**6)


def test_a_loop_that_no_sampled_thread_can_reach_is_a_doubt():
    found = estimate(last_to_arrive_works)[4096, 32](out(), np.zeros(32, np.int32))
    assert "kept every sampled thread from a loop" in found.error
    assert "within a factor" in estimate(some_threads)[2**15, 256](out(), MARKS, 0, 0).error


@cuda.jit
def iterate_if_inside(a):
    i = cuda.grid(1)
    if i < a.size:
        x = a[i]
        for _ in range(5000):
            x = math.cos(x)
        a[i] = x


@pytest.mark.parametrize("n", [300, 20_000, 2**20])
def test_idle_blocks_never_make_a_launch_faster(n):
    fitting, wasteful = (estimate(iterate_if_inside)[g, 256](out(n)) for g in (-(-n // 256), n))
    assert 0.95 * fitting.seconds <= wasteful.seconds < 1.3 * fitting.seconds


@cuda.jit
def count_down(out, starts):
    left, total = starts[cuda.blockIdx.x], F(0)
    while left > 1:
        left = left * 99 // 100
        total += ONE
    out[cuda.grid(1)] = total


def test_blocks_that_differ_in_ways_that_only_running_shows_give_a_range():
    starts = np.where(np.random.default_rng(1).random(4096) < 0.2, 10**9, 2)
    found = estimate(count_down)[4096, 1024](out(2**22), starts)
    even = estimate(count_down)[4096, 1024](out(2**22), np.arange(4096) + 10**9)
    assert even.range is None and found.range[0] < 0.2 * even.seconds < found.range[1]
    assert "blocks differ" in found.error


@cuda.jit
def on_one_line(a):
    i = cuda.grid(1)
    for k in range(a.shape[0]): a[k, i] += a[0, i]  # noqa: E701  # fmt: skip
    while i < 10**7: i += 999; a[0, 0] = i  # noqa: E701, E702  # fmt: skip


@cuda.jit
def on_several_lines(a):
    i = cuda.grid(1)
    for k in range(a.shape[0]):
        a[k, i] += a[0, i]
    while i < 10**7:
        i += 999
        a[0, 0] = i


def test_line_breaks_change_no_estimate():
    a = np.zeros((20_000, 4096), F)
    one, several = (estimate(each)[16, 256](a) for each in (on_one_line, on_several_lines))
    assert one.terms == pytest.approx(several.terms)


@cuda.jit
def fill_by_slice(a, lengths):
    a[cuda.grid(1), : lengths[cuda.grid(1)]] = 1


@cuda.jit
def fill_by_loop(a, lengths):
    for k in range(lengths[cuda.grid(1)]):
        a[cuda.grid(1), k] = 1


@pytest.mark.parametrize("lengths", [np.full(256, 65_536), np.arange(256) * 256])
def test_filling_a_slice_costs_what_its_loop_does_and_little_memory(lengths):
    a = np.zeros((256, 65_536), F)
    tracemalloc.start()
    sliced = estimate(fill_by_slice)[1, 256](a, lengths)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert sliced.seconds == pytest.approx(estimate(fill_by_loop)[1, 256](a, lengths).seconds, 0.2)


@cuda.jit
def row_sums(out, a):
    out[cuda.grid(1)] = a[cuda.grid(1)].sum()


def test_a_rows_sum_is_counted_in_full():
    assert additions(row_sums, 1, 64, out(64), np.zeros((64, 2**18), F)) == pytest.approx(2**24)
