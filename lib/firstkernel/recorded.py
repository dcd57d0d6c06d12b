"""Runs a cell where the machine allows it, and elsewhere shows what it printed on a real card."""

import re
import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from firstkernel import backend
from firstkernel.course import notebooks_folder
from firstkernel.device import device_info
from firstkernel.emulator import join_with_and
from firstkernel.notebook import history, store
from firstkernel.notebook.fingerprint import Fingerprint

__all__ = ["runs_here"]

_MODULES = {"triton": "Triton", "cupy": "CuPy", "torch": "PyTorch"}
NEED_NAMES = {"gpu": "a GPU", **_MODULES}


def runs_here(name: str, needs: str | Sequence[str], files: str | Sequence[str] = ()) -> bool:
    """Say whether this machine has what a cell needs. If not, print the cell's recorded output.

    A need is "gpu", "numba-cuda", "triton", "cupy", "torch" or a program's name. The recording is
    shown only while this cell, the cells that it builds on and `files` are as they were recorded.
    """
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"a recording's name has only letters, digits and -, unlike {name!r}.")
    code = history.current_fingerprint(map(course_file, _as_list(files)))
    missing = [NEED_NAMES.get(need, need) for need in _as_list(needs) if not _available(need)]
    should_record = store.should_record(name)
    if missing:
        print(f"[Not run: it needs {join_with_and(missing)}. {_recorded_text(name, code)}", end="")
        return False
    card = device_info().name
    print(f"[Ran on {card}.]" if backend.on_gpu() else "[Ran without a GPU.]")
    if should_record and code:
        _StdoutCapture(name, code, card)
    return True


def course_file(name: str) -> Path:
    """Return the file beside the reader's notebook or, if there is none, the course's own."""
    for folder in (Path(), notebooks_folder()):
        if (folder / name).exists():
            return folder / name
    raise FileNotFoundError(
        f"there is no {name} beside this notebook.\n"
        "Fix: check the name. `firstkernel init DIR` makes a fresh copy of the course's files."
    )


def _available(need: str) -> bool:
    if need == "gpu":
        return backend.on_gpu()
    if need == "numba-cuda":
        return backend.has_compiler()
    if need in _MODULES:
        return find_spec(need) is not None
    return shutil.which(need) is not None


def _recorded_text(name: str, code: Fingerprint | None) -> str:
    """Return the end of the label, followed by the recorded output if it is of this code."""
    recording, problem = store.find(name, code)
    if recording is None:
        return f"{problem}]\n"
    if problem:
        return f"{problem} {store.WITHHELD}]\n"
    if not recording["output"]:
        return f"Recorded on {recording['card']}, where it printed nothing.]\n"
    return f"Recorded on {recording['card']}:]\n" + "".join(recording["output"])


class _StdoutCapture:
    """Wraps sys.stdout until the cell ends, and records the text if the cell raised nothing."""

    def __init__(self, name: str, code: Fingerprint, card: str) -> None:
        self._name, self._code, self._card = name, code, card
        self._text = ""
        self._stdout, sys.stdout = sys.stdout, self
        history.shell.events.register("post_run_cell", self._finish)

    def write(self, text: str) -> int:
        self._text += text
        return self._stdout.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stdout, name)

    def _finish(self, result: Any) -> None:
        sys.stdout = self._stdout
        history.shell.events.unregister("post_run_cell", self._finish)
        if result.success:
            lines = self._text.splitlines(keepends=True)
            store.record(self._name, self._code, self._card, {"output": lines})


def _as_list(words: str | Sequence[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)
