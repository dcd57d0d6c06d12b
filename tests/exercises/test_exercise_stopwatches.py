"""A stopwatch may wait, and read the clock, in any usual way. One that does not wait fails."""

import subprocess
import sys
from importlib.metadata import version

import pytest
from exercise_sources import verdict
from packaging.version import Version

from firstkernel import backend

#: Each calls `step()`, and returns its seconds.
ON_THE_HOST = """
{before}

def seconds_of(step):
    {inside}
    start = {clock}
    step()
    {wait}
    return {clock} - start
"""
ON_EVENTS = """
{before}

def seconds_of(step):
    {inside}
    start.record({stream})
    step()
    stop.record({stream})
    {wait}
    return cuda.event_elapsed_time(start, stop) / 1000
"""
ANSWERS = """
def my_honest_stopwatch(launch):
    seconds_of(launch)
    return seconds_of(launch)

def my_time_the_copies(copy_in, launch, copy_out):
    going, kernel, coming = map(seconds_of, (copy_in, launch, copy_out))
    return {"copies": going + coming, "kernel": kernel}
"""
EVENTS = "start, stop = cuda.event(), cuda.event()"
CUDAS = ["from firstkernel import cuda", *["from numba import cuda"] * backend.has_compiler()]


def on_the_host(clock="perf_counter()", wait="cuda.synchronize()", before="", inside=""):
    before = f"from time import perf_counter\n{before}"
    return ON_THE_HOST.format(clock=clock, wait=wait, before=before, inside=inside)


def on_events(wait="stop.synchronize()", before="", inside=EVENTS, stream=""):
    return ON_EVENTS.format(wait=wait, before=before, inside=inside, stream=stream)


def returning(expression, before=""):
    return f"{before}\ndef seconds_of(step):\n    return {expression}\n"


def verdicts(stopwatch, imports=""):
    names = "honest_stopwatch", "time_the_copies"
    return [verdict(name, stopwatch + ANSWERS, imports) for name in names]


@pytest.mark.parametrize("imports", CUDAS)
@pytest.mark.parametrize(
    "stopwatch",
    [
        on_the_host(wait="cuda.default_stream().synchronize()"),
        on_the_host(wait="cuda.legacy_default_stream().synchronize()"),
        on_the_host(wait="with cuda.default_stream().auto_synchronize(): pass"),
        on_the_host(wait="cuda.current_context().synchronize()"),
        on_the_host(wait="with device_output(): pass"),
        on_the_host(wait="with cuda_check(): pass"),
        on_the_host(wait="with GpuTimer(): pass"),
        on_the_host(wait="cuda.device_array(1).copy_to_host()"),
        on_the_host(wait="d_flag[0]", inside="d_flag = cuda.to_device(np.zeros(1))"),
        on_the_host(wait="done = cuda.event(); done.record(); done.synchronize()"),
        on_the_host(wait="wait()", before="wait = cuda.synchronize"),
        on_the_host(wait="firstkernel.cuda.synchronize()", inside="import firstkernel"),
        on_events(),
        on_events(wait="cuda.synchronize()"),
        on_events(wait="while not stop.query(): pass"),
        on_events(inside=f"s = cuda.stream(); {EVENTS}", stream="s", wait="s.synchronize()"),
    ],
)
def test_any_usual_wait_will_do(stopwatch, imports):
    assert all(verdicts(stopwatch, imports)), verdicts(stopwatch, imports)


@pytest.mark.parametrize(
    "stopwatch",
    [
        on_the_host(wait="wait()", before="wait = cuda.default_stream().synchronize"),
        on_the_host(wait="context.synchronize()", before="context = cuda.current_context()"),
        on_events(before=EVENTS, inside=""),
        "t = GpuTimer()\ndef seconds_of(step):\n    with t: step()\n    return t.seconds",
    ],
)
def test_streams_events_and_timers_may_be_made_beforehand(stopwatch):
    assert all(verdicts(stopwatch)), verdicts(stopwatch)


