"""`measure` in a notebook with no GPU, once the reader has edited something."""

import math

import nbformat
import pytest

from firstkernel.measurements import load
from firstkernel.notebook import history, store
from firstkernel.pictures import plot_bars, plot_curves
from tools import recordings

CHAPTER = [
    "T = 1024",
    "def speed():\n    return T * 4",
    "def time_it():\n    return {'big': speed(), 'few': 1}\nrates = measure(time_it, unit='GB/s')",
    "def time_all():\n    return {'add': {32: 1, 64: speed()}}\ncurves = measure(time_all)",
]
T, SPEED, RATES, CURVES = CHAPTER


@pytest.fixture(autouse=True)
def record(run, tmp_path):
    """Record CHAPTER as the record command would, and return a function that records another."""

    def record(*chapter):
        history.cells.clear()
        run(*chapter, gpu=True, record=True)
        cells = [nbformat.v4.new_code_cell(cell) for cell in chapter]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "chapter.ipynb")
        recordings.add_basis(tmp_path / "chapter.ipynb", tmp_path)

    record(*CHAPTER)
    return record


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ("T = 32", "`T` comes from a new or edited cell."),
        (SPEED.replace("4", "2"), "`speed` comes from"),
        (SPEED.replace(":", ""), "`speed` comes from"),
        (SPEED.replace("def", "df"), "`speed` comes from"),
        ("from math import sqrt as speed", "The cell that sets `speed` has not been run."),
    ],
)
def test_an_edit_withholds_the_figures_and_says_why_until_it_is_undone(run, edit, why):
    output = run(edit, RATES)
    assert store.WITHHELD in output and why in output
    assert not any(character.isdigit() for character in output)
    assert "4,096 GB/s" in run(T, SPEED, RATES)


def test_an_edit_to_the_function_itself_withholds_them(run):
    assert "`time_it` comes from" in run(RATES.replace("speed()", "no_such_kernel()"))


def test_they_are_withheld_while_a_cell_above_has_not_run(run):
    history.cells.clear()
    assert "The cell that sets `T` has not been run." in run(SPEED, RATES)


@pytest.mark.parametrize(
    "cells",
    [
        ["T = 1024  # threads in a block\n\n# a note of mine", RATES],
        ["print(T", "T.bit_length()", "speed()", "mine = T // 2", RATES],
        ["print(measure(time_it, unit='GB/s'))"],
    ],
)
def test_what_changes_nothing_withholds_nothing(run, cells):
    assert "4,096 GB/s" in run(*cells)


def test_arithmetic_on_withheld_figures_runs_and_gives_no_number(run):
    run("T = 32", RATES, CURVES)
    rates, curve = run.names["rates"], run.names["curves"]["add"]
    assert list(rates) == ["big", "few"] and math.isnan(rates["a label of my own"])
    shown = [
        f"{rates['big'] / rates['few']:.1f}",
        f"{round(1e6 * rates['big']):,d}",
        f"{1 / curve[64]}",
        str(max(curve, key=curve.get)),
        str(sum(rates.values())),
    ]
    assert set(shown) == {"(not measured)"}
    assert "has no figures" in repr(rates) and "Test Card" not in repr(rates)


def test_a_plot_of_withheld_figures_is_a_notice(run):
    run("T = 32", RATES, CURVES)
    for picture in (plot_bars(run.names["rates"]), plot_curves(run.names["curves"])):
        assert "Nothing to plot" in picture.description
        assert picture.png.startswith(b"\x89PNG") and not picture._draw().axes


@pytest.mark.parametrize(("first", "panels"), [(T, 2), ("T = 32", 1)])
def test_on_a_card_the_recording_is_plotted_only_beside_its_own_code(run, first, panels):
    run(first, RATES, gpu=True, card="My Card")
    assert len(plot_bars(run.names["rates"])._draw().axes) == panels


def test_an_older_notebook_gets_the_figures_of_its_own_code(run, record):
    record("T = 2", SPEED, RATES)
    assert " 8.0 GB/s" in run("T = 2", RATES)
    assert "4,096 GB/s" in run(T, RATES)
    assert store.WITHHELD in run("T = 3", RATES)


def test_load_gives_the_figures_that_were_recorded_last(record, tmp_path):
    for size in (2, 3, 1024, 2, 2):
        record(f"T = {size}", SPEED, RATES)
        assert load()["time_it"]["big"] == 4 * size
    assert len(list(tmp_path.glob("time_it.*"))) == 3


def test_recording_the_same_code_again_keeps_the_cells_of_an_older_notebook(run, record):
    record(T, SPEED, RATES, "T = 512")
    record(T, SPEED, RATES, "T = 256")
    assert "4,096 GB/s" in run("T = 512", RATES) and "4,096 GB/s" in run("T = 256", RATES)
    assert store.WITHHELD in run("T = 128", RATES)


def test_figures_fetched_for_one_recorded_code_are_not_passed_off_as_anothers(run, record):
    record("T = 2", SPEED, RATES)
    run(T, RATES, "T = 2")
    assert math.isnan(run.names["rates"]["big"])


def test_a_program_gets_the_recording_and_is_told_whose_it_is(run, capsys):
    run(T)
    history.cells.clear()
    assert run.names["measure"](run.names["time_it"], unit="GB/s")["big"] == 4096
    assert "the course's own function of that name" in capsys.readouterr().out


def test_an_edit_also_withholds_the_figures_that_were_fetched_before_it(run):
    run(RATES, CURVES, "mine = 1")
    rates, curves = run.names["rates"], run.names["curves"]
    assert rates["big"] == curves["add"][64] == 4096
    run(SPEED.replace("4", "2"))
    assert math.isnan(rates["big"]) and math.isnan(curves["add"][64])
    assert "`speed` comes from a new or edited cell" in repr(rates)
    for picture in (plot_bars(rates), plot_curves(curves)):
        assert "Nothing to plot" in picture.description
    run(SPEED)
    assert rates["big"] == 4096 and "a bar for each" in plot_bars(rates).description


@pytest.mark.parametrize(("first", "then"), [(T, "T = 32"), ("T = 32", T), ("T = 32", "T = 64")])
def test_a_cards_own_figures_stay_after_an_edit_and_say_so(run, first, then):
    run(first, RATES, "mine = 1", SPEED, gpu=True, card="My Card")
    rates, big = run.names["rates"], run.names["T"] * 4
    assert repr(rates).startswith("Measured on My Card:")
    run(then, gpu=True, card="My Card")
    assert rates["big"] == big and repr(rates).startswith("Measured on My Card, before an edit:")
    assert plot_bars(rates)._draw().axes[0].get_title("left").endswith("before an edit")
