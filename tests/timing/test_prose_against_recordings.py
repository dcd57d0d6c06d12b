"""What a chapter's text says of a card must agree with the shipped recordings.

Each claim is quoted from its cell, and its numbers are read from there. A test fails if the
sentence is reworded, or if either its numbers or the recorded figures move apart.
"""

import re
from functools import cache

import nbformat
import pytest
from pytest import approx

from firstkernel.course import CHAPTERS
from firstkernel.measurements import load
from firstkernel.notebook import store

NUMBER_WORDS = {
    "a thousandth": 1 / 1000,
    "a last percent": 1 / 100,
    "a tenth": 1 / 10,
    "a fifth": 1 / 5,
    "a quarter": 1 / 4,
    "a third": 1 / 3,
    "half": 1 / 2,
    "one and a half": 1.5,
    "twice": 2,
    "four": 4,
    "ten": 10,
    "a dozen": 12,
    "fifty": 50,
    "a hundred": 100,
    "a thousand": 1000,
}
NUMBER = "|".join([r"\d[\d,]*(?:\.\d+)?", *NUMBER_WORDS])


@cache
def cells_of(chapter):
    (path,) = (each.notebook for each in CHAPTERS if each.number == chapter)
    return {cell.id: cell for cell in nbformat.read(path, as_version=4).cells}


def text_of(cell):
    return " ".join(cell.source.replace("**", "").split())


def quoter(chapter):
    def quote(cell_id, words):
        """Require these words in a cell. Return the number, or numbers, that stand at each `{}`."""
        pattern = f"({NUMBER})".join(map(re.escape, words.split("{}")))
        match = re.search(pattern, text_of(cells_of(chapter)[cell_id]))
        assert match, f"Cell {cell_id} of chapter {chapter} no longer says: {words}"
        numbers = [NUMBER_WORDS.get(x) or float(x.replace(",", "")) for x in match.groups()]
        return numbers[0] if len(numbers) == 1 else numbers

    return quote


def figures(*names):
    recording = load()
    return [recording[f"time_{name}"] for name in names]


def printed(name, pattern):
    """The numbers that match `pattern` in the recorded output of a `runs_here` cell."""
    return [float(x) for x in re.findall(pattern, "".join(store.recordings(name)[0]["output"]))]


def measured_in(chapter):
    code = "\n".join(cell.source for cell in cells_of(chapter).values() if cell.cell_type == "code")
    return re.findall(r"\bmeasure\((time_\w+)", code)


@pytest.mark.parametrize("chapter", [each.number for each in CHAPTERS if measured_in(each.number)])
def test_a_chapter_names_the_card_that_it_was_recorded_on(chapter):
    prose = " ".join(map(text_of, cells_of(chapter).values()))
    named = set(re.findall(r"[Oo]n (?:the|an) (H\d+)", prose))
    recording = load()
    assert named == {recording[name].card.split()[1] for name in measured_in(chapter)}


def test_chapter_1():
    quote, (launch,) = quoter(1), figures("launch")
    finished = launch["kernel finished after"]
    assert 1000 * finished > quote("async-text", "the kernel needs over {} ms")
    quote("async-text", "the launch returns in a small fraction of that")
    assert launch["launch returned after"] < finished / 10


def test_chapter_2():
    quote, (bus, tuning) = quoter(2), figures("bus", "tuning")
    most = quote("bus-text", "the bus manages from a few GB/s to {} or so")
    quote("bus-text", "the card's own memory is tens or hundreds of times as fast")
    for way in ["host to device", "device to host"]:
        assert 2 < bus[way] < 1.25 * most
        assert 20 < bus["device to device"] / bus[way] < 1000
    quoter(6)("bandwidth-question", "Chapter 2 got a much lower figure for such a copy")
    assert 2 * bus["device to device"] < tuning["device copy"]


def test_chapter_4():
    quote, (times,) = quoter(4), figures("copies_and_kernel")
    quote("timing-text", "It beats NumPy easily")
    assert 3 * times["launch and kernel"] < times["NumPy's a + b"]
    quote("timing-text", "the two copy bars together are longer than NumPy's")
    assert times["NumPy's a + b"] < times["copy in"] + times["copy out"]


