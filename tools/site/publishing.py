"""Puts a built site into its folder, in place of an earlier one and beside the teacher's files.

A file in the folder lists what the last build wrote, with each file's hash. Nothing else there is
deleted, and nothing that has been changed since is lost.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

from firstkernel.notebook.writing import Backup, write_atomically
from tools.site import LITE, SiteError

MANIFEST = ".firstkernel-site"
#: A site of 0.1.0 has an empty manifest. Its solutions, and all else to withdraw, are among these.
_UNLISTED = (
    f"{LITE}/**/*",
    "_images/*",
    "_downloads/**/*",
    "docs/**/*.html",
    "notebooks/**/*.html",
)


def check_folder(out: Path) -> None:
    """A wrong --out must not fill somebody's folder. A new repository for Pages will do."""
    others = (path for path in out.glob("[!.]*") if path.name not in ("CNAME", "README.md"))
    if out.is_file() or (any(others) and not (out / MANIFEST).exists()):
        raise SiteError(
            f"{out} holds something other than a site that this command built.\n"
            "Fix: give --out a new or empty folder."
        )


def publish(site: Path, out: Path, backup: Backup) -> None:
    """A file that has to go, and is not as the last build left it, is copied to `backup` first."""
    earlier = _built_earlier(out)
    built = {name: _digest(site / name) for name in _files(site, "**/*")}
    present = {name: _digest(out / name) for name in earlier | built if (out / name).is_file()}
    for name, digest in present.items():
        if digest not in (earlier.get(name), built.get(name)):
            backup.keep(out / name)
    for name in present.keys() - built.keys():
        (out / name).unlink()
        with suppress(OSError):  # at the first folder that is not empty
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
    out.mkdir(parents=True, exist_ok=True)
    # Before the files, so that the next build knows them all even if this one is interrupted.
    write_atomically(out / MANIFEST, json.dumps({"format": 1, "files": built}, indent=1).encode())
    for name, digest in built.items():
        if present.get(name) != digest:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).unlink(missing_ok=True)  # or the copy would go through a link
            shutil.copyfile(site / name, out / name)


def _built_earlier(out: Path) -> dict[str, str]:
    """Maps each name to its hash, or to "" where that is not known."""
    try:
        listed = json.loads((out / MANIFEST).read_bytes())["files"]
    except (OSError, ValueError):
        return {name: "" for pattern in _UNLISTED for name in _files(out, pattern)}
    return {name: listed[name] for name in _files(out, "**/*") if name in listed}


def _files(folder: Path, pattern: str) -> list[str]:
    paths = (path for path in sorted(folder.glob(pattern)) if path.is_file())
    return [path.relative_to(folder).as_posix() for path in paths]


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
