"""Runs a cell where the machine allows it, and elsewhere shows what it printed on a real card."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from firstkernel import backend
from firstkernel.device import device_info
from firstkernel.errors import CudaError
from firstkernel.fingerprint import fingerprint

__all__ = ["runs_here"]

FORMAT = 1
FOLDER = Path(__file__).with_name("recordings")
RECORD_VARIABLE = "FIRSTKERNEL_RECORD_RESULTS"
NEED_NAMES = {"gpu": "a GPU", "triton": "Triton"}


def runs_here(name: str, needs: str | Sequence[str], files: str | Sequence[str] = ()) -> bool:
    """Say whether this machine has what a cell needs. If not, print the cell's recorded output.

    A need is "gpu", "triton", "numba-cuda" or a program's name. The recording is shown only
    while this cell, the cells that it builds on and `files` are as they were recorded.
    """
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"a recording's name has only letters, digits and -, unlike {name!r}.")
    code = fingerprint(_cells, map(course_file, _as_list(files))) if _cells else None
    missing = [NEED_NAMES.get(need, need) for need in _as_list(needs) if not _available(need)]
    folder = os.environ.get(RECORD_VARIABLE)
    if folder and not backend.on_gpu():
        raise CudaError(
            f"{name} can't be recorded without a GPU.\n"
            f"Fix: record on a machine that has one, or unset {RECORD_VARIABLE}."
        )
    if missing:
        print(f"[Not run here: it needs {_listed(missing)}. {_recorded(name, code)}", end="")
        return False
    card = device_info().name
    print(f"[Run here, on {card}.]" if backend.on_gpu() else "[Run here, without a GPU.]")
    if folder and code:
        about = {"format": FORMAT, "card": card, "date": str(date.today()), "code": code}
        _Recorder(Path(folder, f"{name}.json"), about)
    return True


def course_file(name: str) -> Path:
    """The reader's own file beside the notebook or, for a notebook on its own, the course's."""
    package = Path(__file__).parent
    for folder in (Path(), package / "notebooks", package.parents[1] / "notebooks"):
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
    if need == "triton":
        return find_spec("triton") is not None
    return shutil.which(need) is not None


def _recorded(name: str, code: str | None) -> str:
    """The end of the label, and the recording if it is the result of this very code."""
    try:
        recording = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    except FileNotFoundError:
        return "There is no recording of it.]\n"
    if recording["format"] > FORMAT:
        return "Its recording needs a newer firstkernel.]\n"
    if recording["code"] != code:
        return "The recording is of different code, so it is not shown.]\n"
    if not recording["output"]:
        return f"Recorded on {recording['card']}, where it printed nothing.]\n"
    return f"Recorded on {recording['card']}:]\n" + "".join(recording["output"])


class _Recorder:
    """Stands in for sys.stdout until the cell ends, and saves the text if nothing was raised."""

    def __init__(self, path: Path, about: dict[str, Any]) -> None:
        self._path, self._about, self._text = path, about, ""
        self._stdout, sys.stdout = sys.stdout, self
        _shell.events.register("post_run_cell", self._finish)

    def write(self, text: str) -> int:
        self._text += text
        return self._stdout.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stdout, name)

    def _finish(self, result: Any) -> None:
        sys.stdout = self._stdout
        _shell.events.unregister("post_run_cell", self._finish)
        if result.success:
            recording = self._about | {"output": self._text.splitlines(keepends=True)}
            text = json.dumps(recording, indent=1, ensure_ascii=False) + "\n"
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(text, encoding="utf-8")


def _as_list(words: str | Sequence[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


# IPython's own history is empty under nbval, so keep one from this import on.
_shell: Any = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
_cells: list[str] = []
if _shell is not None:
    _cells += filter(None, _shell.history_manager.input_hist_raw)
    _shell.events.register("pre_run_cell", lambda info: _cells.append(info.raw_cell))