def test_chapter_6_on_stopwatches_and_copies():
    quote = quoter(6)
    stages, events, caching, pinned = figures("stages", "with_events", "cache", "pinned")
    kernel, copies = stages["kernel"], stages["copy in"] + stages["copy out"]
    assert 1e6 * kernel == approx(quote("queued-text", "cost the GPU about {} µs"), rel=0.2)
    assert 100 * kernel / copies < quote("stages-text", "under {}% of the copies")
    too_long = quote("events-text", "about {} times too long, or worse")
    assert events["two events around a launch"] > 0.7 * too_long * kernel
    slowdown = caching["other arrays each time"] / caching["the same arrays each time"] - 1
    assert slowdown > quote("cache-text", "takes longer, by {} or more")
    share = quote("pinned-text", "cross in about {} the time, or less")
    assert pinned["pinned, in"] < 1.2 * share * pinned["ordinary, in"]


def test_chapter_6_on_the_race_with_numpy():
    quote, (sizes,) = quoter(6), figures("sizes")
    largest = {label: sizes["NumPy"][4**12] / curve[4**12] for label, curve in sizes.items()}
    gain = quote("sizes-text", "from a few hundred thousand elements or sooner, and by {} times")
    assert sizes["GPU, data already there"][4**9] < sizes["NumPy"][4**9]
    assert largest["GPU, data already there"] > gain
    quote("sizes-text", "it wins from a few million or sooner, and by several times")
    assert largest["GPU with pinned copies"] > 2
    quote("sizes-text", "with ordinary copies, it does not get clearly ahead")
    assert largest["GPU with copies"] < 2


def test_chapter_6_on_tuning():
    quote = quoter(6)
    tuning, blocks, second, third = figures("tuning", "block_sizes", "add_loads_first", "add_tuned")
    limit = tuning["device copy"]
    assert limit == approx(quote("bandwidth-text", "that limit is around {} GB/s"), rel=0.1)
    quote("bandwidth-text", "`vector_add` levels off well below it")
    quote("loads-first-text", "step 1 leaves us well short of the limit")
    assert max(tuning["vector_add"], tuning["add_four"]) < 0.9 * limit
    peak = quote("block-sizes-text", "rises to a peak at about {} and then sags")
    assert max(blocks["vector_add"], key=blocks["vector_add"].get) in (peak, 2 * peak)
    quote("tuning-question", "gains a little more at a million elements")
    assert second["a million elements"] < third["a million elements"]
    quote("tuning-text", "the last two kernels are level with the copy")
    assert [tuning["add_loads_first"], tuning["add_tuned"]] == approx([limit] * 2, rel=0.07)
    quote("tuning-text-more", "did not even double the kernel's speed")
    assert tuning["add_tuned"] < 2 * tuning["vector_add"]


def test_chapter_9():
    quote, (times,) = quoter(9), figures("blurs")
    gain = quote("time-text", "the tile gains only {} or so")
    assert gain / 2 < times["blur"] / times["blur_tiled"] - 1 < 2 * gain


def test_chapter_10():
    quote, (rates,) = quoter(10), figures("sums")
    atomic, copy = rates["sum_atomic"], rates["device copy"]
    assert copy == approx(quote("queue-after", "memory can move about {} GB/s"), rel=0.1)
    speed, share = quote("time-atomic-text", "About {} GB/s: less than {} of what the memory")
    assert round(atomic) == speed and atomic < share * copy
    assert 4 / atomic < quote("time-atomic-text", "Each atomic takes under {} ns")
    assert rates["sum_pairs"] / atomic > quote("time-trees-text", "is over {} times as fast")
    halves = rates["sum_halves"] / rates["sum_pairs"]
    assert halves > quote("time-trees-text", "more than {} as fast again")
    quote("time-shuffles-text", "the clock shows the gain")
    limit = quote("time-shuffles-text", "still far from the memory's {} GB/s")
    assert rates["sum_halves"] < rates["sum_shuffles"] < copy / 3 and copy == approx(limit, rel=0.1)
    gain = quote("time-all-text", "level with the copy, and well over {} times as fast")
    assert rates["sum_tuned"] == approx(copy, rel=0.1) and rates["sum_tuned"] > 1.2 * gain * atomic