@pytest.mark.skipif(not backend.has_compiler(), reason="needs numba-cuda")
@pytest.mark.parametrize(("handle", "waits"), [(0, True), (1, True), (0x5000, False)])
def test_numbas_own_stream_is_the_default_one_only_if_its_handle_says_so(handle, waits):
    # The type of handle that the installed numba-cuda gives its streams.
    is_old = Version(version("numba-cuda")) < Version("0.28")
    kind = "ctypes.c_void_p" if is_old else "driver.binding.CUstream"
    before = f"""import ctypes
from firstkernel import backend
driver = backend.numba_cuda("cudadrv.driver")
stream = driver.Stream({kind}({handle}))"""
    results = verdicts(on_the_host(wait="stream.synchronize()", before=before))
    assert [result.passed for result in results] == [waits] * 2


WAITING = "lambda: (step(), cuda.synchronize())"


@pytest.mark.parametrize(
    "stopwatch",
    [
        on_the_host("t.time()", before="import time as t"),
        on_the_host("monotonic_ns() / 1e9", before="from time import *"),
        on_the_host("now()", inside="from timeit import default_timer as now"),
        on_the_host("__import__('time').perf_counter()"),
        on_the_host("importlib.import_module('time').time()", before="import importlib"),
        on_the_host("Watch().now()", before="class Watch:\n    now = perf_counter"),
        on_the_host("Watch.now()", before="class Watch:\n    now = staticmethod(perf_counter)"),
        on_the_host("datetime.now().timestamp()", before="from datetime import datetime"),
        on_the_host("dt.datetime.now(dt.UTC).timestamp()", inside="import datetime as dt"),
        on_the_host("now().timestamp()", before="import datetime\nnow = datetime.datetime.utcnow"),
        returning(f"timeit.Timer({WAITING}).timeit(3) / 3", "import timeit"),
        returning(
            f"timeit({WAITING}, 'pass', time, 1)",
            "from timeit import timeit; from time import time",
        ),
        returning(
            "timeit.timeit('step(); cuda.synchronize()', number=1, globals=globals() | locals())",
            "import timeit",
        ),
        returning("benchmark(step, repeats=3).median"),
    ],
)
def test_any_usual_clock_will_do(stopwatch):
    assert all(verdicts(stopwatch, CUDAS[-1])), verdicts(stopwatch, CUDAS[-1])


WITH_MAGIC = """
import timeit
from firstkernel import cuda, exercise

def answer(launch):
    times = %timeit -o -q -n 1 -r 3 launch(); cuda.synchronize()
    return times.best

real = timeit.default_timer
print(exercise("honest_stopwatch").check(answer).status, timeit.default_timer is real)
"""


def test_so_will_ipythons_timeit(tmp_path):
    (tmp_path / "cell.ipy").write_text(WITH_MAGIC)
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", tmp_path / "cell.ipy"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert "passed True" in ran.stdout, ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("stopwatch", "words"),
    [
        (on_the_host(wait="cuda.synchronize"), "too short"),
        (on_the_host(wait="cuda.stream().synchronize()"), "too short"),
        (on_the_host(wait="cuda.event().synchronize()"), "too short"),
        (on_the_host(wait="done = cuda.event(); done.record(); done.wait()"), "too short"),
        (on_the_host(wait="done = cuda.event(); done.record(); done.query()"), "too short"),
        (on_the_host(wait="cuda.device_array(1)"), "too short"),
        (on_the_host("time.process_time()", before="import time"), "the CPU is busy"),
        (on_events(wait=""), "before the host has waited"),
        (on_events(wait="start.synchronize()"), "before the host has waited"),
        (returning("timeit.timeit(step, number=1)", "import timeit"), "too short"),
    ],
)
def test_what_only_looks_like_a_wait_or_a_clock_fails(stopwatch, words):
    honest, stages = verdicts(stopwatch)
    assert (honest.status, stages.status) == ("failed", "failed")
    assert words in honest.message
