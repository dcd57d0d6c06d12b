"""Copies a built site into its output folder, replacing an earlier build.

A manifest in that folder lists the files of the last build, with their hashes. Files that it does
not list are the teacher's, and stay. A listed file that was edited is backed up before it goes.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

from firstkernel.notebook.writing import Backup, write_atomically
from tools.site import LITE, SiteError

MANIFEST = ".firstkernel-site"
#: A site built by 0.1.0 has an empty manifest. These match its files that may need removing.
_PATTERNS_WITHOUT_MANIFEST = (
    f"{LITE}/**/*",
    "_images/*",
    "_downloads/**/*",
    "docs/**/*.html",
    "notebooks/**/*.html",
)


def check_folder(out: Path) -> None:
    """Refuse an output folder with unrelated files. A new GitHub Pages repository is allowed."""
    others = (path for path in out.glob("[!.]*") if path.name not in ("CNAME", "README.md"))
    if out.is_file() or (any(others) and not (out / MANIFEST).exists()):
        raise SiteError(
            f"{out} holds something other than a site that this command built.\n"
            "Fix: give --out a new or empty folder."
        )


def publish(site: Path, out: Path, backup: Backup) -> None:
    """Make `out` match `site`, backing up any replaced file that the last build did not write."""
    previous = _previous_build(out)
    built = {name: _digest(site / name) for name in _files(site, "**/*")}
    present = {name: _digest(out / name) for name in previous | built if (out / name).is_file()}
    for name, digest in present.items():
        if digest not in (previous.get(name), built.get(name)):
            backup.keep(out / name)
    for name in present.keys() - built.keys():
        (out / name).unlink()
        with suppress(OSError):  # stops at the first folder that is not empty
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
    out.mkdir(parents=True, exist_ok=True)
    # Write the manifest first, so that the next build knows every file if this one is interrupted.
    write_atomically(out / MANIFEST, json.dumps({"format": 1, "files": built}, indent=1).encode())
    for name, digest in built.items():
        if present.get(name) != digest:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).unlink(missing_ok=True)  # or the copy would follow a symlink
            shutil.copyfile(site / name, out / name)


def _previous_build(out: Path) -> dict[str, str]:
    """Map the name of each file of the last build to its hash, or to "" if that is unknown."""
    try:
        listed = json.loads((out / MANIFEST).read_bytes())["files"]
    except (OSError, ValueError):
        return {name: "" for pattern in _PATTERNS_WITHOUT_MANIFEST for name in _files(out, pattern)}
    return {name: listed[name] for name in _files(out, "**/*") if name in listed}


def _files(folder: Path, pattern: str) -> list[str]:
    paths = (path for path in sorted(folder.glob(pattern)) if path.is_file())
    return [path.relative_to(folder).as_posix() for path in paths]


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
