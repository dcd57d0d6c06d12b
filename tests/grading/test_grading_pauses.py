"""Time in which the grader was paused, or the machine slept, counts against no limit."""

import os
import sys
import time

import psutil
import pytest
from handed_in import notebook

from firstkernel.judging import clock, watchdog


def test_a_pause_does_not_spend_the_checkers_budget(monkeypatch):
    def answer():
        for step in range(4):
            if step == 1:
                monkeypatch.setattr(clock, "monotonic", lambda: time.monotonic() + 3600)
        return step

    with watchdog.watchdog(lambda: False):
        assert answer() == 3


def test_a_loop_that_only_waits_still_spends_it(monkeypatch):
    def answer():
        while True:
            time.sleep(0.01)

    monkeypatch.setattr(watchdog, "MAX_SECONDS", 0.05)
    with pytest.raises(watchdog.LimitExceeded), watchdog.watchdog(lambda: False):
        answer()


def test_a_grader_that_is_paused_for_longer_than_its_limits_gives_the_same_marks(tmp_path):
    waiting, resumed = tmp_path / "waiting", tmp_path / "resumed"
    wait = f"""import os, time
open({str(waiting)!r}, "w").close()
while not os.path.exists({str(resumed)!r}):
    time.sleep(0.01)
time.sleep(0.3)"""
    (tmp_path / "a.ipynb").write_bytes(notebook(wait, "my_fill_squares = None"))
    command = [sys.executable, "-m", "firstkernel", "grade", "a.ipynb", "--cell-timeout", "3"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    grader = psutil.Popen(command, cwd=tmp_path, env=environment)
    while not waiting.exists() and grader.poll() is None:
        time.sleep(0.05)
    family = [grader, *grader.children(recursive=True)]  # On Windows, a launcher comes first.
    try:
        for process in family:
            process.suspend()
        time.sleep(3.5)
    finally:
        resumed.touch()
        for process in family:
            process.resume()
    assert grader.wait(120) == 0
    sheet = (tmp_path / "grades.csv").read_text("utf-8")
    assert "fill_squares: not solved yet" in sheet
    assert "timed out" not in sheet
