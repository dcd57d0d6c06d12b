"""Tells from a file's name what it is, and what it was called before it was copied."""

import re

from firstkernel.course.working_copy import MANIFEST

# Browsers and mail programs number a second copy, and add a suffix to a type that they don't know.
NOTEBOOK = re.compile(r"(?i)\.ipynb( ?\(\d+\)|\.\d+)?(\.txt|\.json|\.icloud)?$")
ZIP = re.compile(r"(?i)\.zip( ?\(\d+\))?$")
ARCHIVE = re.compile(ZIP.pattern + r"|\.(7z|rar|tar|tgz|(tar|ipynb)\.(gz|bz2|xz|zst))$")
#: Formats that are zip files internally, and are not unpacked.
DOCUMENT = re.compile(r"(?i)\.((doc|xls|ppt)[xm]|od[tsp]|pages|numbers|key|epub|npz|pth?|whl)$")
_CLUTTER = re.compile(
    r"__MACOSX|__pycache__|site-packages|node_modules|(?i:thumbs\.db|desktop\.ini)|Icon\r"
    r"|(\._|\.~|~\$).*|.*Zone\.Identifier"
)
#: What Canvas, a browser, Jupyter or a file manager adds to tell a second copy from the first.
_COPY_SUFFIX = re.compile(
    r"(?i)(?:[ _+]?\(\d+\)|[- ]\d+|[- ]+copy ?\d*|-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})*"
    r"(\.py|\.ipynb)(?: ?\(\d+\)|\.\d+)?(?:\.txt)?$"
)


def original(name: str) -> str:
    """Return kernels.py for kernels-1.py, kernels (2).py, kernels.py.txt and the like."""
    return _COPY_SUFFIX.sub(lambda match: match[1].lower(), name, count=1)


def copy_numbers(name: str) -> list[int]:
    """Return the numbers that order copies of a file: hw.ipynb, hw-1.ipynb, hw (2).ipynb."""
    suffix = _COPY_SUFFIX.search(name)
    return [int(n) for n in re.findall(r"(?<=[-(])\d+\b", suffix[0])] if suffix else []


def is_clutter(name: str) -> bool:
    """Return whether to ignore a name, such as .ipynb_checkpoints. Keep hidden notebooks."""
    is_work = bool(NOTEBOOK.search(name) or ARCHIVE.search(name))
    is_work = is_work or "_assignsubmission_" in name or "_attempt_" in name
    is_work = is_work or name.endswith(".icloud") or name.startswith(". ")
    hidden = name.startswith(".") and not is_work and name != MANIFEST
    return hidden or bool(_CLUTTER.fullmatch(name))
