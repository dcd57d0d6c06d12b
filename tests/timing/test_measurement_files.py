import json
from pathlib import Path

import pytest

from firstkernel.measurements import MeasurementError, load, machine, measure, save

VERSION_1 = Path(__file__).with_name("measurements_v1.json")


def time_steps():
    return {"kernel": 2e-6}


def time_speeds():
    return {"add": {64: 2.5, 32: 1.25}}


def test_a_file_of_version_1_opens():
    recording = load(VERSION_1)
    assert recording.machine["driver"] == "1.2.3"
    assert recording["time_steps"] == {"copy in": 812e-6, "kernel": 4.6e-6}
    assert recording["time_speeds"]["add"] == {1024: 5.5, 1048576: 2600}
    assert repr(recording["time_speeds"]).splitlines() == [
        "Recorded on Example Card:",
        "                     add         copy",
        "      1,024     5.5 GB/s            -",
        "  1,048,576   2,600 GB/s   3,000 GB/s",
    ]


def test_a_file_that_went_through_notepad_opens(tmp_path):
    path = tmp_path / "card.json"
    path.write_text(VERSION_1.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load(path) == load(VERSION_1)


def test_a_wrong_name_or_label_lists_the_right_ones():
    recording = load(VERSION_1)
    with pytest.raises(KeyError, match="time_steps.*time_speeds"):
        recording["steps"]
    with pytest.raises(KeyError, match="copy in.*kernel"):
        recording["time_steps"]["launch"]


def entry(values, unit="s"):
    return {"measurements": {"time_it": {"unit": unit, "values": values}}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2.*\nFix: upgrade"),
        ({"version": "1"}, "its version is '1'"),
        ({"format": "other"}, 'lacks "format"'),
        ({"machine": {}}, "does not name its card"),
        ({"measurements": []}, 'no "measurements"'),
        ({"measurements": {"time_it": 3}}, "in 'time_it', there are no"),
        (entry({"a": 1}, unit="ms"), "the unit is 'ms'"),
        (entry({}), "must be a dict"),
        (entry({"a": "fast"}), "'a' must be a finite number"),
        (entry({"a": float("nan")}), "'a' must be a finite number"),
        (entry({"a": -1}), "'a' must be a finite number"),
        (entry({"a": 10**400}), "in 'time_it'"),
        (entry({"a": {"big": 1}}), "in 'time_it'.*'big'"),
        (entry({"a": {"0": 1}}), "sizes of 1 or more"),
        (entry({"a": 1, "b": {"1": 1}}), "all numbers or all series"),
    ],
)
def test_a_damaged_file_is_explained(tmp_path, change, message):
    path = tmp_path / "card.json"
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(MeasurementError, match=message):
        load(path)


@pytest.mark.parametrize("content", [b"", b'{"format": ', b"\x89PNG\xff", b"[]"])
def test_another_kind_of_file_is_explained(tmp_path, content):
    (tmp_path / "card.json").write_bytes(content)
    with pytest.raises(MeasurementError, match="card.json is not a file of measurements"):
        load(tmp_path / "card.json")


def test_a_missing_file_is_explained(tmp_path):
    with pytest.raises(MeasurementError, match="can't read .*nowhere.json"):
        load(tmp_path / "nowhere.json")


def test_what_is_saved_loads_again_as_recorded(model_gpu, tmp_path):
    taken = {"time_steps": measure(time_steps), "time_speeds": measure(time_speeds, unit="GB/s")}
    save(tmp_path / "card.json")
    recording = load(tmp_path / "card.json")
    assert recording == taken
    assert recording["time_speeds"].unit == "GB/s"
    assert (recording["time_steps"].card, recording["time_steps"].live) == ("Model 1", False)
    assert [path.name for path in tmp_path.iterdir()] == ["card.json"]


def test_saving_adds_to_a_file_of_the_same_card(model_gpu, monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "card", lambda: "Example Card")
    path = tmp_path / "card.json"
    path.write_bytes(VERSION_1.read_bytes())
    measure(time_steps)
    save(path)
    assert load(path)["time_steps"] == {"kernel": 2e-6}
    assert load(path)["time_speeds"] == load(VERSION_1)["time_speeds"]


@pytest.mark.parametrize("content", [VERSION_1.read_text(), "my notes"])
def test_saving_leaves_any_other_file_alone(model_gpu, tmp_path, content):
    path = tmp_path / "card.json"
    path.write_text(content)
    measure(time_steps)
    with pytest.raises(MeasurementError, match="already holds"):
        save(path)
    assert path.read_text() == content


def test_saving_into_a_missing_folder_is_explained(model_gpu, tmp_path):
    measure(time_steps)
    with pytest.raises(MeasurementError, match="can't write"):
        save(tmp_path / "nowhere" / "card.json")


@pytest.mark.gpu
def test_a_file_names_the_card_its_driver_and_the_versions(tmp_path):
    measure(time_steps)
    save(tmp_path / "card.json")
    facts = load(tmp_path / "card.json").machine
    assert facts["multiprocessors"] > 0
    assert all(facts[key][0].isdigit() for key in ["driver_cuda", "numba_cuda", "numpy"])