def test_chapter_11_on_coalescing():
    quote, (axes, layouts, strides) = quoter(11), figures("copy_axes", "layouts", "strides")
    quote("race-after", "one is several times as fast as the other")
    assert 3 < axes["copy_across"] / axes["copy_down"] < 8
    quote("records-after", "The counts differ eightfold, and the H100's times by less")
    assert 3 < layouts["move_records"] / layouts["move_arrays"] < 8
    rate = strides["gather"]
    quote("stride-plot-text", "the wider the stride, the fewer useful bytes a second")
    assert rate[1] > rate[2] > rate[4] > rate[8]
    quote("stride-plot-text", "The first step costs less than the sectors suggest")
    assert rate[2] > rate[1] * 2 / 3
    stride = quote("stride-plot-text", "goes on falling past a stride of {}")
    assert rate[stride] > rate[2 * stride]


def test_chapter_11_on_the_transpose():
    quote, (rates,) = quoter(11), figures("transposes")
    naive, tiled, padded, eight, tuned = (
        rates[f"transpose_{step}"] for step in ("naive", "tiled", "padded", "eight", "tuned")
    )
    quote("banks-question", "the card is faster, but still far from its limit")
    assert naive < tiled
    gain = quote("padded-after", "nearly {} as fast again")
    assert gain / 2 < padded / tiled - 1 < 1.1 * gain
    assert padded / rates["device copy"] < quote("padded-after", "less than {} of a copy's speed")
    assert eight / padded == approx(quote("eight-after", "about {} as fast"), abs=0.15)
    gain, gap = quote("tuned-after", "gains {} or so, which leaves us within {} of a plain copy")
    assert 0 < tuned / eight - 1 < 3 * gain
    assert tuned / rates["device copy"] > 1 - gap


def test_chapter_12():
    quote = quoter(12)
    steps, patches, half = figures("product_tuned", "product_patches", "product_half")
    side, goal_ms = quote("limits-text", "at {} a side our goal is a little over {} ms")
    quote("naive-time-text", "dozens of times our goal")
    assert 24 < 1000 * steps["naive"] / (1.15 * goal_ms) < 100
    quote("tiled-time-text", "several times faster for it")
    assert 3 < steps["naive"] / steps["tiled"] < 10
    tuned_ms = quote("tuned-time-text", "takes a little over {} ms")
    assert tuned_ms < 1000 * steps["tuned"] < 1.15 * tuned_ms
    assert 2 * side**3 / steps["tuned"] > 1e12 * quote("tuned-time-text", "over {} TFLOP/s")

    time = {int(label.split()[0]): seconds for label, seconds in patches.items()}
    useless = quote("patches-time-text", "a side of {} gains nothing")
    assert time[useless] == approx(time[1], rel=0.1)
    small, large = quote("patches-time-text", "Sides of {} and {} do gain")
    assert small < large and time[large] < time[small] < time[useless]
    quote("patches-time-text", "the largest patch is much slower than the one before")
    assert time[16] > 1.5 * time[8]
    assert time[1] / time[8] > quote("registers-more", "more than {} as fast as the first, at full")
    occupancy = dict(zip(time, printed("12-registers", r"(\d+)%"), strict=True))
    share = quote("registers-more", "At 8 by 8 only two blocks fit, {} of the threads")
    assert (occupancy[1], occupancy[8]) == (100, 100 * share)
    rise = quote("half-time-text", "the time even goes up by {}.")
    assert half["float16"] / half["float32"] - 1 == approx(rise, abs=0.05)


def test_chapter_13():
    quote, (first, scans, bins) = quoter(13), figures("scan_by_tiles", "scans", "histograms")
    copies = quote("warp-text", "that is over {} copies")
    assert copies < first["by tiles"] / first["device copy"] < copies + 1.5
    copies = quote("scan-times-text", "by rows takes a little over the {} copies")
    assert copies < scans["by rows"] / scans["device copy"] < copies + 0.2
    gap = quote("scan-times-text", "in one pass is within {} of a single copy")
    assert 0 < scans["in one pass"] / scans["device copy"] - 1 < gap
    gain = quote("histogram-times-text", "over {} times as fast by day, and more still by night")
    assert gain < bins["global, day"] / bins["private, day"] < 2 * gain
    assert bins["global, night"] > 2 * bins["global, day"]
    quote("histogram-times-text", "should cost the private one something too, yet it does not")
    assert bins["private, night"] < 1.05 * bins["private, day"]


