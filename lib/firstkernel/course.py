"""Where the installed course keeps its notebooks."""

from pathlib import Path


def notebooks_folder() -> Path:
    """Return the wheel's own copy, or in a checkout the folder beside lib/."""
    package = Path(__file__).resolve().parent
    packaged = package / "notebooks"
    return packaged if packaged.is_dir() else package.parents[1] / "notebooks"
