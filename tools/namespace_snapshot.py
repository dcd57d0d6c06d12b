"""Saves and restores a notebook's globals. rerun_checks.py calls this in the Jupyter kernel."""

import sys
from functools import cache
from typing import Any

from firstkernel.backend import on_gpu as on_gpu
from firstkernel.pictures import Picture


@cache
def _snapshot() -> dict[str, Any]:
    # Reruns compare only the pictures' descriptions, so turn off the slow rendering.
    Picture._repr_mimebundle_ = lambda *_, **__: ({}, {})  # type: ignore[method-assign]
    return dict(vars(sys.modules["__main__"]))


def restore() -> None:
    """Reset the notebook's globals to the snapshot, which the first call takes."""
    names, saved = vars(sys.modules["__main__"]), _snapshot()
    for name in [name for name in names if name not in saved and not name.startswith("_")]:
        del names[name]
    names.update(saved)
