"""Chapter 13's and 14's own code at its edges, and their figures."""

import numpy as np
import pytest

from benchmarks.gpu_common import chapter_cells, run_cell
from firstkernel import cuda
from firstkernel.course.ch13.figures import draw_moves, draw_three_steps
from firstkernel.course.ch14.figures import draw_order, draw_timeline
from firstkernel.measurements import Measurement, load


def run_cells(number, ids):
    names = {"__name__": "chapter"}
    for name, source in chapter_cells(number).items():
        if name in ids.split():
            run_cell(f"{number}-{name}", source, names)
    return names


@pytest.fixture(scope="module")
def scans():
    return run_cells(
        13,
        "kernel-loop kernel-plan kernel-warp-scan kernel-rows kernel-scan-rows kernel-ticket "
        "kernel-board kernel-block-sums kernel-scan-once kernel-plan-once "
        "compact-kernels compact radix-count radix-pass",
    )


@pytest.fixture(scope="module")
def streams():
    return run_cells(14, "cool one-go pieces impatient")


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("n", [1, 31, 33, 1023, 1024, 1025, 33 * 1024 + 1])
def test_the_scan_by_rows_is_right_at_every_edge(scans, n, dtype):
    a = np.random.default_rng(n).integers(-9, 10, n).astype(dtype)
    d_a = cuda.to_device(a)
    scans["scan_in_place"](d_a)
    np.testing.assert_array_equal(d_a.copy_to_host(), np.cumsum(a))


@pytest.mark.parametrize("n", [1, 1025, 8191, 8192, 8193, 256 * 8192, 257 * 8192 + 1])
def test_the_scan_in_one_pass_is_right_at_the_edges_of_tiles_and_groups(scans, n):
    a = np.random.default_rng(n).integers(-9, 10, n).astype(np.float32)
    d_out = cuda.device_array_like(a)
    scans["run"](scans["in_one_pass"](d_out, cuda.to_device(a)))
    np.testing.assert_array_equal(d_out.copy_to_host(), np.cumsum(a))


@pytest.mark.parametrize("value", [0.0, -1.0, np.inf, np.nan])
def test_any_total_shows_on_the_board_and_a_plan_runs_twice(scans, value):
    d_a = cuda.to_device(np.ones(3 * 8192, np.float32))
    d_out = cuda.device_array_like(d_a)
    plan = scans["in_one_pass"](d_out, d_a)
    scans["run"](plan)
    a = np.full(d_a.size, value, np.float32)
    d_a.copy_to_device(a)
    scans["run"](plan)
    np.testing.assert_array_equal(d_out.copy_to_host(), np.cumsum(a))


@pytest.mark.parametrize("limit", [-1.0, 0.5, 2.0])
def test_compaction_keeps_all_some_or_none(scans, limit):
    a = np.random.default_rng(0).random(1031, dtype=np.float32)
    np.testing.assert_array_equal(scans["keep_above"](a, limit), a[a > limit])


@pytest.mark.parametrize("n", [1, 5, 1025])
def test_a_radix_pass_is_stable(scans, n):
    keys = np.random.default_rng(n).integers(0, 1000, n, dtype=np.int32)
    moved = scans["radix_pass"](cuda.to_device(keys), 10).copy_to_host()
    np.testing.assert_array_equal(moved, keys[np.argsort(keys // 10 % 10, kind="stable")])


@pytest.mark.parametrize("pieces", [1, 2, 8, 16])
def test_k_pieces_take_k_plus_two_turns_of_three_k(streams, pieces):
    picture = draw_order(lambda: streams["in_pieces"](*streams["tea"](4096), pieces))
    assert f": {(pieces + 2) / (3 * pieces):.2f} of the time" in picture.description
    assert "missing" not in picture.description


def test_the_sketch_tells_of_results_that_nobody_waits_for(streams):
    picture = draw_order(lambda: streams["impatient"](*streams["tea"](64)))
    assert "on their way to the host" in picture.description
    assert picture.png


def test_a_timeline_names_its_rows():
    times = Measurement("t", {"go starts": {1: 0.0}, "go ends": {1: 0.002}}, "s", "a card", False)
    assert draw_timeline(times).description == "A timeline of 1 job, in rows for go."
    assert draw_timeline(times).png


def many_copies():
    for _ in range(401):
        cuda.to_device(np.zeros(1))


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda: draw_three_steps(range(21), 4), "1 to 20"),
        (lambda: draw_three_steps([1, 2], 0), "1 or more"),
        (lambda: draw_moves(a=[1, 2]), "two arrays"),
        (lambda: draw_moves(a=[1, 2], b=[1, 1]), "other keys"),
        (lambda: draw_order(None), "needs a function"),
        (lambda: draw_order(lambda: None), "no launch"),
        (lambda: draw_order(many_copies), "fewer pieces"),
        (lambda: draw_timeline({}), "a start and an end"),
        (lambda: draw_timeline(load()["time_sizes"]), "a start and an end"),
    ],
)
def test_a_figure_refuses_what_it_cannot_draw(draw, words):
    with pytest.raises((TypeError, ValueError), match=words):
        draw()
