"""The names that each release's docs and notebooks show are still there.

Each `names.json` lists what its release added. Add a file after a release, and never change one.

    names       a name's leading parameters, in order, with `_` for one that was never named
    keywords    further parameters that may be given by name, in any order
    attributes  of the objects that `documented_objects` makes, each with its leading parameters
    keys        of the mappings that it makes
    exercises   each exercise's chapter
    flags       each `firstkernel` command's flags
    run_flags   each `python run.py` command's flags
"""

import inspect
import json
import pkgutil
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import firstkernel
import run
from firstkernel import emulator, errors, measurements
from firstkernel.cli import main
from firstkernel.exercises import catalog
from firstkernel.profiling import profiling

RELEASES = [
    json.loads(path.read_bytes()) for path in sorted(Path(__file__).parent.rglob("names.json"))
]
cuda = emulator.cuda


def released(section):
    return [entry for release in RELEASES for entry in release.get(section, {}).items()]


def assert_leading_parameters(function, expected):
    if expected:
        actual = list(inspect.signature(function).parameters)[: len(expected)]
        assert ["_" if e == "_" else a for a, e in zip(actual, expected, strict=True)] == expected


@cuda.jit
def strided_copy(out, a):
    i = cuda.grid(1)
    out[i] = a[16 * i]


@pytest.fixture(scope="module")
def documented_objects():
    """One object of each kind that the docs describe, made as the docs say."""
    out, a = np.zeros(64, np.float32), np.ones(1024, np.float32)
    sanitized = firstkernel.sanitize(strided_copy)
    trace = sanitized[2, 32](out, a)
    with pytest.raises(errors.OutOfBoundsError) as caught:
        sanitized[3, 32](out, a)
    replay = trace.replay()
    report = firstkernel.profile(strided_copy)[2, 32](out, a)
    estimate = firstkernel.estimate(strided_copy, card="H200")[2, 32](out, a)
    with firstkernel.GpuTimer() as timer, profiling() as profiler, emulator.watch() as log:
        strided_copy[2, 32](out, a)
    recording = measurements.load()
    return {
        "device_info": firstkernel.device_info(),
        "timer": timer,
        "benchmark": firstkernel.benchmark(firstkernel.cuda.synchronize, repeats=3),
        "exercise": firstkernel.exercise("vector_add"),
        "result": firstkernel.exercise("vector_add").check(None),
        "recording": recording,
        "measurement": recording["time_bandwidth"],
        "sanitized": sanitized,
        "trace": trace,
        "error": caught.value,
        "picture": trace.picture,
        "replay": replay,
        "step": replay.at(-1),
        "access": replay.at(-1).accesses[0],
        "report": report,
        "counts": report.counts,
        "advice": report.advice[0],
        "report_line": report.lines[0],
        "profiler": profiler,
        "estimate": estimate,
        "terms": estimate.terms,
        "log": log,
        "work": log.work[0],
    }


@pytest.mark.parametrize(("name", "parameters"), released("names"))
def test_a_documented_name_is_there_with_its_parameters(name, parameters):
    assert_leading_parameters(pkgutil.resolve_name(name), parameters)


@pytest.mark.parametrize(("name", "keywords"), released("keywords"))
def test_a_function_takes_its_documented_keywords(name, keywords):
    signature = inspect.signature(pkgutil.resolve_name(name))
    assert signature.bind_partial(**dict.fromkeys(keywords)).arguments


@pytest.mark.parametrize(("kind", "attributes"), released("attributes"))
def test_an_object_has_its_documented_attributes(kind, attributes, documented_objects):
    for path, parameters in attributes.items():
        assert_leading_parameters(attrgetter(path)(documented_objects[kind]), parameters)


@pytest.mark.parametrize(("kind", "keys"), released("keys"))
def test_a_mapping_has_its_documented_keys(kind, keys, documented_objects):
    assert set(keys) <= set(documented_objects[kind])


@pytest.mark.parametrize(("name", "chapter"), released("exercises"))
def test_an_exercise_keeps_its_name_and_its_chapter(name, chapter):
    item = firstkernel.exercise(name)
    assert (item.chapter, item.variable) == (chapter, f"my_{name}")


def test_the_catalog_keeps_the_order_of_the_exercises():
    names = [name for name, _ in released("exercises")]
    assert [item.name for item in catalog() if item.name in names] == names


@pytest.mark.parametrize(("command", "flags"), released("flags"))
def test_a_command_keeps_its_flags(command, flags, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([command, "--help"])
    assert stopped.value.code == 0
    assert set(flags) <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize(("command", "flags"), released("run_flags"))
def test_a_command_of_run_py_keeps_its_flags(command, flags, capsys):
    """`record` and `site` pass their flags on to a tool, whose own parser is asked."""
    tool = {"record": "tools.record", "site": "tools.site.__main__"}.get(command)
    with pytest.raises(SystemExit) as stopped:
        run.main([command, "--help"])
    assert stopped.value.code == 0
    if tool:
        capsys.readouterr()
        with pytest.raises(SystemExit):
            pytest.importorskip(tool).main(["--help"])
    assert set(flags) <= set(capsys.readouterr().out.split())
