"""The source of the cells that this notebook has run, in order. Empty outside a notebook."""

import linecache
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from firstkernel.notebook.fingerprint import Fingerprint, fingerprint

shell: Any = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _cells_so_far() -> list[str]:
    """Return the cells that ran before this module was imported."""
    if earlier := list(filter(None, shell.history_manager.input_hist_raw)):
        return earlier
    # nbval turns IPython's history off, but the cells' text is still kept for tracebacks.
    is_cell = getattr(shell.compile, "format_code_name", lambda name: "ipykernel_" in name)
    return ["".join(linecache.getlines(name)) for name in list(linecache.cache) if is_cell(name)]


cells: list[str] = []
if shell is not None:
    cells += _cells_so_far()
    shell.events.register("pre_run_cell", lambda info: cells.append(info.raw_cell))


def current_fingerprint(files: Iterable[Path] = (), *, of: str = "") -> Fingerprint | None:
    """Fingerprint the running cell, or the global name `of`. Return None outside a notebook."""
    return fingerprint([*cells, of] if of else cells, files) if cells else None


def global_name(function: Any) -> str:
    """Return the function's name if that global of the notebook refers to it, or else ""."""
    return function.__name__ if cells and shell.user_ns.get(function.__name__) is function else ""