def test_chapter_14():
    quote, (curves, marks) = quoter(14), figures("stream_pieces", "stream_timeline")
    pinned, ordinary = curves["pinned"], curves["ordinary"]
    pieces, before, after, saving = quote(
        "pieces-plot-text", "{} pieces bring {} ms down to {}, a saving of {} where"
    )
    assert (round(1000 * pinned[1]), round(1000 * pinned[pieces])) == (before, after)
    assert 1 - pinned[pieces] / pinned[1] == approx(saving, abs=0.06)
    quote("pieces-plot-text", "from a few dozen pieces on it climbs")
    assert pinned[16] < pinned[32] < pinned[64]
    quote("ordinary-text", "Ordinary arrays are slower to copy, and gain nothing from streams")
    assert pinned[1] < ordinary[1] == min(ordinary.values())

    copy_in, compute, copy_out = (
        [marks[f"{stage} ends"][k] - marks[f"{stage} starts"][k] for k in (1, 2, 3, 4)]
        for stage in ("copy_in", "compute", "copy_out")
    )
    quote("timeline-plot-text", "The kernel is the shortest of the three stages")
    assert max(compute) < min(copy_in + copy_out)
    quote("timeline-plot-text", "a copy out is running: compare the third piece with the first")
    assert copy_in[2] > 1.3 * copy_in[0]
    quote("impatient-text", "That is no ice, but the zero that `tea` put there")
    assert printed("14-too-early", r"at ([\d.]+) degrees")[0] == 0


def test_chapter_15():
    quote, (times, attention) = quoter(15), figures("softmax", "attention")
    copy, fused = times["device copy"], times["row in registers"]
    most, middle, least = quote("time-question", "the times should be as {} to {} to {},")
    quote("softmax-time-text", "the bytes tell most of the story")
    assert times["four kernels"] / fused == approx(most / least, rel=0.2)
    assert times["three passes"] / fused == approx(middle / least, rel=0.2)
    copies = quote("softmax-time-text", "it takes about as long as {} copies")
    assert times["three passes"] / copy == approx(copies, abs=0.1)
    quote("softmax-time-text", "the last kernel takes little longer than a copy")
    assert 1 < fused / copy < 1.1
    quote("attention-time-text", "the fused kernel is faster")
    assert attention["never stored"] < attention["matrix stored"]


def test_chapter_16():
    batches = printed("16-step-times", r"batch of +(\d+)")
    time = dict(zip(batches, printed("16-step-times", r"([\d.]+) ms a step"), strict=True))
    free = quoter(16)("cost-text", "Up to {} windows, the extra text is nearly free")
    assert time[free] < 1.2 * time[1] < time[max(batches)] / 2
    quoter(16)("overfitting", "At first the two losses fall together. Then a gap opens")
    losses, held_out = (printed("16-training", rf"{x} ([\d.]+)") for x in ("loss", "held out"))
    assert held_out[0] == approx(losses[0], rel=0.05) and held_out[-1] > 1.1 * losses[-1]


@pytest.mark.parametrize(
    ("old", "new"),
    [("19 ms", "21 ms"), ("four pieces", "2 pieces"), ("a third", "a fifth"), ("climbs", "falls")],
)
def test_an_edit_to_the_text_is_noticed(old, new, monkeypatch):
    cell = cells_of(14)["pieces-plot-text"]
    monkeypatch.setitem(cell, "source", cell.source.replace(old, new))
    with pytest.raises(AssertionError):
        test_chapter_14()


def test_another_recording_is_noticed(monkeypatch):
    (times,) = figures("blurs")
    faster = {**times, "blur_tiled": times["blur_tiled"] / 2}
    monkeypatch.setitem(globals(), "load", lambda: {"time_blurs": faster})
    with pytest.raises(AssertionError):
        test_chapter_9()
