from types import SimpleNamespace

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from firstkernel import recorded
from firstkernel.measurements import live, machine
from firstkernel.notebook import history, store


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run cells as a notebook would, on a pretended card or on none, and return the last output."""
    names = {"runs_here": recorded.runs_here, "measure": live.measure}
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}), user_ns=names)
    monkeypatch.setattr(InteractiveShell, "_instance", shell)
    monkeypatch.setattr(history, "shell", shell)
    monkeypatch.setattr(history, "cells", [])
    monkeypatch.setattr(store, "FOLDER", tmp_path)
    monkeypatch.setattr(recorded, "device_info", lambda: SimpleNamespace(name="Test Card"))
    monkeypatch.setattr(live, "_measured", {})
    monkeypatch.setattr(machine, "describe", lambda: {"card": machine.card()})

    def run(*cells, gpu=False, record=False, card="Test Card"):
        monkeypatch.setattr(recorded.backend, "on_gpu", lambda: gpu)
        monkeypatch.setattr(machine, "card", lambda: card)
        monkeypatch.setenv(store.RECORD_VARIABLE, str(tmp_path) if record else "")
        for cell in cells:
            capsys.readouterr()
            history.cells.append(cell)
            shell.run_cell(cell)
        return capsys.readouterr().out

    run.names = shell.user_ns
    yield run
    shell.restore_sys_module_state()
