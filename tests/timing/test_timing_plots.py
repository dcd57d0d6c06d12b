from pathlib import Path

import pytest

from firstkernel.measurements import Measurement, load, machine, measure
from firstkernel.pictures import plot_bars, plot_curves

VERSION_1 = Path(__file__).with_name("measurements_v1.json")
STEPS, SPEEDS = load(VERSION_1).values()
RATES = Measurement("time_rates", {"a": 1}, "GB/s", "My Card", live=True)


@pytest.fixture
def mine(model_gpu, small_recording, monkeypatch):
    """Return live figures, as `measure` gives them on the reader's card."""

    def mine(values, name="time_steps", unit="s", card="My Card"):
        def function():
            return values

        function.__name__ = name
        monkeypatch.setattr(machine, "card", lambda: card)
        return measure(function, unit=unit)

    return mine


def headings(picture):
    return [axes.get_title("left").replace("\n", " ") for axes in picture._draw().axes]


def test_bars_are_as_long_as_the_figures():
    (axes,) = plot_bars(STEPS)._draw().axes
    assert [bar.get_width() for bar in axes.patches] == [812e-6, 4.6e-6]
    assert [text.get_text() for text in axes.texts] == ["812 µs", "4.60 µs"]
    assert axes.get_title("left") == "Recorded on Example Card"


def test_curves_go_through_the_figures():
    (axes,) = plot_curves(SPEEDS)._draw().axes
    assert axes.lines[0].get_xydata().tolist() == [[1024, 5.5], [1048576, 2600]]


def test_a_readers_card_is_drawn_beside_the_recorded_one_and_is_not_flattened(mine):
    picture = plot_curves(mine({"add": {1024: 1, 2048: 90}}, "time_speeds", "GB/s"))
    assert headings(picture) == ["Measured on My Card", "Recorded on Example Card"]
    left, right = picture._draw().axes
    assert left.get_xlim() == right.get_xlim()
    assert (left.get_ylim()[1], right.get_ylim()[1]) == pytest.approx((99, 3300))


@pytest.mark.parametrize("change", [{"card": "Example Card"}, {"name": "new"}, {"unit": "GB/s"}])
def test_the_recorded_card_is_left_out_where_it_adds_nothing(mine, change):
    assert len(headings(plot_bars(mine({"kernel": 1}, **change)))) == 1


def test_the_text_form_is_the_same_live_and_recorded(mine):
    assert repr(plot_bars(mine({"copy in": 1, "kernel": 2}))) == repr(plot_bars(STEPS))


def test_a_wide_range_gets_a_logarithmic_axis_that_says_so(mine):
    (axes,) = plot_bars(mine({"a": 1e-6, "b": 1}, "new"))._draw().axes
    assert (axes.get_xscale(), axes.get_xlabel()) == ("log", "time (logarithmic scale)")


def test_zeros_and_dollar_signs_can_be_drawn(mine):
    odd = r"$\nonsense$"
    bars = plot_bars(mine({odd: 0}, "new", card=odd), title=odd)
    curves = plot_curves(mine({odd: {1: 0}}, "new"), xlabel=odd)
    assert bars.png[:4] == curves.png[:4] == b"\x89PNG"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plot_bars(SPEEDS), ValueError, "draw it with plot_curves"),
        (lambda: plot_curves(STEPS), ValueError, "draw it with plot_bars"),
        (lambda: plot_bars({"a": 1}), TypeError, r"what measure\(\) returned"),
        (lambda: plot_bars(STEPS, RATES), ValueError, "two pictures"),
        (lambda: plot_bars(STEPS, STEPS, STEPS, STEPS), ValueError, "room for 3 cards"),
    ],
)
def test_what_cannot_be_drawn_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
